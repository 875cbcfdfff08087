"""A look leaves a live process as it was, and works wherever and however that process runs."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import tools
from harness.builds import BOTH, GCC, INSPECT, output_of, shared_library
from harness.programs import kernel_writes_cores, wait_until

PASSIVE = {"OMP_WAIT_POLICY": "passive"}


def why(*words):
    """The findings, without the ids that differ from one run to the next."""
    return re.sub("LWPs: .*", "", tools.inspect("--show", "why", *words))


def outcomes(program):
    return {each["returned"]: each["outcome"] for each in program.records("returned")}


def switches(program, lwp):
    lines = Path(f"/proc/{program.pid}/task/{lwp}/status").read_text().splitlines()
    return [line for line in lines if "ctxt_switches" in line]


def test_every_blocking_call_returns_the_same(start, record_property):
    """A call whose timeout started again with each look would never return."""
    left_alone, looked_at = (start(GCC, "blocking.c", "every_call", **PASSIVE) for _ in range(2))
    calls = {each["call"]: each for each in looked_at.records("call")}
    timed = {name for name, call in calls.items() if call["timed"]}
    before = switches(looked_at, calls["large_write"]["lwp"])

    def look_until_timeouts():
        tools.inspect("-p", looked_at.pid)
        return timed <= outcomes(looked_at).keys()

    wait_until(look_until_timeouts, "the timeouts")
    assert outcomes(looked_at).keys() == timed
    assert switches(looked_at, calls["large_write"]["lwp"]) == before
    for program in (left_alone, looked_at):
        os.kill(program.pid, signal.SIGUSR1)
        assert program.process.wait(30) == 0
    assert outcomes(looked_at) == outcomes(left_alone) and len(outcomes(looked_at)) == len(calls)
    assert outcomes(looked_at)["large_write"] == [1 << 20, 0, 0]
    record_property("blocking calls", len(calls))


def test_a_write_that_is_being_drained_stays_whole(start):
    program = start(GCC, "blocking.c", "streaming", 100)
    for _ in range(30):
        assert "team of 2" in tools.run_inspector("-p", program.pid).stdout
    assert all(each["whole"] for each in program.records("whole"))


@pytest.mark.parametrize("linker", ["lld", "mold"])
def test_other_linkers(linker, start):
    program = start(GCC.but(flags=(f"-fuse-ld={linker}",)), "hangs.c", "critical_order")
    expected = why("-p", start(GCC, "hangs.c", "critical_order").pid)
    assert "Deadlock" in expected
    assert why("-p", program.pid) == expected
    assert why(program.core()) == expected


def without_privileges(*command):
    """Then the kernel's links to mapped files cannot be opened."""
    drops = ["setpriv", "--bounding-set=-sys_admin,-checkpoint_restore"] * (os.geteuid() == 0)
    return [*drops, *map(str, command)]


@pytest.mark.parametrize("build", BOTH, ids=str)
def test_libraries_that_are_deleted_or_replaced(build, launch, tmp_path):
    folder = tmp_path / "libraries"
    folder.mkdir()
    executable = shutil.copy(build.compile("hangs.c"), folder)
    for words in map(str.split, output_of("ldd", executable).splitlines()):
        if words[1] == "=>":
            shutil.copy(words[2], folder / words[0])
    environment = {**build.environment(), **PASSIVE, "LD_LIBRARY_PATH": str(folder)}
    program = launch(without_privileges(executable, "critical_order"), environment).await_ready()
    command = [INSPECT, "--all", "-p", str(program.stop().pid)]
    expected = output_of(*command)
    assert "Deadlock" in expected
    for path in folder.iterdir():
        path.unlink()
    shutil.copy(GCC.runtime_file(), folder / "libc.so.6")
    assert output_of(*command) == expected
    assert output_of(*without_privileges(*command)) == expected


def test_debug_information_that_is_compressed_with_zstd(launch, tmp_path):
    executable = tmp_path / "program"
    output_of("objcopy", "--compress-debug-sections=zstd", GCC.compile("hangs.c"), executable)
    program = launch([executable, "critical_order"], GCC.environment()).await_ready()
    done = tools.run_inspector("-p", program.pid)
    says_why = done.returncode == 1 and "compressed with zstd" in done.stdout
    assert says_why != ("hangs.c:" in done.stdout)


def test_a_library_that_comes_and_goes(start):
    program = start(GCC, "awkward.c", "loading")
    for report in tools.snapshots(program, 40):
        assert [thread["thread_num"] for thread in report["threads"]] == [0, 1]


UNSHARE = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]


@pytest.fixture
def contain(launch, tmp_path):
    """Runs a scenario in namespaces of its own, from a folder that is empty outside them."""
    if subprocess.run([*UNSHARE, "true"], capture_output=True).returncode != 0:
        pytest.skip("this system does not allow user namespaces")

    def contain(build, source, scenario):
        folder = tmp_path / "inside"
        folder.mkdir()
        # The first process of a namespace ignores signals, so that is the shell.
        script = 'mount -t tmpfs none "$0" && cp "$1" "$0/program" && "$0/program" "$2"; exit'
        command = [*UNSHARE, "sh", "-c", script, folder, build.compile(source), scenario]
        program = launch(command, {**build.environment(), **PASSIVE})
        wait_until(lambda: program.records("ready"), "the program")
        for _ in ("unshare", "sh"):
            children = Path(f"/proc/{program.pid}/task/{program.pid}/children")
            program.pid = int(children.read_text())
        program.settle()
        return program

    return contain


@pytest.mark.parametrize("build", BOTH, ids=str)
def test_a_process_in_a_container(build, contain, start):
    def findings(program):
        return why("-p", program.pid)

    expected = findings(start(build, "hangs.c", "mutex_order", **PASSIVE))
    assert "Deadlock" in expected and "hangs.c:" in expected
    assert findings(contain(build, "hangs.c", "mutex_order")) == expected


@pytest.mark.skipif(not kernel_writes_cores(), reason="gcore records no signal")
def test_a_signal_from_outside_the_container_is_no_crash(contain):
    program = contain(GCC, "hangs.c", "lock_order")
    os.kill(program.pid, signal.SIGABRT)
    report = tools.report_of("-e", GCC.compile("hangs.c"), program.await_core())
    assert [finding["kind"] for finding in report["findings"]] == ["deadlock"]


def test_a_deleted_library_whose_lines_are_out_of_reach(launch, tmp_path):
    library = Path(shutil.copy(shared_library("constructor.c", "gcc"), tmp_path))
    command = without_privileges("env", f"LD_PRELOAD={library}", "true")
    program = launch(command, GCC.environment()).await_ready()
    library.unlink()
    done = subprocess.run(
        without_privileges(INSPECT, "-p", program.pid), capture_output=True, text=True
    )
    assert done.returncode == 1 and f"{library} has been deleted" in done.stdout
    assert "team of 2" in done.stdout
    assert os.geteuid() != 0 or "constructor.c:" in tools.inspect("-p", program.pid)
