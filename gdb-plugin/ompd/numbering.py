"""`ompd thread`: threads by their OpenMP numbers."""

import re

import gdb

from .debugger import write
from .objects import Parallel, Thread, current_thread, threads


def _regions_around(thread: Thread) -> "list[Parallel]":
    """Outermost first, without the implicit one around the program."""
    regions = []
    region = thread.parallel
    while region and region.level > 0:
        regions.append(region)
        region = region.enclosing
    return regions[::-1]


def _numbers_of(thread: Thread) -> "list[int] | None":
    """Those of its ancestors, and then its own. A team's primary is in the enclosing team too."""
    numbers = []
    member: "Thread | None" = thread
    for region in _regions_around(thread)[::-1]:
        members = region.threads
        if member is None or member not in members:
            return None
        numbers.append(members.index(member))
        member = members[0]
    return numbers[::-1]


def _find(wanted: "list[int]") -> Thread:
    # Where several threads have teams of their own, it is the selected thread's that is meant.
    candidates = [current_thread()] + threads()
    region = next((each[0] for each in map(_regions_around, candidates) if each), None)
    if region is None:
        raise gdb.GdbError("No thread is in a parallel region.")
    for depth, number in enumerate(wanted):
        name = ".".join(map(str, wanted[: depth + 1]))
        if region is None:
            raise gdb.GdbError(f"There is no thread {name}: {name.rpartition('.')[0]} has no team.")
        if number >= region.team_size:
            raise gdb.GdbError(f"There is no thread {name}: its team has {region.team_size}.")
        member = region.threads[number]
        if member is None:
            raise gdb.GdbError(f"Which thread is {name} is not known.")
        deeper = _regions_around(member)[depth + 1 :]
        region = deeper[0] if deeper else None
    assert member
    return member


def thread(words: "list[str]") -> object:
    if len(words) > 1 or not all(re.match(r"[0-9]+(\.[0-9]+)*$", word) for word in words):
        return NotImplemented
    if words:
        found = _find([int(number) for number in words[0].split(".")]).inferior_thread
        assert found
        gdb.execute(f"thread {found.num}")
        return None
    numbers = _numbers_of(current_thread())
    name = ".".join(map(str, numbers)) if numbers else "in no team that is known"
    write(f"Thread {gdb.selected_thread().num} is {'OpenMP thread ' * bool(numbers)}{name}.\n")
    return None
