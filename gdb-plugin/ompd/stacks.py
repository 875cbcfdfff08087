"""Threads' physical frames. GDB unwinds each kind of frame, and its result is then used again.

GDB takes tens of microseconds for a frame, and a team's threads mostly have the same frames. So
when an address of code comes up for the second time, GDB is asked where that frame keeps its
caller's registers. That `Layout` unwinds every later frame at the address from memory alone. A
stack that is read in this way must lead to a known end of a thread, or to a frame that GDB agrees
on. Otherwise GDB unwinds all of it.
"""

import re

import gdb

from .debugger import Borrowed, output_of
from .gdb_frames import GdbFrames, Shortcut
from .innermost import Innermost
from .memory import Memory
from .modules import PAGE, Modules
from .processor import Processor

SAVED_REGISTER = re.compile(r"(\w+) at 0x(\w+)")
RED_ZONE = 128
# A shortcut past fewer frames than this costs more than it saves.
SHORTEST_SHORTCUT = 32
# The loader's first instructions have no unwind table, and call constructors from within this.
ENTRY_CODE_SIZE = 128
# On x86-64, makecontext's fibers return to `mov %rbx, %rsp`, which may follow `endbr64`.
FIBER_ENDS = (b"\x48\x89\xdc", b"\xf3\x0f\x1e\xfa\x48\x89\xdc")


class Layout:
    """A frame at one address. Offsets are from its top, which is its caller's stack pointer."""

    def __init__(self, from_fp: bool, top: int, pc_slot: int, slots: "dict[int, int]") -> None:
        self.from_fp = from_fp  # `top` counts from the frame pointer, not the stack pointer
        self.top = top
        self.pc_slot = pc_slot
        self.slots = slots  # by register number


OUTERMOST = Layout(False, 0, 0, {})


class Unwinder:
    """What is known of one inferior's code. It lasts until a module comes or goes."""

    def __init__(
        self, memory: Memory, processor: Processor, modules: Modules, borrowed: Borrowed
    ) -> None:
        self.memory, self.processor = memory, processor
        self.modules, self.borrowed = modules, borrowed
        self.innermost = Innermost(processor, memory, borrowed)
        # These are by the address of the instruction that a frame is in. None: only GDB can tell.
        self.layouts: "dict[int, Layout | None]" = {}
        self.seen: "set[int]" = set()

    def describe(self, frame: gdb.Frame, level: int, caller: gdb.Frame) -> "Layout | None":
        processor = self.processor
        sp, top = (processor.read(each, processor.stack_pointer) for each in (frame, caller))
        try:
            listing = output_of(f"info frame level {level:#x}").partition("Saved registers:")[2]
        except gdb.error:
            return None  # It reads more than is needed here, and may fail at that.
        lowest = sp - RED_ZONE if level == 0 else sp
        saved = {
            name: int(address, 16) - top
            for name, address in SAVED_REGISTER.findall(listing)
            if lowest <= int(address, 16) < top
        }
        pc_slot = saved.get(processor.pc_name, saved.get("x30"))
        if pc_slot is None or any(offset % 8 for offset in saved.values()):
            return None
        caller_pc = int(caller.pc())
        if int.from_bytes(self.memory.read(top + pc_slot, 8), "little") != caller_pc:
            return None  # The return address is signed.
        slots = {
            number: saved[name] for number, name in enumerate(processor.names) if name in saved
        }
        # A frame whose size varies has a frame pointer, which points at the saved one.
        fp = processor.read(frame, processor.frame_pointer)
        from_fp = slots.get(processor.frame_pointer) == fp - top
        return Layout(from_fp, top - (fp if from_fp else sp), pc_slot, slots)

    def starts_thread(self, pc: int) -> bool:
        """Whether a frame that returns to `pc` has no caller, though no unwind table says so."""
        module = self.modules.at(pc)
        if module is None:
            return False
        if 0 < pc - module.entry < ENTRY_CODE_SIZE:
            return module.file_name is None or "/ld-" in module.file_name
        return self.memory.read(pc, 8).startswith(FIBER_ENDS)


