"""The agent: its events as a third-party debugger sees them, and that programs run as before."""

import platform
import re
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from harness import builds, tools
from harness.builds import AGENT, BOTH, CLANG, GCC, GCC_ON_LIBOMP, PROGRAMS, output_of
from harness.programs import read_records
from harness.truth import opening_lines

FIXED = ("-no-pie", "-fno-pie")
BUILDS = builds.on_every_layout(BOTH) + [b.but(optimize="-O2") for b in BOTH] + [GCC_ON_LIBOMP]
LINES = (PROGRAMS / "events.c").read_text().splitlines()
REFUSALS = {"needs_state_tracking", "error", "stale_handle", "bad_input", "device_read_error"}


def directive_at(executable, function):
    """Whether it is a task, its level, and its team's size."""
    text = LINES[opening_lines(executable)[function] - 1]
    size = re.search(r"num_threads\((\d)\)", text)
    return int(not size), int(re.search(r"level (\d)", text)[1]), size and int(size[1])


def check_event(executable, event):
    regions, tasks = event["regions"], event["tasks"]
    assert event["ends"] == ["unavailable"] * 2
    assert [level for level, _ in regions] == list(range(len(regions)))[::-1]
    assert not REFUSALS & {each for pair in event["icvs"].values() for each in pair}
    assert event["state"] == "unavailable" or isinstance(event["state"], list)
    for task in tasks:
        if task["explicit"] or task["level"]:
            assert directive_at(executable, task["function"])[:2] == (
                task["explicit"],
                task["level"],
            )
    if event["event"] == "parallel_begin":
        assert directive_at(executable, event["region_function"]) == (0, *regions[0])
    if event["event"].startswith("parallel"):
        assert tasks[0]["level"] == regions[0][0] - 1
    if event["event"].startswith("task"):
        assert tasks[0]["level"] == regions[0][0] and tasks[-1]["level"] == 0
        assert 0 <= event["icvs"]["thread-num-var"][0] < regions[0][1]


def check_pairs(events, build):
    """On each thread, every end closes the latest begin."""
    stacks = defaultdict(list)
    for event in events:
        kind, moment = event["event"].split("_")
        subject = {"task": event["tasks"][:1], "parallel": event["regions"][:1]}.get(kind)
        if moment == "begin":
            stacks[event["lwp"]].append((kind, subject))
        else:
            assert stacks[event["lwp"]].pop() == (kind, subject)
    # libgomp's workers are killed at exit.
    unended = {kind for stack in stacks.values() for kind, _ in stack}
    assert unended <= ({"thread"} if build.kind == "libgomp" else set())


def watch_events(build, source, log, *commands):
    """Runs GDB's commands on a program with the agent, while a client logs each event."""
    harness = Path(__file__).parent
    setup = f"import sys; sys.path.insert(0, '{harness}'); import harness.event_client as client"
    load = [f"file {build.compile(source)}", f"set environment LD_PRELOAD {AGENT}"]
    words = [f"python {setup}; client.watch('{log}')"]
    for command in commands:
        words += load * command.startswith("run") + [command]
    return tools.gdb(*words, environment=build.environment(), plugin=None)


@pytest.mark.parametrize("build", BUILDS, ids=str)
def test_every_event_in_two_processes(build, tmp_path):
    build, log, run = build.but(flags=FIXED), tmp_path / "events", "run nested_tasks"
    count = "python print(len(client.libraries), len(client.spaces))"
    outputs = watch_events(build, "events.c", log, run, "add-inferior", "inferior 2", run, count)
    assert outputs[-1] == "1 2\n" and "exited normally" in outputs[-2]
    events = read_records(log)
    for event in events:
        check_event(build.compile("events.c"), event)
    check_pairs(events, build)
    counts = Counter(event["event"] for event in events)
    assert (counts["parallel_begin"], counts["task_begin"]) == (2 * 5, 2 * (8 + 10))
    assert counts["thread_begin"] >= 2 * 2


WITH_FORK_CALL_IF = [CLANG.but(runtime="libomp-debian-19")] * builds.WITH_MATRIX
CONSTRUCTS = [
    *[(build, "league", 1, 2) for build in (CLANG, GCC, GCC_ON_LIBOMP)],
    *[(build, "started_region", 1, 2) for build in (GCC, GCC_ON_LIBOMP)],
    *[(build, "untied_tasks", 1, 1 + 2) for build in BOTH],
    *[(build, "conditional_forks", 4, 2 + 1 + 2 + 1) for build in WITH_FORK_CALL_IF],
]


@pytest.mark.parametrize("build, scenario, regions, tasks", CONSTRUCTS, ids=str)
def test_each_construct_has_its_events_once(build, scenario, regions, tasks, tmp_path):
    log = tmp_path / "events"
    assert "exited normally" in watch_events(build, "events.c", log, f"run {scenario}")[-1]
    counts = Counter(event["event"] for event in read_records(log))
    assert (counts["parallel_begin"], counts["parallel_end"]) == (regions, regions)
    assert (counts["task_begin"], counts["task_end"]) == (tasks, tasks)


