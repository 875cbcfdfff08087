"""A thread's frames as GDB unwinds them, from the innermost or from any frame further up."""

import gdb
from gdb.unwinder import Unwinder  # type: ignore[attr-defined]

from .debugger import Borrowed
from .processor import Processor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class FrameId:
    def __init__(self, sp: gdb.Value, pc: gdb.Value) -> None:
        self.sp, self.pc = sp, pc


class Shortcut(Unwinder):
    """While it is open, GDB takes the frame with these registers for the innermost one's caller.

    GDB cannot start anywhere else, and would take long over the frames of a deep recursion."""

    def __init__(self, processor: Processor, innermost_sp: int, pc: int, sp: int, fp: int) -> None:
        super().__init__("ompd shortcut")
        self._innermost_sp = innermost_sp
        # GDB 10 fails on the general names "pc" and "sp".
        self._pc, self._sp = processor.pc_name, processor.names[processor.stack_pointer]
        self._registers = {self._pc: pc, self._sp: sp, processor.names[processor.frame_pointer]: fp}
        self._unwinders = getattr(gdb.selected_inferior().progspace, "frame_unwinders")
        self._unwinders.insert(0, self)
        gdb.invalidate_cached_frames()

    def __call__(self, pending: "Any") -> "Any":
        sp = pending.read_register(self._sp)
        if int(sp) != self._innermost_sp:
            return None
        values = {name: gdb.Value(word).cast(sp.type) for name, word in self._registers.items()}
        identity = FrameId(values[self._sp], pending.read_register(self._pc))
        caller = pending.create_unwind_info(identity)
        for name, value in values.items():
            caller.add_saved_register(name, value)
        return caller

    def close(self) -> None:
        self._unwinders.remove(self)
        gdb.invalidate_cached_frames()


class GdbFrames:
    """They are unwound as they are needed. An index counts physical frames."""

    def __init__(self, thread: gdb.InferiorThread, borrowed: Borrowed, skipped: int = 0) -> None:
        """`skipped` is how many frames an open shortcut leaves out."""
        self._thread, self._borrowed, self.skipped = thread, borrowed, skipped
        self._groups: "list[list[gdb.Frame]]" = []
        self._levels: "list[int]" = []

    def count_unwound(self) -> int:
        return self.skipped + len(self._groups)

    def level(self, index: int) -> int:
        """GDB's number for a frame that has been unwound."""
        return self._levels[index - self.skipped]

    def group(self, index: int) -> "list[gdb.Frame]":
        """The frames that are inlined in a physical one, and then that one; none past the end.

        This selects the thread, since GDB's frames are valid only then."""
        self._borrowed.select(self._thread)
        self._borrowed.set("backtrace limit", None)
        self._borrowed.set("backtrace past-main", False)
        self._borrowed.set("backtrace past-entry", False)
        group: "list[gdb.Frame]" = []
        frame: "gdb.Frame | None" = self._groups[-1][-1] if self._groups else None
        level = self._levels[-1] if self._levels else -1
        while len(self._groups) <= index - self.skipped:
            frame, level = frame.older() if frame else gdb.newest_frame(), level + 1
            if frame is None:
                return []
            kind = frame.type()
            if kind != gdb.TAILCALL_FRAME:
                group.append(frame)
            if kind not in (gdb.TAILCALL_FRAME, gdb.INLINE_FRAME):
                self._groups.append(group)
                self._levels.append(level)
                group = []
        return self._groups[index - self.skipped]
