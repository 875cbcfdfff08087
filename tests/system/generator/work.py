"""Random work that always ends. It leaves pools, old teams and stale stacks behind."""

from .source import TOUCH, directive


def guarded(source, resources):
    """Resources are always taken in one order, and nothing else waits while one is held."""
    code = TOUCH
    for resource in resources:
        if source.chance.random() < 0.5:
            code = source.sometimes_function(resource.around(code))
    return code


def loop(words, code):
    return directive(words) + f"for (int i = 0; i < 4; i++) {{\n{code}}}\n"


def task_work(source, resources, depth):
    """What any task may do."""
    chance = source.chance
    kind = chance.choice(["guarded", "task", "taskgroup", "taskloop", "region"])
    if kind == "guarded" or depth == 0:
        return guarded(source, resources)
    if kind == "region":
        return region(source, resources, depth - 1)
    inner = source.sometimes_function(task_work(source, resources, depth - 1))
    if kind == "taskloop":
        return loop("taskloop", inner)
    task = directive("task " + chance.choice(["", "if(0)", "depend(inout: touched)"]), inner)
    return directive("taskgroup", task) if kind == "taskgroup" else task + directive("taskwait")


def member_work(source, resources, depth):
    """What all the members of a team do together."""
    code = task_work(source, resources, depth)
    ordered = directive("ordered", guarded(source, resources))
    return source.chance.choice(
        [
            code,
            code + directive("barrier"),
            directive("single", code),
            loop("for schedule(dynamic)", code),
            loop("for schedule(static, 1) ordered", ordered),
        ]
    )


def region(source, resources, depth):
    parts = [member_work(source, resources, depth) for _ in range(source.chance.randint(1, 2))]
    return directive(f"parallel num_threads({source.chance.randint(1, 3)})", "".join(parts))


def any_work(source, resources=None):
    return region(source, resources or [source.resource() for _ in range(3)], depth=2)
