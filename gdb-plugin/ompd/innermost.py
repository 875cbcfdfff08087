"""The registers of threads' innermost frames.

GDB gives them only with a frame, which takes it longer than all else that a report does for a
thread. So of a wide team, they are read where GDB has them from: the kernel, or the core.
"""

import ctypes
import struct

import gdb

from .core_file import NT_PRSTATUS
from .debugger import WORD_MASK, Borrowed, is_native, lwp_of
from .memory import Memory
from .processor import Processor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable

PTRACE_GETREGSET = 0x4204
# So many threads are read through GDB at each stop. The last checks the direct way.
THREADS_THROUGH_GDB = 16

_libc = ctypes.PyDLL(None)


def _traced(lwp: int, size: int) -> bytes:
    buffer = ctypes.create_string_buffer(size)
    vector = (ctypes.c_size_t * 2)(ctypes.addressof(buffer), size)
    failed = _libc.ptrace(PTRACE_GETREGSET, lwp, ctypes.c_size_t(NT_PRSTATUS), vector)
    return b"" if failed else buffer.raw


class Innermost:
    """A result has the registers by number, then the pc and orig_rax."""

    def __init__(self, processor: Processor, memory: Memory, borrowed: Borrowed) -> None:
        self._processor, self._memory, self._borrowed = processor, memory, borrowed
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
        self._memory.open_core()
        return self._memory.core.registers if self._memory.core else None

    def of(self, thread: gdb.InferiorThread) -> "list[int]":
        values = self._directly(thread) or self._through_gdb(thread)
        self._count += 1
        if self._count == THREADS_THROUGH_GDB:
            self._direct = self._direct_way()
            if self._directly(thread) != values:
                self._direct = None
        return values
