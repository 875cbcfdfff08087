"""OMPD's events: `ompd catch`, and the agent that supplies them."""

import gdb

from . import session
from .debugger import output_of
from .paths import library_path
from .symbols import address_of

AGENT = "libompd-agent.so"
ADVICE = "Use `ompd agent on` and run the program again."


def require_events() -> None:
    """Refuses if the running program has neither the agent nor breakpoints of its runtime's."""
    current = session.of_selected_thread()
    if current.agent_code():
        return
    try:
        address_of("ompd_bp_parallel_begin")
    except gdb.error:
        raise gdb.GdbError(f"This program's runtime shows no OMPD breakpoints. {ADVICE}") from None
    if not current.call("obstacle") and "OMP_DEBUG=enabled" not in current.render("env"):
        raise gdb.GdbError(
            "This runtime calls its OMPD breakpoints only with OMP_DEBUG=enabled. "
            f"Set that, or: {ADVICE}"
        )


def is_true_event() -> bool:
    """With the agent, a runtime's own breakpoints would report each event twice."""
    agent_code = session.of_selected_thread().agent_code()
    return not agent_code or int(gdb.newest_frame().pc()) in agent_code


class Catchpoint(gdb.Breakpoint):
    def stop(self) -> bool:
        return is_true_event()


def _preloaded() -> "list[str]":
    shown = output_of("show environment LD_PRELOAD")
    return shown.partition(" = ")[2].replace(":", " ").split()


def _agent_is_on() -> bool:
    return any(path.endswith(AGENT) for path in _preloaded())


def catch(words: "list[str]") -> object:
    if (
        not words
        or words[0] not in ("parallel", "task", "thread")
        or words[1:] not in ([], ["begin"], ["end"])
    ):
        return NotImplemented
    if gdb.selected_inferior().pid and not _agent_is_on():
        require_events()
    elif not _agent_is_on():
        gdb.write(
            "Unless the runtime has symbols and OMP_DEBUG=enabled is set, "
            "this needs `ompd agent on`.\n"
        )
    for moment in words[1:] or ["begin", "end"]:
        Catchpoint(f"ompd_bp_{words[0]}_{moment}")
    return None


def agent(words: "list[str]") -> object:
    if words not in ([], ["on"], ["off"]):
        return NotImplemented
    if words:
        paths = [path for path in _preloaded() if not path.endswith(AGENT)]
        if words == ["on"]:
            paths.append(library_path(AGENT))
            if ":" in paths[-1] or len(paths[-1].split()) > 1:
                raise gdb.GdbError(
                    "LD_PRELOAD cannot name a path with a space or a colon. "
                    "Install libompd elsewhere."
                )
        gdb.execute(
            "set environment LD_PRELOAD " + ":".join(paths)
            if paths
            else "unset environment LD_PRELOAD"
        )
    gdb.write(f"The agent is {'on' if _agent_is_on() else 'off'} for the next run.\n")
    return None
