"""AArch64 programs under qemu-user, seen from gdb-multiarch."""

from pathlib import Path

import pytest
from harness import summary, tools
from harness.builds import BUILD, PROGRAMS, ROOT, RUNTIMES, Build, make_once, output_of
from harness.programs import wait_until
from harness.truth import Score, Truth
from test_truth import SCENARIOS, SETTINGS

SYSROOT = "/usr/aarch64-linux-gnu"
LIBOMP = RUNTIMES / "aarch64-libomp"
HANGS = """lock_order nest_lock_ring critical_order mutex_order taskwait_with_lock
ordered_with_lock straggler""".split()
every_build = pytest.mark.parametrize(
    "runtime, optimize",
    [(kind, level) for kind in ("libomp", "libgomp") for level in ("-O0", "-O2")],
)


def cross_compile(runtime, optimize, source):
    path = BUILD / "programs" / f"{Path(source).stem}-aarch64-{runtime}{optimize}"
    sources = [PROGRAMS / source, PROGRAMS / "record.c"]
    clang = ["clang", "--target=aarch64-linux-gnu", "-Xclang", "-fopenmp", LIBOMP / "libomp.so.5"]
    compiler = clang if runtime == "libomp" else ["aarch64-linux-gnu-gcc", "-fopenmp"]
    words = [*compiler, "-g", "-w", "-D_GNU_SOURCE", optimize, *sources, "-o", path]
    return make_once(path, sources, lambda: output_of(*words))


def report_under_qemu(*arguments):
    """GDB cannot unwind a spinning thread that has stopped on a function's first instruction."""
    for _ in range(5):
        program, report = run_under_qemu(*arguments)
        if not any(thread["backtrace"][-1]["runtime"] for thread in report["threads"]):
            break
    return program, report


def run_under_qemu(launch, tmp_path, runtime, optimize, source, scenario):
    executable, socket = cross_compile(runtime, optimize, source), tmp_path / "gdb"
    environment = {"KMP_WARNINGS": "off", "BREAK_WHEN_SETTLED": "1", **SETTINGS.get(scenario, {})}
    socket.unlink(missing_ok=True)
    qemu = ["/usr/bin/qemu-aarch64", "-L", SYSROOT, "-E", f"LD_LIBRARY_PATH={LIBOMP}", "-g", socket]
    program = launch([*qemu, executable, scenario], environment)
    wait_until(socket.exists, "qemu")
    commands = [
        f"set sysroot {SYSROOT}",
        f"set solib-search-path {LIBOMP}",
        f"target remote {socket}",
    ]
    commands += ["continue", "ompd json", "kill"]
    outputs = tools.gdb(*commands, arguments=[executable], debugger="gdb-multiarch")
    return program, tools.json_in(outputs[-2])


@pytest.mark.parametrize("source, scenario", SCENARIOS, ids=[name for _, name in SCENARIOS])
@every_build
def test_truth(runtime, optimize, source, scenario, launch, tmp_path, record_property):
    program, report = report_under_qemu(launch, tmp_path, runtime, optimize, source, scenario)
    score = Score(Truth(program.records(), source), report)
    assert not score.wrong and not score.unknown_about("shape")
    assert optimize == "-O2" or not score.unknown
    build = Build("clang" if runtime == "libomp" else "gcc", f"{runtime}-aarch64", optimize)
    summary.count(record_property, build, f"{source} {scenario}", score.facts)


@pytest.mark.parametrize("scenario", HANGS)
@every_build
def test_hang(runtime, optimize, scenario, launch, tmp_path):
    source = "stalls.c" if scenario == "straggler" else "hangs.c"
    program, report = report_under_qemu(launch, tmp_path, runtime, optimize, source, scenario)
    causes = program.records("causes")
    found = [(finding["kind"], sorted(finding["threads"])) for finding in report["findings"]]
    assert found == [(causes[0]["causes"], sorted(cause["lwp"] for cause in causes))], report[
        "threads"
    ]


@pytest.mark.parametrize(
    "scenario, cause",
    [("traps", "trap"), ("null_pointer", "memory"), ("assertion", "abort")],
)
@pytest.mark.parametrize("runtime", ["libomp", "libgomp"])
def test_crash(runtime, scenario, cause, launch, tmp_path):
    program, report = run_under_qemu(launch, tmp_path, runtime, "-O2", "crashes.c", scenario)
    found = [(finding["cause"], finding["threads"]) for finding in report["findings"]]
    assert found == [(cause, [program.records("causes")[0]["lwp"]])]


def test_the_library_and_the_agent_cross_build(tmp_path):
    targets = [f"{tmp_path}/lib/libompd.so", f"{tmp_path}/lib/libompd-agent.so"]
    output_of(
        "make", "-C", ROOT, "CC=aarch64-linux-gnu-gcc", f"BUILD={tmp_path}", "WERROR=1", *targets
    )
    assert all("AArch64" in output_of("readelf", "-h", target) for target in targets)
    for runtime in ("libomp", "libgomp"):
        qemu = [
            "qemu-aarch64",
            "-L",
            SYSROOT,
            "-E",
            f"LD_LIBRARY_PATH={LIBOMP}",
            "-E",
            f"LD_PRELOAD={targets[1]}",
        ]
        assert '"result":3626' in output_of(
            *qemu, cross_compile(runtime, "-O2", "events.c"), "constructs"
        )
