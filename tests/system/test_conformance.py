"""What OpenMP 5.2 and 6.0 have added, and the tables of docs/conformance.md."""

import os
import re

import pytest
from harness import builds
from harness.builds import AGENT, BOTH, CLANG, GCC, LIBRARY, ROOT, output_of
from harness.client import PARALLEL, TARGET, TEAMS, Library, LiveProcess, Space, code_of, or_none

EVERY = builds.on_every_layout(BOTH)
GENERATORS = ["program", "parallel", "teams", "target"]
OPENMP_6_0 = 202411
CPU = min(os.sched_getaffinity(0))
FOUR_PLACES = ",".join([f"{{{CPU}}}"] * 4)
# libomp would otherwise cut a league down to the number of processors.
ROOMY = {"KMP_TEAMS_THREAD_LIMIT": "64"}


@pytest.fixture
def open_newest():
    """Opens a process as a tool that was written for OpenMP 6.0."""
    library, spaces = Library(LIBRARY, OPENMP_6_0), []

    def open_newest(program):
        spaces.append(Space(library, LiveProcess(program.pid)))
        return spaces[-1]

    yield open_newest
    for space in spaces:
        space.close()
    assert not library.blocks


@pytest.mark.parametrize("scenario", ["serial", "league 3 0", "league 3 2", "league 1 2"])
@pytest.mark.parametrize("build", EVERY, ids=str)
def test_leagues(build, scenario, start, open_newest):
    program = start(build, "leagues.c", *scenario.split(), **ROOMY).stop()
    space, records = open_newest(program), program.records("generator")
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
def test_the_target_scope(build, start, open_newest):
    program = start(build, "leagues.c", "target_in_team").stop()
    space = open_newest(program)
    region = space.region(space.thread(program.records("generator")[0]["lwp"]))
    assert GENERATORS[space.icv("team-generator-var", region, TARGET)] == "target"
    assert space.icv("levels-var", region, TARGET) == 0


@pytest.mark.parametrize("scenario", ["serial", "spread"])
@pytest.mark.parametrize("build", EVERY, ids=str)
def test_places(build, scenario, start, open_newest):
    program = start(build, "leagues.c", scenario, OMP_PLACES=FOUR_PLACES).stop()
    space, records = open_newest(program), program.records("generator")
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
