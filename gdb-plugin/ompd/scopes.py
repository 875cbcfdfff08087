"""`ompd locals` and `ompd print`: a region's variables, wherever the compiler has left them."""

import re
from typing import Iterator, NamedTuple

import gdb

from . import native, session
from .debugger import selected_lwp, write
from .logical import Step, locate_selection, logical_steps
from .objects import current_thread
from .variables import Variable, text_of, value_text, variables_of

# A quoted text, a member, a convenience variable or a number is passed over. Group 1 is a name.
NAME = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|(?:\.|->|::|\$)\s*\w+|\d\w*|(\w+)(?!\w|::)""")


class Found(NamedTuple):
    """A variable, and the frame that it was read in."""

    variable: Variable
    step: Step
    note: str = ""


def _address(variable: Variable) -> "int | None":
    address = None if variable.value is None else variable.value.address
    return None if address is None else int(address)


def _stands_for(outer: Variable, inner: Variable) -> bool:
    """Whether to show the forking frame's variable in place of the region's of the same name."""
    if outer.value is None:
        return False
    if inner.value is None:
        return outer.symbol.line == inner.symbol.line
    if outer.value.type.strip_typedefs().code != gdb.TYPE_CODE_ARRAY:
        return False
    # A region has a shared array of variable length as a mere reference or pointer.
    is_pointer = inner.value.type.strip_typedefs().code == gdb.TYPE_CODE_PTR
    return _address(outer) == _address(inner) or (
        is_pointer and _address(outer) == int(inner.value)
    )


def _visible(current: session.Session, steps: "list[Step]") -> "dict[str, Found]":
    """The variables of the first frame and, while that is a body, those of the frames above it."""
    visible: "dict[str, Found]" = {}
    for step in steps:
        assert step.frame
        current.host.select(step.lwp, step.frame)
        for name, variable in variables_of(current, step.frame).items():
            inner = visible[name].variable if name in visible else None
            if inner is None:
                visible[name] = Found(variable, step)
            elif _stands_for(variable, inner):
                # That may be a private copy, with another value.
                is_lost = inner.problem == "optimized out"
                visible[name] = Found(variable, step, " (optimized out in the body)" * is_lost)
        if not step.label:
            break
    return visible


def _name_of(current: session.Session, step: Step) -> str:
    assert step.frame
    current.host.select(step.lwp)
    return step.label or native.printable(step.frame.name() or "??")


def _local_lines(current: session.Session, steps: "list[Step]") -> Iterator[str]:
    visible = _visible(current, steps)
    for step in steps:
        own = {name: found for name, found in visible.items() if found.step is step}
        if own or step is steps[0]:
            heading = "Variables of" if step is steps[0] else "From the enclosing"
            number = current.host.threads[step.lwp].num
            frame = "" if step.label else "frame of "
            yield f"{heading} {frame}{_name_of(current, step)}, on thread {number}:\n"
            current.host.select(step.lwp, step.frame)
        for name, found in own.items():
            yield f"  {name} = {text_of(found.variable)}{found.note}\n"
        if not own and step is steps[0]:
            yield "  The debug information has none.\n"
        if not step.label:
            return


def show_locals(words: "list[str]") -> object:
    if words:
        return NotImplemented
    current = session.with_runtime()
    steps, index, _ = locate_selection(current)
    bodies = (at for at in range(index, len(steps)) if steps[at].label)
    start = next(bodies, None)
    if start is None or steps[start].lwp != selected_lwp():
        raise gdb.GdbError("The selected frame is in no region or task. Use `info locals`.")
    with current.host.borrowed:
        text = "".join(_local_lines(current, steps[start:]))
    write(text)
    return None


def _evaluate(current: session.Session, steps: "list[Step]", expression: str) -> str:
    """In the first frame. Within a body, names mean what `ompd locals` shows for them."""
    step = steps[0]
    visible = _visible(current, steps) if step.label else {}
    origins = []

    def replace(word: "re.Match[str]") -> str:
        found = visible.get(word.group(1))
        if found is None:
            return word.group(0)
        value = found.variable.value
        if value is None:
            raise gdb.error(f"{word.group(0)}: {found.variable.problem}")
        if found.step is not step:
            origins.append(f"{word.group(0)} is from {_name_of(current, found.step)}")
        # A copy would make an assignment do nothing, and would read all of an array.
        name = "_ompd_" + word.group(0)
        gdb.set_convenience_variable(name, value.address if value.address is not None else value)
        return f"(*${name})" if value.address is not None else f"${name}"

    expression = NAME.sub(replace, expression)
    current.host.select(step.lwp, step.frame)
    text = value_text(gdb.parse_and_eval(expression))
    return f"{text} ({', '.join(sorted(set(origins)))})" if origins else text


def _function_of(current: session.Session, step: Step) -> "tuple[str, int] | None":
    """What tells the frame's function from others, if it has debug information."""
    assert step.frame
    current.host.select(step.lwp)
    function = step.frame.function()
    return (function.name, function.line) if function else None


def _first_that_evaluates(current: session.Session, steps: "list[Step]", expression: str) -> Step:
    """Of the selected thread's frames up to its body, the first that knows the names."""
    names = {word for word in NAME.findall(expression) if word}
    for step in steps:
        assert step.frame
        current.host.select(step.lwp, step.frame)
        if step.label or names & set(variables_of(current, step.frame)):
            return step
    return steps[0]


def _value_in(current: session.Session, lwp: int, wanted: Step, expression: str) -> str:
    """In the thread's innermost frame of the function of `wanted`."""
    function = _function_of(current, wanted)
    steps = [step for step in logical_steps(current, lwp, True) if step.frame]
    for index, step in enumerate(steps):
        if step.lwp == lwp and _function_of(current, step) == function:
            if lwp == wanted.lwp and step.frame != wanted.frame:
                continue
            return _evaluate(current, steps[index:], expression)
    if any(name in _visible(current, [wanted]) for name in NAME.findall(expression)):
        return f"<not in {_name_of(current, wanted)}>"
    current.host.select(lwp)  # The expression has no local variable, so any frame will do.
    return value_text(gdb.parse_and_eval(expression))


def _ranges(numbers: "list[int]") -> str:
    """As in "0-2,5"."""
    runs: "list[list[int]]" = []
    for number in numbers:
        if runs and runs[-1][-1] == number - 1:
            runs[-1][1:] = [number]
        else:
            runs.append([number])
    return ",".join("-".join(map(str, run)) for run in runs)


def print_in_team(expression: str) -> object:
    if not expression:
        return NotImplemented
    region = current_thread().parallel
    if region is None:
        raise gdb.GdbError("The selected thread is in no team.")
    current = session.with_runtime()
    steps, index, _ = locate_selection(current)
    own = [step for step in steps[index:] if step.lwp == selected_lwp()]
    if not own:
        raise gdb.GdbError("The selected thread is in no code of the program. Select another.")
    with current.host.borrowed:
        wanted = _first_that_evaluates(current, own, expression)
    groups: "dict[str, list[int]]" = {}
    for number, member in enumerate(region.threads):
        try:
            with current.host.borrowed:
                text = _value_in(current, member.lwp, wanted, expression) if member else "<unknown>"
        except gdb.error as error:
            text = f"<{error}>"
        groups.setdefault(text, []).append(number)
    for text, numbers in groups.items():
        write(f"[{_ranges(numbers)}] {text}\n")
    return None
