"""Stacks that unwind tables do not describe to their end."""

import platform
import re
import shutil
from pathlib import Path

import pytest
from harness import builds, tools
from harness.builds import BOTH, GCC, PROGRAMS
from harness.programs import wait_until

on_x86_64 = pytest.mark.skipif(platform.machine() != "x86_64", reason="it has x86-64 code")


def physical_stacks(*target):
    """The lines of each thread's frames. The report must be complete."""
    text = tools.inspect("--raw", "--all", *target).split("\nBacktraces\n")[1]
    return [re.findall(r"^ +#\d+ .*", part, re.M) for part in re.split(r"(?m)^thread ", text)[1:]]


def has(stack, name):
    return any(re.search(rf"\b{name}\b", frame) for frame in stack)


def reaches_start(stack):
    return "libc.so" in stack[-1] or has(stack[-1:], "_start")


@pytest.mark.parametrize("build", builds.optimized_too(BOTH), ids=str)
def test_a_thread_that_is_left_asleep_has_the_stack_of_a_stopped_one(build, start):
    program = start(build, "stacks.c", "reading")
    asleep = physical_stacks("-p", program.pid)
    stopped = physical_stacks("-p", program.stop().pid)
    # AArch64's kernel moves a stopped thread back to its system call, to make it again.
    first = int(platform.machine() == "aarch64")
    compared = [[stack[first:] for stack in each] for each in (asleep, stopped)]
    addresses = [re.findall(r"0x\w{12,}", str(each)) for each in compared]
    assert addresses[0] == addresses[1] and has(asleep[0], "main")


def test_a_frame_of_unknown_size_in_a_thread_that_is_left_asleep(start):
    first, second = physical_stacks("-p", start(GCC, "stacks.c", "reading_under_array").pid)
    assert has(first, "main") and has(second, "read_under_array") and reaches_start(second)


@pytest.mark.parametrize("scenario, innermost", [("in_system", "system"), ("fibers", "in_fiber")])
def test_a_healthy_stack_is_not_called_cut(scenario, innermost, start):
    program = start(GCC, "stacks.c", scenario)
    for stack in physical_stacks("-p", program.pid):
        assert has(stack, innermost) or has(stack, scenario)
    assert len(physical_stacks(program.gcore())) == 2


def test_a_region_in_a_constructor(launch):
    library = builds.shared_library("constructor.c", "gcc")
    environment = {**GCC.environment(), "LD_PRELOAD": str(library)}
    program = launch([shutil.which("true")], environment).await_ready()
    assert "ld-linux" in physical_stacks("-p", program.pid)[0][-1]


def test_threads_that_are_starting_and_ending_have_whole_stacks(start):
    for report in tools.snapshots(start(GCC, "healthy.c", "churn"), 100):
        assert not [problem for problem in report["problems"] if "stack" in problem]


@on_x86_64
@pytest.mark.parametrize("build", builds.optimized_too([GCC]), ids=str)
@pytest.mark.parametrize("scenario", ["generated", "generated_endless"])
def test_generated_code_among_stale_return_addresses(build, scenario, start):
    program = start(build, "stacks.c", scenario)
    has_gap = "frames may be missing" in tools.inspect("--raw", "-p", program.pid)
    assert has_gap == (scenario == "generated_endless")
    for first, second in (physical_stacks("-p", program.pid), physical_stacks(program.core())):
        assert has(first, "main") and reaches_start(second)
        for stack in (first, second):
            assert re.search("call_each.*~", stack[1]) and not has(stack, "stale")


@on_x86_64
def test_openblas_kernels(launch):
    blas = next(Path("/usr/lib").glob("*/openblas-openmp"))
    environment = {**GCC.environment(), "LD_LIBRARY_PATH": str(blas), "OMP_NUM_THREADS": "2"}
    program = launch(["/usr/bin/python3", PROGRAMS / "multiply.py"], environment).await_ready()
    shapes = set()

    def look():
        """One function calls the kernel, from several places. The frames beyond never change."""
        for number, stack in enumerate(physical_stacks("-p", program.pid)):
            assert reaches_start(stack)
            if "dgemm_kernel" in stack[0]:
                assert "libopenblas" in stack[1]
                shapes.add((number, *(frame.split()[1] for frame in stack[2:])))
        return len(shapes) >= 2

    for _ in range(20):
        look()
    wait_until(look, "both threads in the kernel")
    assert len(shapes) == 2
