"""One open report for each inferior, kept in step with what GDB does to it."""

import ctypes
import gc
import os
import sys

import gdb

from . import native
from .debugger import is_native, lwp_of, selected_lwp
from .host import Host
from .native import library, to_bytes
from .signals import find_signal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_sessions: "dict[int, Session]" = {}
_chosen_library: "dict[int, str]" = {}


class Session:
    def __init__(self, inferior: gdb.Inferior, library_path: "str | None") -> None:
        self.pid = inferior.pid
        self.host = Host(inferior)
        self.is_current = self.is_whole = self.is_obsolete = False
        self.stop_count = 0
        self.known_threads: "list[gdb.InferiorThread]" = []
        self.module_count = len(gdb.objfiles())
        self._host_name = os.uname().nodename if is_native() else None
        error, host_table = ctypes.c_void_p(), ctypes.byref(self.host.table)
        self._report = library.ompdr_open_version(
            native.VERSION, host_table, to_bytes(library_path), ctypes.byref(error)
        )
        if not self._report:
            raise gdb.GdbError(native.printable(native.take_text(error.value or 0)))

    def describes(self, inferior: gdb.Inferior) -> bool:
        """Before version 13, GDB has no event for a module that goes, so they are counted."""
        is_same = self.pid == inferior.pid and self.module_count == len(gdb.objfiles())
        return is_same and not self.is_obsolete and not self.host.borrowed.has_refused

    def close(self) -> None:
        library.ompdr_close(self._report)

    def call(self, name: str, *arguments: object) -> "Any":
        """Calls the library, and puts GDB's selection and settings back."""
        # Each collection would visit all the frames that have been read so far.
        collects = gc.isenabled()
        gc.disable()
        try:
            return getattr(library, "ompdr_" + name)(self._report, *arguments)
        finally:
            if collects:
                gc.enable()
            self.end_callbacks()

    def end_callbacks(self) -> None:
        """Gives back what the callbacks have borrowed, and raises what they could not."""
        self.host.borrowed.give_back()
        interruption, self.host.interruption = self.host.interruption, None
        if interruption:
            # The library has taken failed reads for facts.
            self.is_obsolete = True
            raise interruption

    def list_threads(self) -> "list[gdb.InferiorThread]":
        """GDB's own listing takes quadratic time, so it is kept until there is a new thread."""
        if not self.known_threads:
            threads = sorted(self.host.inferior.threads(), key=lambda thread: thread.num)
            if not any(thread.is_running() for thread in threads):
                with self.host.borrowed:
                    threads = self.host.identities.without_doubles(threads)
            self.known_threads = threads
        return [
            thread for thread in self.known_threads if thread.is_valid() and not thread.is_exited()
        ]

    def begin(self, threads: "list[gdb.InferiorThread]", whole: bool = False) -> None:
        """Starts a new snapshot. Only a `whole` one tries each thread for a signal."""
        inferior = self.host.inferior
        self.host.begin(threads)
        listed = (native.Thread * len(threads))(
            *[native.Thread(lwp_of(thread), thread.num) for thread in threads]
        )
        stop = native.Stop(
            inferior.pid,
            to_bytes(self._host_name),
            to_bytes(inferior.progspace.filename),
            listed,
            len(threads),
        )
        try:
            if whole:
                find_signal(self.host, stop)
        finally:
            self.host.borrowed.give_back()
        # GDB reports a new module only if it loads that module's symbols.
        has_same_modules = self.stop_count and gdb.parameter("auto-solib-add")
        self.call("begin_again" if has_same_modules else "begin", ctypes.byref(stop))
        self.is_whole = whole
        self.is_current = False
        self.stop_count += 1

    def require_runtime(self) -> None:
        obstacle = self.call("obstacle")
        if obstacle:
            raise gdb.GdbError(obstacle.decode())

    def render(self, view: str, everything: bool = False) -> str:
        colour = sys.stdout.isatty() and bool(gdb.parameter("style enabled"))
        options = native.Options(selected_lwp(), colour, everything, False)
        return native.take_text(
            self.call("render", native.VIEWS.index(view), ctypes.byref(options))
        )

    def position(self) -> "tuple[int, int] | None":
        """The selected thread's number and level."""
        number, level = ctypes.c_int(), ctypes.c_int()
        known = self.call("position", selected_lwp(), ctypes.byref(number), ctypes.byref(level))
        return (number.value, level.value) if known else None

    def find_misplaced(self, frame: gdb.Frame, address: int, variables: "Any") -> None:
        """It is asked in the midst of other work, so what has been borrowed is not given back."""
        processor = self.host.processor
        frame_pointer = processor.read(frame, processor.frame_pointer)
        library.ompdr_find_misplaced(
            self._report, address, frame_pointer, variables, len(variables)
        )
        if self.host.interruption:
            self.end_callbacks()

    def agent_code(self) -> range:
        low, high = ctypes.c_uint64(), ctypes.c_uint64()
        self.call("agent_code", ctypes.byref(low), ctypes.byref(high))
        return range(low.value, high.value)

    def runtime_code(self) -> "list[range]":
        """The addresses of each runtime, and of the agent."""
        ranges: "list[range]" = []
        low, high = ctypes.c_uint64(), ctypes.c_uint64()
        while self.call("runtime_code", len(ranges), ctypes.byref(low), ctypes.byref(high)):
            ranges.append(range(low.value, high.value))
        return ranges + [self.agent_code()]

    def logical_frames(self, lwp: int, continued: bool) -> "list[tuple[int, int, str | None]]":
        """Each is a thread (0 for a mere label), the index of a physical frame, and a label."""
        frames = ctypes.POINTER(native.LogicalFrame)()
        count = self.call("logical_frames", lwp, continued, ctypes.byref(frames))
        return (
            [
                (frame.lwp, frame.frame, frame.label and frame.label.decode())
                for frame in frames[:count]
            ]
            if count
            else []
        )


