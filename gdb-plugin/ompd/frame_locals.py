"""A frame's variables, as the report library asks for them: the `locals` of `ompdr_host_t`."""

import struct

import gdb

from . import native
from .host import Host
from .places import Place
from .symbols import symbols_in
from .variables import REFERENCES, own_blocks

# The values of ompdr_scalar_t.
SIGNED, UNSIGNED, REAL, BOOLEAN, POINTER = range(1, 6)
KINDS = {
    gdb.TYPE_CODE_INT: SIGNED,
    gdb.TYPE_CODE_CHAR: SIGNED,
    gdb.TYPE_CODE_ENUM: SIGNED,
    gdb.TYPE_CODE_FLT: REAL,
    gdb.TYPE_CODE_BOOL: BOOLEAN,
    gdb.TYPE_CODE_PTR: POINTER,
}
WORD_SIZE = 8


def _read_type(symbol: gdb.Symbol, local: native.Local) -> None:
    assert symbol.type
    scalar = symbol.type.strip_typedefs()
    if scalar.code in REFERENCES:
        scalar = scalar.target().strip_typedefs()
    if scalar.code not in KINDS or scalar.sizeof > WORD_SIZE:
        return
    local.kind, local.size = KINDS[scalar.code], scalar.sizeof
    if local.kind == SIGNED and int(gdb.Value(-1).cast(scalar)) > 0:
        local.kind = UNSIGNED


def _read_value(symbol: gdb.Symbol, frame: gdb.Frame, local: native.Local) -> None:
    value = symbol.value(frame)
    if value.type.strip_typedefs().code in REFERENCES:
        value = value.referenced_value()
    if value.address is not None:
        local.address = int(value.address)
    if not local.kind or value.is_optimized_out:
        return
    if local.kind == REAL:
        packed = struct.pack("<f" if local.size == 4 else "<d", float(value))
        local.bits = int.from_bytes(packed, "little")
    else:
        local.bits = int(value)
    local.is_known = True


def _describe(
    host: Host, symbol: gdb.Symbol, frame: gdb.Frame, place: "Place | None"
) -> native.Local:
    local = native.Local(native.to_bytes(symbol.name), line=symbol.line)
    local.is_argument = symbol.is_argument
    try:
        _read_type(symbol, local)
        if not (place and place.is_lost):
            _read_value(symbol, frame, local)
    except gdb.error:
        pass  # It is optimized out, or its memory cannot be read.
    if place is None:
        local.is_known &= bool(local.address)
        return local
    local.place, local.moves = place.kind, place.moves
    if local.address:
        return local
    names = host.processor.names
    local.registers = sum(1 << number for number, name in enumerate(names) if name in place.sources)
    address, register = place.last_register
    if register in names:
        local.left_register_at, local.last_register = address, names.index(register)
    return local


def _frame_locals(host: Host, frame: gdb.Frame) -> "list[native.Local]":
    """Outermost first. GDB does not tell the place of a variable that an inner one hides."""
    found: "list[native.Local]" = []
    inner_names: "set[str]" = set()
    blocks = list(own_blocks(frame))
    for distance, block in enumerate(blocks):
        symbols = [each for each in symbols_in(block) if each.is_variable or each.is_argument]
        own = []
        for symbol in symbols:
            place = None if symbol.name in inner_names else host.places.of(symbol, block, frame)
            own.append(_describe(host, symbol, frame, place))
            own[-1].block = len(blocks) - 1 - distance
        inner_names.update(symbol.name for symbol in symbols)
        found = own + found
    return found


def locals_of(host: Host, lwp: int, group: "list[gdb.Frame]") -> "list[native.Local]":
    """`group` is a physical frame after those inlined in it."""
    found = []
    for call, frame in enumerate(reversed(group)):
        host.select(lwp, frame)
        for local in _frame_locals(host, frame):
            local.call = call
            found.append(local)
    return found
