"""No false alarm on programs that only look stuck, and the same finding however one is built."""

import json
import re

import pytest
from harness import builds, summary, tools
from harness.builds import BOTH, CLANG, GCC, ROOT, output_of
from harness.programs import wait_until
from test_findings import check_finding, crash

HELPERS = ["helper_tests", "helper_decides", "helper_delegates"]
MUTEXES = "robust inherits_priority recursive checks_errors adaptive shared standard".split()
PASSIVE = {"OMP_WAIT_POLICY": "passive"}
both_runtimes = pytest.mark.parametrize("build", BOTH, ids=str)


def kinds(report):
    return [finding["kind"] for finding in report["findings"]]


@pytest.mark.parametrize("scenario", HELPERS + ["lock_as_signal", "held_across_fork"])
@pytest.mark.parametrize(
    "build", builds.optimized_too(BOTH) + [each.but(agent=True) for each in BOTH], ids=str
)
def test_a_holder_that_can_go_on_is_contention(build, scenario, start, record_property):
    program = start(build, "alarms.c", scenario, **PASSIVE)
    found = [kinds(tools.report_of("-p", program.pid)), kinds(tools.report_of(program.core()))]
    is_right = all(
        "contention" in each and set(each) <= {"contention", "straggler"} for each in found
    )
    facts = {("finding", "cause"): summary.outcome_of(is_right, True)}
    summary.count(record_property, build, f"alarms.c {scenario}", facts)
    assert is_right, found


@both_runtimes
def test_timed_waits_are_no_deadlock(build, start):
    report = tools.report_of("-p", start(build.but(optimize="-O2"), "alarms.c", "timed_cycle").pid)
    waits = [thread["waits_for"] for thread in report["threads"]]
    assert not report["findings"]
    assert [(each["kind"], each["timed"], each["blocked"]) for each in waits] == [
        ("mutex", True, False)
    ] * 2


@pytest.mark.parametrize("build", builds.optimized_too(BOTH), ids=str)
def test_cancellation_is_no_mismatch(build, start):
    program = start(build, "alarms.c", "cancelled", OMP_CANCELLATION="true", **PASSIVE)
    assert set(kinds(tools.report_of("-p", program.pid))) <= {"straggler"}


@pytest.mark.parametrize("build", builds.optimized_too(BOTH), ids=str)
def test_a_loop_that_retries_an_update_is_no_spin(build, start):
    reports = tools.snapshots(start(build, "alarms.c", "atomic_updates", **PASSIVE), 10)
    assert {kind for report in reports for kind in kinds(report)} == {"straggler"}


def test_a_worker_that_outlives_its_team_is_not_in_the_next(start):
    program = start(GCC, "alarms.c", "worker_outlives_team", **PASSIVE)
    report = tools.report_of("-p", program.pid)
    lingering = [tools.thread_of(report, each["lwp"]) for each in program.records("lingers")]
    assert {thread["region"] for thread in lingering} == {None}
    for record in program.records("number"):
        assert tools.thread_of(report, record["lwp"])["thread_num"] == record["number"]


@pytest.mark.parametrize("late", [0, 2])
@pytest.mark.parametrize("build", builds.optimized_too([GCC]), ids=str)
def test_a_straggler_in_a_target_region(build, late, start):
    program = start(build, "alarms.c", "late_in_target", late, **PASSIVE)
    message = check_finding(program, tools.report_of("-p", program.pid))["message"]
    text = tools.inspect("-p", program.pid)
    assert "in a target region" in message and "not OpenMP" not in text
    assert re.search(rf"thread {late} \(LWP.*\n(  .*\n)*  #.* main at", text)


@pytest.mark.parametrize("deadlocks", [1, 0])
@pytest.mark.parametrize("kind", MUTEXES)
@pytest.mark.parametrize("build", [GCC.but(optimize="-O2"), CLANG], ids=str)
def test_every_kind_of_mutex(build, kind, deadlocks, start):
    program = start(build, "mutexes.c", kind, deadlocks, **PASSIVE)
    for report in (tools.report_of("-p", program.pid), tools.report_of(program.core())):
        report["findings"] = [each for each in report["findings"] if each["kind"] != "straggler"]
        assert "mutexes[0]" in check_finding(program, report)["message"]


LINKED = [("-static",), ("-static-pie",), ("-l:libgomp.a", "-Wl,--as-needed")]
UNUSUAL = [GCC.but(flags=flags) for flags in LINKED]
UNUSUAL += [b.but(flags=f) for b in BOTH for f in (("-mcmodel=large",), ("-fsanitize=thread",))]


@pytest.mark.parametrize(
    "scenario", ["lock_order", "critical_order", "mutex_order", "nest_lock_ring"]
)
@pytest.mark.parametrize("build", [each.but(optimize="-O2") for each in UNUSUAL], ids=str)
def test_however_it_is_built(build, scenario, start):
    program = start(build, "hangs.c", scenario, TSAN_OPTIONS="report_bugs=0", **PASSIVE)
    message = check_finding(program, tools.report_of("-p", program.pid))["message"]
    # Both of its calls for a mutex are jumps, so neither line can be told.
    assert "hangs.c:" in message or scenario == "mutex_order"


@both_runtimes
def test_wrappers_that_are_preloaded(build, start):
    wrapper = str(builds.shared_library("wrapper.c", build.compiler))
    program = start(build, "hangs.c", "lock_order", LD_PRELOAD=wrapper, **PASSIVE)
    message = check_finding(program, tools.report_of("-p", program.pid))["message"]
    text = tools.inspect("-p", program.pid)
    assert "first_lock" in message and "run_thread" not in text and "forked by thread 0" in text


def test_a_runtime_that_is_never_used_is_no_cause(start):
    program = start(GCC, "stalls.c", "straggler", LD_PRELOAD=str(CLANG.runtime_file()), **PASSIVE)
    report = tools.report_of("-p", program.pid)
    assert len(report["runtimes"]) == 2 and check_finding(program, report)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_locks_that_are_passed_by_pointer_are_listed_once(compiler, launch, tmp_path):
    output_of(compiler, "-g", "-fopenmp", ROOT / "tests/demo/bank.c", "-o", tmp_path / "bank")
    program = launch([tmp_path / "bank"], {**GCC.environment(), **PASSIVE})

    def listed():
        text = tools.run_inspector("--show", "locks", "-p", program.pid).stdout
        return text.count("wanted by") == 2 and re.findall(r"^\S.*lock.*", text, re.M)

    assert sorted(wait_until(listed, "the deadlock")) == ["nest lock checking", "nest lock savings"]


def test_an_overflow_that_wipes_records_is_no_lost_team(launch):
    for _ in range(4):
        _, core = crash(launch, CLANG.but(optimize="-O2"), "scratch_array", OMP_STACKSIZE="4M")
        assert kinds(json.loads(tools.run_inspector("--json", core).stdout)) == ["crash"]


def test_a_stripped_program_gives_the_offset_of_the_instruction(launch, tmp_path):
    original = GCC.compile("crashes.c")
    output_of("strip", original, "-o", tmp_path / "stripped")
    program = launch([tmp_path / "stripped", "null_pointer"], GCC.environment())
    report = tools.report_of(program.await_core())
    finding = report["findings"][0]
    offset = tools.thread_of(report, finding["threads"][0])["backtrace"][0]["offset"]
    assert f"stripped+{offset}" in finding["message"]
    line = output_of("addr2line", "-e", original, offset)
    assert f"crashes.c:{program.records('line')[0]['line']}" in line
