"""What OpenMP 5.2 and 6.0 have added, and the tables of docs/library.md."""

import os
import re

import pytest
from harness import builds
from harness.builds import AGENT, BOTH, CLANG, GCC, LIBRARY, ROOT, output_of
from harness.client import ADDRESS_SPACE, PARALLEL, TARGET, TASK, TEAMS, THREAD, code_of, or_none
from harness.truth import line_finder

EVERY = builds.on_every_layout(BOTH)
GENERATORS = ["program", "parallel", "teams", "target"]
OPENMP_6_0 = 202411
CPU = min(os.sched_getaffinity(0))
FOUR_PLACES = ",".join([f"{{{CPU}}}"] * 4)
# libomp would otherwise cut a league down to the number of processors.
ROOMY = {"KMP_TEAMS_THREAD_LIMIT": "64"}


@pytest.mark.parametrize("scenario", ["serial", "league 3 0", "league 3 2", "league 1 2"])
@pytest.mark.parametrize("build", EVERY, ids=str)
def test_leagues(build, scenario, start, open_space):
    program = start(build, "leagues.c", *scenario.split(), **ROOMY).stop()
    space, records = open_space(program, OPENMP_6_0), program.records("generator")
    assert records
    for true in records:
        thread = space.thread(true["lwp"])
        task, region = space.task(thread), space.region(thread)
        assert space.icv("league-size-var", task) == true["league"]
        assert space.icv("team-num-var", task) == true["team"]
        if build.kind == "libgomp" and true["generator"] == "program":
            assert code_of(space.icv, "team-generator-var", task) == "unsupported"
            continue
        assert GENERATORS[space.icv("team-generator-var", task)] == true["generator"]
        assert space.icv("team-num-var", region, PARALLEL) == true["team"]
        is_team = true["generator"] == "teams"
        code = code_of(space.icv, "league-size-var", region, TEAMS)
        assert code == ("ok" if is_team else "incompatible")
        assert code_of(space.icv, "levels-var", region, TARGET) == "incompatible"


@pytest.mark.parametrize("build", builds.on_every_layout([GCC]), ids=str)
def test_the_target_scope(build, start, open_space):
    program = start(build, "leagues.c", "target_in_team").stop()
    space = open_space(program, OPENMP_6_0)
    region = space.region(space.thread(program.records("generator")[0]["lwp"]))
    assert GENERATORS[space.icv("team-generator-var", region, TARGET)] == "target"
    assert space.icv("levels-var", region, TARGET) == 0


