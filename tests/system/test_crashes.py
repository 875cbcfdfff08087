"""The cause of each kind of crash, in the inspector, in a saved report and in GDB."""

import json
import os
import platform
import re
import signal
import subprocess
from pathlib import Path

import pytest
from harness import builds, tools
from harness.builds import BOTH, BUILD, CLANG, GCC, GCC_ON_LIBOMP, PROGRAMS
from harness.programs import kernel_writes_cores, wait_until

OPTIMIZED = [build.but(optimize="-O2") for build in BOTH]
FORTRAN = [GCC, GCC_ON_LIBOMP]
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 faults on this")


def standalone(compiler, source, *flags):
    """A program that has a main of its own."""
    path = BUILD / "programs" / f"{source}-{compiler}"
    words = [compiler, "-g", "-O2", PROGRAMS / source, *flags, "-o", path]
    return builds.make_once(
        path, [PROGRAMS / source], lambda: builds.output_of(*words, cwd=path.parent)
    )


def only_crash(report, cause):
    assert [(each["kind"], each["cause"]) for each in report["findings"]] == [("crash", cause)]
    return report["findings"][0]


def report_of_run(command, environment):
    done = tools.run_inspector("run", "--json", "--", *command, env=environment, errors="replace")
    (report,) = re.findall(r'\{"schema".*', done.stderr)
    return json.loads(report)


class Crashed:
    def __init__(self, launch, command, environment):
        self.executable = command[0]
        self.command, self.environment = command, environment
        if not kernel_writes_cores():
            words = ["gdb", "-q", "-nx", "-batch", "-ex", "run", "-ex", "gcore core", "--args"]
            command = words + command
        self.program = launch(command, environment)
        self.core = self.program.await_core()

    def message(self, cause, in_gdb=False):
        """Checks the cause and the thread, and that a saved report and `run` say the same."""
        saved = self.core.with_name("report.json")
        saved.write_text(tools.run_inspector("--json", self.core).stdout)
        self.report = json.loads(saved.read_text())
        finding = only_crash(self.report, cause)
        for record in self.program.records("causes"):
            assert finding["threads"] == [record["lwp"]]
        assert json.loads(tools.run_inspector("--json", saved).stdout) == self.report
        only_crash(report_of_run(self.command, self.environment), cause)
        if in_gdb:
            why, report = tools.gdb("ompd why", "ompd json", arguments=[self.executable, self.core])
            report = tools.json_in(report)
            assert only_crash(report, cause)["threads"] == finding["threads"]
            # GDB has its own numbers for threads, so the facts are compared and not the words.
            ours, theirs = (each["process"]["crash"] for each in (self.report, report))
            for key in ("kind", "signal", "address", "message", "stack_size", "overflow"):
                assert ours.get(key) == theirs.get(key), key
            assert re.search(rf"LWPs: thread \d+ = {finding['threads'][0]}\b", why)
        return finding["message"]


@pytest.fixture
def crash(launch):
    def crash(build, source, *arguments, **variables):
        executable = build.compile(source) if isinstance(source, str) else source
        return Crashed(launch, [executable, *arguments], {**build.environment(), **variables})

    return crash


@pytest.mark.parametrize(
    "scenario, cause, words",
    [
        ("null_pointer", "memory", "address 0x0 in store.*the program's own code.*null pointer"),
        ("null_function", "memory", "bad function pointer"),
        ("fault_in_libc", "memory", "fault is in libc.so.6, called from the program's own code"),
        ("aborts", "abort", "call came from the program's own code"),
        ("assertion", "abort", "in check_result.*Assertion `result == 42' failed"),
        ("double_free", "abort", "in free_twice.*double free.*heap damaged"),
        pytest.param("division", "arithmetic", "in divide.*integer by zero", marks=on_x86),
        ("traps", "trap", "in trap.*reached a trap"),
        ("breakpoint", "trap", "SIGTRAP in break_here"),
        ("fault_in_runtime", "runtime_error", "in set_wild_lock.*runtime's own code"),
    ],
)
@pytest.mark.parametrize("build", OPTIMIZED, ids=str)
def test_cause(build, scenario, cause, words, crash):
    in_gdb = scenario in ("breakpoint", "fault_in_runtime", "assertion")
    assert re.search(words, crash(build, "crashes.c", scenario).message(cause, in_gdb))


@pytest.mark.parametrize(
    "handler", ["returns", "returns_with_info", "stays", "stays_on_own_stack", "aborts"]
)
@pytest.mark.parametrize(
    "scenario, cause, words",
    [
        ("null_pointer", "memory", "SIGSEGV on address 0x0 in store"),
        pytest.param("division", "arithmetic", "SIGFPE in divide", marks=on_x86),
        ("assertion", "abort", "SIGABRT in check_result.*result == 42"),
    ],
)
def test_the_first_fault_is_seen_through_a_handler(handler, scenario, cause, words, crash):
    crashed = crash(OPTIMIZED[1], "crashes.c", scenario, HANDLER=handler)
    assert re.search(words, crashed.message(cause, in_gdb=cause == "memory"))


