"""Iterations are right or absent, and values are shown only on request."""

import json
import os
import platform
import shutil

import pytest
from harness import tools
from harness.builds import (
    BOTH,
    CLANG,
    GCC,
    GCC_ON_LIBOMP,
    PROGRAMS,
    WITH_MATRIX,
    Build,
    on_every_layout,
    optimized_too,
    output_of,
)
from harness.programs import wait_until

NEWER_CLANG = [Build("clang-19", "libomp-debian-19")] * WITH_MATRIX
CASES = [(build, "loops.c") for build in optimized_too(BOTH + NEWER_CLANG)]
CASES += [(build, "loops.f90") for build in optimized_too([GCC])]
CASES += [(build, "loops.cpp") for build in optimized_too(BOTH)]


def true_iteration(record):
    names, code = record["names"].split(), record["code"]
    values = []
    for _ in names[1:]:
        code, last = divmod(code, 1000)
        values.insert(0, last)
    return [{"name": name, "value": str(value)} for name, value in zip(names, [code, *values])]


def known_forms(program, report):
    """The forms of loop in which every thread's iteration is known, and all the forms."""
    forms, unknown = set(), set()
    for record in program.records("form"):
        thread, truth = tools.thread_of(report, record["lwp"]), true_iteration(record)
        shown = thread["iteration"]
        # Without the source, a collapsed loop may show only its outer index.
        assert shown == truth[: len(shown)], record
        assert truth or "loop" not in thread, record
        if truth:
            forms.add(record["form"])
        if shown != truth:
            unknown.add(record["form"])
    print(f"known in {len(forms - unknown)} of {len(forms)} forms; not in {sorted(unknown)}")
    return forms - unknown, forms


@pytest.mark.parametrize("build, source", CASES, ids=str)
def test_iterations_are_right_or_absent(build, source, start):
    program = start(build, source, "fortran_forms" if source.endswith(".f90") else "forms")
    known, forms = known_forms(program, tools.report_of("--watch", 0, "-p", program.pid))
    # Only x86-64 code gives an index that the optimizer has replaced.
    share = 1 / 2 if platform.machine() == "x86_64" else 1 / 3
    assert known == forms if build.optimize == "-O0" else len(known) >= len(forms) * share
    in_gdb = tools.json_in(tools.attached(program, "ompd json")[0])
    assert known_forms(program, in_gdb)[0] >= known


@pytest.mark.parametrize("build", optimized_too(BOTH), ids=str)
def test_a_source_that_has_changed_is_not_believed(build, launch, tmp_path):
    source, executable = tmp_path / "loops.c", tmp_path / "loops"
    shutil.copy(PROGRAMS / "loops.c", source)
    flags = ["-g", "-D_GNU_SOURCE", "-fopenmp", build.optimize, f"-I{PROGRAMS}"]
    output_of(build.compiler, *flags, source, PROGRAMS / "record.c", "-o", executable)
    source.write_text(source.read_text().replace("for (i = 7;", "for (twice = 7;"))
    os.utime(source, (executable.stat().st_mtime + 5,) * 2)
    program = launch([executable, "forms"], build.environment()).await_ready()
    known, _ = known_forms(program, tools.report_of("--watch", 0, "-p", program.pid))
    assert "plain" in known


@pytest.mark.parametrize("build", on_every_layout(BOTH) + [GCC_ON_LIBOMP], ids=str)
def test_the_runtime_says_how_much_is_left(build, start):
    program = start(build, "loops.c", "forms")
    report = tools.report_of("--watch", 0, "-p", program.pid)
    # Each of the two threads has stopped in its first chunk.
    expected = {"downwards": (5, 190), "monotonic": (4, 192), "at_run_time": (6, 188)}
    for record in program.records("form"):
        loop = tools.thread_of(report, record["lwp"]).get("loop")
        if record["form"] in expected:
            assert loop["schedule"] == "dynamic" and loop.get("iterations", 200) == 200
            assert (loop["chunk"], loop["unassigned"]) == expected[record["form"]], record
        elif record["form"] == "guided":
            assert (loop["schedule"], loop["chunk"]) == ("guided", 4)
            assert 0 < loop["unassigned"] <= 190 - 2 * 4
        elif record["form"] == "second_in_region":
            assert loop["schedule"] == "static" and "unassigned" not in loop