@pytest.mark.parametrize("scenario", ["serial", "spread"])
@pytest.mark.parametrize("build", EVERY, ids=str)
def test_places(build, scenario, start, open_space):
    program = start(build, "leagues.c", scenario, OMP_PLACES=FOUR_PLACES).stop()
    space, records = open_space(program, OPENMP_6_0), program.records("generator")
    assert {true["places"] for true in records} == {4 // len(records)}
    for true in records:
        thread, first = space.thread(true["lwp"]), true["first_place"]
        partition = space.icv_text("place-partition-var", thread)
        assert partition == f"{first}-{first + true['places'] - 1}"
        assert code_of(space.icv, "place-partition-var", thread) == "incompatible"
    processors = or_none(space.icv, "num-procs-var", space.handle)
    is_other_libgomp = build.runtime.startswith("libgomp-")
    assert processors == records[0]["processors"] or (is_other_libgomp and processors is None)


@pytest.mark.parametrize("build", BOTH, ids=str)
def test_the_other_settings_are_listed_as_given(build, start, open_space):
    own = {"KMP_BLOCKTIME": "7"} if build.kind == "libomp" else {"GOMP_SPINCOUNT": "70"}
    given = {"OMP_PLACES": FOUR_PLACES, "OMP_ALLOCATOR": "omp_large_cap_mem_alloc", **own}
    others = {"OMP_SCHEDULE": "GUIDED,3", "NOT_OMP_SECRET": "1"}
    found = open_space(start(build, "leagues.c", "spread", **given, **others).stop())
    variables = found.control_variables()
    assert {name: variables.get(name) for name in given} == given
    assert variables["OMP_SCHEDULE"] == "guided,3" and "NOT_OMP_SECRET" not in variables


@pytest.mark.parametrize("teams", [1, 3])
@pytest.mark.parametrize("build", builds.on_every_layout([CLANG]), ids=str)
def test_a_teams_initial_task_has_its_function(build, teams, start, open_space):
    program = start(build, "leagues.c", "league", teams, 0, **ROOMY).stop()
    space = open_space(program)
    task = space.task(space.thread(program.records("generator")[0]["lwp"]))
    lines = (builds.PROGRAMS / "leagues.c").read_text().splitlines()
    assert lines[line_finder(program)(space.function(task)) - 1].startswith("#pragma omp teams")


def table(heading):
    """The rows of the table whose first column has that heading, once for each name in it."""
    text = (ROOT / "docs" / "library.md").read_text()
    lines = text.partition(f"\n| {heading} |")[2].partition("\n\n")[0].splitlines()[2:]
    rows = [[cell.strip() for cell in line.strip("|").split("|")] for line in lines]
    return {name: row[1:] for row in rows for name in re.findall(r"`([\w-]+)`", row[0])}


def exports(path, prefix):
    return set(re.findall(rf" T {prefix}(\w+)", output_of("nm", "-D", "--defined-only", path)))


def test_the_tables_have_every_routine_type_and_event():
    assert table("Routine").keys() == exports(LIBRARY, "ompd_")
    assert table("Event").keys() == exports(AGENT, "ompd_bp_") and len(table("Event")) == 12
    header = (ROOT / "include" / "omp-tools.h").read_text()
    assert table("Type").keys() == set(re.findall(r"\bompd_(\w+)_t\b(?<!_fn_t)", header))


@pytest.mark.parametrize("heading", ["Routine", "Type", "ICV", "Thread state", "Event"])
def test_each_row_names_a_test(heading):
    sources = [*ROOT.glob("tests/system/test_*.py"), *ROOT.glob("tests/unit/*.c")]
    text = "".join(path.read_text() for path in sources)
    tests = set(re.findall(r"^(?:def test_|TEST\()(\w+)", text, re.M))
    named = {row[-1].strip("`") for row in table(heading).values()}
    assert named and named <= tests


@pytest.mark.parametrize("build", BOTH, ids=str)
def test_the_tables_have_the_icvs_and_states(build, start, open_space):
    program = start(build, "leagues.c", "spread", OMP_PLACES=FOUR_PLACES).stop()
    space, column = open_space(program, OPENMP_6_0), ["libomp", "libgomp"].index(build.kind)
    rows = table("ICV").items()
    promised = {f"{name}-var" for name, row in rows if not row[column].startswith("no")}
    assert promised == {name for name in space.icvs if not name.startswith("ompd-")}
    thread = space.thread(program.pid)
    owners = {ADDRESS_SPACE: space.handle, THREAD: thread}
    owners |= {PARALLEL: space.region(thread), TASK: space.task(thread)}
    codes = {name: code_of(space.icv_text, name, owners[s]) for name, (_, s) in space.icvs.items()}
    assert set(codes.values()) == {"ok"}, codes
    assert table("Thread state").keys() == set(space.state_names().values())


@pytest.mark.parametrize("build", BOTH, ids=str)
def test_a_tool_for_5_0_is_told_only_of_icvs_that_it_can_print(build, start, open_space):
    names = open_space(start(build, "leagues.c", "serial").stop()).icvs
    assert "levels-var" in names and not {"place-partition-var", "team-generator-var"} & set(names)


@pytest.mark.parametrize("build", BOTH, ids=str)
def test_versions_of_the_runtime(build, start, open_space):
    space = open_space(start(build, "leagues.c", "serial").stop())
    text = space.library.take_text(space.library.get("get_omp_version_string", space.handle))
    assert text.startswith(build.kind)
    assert 201511 <= space.library.get("get_omp_version", space.handle) <= OPENMP_6_0
