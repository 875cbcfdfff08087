"""GDB as the report library's host: the callbacks of `ompdr_host_t`."""

import ctypes

import gdb

from . import native, symbols
from .debugger import Borrowed, lwp_of
from .memory import Memory
from .modules import Modules
from .namespaces import Identities
from .native import to_bytes
from .places import Places
from .processor import EM_AARCH64, EM_X86_64, Processor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

    from .stacks import Stack, Unwinder

# On x86-64: what rax holds in a call that a stop has interrupted (EINTR, or one of the kernel's
# ERESTART codes), and the registers of a call's arguments.
INTERRUPTED_RESULTS = [(1 << 64) - code for code in (4, 512, 513, 514, 516)]
RAX, ORIG_RAX, SYSTEM_CALL_ARGUMENTS = 0, 17, (5, 4, 1, 10, 8, 9)
SYSTEM_CALLS = range(1 << 16)
# A call with a timeout goes on under this number after a stop, which hides what call it is.
RESTART_SYSCALL = 219
# With more threads than this, GDB is slow to read from a core.
MANY_THREADS = 256


class Host:
    """The callbacks for one inferior. They leave changes in `borrowed`, to be given back."""

    def __init__(self, inferior: gdb.Inferior) -> None:
        self.inferior = inferior
        self.borrowed = Borrowed()
        self.processor = Processor(inferior.architecture())
        self.modules = Modules(inferior)
        self.memory = Memory(inferior, self.modules)
        self.identities = Identities(inferior, self.processor, self.borrowed)
        self.threads: "dict[int, gdb.InferiorThread]" = {}
        self.stacks: "dict[int, Stack]" = {}
        self.interruption: "BaseException | None" = None
        self.places = Places()
        self._lines = symbols.Lines()
        self._unwinder: "Unwinder | None" = None
        self._result: object = None
        if self.processor.machine == EM_AARCH64:
            from . import unwinder  # noqa: F401
        callbacks = [kind(self._guard(getattr(self, name))) for name, kind in native.CALLBACKS]
        self.table = native.Host(None, self.processor.machine, *callbacks)

    def _guard(self, callback: "Callable[..., int]") -> "Callable[..., int]":
        """ctypes would swallow an exception, Ctrl-C included, and give C a garbage result."""

        def guarded(_data: None, *arguments: object) -> int:
            try:
                return 0 if self.interruption else callback(*arguments)
            except (gdb.error, RuntimeError, UnicodeError, OverflowError):
                return 0
            except BaseException as interruption:
                self.interruption = interruption
                return 0

        return guarded

    def begin(self, threads: "list[gdb.InferiorThread]") -> None:
        """Forgets the last stop."""
        self.threads = {lwp_of(thread): thread for thread in threads}
        self.stacks = {}
        if len(threads) > MANY_THREADS:
            self.memory.open_core()
        if self._unwinder:
            self._unwinder.innermost.forget_stop()

    def select(self, lwp: int, frame: "gdb.Frame | None" = None) -> None:
        self.borrowed.select(self.threads[lwp], frame)

    def stack(self, lwp: int) -> "Stack":
        if lwp not in self.stacks:
            # Many commands read no stack, and need not wait for this import.
            from .stacks import Stack, Unwinder

            if self._unwinder is None:
                self._unwinder = Unwinder(self.memory, self.processor, self.modules, self.borrowed)
            self.stacks[lwp] = Stack(self._unwinder, self.threads[lwp])
        return self.stacks[lwp]

    def _keep(self, data: bytes) -> int:
        """The address of a copy that ends in a zero, and lasts until the next one is made."""
        self._result = buffer = ctypes.create_string_buffer(data)
        return ctypes.addressof(buffer)

    def read(self, address: int, size: int, buffer: int) -> bool:
        ctypes.memmove(buffer, self.memory.read(address, size), size)
        return True

    def lookup(self, lwp: int, name: bytes, address: "Any") -> bool:
        if not name.decode().isidentifier():
            return False
        if lwp:
            self.select(lwp)
        address[0] = symbols.address_of(name.decode(), bool(lwp))
        return True

    def frames(self, lwp: int, result: "Any") -> int:
        frames = self.stack(lwp).frames
        result[0] = self._keep(b"".join([native.FRAME.pack(*frame) for frame in frames]))
        return len(frames)

    def frame_register(self, lwp: int, index: int, number: int, value: "Any") -> bool:
        if number == native.THREAD_POINTER:
            value[0] = self.identities.thread_pointer(self.threads[lwp])
            return bool(value[0])
        stack = self.stack(lwp)
        if index >= len(stack.frames):
            return False
        value[0] = stack.register(index, number)
        return True

    def symbol(self, address: int, start: "Any") -> int:
        found = symbols.linker_symbol(address, self.borrowed)
        if not found:
            return 0
        start[0] = found[1]
        return self._keep(to_bytes(found[0]) or b"")

    def locate(self, address: int, opening: bool, result: "Any") -> int:
        found = self._lines.opening(address) if opening else self._lines.locate(address)
        locations = [
            native.Location(to_bytes(name), to_bytes(symtab.fullname() if symtab else None), line)
            for name, symtab, line in found
        ]
        self._result = array = (native.Location * len(locations))(*locations)
        result[0] = ctypes.addressof(array)
        return len(locations)

    def describe_thread(self, lwp: int, result: "Any") -> int:
        facts = result[0]
        facts.own_lwp, facts.thread_pointer = self.identities.of(self.threads[lwp])
        stack = self.stacks.get(lwp)
        if stack is None:
            return 0
        facts.stack_is_cut = stack.is_cut
        registers = stack.innermost_registers
        if self.processor.machine != EM_X86_64 or len(registers) <= ORIG_RAX:
            return 0
        call = registers[ORIG_RAX]
        is_known = call in SYSTEM_CALLS and call != RESTART_SYSCALL
        if is_known and registers[RAX] in INTERRUPTED_RESULTS:
            facts.in_system_call, facts.system_call = True, call
            facts.arguments[:] = [registers[number] for number in SYSTEM_CALL_ARGUMENTS]
        return 0

    def module(self, address: int, result: "Any") -> bool:
        module = self.modules.at(address)
        if module is None or module.bias is None:
            return False
        path, build_id = to_bytes(module.path()), to_bytes(module.build_id())
        self._result = result[0] = native.Module(
            path, module.base, module.end, module.bias, build_id, module.file_name is None
        )
        return True

    def variable(self, address: int, size: int) -> int:
        from .static_names import name_of_part

        code = self._unwinder.seen if self._unwinder else ()
        found = symbols.linker_symbol(address, self.borrowed)
        name = found and name_of_part(found[0], found[1], address, size, code)
        return self._keep(to_bytes(name) or b"") if name else 0

    def file_name(self, _descriptor: int) -> int:
        """GDB does not know the files of a process."""
        return 0

    def locals(self, lwp: int, index: int, result: "Any") -> int:
        from .frame_locals import locals_of

        found = locals_of(self, lwp, self.stack(lwp).gdb_frames(index))
        self._result = array = (native.Local * len(found))(*found)
        result[0] = ctypes.addressof(array)
        return len(found)
