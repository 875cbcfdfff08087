"""The command line, on processes and on cores as people really keep them."""

import os
import pty
import re
import shutil
import signal
import subprocess
import time

import pytest
from harness import builds, tools
from harness.builds import BOTH, CLANG, GCC, INSPECT, ROOT, output_of
from harness.programs import wait_until

both_runtimes = pytest.mark.parametrize("build", BOTH, ids=str)


@pytest.fixture
def own_copy(launch, tmp_path):
    """A hung program, with its own files to move or spoil."""

    def own_copy(name="program"):
        folder = tmp_path / "files"
        folder.mkdir()
        executable = shutil.copy(GCC.compile("hangs.c"), folder / name)
        runtime = shutil.copy(GCC.runtime_file(), folder / "libgomp.so.1")
        environment = {**GCC.environment(), "LD_LIBRARY_PATH": str(folder)}
        return (
            launch([executable, "critical_order"], environment).await_ready(),
            executable,
            runtime,
        )

    return own_copy


@both_runtimes
def test_256_threads_fit_a_screen(build, start):
    program = start(build, "stalls.c", "straggler", 256, OMP_WAIT_POLICY="passive")
    core = program.core()
    text = tools.inspect(core)
    assert len(text.splitlines()) <= 40 and "\033" not in text
    assert "threads 1-2, 4-255: barrier" in text and "thread 3 (LWP" in text
    assert re.search(r"parallel region in straggler\(\) at stalls.c:\d+", text)
    assert build.kind + ".so" not in text and build.kind + ".so" in tools.inspect("--raw", core)
    assert tools.inspect("--all", core).count("(LWP ") == 256


@both_runtimes
def test_idle_workers_are_labelled_and_merged(build, start):
    assert "threads 1-3: idle\n" in tools.inspect(start(build, "regions.c", "idle_pool").core())


def test_colour_only_on_a_terminal(start):
    program = start(GCC, "hangs.c", "lock_order")
    for variables, coloured in (({}, True), ({"NO_COLOR": "1"}, False)):
        ours, theirs = pty.openpty()
        command = [INSPECT, "--show", "why", "-p", str(program.pid)]
        subprocess.run(command, stdout=theirs, env={"TERM": "xterm", **variables}, check=True)
        assert (b"\033[" in os.read(ours, 4096)) == coloured
        os.close(ours), os.close(theirs)


@pytest.mark.parametrize(
    "source, scenario",
    [("hangs.c", "taskwait_with_lock"), ("pending.c", "blocked"), ("regions.c", "roots")],
)
@both_runtimes
def test_the_published_schema(build, source, scenario, start):
    program = start(build, source, scenario).stop()
    in_gdb = tools.json_in(tools.attached(program, "ompd json")[0])
    for report in (in_gdb, tools.report_of("-p", program.pid), tools.report_of(program.core())):
        tools.check_schema(report)
        assert report["process"]["pid"] == program.pid


@both_runtimes
def test_a_core_from_gcore(build, start):
    program = start(build, "hangs.c", "critical_order", OMP_WAIT_POLICY="passive").stop()
    live, core = tools.report_of("-p", program.pid), tools.report_of(program.gcore())
    live["process"]["host"] = None
    assert live["findings"] and not tools.differences(tools.facts(live), tools.facts(core))