class Stack:
    """One thread at one stop. Frames are counted from the innermost."""

    def __init__(self, unwinder: Unwinder, thread: gdb.InferiorThread) -> None:
        self._unwinder, self._thread = unwinder, thread
        self._pages: "dict[int, memoryview]" = {}
        self._all_frames = self._gdb = GdbFrames(thread, unwinder.borrowed)
        self._shortcut: "Shortcut | None" = None
        self._registers: "dict[tuple[int, int], int]" = {}
        # Each is the pc, the sp, whether it was interrupted, and whether it is inferred.
        self.frames: "list[tuple[int, int, bool, bool]]" = []
        # For each frame but the last, the layout that has led to its caller, or None if GDB has.
        self._layouts: "list[Layout | None]" = []
        self.is_cut = True
        self.innermost_registers: "list[int]" = []
        try:
            self.innermost_registers = unwinder.innermost.of(thread)
            self._read()
        except gdb.error:
            pass  # The thread is running, or has no registers.

    def _read(self) -> None:
        processor = self._unwinder.processor
        registers = self.innermost_registers
        first = (registers[len(processor.names)], registers[processor.stack_pointer], True, False)
        for use_layouts in (True, False):
            self.frames, self._layouts, self._registers = [first], [], {}
            try:
                if self._unwind(use_layouts):
                    break
            finally:
                self._close_shortcut()
        if self.is_cut:
            self._drop_guesses()

    def _word(self, address: int) -> int:
        page = address // PAGE
        words = self._pages.get(page)
        if words is None:
            memory = self._unwinder.memory.read(page * PAGE, PAGE)
            words = self._pages[page] = memoryview(memory).cast("Q")
        return words[address % PAGE // 8]

    def _unwind(self, use_layouts: bool) -> bool:
        """False if a layout has misled it."""
        try:
            while not (use_layouts and self._follow_layouts()):
                if len(self.frames) - self._gdb.count_unwound() > SHORTEST_SHORTCUT:
                    self._open_shortcut()
                if not self._gdb_agrees():
                    return False
                if not self._follow_gdb():
                    # GDB has not checked the frames that a shortcut has left out.
                    return not (self.is_cut and self._shortcut)
        except (gdb.error, OverflowError):
            return not use_layouts
        self.is_cut = False
        return True

    def _open_shortcut(self) -> None:
        """Leads GDB straight to the last frame so far."""
        processor, borrowed = self._unwinder.processor, self._unwinder.borrowed
        index = len(self.frames) - 1
        pc, sp, _, _ = self.frames[index]
        fp = self.register(index, processor.frame_pointer)
        self._close_shortcut()
        # GDB will forget which frame was selected.
        borrowed.select(self._thread)
        borrowed.select(self._thread, gdb.newest_frame())
        self._shortcut = Shortcut(processor, self.frames[0][1], pc, sp, fp)
        self._gdb = GdbFrames(self._thread, borrowed, index - 1)

    def _close_shortcut(self) -> None:
        if self._shortcut:
            self._shortcut.close()
        self._shortcut, self._gdb = None, self._all_frames

    def _follow_layouts(self) -> bool:
        """Adds frames for as long as their layouts are known. True at the end of the stack."""
        frames, word, known = self.frames, self._word, self._unwinder.layouts
        pc, sp, interrupted, inferred = frames[-1]
        layout = known.get(pc if interrupted else pc - 1)
        if layout is None:
            return False
        fp_number = self._unwinder.processor.frame_pointer
        fp = self.register(len(frames) - 1, fp_number)
        while layout is not None and layout is not OUTERMOST:
            top = (fp if layout.from_fp else sp) + layout.top
            if top <= sp:
                return False
            pc, sp = word(top + layout.pc_slot), top
            if fp_number in layout.slots:
                fp = word(top + layout.slots[fp_number])
            frames.append((pc, sp, False, inferred))
            self._layouts.append(layout)
            layout = known.get(pc - 1)
        return layout is OUTERMOST

    def _gdb_agrees(self) -> bool:
        group = self._gdb.group(len(self.frames) - 1)
        return bool(group) and self._position(group[-1]) == self.frames[-1][:2]

    def _position(self, frame: gdb.Frame) -> "tuple[int, int]":
        processor = self._unwinder.processor
        return int(frame.pc()), processor.read(frame, processor.stack_pointer)

    def _follow_gdb(self) -> bool:
        """Adds one frame, and learns from it. False if there is none."""
        unwinder, index = self._unwinder, len(self.frames) - 1
        pc, _, interrupted, inferred = self.frames[index]
        address = pc if interrupted else pc - 1
        frame, callers = self._gdb.group(index)[-1], self._gdb.group(index + 1)
        is_normal = frame.type() == gdb.NORMAL_FRAME
        is_known_code = address in unwinder.seen or unwinder.modules.is_code(address)
        if not callers:
            # GDB stops without a reason at main.
            ends = (gdb.FRAME_UNWIND_OUTERMOST, gdb.FRAME_UNWIND_NO_REASON)
            self.is_cut = not is_known_code or frame.unwind_stop_reason() not in ends
            if not self.is_cut and not interrupted:
                unwinder.layouts[address] = OUTERMOST
            return False
        if address not in unwinder.seen and not interrupted and unwinder.starts_thread(pc):
            self.is_cut = False
            return False
        # Past a shortcut, GDB does not know all the registers, so they must come from layouts.
        is_needed = address in unwinder.seen or (is_known_code and self._shortcut)
        if is_normal and is_needed and address not in unwinder.layouts:
            level = self._gdb.level(index)
            unwinder.layouts[address] = unwinder.describe(frame, level, callers[-1])
        if is_known_code:
            unwinder.seen.add(address)
        # Outside the modules there are no unwind tables, so GDB guesses.
        inferred = inferred or (is_normal and not is_known_code)
        self.frames.append(self._position(callers[-1]) + (not is_normal, inferred))
        self._layouts.append(unwinder.layouts.get(address) if self._shortcut else None)
        return True

    def _drop_guesses(self) -> None:
        """GDB goes on through garbage. Nothing can be trusted from the first address of no code."""
        for index, (pc, _, interrupted, inferred) in enumerate(self.frames):
            if inferred or not (interrupted or self._unwinder.modules.is_code(pc - 1)):
                del self.frames[index:]
                return

    def gdb_frames(self, index: int) -> "list[gdb.Frame]":
        """Those that are inlined in a physical frame, and then that frame. Selects the thread."""
        return self._all_frames.group(index)

    def register(self, index: int, number: int) -> int:
        """A register that a frame does not save has the same value in its caller."""
        passed = []
        while index > 0 and (index, number) not in self._registers:
            layout = self._layouts[index - 1]
            if layout is None:
                frame = self.gdb_frames(index)[-1]
                self._registers[index, number] = self._unwinder.processor.read(frame, number)
            elif number in layout.slots:
                slot = self.frames[index][1] + layout.slots[number]
                self._registers[index, number] = self._word(slot)
            else:
                passed.append(index)
                index -= 1
        value = self._registers[index, number] if index else self.innermost_registers[number]
        for index in passed:
            self._registers[index, number] = value
        return value
