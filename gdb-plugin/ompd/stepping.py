"""`ompd step`: GDB's step, continued through the runtime to the program's next line."""

import gdb

from . import session
from .debugger import output_of, selected_lwp
from .events import is_true_event, require_events
from .native import is_outlined

MAX_MOVES = 1000


class Waypoint(gdb.Breakpoint):
    """A hidden breakpoint for one thread, which lasts for one move."""

    def __init__(
        self, location: str, thread: gdb.InferiorThread, is_event: bool, lowest_sp: int
    ) -> None:
        super().__init__(location, internal=True)
        self.silent, self.thread = True, thread.global_num
        self.is_event, self._lowest_sp = is_event, lowest_sp

    def stop(self) -> bool:
        # A recursive call returns to the same address, further down the stack.
        return is_true_event() if self.is_event else _sp(gdb.newest_frame()) >= self._lowest_sp


def _sp(frame: gdb.Frame) -> int:
    return int(frame.read_register("sp"))


def _quietly(command: str) -> str:
    """Before version 12, GDB cannot be kept from printing the stops on the way."""
    try:
        gdb.parameter("suppress-cli-notifications")
    except RuntimeError:
        return command
    return "with suppress-cli-notifications on -- " + command


class Move:
    """One resumption of the program."""

    def __init__(self) -> None:
        self._waypoints: "list[Waypoint]" = []
        self._event: object = None

    def stop_at(self, location: str, is_event: bool = False, lowest_sp: int = 0) -> None:
        self._waypoints.append(Waypoint(location, gdb.selected_thread(), is_event, lowest_sp))

    def stop_on_return_to(self, frame: gdb.Frame) -> None:
        self.stop_at(f"*{frame.pc():#x}", lowest_sp=_sp(frame))

    def _note(self, event: object) -> None:
        self._event = event

    def run(self, command: str) -> str:
        """Returns "event", "waypoint" or "line", or "other" for a stop that the user must see."""
        gdb.events.stop.connect(self._note)
        try:
            output_of(_quietly(command))
            return self._outcome()
        finally:
            gdb.events.stop.disconnect(self._note)
            for waypoint in self._waypoints:
                waypoint.delete()

    def _outcome(self) -> str:
        hits, signal = (getattr(self._event, name, None) for name in ("breakpoints", "stop_signal"))
        if signal:
            gdb.write(f"Thread {gdb.selected_thread().num} received signal {signal}.\n")
        if not hits:
            return "line" if self._event and not signal else "other"
        for hit in hits:
            if hit.is_valid() and hit.visible:
                gdb.write(f"Breakpoint {hit.number}\n")
                return "other"
        reached = [waypoint for waypoint in self._waypoints if waypoint in hits]
        return "other" if not reached else "event" if reached[0].is_event else "waypoint"


def _in_runtime(frame: gdb.Frame, code: "list[range]") -> bool:
    return any(int(frame.pc()) in addresses for addresses in code)


def _caller_in_runtime(code: "list[range]") -> "gdb.Frame | None":
    """The caller of the innermost physical frame, if that is the runtime."""
    host = session.of_selected_thread().host
    with host.borrowed:
        callers = host.stack(selected_lwp()).gdb_frames(1)
    return callers[-1] if callers and _in_runtime(callers[-1], code) else None


def _watch_for_bodies(move: Move) -> None:
    move.stop_at("ompd_bp_task_begin", is_event=True)
    if not session.of_selected_thread().agent_code():
        move.stop_at("ompd_bp_parallel_begin", is_event=True)


def _step(code: "list[range]") -> str:
    move = Move()
    _watch_for_bodies(move)
    caller = _caller_in_runtime(code)
    if caller:
        move.stop_on_return_to(caller)
    return move.run("step")


def _enter_body() -> "str | None":
    """None if the body has no function, as when Clang has inlined an if(0) region."""
    entry = session.current().call("task_entry", selected_lwp())
    if not entry:
        return None
    move = Move()
    move.stop_at(f"*{entry:#x}")
    return move.run("continue")


def _leave_runtime(code: "list[range]") -> str:
    """Runs to the nearest frame of the program. A worker has none, so its primary takes over."""
    current, origin = session.current(), gdb.selected_thread()
    move = Move()
    _watch_for_bodies(move)
    for continued in (False, True):
        frames = [
            (lwp, index)
            for lwp, index, _ in current.logical_frames(selected_lwp(), continued)
            if lwp
        ]
        if frames:
            lwp, index = frames[0]
            with current.host.borrowed:
                move.stop_on_return_to(current.host.stack(lwp).gdb_frames(index)[-1])
            break
    outcome = move.run("continue")
    if outcome != "other" and gdb.selected_thread() is not origin:
        gdb.write(f"[Switching to thread {gdb.selected_thread().num}]\n")
    return outcome


def _is_on_directive(frame: gdb.Frame) -> bool:
    """The start of an outlined function, and all of Clang's wrappers, have the directive's line."""
    function = frame.function()
    if not function or not is_outlined(function.name):
        return False
    try:
        with open(function.symtab.fullname(), errors="replace") as source:
            lines = source.readlines()
    except OSError:
        return False
    words = "".join(lines[frame.find_sal().line - 1 :][:1]).lower().replace("#", " ").split()
    return words[:2] == ["pragma", "omp"] or words[:1] == ["!$omp"]


def _starts_line(frame: gdb.Frame) -> bool:
    """A call that ends its line returns to the start of the next."""
    return frame.find_sal().line != gdb.find_pc_line(frame.pc() - 1).line


def _step_once() -> bool:
    """False if something else has stopped the program."""
    code = session.current().runtime_code()
    outcome = "waypoint"
    is_entering = False
    for move in range(MAX_MOVES):
        frame = gdb.newest_frame()
        if outcome == "event":
            is_entering = True
            outcome = _enter_body() or _leave_runtime(code)
        elif _in_runtime(frame, code) or (not frame.find_sal().symtab and _caller_in_runtime(code)):
            is_entering = False
            outcome = _leave_runtime(code)
        elif (outcome == "waypoint" and not (move and _starts_line(frame))) or (
            is_entering and _is_on_directive(frame)
        ):
            outcome = _step(code)
        else:
            return True
        if outcome == "other":
            return False
    return True


def step(words: "list[str]") -> object:
    if len(words) > 1 or not all(word.isdecimal() for word in words):
        return NotImplemented
    require_events()
    for _ in range(int(words[0]) if words else 1):
        if not _step_once():
            break
    gdb.execute("frame" if gdb.selected_inferior().pid else "info program")
    return None
