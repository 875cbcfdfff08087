"""Target regions as the host sees them, and the events of teams and target regions."""

import re

import pytest
from harness import builds, tools
from harness.builds import AGENT, CLANG, GCC, PROGRAMS

DEVICE = CLANG.but(flags=("-fopenmp-targets=x86_64-pc-linux-gnu",))
LINES = (PROGRAMS / "offload.c").read_text().splitlines()


def settings(build):
    """Debian keeps libomptarget and its plugins in a folder that the loader does not search."""
    folder = builds.system_library("clang", "libomp.so.5").parent
    return {"LD_LIBRARY_PATH": str(folder)} if build.flags else {}


def directive(scenario):
    line = next(number for number, text in enumerate(LINES, 1) if f"/* {scenario} */" in text)
    return f"in {scenario}() at offload.c:{line}"


def look(program, tmp_path):
    """The tree and the report of one look. The tree is drawn from the saved report."""
    saved = tmp_path / "report.json"
    saved.write_text(tools.inspect("--json", "--watch", 0, "-p", program.pid))
    tree = tools.inspect(saved).partition("Regions and tasks")[2].partition("Backtraces")[0]
    return tree.replace("~", ""), tools.json_in(saved.read_text())


def test_a_region_that_has_left_no_frame(start, tmp_path):
    build = DEVICE.but(optimize="-O2")
    tree, _ = look(start(build, "offload.c", "awaited", **settings(build)), tmp_path)
    line = directive("awaited").partition("() ")[2]
    assert f"for the target task {line}" in tree and f"target region {line}, on device 0" in tree


@pytest.mark.parametrize("scenario", ["awaited", "forking"])
@pytest.mark.parametrize("build", [DEVICE, DEVICE.but(agent=True), CLANG], ids=str)
def test_a_target_task_on_a_helper(build, scenario, start, tmp_path):
    program = start(build, "offload.c", scenario, **settings(build))
    tree, report = look(program, tmp_path)
    place = "on device 0" if build.flags else "on the host"
    awaited = re.escape(f"for the target task {directive(scenario)}")
    assert re.search(rf"thread 0: taskwait.*{awaited}, which helper thread \d+ runs {place}", tree)
    assert f"target region {directive(scenario)}, {place}" in tree
    assert tree.count("initial task") == tree.count("hidden helper, idle") == 1
    assert "no longer" not in tree and report["findings"] == []
    assert [region["level"] for region in report["regions"]].count(0) == 1
    assert sum(thread.get("helper", False) for thread in report["threads"]) == 8


@pytest.mark.parametrize("build", [DEVICE, DEVICE.but(agent=True), CLANG, GCC], ids=str)
def test_a_target_region_in_a_team(build, start, tmp_path):
    program = start(build, "offload.c", "launched", **settings(build))
    tree, report = look(program, tmp_path)
    place = "on device 2" if build.flags else "on the host"
    assert f"target region {directive('launched')}, {place}" in tree and "team of 2" in tree
    assert not any(thread.get("helper") for thread in report["threads"])
    trace = "".join(tools.attached(program, "thread apply all ompd bt"))
    assert f"target region {directive('launched')}" in trace
    assert "ffi" not in trace and "__tgt" not in trace


@pytest.mark.parametrize("scenario", ["awaited", "forking"])
def test_a_target_task_on_libgomp(scenario, start, tmp_path):
    tree, _ = look(start(GCC, "offload.c", scenario), tmp_path)
    assert f"target region {directive(scenario)}, on the host" in tree


def events_of(build, source, scenario, kind):
    commands = [f"set environment LD_PRELOAD {AGENT}"]
    commands += [f'dprintf ompd_bp_{kind}_{moment},"[{moment}]"' for moment in ("begin", "end")]
    output = tools.gdb(
        *commands,
        f"run {scenario}",
        arguments=[build.compile(source)],
        environment=build.environment() | settings(build),
        plugin=None,
    )[-1]
    assert "exited normally" in output
    return re.findall(r"\[(begin|end)\]", output), output


@pytest.mark.parametrize("build", [DEVICE, GCC], ids=str)
def test_target_events(build):
    events, output = events_of(build, "offload.c", "finishing", "target")
    assert events == ["begin", "end"] * 3 and '"sum":3' in output


@pytest.mark.parametrize("build", builds.BOTH, ids=str)
def test_teams_events(build):
    assert events_of(build, "events.c", "league", "teams")[0] == ["begin", "end"]
