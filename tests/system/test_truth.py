"""Every answer against the programs' own records, on each runtime and through each interface."""

import pytest
from harness import builds, summary, tools
from harness.builds import BOTH, CLANG, GCC, GCC_ON_LIBOMP
from harness.client import Walk
from harness.truth import Score, Truth, line_finder

REGIONS = """flat nested one_thread three_serial after_serial mixed_sizes if_false too_deep
idle_pool smaller_team serial_after_team combined_loop roots teams teams_parallel
changed_icvs""".split()
TASKS = """deferred undeferred_in_nested undeferred_in_serial between_serial_regions taskwait_chain
region_in_task taskloop outside_regions orphan""".split()
SCENARIOS = [("regions.c", name) for name in REGIONS] + [("tasks.c", name) for name in TASKS]
ONE_THREAD = {"OMP_NUM_THREADS": "1"}
SETTINGS = {"one_thread": ONE_THREAD, "undeferred_in_serial": ONE_THREAD}

BUILDS = builds.optimized_too(
    builds.on_every_runtime([CLANG, GCC])
    + builds.on_every_layout([CLANG.but(debug=True), GCC_ON_LIBOMP])
    + builds.on_every_layout([CLANG.but(agent=True), GCC.but(agent=True)])
    + [GCC_ON_LIBOMP.but(debug=True), GCC_ON_LIBOMP.but(agent=True)]
    + [builds.Build("clang-19", "libomp-debian-19"), builds.Build("gcc", "libomp-conda-22")]
    * builds.WITH_MATRIX
) + builds.without_a_table(CLANG)


def check_report(build, truth, report):
    score = Score(truth, report)
    assert not score.wrong
    assert not score.unknown_about("shape")
    if build.optimize == "-O0":
        assert not score.unknown
    assert [runtime["kind"] for runtime in report["runtimes"]] == [build.kind]
    assert not report["problems"]
    return score.facts


def check_standard_calls(build, scenario, score):
    assert not score.wrong
    # Without tracking, memory does not say how tasks and one-thread regions of libomp interleave.
    tracks = (build.debug or build.agent) and build.has_table
    unordered = ["between_serial_regions"] + ["undeferred_in_serial"] * build.agent
    if scenario not in unordered or build.kind == "libgomp" or tracks:
        assert not score.unknown_about("shape")
    if build.agent or (tracks and build.is_clang):
        assert not score.unknown_about("scheduling")
        # libomp loses the frame of a one-thread region in a league.
        untracked = ["if_false"] * build.is_clang + ["teams_parallel"] * (not build.agent)
        assert not score.unknown_about("entry") or scenario in untracked


@pytest.mark.parametrize("source, scenario", SCENARIOS, ids=REGIONS + TASKS)
@pytest.mark.parametrize("build", BUILDS, ids=str)
def test_library_and_inspector(build, source, scenario, start, open_space, record_property):
    program = start(build, source, scenario, **SETTINGS.get(scenario, {})).stop()
    truth = Truth(program.records(), source)
    standard = Score(truth, Walk(open_space(program), program.lwps(), line_finder(program)).report)
    check_standard_calls(build, scenario, standard)
    live = check_report(build, truth, tools.report_of("-p", program.pid))
    core = check_report(build, truth, tools.report_of(program.core()))
    for facts, interface in ((live, "report"), (core, "report"), (standard.facts, "standard")):
        summary.count(record_property, build, f"{source} {scenario}", facts, interface)


@pytest.mark.parametrize(
    "build",
    builds.optimized_too(BOTH) + builds.on_every_runtime(BOTH)[len(BOTH) :],
    ids=str,
)
@pytest.mark.parametrize("source, names", [("regions.c", REGIONS), ("tasks.c", TASKS)], ids="rt")
def test_gdb_live_and_on_cores(build, source, names, start):
    programs = [start(build, source, name, **SETTINGS.get(name, {})).stop() for name in names]
    truths = [Truth(program.records(), source) for program in programs]
    commands = [each for p in programs for each in (f"attach {p.pid}", "ompd json", "detach")]
    live = tools.gdb(*commands, arguments=[programs[0].executable])[1::3]
    cores = [program.core() for program in programs]
    commands = [each for core in cores for each in (f"core-file {core}", "ompd json")]
    dead = tools.gdb(*commands, arguments=[programs[0].executable])[1::2]
    for truth, text in zip(truths * 2, live + dead):
        check_report(build, truth, tools.json_in(text))
