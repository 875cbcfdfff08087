"""The signal at which a process has stopped or ended."""

import signal

import gdb

from . import native, stops
from .debugger import WORD_MASK, selected_lwp
from .host import Host

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# GDB's own: SIGINT and SIGSTOP. The report tells its SIGTRAP from the program's.
DEBUGGER_SIGNALS = (0, 2, 19)
SIGTRAP = 5
FAULT_SIGNALS = (7, 11)


def _signal_of(host: Host, lwp: int) -> "tuple[int, int, int]":
    """Its number, its si_code, and its address or sender. All are 0 if the thread got none."""
    name = stops.announced.get((host.inferior.num, lwp), "")
    announced = int(getattr(signal, name, 0)), 0, 0
    try:
        host.select(lwp)
        info: "Any" = gdb.convenience_variable("_siginfo")
        if info is None:
            return announced
        number, code, fields = int(info["si_signo"]), int(info["si_code"]), info["_sifields"]
        is_fault = number in FAULT_SIGNALS and code > 0
        detail = fields["_sigfault"]["si_addr"] if is_fault else fields["_kill"]["si_pid"]
        return number, code, int(detail) & WORD_MASK
    except gdb.error:
        return announced


def find_signal(host: Host, stop: native.Stop) -> None:
    selected = selected_lwp()
    host.borrowed.set("max-value-size", None)
    for lwp in sorted(host.threads, key=lambda lwp: lwp != selected):
        number, code, detail = _signal_of(host, lwp)
        if number in DEBUGGER_SIGNALS or (number == SIGTRAP and stop.signal):
            continue
        stop.signal, stop.signalled_lwp = number, lwp
        stop.signal_code, stop.signal_detail = code, detail
        # A thread that was at a breakpoint earlier must not hide the crash of another.
        if number != SIGTRAP:
            return