@pytest.mark.parametrize("handler", ["returns", "stays_on_own_stack", "returns_from_own_stack"])
@pytest.mark.parametrize("build", OPTIMIZED, ids=str)
def test_an_overflow_is_seen_through_a_handler(build, handler, crash):
    crashed = crash(build, "crashes.c", "deep_recursion", HANDLER=handler, OMP_STACKSIZE="1M")
    message = crashed.message("stack_overflow", in_gdb=handler == "returns")
    assert re.search(r"stack of 1 MiB, \d+ calls deep", message)


def check_advice(crashed, size, wanted):
    """The value that it names must be enough. Returns that value."""
    message = crashed.message("stack_overflow", in_gdb=True)
    assert re.search(rf" address 0x\w+ .*worker's stack of {size} MiB", message)
    assert f"needs at least {wanted}" in message
    return re.search(r"OMP_STACKSIZE=(\w+)", message)[1]


@pytest.mark.parametrize("build", FORTRAN, ids=str)
def test_overflow_in_fortran(build, crash):
    program = standalone("gfortran", "crashes.f90", "-fopenmp")
    advised = check_advice(crash(build, program, "overflow", OMP_STACKSIZE="4M"), 4, 25)
    builds.output_of(program, "overflow", env={**build.environment(), "OMP_STACKSIZE": advised})


@pytest.mark.parametrize("build", FORTRAN, ids=str)
def test_overflow_after_mpi_init(build, crash):
    program = standalone("mpicc", "mpi_overflow.c", "-fopenmp")
    alone = {"OMPI_MCA_ess_singleton_isolated": "1", "OMPI_MCA_btl": "self", "OMPI_MCA_pml": "ob1"}
    check_advice(crash(build, program, OMP_STACKSIZE="4M", **alone), 4, 25)


@pytest.mark.parametrize("build", OPTIMIZED, ids=str)
def test_a_frame_that_is_taken_page_by_page_is_measured_whole(build, crash):
    build = build.but(flags=("-fstack-clash-protection",))
    check_advice(crash(build, "crashes.c", "large_array", OMP_STACKSIZE="2M"), 2, 64)


@pytest.mark.parametrize("build", OPTIMIZED, ids=str)
def test_an_array_reduction_counts(build, crash):
    check_advice(crash(build, "crashes.c", "array_reduction", OMP_STACKSIZE="2M"), 2, 6)


def test_overflow_of_the_main_stack(launch):
    command = ["prlimit", f"--stack={6 << 20}", OPTIMIZED[1].compile("crashes.c"), "main_array"]
    message = Crashed(launch, command, GCC.environment()).message("stack_overflow")
    assert "main stack of 6 MiB" in message and "ulimit -s" in message


@pytest.mark.parametrize("megabytes", [10, 100])
@pytest.mark.parametrize("build", OPTIMIZED, ids=str)
def test_an_overflow_into_other_stacks(build, megabytes, crash):
    crashed = crash(build, "crashes.c", "scratch_array", megabytes, OMP_STACKSIZE="4M")
    assert re.search("OMP_STACKSIZE=|ulimit -s", crashed.message("stack_overflow"))


@pytest.mark.parametrize("build", FORTRAN, ids=str)
def test_a_bad_index_in_fortran(build, crash):
    crashed = crash(build, standalone("gfortran", "crashes.f90", "-fopenmp"), "bad_index")
    message = crashed.message("memory", in_gdb=True)
    assert re.search(r"thread 2 got SIGSEGV on address 0x\w+ in .*bad_index.*f90:33", message)
    assert re.search("is in (chunk|iteration)", message)


@pytest.mark.parametrize(
    "scenario, words",
    [
        ("standard_error", r'std::domain_error \("not finite"\), thrown in \S*.*check\(\) at'),
        ("own_type", r'solver_error \("the matrix is singular, and this text is long"\)'),
        ("out_of_range", r'std::out_of_range \("vector::_M_range_check'),
        ("rethrown", r'std::runtime_error \("passed on"\)'),
    ],
)
@pytest.mark.parametrize("build", OPTIMIZED, ids=str)
def test_exception(build, scenario, words, crash):
    crashed = crash(build, "exceptions.cpp", scenario)
    message = crashed.message("exception", in_gdb=scenario == "standard_error")
    assert re.search(words, message) and "parallel region" in message and "inside" in message
    for record in crashed.program.records("line"):
        assert f"check() at exceptions.cpp:{record['line']}" in message


def test_terminate_without_an_exception(crash):
    assert "std::terminate" in crash(OPTIMIZED[1], "exceptions.cpp", "terminates").message("abort")


def test_a_thread_outlives_its_runtime(crash):
    """libomp ends its threads when it is unloaded, and does not crash."""
    program = standalone("gcc", "unloading.c", "-ldl")
    module = builds.shared_library("module.c", "gcc")
    crashed = crash(GCC, program, module, GOMP_SPINCOUNT="infinite", OMP_WAIT_POLICY="active")
    assert "outlived its runtime" in crashed.message("unloaded_code", in_gdb=True)
    assert "not OpenMP" not in tools.inspect(crashed.core).split("thread 1 (")[1].splitlines()[0]


