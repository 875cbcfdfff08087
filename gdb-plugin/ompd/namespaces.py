"""In a PID namespace, a process knows its threads by other ids than GDB does."""

import gdb

from .debugger import Borrowed, is_native, lwp_of, output_of
from .processor import EM_X86_64, Processor

# Of `tid` in glibc's `struct pthread`, at which the thread pointer points on x86-64.
TID_OFFSET = 0x2D0


def _ids_in_namespaces(pid: int, lwp: int) -> "list[int]":
    """Outermost first. There are none on a kernel before 4.1."""
    try:
        with open(f"/proc/{pid}/task/{lwp}/status", "rb") as status:
            line = status.read().partition(b"\nNSpid:")[2].partition(b"\n")[0]
    except OSError:
        return []
    return [int(word) for word in line.split()]


class Identities:
    """One thread shows whether the process is in a namespace. If not, the others cost nothing."""

    def __init__(self, inferior: gdb.Inferior, processor: Processor, borrowed: Borrowed) -> None:
        self._inferior, self._processor, self._borrowed = inferior, processor, borrowed
        ids = _ids_in_namespaces(inferior.pid, inferior.pid) if is_native() else []
        self._kernel_tells = bool(ids)
        self._ids_differ = len(ids) > 1 if ids else None

    def of(self, thread: gdb.InferiorThread) -> "tuple[int, int]":
        """The thread's own id and its thread pointer. Each is 0 if it is not needed or known."""
        if self._ids_differ is False:
            return 0, 0
        if self._kernel_tells:
            ids = _ids_in_namespaces(self._inferior.pid, lwp_of(thread))
            return (ids[-1] if ids else 0), 0
        pointer = self.thread_pointer(thread)
        if self._ids_differ is None and pointer:
            self._ids_differ = self._recorded_id(pointer) != lwp_of(thread)
        return 0, pointer

    def thread_pointer(self, thread: gdb.InferiorThread) -> int:
        self._borrowed.select(thread)
        name = self._processor.thread_pointer_name
        return self._processor.read_special(gdb.newest_frame(), name) or 0

    def without_doubles(self, threads: "list[gdb.InferiorThread]") -> "list[gdb.InferiorThread]":
        """In a core that was written from outside the namespace, GDB lists each thread again.

        The doubles come last, under the process's own ids, and have no registers."""
        count = len(threads)
        if self._kernel_tells or count < 2:
            return threads
        self.of(threads[0])
        while self._ids_differ and count > 1 and not self._has_registers(threads[count - 1]):
            count -= 1
        return threads[:count]

    def _has_registers(self, thread: gdb.InferiorThread) -> bool:
        self._borrowed.select(thread)
        try:
            return "unavailable" not in output_of("output $pc")
        except gdb.error:
            return False

    def _recorded_id(self, thread_pointer: int) -> "int | None":
        if self._processor.machine != EM_X86_64:
            return None
        try:
            recorded = self._inferior.read_memory(thread_pointer + TID_OFFSET, 4)
        except (gdb.error, OverflowError):
            return None
        return int.from_bytes(recorded, "little")
