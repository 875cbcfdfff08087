"""Names and lines for addresses. None of them depends on the user's settings."""

import re

import gdb

from .debugger import Borrowed, output_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Iterator

STATIC_ADDRESS = re.compile(r'" is (?:at|static storage at address|a function at address) (0x\w+)')
PLAIN_NAME = re.compile(r"0x\w+ <([\w.$@]+)(?:>| at | in )")
SYMBOL = re.compile(r"^(.+?)(?: \+ (\d+))? in section (?!\.tbss)", re.M)


def address_of(name: str, may_be_thread_local: bool = False) -> int:
    """An expression is the last resort: to parse one, GDB searches all its types for the name."""
    thread = gdb.selected_thread()
    if thread and thread.is_running():
        # In a breakpoint's condition, a command that fails would make GDB stop waiting for the run.
        return int(gdb.parse_and_eval(f"&{name}"))
    found = None
    if not may_be_thread_local:
        found = STATIC_ADDRESS.search(output_of(f"info address {name}"))
    if not found:
        found = re.search("(0x[0-9a-f]+)", output_of(f"with language c -- output/x &{name}"))
    if not found:
        raise gdb.error(f"{name} has no address.")
    return int(found.group(1), 16)


def _symbol_at(address: int) -> "tuple[str, int] | None":
    found = SYMBOL.search(output_of(f"info symbol {address:#x}"))
    return (found.group(1), address - int(found.group(2) or 0)) if found else None


def linker_symbol(address: int, borrowed: Borrowed) -> "tuple[str, int] | None":
    """The name and the start of the function or variable that holds `address`."""
    found = _symbol_at(address)
    if not found:
        return None
    # That name may be demangled. This way mostly needs no change of GDB's default settings, which
    # GDB/MI would announce.
    borrowed.set("print asm-demangle", False)
    plain = PLAIN_NAME.search(output_of(f"output/a {found[1]:#x}"))
    if plain:
        return plain.group(1), found[1]
    borrowed.set("print demangle", False)
    return _symbol_at(address)


def symbols_in(block: "Any") -> "list[gdb.Symbol]":
    return list(block)


def function_blocks(address: int, block: "gdb.Block | None") -> "Iterator[gdb.Block]":
    """Innermost first. GCC nests an outlined function in its origin, whose code is elsewhere."""
    while block and block.superblock and not block.is_static and block.start <= address < block.end:
        yield block
        block = block.superblock


def _has_lines(symtab: gdb.Symtab) -> bool:
    """A file that only includes others has no table of lines, and GDB crashes on a walk of that."""
    try:
        symtab.linetable().has_line(0)
    except RuntimeError:
        return False
    return True


class Lines:
    """A location is the name of an inlined function or None, a file, and a line."""

    def __init__(self) -> None:
        self._rows: "dict[str, dict[int, list[int]]]" = {}

    def opening(self, address: int) -> "list[tuple[str | None, gdb.Symtab | None, int]]":
        """Code that was inlined at a function's very start has further rows at the same address."""
        found = gdb.find_pc_line(address)
        blocks = list(function_blocks(address, gdb.block_for_pc(address)))
        function = blocks[-1].function if blocks else None
        symtab = function.symtab if function and _has_lines(function.symtab) else found.symtab
        if symtab is None:
            return [(None, None, 0)]
        rows = self._rows.setdefault(f"{symtab.objfile.filename} {symtab.filename}", {})
        if address not in rows:
            rows.clear()
            for row in symtab.linetable():
                rows.setdefault(row.pc, []).append(row.line)
        lines = rows.get(address)
        if not lines:
            return [(None, found.symtab, found.line)]
        # GCC may leave a row there from the function before.
        is_stale = len(lines) > 1 and lines[0] == gdb.find_pc_line(address - 1).line
        return [(None, symtab, lines[1 if is_stale else 0])]

    def locate(self, address: int) -> "list[tuple[str | None, gdb.Symtab | None, int]]":
        """Innermost first."""
        found = gdb.find_pc_line(address)
        symtab, line = found.symtab, found.line
        blocks = function_blocks(address, gdb.block_for_pc(address))
        functions = [block.function for block in blocks if block.function]
        locations: "list[tuple[str | None, gdb.Symtab | None, int]]" = []
        # An inlined function's symbol has the place of its call.
        for function in functions[:-1]:
            is_mangled = function.linkage_name.startswith("_Z")
            name = function.linkage_name if is_mangled else function.name.partition("(")[0]
            locations.append((name, symtab, line))
            symtab, line = function.symtab, function.line
        return locations + [(None, symtab, line)]