@pytest.mark.parametrize("build", BOTH, ids=str)
def test_a_straggler_names_its_iteration(build, start, tmp_path):
    program = start(build, "loops.c", "one_stuck")
    wait_until(lambda: "all other" in tools.inspect("--json", "-p", program.pid), "the others")
    core = program.core()
    saved = tmp_path / "report.json"
    saved.write_text(tools.inspect("--json", core))
    message = tools.findings(json.loads(saved.read_text()), "straggler")[0]["message"]
    assert "iteration i = 61 of the loop at loops.c:" in message
    assert "every iteration has been handed out); all other threads are done." in message
    assert '"variables"' not in saved.read_text() and "tolerance" not in tools.inspect(core)
    view = tools.inspect("--show", "loops", core)
    assert "iteration i = 61" in view and view == tools.inspect("--show", "loops", saved)
    script = "python print([(t.iteration, t.loop.schedule) for t in ompd.threads() if t.loop])"
    in_gdb, _, objects = tools.on_core(program, core, "ompd loops", "python import ompd", script)
    assert "iteration i = 61" in in_gdb and objects == "[({'i': 61}, 'dynamic')]\n"


@pytest.mark.parametrize("build", optimized_too(BOTH), ids=str)
def test_locals_are_right_or_absent(build, start, tmp_path):
    program = start(build, "loops.c", "one_stuck")
    saved = tmp_path / "report.json"
    saved.write_text(tools.inspect("--json", "--locals", "-p", program.pid))
    thread = tools.thread_of(json.loads(saved.read_text()), program.records("parked")[0]["lwp"])
    frame = next(each for each in thread["backtrace"] if each["function"] == "solve")
    shown = {each["name"]: each["value"] for each in frame.get("variables", [])}
    shown.pop("secret", None)
    truth = {"row": "61", "tolerance": "1e-09", "ratio": "0.1", "byte": "200", "offset": "-61"}
    assert shown == truth if build.optimize == "-O0" else shown.items() <= truth.items()
    assert all(f"{name} = {value}" in tools.inspect(saved) for name, value in shown.items())


@pytest.mark.parametrize("build", [CLANG, GCC, GCC.but(optimize="-O2"), GCC_ON_LIBOMP], ids=str)
def test_a_doacross_iteration_that_never_posts(build, start):
    program = start(build, "loops.c", "doacross", 40)
    wait_until(lambda: program.records("skipped"), "the iteration")
    live = await_finding(program, "deadlock")
    for finding in live, tools.report_of(program.core())["findings"][0]:
        assert finding["kind"] == "deadlock" and "owner" not in finding["message"]
        if build.optimize == "-O0":
            assert "waiting for i = 40" in finding["message"]
            # For GCC's code, libomp ignores the chunk size and gives each thread one half.
            assert f"waiting for i = {50 if build == GCC_ON_LIBOMP else 41}" in finding["message"]
    program.close()
    for report in tools.snapshots(start(build, "loops.c", "doacross"), 3):
        assert not tools.findings(report, "deadlock")


def await_finding(program, kind):
    def found():
        return tools.findings(tools.report_of("--watch", 0, "-p", program.pid), kind)

    return wait_until(found, kind)[0]


@pytest.mark.parametrize("build", on_every_layout([CLANG]) + [GCC_ON_LIBOMP], ids=str)
def test_a_thread_that_is_many_loops_ahead(build, start):
    program = start(build, "loops.c", "far_ahead", 1)
    finding = await_finding(program, "deadlock")
    assert len(finding["threads"]) == 2 and "has finished an earlier one" in finding["message"]
    program.close()
    for report in tools.snapshots(start(build, "loops.c", "far_ahead"), 3):
        assert not tools.findings(report, "deadlock")


def test_libgomp_lets_a_thread_be_any_number_of_loops_ahead(start):
    program = start(GCC, "loops.c", "far_ahead", 1)
    assert len(await_finding(program, "contention")["threads"]) == 1
    assert not tools.findings(tools.report_of("-p", program.pid), "deadlock")


@pytest.mark.parametrize("build", on_every_layout([GCC]) + [CLANG], ids=str)
def test_a_target_region_that_depends_on_a_task(build, start):
    finding = await_finding(start(build, "loops.c", "target_depends", 1), "deadlock")
    assert len(finding["threads"]) == 2 and "dependence" in finding["message"]
    report = tools.report_of("-p", start(build, "loops.c", "target_depends").pid)
    assert not tools.findings(report, "deadlock")


@pytest.mark.parametrize("build", optimized_too(BOTH), ids=str)
def test_a_barrier_has_its_own_line_or_none(build, start):
    program = start(build, "loops.c", "loop_in_single")
    await_finding(program, "barrier_mismatch")
    report = tools.report_of("--watch", 0, "-p", program.pid)
    record = program.records("single_line")[0]
    where = tools.thread_of(report, record["lwp"])["where"]
    assert where["line"] == (record["single_line"] if build.is_clang else None)
    healthy = start(build, "loops.c", "loop_after_single")
    await_finding(healthy, "straggler")
    assert not tools.findings(tools.report_of("-p", healthy.pid), "barrier_mismatch")
