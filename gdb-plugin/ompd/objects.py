"""Threads, regions and tasks for users' scripts. docs/scripting.md describes them."""

import json
from typing import Any, Dict, NamedTuple

import gdb

from . import session
from .debugger import lwp_of, selected_lwp

Record = Dict[str, Any]


class Entry(NamedTuple):
    """The function that a region or task runs. `line` is that of the directive."""

    address: int
    function: "str | None"
    file: "str | None"
    line: "int | None"
    certainty: str


class Snapshot:
    def __init__(self, records: Record) -> None:
        self.inferior = gdb.selected_inferior()
        self.threads = {record["lwp"]: Thread(self, record) for record in records["threads"]}
        self.regions = {record["id"]: Parallel(self, record) for record in records["regions"]}
        self.tasks = {record["id"]: Task(self, record) for record in records["tasks"]}
        self.children: dict[int, list[Task]] = {}
        self.by_region: dict[int, list[Task]] = {}
        for record in records["tasks"]:
            self.children.setdefault(record["generating"], []).append(self.tasks[record["id"]])
            self.by_region.setdefault(record["region"], []).append(self.tasks[record["id"]])


def _entry(record: "Record | None") -> "Entry | None":
    return (
        Entry(
            int(record["address"], 16),
            record["function"],
            record["file"],
            record["line"],
            record["certainty"],
        )
        if record
        else None
    )


class Loop:
    """The worksharing loop that a thread is in. What is unknown is None."""

    def __init__(self, record: Record) -> None:
        self.file: str | None = record["file"]
        self.line: int | None = record["line"]
        self.schedule: str | None = record["schedule"]
        self.chunk: int | None = record.get("chunk")
        self.iterations: int | None = record.get("iterations")
        self.unassigned: int | None = record.get("unassigned")

    def __repr__(self) -> str:
        return f"<ompd.Loop line={self.line} schedule={self.schedule}>"


class Thread:
    """A thread of the process. What is unknown, or does not apply, is None."""

    def __init__(self, snapshot: Snapshot, record: Record) -> None:
        self._snapshot, self._record = snapshot, record
        self.lwp: int = record["lwp"]
        self.is_openmp: bool | None = record["openmp"]
        self.thread_num: int | None = record["thread_num"]
        self.state: str | None = record["state"]
        self.state_certainty: str | None = record["state_certainty"]
        # The indices of its worksharing loop by their names, outermost first.
        self.iteration = {each["name"]: int(each["value"], 0) for each in record["iteration"]}
        self.loop = Loop(record["loop"]) if "loop" in record else None

    @property
    def parallel(self) -> "Parallel | None":
        """The innermost region that it is in."""
        return self._snapshot.regions.get(self._record["region"])

    @property
    def task(self) -> "Task | None":
        """The task that it is running."""
        return self._snapshot.tasks.get(self._record["task"])

    @property
    def inferior_thread(self) -> "gdb.InferiorThread | None":
        """GDB's object for it."""
        return next(
            (thread for thread in self._snapshot.inferior.threads() if lwp_of(thread) == self.lwp),
            None,
        )

    def __repr__(self) -> str:
        return f"<ompd.Thread lwp={self.lwp} thread_num={self.thread_num} state={self.state}>"


class Parallel:
    """A parallel region. That at level 0 is the implicit one around the program."""

    def __init__(self, snapshot: Snapshot, record: Record) -> None:
        self._snapshot, self._record = snapshot, record
        self.level: int = record["level"]
        self.active_level: int | None = record["active_level"]
        self.team_size: int = record["team_size"]
        self.entry = _entry(record["entry"])

    @property
    def enclosing(self) -> "Parallel | None":
        return self._snapshot.regions.get(self._record["parent"])

    @property
    def threads(self) -> "list[Thread | None]":
        """The members, by thread number."""
        return [self._snapshot.threads.get(lwp) for lwp in self._record["members"]]

    @property
    def tasks(self) -> "list[Task]":
        """The implicit tasks by thread number, then the explicit ones."""
        return list(self._snapshot.by_region.get(self._record["id"], []))

    def __repr__(self) -> str:
        return f"<ompd.Parallel level={self.level} team_size={self.team_size}>"


class Task:
    """An initial, implicit or explicit task."""

    def __init__(self, snapshot: Snapshot, record: Record) -> None:
        self._snapshot, self._record = snapshot, record
        self.kind: str = record["kind"]
        self.status: str = record["status"]
        self.entry = _entry(record["entry"])

    @property
    def parallel(self) -> "Parallel | None":
        return self._snapshot.regions.get(self._record["region"])

    @property
    def thread(self) -> "Thread | None":
        """The thread on whose stack it is."""
        return self._snapshot.threads.get(self._record.get("lwp"))

    @property
    def generating(self) -> "Task | None":
        return self._snapshot.tasks.get(self._record["generating"])

    @property
    def scheduling(self) -> "Task | None":
        """The task that its thread was running before, and will go back to."""
        return self._snapshot.tasks.get(self._record.get("scheduling"))

    @property
    def children(self) -> "list[Task]":
        return list(self._snapshot.children.get(self._record["id"], []))

    @property
    def depends_on(self) -> "list[Task]":
        return [self._snapshot.tasks[number] for number in self._record["depends_on"]]

    def __repr__(self) -> str:
        return f"<ompd.Task {self.kind} {self.status} line={self.entry and self.entry.line}>"


_last: "tuple[session.Session, int, Snapshot] | None" = None


def report() -> Record:
    """The JSON report of the selected inferior."""
    records: Record = json.loads(session.current(whole=True).render("json"))
    return records


def _snapshot() -> Snapshot:
    global _last
    current = session.with_runtime(whole=True)
    if _last is None or _last[:2] != (current, current.stop_count):
        _last = (current, current.stop_count, Snapshot(report()))
    return _last[2]


def threads() -> "list[Thread]":
    """Every thread of the selected inferior."""
    return list(_snapshot().threads.values())


def current_thread() -> Thread:
    """The selected thread."""
    return _snapshot().threads[selected_lwp()]
