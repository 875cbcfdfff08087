"""What happens at the heart of a program.

To add a kind, write a function that returns its code, and mark it with `plot`. The threads that a
finding must name say CAUSE. Seeds go through the plots in turn.
"""

from collections.abc import Callable
from dataclasses import dataclass

from . import work
from .source import Source, directive, say

CAUSE = say(causes="it")


@dataclass(frozen=True)
class Plot:
    name: str
    write: Callable[[Source], str]
    finding: str | None
    keeps_moving: bool


PLOTS = []


def plot(finding=None, keeps_moving=False):
    """`finding` is the kind that the report should have, or None if the program is healthy."""

    def register(write):
        PLOTS.append(Plot(write.__name__, write, finding, keeps_moving))
        return write

    return register


def meet(counter, threads):
    return f"post(&{counter});\nawait(&{counter}, {threads});\n"


def cast(source, roles, helpers=0):
    """Gives the roles to a team and to helper threads, with perhaps one more member that idles."""
    source.chance.shuffle(roles)
    starts = "".join(source.helper_thread(code)[0] for code in roles[:helpers])
    members = roles[helpers:]
    if len(members) == 1 or source.chance.random() < 0.3:
        members.insert(source.chance.randint(0, len(members)), source.waits("barrier"))
    return starts + source.team(members)


def chain(source, is_closed):
    """Each thread holds a resource and wants the next. The last wants the first, or sleeps."""
    resources = [source.resource() for _ in range(source.chance.randint(2, 4))]
    counter, roles = source.counter(), []
    for held, wanted in zip(resources, resources[1:] + resources[:1]):
        is_last = held == resources[-1]
        action = source.sleeps() if is_last and not is_closed else source.wants(wanted)
        code = CAUSE * is_closed + meet(counter, len(resources)) + source.sometimes_function(action)
        roles.append(source.holding(held, code))
    if source.chance.random() < 0.3:
        victim = source.wants(source.chance.choice(resources))
        roles.append(f"await(&{counter}, {len(resources)});\n{victim}")
    return roles


@plot("deadlock")
def ring(source):
    return cast(source, chain(source, is_closed=True))


@plot()
def chain_to_a_sleeper(source):
    return cast(source, chain(source, is_closed=False))


@plot("deadlock")
def ring_with_a_helper(source):
    return cast(source, chain(source, is_closed=True), helpers=1)


@plot()
def chain_with_a_helper(source):
    return cast(source, chain(source, is_closed=False), helpers=1)


@plot("deadlock")
def taken_twice(source):
    resource = source.resource(["lock", "critical", "mutex"])
    return cast(source, [source.holding(resource, CAUSE + source.function(source.wants(resource)))])


@plot("deadlock")
def held_at_a_barrier(source):
    resource, counter = source.resource(), source.counter()
    barrier = source.function(directive("barrier"))
    holder = source.holding(resource, CAUSE + meet(counter, 2) + source.waits("barrier") + barrier)
    roles = [holder, CAUSE + meet(counter, 2) + source.wants(resource) + barrier]
    source.chance.shuffle(roles)
    return source.team(roles)


def awaited_task(source, is_held_by_parent):
    """A task wants a resource, on another thread than its parent, which waits for it."""
    resource, held, started = source.resource(), source.counter(), source.counter()
    cause = CAUSE * is_held_by_parent
    child = source.function(f"{cause}post(&{started});\n{source.wants(resource)}")
    parent = f"{cause}await(&{held}, 1);\n{directive('task', child)}await(&{started}, 1);\n"
    if source.chance.random() < 0.5:
        parent += source.waits("taskwait") + directive("taskwait")
    else:
        parent = directive("taskgroup", parent + source.waits("taskgroup"))
    if is_held_by_parent:
        roles = [source.holding(resource, f"post(&{held});\n{parent}"), ""]
    else:
        roles = [parent, "", source.holding(resource, f"post(&{held});\n{source.sleeps()}")]
    source.chance.shuffle(roles)
    barrier = source.function(directive("barrier"))
    return source.team([role + barrier for role in roles])


@plot("deadlock")
def held_while_awaiting_a_task(source):
    return awaited_task(source, is_held_by_parent=True)


@plot()
def task_waits_for_a_sleeper(source):
    return awaited_task(source, is_held_by_parent=False)


def joined(source, is_held_by_joiner):
    """A member joins a helper thread, which wants a resource."""
    resource, held, cause = source.resource(), source.counter(), CAUSE * is_held_by_joiner
    start, join = source.helper_thread(f"{cause}await(&{held}, 1);\n{source.wants(resource)}")
    joiner = cause + start + source.waits("join") + join
    holding = source.holding(
        resource, f"post(&{held});\n" + (joiner if is_held_by_joiner else source.sleeps())
    )
    return cast(source, [holding] if is_held_by_joiner else [holding, joiner])


@plot("deadlock")
def held_while_joining(source):
    return joined(source, is_held_by_joiner=True)


@plot()
def joining_behind_a_sleeper(source):
    return joined(source, is_held_by_joiner=False)


@plot("stall")
def signal_that_never_comes(source):
    return cast(source, [CAUSE + source.sometimes_function(source.awaits_signal())])


@plot()
def signal_from_a_sleeper(source):
    return cast(source, [source.sometimes_function(source.awaits_signal()), source.sleeps()])


@plot(keeps_moving=True)
def busy(source):
    resources = [source.resource() for _ in range(3)]
    start, _ = source.helper_thread(f"for (;;) {{\n{work.guarded(source, resources)}}}\n")
    return f"{start}{source.arrives()}for (;;) {{\n{work.any_work(source, resources)}}}\n"
