"""What happens at the heart of a program.

To add a kind, write a function that returns its code, and mark it with `plot`. The threads that a
finding must name say CAUSE.
"""

from collections.abc import Callable
from dataclasses import dataclass

from . import work
from .source import TOUCH, Source, directive, say

CAUSE = say(causes="it")


@dataclass(frozen=True)
class Plot:
    name: str
    write: Callable[[Source], str]
    finding: str | None
    keeps_moving: bool
    embeds_python: bool


PLOTS = {}


def plot(finding=None, keeps_moving=False, embeds_python=False):
    """`finding` is the kind that the report should have, or None if the program is healthy."""

    def register(write):
        PLOTS[write.__name__] = Plot(write.__name__, write, finding, keeps_moving, embeds_python)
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


def chain(source, is_closed, with_gil=False):
    """Each thread holds a resource and wants the next. The last wants the first, or sleeps."""
    resources = [source.resource() for _ in range(source.chance.randint(2, 4))]
    if with_gil:
        resources[source.chance.randrange(len(resources))] = source.gil()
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


def wanted_before_a_barrier(source, resource):
    counter = source.counter()
    barrier = source.function(directive("barrier"))
    holder = source.holding(resource, CAUSE + meet(counter, 2) + source.waits("barrier") + barrier)
    roles = [holder, CAUSE + meet(counter, 2) + source.wants(resource) + barrier]
    source.chance.shuffle(roles)
    return source.team(roles)


@plot("deadlock")
def held_at_a_barrier(source):
    return wanted_before_a_barrier(source, source.resource())


@plot("deadlock", embeds_python=True)
def gil_held_at_a_barrier(source):
    return wanted_before_a_barrier(source, source.gil())


@plot("deadlock", embeds_python=True)
def ring_through_the_gil(source):
    roles = chain(source, is_closed=True, with_gil=True)
    return cast(source, roles, helpers=source.chance.randint(0, 1))


@plot(embeds_python=True)
def chain_through_the_gil(source):
    roles = chain(source, is_closed=False, with_gil=True)
    return cast(source, roles, helpers=source.chance.randint(0, 1))


def dependent_construct(source, variable):
    """One that cannot begin before the task that writes `variable` has ended."""
    constructs = [
        directive(f"target depend(in: {variable}) map({variable})", f"{variable}++;\n"),
        directive(f"task if(0) depend(in: {variable})", TOUCH),
    ]
    # libomp lacks the entry point that GCC calls for a target region.
    has_targets = source.build.is_clang or source.build.kind == "libgomp"
    return constructs[0] if has_targets and source.chance.random() < 0.75 else constructs[1]


def awaited_task(source, is_held_by_parent, by_dependence=False):
    """A task wants a resource, on another thread than its parent, which waits for it."""
    resource, held, started = source.resource(), source.counter(), source.counter()
    cause = CAUSE * is_held_by_parent
    child = source.function(f"{cause}post(&{started});\n{source.wants(resource)}")
    task = directive(f"task depend(out: {started})" if by_dependence else "task", child)
    parent = f"{cause}await(&{held}, 1);\n{task}await(&{started}, 1);\n"
    if by_dependence:
        parent += source.waits("dependence") + dependent_construct(source, started)
    elif source.chance.random() < 0.5:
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


@plot("deadlock")
def held_while_depending_on_a_task(source):
    return awaited_task(source, is_held_by_parent=True, by_dependence=True)


@plot()
def dependence_behind_a_sleeper(source):
    return awaited_task(source, is_held_by_parent=False, by_dependence=True)


def doacross(source, first_iteration, is_stuck):
    """Each thread has one iteration, and all but the first wait for the one before."""
    size = source.chance.randint(2, 3)
    first, step = source.chance.randint(0, 9), source.chance.randint(1, 3)
    inner, sink = source.chance.choice([("", ""), ("for (int j = 0; j < 1; j++)\n", ", j")])
    body = f"if (i == {first}) {{\n{first_iteration}}} else {{\n"
    body += CAUSE * is_stuck + source.waits("ordered", threads=size - 1) + "}\n"
    body += directive(f"ordered depend(sink: i - {step}{sink})") + TOUCH
    post = directive("ordered depend(source)")
    body += f"if (i != {first}) {{\n{post}}}\n" if is_stuck else post
    words = f"parallel for ordered({1 + bool(inner)}) schedule(static, 1) num_threads({size})"
    header = f"for (int i = {first}; i < {first + size * step}; i += {step})\n"
    return f"{directive(words)}{header}{inner}{{\n{body}}}\n"


@plot("deadlock")
def iteration_that_never_posts(source):
    return doacross(source, source.waits("barrier"), is_stuck=True)


@plot()
def iteration_that_sleeps(source):
    return doacross(source, source.sleeps(), is_stuck=False)


def far_ahead(source, is_held_by_leader):
    """One thread runs through many loops while its teammate has not begun the first."""
    resource, counter, cause = source.resource(), source.counter(), CAUSE * is_held_by_leader
    schedule = source.chance.choice(["dynamic", "monotonic: dynamic, 2", "guided"])
    loop = work.loop(f"for schedule({schedule}) nowait", TOUCH)
    loops = source.function(f"for (int round = 0; round < 12; round++) {{\n{loop}}}\n")
    barrier = source.function(directive("barrier"))
    # libgomp has no limit, so there the leader gets as far as the barrier.
    kind = "loop_buffer" if source.build.kind == "libomp" else "barrier"
    leader = cause + meet(counter, 2) + source.waits(kind) + loops + barrier
    held_up = source.wants(resource) if is_held_by_leader else source.sleeps()
    roles = [source.holding(resource, leader), cause + meet(counter, 2) + held_up + loops + barrier]
    source.chance.shuffle(roles)
    return source.team(roles)


@plot("deadlock")
def held_many_loops_ahead(source):
    return far_ahead(source, is_held_by_leader=True)


@plot()
def many_loops_ahead_of_a_sleeper(source):
    return far_ahead(source, is_held_by_leader=False)


def cut_team(source, wanted):
    """Returns the code that keeps the next team from that size, and the size that it gets."""
    if source.chance.random() < 0.7:
        return "omp_set_max_active_levels(omp_get_active_level());\n", 1
    # The limit would also cut any team around this one.
    source.needs_one_team = True
    source.variables["OMP_THREAD_LIMIT"] = str(wanted - 1)
    return "", wanted - 1


@plot("short_team")
def meeting_of_a_short_team(source):
    wanted = source.chance.randint(2, 3)
    cut, size = cut_team(source, wanted)
    kind, meeting = source.meeting(wanted)
    body = CAUSE + source.waits(kind, threads=size) + source.sometimes_function(meeting)
    return cut + directive(f"parallel num_threads({wanted})", body)


@plot()
def meeting_that_a_sleeper_is_late_for(source):
    kind, meeting = source.meeting(2)
    roles = [source.waits(kind) + meeting, source.sleeps() + meeting]
    source.chance.shuffle(roles)
    return source.team(roles)


@plot()
def short_team_that_sleeps(source):
    cut, _ = cut_team(source, 2)
    return cut + directive("parallel num_threads(2)", source.sleeps())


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