def _session() -> Session:
    inferior = gdb.selected_inferior()
    if not inferior.pid or gdb.selected_thread() is None:
        raise gdb.GdbError("There is no process. Use `run`, `attach` or `core-file` first.")
    session = _sessions.get(inferior.num)
    if session and not session.describes(inferior):
        _sessions.pop(inferior.num).close()
    if inferior.num not in _sessions:
        _sessions[inferior.num] = Session(inferior, _chosen_library.get(inferior.num))
    return _sessions[inferior.num]


def current(whole: bool = False) -> Session:
    """The selected inferior, as it is now."""
    session = _session()
    if not session.is_current or (whole and not session.is_whole):
        threads = session.list_threads()
        if any(thread.is_running() for thread in threads):
            raise gdb.GdbError("Some threads are running. Stop them all with `interrupt -a`.")
        session.begin(threads, whole)
        session.is_current = True
    return session


def with_runtime(whole: bool = False) -> Session:
    """The same, but it refuses a process in which no runtime can be read."""
    session = current(whole)
    session.require_runtime()
    return session


def of_selected_thread() -> Session:
    """A snapshot of that thread alone. It is quick, and others may run, as in a condition."""
    session = _session()
    if not session.is_current:
        session.begin([gdb.selected_thread()])
    return session


def use_library(path: "str | None") -> None:
    """Chooses the OMPD library for the selected inferior; None is ours."""
    inferior = gdb.selected_inferior()
    if path == _chosen_library.get(inferior.num):
        return
    Session(inferior, path).close()
    _chosen_library.pop(inferior.num, None)
    if path:
        _chosen_library[inferior.num] = path
    _forget_modules(None)


def _forget_stop(_event: object) -> None:
    for session in _sessions.values():
        session.is_current = False


def _forget_threads(_event: object) -> None:
    for session in _sessions.values():
        session.is_current, session.known_threads = False, []


def _forget_modules(_event: object) -> None:
    for session in _sessions.values():
        session.is_obsolete = True


for _name in ("cont", "memory_changed", "register_changed", "inferior_call"):
    getattr(gdb.events, _name).connect(_forget_stop)
gdb.events.new_thread.connect(_forget_threads)
for _name in ("new_objfile", "clear_objfiles", "exited"):
    getattr(gdb.events, _name).connect(_forget_modules)
