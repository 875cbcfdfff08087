"""GDB as the report library's host: memory, symbols, frames and lines."""

from __future__ import annotations

import ctypes

import gdb

from . import native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

EM_X86_64, EM_AARCH64 = 62, 183
# In DWARF's order.
REGISTERS = {
    EM_X86_64: "rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15".split(),
    EM_AARCH64: [f"x{number}" for number in range(31)] + ["sp"],
}
STACK_POINTERS = {EM_X86_64: 7, EM_AARCH64: 31}
WORD_MASK = (1 << 64) - 1


def lwp_of(thread: gdb.InferiorThread) -> int:
    pid, lwp, tid = thread.ptid
    return lwp or tid or pid


def to_bytes(text: str | None) -> bytes | None:
    return None if text is None else text.encode(errors="surrogateescape")


def _location(inlined: str | None, symtab: gdb.Symtab | None, line: int) -> native.Location:
    return native.Location(to_bytes(inlined), to_bytes(symtab.fullname() if symtab else None), line)


def physical_frames() -> list[list[gdb.Frame]]:
    """The selected thread's frames. Each physical one ends a list of those inlined in it."""
    groups: list[list[gdb.Frame]] = []
    group: list[gdb.Frame] = []
    try:
        frame: gdb.Frame | None = gdb.newest_frame()
        while frame is not None:
            kind = frame.type()
            if kind != gdb.TAILCALL_FRAME:
                group.append(frame)
            if kind not in (gdb.TAILCALL_FRAME, gdb.INLINE_FRAME):
                groups.append(group)
                group = []
            frame = frame.older()
    except gdb.error:
        pass  # A damaged stack, or a running thread: what has been read still counts.
    return groups


