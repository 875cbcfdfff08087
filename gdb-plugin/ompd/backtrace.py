"""`ompd bt`, and the frame filter that gives logical backtraces to `backtrace`, GDB/MI and DAP."""

import os
import sys
from typing import Any, Iterable, Iterator

import gdb
from gdb.FrameDecorator import FrameDecorator

from . import native, session
from .debugger import selected_lwp, write
from .logical import Step, logical_steps
from .variables import text_of, variables_of

# Scripts that were written for LLVM's plugin look for these very words.
CONFIRMATIONS = {
    "on": 'Enabled filter for "bt" output successfully.\n'
    'Disabled "bt" mode that continues onto master thread.\n',
    "on continued": 'Enabled filter for "bt" output successfully.\n'
    'Enabled "bt" mode that continues backtrace on to master thread for worker threads.\n',
    "off": 'Disabled filter for "bt" output successfully.\n'
    'Disabled "bt" mode that continues onto master thread.\n',
}


def _title(step: Step) -> str:
    if step.frame is None:
        return f"[{step.label}]"
    return step.label or native.printable(step.frame.name() or "??")


class Labelled(FrameDecorator):
    """One of the thread's own frames, under another name."""

    def __init__(self, base: Any, label: str) -> None:
        super().__init__(base)
        self._label = label

    def function(self) -> str:
        return self._label


class Local:
    """A variable, in the form that GDB takes from a frame decorator."""

    def __init__(self, name: str, value: gdb.Value) -> None:
        self._name, self._value = name, value

    def symbol(self) -> str:
        return self._name

    def value(self) -> gdb.Value:
        return self._value


class Foreign(FrameDecorator):
    """A label, or another thread's frame. GDB can only print it as part of an own frame.

    It is read beforehand, since no other thread may be selected while GDB prints."""

    def __init__(self, base: gdb.Frame, step: Step) -> None:
        super().__init__(base)
        self._name = _title(step)
        # The Debug Adapter Protocol needs an address for every frame.
        self._address = 0 if "gdb.dap" in sys.modules else None
        self._file: "str | None" = None
        self._line: "int | None" = None
        self._locals: "list[Local]" = []
        if step.frame is None:
            return
        self._address = int(step.frame.pc())
        place = step.frame.find_sal()
        if place.symtab:
            self._file, self._line = native.printable(place.symtab.fullname()), place.line
        for name, variable in variables_of(step.frame).items():
            if variable.value is not None:
                self._locals.append(Local(name, variable.value))

    def function(self) -> str:
        return self._name

    def address(self) -> Any:
        return self._address

    def filename(self) -> Any:
        return self._file

    def line(self) -> Any:
        return self._line

    def frame_args(self) -> "list[Local]":
        return []

    def frame_locals(self) -> "list[Local]":
        return self._locals


class Filter:
    name = "OpenMP"
    priority = 100
    enabled = False
    continued = False

    def _decorate(self, current: session.Session, frames: "list[Any]") -> Iterator[Any]:
        lwp, anchor = selected_lwp(), gdb.newest_frame()
        # Frames cannot be hashed, but their text is their identity.
        own = {str(decorator.inferior_frame()): decorator for decorator in frames}
        for step in logical_steps(current, lwp, self.continued):
            current.host.select(step.lwp or lwp, step.frame if step.lwp != lwp else None)
            if step.lwp != lwp or step.frame is None:
                yield Foreign(anchor, step)
            elif str(step.frame) in own:
                anchor, decorator = step.frame, own[str(step.frame)]
                yield Labelled(decorator, step.label) if step.label else decorator

    def filter(self, frames: Iterable[Any]) -> Iterator[Any]:
        frames = list(frames)
        # To list one frame's variables, GDB/MI starts at that frame and takes the first result.
        if not frames or frames[0].inferior_frame() != gdb.newest_frame():
            return iter(frames)
        try:
            current = session.with_runtime()
        except gdb.GdbError:
            return iter(frames)  # Without OpenMP, a backtrace is what it always is.
        with current.host.borrowed:
            return iter(list(self._decorate(current, frames)) or frames)


_filter = Filter()


def _full_backtrace(current: session.Session) -> Iterator[str]:
    number = 0
    for step in logical_steps(current, selected_lwp(), True):
        if step.frame is None:
            yield f"       {_title(step)}\n"
            continue
        current.host.select(step.lwp, step.frame)
        place, line = step.frame.find_sal(), f"  #{number:<3} {_title(step)}"
        if place.symtab:
            line += ", now at " if step.label else " at "
            line += f"{native.printable(os.path.basename(place.symtab.filename))}:{place.line}"
        yield line + "\n"
        number += 1
        for name, variable in variables_of(step.frame).items():
            yield f"           {name} = {text_of(variable)}\n"


def bt(words: "list[str]") -> object:
    if not words:
        write(session.with_runtime().render("backtrace"))
    elif words == ["full"]:
        current = session.with_runtime()
        with current.host.borrowed:
            text = "".join(_full_backtrace(current))
        write(text)
    elif " ".join(words) in CONFIRMATIONS:
        _filter.enabled, _filter.continued = words[0] == "on", len(words) == 2
        getattr(gdb, "frame_filters")[_filter.name] = _filter
        write(CONFIRMATIONS[" ".join(words)])
    else:
        return NotImplemented
    return None