@pytest.mark.parametrize("build", builds.on_every_layout([OPTIMIZED[0]]), ids=str)
def test_libomp_gives_up(build, crash):
    crashed = crash(build, "crashes.c", "misused_lock", KMP_CONSISTENCY_CHECK="all")
    assert re.search(r"OMP: Error #\d+: omp_unset_lock", crashed.message("runtime_error", True))
    assert "libomp.so" in tools.inspect(crashed.core).partition("Backtraces")[2]


@pytest.mark.parametrize("build", builds.on_every_layout(OPTIMIZED), ids=str)
def test_threads_cannot_be_created(build):
    """libgomp exits, so GDB has to stop it."""
    why, report = tools.gdb(
        "catch syscall exit_group",
        "run",
        "ompd why",
        "ompd json",
        arguments=["--args", build.compile("crashes.c"), "thread_creation"],
        environment={**build.environment(), "OMP_STACKSIZE": "64M"},
    )[2:]
    message = only_crash(tools.json_in(report), "runtime_error")["message"]
    assert "32 threads with stacks of 64 MiB could not be made" in message
    assert "Resource temporarily unavailable" in message and "crash (exact)" in why


@pytest.mark.parametrize("build", OPTIMIZED, ids=str)
def test_run_reports_threads_that_cannot_be_created(build):
    command = [build.compile("crashes.c"), "thread_creation"]
    report = report_of_run(command, {**build.environment(), "OMP_STACKSIZE": "64M"})
    assert "32 threads with stacks of 64 MiB" in only_crash(report, "runtime_error")["message"]


def check_straggler(program):
    os.kill(program.pid, signal.SIGABRT)
    core = program.await_core()
    in_gdb = tools.json_in(tools.on_core(program, core, "ompd json")[0])
    for report in (tools.report_of(core), in_gdb):
        findings = [(each["kind"], each["cause"]) for each in report["findings"]]
        assert findings == [("straggler", None)]
        assert report["process"]["signal_details"]["from_outside"]


needs_kernel = pytest.mark.skipif(not kernel_writes_cores(), reason="a daemon collects the cores")


@needs_kernel
@pytest.mark.parametrize("handler", ["returns", "returns_with_info", "stays", "aborts"])
def test_a_signal_from_outside_is_no_crash_when_it_is_raised_again(handler, start):
    check_straggler(start(OPTIMIZED[1], "crashes.c", "late_thread", HANDLER=handler))


@needs_kernel
@pytest.mark.parametrize("build", FORTRAN, ids=str)
def test_fortran_that_is_killed_from_outside(build, launch):
    command = [standalone("gfortran", "crashes.f90", "-fopenmp"), "never_converge"]
    check_straggler(launch(command, build.environment()).await_ready())


@needs_kernel
def test_fortran_that_is_killed_from_outside_its_namespace(launch):
    unshare = ["unshare", "--map-root-user", "--pid", "--fork"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode != 0:
        pytest.skip("this system does not allow user namespaces")
    executable = standalone("gfortran", "crashes.f90", "-fopenmp")
    # The first process of a namespace ignores signals, so that is the shell.
    command = [*unshare, "sh", "-c", '"$0" never_converge; exit', executable]
    program = launch(command, GCC.environment())
    wait_until(lambda: program.records("ready"), "the program")
    for _ in ("unshare", "sh"):
        program.pid = int(Path(f"/proc/{program.pid}/task/{program.pid}/children").read_text())
    program.executable = executable
    program.settle()
    check_straggler(program)


@pytest.mark.parametrize("build", OPTIMIZED, ids=str)
def test_a_thread_that_is_stuck_in_its_handler_has_crashed(build, start):
    program = start(build, "crashes.c", "null_pointer", HANDLER="blocks")
    in_gdb = tools.json_in(tools.attached(program, "ompd json")[0])
    for report in (tools.report_of("-p", program.pid), in_gdb, tools.report_of(program.core())):
        message = only_crash(report, "memory")["message"]
        assert re.search(r"0x0 in store\(\).*handler has not returned.* in park\(\)", message)


def test_a_handler_that_returns_is_no_crash(start):
    program = start(OPTIMIZED[1], "crashes.c", "paging")
    assert not any(tools.findings(report, "crash") for report in tools.snapshots(program, 8))


def test_a_breakpoint_of_gdb_is_no_crash(tmp_path):
    arguments = ["--args", CLANG.compile("crashes.c"), "null_pointer"]
    commands = ["break store", "run", "ompd json", f"gcore {tmp_path}/core", "stepi", "ompd json"]
    outputs = tools.gdb(*commands, arguments=arguments, environment=CLANG.environment())
    reports = [tools.json_in(outputs[2]), tools.json_in(outputs[5])]
    for report in reports + [tools.report_of(tmp_path / "core")]:
        assert not tools.findings(report, "crash") and report["process"]["signal"] is None
