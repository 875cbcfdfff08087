"""One frame's variables as the user wrote them, without those that the compiler has added."""

import re
from typing import Iterator, NamedTuple

import gdb

from .loop_counters import true_counters
from .native import printable
from .symbols import symbols_in

# These have no line. They hold the sizes of arrays and strings, and the ends of a range.
COMPILER_NAMES = re.compile(r"vla\d*$|_")
REFERENCES = (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF)


class Variable(NamedTuple):
    symbol: gdb.Symbol
    value: "gdb.Value | None"
    problem: str  # why there is no value


def _is_the_users(symbol: gdb.Symbol) -> bool:
    if not (symbol.is_variable or symbol.is_argument) or not re.match(r"[\w$]+$", symbol.name):
        return False
    return bool(symbol.line) or not COMPILER_NAMES.match(symbol.name)


def _read(symbol: gdb.Symbol, frame: gdb.Frame) -> Variable:
    try:
        value = symbol.value(frame)
        if value.type.code in REFERENCES and not value.is_optimized_out:
            value = value.referenced_value()
        kind = value.type.strip_typedefs()
        if kind.code == gdb.TYPE_CODE_ARRAY and not kind.sizeof:
            return Variable(symbol, None, "no elements are known")
        # Asking would read all of a large array. A value in a register must be read now.
        is_in_memory = kind.code == gdb.TYPE_CODE_ARRAY and value.address is not None
        if not is_in_memory and value.is_optimized_out:
            return Variable(symbol, None, "optimized out")
        return Variable(symbol, value, "")
    except gdb.error as error:
        return Variable(symbol, None, "optimized out" if "optimized" in str(error) else str(error))


def own_blocks(frame: gdb.Frame) -> Iterator[gdb.Block]:
    """Innermost first. GCC nests a region in its origin, whose variables are not in this frame."""
    try:
        block: "gdb.Block | None" = frame.block()
    except RuntimeError:
        return  # It has no debug information.
    while block is not None and not block.is_static:
        yield block
        block = None if block.function else block.superblock


def variables_of(frame: gdb.Frame) -> "dict[str, Variable]":
    """The frame must be selected: that is where GDB looks for the bounds of an array."""
    found: "dict[str, Variable]" = {}
    for block in own_blocks(frame):
        counters = true_counters(block, frame)
        # Clang passes the original of a private variable as an argument of the same name.
        symbols = filter(_is_the_users, symbols_in(block))
        for symbol in sorted(symbols, key=lambda each: each.is_argument):
            name = printable(symbol.name)
            if name in found:
                continue
            if symbol.name in counters:
                found[name] = Variable(symbol, counters[symbol.name], "not recorded by Clang")
            else:
                found[name] = _read(symbol, frame)
    return found


def value_text(value: gdb.Value) -> str:
    try:
        return str(value)
    except gdb.error as error:
        return f"<{error}>"


def text_of(variable: Variable) -> str:
    return f"<{variable.problem}>" if variable.value is None else value_text(variable.value)