@pytest.mark.parametrize("compressor", ["zstd", "xz -0", "lz4", "gzip -1"])
def test_a_compressed_core(compressor, start):
    core = start(GCC, "hangs.c", "lock_order", OMP_STACKSIZE="256K").core()
    packed = core.with_name("core.my program.0.1234")
    with open(core, "rb") as source, open(packed, "wb") as target:
        subprocess.run([*compressor.split(), "-c"], stdin=source, stdout=target, check=True)
    assert tools.inspect(packed) == tools.inspect(core)
    with open(packed, "rb") as source:
        assert tools.run_inspector("-", stdin=source).stdout == tools.inspect(core)
    os.truncate(packed, packed.stat().st_size * 9 // 10)
    done = tools.run_inspector(packed)
    assert done.returncode in (1, 2) and re.search(
        "unpacked|[Tt]runcated", done.stdout + done.stderr
    )


def test_what_is_not_a_core(tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "text").write_text("words\n" * 100)
    causes = {
        "empty": "ulimit -c",
        "text": "not a core",
        "absent": "No such file",
        ".": "directory",
    }
    for name, cause in {**causes, INSPECT: "name the program with -e"}.items():
        assert cause in tools.inspect(tmp_path / name, status=2)
    for words in ([], ["--what"], ["-p", "x"], ["--show", "x", "core"], ["-e", "/absent", "core"]):
        assert "--help" in tools.inspect(*words, status=2)
    assert "no such process" in tools.inspect("-p", 2**22 + 1, status=2)


def test_the_man_page_has_every_option():
    page = (ROOT / "libompd" / "packaging" / "ompd-inspect.1").read_text().replace("\\-", "-")
    options = re.findall(r"--[a-z-]+", tools.inspect("--help"))
    assert len(options) > 10 and all(option in page for option in options)


@both_runtimes
def test_a_truncated_core_gives_what_is_left(build, start):
    program = start(build, "regions.c", "flat")
    core = program.core()
    # The kernel writes the notes first, and gcore last.
    has_notes = "NOTE           0x00" in output_of("readelf", "-lW", core)
    os.truncate(core, core.stat().st_size - 50000)
    text = tools.inspect(core, status=1 if has_notes else 2)
    assert "truncated" in text and "ulimit -c" in text
    assert "parallel region" in text or not has_notes
    os.truncate(core, 200)
    assert "truncated" in tools.inspect(core, status=2)


def test_files_that_have_moved(own_copy, tmp_path):
    program, executable, runtime = own_copy()
    core = program.core()
    expected = tools.inspect(core)
    moved = executable.rename(tmp_path / "renamed")
    assert f"{executable} is missing; name the right one with -e" in tools.inspect(core, status=1)
    assert tools.inspect("-e", moved, core) == expected
    root = tmp_path / "root"
    (root / executable.parent.relative_to("/")).mkdir(parents=True)
    moved.rename(root / executable.relative_to("/"))
    runtime.rename(root / runtime.relative_to("/"))
    assert "--sysroot" in tools.inspect(core, status=1)
    assert tools.inspect("--sysroot", root, core) == expected


def test_a_rebuilt_file_is_never_read(own_copy):
    program, executable, runtime = own_copy()
    expected = tools.inspect("--show", "why", "-p", program.pid)
    executable.unlink()
    shutil.copy(GCC.compile("regions.c"), executable)
    assert tools.inspect("--show", "why", "-p", program.pid) == expected
    core = program.core()
    text = tools.inspect(core, status=1)
    assert f"{executable} is not the build that ran" in text and "regions.c" not in text
    assert "team of 4" in text
    runtime.unlink()
    shutil.copy(CLANG.runtime_file(), runtime)
    assert f"{runtime} is not the build that ran" in tools.inspect(core, status=1)


def test_a_separate_debug_file(own_copy):
    program, executable, _ = own_copy()
    core = program.core()
    expected = tools.inspect(core)
    output_of("objcopy", "--only-keep-debug", executable, f"{executable}.debug")
    output_of("objcopy", "--strip-all", f"--add-gnu-debuglink={executable}.debug", executable)
    assert tools.inspect(core) == expected
    os.unlink(f"{executable}.debug")
    assert "hangs.c" not in tools.inspect(core)


def test_text_from_the_target_stays_text(own_copy):
    program, executable, _ = own_copy(os.fsdecode(b'a \033[2J"\\\xff\xc3\xa9;$(b)'))
    name = 'a \\x1b[2J"\\\\xffé;$(b)'
    output_of("objcopy", "--redefine-sym", 'enter_north=x\033[1m"\\', executable, f"{executable}2")
    os.replace(f"{executable}2", executable)
    core = program.core()
    text = tools.inspect(core)
    assert name in text and "\033" not in text and 'x\\x1b[1m"' in text
    assert tools.report_of(core)["process"]["executable"].endswith(name)
    assert "x1b" in output_of("dot", "-Tplain", input=tools.inspect("--dot", core))


def test_a_refused_attach_names_the_tracer(launch):
    command = [
        "gdb",
        "-q",
        "-nx",
        "-batch",
        "-ex",
        "run",
        "--args",
        GCC.compile("regions.c"),
        "flat",
    ]
    program = launch(command, GCC.environment()).await_ready()
    assert "already tracing" in tools.inspect("-p", program.pid, status=2)


def test_a_process_is_left_as_it_was(start):
    program = start(GCC, "awkward.c", "system_calls")
    tools.snapshots(program, 20)
    program.settle()
    assert not program.records("disturbed")
    assert {program.state_of(lwp) for lwp in program.lwps()} == {"S"}
    tools.snapshots(program.stop(), 3)
    wait_until(lambda: {program.state_of(lwp) for lwp in program.lwps()} == {"T"}, "the stop")


def test_killing_the_inspector_frees_the_process(start):
    program = start(GCC, "regions.c", "flat", 64)
    for delay in range(10):
        pids = ",".join([str(program.pid)] * 1000)
        inspector = subprocess.Popen([INSPECT, "--json", "-p", pids], stdout=subprocess.DEVNULL)
        time.sleep(0.02 + delay / 300)
        inspector.kill()
        assert inspector.wait() == -signal.SIGKILL
        wait_until(lambda: all(program.state_of(lwp) in "SR" for lwp in program.lwps()), "release")
    assert len(program.lwps()) == 64


def test_threads_that_come_and_go(start):
    reports = tools.snapshots(start(GCC, "healthy.c", "churn"), 100)
    assert len(reports) == 100
    assert all(sum(t["thread_num"] is not None for t in r["threads"]) == 2 for r in reports)


def test_a_thread_in_uninterruptible_sleep(launch):
    program = launch([GCC.compile("awkward.c"), "uninterruptible"], GCC.environment())
    wait_until(lambda: "D" in map(program.state_of, program.lwps()), "the vfork")
    text = tools.inspect("-p", program.pid)
    assert "vfork" in text and "team of 2" in text and "forked by thread 0" in text


@both_runtimes
def test_a_process_whose_main_thread_has_exited(build, start):
    program = start(build, "awkward.c", "main_has_exited")
    assert "level 1, team of 2" in tools.inspect("-p", program.pid)


def test_memory_does_not_grow_with_the_heap(start):
    sizes = (0, 10 if builds.WITH_MATRIX else 1)
    cores = [start(GCC, "awkward.c", "large_heap", size).core() for size in sizes]
    assert cores[1].stat().st_size > sizes[1] << 30
    small, large = (tools.measure([INSPECT, core])[1] for core in cores)
    assert large < small * 1.2


@both_runtimes
def test_locks_that_are_parts_of_variables(build, start):
    text = tools.inspect("--show", "locks", "-p", start(build, "awkward.c", "locks_in_parts").pid)
    assert "grid[1][2]" in text and "table.cells[3].guard" in text
