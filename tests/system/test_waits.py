"""Waits that are not the runtime's, and what time and settings tell. Each has a healthy twin."""

import os
import re
from pathlib import Path

import pytest
from harness import builds, summary, tools
from harness.builds import BOTH, CLANG, GCC, GCC_ON_LIBOMP, PROGRAMS, WITH_MATRIX, output_of
from harness.programs import wait_until

PASSIVE = {"OMP_WAIT_POLICY": "passive"}
BUILDS = [GCC.but(optimize="-O2"), CLANG]
# The kind of wait, and what the message says of it.
WAITS = {
    "condition_variable": ("condition", "condition variable condition"),
    "empty_semaphore": ("semaphore", "semaphore semaphore"),
    "pthread_barrier": ("pthread_barrier", "pthread barrier gate"),
    "behind_reader": ("rwlock", "rwlock rwlock"),
    "behind_writer": ("rwlock", "which thread 2 holds"),
    "stream": ("stream_lock", "stdio stream"),
    "once_twice": ("once", "once-guard once"),
    "join": ("join", "thread 3 to end"),
    "spins": ("spin", "spinning on flag"),
    "yields": ("spin", "spinning on flag"),
    "hoisted": ("spin", "can never end"),
    "reads": ("io", "waiting in read on "),
}
both_runtimes = pytest.mark.parametrize("build", BOTH, ids=str)


def kinds(report):
    return [finding["kind"] for finding in report["findings"]]


@pytest.mark.parametrize("scenario", WAITS)
@pytest.mark.parametrize("build", BUILDS, ids=str)
def test_wait(build, scenario, start, record_property):
    program = start(build, "waits.c", scenario, **PASSIVE)
    (cause,), (kind, words) = program.records("causes"), WAITS[scenario]
    live = tools.report_of("-p", program.pid)
    for report in (live, tools.report_of(program.core())):
        wait, finding = tools.thread_of(report, cause["lwp"])["other_wait"], report["findings"][0]
        facts = {("wait", "waiter"): summary.outcome_of(wait["kind"], kind)}
        facts["finding", "cause"] = summary.outcome_of(finding["kind"], cause["causes"])
        summary.count(record_property, build, f"waits.c {scenario}", facts)
        assert set(facts.values()) == {"right"}, finding
        assert cause["lwp"] in finding["threads"] and words in finding["message"]
    if cause["causes"] != "deadlock":
        progress = "spinning" if kind == "spin" else "blocked"
        assert tools.thread_of(live, cause["lwp"])["progress"] == progress


@pytest.mark.parametrize("scenario", WAITS)
@pytest.mark.parametrize("build", BUILDS, ids=str)
def test_a_thread_that_can_end_the_wait_leaves_no_stall(build, scenario, start):
    program = start(build, "waits.c", scenario, 1, **PASSIVE)
    for report in (tools.report_of("-p", program.pid), tools.report_of(program.core())):
        assert set(kinds(report)) <= {"straggler", "contention"} and kinds(report)


def await_finding(program, kind):
    def found():
        done = tools.run_inspector("--json", "-p", program.pid)
        return done.stdout and tools.findings(tools.json_in(done.stdout), kind)

    return wait_until(found, kind)[0]


@pytest.mark.skipif(not Path("/usr/lib/llvm-14").exists(), reason="only libomp 14 has this fault")
def test_a_stall_inside_the_runtime(start):
    program = start(CLANG, "waits.c", "larger_team_with_tasks", KMP_HOT_TEAMS_MAX_LEVEL="0")
    assert "the runtime itself is the suspect" in await_finding(program, "stall")["message"]
    healthy = start(CLANG, "waits.c", "larger_team_with_tasks")
    assert not kinds(tools.report_of("-p", healthy.pid))


@pytest.mark.skipif(not WITH_MATRIX, reason="libomp has this fault only from version 15")
def test_taskwaits_while_tasks_are_queued(start):
    build = CLANG.but(runtime="libomp-debian-19")
    program = start(build, "waits.c", "children_behind_a_stranger", OMP_MAX_TASK_PRIORITY="1")
    finding = await_finding(program, "stall")
    assert sorted(finding["threads"]) == program.lwps()
    for words in ("waiting in a taskwait", "3 tasks could run", "runtime itself is the suspect"):
        assert words in finding["message"]


@both_runtimes
def test_taskwaits_for_queued_tasks_that_get_their_turn(build, start):
    program = start(build, "waits.c", "children_behind_a_stranger")
    wait_until(lambda: program.records("parked"), "the tasks")
    assert not kinds(tools.report_of("-p", program.pid))


@both_runtimes
def test_the_loaders_lock(build, launch, start):
    library = str(builds.shared_library("tables.cpp", "clang++" if build.is_clang else "g++"))
    command = [build.compile("waits.c"), "loads_tables"]
    program = launch(command, {**build.environment(), **PASSIVE, "LIBRARY": library})
    assert "the loader's lock" in await_finding(program, "deadlock")["message"]
    healthy = start(build, "waits.c", "loads_tables", LIBRARY=library, BUILD_LATER="1", **PASSIVE)
    assert not kinds(tools.report_of("-p", healthy.pid))


