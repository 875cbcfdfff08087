"""The signal that GDB has announced at the last stop.

Emulators and some other remote targets give no siginfo, so this is all that they tell. It is loaded
with the commands, since the stop comes before the first of them.
"""

import gdb

from .debugger import selected_lwp

# Its name, by inferior and LWP.
announced: "dict[tuple[int, int], str]" = {}


def _note_stop(event: object) -> None:
    """GDB names no signal for a SIGTRAP, so a stop that has no other reason may be one."""
    announced.clear()
    if gdb.selected_thread() and not hasattr(event, "breakpoints"):
        thread = gdb.selected_inferior().num, selected_lwp()
        announced[thread] = getattr(event, "stop_signal", "SIGTRAP")


def watch() -> None:
    gdb.events.stop.connect(_note_stop)
    gdb.events.cont.connect(lambda _event: announced.clear())
