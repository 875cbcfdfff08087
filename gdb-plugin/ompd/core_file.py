"""A core of many threads, read past GDB, which searches all its sections at each access."""

import os
import struct
from bisect import bisect_right

PT_LOAD, PT_NOTE, NT_PRSTATUS = 1, 4, 1
# Offsets in `struct elf_prstatus`, and enough of a note to hold its registers.
PR_PID, PR_REG, NOTE_START = 32, 112, 400
SEGMENT = struct.Struct("<I4xQQ8xQ16x")


class CoreFile:
    """What this does not find is left to GDB."""

    def __init__(self, path: str) -> None:
        self._file = open(path, "rb", buffering=0)
        table, count = struct.unpack_from("<32xQ16xH", self._bytes(0, 64))
        rows = list(SEGMENT.iter_unpack(self._bytes(table, SEGMENT.size * count)))
        self._loaded = [(start, size, at) for kind, at, start, size in rows if kind == PT_LOAD]
        self._loaded.sort()
        self._starts = [start for start, _, _ in self._loaded]
        self._notes = [range(at, at + size) for kind, at, _, size in rows if kind == PT_NOTE]
        self._registers: "dict[int, bytes]" = {}

    def _bytes(self, offset: int, size: int) -> bytes:
        try:
            return os.pread(self._file.fileno(), size, offset)
        except (OSError, OverflowError):
            return b""

    def memory(self, address: int, size: int) -> "bytes | None":
        index = bisect_right(self._starts, address) - 1
        if index < 0:
            return None
        start, length, at = self._loaded[index]
        data = self._bytes(at + address - start, size) if address + size <= start + length else b""
        return data if len(data) == size else None

    def _read_notes(self, notes: range) -> None:
        at = notes.start
        while at < notes.stop:
            note = self._bytes(at, NOTE_START)
            if len(note) < NOTE_START or not any(note[:4]):
                return
            name_size, size, kind = struct.unpack_from("<III", note)
            start = 12 + (name_size + 3) // 4 * 4
            if kind == NT_PRSTATUS and note[12:17] == b"CORE\0":
                lwp = int.from_bytes(note[start + PR_PID :][:4], "little")
                self._registers[lwp] = note[start + PR_REG :]
            at += start + (size + 3) // 4 * 4

    def registers(self, lwp: int, size: int) -> bytes:
        """The start of the kernel's set of general registers."""
        while self._notes:
            self._read_notes(self._notes.pop())
        return self._registers.get(lwp, b"")[:size]
