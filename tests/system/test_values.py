"""Indices and variables of loops that optimizers describe wrongly are right, or are absent."""

from collections import Counter

import pytest
from harness import tools
from harness.builds import CLANG, GCC, WITH_MATRIX, Build
from harness.summary import outcome_of

NEWER_CLANG = [Build("clang-19", "libomp-debian-19", "-O2")] * WITH_MATRIX
OPTIMIZED = [GCC.but(optimize="-O2"), GCC.but(optimize="-O3"), CLANG.but(optimize="-O2")]
# The optimized code of these has only counters that stand in for the index.
DERIVED = {"strided", "backwards", "in_chunks", "nest", "in_steps", "not_yet_set"}
UNSET = {"result", "spare"}


def stops(program):
    return {record["stop"]: record["lwp"] for record in program.records("stop")}


@pytest.fixture
def truth(start):
    """For each thread's stop, the values that it has recorded."""
    program = start(GCC.but(flags=("-DTELLS",)), "values.c", "forms")
    told = program.records("variable")
    return {
        stop: {each["variable"]: str(each["value"]) for each in told if each["lwp"] == lwp}
        for stop, lwp in stops(program).items()
    }


def by_name(values):
    return {each["name"]: each["value"] for each in values}


def body_of(thread):
    frames = [each for each in thread["backtrace"] if (each["file"] or "").endswith("values.c")]
    return next(each for each in frames if each["function"] != "visit")


def index_outcomes(program, report, truth):
    shown = {
        stop: tools.thread_of(report, lwp)["iteration"] for stop, lwp in stops(program).items()
    }
    return {stop: outcome_of(by_name(shown[stop]).get("i"), truth[stop]["i"]) for stop in truth}


@pytest.mark.parametrize("build", [GCC, CLANG, *OPTIMIZED, *NEWER_CLANG], ids=str)
def test_values_are_right_or_absent(build, truth, start, record_property):
    program = start(build, "values.c", "forms")
    report = tools.report_of("--locals", "--watch", 0, "-p", program.pid)
    variables = {}
    for stop, lwp in stops(program).items():
        shown = by_name(body_of(tools.thread_of(report, lwp)).get("variables", []))
        assert not UNSET & set(shown), stop
        for name, value in truth[stop].items():
            variables[stop, name] = outcome_of(shown.get(name), value)
    indices = index_outcomes(program, report, truth)
    for topic, outcomes in ("variables", variables), ("loop indices", indices):
        for outcome, count in Counter(outcomes.values()).items():
            record_property(f"{topic} {outcome}, over all builds", count)
        allowed = {"right"} if build.optimize == "-O0" else {"right", "unknown"}
        assert not {key: each for key, each in outcomes.items() if each not in allowed}
    assert "right" in variables.values()
    assert not {stop for stop in indices if stop.split()[0] in DERIVED and indices[stop] != "right"}
    in_gdb = tools.json_in(tools.attached(program, "ompd json")[0])
    assert index_outcomes(program, in_gdb, truth) == indices


@pytest.mark.parametrize("build", OPTIMIZED[::2], ids=str)
def test_gdb_shows_no_stale_value(build, truth, start):
    program = start(build, "values.c", "forms")
    lwps = stops(program)
    commands = []
    for lwp in lwps.values():
        choose = f"[t for t in gdb.selected_inferior().threads() if t.ptid[1] == {lwp}][0].switch()"
        commands += [f"python {choose}", "ompd locals"]
    for stop, output in zip(lwps, tools.attached(program, *commands)[1::2]):
        own = output.partition("From the enclosing")[0]
        assert own.startswith("Variables of")
        for line in own.splitlines()[1:]:
            name, _, value = line.strip().partition(" = ")
            assert value in (truth[stop].get(name, value), "<optimized out>"), (stop, line)
