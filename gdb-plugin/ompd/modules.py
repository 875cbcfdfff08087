"""The executable and the libraries of one inferior, and where they lie."""

import re
import struct
from bisect import bisect_right

import gdb

from .debugger import output_of

PAGE = 4096
PT_LOAD, PF_X = 1, 1
# A tool such as patchelf moves the first sections away, so the header may lie before their page.
MAX_PAGES_BEFORE_SECTIONS = 1 << 14
CORE = re.compile(r"Local core dump file:\s+`(.*)',\s+file type")
SECTION = re.compile(r"^\t0x(\w+) - 0x(\w+) is (\.\S+)(?: in (.*))?$", re.M)


class Module:
    def __init__(self, file_name: "str | None", sections: "list[range]") -> None:
        """`file_name` is GDB's name for a library, or None for the executable."""
        self.file_name = file_name
        self.base = min(section.start for section in sections) // PAGE * PAGE
        self.end = max(section.stop for section in sections)
        self.bias: "int | None" = None
        self.entry = 0
        self.code = [range(self.base, self.end)]
        self._is_read = False

    def read_header(self, inferior: gdb.Inferior) -> None:
        """Where the header cannot be read, the bias stays unknown, and all of it may be code."""
        if self._is_read:
            return
        self._is_read = True
        try:
            for base in range(self.base, 0, -PAGE)[:MAX_PAGES_BEFORE_SECTIONS]:
                header = bytes(inferior.read_memory(base, 64))
                if header.startswith(b"\x7fELF"):
                    self._read_segments(inferior, base, header)
                    return
        except (gdb.error, ValueError, IndexError, OverflowError):
            pass

    def _read_segments(self, inferior: gdb.Inferior, base: int, header: bytes) -> None:
        entry, table, count = struct.unpack_from("<24xQQ16xH", header)
        rows = struct.iter_unpack("<II8xQ16xQ8x", inferior.read_memory(base + table, 56 * count))
        loaded = [row[1:] for row in rows if row[0] == PT_LOAD]
        bias = base - loaded[0][1] // PAGE * PAGE
        self.base, self.bias, self.entry = base, bias, bias + entry
        self.code = [
            range(bias + start, bias + start + size)
            for flags, start, size in loaded
            if flags & PF_X
        ]

    def path(self) -> str:
        """As the process has it: without the prefix through which GDB has reached the file."""
        name = self.file_name or gdb.selected_inferior().progspace.filename or ""
        for prefix in (str(gdb.parameter("sysroot")).rstrip("/"), "target:"):
            if name.startswith(prefix + "/"):
                return name[len(prefix) :]
        return name

    def build_id(self) -> "str | None":
        name = self.file_name or gdb.selected_inferior().progspace.filename
        named = [each for each in gdb.objfiles() if name in (each.username, each.filename)]
        return named[0].build_id if named else None


class Modules:
    """It lasts until a module comes or goes."""

    def __init__(self, inferior: gdb.Inferior) -> None:
        self._inferior = inferior
        self._modules: "list[Module] | None" = None
        self._bases: "list[int]" = []
        self._core_path: "str | None" = None

    def _list(self) -> "list[Module]":
        if self._modules is None:
            sections: "dict[str, list[range]]" = {}
            targets, _, listing = output_of("info files").rpartition("Local exec file:")
            core = CORE.search(targets)
            self._core_path = core.group(1) if core else None
            for low, high, name, file_name in SECTION.findall(listing):
                if name != ".tbss":  # It takes no room, and so may overlap another module.
                    sections.setdefault(file_name, []).append(range(int(low, 16), int(high, 16)))
            modules = [Module(name or None, ranges) for name, ranges in sections.items()]
            self._modules = sorted(modules, key=lambda module: module.base)
            self._bases = [module.base for module in self._modules]
        return self._modules

    def core_path(self) -> "str | None":
        self._list()
        return self._core_path

    def at(self, address: int) -> "Module | None":
        modules = self._list()
        index = bisect_right(self._bases, address) - 1
        if index < 0 or address >= modules[index].end:
            return None
        modules[index].read_header(self._inferior)
        return modules[index]

    def is_code(self, address: int) -> bool:
        module = self.at(address)
        return module is not None and any(address in segment for segment in module.code)
