"""Where the debug information puts a variable. Only the text of `info address` tells."""

import re

import gdb

from .debugger import output_of

# The values of ompdr_place_t.
STORED, CONSTANT, COMPUTED = range(3)
# These stay as they are across a call, on x86-64 and on AArch64.
PRESERVED = re.compile(r"rbx|rbp|rsp|r1[2-5]|x19|x2\d|sp")
RANGE = re.compile(r"Range (0x\w+)-(0x\w+):")


class Place:
    """Of one variable at one instruction."""

    def __init__(self, description: str, address: int, is_in_call: bool) -> None:
        # Where it has last stopped being in a register, and that register.
        self.last_register = (0, "")
        place, *parts = RANGE.split(description)
        for low, high, text in zip(parts[0::3], parts[1::3], parts[2::3]):
            start, end = int(low, 16), int(high, 16)
            register = re.match(r" a variable in \$(\w+)\s*(\.|,|$)", text)
            if start <= address < end:
                place = text
            elif register and start < end <= address:
                self.last_register = max(self.last_register, (end, register.group(1)))
        registers = re.findall(r"\$(\w+)", place)
        self.moves = bool(parts)
        # The call may have changed its register, and GDB would show whatever that holds now.
        self.is_lost = is_in_call and not all(map(PRESERVED.fullmatch, registers))
        # The registers that it is worked out from, if it needs nothing else.
        self.sources = [] if "deref" in place else registers
        self.kind = STORED
        if "DW_OP_stack_value" in place or " constant" in place:
            self.kind = COMPUTED if registers or re.search("fbreg|deref", place) else CONSTANT


def _is_in_call(frame: gdb.Frame) -> bool:
    newer = frame.newer()
    while newer is not None and newer.type() == gdb.INLINE_FRAME:
        newer = newer.newer()
    return newer is not None and newer.type() != gdb.SIGTRAMP_FRAME


def _describe(name: str) -> str:
    try:
        return output_of(f"info address {name}").partition('" is')[2]
    except gdb.error:
        return ""  # The frame's language cannot spell a name that the compiler has made up.


class Places:
    """The threads of a team mostly stand at the same places. It lasts until a module goes."""

    def __init__(self) -> None:
        self._places: "dict[tuple[int, int, str], Place]" = {}

    def of(self, symbol: gdb.Symbol, block: gdb.Block, frame: gdb.Frame) -> Place:
        """The frame must be selected, and no inner block may have a variable of the same name."""
        is_in_call = _is_in_call(frame)
        address = int(frame.pc()) - is_in_call
        key = (address, _depth(block), symbol.name)
        if key not in self._places:
            self._places[key] = Place(_describe(symbol.name), address, is_in_call)
        return self._places[key]


def _depth(block: "gdb.Block | None") -> int:
    return 0 if block is None else 1 + _depth(block.superblock)
