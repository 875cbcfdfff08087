"""The names, help and completion of the commands. Their code is imported on first use."""

import importlib

import gdb

# In place of the words that a command completes: it takes its whole argument as one text.
EXPRESSION = "<expression>"

# A command's name, the module and function that run it, the words that it completes (None for the
# names of files), and its help.
COMMANDS: "list[tuple[str, str, str | None, str]]" = [
    (
        "init",
        "starting.init",
        None,
        """Start the program if it is not running, and choose the OMPD library.
Usage: ompd init [PATH | --from-target]
No other command needs this first. The program stops at main.
Without an argument, use our own library. PATH names another. --from-target loads the one that
the program names in ompd_dll_locations, which runs that file's code:
use it only on a core that you trust.""",
    ),
    (
        "why",
        "views.why",
        "",
        """Explain a hang or a crash: deadlocks, stragglers, lost teams and more.
Usage: ompd why""",
    ),
    (
        "threads",
        "views.threads",
        "",
        """List the threads, with their thread numbers, levels and states.
Usage: ompd threads""",
    ),
    (
        "parallel",
        "views.parallel",
        "",
        """List the regions around the selected thread, innermost first.
Usage: ompd parallel""",
    ),
    (
        "tree",
        "views.tree",
        "all",
        """Show the regions, threads and tasks of the whole process.
Usage: ompd tree [all]
Threads that look alike share a line, unless `all` is given.""",
    ),
    (
        "tasks",
        "views.tasks",
        "",
        """Count the running, queued, blocked and detached tasks of each directive.
Usage: ompd tasks""",
    ),
    (
        "locks",
        "views.locks",
        "",
        """List the locks and criticals that threads hold or wait for.
Usage: ompd locks""",
    ),
    (
        "loops",
        "views.loops",
        "",
        """List the worksharing loops that threads are in, and the iteration of each thread.
Usage: ompd loops""",
    ),
    (
        "icvs",
        "views.icvs",
        "",
        """Show the internal control variables, as the selected thread has them.
Usage: ompd icvs""",
    ),
    (
        "env",
        "views.env",
        "",
        """Show the control variables in force, under their names in the environment.
Usage: ompd env""",
    ),
    (
        "json",
        "views.json",
        None,
        """Print the JSON report, or write it to a file.
Usage: ompd json [FILE]""",
    ),
    (
        "graph",
        "views.graph",
        None,
        """Write the regions, tasks and waits to a file for Graphviz.
Usage: ompd graph FILE""",
    ),
    (
        "bt",
        "backtrace.bt",
        "on off continued full",
        """Print a backtrace that leads from a worker or a task to main.
Usage: ompd bt [full | on | on continued | off]
`full` adds each frame's variables.
`on` makes GDB's own backtrace hide the runtime and label regions and tasks.
`on continued` also makes it go on through the threads that forked the regions.""",
    ),
    (
        "locals",
        "scopes.show_locals",
        "",
        """Show the variables of the current region or task, as the source has them.
Usage: ompd locals
Those that its own frame lacks are read in the frame that forked it.""",
    ),
    (
        "print",
        "scopes.print_in_team",
        EXPRESSION,
        """Evaluate an expression in every thread of the team, and group equal values.
Usage: ompd print EXPRESSION
Each line begins with the thread numbers that have the value.""",
    ),
    (
        "thread",
        "numbering.thread",
        "",
        """Select a thread by its OpenMP number, or show that of the selected one.
Usage: ompd thread [N[.M]...]
N is a number in the outermost team, and M a number in the team that thread N has forked.""",
    ),
    (
        "taskframes",
        "task_frames.taskframes",
        "",
        """Show each frame's stack pointer, then each task's enter and exit frame.
Usage: ompd taskframes""",
    ),
    (
        "up",
        "logical.up",
        "",
        """Select the logical parent frame, which may be another thread's.
Usage: ompd up [COUNT]""",
    ),
    (
        "down",
        "logical.down",
        "",
        """Select the logical child frame, back along the way of `ompd up`.
Usage: ompd down [COUNT]""",
    ),
    (
        "step",
        "stepping.step",
        "",
        """Step into the body of a region or task and out again, never into the runtime.
Usage: ompd step [COUNT]
Needs the agent (see `ompd agent`), or a runtime whose own breakpoints are visible.""",
    ),
    (
        "catch",
        "events.catch",
        "parallel task thread begin end",
        """Stop when a region, task or thread begins or ends.
Usage: ompd catch parallel|task|thread [begin|end]
Needs the agent (see `ompd agent`), or a runtime whose own breakpoints are visible.""",
    ),
    (
        "agent",
        "events.agent",
        "on off",
        """Preload the agent into the next run.
Usage: ompd agent [on | off]
It gives events for `ompd step` and `ompd catch`, and the owners of locks.""",
    ),
]

FUNCTIONS = {
    "omp_thread_num": """The selected thread's number in its team, or -1 if it is in none.
Usage: $omp_thread_num()""",
    "omp_level": """How many regions enclose the selected thread, or -1 if it is in no team.
Usage: $omp_level()""",
}


def _run(target: str, *arguments: object) -> object:
    module, function = target.split(".")
    try:
        return getattr(importlib.import_module("." + module, __package__), function)(*arguments)
    except (gdb.error, OSError, UnicodeError) as error:
        raise gdb.GdbError(str(error)) from None


class Prefix(gdb.Command):
    """Show the threads, regions and tasks of an OpenMP program, and why it hangs."""

    def __init__(self) -> None:
        super().__init__("ompd", gdb.COMMAND_STATUS, gdb.COMPLETE_COMMAND, True)

    def invoke(self, argument: str, from_tty: bool) -> None:
        if argument:
            raise gdb.GdbError(f'Undefined ompd command: "{argument}". Try "help ompd".')
        gdb.execute("help ompd")


class Subcommand(gdb.Command):
    def __init__(self, name: str, target: str, words: "str | None", help_text: str) -> None:
        self.__doc__ = help_text
        self._target, self._words, self._repeats = target, words, name in ("step", "up", "down")
        super().__init__("ompd " + name, gdb.COMMAND_STATUS)

    def complete(self, text: str, word: "str | None") -> "list[str] | int":
        if self._words is None:
            return gdb.COMPLETE_FILENAME
        if self._words == EXPRESSION:
            return gdb.COMPLETE_EXPRESSION
        return [choice for choice in self._words.split() if choice.startswith(word or "")]

    def invoke(self, argument: str, from_tty: bool) -> None:
        if not self._repeats:
            self.dont_repeat()
        words = argument if self._words == EXPRESSION else gdb.string_to_argv(argument)
        if _run(self._target, words) is NotImplemented:
            usage = next(
                line for line in str(self.__doc__).splitlines() if line.startswith("Usage")
            )
            raise gdb.GdbError(usage)


class Position(gdb.Function):
    def __init__(self, name: str) -> None:
        self.__doc__ = FUNCTIONS[name]
        self._index = list(FUNCTIONS).index(name)
        super().__init__(name)

    def invoke(self, *arguments: gdb.Value) -> int:
        position = _run("views.position")
        return int(position[self._index]) if isinstance(position, tuple) else -1


def register() -> None:
    """A command's function takes its words, and returns NotImplemented if they make no sense."""
    Prefix()
    for command in COMMANDS:
        Subcommand(*command)
    for name in FUNCTIONS:
        Position(name)
