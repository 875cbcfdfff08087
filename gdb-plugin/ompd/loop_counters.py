"""Finds the counters of a construct's loop in Clang's unoptimized code.

When a loop's bounds are not constants, Clang makes two copies of each counter. The first serves
once, to test whether the loop is empty. The debug information describes only that one, so GDB shows
the counter's initial value for ever. The code sets the true copy from the iteration's number,
`.omp.iv`, so the store that follows a load of that number tells where it is.
"""

import re
from typing import Any, Pattern

import gdb

from .symbols import symbols_in

# Accesses to the frame in x86-64 code, in both of GDB's flavors of assembly.
LOAD = re.compile(r"(-0x\w+)\(%rbp\),|,\w+ PTR \[rbp(-0x\w+)\]")
STORE = re.compile(r"mov +(?:%\w+,(-0x\w+)\(%rbp\)|\w+ PTR \[rbp(-0x\w+)\],[a-z])")
LARGEST_COUNTER = 8
# The first copies lie within this many bytes. A task's private variables are elsewhere.
REACH = 256


def _addresses(block: gdb.Block, frame: gdb.Frame) -> "dict[str, int]":
    """Of the block's variables that are in memory and have no line, as is so of private copies."""
    addresses = {}
    for symbol in symbols_in(block):
        if symbol.is_variable and not symbol.line:
            address = symbol.value(frame).address
            if address is not None:
                addresses[symbol.name] = int(address)
    return addresses


def _slot(access: "Pattern[str]", instruction: str) -> "int | None":
    found = access.search(instruction)
    return int(found.group(1) or found.group(2), 16) if found else None


def _counter_slots(code: "list[str]", number_slot: int, count: int) -> "list[int]":
    """They are stored after a load of the iteration's number, with no branch between."""
    slots: "list[int] | None" = None
    for previous, instruction in zip(code, code[1:]):
        store = _slot(STORE, instruction)
        if instruction.startswith(("j", "call", "cmp")):
            slots = None
        elif slots is None and _slot(LOAD, instruction) == number_slot:
            slots = []
        elif slots is None or store is None or store == number_slot:
            continue
        # Collapsed loops also store temporaries. Their counters are sums, and are neighbours.
        elif count == 1 or previous.startswith(("add", "sub")):
            if not slots or 0 < slots[-1] - store <= LARGEST_COUNTER:
                slots.append(store)
            if len(slots) == count:
                return slots
    return []


def _true_addresses(block: gdb.Block, frame: gdb.Frame, number: int, count: int) -> "list[int]":
    if not frame.architecture().name().startswith("i386"):
        return []
    base = int(frame.read_register("rbp"))
    listing: Any = frame.architecture().disassemble(block.start, block.end - 1)
    slots = _counter_slots([each["asm"] for each in listing], number - base, count)
    return [base + slot for slot in slots]


def true_counters(block: gdb.Block, frame: gdb.Frame) -> "dict[str, gdb.Value | None]":
    """The counters that GDB would show wrongly, with their values if those can be found."""
    if not any(symbol.name == ".omp.iv" for symbol in symbols_in(block)):
        return {}
    try:
        addresses = _addresses(block, frame)
    except gdb.error:
        return {}  # The code is optimized, and then the two copies are one variable.
    number = addresses.get(".omp.iv")
    if number is None:
        return {}
    # Clang fills the frame downwards. It makes the first copies before the later of these two, and
    # all other private variables after it.
    lowest = min(number, addresses.get(".omp.lb", number))
    first_copies = [
        symbol
        for symbol in symbols_in(block)
        if symbol.name.isidentifier() and 0 < addresses.get(symbol.name, 0) - lowest < REACH
    ]
    first_copies.sort(key=lambda symbol: -addresses[symbol.name])
    counters: "dict[str, gdb.Value | None]" = {symbol.name: None for symbol in first_copies}
    if first_copies:
        found = _true_addresses(block, frame, number, len(first_copies))
        for symbol, address in zip(first_copies, found):
            assert symbol.type
            counters[symbol.name] = gdb.Value(address).cast(symbol.type.pointer()).dereference()
    return counters