class Host:
    """The callbacks for one inferior. They may leave another of its threads selected."""

    def __init__(self, inferior: gdb.Inferior) -> None:
        self.inferior = inferior
        self.threads: dict[int, gdb.InferiorThread] = {}
        self.stacks: dict[int, list[list[gdb.Frame]]] = {}
        self.interruption: BaseException | None = None
        self.selection: tuple[gdb.InferiorThread, gdb.Frame | None] | None = None
        self._result: object = None
        self._rows: dict[str, dict[int, list[int]]] = {}
        architecture = inferior.architecture().name()
        machine = {"i386:x86-64": EM_X86_64, "aarch64": EM_AARCH64}.get(
            architecture.removesuffix(":intel")
        )
        if machine is None:
            raise gdb.GdbError(
                f"The processor is {architecture}; x86-64 and AArch64 are supported."
            )
        if machine == EM_AARCH64:
            from . import unwinder  # noqa: F401
        # GDB would search for a register's name at each read.
        described = inferior.architecture().registers()
        self._registers: list[Any] = [described.find(name) for name in REGISTERS[machine]]
        self._stack_pointer = self._registers[STACK_POINTERS[machine]]
        callbacks = [
            kind(self._guard(getattr(self, name))) for name, kind in native.CALLBACKS.items()
        ]
        self.table = native.Host(None, machine, *callbacks)

    def _guard(self, callback: Callable[..., int]) -> Callable[..., int]:
        """ctypes would swallow an exception, Ctrl-C included, and give C a garbage result."""

        def guarded(_data: None, *arguments: object) -> int:
            try:
                return 0 if self.interruption else callback(*arguments)
            except (gdb.error, gdb.MemoryError, RuntimeError, UnicodeError):
                return 0
            except BaseException as interruption:
                self.interruption = interruption
                return 0

        return guarded

    def select(self, lwp: int) -> None:
        selected = gdb.selected_thread()
        if selected is self.threads[lwp]:
            return
        if self.selection is None:
            self.selection = (selected, None if selected.is_running() else gdb.selected_frame())
        self.threads[lwp].switch()

    def restore_selection(self) -> None:
        if self.selection:
            (thread, frame), self.selection = self.selection, None
            thread.switch()
            if frame and frame.is_valid():
                frame.select()

    def stack(self, lwp: int) -> list[list[gdb.Frame]]:
        """Selects the thread, since GDB's frames are valid only then."""
        self.select(lwp)
        if lwp not in self.stacks:
            self.stacks[lwp] = physical_frames()
        return self.stacks[lwp]

    def _give(self, array: ctypes.Array[Any], result: Any) -> int:
        self._result = array
        result[0] = ctypes.addressof(array)
        return len(array)

    def read(self, address: int, size: int, buffer: int) -> bool:
        ctypes.memmove(buffer, bytes(self.inferior.read_memory(address, size)), size)
        return True

    def lookup(self, lwp: int, name: bytes, address: Any) -> bool:
        if not name.decode().isidentifier():
            return False
        if lwp:
            self.select(lwp)
        address[0] = int(gdb.parse_and_eval("&" + name.decode()))
        return True

    def frames(self, lwp: int, result: Any) -> int:
        frames = []
        interrupted = True
        for *_, frame in self.stack(lwp):
            sp = int(frame.read_register(self._stack_pointer)) & WORD_MASK
            frames.append(native.Frame(frame.pc(), sp, interrupted))
            interrupted = frame.type() != gdb.NORMAL_FRAME
        return self._give((native.Frame * len(frames))(*frames), result)

    def frame_register(self, lwp: int, index: int, number: int, value: Any) -> bool:
        value[0] = (
            int(self.stack(lwp)[index][-1].read_register(self._registers[number])) & WORD_MASK
        )
        return True

    def symbol(self, address: int, start: Any) -> int:
        _, _, text = gdb.format_address(address).partition(" <")  # type: ignore[attr-defined]
        name, _, offset = text[:-1].rpartition("+")
        if not offset.isdigit():
            name, offset = text[:-1], "0"
        if not name or name.rpartition("-")[2].isdigit():
            return 0
        start[0] = address - int(offset)
        self._result = buffer = ctypes.create_string_buffer(name.encode(errors="surrogateescape"))
        return ctypes.addressof(buffer)

    def _opening(self, address: int, block: gdb.Block | None) -> tuple[gdb.Symtab | None, int]:
        """Code that was inlined at a function's very start has further rows at the same address."""
        found = gdb.find_pc_line(address)
        while (
            block
            and block.superblock
            and not block.superblock.is_static
            and block.superblock.start <= address < block.superblock.end
        ):
            block = block.superblock
        symtab = block.function.symtab if block and block.function else found.symtab
        if symtab is None:
            return None, 0
        key = f"{symtab.objfile.filename} {symtab.filename}"
        if address not in self._rows.get(key, ()):
            rows = self._rows.setdefault(key, {})
            for row in symtab.linetable():
                rows.setdefault(row.pc, []).append(row.line)
        lines = self._rows[key].get(address)
        if not lines:
            return found.symtab, found.line
        # GCC may leave a row there from the function before.
        return symtab, lines[len(lines) > 1 and lines[0] == gdb.find_pc_line(address - 1).line]

    def locate(self, address: int, opening: bool, result: Any) -> int:
        block = self.inferior.progspace.block_for_pc(address)
        found = gdb.find_pc_line(address)
        symtab, line = self._opening(address, block) if opening else (found.symtab, found.line)
        functions = []
        # GCC nests an outlined function in its origin, whose code is elsewhere.
        while block and not opening and block.start <= address < block.end:
            if block.function:
                functions.append(block.function)
            block = block.superblock
        locations = []
        # An inlined function's symbol has the place of its call.
        for function in functions[:-1]:
            name = (
                function.linkage_name
                if function.linkage_name.startswith("_Z")
                else function.name.partition("(")[0]
            )
            locations.append(_location(name, symtab, line))
            symtab, line = function.symtab, function.line
        locations.append(_location(None, symtab, line))
        return self._give((native.Location * len(locations))(*locations), result)
