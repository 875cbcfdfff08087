"""Logical backtraces: `ompd bt`, the frame filter, and `ompd up` and `ompd down`."""

from __future__ import annotations

from typing import Any, Iterable, Iterator, NamedTuple

import gdb
from gdb.FrameDecorator import FrameDecorator

from . import native, session
from .views import write

OUTLINED_MARKS = ("._omp_fn.", ".omp_outlined", ".omp_task_entry.", "..omp_par")


class Step(NamedTuple):
    """One line of a logical backtrace."""

    lwp: int
    frame: gdb.Frame | None
    label: str | None


def logical_steps(current: session.Session, lwp: int, continued: bool) -> list[Step]:
    """The library's physical frames, with those that GDB shows as inlined in them."""
    steps = []
    try:
        for owner, index, label in current.logical_frames(lwp, continued):
            if not owner:
                steps.append(Step(0, None, label))
                continue
            group = current.host.stack(owner)[index]
            for frame in group:
                is_body = frame is group[-1] or any(
                    mark in (frame.name() or "") for mark in OUTLINED_MARKS
                )
                steps.append(Step(owner, frame, label if is_body else None))
                if label and is_body:
                    break
    finally:
        current.host.restore_selection()
    return steps


class Labelled(FrameDecorator):
    """One of the thread's own frames, under another name."""

    def __init__(self, base: Any, label: str) -> None:
        super().__init__(base)
        self._label = label

    def function(self) -> str:
        return self._label


class Foreign(FrameDecorator):
    """A label, or another thread's frame. GDB can only print it as part of an own frame."""

    def __init__(self, base: gdb.Frame, step: Step) -> None:
        super().__init__(base)
        frame = step.frame
        place = frame.find_sal() if frame else None
        self._name = (
            (step.label or native.printable(frame.name() or "??")) if frame else f"[{step.label}]"
        )
        self._address = frame.pc() if frame else None
        self._file = native.printable(place.symtab.filename) if place and place.symtab else None
        self._line = place.line if place and place.symtab else None

    def function(self) -> str:
        return self._name

    def address(self) -> Any:
        return self._address

    def filename(self) -> Any:
        return self._file

    def line(self) -> Any:
        return self._line

    def frame_args(self) -> None:
        return None

    def frame_locals(self) -> None:
        return None


class Filter:
    name = "OpenMP"
    priority = 100
    enabled = False
    continued = False

    def _decorate(self, frames: Iterable[Any]) -> Iterator[Any]:
        current, lwp = session.current(), session.selected_lwp()
        own = {decorator.inferior_frame().level(): decorator for decorator in frames}
        anchor = gdb.newest_frame()
        for step in logical_steps(current, lwp, self.continued):
            current.host.select(step.lwp or lwp)
            if step.lwp != lwp or step.frame is None:
                yield Foreign(anchor, step)
            elif step.frame.level() in own:
                anchor = step.frame
                yield (
                    Labelled(own[anchor.level()], step.label) if step.label else own[anchor.level()]
                )

    def filter(self, frames: Iterable[Any]) -> Iterator[Any]:
        frames = list(frames)
        try:
            current = session.current()
            current.require_runtime()
        except gdb.GdbError:
            return iter(frames)  # Without OpenMP, a backtrace is what it always is.
        try:
            return iter(list(self._decorate(frames)) or frames)
        finally:
            current.host.restore_selection()


_filter = Filter()


def bt(words: list[str]) -> object:
    if not words:
        current = session.current()
        current.require_runtime()
        write(current.render("backtrace"))
    elif words in (["on"], ["on", "continued"], ["off"]):
        _filter.enabled, _filter.continued = words[0] == "on", len(words) == 2
        getattr(gdb, "frame_filters")[_filter.name] = _filter
    else:
        return NotImplemented
    return None


class Trail(NamedTuple):
    """The way up from one thread, so that `down` can come back to it."""

    snapshot: tuple[int, int]
    steps: list[Step]


_trail = Trail((0, 0), [])


def _index_of_selection(steps: list[Step]) -> int | None:
    lwp, frame = session.selected_lwp(), gdb.selected_frame()
    return next(
        (index for index, step in enumerate(steps) if step.lwp == lwp and step.frame == frame), None
    )


def _move(words: list[str], direction: int) -> object:
    global _trail
    if len(words) > 1 or not all(word.isdecimal() for word in words):
        return NotImplemented
    count = int(words[0]) if words else 1
    current = session.current()
    current.require_runtime()
    snapshot = (id(current), current.stop_count)
    index = _index_of_selection(_trail.steps) if _trail.snapshot == snapshot else None
    lwp = session.selected_lwp()
    if index is None:
        _trail = Trail(snapshot, [step for step in logical_steps(current, lwp, True) if step.frame])
        index = _index_of_selection(_trail.steps)
    if index is None:
        # A hidden frame lies between two that are shown.
        level = gdb.selected_frame().level()
        index = sum(
            step.lwp == lwp and step.frame is not None and step.frame.level() < level
            for step in _trail.steps
        ) - (direction > 0)
    target = min(max(index + direction * count, 0), len(_trail.steps) - 1)
    if not _trail.steps or (count and (target - index) * direction <= 0):
        raise gdb.GdbError(
            "The outermost logical frame is selected."
            if direction > 0
            else "The innermost logical frame is selected."
        )
    step = _trail.steps[target]
    assert step.frame
    if step.lwp != lwp:
        current.host.threads[step.lwp].switch()
        write(f"[Switching to thread {gdb.selected_thread().num}]\n")
    step.frame.select()
    gdb.execute("frame")
    return None


def up(words: list[str]) -> object:
    return _move(words, 1)


def down(words: list[str]) -> object:
    return _move(words, -1)
