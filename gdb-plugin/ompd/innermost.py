"""The registers of threads' innermost frames.

GDB gives them only with a frame, which takes it longer than all else that a report does for a
thread. So of a wide team, they are read where GDB has them from: the kernel, or the core.
"""

import ctypes
import os
import struct

import gdb

from .debugger import WORD_MASK, Borrowed, is_native, lwp_of
from .modules import Modules
from .processor import Processor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable

PTRACE_GETREGSET, PT_NOTE, NT_PRSTATUS = 0x4204, 4, 1
# Offsets in `struct elf_prstatus`, and enough of a note to hold its registers.
PR_PID, PR_REG, NOTE_START = 32, 112, 400
# So many threads are read through GDB at each stop. The last checks the direct way.
THREADS_THROUGH_GDB = 16

_libc = ctypes.PyDLL(None)


def _traced(lwp: int, size: int) -> bytes:
    buffer = ctypes.create_string_buffer(size)
    vector = (ctypes.c_size_t * 2)(ctypes.addressof(buffer), size)
    failed = _libc.ptrace(PTRACE_GETREGSET, lwp, ctypes.c_size_t(NT_PRSTATUS), vector)
    return b"" if failed else buffer.raw


def _core_reader(path: str) -> "Callable[[int, int], bytes]":
    """The kernel and gcore both put the notes in the first segment."""
    found = {}
    with open(path, "rb", buffering=0) as core:
        (table,) = struct.unpack_from("<32xQ", core.read(64))
        kind, at, length = struct.unpack("<I4xQ16xQ", os.pread(core.fileno(), 40, table))
        end = at + length if kind == PT_NOTE else at
        while at < end:
            note = os.pread(core.fileno(), NOTE_START, at)
            name_size, size, kind = struct.unpack_from("<III", note)
            start = 12 + (name_size + 3) // 4 * 4
            if kind == NT_PRSTATUS and note[12:17] == b"CORE\0":
                (lwp,) = struct.unpack_from("<i", note, start + PR_PID)
                found[lwp] = note[start + PR_REG :]
            at += start + (size + 3) // 4 * 4
    return lambda lwp, size: found.get(lwp, b"")[:size]


class Innermost:
    """A result has the registers by number, then the pc and orig_rax."""

    def __init__(self, processor: Processor, modules: Modules, borrowed: Borrowed) -> None:
        self._processor, self._modules, self._borrowed = processor, modules, borrowed
        self._count = 0
        self._direct: "Callable[[int, int], bytes] | None" = None
        order = processor.kernel_order
        self._words = struct.Struct(f"<{len(order)}Q")
        wanted = processor.names + [processor.pc_name, "orig_rax"]
        self._slots = [order.index(name) for name in wanted if name in order]

    def forget_stop(self) -> None:
        """The user may since have begun to record, and then sees other registers than these."""
        self._count, self._direct = 0, None

    def _through_gdb(self, thread: gdb.InferiorThread) -> "list[int]":
        self._borrowed.select(thread)
        frame = gdb.newest_frame()
        values = self._processor.read_all(frame) + [int(frame.pc())]
        call = self._processor.read_special(frame, "orig_rax")
        return values if call is None else values + [call & WORD_MASK]

    def _directly(self, thread: gdb.InferiorThread) -> "list[int] | None":
        data = self._direct(lwp_of(thread), self._words.size) if self._direct else b""
        if len(data) != self._words.size:
            return None
        words = self._words.unpack(data)
        return [words[slot] for slot in self._slots]

    def _direct_way(self) -> "Callable[[int, int], bytes] | None":
        if is_native():
            return _traced
        path = self._modules.core_path()
        try:
            return _core_reader(path) if path else None
        except (OSError, OverflowError, struct.error):
            return None  # The core is damaged, or has been moved since GDB opened it.

    def of(self, thread: gdb.InferiorThread) -> "list[int]":
        values = self._directly(thread) or self._through_gdb(thread)
        self._count += 1
        if self._count == THREADS_THROUGH_GDB:
            self._direct = self._direct_way()
            if self._directly(thread) != values:
                self._direct = None
        return values
