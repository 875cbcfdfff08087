"""Why a program hangs or has crashed: the right kind, and exactly the right threads."""

import re

import pytest
from harness import builds, summary, tools
from harness.builds import BOTH, CLANG, GCC, GCC_ON_LIBOMP
from harness.programs import kernel_writes_cores

DEADLOCKS = """lock_order lock_twice lock_twice_serial heap_locks nest_lock_ring nest_lock_victim
critical_order critical_reentry critical_and_nest_lock barrier_in_critical barrier_with_nest_lock
mutex_order mutex_and_critical mutex_across_region taskwait_with_lock taskgroup_with_lock
dependence_with_lock ordered_with_lock across_teams beside_a_busy_thread""".split()
STALLS = "straggler primary_straggles skipped_barrier in_reduction copied_barrier".split()
HEALTHY = "locks_and_barriers tasks forks outside_holder doacross joins".split()
HANGS = {"hangs.c": DEADLOCKS, "stalls.c": STALLS}
BUILDS = builds.on_every_layout(builds.optimized_too(BOTH)[1::2]) + BOTH
BUILDS += [GCC.but(optimize="-Os", flags=("-fno-asynchronous-unwind-tables",))]
BUILDS += [GCC_ON_LIBOMP.but(optimize="-O2"), CLANG.but(debug=True)]
BUILDS += [build.but(agent=True, optimize="-O2") for build in BOTH]
BUILDS += builds.without_a_table(CLANG.but(optimize="-O2"))[:1]


def check_finding(program, report):
    causes = program.records("causes")
    assert [finding["kind"] for finding in report["findings"]] == [causes[0]["causes"]]
    assert sorted(report["findings"][0]["threads"]) == sorted(cause["lwp"] for cause in causes)
    return report["findings"][0]


@pytest.fixture
def score_finding(build, record_property):
    """The same as check_finding, and counted in the support table."""

    def score_finding(scene, program, report):
        causes = program.records("causes")
        expected = [(causes[0]["causes"], sorted(cause["lwp"] for cause in causes))]
        found = [(each["kind"], sorted(each["threads"])) for each in report["findings"]]
        outcome = summary.outcome_of(found or None, expected)
        summary.count(record_property, build, scene, {("finding", "cause"): outcome})
        return check_finding(program, report)

    return score_finding


@pytest.mark.parametrize("source, scenario", [(key, name) for key in HANGS for name in HANGS[key]])
@pytest.mark.parametrize("build", BUILDS, ids=str)
def test_hang(build, source, scenario, start, score_finding):
    # libomp's waiters spin at first, so the running process and the core cover both ways.
    program, scene = start(build, source, scenario), f"{source} {scenario}"
    score_finding(scene, program, tools.report_of("-p", program.pid))
    program = start(build, source, scenario, OMP_WAIT_POLICY="passive")
    finding = score_finding(scene, program, tools.report_of(program.core()))
    if build.agent and finding["kind"] == "deadlock" and scenario != "ordered_with_lock":
        assert finding["certainty"] == "exact"


@pytest.mark.parametrize("build", builds.optimized_too(BOTH), ids=str)
@pytest.mark.parametrize("source", HANGS)
def test_gdb_and_the_inspector_agree_on_a_core(build, source, start):
    programs = [
        start(build, source, name, OMP_WAIT_POLICY="passive").stop() for name in HANGS[source]
    ]
    cores = [program.core() for program in programs]
    commands = [each for core in cores for each in (f"core-file {core}", "ompd json")]
    outputs = tools.gdb(*commands, arguments=[programs[0].executable])[1::2]
    for program, core, output in zip(programs, cores, outputs):
        ours, theirs = tools.report_of(core), tools.json_in(output)
        check_finding(program, theirs)
        assert not tools.differences(tools.facts(ours), tools.facts(theirs))


@pytest.mark.parametrize("build", BOTH, ids=str)
def test_plain_locks_are_inferred_with_advice(build, start):
    program = start(build, "hangs.c", "lock_order").stop()
    finding = check_finding(program, tools.report_of("-p", program.pid))
    assert finding["certainty"] == "inferred"
    for part in ("first_lock", "second_lock", "hangs.c:", "libompd-agent.so"):
        assert part in finding["message"]
    assert "second_lock" in tools.attached(program, "ompd why")[0]


@pytest.mark.parametrize("kind", ["tas", "futex"])
def test_other_kinds_of_lock_name_their_owner(kind, start):
    program = start(CLANG, "hangs.c", "lock_order", KMP_LOCK_KIND=kind)
    finding = check_finding(program, tools.report_of("-p", program.pid))
    assert finding["certainty"] == "exact"


@pytest.mark.parametrize("scenario", ["forked_child", "fork_in_region"])
@pytest.mark.parametrize("build", builds.on_every_layout(builds.optimized_too([GCC])), ids=str)
def test_forked_child(build, scenario, start, score_finding):
    """libomp starts afresh in a child, and does not hang."""
    program = start(build, "stalls.c", scenario)
    finding = score_finding(f"stalls.c {scenario}", program, tools.report_of("-p", program.pid))
    assert "fork()" in finding["message"] and "omp_pause_resource_all" in finding["message"]