@pytest.mark.parametrize("build", [GCC, GCC_ON_LIBOMP], ids=str)
def test_the_lock_of_a_fortran_unit(build, launch, tmp_path):
    output_of("gfortran", "-g", "-fopenmp", PROGRAMS / "units.f90", "-o", tmp_path / "units")
    finding = await_finding(launch([tmp_path / "units"], build.environment()), "deadlock")
    assert re.search(
        r"Fortran I/O unit in noisy\(\) at units.f90:11, which it holds", finding["message"]
    )
    healthy = launch([tmp_path / "units", "sleeps"], build.environment())
    assert "Fortran I/O unit" in await_finding(healthy, "contention")["message"]
    assert kinds(tools.report_of("-p", healthy.pid)) == ["contention"]


@pytest.mark.parametrize(
    "outer, variables, size, reason",
    [
        (2, {"OMP_MAX_ACTIVE_LEVELS": "1"}, 1, "max-active-levels-var is 1"),
        (1, {"OMP_THREAD_LIMIT": "2"}, 2, "thread-limit-var is 2"),
    ],
)
@pytest.mark.parametrize("build", builds.optimized_too(BOTH), ids=str)
def test_a_short_team(build, outer, variables, size, reason, start):
    program = start(build, "waits.c", "short_team", outer, **variables)
    for report in (tools.report_of("-p", program.pid), tools.report_of(program.core())):
        assert kinds(report) == ["short_team"]
        message = report["findings"][0]["message"]
        # Optimized code need not keep the count that it has passed to libgomp.
        is_lost = build not in BOTH and f"could get only {size}" in message
        assert is_lost or f"asked for 3 threads and got {size}" in message
        assert reason in message


@both_runtimes
def test_a_team_that_is_whole_is_not_short(build, start):
    program = start(build, "waits.c", "short_team", 1, 2, **PASSIVE)
    assert not kinds(tools.report_of("-p", program.pid))


@both_runtimes
def test_oversubscription(build, start):
    (finding,) = tools.report_of("-p", start(build, "paces.c", "busy", 3, 1).pid)["findings"]
    assert finding["kind"] == "oversubscription" and len(finding["threads"]) == 3
    assert "allows 1 CPU" in finding["message"] and "OMP_NUM_THREADS=1" in finding["message"]


@both_runtimes
def test_a_healthy_process_makes_progress(build, start):
    program = start(build, "paces.c", "busy", min(2, len(os.sched_getaffinity(0))), 2)
    report = tools.report_of("-p", program.pid)
    assert not kinds(report) and {thread["progress"] for thread in report["threads"]} == {"moving"}
    assert re.search(
        r"making progress.\n.* in busy\(\)", tools.inspect("--show", "why", "-p", program.pid)
    )
    once = tools.inspect("--show", "why", "--watch", 0, "-p", program.pid)
    assert "One look cannot tell" in once and "progress" not in once


@pytest.mark.parametrize("build", [GCC, GCC_ON_LIBOMP], ids=str)
def test_healthy_numpy_makes_progress(build, launch):
    variables = {**build.environment(), "OMP_NUM_THREADS": "2", **PASSIVE}
    blas = next(Path("/usr/lib").glob("*/openblas-openmp"))
    variables["LD_LIBRARY_PATH"] = f"{blas}:{variables.get('LD_LIBRARY_PATH', blas)}"
    program = launch(["/usr/bin/python3", PROGRAMS / "multiply.py"], variables).await_ready()

    def has_no_finding():
        """A busy machine can hold one thread back for a whole look, and so make a straggler."""
        found = kinds(tools.report_of("-p", program.pid))
        assert set(found) <= {"straggler", "oversubscription"}
        return "straggler" not in found

    wait_until(has_no_finding, "a look without a straggler")
    assert "moving" in {each["progress"] for each in tools.report_of("-p", program.pid)["threads"]}


@both_runtimes
def test_a_passing_straggler_is_not_reported_but_is_counted(build, start):
    program = start(build, "paces.c", "imbalanced", **PASSIVE)
    assert not kinds(tools.report_of("-p", program.pid))
    report = tools.report_of("--watch", 2, "-p", program.pid)
    early, late = max(report["observation"]["regions"], key=lambda each: each["looks"])["members"]
    assert early["at_barriers"] > late["at_barriers"] and late["late"] > early["late"]
    lines = tools.inspect("--folded", "--watch", 0.3, "-p", program.pid).splitlines()
    assert all(re.fullmatch(r"main;[^;]+(;[^;]+)* \d+", line) for line in lines)
    assert any(re.search(r";parallel region in imbalanced.*;nap;", line) for line in lines)


@both_runtimes
def test_a_stopped_process(build, start):
    report = tools.report_of("-p", start(build, "paces.c", "busy").stop().pid)
    assert kinds(report) == ["stopped"]
    assert {thread["progress"] for thread in report["threads"]} == {"stopped"}


@pytest.mark.parametrize("build", builds.optimized_too(BOTH), ids=str)
def test_a_spin_ends_when_what_it_polls_has_come(build, start):
    """The threads stay in their loops, as if they had lost their processors."""
    program = start(build, "spins.c", "forms").stop()

    def waits():
        report = tools.report_of("--watch", 0, "-p", program.pid)
        threads = {each["form"]: each["lwp"] for each in program.records("form")}
        found = {form: tools.thread_of(report, threads[form]).get("other_wait") for form in threads}
        return {form: wait and (wait["kind"], wait["blocked"]) for form, wait in found.items()}

    before = waits()
    assert set(before.values()) == {("spin", True)}, before
    (places,) = program.records("polled")
    with open(f"/proc/{program.pid}/mem", "r+b", buffering=0) as memory:
        released = os.pread(memory.fileno(), places["size"], places["released"])
        os.pwrite(memory.fileno(), released, places["polled"])
    after = waits()
    assert set(after.values()) == {None}, after
