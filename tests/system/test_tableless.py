"""A libomp without a table of offsets: what its memory confirms is read, and nothing else."""

import struct

import pytest
from harness import builds, tools
from harness.builds import CLANG, RETURN, changed_runtime
from harness.client import code_of
from harness.truth import Score, Truth

PARTIAL = 1
TEAM_SIZE_OFFSET = 524
ON_ONE = builds.without_a_table(CLANG)[-1:]


@pytest.mark.parametrize("build", ON_ONE, ids=str)
def test_a_field_that_is_not_found_disables_its_own_query(build, start, open_space, tmp_path):
    runtime = changed_runtime(build, tmp_path / "libomp.so", "omp_get_proc_bind", lambda _: RETURN)
    program = start(build, "regions.c", "flat", OMP_THREAD_LIMIT="40", **runtime).stop()
    space = open_space(program)
    thread = space.thread(program.lwps()[1])
    task = space.task(thread)
    assert code_of(space.icv, "bind-var", task) == "unsupported"
    assert code_of(space.frames, task) == "needs_state_tracking"
    assert space.icv("thread-limit-var", task) == 40
    assert space.icv("team-size-var", space.region(thread)) == 4


@pytest.mark.parametrize("build", ON_ONE, ids=str)
def test_a_barrier_that_cannot_be_read_leaves_the_regions(build, start, tmp_path):
    path = tmp_path / "libomp.so"
    runtime = changed_runtime(build, path, "__kmpc_cancel_barrier", lambda _: RETURN)
    program = start(build, "stalls.c", "straggler", **runtime)
    report = tools.report_of("-p", program.pid, status=PARTIAL)
    assert "kind of barrier that cannot be read" in str(report["problems"])
    assert max(region["level"] for region in report["regions"]) == 1


@pytest.mark.parametrize(
    "file, words",
    [("libomp.so", "does not confirm"), ("libiomp5.so", "Intel's"), ("libnvomp.so", "NVIDIA's")],
)
@pytest.mark.parametrize("build", ON_ONE, ids=str)
def test_code_that_memory_contradicts_is_refused(build, file, words, start, tmp_path):
    def move_team_size(code):
        return code.replace(*(struct.pack("<i", TEAM_SIZE_OFFSET + shift) for shift in (0, 8)))

    runtime = changed_runtime(build, tmp_path / file, "__kmpc_bound_num_threads", move_team_size)
    program = start(build, "regions.c", "flat", **runtime).stop()
    assert words in tools.inspect("-p", program.pid, status=PARTIAL)
    report = tools.report_of("-p", program.pid, status=PARTIAL)
    assert not Score(Truth(program.records(), "regions.c"), report).wrong