@pytest.mark.parametrize("build", builds.optimized_too(BOTH), ids=str)
def test_two_barriers(build, start):
    program = start(build, "stalls.c", "two_barriers")
    (finding,) = tools.findings(tools.report_of("-p", program.pid), "barrier_mismatch")
    assert finding["threads"] == [program.records("causes")[0]["lwp"]]


@pytest.mark.parametrize("build", BOTH, ids=str)
def test_straggler_is_located(build, start):
    program = start(build, "stalls.c", "straggler")
    message = check_finding(program, tools.report_of("-p", program.pid))["message"]
    assert re.search(r"thread 3 is sleeping in park\(\) at record.c:\d+", message)


@pytest.mark.parametrize("agent", [False, True])
@pytest.mark.parametrize("build", builds.optimized_too(BOTH), ids=str)
def test_each_thread_has_its_own_critical(build, agent, start):
    program = start(build.but(agent=agent), "stalls.c", "two_criticals").stop()
    report, records = tools.report_of("-p", program.pid), program.records("critical")
    holders = {record["critical"]: record for record in records if record["holds"]}
    listing = tools.inspect("--show", "locks", "-p", program.pid)
    assert len(records) == 4 and not tools.findings(report, "deadlock")
    for record in (record for record in records if not record["holds"]):
        thread = tools.thread_of(report, record["lwp"])
        holder = tools.thread_of(report, holders[record["critical"]]["lwp"])
        assert thread["waits_for"]["name"] == record["critical"]
        assert thread["waits_for"]["owner"] == holder["lwp"]
        line = record["line"]
        assert thread["where"]["line"] == line
        assert re.search(
            rf"critical \({record['critical']}\)\n  held by thread {holder['number']}~?, taken at "
            rf"stalls.c:{line}\n  wanted by thread {thread['number']} ",
            listing,
        )


def crash(launch, build, *arguments, **variables):
    command, environment = [build.compile("crashes.c"), *arguments], build.environment()
    if kernel_writes_cores():
        program = launch(command, {**environment, **variables})
        return program, program.await_core()
    words = ["gdb", "-q", "-nx", "-batch", "-ex", "run", "-ex", "gcore core", "--args"]
    program = launch(words + command, {**environment, **variables})
    return program, program.await_core()


@pytest.mark.parametrize(
    "scenario, overflows",
    [("null_pointer", False), ("aborts", False), ("null_function", False)]
    + [("deep_recursion", True), ("large_array", True)],
)
@pytest.mark.parametrize("build", builds.optimized_too(BOTH), ids=str)
def test_crash(build, scenario, overflows, launch, score_finding):
    program, core = crash(launch, build, scenario, OMP_STACKSIZE="1M")
    message = score_finding(f"crashes.c {scenario}", program, tools.report_of(core))["message"]
    assert ("OMP_STACKSIZE" in message) == overflows
    assert "parallel region" in message
    for record in program.records("line"):
        assert f"in store() at crashes.c:{record['line']}" in message
    output = tools.gdb("ompd json", arguments=[build.compile("crashes.c"), core])[0]
    assert (
        "OMP_STACKSIZE" in check_finding(program, tools.json_in(output))["message"]
    ) == overflows


@pytest.mark.parametrize("build", BOTH, ids=str)
def test_a_crash_in_deep_untied_tasks_is_folded(build, launch):
    depth = 15000 if build == CLANG else 24000
    program, core = crash(launch, build, "untied_tasks", depth, OMP_STACKSIZE="256M")
    text, raw = tools.inspect(core), tools.inspect("--raw", core)
    assert len(text.splitlines()) < 40 and f"{depth} deep" in text
    assert len(raw.splitlines()) < 80 and re.search(r"repeat \d{4,} more times", raw)
    report = tools.report_of(core)
    thread = tools.thread_of(report, check_finding(program, report)["threads"][0])
    assert len(thread["backtrace"]) >= 72000


@pytest.mark.parametrize("policy", ["active", "passive"])
@pytest.mark.parametrize("scenario", HEALTHY)
@pytest.mark.parametrize(
    "build", builds.optimized_too(BOTH) + [build.but(agent=True) for build in BOTH], ids=str
)
def test_a_healthy_program_raises_no_alarm(build, scenario, policy, start, record_property):
    program = start(build, "healthy.c", scenario, OMP_WAIT_POLICY=policy)
    reports = tools.snapshots(program, 30)
    alarms = [
        finding
        for report in reports
        for finding in report["findings"]
        if finding["kind"] not in ("straggler", "contention")
    ]
    facts = {("finding", "no alarm"): "wrong" if alarms else "right"}
    summary.count(record_property, build, f"healthy.c {scenario}", facts)
    assert not alarms
    record_property("healthy snapshots", len(reports))