@pytest.mark.parametrize("source, scenario", [("regions.c", "flat"), ("tasks.c", "deferred")])
@pytest.mark.parametrize("build", [CLANG, GCC, GCC_ON_LIBOMP], ids=str)
def test_the_exit_frame_is_the_one_that_called_the_task(build, source, scenario, start, open_space):
    program = start(build.but(agent=True), source, scenario).stop()
    space, report = open_space(program), tools.report_of("-p", program.pid)
    threads = [thread for thread in report["threads"] if thread["state"] == "working"]
    assert threads
    for thread in threads:
        (exit_frame, _), _ = space.frames(space.task(space.thread(thread["lwp"])))
        frames = [frame for frame in thread["backtrace"] if not frame["inlined"]]
        caller = next(index for index, frame in enumerate(frames) if frame["runtime"])
        # Above a frame pointer is the address to which that frame returns.
        # libomp's invoker on AArch64 has two saved registers between them.
        is_invoker = frames[caller]["function"] == "__kmp_invoke_microtask"
        distance = 24 if is_invoker and platform.machine() == "aarch64" else 8
        returns_to = int.from_bytes(space.target.read(exit_frame + distance, 8), "little")
        assert returns_to - int(frames[caller + 1]["address"], 16) in (0, 1)


def run(build, *arguments, **variables):
    environment = {**build.environment(), "OMP_CANCELLATION": "true", **variables}
    output = output_of(build.compile("events.c"), *arguments, env=environment)
    return re.findall(r'"(?:result|tool_saw_region)":\d+', output)


@pytest.mark.parametrize(
    "scenario", ["constructs", "cancels", "exits_inside 0", "exits_inside 1", "forks_and_execs"]
)
@pytest.mark.parametrize("build", BUILDS, ids=str)
def test_programs_run_as_without_it(build, scenario):
    expected = run(build, *scenario.split())
    assert expected and run(build.but(agent=True), *scenario.split()) == expected


@pytest.mark.parametrize("way", ["OMP_TOOL_LIBRARIES", "before", "after"])
def test_a_users_tool_keeps_working(way):
    tool = builds.shared_library("tool.c", "clang")
    expected = run(CLANG, "constructs", OMP_TOOL_LIBRARIES=str(tool))
    preloads = {"before": f"{tool}:{AGENT}", "after": f"{AGENT}:{tool}"}
    variables = {"LD_PRELOAD": preloads[way]} if way in preloads else {way: str(tool)}
    assert len(expected) == 3 and run(CLANG.but(agent=True), "constructs", **variables) == expected


@pytest.mark.parametrize("way", ["tool disabled", "linked"])
@pytest.mark.parametrize("build", BOTH, ids=str)
def test_other_ways_to_run_it(build, way, start):
    if way == "linked":
        flags = (f"-L{AGENT.parent}", f"-Wl,-rpath,{AGENT.parent}", "-lompd-agent")
        program = start(build.but(flags=flags), "hangs.c", "lock_order")
    else:
        program = start(build.but(agent=True), "hangs.c", "lock_order", OMP_TOOL="disabled")
    (finding,) = tools.report_of("-p", program.pid)["findings"]
    assert finding["certainty"] == "exact" and finding["message"].count("took at hangs.c:") == 2


def test_a_program_without_openmp_is_left_alone():
    done = subprocess.run(
        ["sh", "-c", "echo $(echo fine)"], env={"LD_PRELOAD": str(AGENT)}, capture_output=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, b"fine\n", b"")


def test_records_of_another_version_are_refused(start):
    program = start(GCC.but(agent=True), "hangs.c", "lock_order")
    tools.attached(program, "set var *(int *)&ompdx_agent_registry = 999")
    report = tools.report_of("-p", program.pid, status=1)
    assert "another release" in report["problems"][0]
    assert tools.findings(report, "deadlock")[0]["certainty"] == "inferred"


@pytest.mark.parametrize("build", BOTH, ids=str)
def test_a_sleeping_holder_outside_the_team_is_no_deadlock(build, start):
    program = start(build.but(agent=True), "stalls.c", "sleeping_holder")
    report = tools.report_of("-p", program.pid)
    assert [finding["kind"] for finding in report["findings"]] == ["contention"]


@pytest.mark.parametrize("build", BOTH, ids=str)
def test_a_lock_that_another_thread_can_unset_is_no_deadlock(build, start):
    program = start(build.but(agent=True), "events.c", "lock_as_signal")
    report = tools.report_of("-p", program.pid)
    assert tools.findings(report, "contention") and not tools.findings(report, "deadlock")
