"""Finds the counters of a worksharing loop in Clang's unoptimized code.

When a loop's bounds are not constants, Clang makes two copies of each counter. The first serves
once, to test whether the loop is empty. The debug information describes only that one, so GDB shows
the counter's initial value for ever. The code sets the true copy from the iteration's number,
`.omp.iv`, so the store that follows a load of that number tells where it is.
"""

import re

import gdb

from .debugger import output_of
from .symbols import symbols_in

# In x86-64 code: an instruction's name, and its operands.
INSTRUCTION = re.compile(r":\t(\w+) *(.*)")
STORE = re.compile(r"%\w+,(-0x\w+)\(%rbp\)$")
LARGEST_COUNTER = 8


def _addresses(block: gdb.Block, frame: gdb.Frame) -> "dict[str, int]":
    """Of the block's variables that are in memory and have no line, as is so of private copies."""
    addresses = {}
    for symbol in symbols_in(block):
        if symbol.is_variable and not symbol.line:
            address = symbol.value(frame).address
            if address is not None:
                addresses[symbol.name] = int(address)
    return addresses


def _stores_after_load(block: gdb.Block, slot: int, count: int) -> "list[int]":
    """The first `count` stores to the frame that follow a load of `slot` with no branch between."""
    code = output_of(f"with disassembly-flavor att -- disassemble {block.start:#x},{block.end:#x}")
    stores: "list[int] | None" = None
    for name, operands in INSTRUCTION.findall(code):
        store = STORE.match(operands) if name.startswith("mov") else None
        if name.startswith(("j", "call", "cmp")):
            stores = None
        elif stores is None and f"{slot:#x}(%rbp)," in operands:
            stores = []
        elif stores is not None and store and int(store.group(1), 16) != slot:
            stores.append(int(store.group(1), 16))
            if len(stores) == count:
                return stores
    return []


def _true_addresses(block: gdb.Block, frame: gdb.Frame, number: int, count: int) -> "list[int]":
    if not frame.architecture().name().startswith("i386"):
        return []
    base = int(frame.read_register("rbp"))
    slots = _stores_after_load(block, number - base, count)
    # The counters of collapsed loops are neighbours. Any other store is that of a temporary.
    if all(0 < outer - inner <= LARGEST_COUNTER for outer, inner in zip(slots, slots[1:])):
        return [base + slot for slot in slots]
    return []


def true_counters(block: gdb.Block, frame: gdb.Frame) -> "dict[str, gdb.Value | None]":
    """The counters that GDB would show wrongly, with their values if those can be found."""
    if not any(symbol.name == ".omp.iv" for symbol in symbols_in(block)):
        return {}
    try:
        addresses = _addresses(block, frame)
    except gdb.error:
        return {}  # The code is optimized, and then the two copies are one variable.
    number, bound = addresses.get(".omp.iv"), addresses.get(".omp.lb")
    if number is None or bound is None:
        return {}
    # Variables lie in the frame in the order in which Clang has made them.
    first_copies = [
        symbol
        for symbol in symbols_in(block)
        if symbol.name.isidentifier() and bound < addresses.get(symbol.name, 0) < number
    ]
    first_copies.sort(key=lambda symbol: -addresses[symbol.name])
    counters: "dict[str, gdb.Value | None]" = {symbol.name: None for symbol in first_copies}
    if first_copies:
        found = _true_addresses(block, frame, number, len(first_copies))
        for symbol, address in zip(first_copies, found):
            assert symbol.type
            counters[symbol.name] = gdb.Value(address).cast(symbol.type.pointer()).dereference()
    return counters
