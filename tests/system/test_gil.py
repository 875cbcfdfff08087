"""Workers that call back into Python, while their primary keeps the GIL or has released it.

LIBOMPD_PYTHONS chooses other versions, of those that `tests/setup/runtimes DIR all_pythons` gets.
"""

import os
import re

import pytest
from harness import pythons, summary, tools
from harness.builds import BOTH, CLANG, GCC
from harness.programs import wait_until

PASSIVE = {"OMP_WAIT_POLICY": "passive"}
PYTHONS = [pythons.SYSTEM, *pythons.OTHERS]
FREE_THREADED = [python for python in PYTHONS if python.version.endswith("t")]
# The runtime, how Python calls it, and the executable. "python" has libpython linked in.
WAYS = [(GCC, "module", "python"), (CLANG, "ctypes", "shared")]
# A look rarely catches the waiters between two of their waits. With this interval, it never does.
STEADY = {"SWITCH_INTERVAL": "100"}
if "LIBOMPD_PYTHONS" in os.environ:
    STEADY = {}
    WAYS = [
        (build, way, host)
        for build in BOTH
        for way in ("module", "ctypes")
        for host in ("python", "shared")
    ]
CASES = [(python, *way) for python in PYTHONS for way in WAYS]
CASES += [(pythons.SYSTEM, CLANG, "module", "static")]
every_case = pytest.mark.parametrize("case", CASES, ids=lambda case: "-".join(map(str, case)))


@pytest.fixture
def call(launch):
    def call(case, scenario, callers, **variables):
        """Returns once that many workers have got into Python, and all have settled."""
        python, build, way, host = case
        executable = python.executable if host == "python" else python.embedder(host == "static")
        script, library = pythons.SOURCES / "callbacks.py", python.looper(build.compiler)
        variables = {"PYTHON_GIL": "1", "PYTHONHOME": python.home, **PASSIVE, **variables}
        command = [executable, "-S", script, library, way, scenario]
        program = launch(command, {**build.environment(), **variables}).await_ready(settle=False)
        wait_until(lambda: len(program.lwps()) == 3, "the team")
        wait_until(lambda: len(program.records("calls")) >= callers, "the callbacks")
        program.settle()
        return program

    return call


def kinds(report):
    return {finding["kind"] for finding in report["findings"]}


def gil_holders(report):
    waits = [thread.get("other_wait") or {} for thread in report["threads"]]
    return {wait["owner"] for wait in waits if wait.get("kind") == "gil"}


def sleepers(report):
    waits = {thread["lwp"]: thread.get("other_wait") or {} for thread in report["threads"]}
    return {lwp for lwp, wait in waits.items() if wait.get("kind") == "sleep"}


def live(program):
    return tools.report_of("-p", program.pid)


def in_gdb(program):
    return tools.json_in(tools.attached(program, "ompd json")[0])


def on_a_core(program):
    return tools.report_of(program.core())


@every_case
def test_a_primary_that_keeps_the_gil_is_a_deadlock(case, call, record_property):
    program = call(case, "kept", callers=0, **STEADY)
    wait_until(lambda: "deadlock" in kinds(live(program)), "the workers")
    program.settle()
    if case[3] != "static":
        assert "frames of the Python interpreter" in tools.inspect("-p", program.pid)
    for look in live, in_gdb, on_a_core:
        report = look(program)
        facts = {("finding", "cause"): summary.outcome_of(kinds(report), {"deadlock"})}
        summary.count(record_property, case[1], "callbacks.py kept", facts)
        assert kinds(report) == {"deadlock"} and gil_holders(report) == {program.pid}, look
        (finding,) = report["findings"]
        assert program.pid in finding["threads"]
        assert re.search(r"for Python's GIL.*which thread \d holds", finding["message"])


@every_case
def test_a_released_gil_is_waited_for_by_nobody(case, call):
    program = call(case, "released", callers=2)
    wait_until(lambda: len(sleepers(live(program))) == 2, "the workers")
    for look in live, on_a_core:
        report = look(program)
        assert kinds(report) == {"straggler"} and not gil_holders(report), look


@every_case
def test_a_holder_that_sleeps_is_no_deadlock(case, call):
    program = call(case, "hogged", callers=1, **STEADY)
    wait_until(lambda: sleepers(live(program)), "the holder")
    program.settle()
    for look in live, on_a_core:
        report = look(program)
        assert kinds(report) <= {"straggler", "contention"}
        assert gil_holders(report) == sleepers(report), look


@every_case
def test_a_contended_gil_is_no_hang(case, call):
    program = call(case, "contended", callers=2)
    for report in [live(program), *tools.snapshots(program, 5)]:
        assert kinds(report) <= {"straggler", "contention"}
        assert program.pid not in gil_holders(report)


@pytest.mark.parametrize("python", FREE_THREADED, ids=str)
@pytest.mark.parametrize("build", BOTH, ids=str)
def test_without_a_gil_none_is_kept(python, build, call):
    program = call((python, build, "module", "python"), "kept", callers=2, PYTHON_GIL="0")
    wait_until(lambda: len(sleepers(live(program))) == 2, "the workers")
    for look in live, in_gdb, on_a_core:
        report = look(program)
        assert kinds(report) == {"straggler"} and not gil_holders(report), look
