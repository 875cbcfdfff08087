"""Constructs to put around a plot. Each runs `code` on exactly one thread."""

from .source import TOUCH, directive, say


def in_a_team(source, code):
    size = source.chance.randint(1, 3)
    roles = [source.waits("barrier") for _ in range(size - 1)]
    roles.insert(source.chance.randrange(size), code)
    return source.team(roles)


def before_a_barrier(source, code):
    chosen = source.chance.randrange(2)
    body = f"if (omp_get_thread_num() == {chosen}) {{\n{source.function(code)}}} else {{\n"
    body += source.waits("barrier") + "}\n" + directive("barrier") + TOUCH
    return directive("parallel num_threads(2)", body)


def in_a_single(source, code):
    body = source.waits("barrier", threads=2) + directive("single", source.function(code))
    return directive("parallel num_threads(2)", body)


def in_a_loop(source, code):
    body = f"if (i == {source.chance.randrange(2)}) {{\n{source.function(code)}}} else {{\n"
    body += source.waits("barrier") + "}\n"
    words = "parallel for num_threads(2) schedule(static, 1)"
    return directive(words) + f"for (int i = 0; i < 2; i++) {{\n{body}}}\n"


def in_a_serial_region(source, code):
    return directive("parallel if(0)", source.sometimes_function(code))


def in_a_task(source, code):
    """Whichever thread takes the task says more later, and so takes back what it said here."""
    task = directive("task " + source.chance.choice(["", "if(0)"]), source.function(code))
    role = source.new_name("role")
    if source.chance.random() < 0.5:
        return task + say(role=role, waits="taskwait") + directive("taskwait")
    return directive("taskgroup", task + say(role=role, waits="taskgroup"))


def under_a_lock(source, code):
    return source.holding(source.resource(), source.function(code))


def on_a_helper_thread(source, code):
    start, join = source.helper_thread(code)
    return start + say(role=source.new_name("role"), waits="unscored") + join


SETTINGS = [
    in_a_team,
    before_a_barrier,
    in_a_single,
    in_a_loop,
    in_a_serial_region,
    in_a_task,
    under_a_lock,
    on_a_helper_thread,
]
