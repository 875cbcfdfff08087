"""`ompd bt`, and the frame filter that gives logical backtraces to `backtrace`, GDB/MI and DAP."""

import os
import sys
from typing import Any, Iterable, Iterator

import gdb
from gdb.FrameDecorator import FrameDecorator

from . import native, session
from .debugger import selected_lwp, speaks_mi, write
from .logical import Step, logical_steps
from .variables import Variable, text_of, variables_of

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


class Local:
    """A variable, in the form that GDB takes from a frame decorator."""

    def __init__(self, variable: Variable) -> None:
        self._variable = variable

    def symbol(self) -> gdb.Symbol:
        return self._variable.symbol

    def value(self) -> gdb.Value:
        value = self._variable.value
        return gdb.Value(text_of(self._variable)) if value is None else value


def _locals_of(frame: gdb.Frame) -> "list[Local]":
    return [Local(variable) for variable in variables_of(session.current(), frame).values()]


class Labelled(FrameDecorator):
    """The body of a region or task, under its label and with the user's variables alone."""

    def __init__(self, base: Any, label: str) -> None:
        super().__init__(base)
        self._label = label

    def function(self) -> str:
        return self._label

    def frame_args(self) -> "list[Local]":
        return []

    def frame_locals(self) -> "list[Local]":
        with session.current().host.borrowed as borrowed:
            borrowed.select(gdb.selected_thread(), self.inferior_frame())
            return _locals_of(self.inferior_frame())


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
        self._locals = _locals_of(step.frame)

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
        try:
            current = session.current()
        except gdb.GdbError:
            return iter(frames)
        # GDB/MI would announce a change of a setting in the midst of its answer, and garble that.
        current.host.borrowed.may_set = not speaks_mi()
        try:
            if current.call("obstacle"):
                return iter(frames)  # Without OpenMP, a backtrace is what it always is.
            with current.host.borrowed:
                logical = list(self._decorate(current, frames))
        finally:
            current.host.borrowed.may_set = True
        if frames and frames[0].inferior_frame() != gdb.newest_frame():
            # For one frame's variables, GDB/MI starts at that frame and takes the first result.
            wanted = frames[0].inferior_frame()
            logical = [each for each in logical if each.inferior_frame() == wanted]
        return iter(logical or frames)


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
        for name, variable in variables_of(current, step.frame).items():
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
