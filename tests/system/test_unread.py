"""What stacks alone tell: of a runtime that cannot be read, of a stripped one, and of none."""

import json
import re

import pytest
from harness import builds, tools
from harness.builds import BOTH, BUILD, GCC, PROGRAMS, RETURN, make_once, output_of
from test_findings import check_finding

PARTIAL = 1
SOURCES = [PROGRAMS / name for name in ("plain_hangs.c", "record.c")]
FOREIGN = [("gcc", "-O0"), ("gcc", "-O2"), ("clang", "-O0"), ("clang", "-O2")]
STRIPPED = [
    ("gcc", "-O2", "-static"),
    ("gcc", "-O0", "-static-pie"),
    ("gcc", "-O2", "-l:libgomp.a"),
]
every_build = pytest.mark.parametrize("words", FOREIGN + STRIPPED, ids="".join)


def built(name, sources, *words):
    path = BUILD / "programs" / name
    command = [words[0], *sources, *words[1:], "-w", "-D_GNU_SOURCE", "-pthread", "-o", path]
    return make_once(path, sources, lambda: output_of(*command))


def program_with(*words):
    name = "plain-hangs-" + "".join(words)
    if words in STRIPPED:
        return built(name, SOURCES, *words, "-fopenmp", "-s", "-Wl,--as-needed")
    source = [PROGRAMS / "foreign_runtime.c"]
    runtime = built("libnvomp.so", source, "gcc", "-O2", "-s", "-shared", "-fPIC")
    return built(name, SOURCES, *words, "-g", "-fopenmp", runtime)


@pytest.fixture
def hang(words, launch):
    def hang(*arguments):
        environment = {**GCC.environment(), "OMP_WAIT_POLICY": "passive"}
        return launch([program_with(*words), *arguments], environment).await_ready()

    return hang


def live_and_core(program):
    yield tools.report_of("-p", program.pid, status=PARTIAL)
    yield tools.report_of(program.core(), status=PARTIAL)


@pytest.mark.parametrize("late", [0, 2])
@pytest.mark.parametrize("scenario", ["late_at_barrier", "late_at_end"])
@every_build
def test_a_straggler(scenario, late, hang):
    program = hang(scenario, late)
    for report in live_and_core(program):
        tools.check_schema(report)
        finding = check_finding(program, report)
        assert finding["certainty"] == "inferred"
        assert not any(region["level"] for region in report["regions"])
        region = tools.thread_of(report, finding["threads"][0])["scopes"][0]
        assert (region["kind"], region["forked_by"]) == ("region", program.pid)
        assert region["entry"]["certainty"] == "inferred"
        for record in program.records("waits"):
            thread = tools.thread_of(report, record["lwp"])
            assert (thread["state"], thread["state_certainty"]) == ("barrier", "inferred")
        assert {thread["thread_num"] for thread in report["threads"][1:]} == {None}


@every_build
def test_a_deadlock_on_mutexes(hang):
    program = hang("mutexes_in_region")
    for report in live_and_core(program):
        check_finding(program, report)


@pytest.mark.parametrize("scenario", ["half_of_the_pool", "moving"])
@every_build
def test_no_finding_in_a_healthy_program(scenario, hang):
    done = tools.run_inspector("--json", "-p", hang(scenario).pid)
    kinds = {finding["kind"] for finding in json.loads(done.stdout)["findings"]}
    assert kinds <= ({"oversubscription"} if scenario == "moving" else set())


@pytest.mark.parametrize("words", FOREIGN[1:3], ids="".join)
def test_every_view_shows_the_region(hang, tmp_path):
    program = hang("late_at_barrier", 2)
    saved = tmp_path / "report.json"
    saved.write_text(tools.inspect("--json", "-p", program.pid, status=PARTIAL))
    text = tools.inspect(saved, status=PARTIAL)
    why, tree = tools.attached(program, "ompd why", "ompd tree")
    assert "NVIDIA's" in text and "Straggler" in text and "Straggler" in why
    for view in (text, tree):
        assert re.search(r"parallel region .*at plain_hangs.c:\d+~, forked by thread \d~", view)
    assert text.count("forked by thread 0~") == 3


@pytest.mark.parametrize("scenario", ["straggler", "primary_straggles", "in_reduction"])
@pytest.mark.parametrize("build", builds.optimized_too(BOTH), ids=str)
def test_a_real_runtime_that_is_refused(build, scenario, start, tmp_path):
    """A function that shows the layout, and that the program does not call, is taken away."""
    function = "omp_get_level" if build.kind == "libgomp" else "__kmpc_get_default_allocator"
    runtime = builds.changed_runtime(build, tmp_path / "runtime.so", function, lambda _: RETURN)
    program = start(build, "stalls.c", scenario, OMP_WAIT_POLICY="passive", **runtime)
    for report in live_and_core(program):
        assert report["runtimes"][0]["status"] == "unreadable"
        assert check_finding(program, report)["certainty"] == "inferred"


def test_a_process_without_openmp(launch):
    unused_dropped = ["-ffunction-sections", "-Wl,--gc-sections"]
    executable = built("plain-hangs", SOURCES, "gcc", "-g", *unused_dropped)
    program = launch([executable, "mutexes_in_threads"], GCC.environment()).await_ready()
    report = tools.report_of("-p", program.pid)
    assert "mutexes[1]" in check_finding(program, report)["message"] and not report["runtimes"]
    assert "lock_both at plain_hangs.c" in tools.inspect("-p", program.pid)
    assert "Deadlock" in tools.attached(program, "ompd why")[0]
