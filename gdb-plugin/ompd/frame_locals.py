"""A frame's variables, as the report library asks for them: the `locals` of `ompdr_host_t`."""

import re
import struct

import gdb

from . import native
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
# These stay as they are across a call, on x86-64 and on AArch64.
PRESERVED = re.compile(r"rbx|rbp|rsp|r1[2-5]|x19|x2\d|sp")
RANGE = re.compile(r"Range (0x\w+)-(0x\w+):")


class Places:
    """Where the variables are at a call. Only the text of `info scope` tells."""

    def __init__(self, address: int) -> None:
        # The call may change their registers, and GDB would show whatever those hold now.
        self.clobbered: "set[str]" = set()
        # For each name, where it has last stopped being in a register, and that register.
        self.last_registers: "dict[str, tuple[int, str]]" = {}
        # For each name that is worked out from registers alone, those registers.
        self.sources: "dict[str, list[str]]" = {}
        listing = gdb.execute(f"info scope *{address:#x}", to_string=True) or ""
        entries = listing.split("\nSymbol ")[1:]
        names = [entry.split()[0] for entry in entries]
        for name, entry in zip(names, entries):
            self._add(name, entry, address)
            if names.count(name) > 1:
                self.last_registers.pop(name, None)
                self.sources.pop(name, None)

    def _add(self, name: str, entry: str, address: int) -> None:
        place, *parts = RANGE.split(entry)
        for low, high, text in zip(parts[0::3], parts[1::3], parts[2::3]):
            start, end = int(low, 16), int(high, 16)
            register = re.match(r" a variable in \$(\w+)\s*(,|$)", text)
            if start <= address < end:
                place = text
            elif register and start < end <= address:
                last = self.last_registers.get(name, (0, ""))
                self.last_registers[name] = max(last, (end, register.group(1)))
        registers = re.findall(r"\$(\w+)", place)
        if not all(map(PRESERVED.fullmatch, registers)):
            self.clobbered.add(name)
        elif "deref" not in place:
            self.sources[name] = registers


def _read_value(symbol: gdb.Symbol, frame: gdb.Frame, local: native.Local) -> None:
    value = symbol.value(frame)
    if value.type.strip_typedefs().code in REFERENCES:
        value = value.referenced_value()
    scalar = value.type.strip_typedefs()
    if value.address is not None:
        local.address = int(value.address)
    if scalar.code not in KINDS or scalar.sizeof > WORD_SIZE:
        return
    local.kind, local.size = KINDS[scalar.code], scalar.sizeof
    if local.kind == SIGNED and int(gdb.Value(-1).cast(scalar)) > 0:
        local.kind = UNSIGNED
    if value.is_optimized_out:
        return
    if local.kind == REAL:
        packed = struct.pack("<f" if scalar.sizeof == 4 else "<d", float(value))
        local.bits = int.from_bytes(packed, "little")
    else:
        local.bits = int(value)
    local.is_known = True


def _describe(
    symbol: gdb.Symbol, frame: gdb.Frame, places: "Places | None", registers: "list[str]"
) -> native.Local:
    local = native.Local(native.to_bytes(symbol.name), line=symbol.line)
    local.is_argument = symbol.is_argument
    try:
        if not (places and symbol.name in places.clobbered):
            _read_value(symbol, frame, local)
    except gdb.error:
        pass  # It is optimized out, or its memory cannot be read.
    if not places or local.address:
        return local
    sources = places.sources.get(symbol.name, [])
    local.registers = sum(1 << number for number, name in enumerate(registers) if name in sources)
    address, register = places.last_registers.get(symbol.name, (0, ""))
    if register in registers:
        local.left_register_at, local.last_register = address, registers.index(register)
    return local


def locals_of(
    group: "list[gdb.Frame]", call_address: "int | None", registers: "list[str]"
) -> "list[native.Local]":
    """`group` is a physical frame after those inlined in it, which is at a call or interrupted."""
    places = Places(call_address) if call_address else None
    found = []
    for call, frame in enumerate(reversed(group)):
        for depth, block in enumerate(reversed(list(own_blocks(frame)))):
            for symbol in symbols_in(block):
                if symbol.is_variable or symbol.is_argument:
                    found.append(_describe(symbol, frame, places, registers))
                    found[-1].call, found[-1].block = call, depth
    return found
