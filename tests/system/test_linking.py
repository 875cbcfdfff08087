"""Other languages, other ways to link a runtime, and several runtimes at once."""

import shutil
from pathlib import Path

import pytest
from harness import builds, tools
from harness.builds import BOTH, CLANG, GCC, PROGRAMS, Build, output_of
from harness.programs import wait_until
from harness.truth import Score, Truth

FLANG = [Build("clang-19", "libomp-debian-19")] * builds.WITH_MATRIX
PYTHON = "/usr/bin/python3"


def check(program, source, report, unknown_entries=False):
    score = Score(Truth(program.records(), source), report)
    assert not score.wrong and not score.unknown_about("shape")
    assert unknown_entries or not score.unknown
    return report


@pytest.mark.parametrize("build", BOTH + FLANG, ids=str)
def test_cpp_names_are_demangled(build, start):
    program = start(build, "classes.cpp", "method").stop()
    check(program, "classes.cpp", tools.report_of("-p", program.pid))
    for text in (tools.inspect("-p", program.pid), *tools.attached(program, "ompd tree")):
        assert "parallel region in physics::Solver::solve() at classes.cpp:11" in text
        assert "_Z" not in text


@pytest.mark.parametrize("build", builds.optimized_too(BOTH), ids=str)
def test_a_wait_is_placed_outside_the_standard_headers(build, start):
    program = start(build, "classes.cpp", "locks_twice")
    (finding,) = tools.report_of("-p", program.pid)["findings"]
    assert "pthread mutex guarded" in finding["message"]
    assert f"classes.cpp:{program.records('line')[0]['line']}," in finding["message"]


@pytest.mark.parametrize("build", builds.optimized_too([GCC] + FLANG), ids=str)
def test_fortran(build, start):
    program = start(build, "nested.f90", "fortran_nested")
    check(program, "nested.f90", tools.report_of(program.core()), build != GCC)
    for agent, certainty in ((False, "inferred"), (True, "exact")):
        program = start(build.but(agent=agent), "nested.f90", "fortran_locks")
        (finding,) = tools.report_of("-p", program.pid)["findings"]
        assert (finding["kind"], finding["certainty"]) == ("deadlock", certainty)
        assert sorted(finding["threads"]) == program.lwps()


@pytest.mark.parametrize(
    "build",
    [GCC.but(flags=("-static",)), GCC.but(flags=("-static-pie",))]
    + [GCC.but(flags=("-Wl,-Bstatic,-lgomp,-Bdynamic,--as-needed",))]
    + [b.but(flags=f) for b in BOTH for f in (("-no-pie", "-fno-pie"), ("-fno-plt",))]
    + [b.but(flags=("-fcf-protection", "-Wl,-z,now,--hash-style=sysv")) for b in BOTH]
    + [GCC.but(flags=("-gsplit-dwarf",))],
    ids=str,
)
def test_ways_to_link(build, start):
    program = start(build, "tasks.c", "region_in_task").stop()
    check(program, "tasks.c", tools.report_of("-p", program.pid))
    check(program, "tasks.c", tools.json_in(tools.attached(program, "ompd json")[0]))
    check(program, "tasks.c", tools.report_of(program.core()))
    program = start(build, "hangs.c", "critical_order")
    (finding,) = tools.findings(tools.report_of("-p", program.pid), "deadlock")
    assert sorted(finding["threads"]) == sorted(each["lwp"] for each in program.records("causes"))


def renamed_module(folder, name):
    """As in a wheel. The new name is as long as the old, so no offset moves."""
    old, new = b"libgomp.so.1", name.encode()
    assert len(old) == len(new)
    (folder / name).write_bytes(GCC.runtime_file().read_bytes().replace(old, new))
    module = folder / f"module-{name}"
    module.write_bytes(builds.shared_library("module.c", "gcc").read_bytes().replace(old, new))
    return module


