"""The source's name for a part of a static variable, such as `locks[2]` or `table.guard`."""

import re

import gdb

from .debugger import output_of
from .symbols import function_blocks, symbols_in

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Iterable, Iterator


def _candidates(linker_name: str, code: "Iterable[int]") -> "Iterator[gdb.Symbol | None]":
    name = re.sub(r"^__(\w+?)_MOD_", r"\1::", linker_name)
    if name.startswith("_Z"):
        name = output_of(f"demangle -l c++ -- {name}").strip()
    yield gdb.lookup_global_symbol(name)
    yield from gdb.lookup_static_symbols(name)  # type: ignore[attr-defined]
    # A function's own static variable can be reached only through its code.
    for address in code:
        for block in function_blocks(address, gdb.block_for_pc(address)):
            yield from symbols_in(block)


def _is_fortran(symbol: gdb.Symbol) -> bool:
    return bool(re.search(r"\.(f\d*|for|fpp)$", symbol.symtab.filename, re.I))


def _member_at(kind: gdb.Type, offset: int) -> "gdb.Field | None":
    for field in kind.fields():
        # A static member has no position.
        if field.type and 0 <= offset - getattr(field, "bitpos", 1 << 62) // 8 < field.type.sizeof:
            return field
    return None


def _path(kind: gdb.Type, offset: int, size: int, is_fortran: bool) -> "str | None":
    """The subscripts and members that lead to the part."""
    kind = kind.strip_typedefs()
    if offset == 0 and kind.sizeof <= size:
        return ""
    if kind.code == gdb.TYPE_CODE_ARRAY:
        indices = []
        while kind.code == gdb.TYPE_CODE_ARRAY and kind.target().sizeof:
            index, offset = divmod(offset, kind.target().sizeof)
            indices.append(str(kind.range()[0] + index))
            kind = kind.target().strip_typedefs()
        step = f"({','.join(indices[::-1])})" if is_fortran else f"[{']['.join(indices)}]"
    else:
        member = _member_at(kind, offset) if kind.code == gdb.TYPE_CODE_STRUCT else None
        name = member.name or "" if member else ""
        # Reserved names are those of a lock's own insides, but for the elements of a std::array.
        if not member or not member.type or (name.startswith("_") and name != "_M_elems"):
            return None if offset else ""
        is_silent = member.is_base_class or name in ("", "_M_elems")
        step = "" if is_silent else ("%" if is_fortran else ".") + name
        kind, offset = member.type, offset - member.bitpos // 8
    rest = _path(kind, offset, size, is_fortran)
    return None if rest is None else step + rest


def name_of_part(
    linker_name: str, start: int, address: int, size: int, code: "Iterable[int]"
) -> "str | None":
    """`code` has addresses in the functions that the variable may belong to."""
    for symbol in _candidates(linker_name, code):
        if symbol is None or symbol.addr_class != gdb.SYMBOL_LOC_STATIC or not symbol.type:
            continue
        if int(symbol.value().address) == start:
            path = _path(symbol.type, address - start, size, _is_fortran(symbol))
            return None if path is None else symbol.name + path
    return None
