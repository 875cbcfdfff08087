"""The library's logical backtraces, as GDB's frames, and the commands that move along them."""

from typing import NamedTuple

import gdb

from . import native, session
from .debugger import selected_lwp, write


class Step(NamedTuple):
    """One line of a logical backtrace. A frame has a label if it is a region's or task's body."""

    lwp: int
    frame: "gdb.Frame | None"
    label: "str | None"


def logical_steps(current: session.Session, lwp: int, continued: bool) -> "list[Step]":
    """The library's physical frames, with those that GDB shows as inlined in them."""
    steps = []
    physical = current.logical_frames(lwp, continued)
    with current.host.borrowed:
        for owner, index, label in physical:
            if not owner:
                steps.append(Step(0, None, label))
                continue
            group = current.host.stack(owner).gdb_frames(index)
            for frame in group:
                if label and (frame is group[-1] or native.is_outlined(frame.name())):
                    steps.append(Step(owner, frame, label))
                    break
                steps.append(Step(owner, frame, None))
    return steps


class Ascent(NamedTuple):
    """The frames from one thread up to main, at one stop.

    It is kept while one of them is selected, so that `down` can come back to that thread."""

    session: "session.Session | None"
    stop_count: int
    steps: "list[Step]"


_ascent = Ascent(None, 0, [])


def _index_of_selection(steps: "list[Step]") -> "int | None":
    lwp, frame = selected_lwp(), gdb.selected_frame()
    return next(
        (index for index, step in enumerate(steps) if step.lwp == lwp and step.frame == frame), None
    )


def _count_below_selection(steps: "list[Step]") -> int:
    newer = set()
    frame = gdb.selected_frame().newer()
    while frame is not None:
        newer.add(str(frame))  # Frames cannot be hashed, but their text is their identity.
        frame = frame.newer()
    lwp = selected_lwp()
    return sum(step.lwp == lwp and str(step.frame) in newer for step in steps)


def locate_selection(current: session.Session) -> "tuple[list[Step], int, bool]":
    """The frames up to main, the index of the selected one, and whether that is a hidden frame.

    For a hidden one, the index is that of the next frame up."""
    global _ascent
    is_recent = _ascent.session is current and _ascent.stop_count == current.stop_count
    if not is_recent or _index_of_selection(_ascent.steps) is None:
        steps = [step for step in logical_steps(current, selected_lwp(), True) if step.frame]
        _ascent = Ascent(current, current.stop_count, steps)
    index = _index_of_selection(_ascent.steps)
    if index is None:
        return _ascent.steps, _count_below_selection(_ascent.steps), True
    return _ascent.steps, index, False


def _move(words: "list[str]", direction: int) -> object:
    if len(words) > 1 or not all(word.isdecimal() for word in words):
        return NotImplemented
    count = int(words[0]) if words else 1
    current = session.with_runtime()
    steps, index, is_hidden = locate_selection(current)
    if is_hidden and direction > 0:
        index -= 1
    target = min(max(index + direction * count, 0), len(steps) - 1)
    if not steps or (count and (target - index) * direction <= 0):
        end = "outermost" if direction > 0 else "innermost"
        raise gdb.GdbError(f"The {end} logical frame is selected.")
    step = steps[target]
    assert step.frame
    if step.lwp != selected_lwp():
        current.host.threads[step.lwp].switch()
        write(f"[Switching to thread {gdb.selected_thread().num}]\n")
    if not step.frame.is_valid():
        raise gdb.GdbError("That frame lies beyond `set backtrace limit`.")
    step.frame.select()
    gdb.execute("frame")
    return None


def up(words: "list[str]") -> object:
    return _move(words, 1)


def down(words: "list[str]") -> object:
    return _move(words, -1)