@pytest.mark.parametrize("agent", [False, True])
@pytest.mark.parametrize("kinds", ["renamed", "renamed renamed", "gcc clang", "clang gcc renamed"])
def test_runtimes_loaded_by_python(kinds, agent, launch, open_space, tmp_path):
    modules = [
        renamed_module(tmp_path, f"libgomp-{index}.so")
        if kind == "renamed"
        else builds.shared_library("module.c", kind)
        for index, kind in enumerate(kinds.split())
    ]
    environment = {**GCC.but(agent=agent).environment(), "LD_LIBRARY_PATH": str(tmp_path)}
    program = launch([PYTHON, PROGRAMS / "load_modules.py", *modules], environment).await_ready()
    count = sum(range(2, len(modules) + 2))
    wait_until(lambda: len(program.records("team_size")) == count, "the teams")
    program.settle()
    space = open_space(program.stop())
    for record in program.records("team_size"):
        thread = space.thread(record["lwp"])
        assert space.icv("thread-num-var", thread) == record["thread_num"]
        assert space.icv("team-size-var", space.region(thread)) == record["team_size"]
    in_gdb = tools.json_in(tools.attached(program, "ompd json")[0])
    for report in (in_gdb, tools.report_of(program.core())):
        assert len(report["runtimes"]) == len(modules)
        for record in program.records("team_size"):
            thread = tools.thread_of(report, record["lwp"])
            region = report["regions"][thread["region"]]
            assert (thread["thread_num"], region["team_size"]) == (
                record["thread_num"],
                record["team_size"],
            )
            assert region["entry"]["line"] == 9
        found = tools.findings(report, "multiple_runtimes")
        assert len(found) == (len(modules) > 1)
        assert all(
            runtime["path"] in each["message"] for each in found for runtime in report["runtimes"]
        )


def test_numpy_inside_a_matrix_product(launch):
    blas = next(Path("/usr/lib").glob("*/openblas-openmp"))
    environment = {**GCC.environment(), "LD_LIBRARY_PATH": str(blas), "OMP_NUM_THREADS": "2"}
    program = launch([PYTHON, PROGRAMS / "multiply.py"], environment).await_ready()

    def inside_product():
        report = tools.snapshots(program, 1)[0]
        is_inside = all(thread["state"] == "working" for thread in report["threads"])
        return is_inside and any(region["entry"] for region in report["regions"]) and report

    report = wait_until(inside_product, "a matrix product")
    region = report["regions"][report["threads"][-1]["region"]]
    assert (region["level"], region["members"]) == (1, program.lwps())
    assert region["entry"]["certainty"] == "inferred"
    assert "libopenblas" in tools.run_inspector("-p", program.pid).stdout


def test_an_unknown_layout_is_refused(start, tmp_path):
    """omp_in_final, which the program never relies on, is made to read another offset."""
    runtime = tmp_path / "libgomp.so.1"
    symbols = output_of("nm", "-D", GCC.runtime_file()).splitlines()
    start_of = int(next(line for line in symbols if " omp_in_final@" in line).split()[0], 16)
    code = bytearray(GCC.runtime_file().read_bytes())
    at = next(
        at
        for at in range(start_of, start_of + 64)
        if code[at : at + 4] in (b"\xd5\0\0\0", b"\xdd\0\0\0")
    )
    code[at] += 16
    runtime.write_bytes(code)
    program = start(GCC, "regions.c", "flat", LD_LIBRARY_PATH=str(tmp_path)).stop()
    report = tools.report_of("-p", program.pid, status=1)
    assert not report["regions"] and {thread["openmp"] for thread in report["threads"]} == {None}
    assert "omp_in_final" in report["runtimes"][0]["problem"]
    (line,) = tools.attached(program, "ompd parallel")[0].splitlines()
    assert "cannot be read" in line and "Supported are" in line


@pytest.mark.parametrize("build", builds.optimized_too([CLANG, GCC]), ids=str)
def test_a_stripped_program(build, launch, tmp_path):
    executable = shutil.copy(build.compile("hangs.c"), tmp_path / "stripped")
    output_of("strip", executable)
    program = launch([executable, "critical_order"], build.environment()).await_ready().stop()
    for report in (
        tools.json_in(tools.attached(program, "ompd json")[0]),
        tools.report_of(program.core()),
    ):
        (finding,) = report["findings"]
        assert sorted(finding["threads"]) == sorted(
            each["lwp"] for each in program.records("causes")
        )
        entry = next(region["entry"] for region in report["regions"] if region["level"])
        assert entry["address"] and entry["function"] is entry["line"] is None
