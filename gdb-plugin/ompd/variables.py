"""One frame's variables as the user wrote them, without those that the compiler has added."""

import re
from typing import Iterator, NamedTuple

import gdb

from . import native
from .native import printable
from .places import CONSTANT, STORED, Place
from .session import Session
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


def _address_of(symbol: gdb.Symbol, frame: gdb.Frame) -> int:
    try:
        address = symbol.value(frame).address
    except gdb.error:
        return 0
    return 0 if address is None else int(address)


def _misplaced(current: Session, block: gdb.Block, frame: gdb.Frame) -> "dict[str, Variable]":
    """The counters of Clang's unoptimized loops, which GDB would show with their first values."""
    symbols = [symbol for symbol in symbols_in(block) if symbol.is_variable and not symbol.line]
    if not symbols:
        return {}
    listed = (native.Local * len(symbols))()
    for symbol, local in zip(symbols, listed):
        local.name, local.address = native.to_bytes(symbol.name), _address_of(symbol, frame)
    current.find_misplaced(frame, block.start, listed)
    found = {}
    for symbol, local in zip(symbols, listed):
        if local.true_address:
            assert symbol.type
            value = gdb.Value(local.true_address).cast(symbol.type.pointer()).dereference()
            found[symbol.name] = Variable(symbol, value, "")
        elif local.is_misplaced:
            found[symbol.name] = Variable(symbol, None, "not recorded by Clang")
    return found


def _may_be_stale(symbol: gdb.Symbol, place: Place) -> bool:
    """Optimizers leave constants and formulas in force after the variable has changed."""
    assert symbol.type
    cannot_change = place.kind == CONSTANT and symbol.type == symbol.type.const()
    return place.is_lost or (place.kind != STORED and not cannot_change)


def variables_of(current: Session, frame: gdb.Frame) -> "dict[str, Variable]":
    """The frame must be selected: that is where GDB looks for the bounds of an array."""
    found: "dict[str, Variable]" = {}
    for block in own_blocks(frame):
        counters = _misplaced(current, block, frame)
        # Clang passes the original of a private variable as an argument of the same name.
        symbols = filter(_is_the_users, symbols_in(block))
        for symbol in sorted(symbols, key=lambda each: each.is_argument):
            name = printable(symbol.name)
            if name in found:
                continue
            if symbol.name in counters:
                found[name] = counters[symbol.name]
            elif _may_be_stale(symbol, current.host.places.of(symbol, block, frame)):
                found[name] = Variable(symbol, None, "optimized out")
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
