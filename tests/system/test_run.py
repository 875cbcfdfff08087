"""`ompd-inspect run`, and --check."""

import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import tools
from harness.builds import BOTH, GCC, INSPECT, Build, output_of
from harness.programs import wait_until

MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]


def execute(*command, build=GCC, **variables):
    environment = {**build.environment(), "OMP_WAIT_POLICY": "passive", **variables}
    words = [str(word) for word in command]
    return subprocess.run(words, capture_output=True, text=True, env=environment, timeout=60)


def run(*words, **options):
    return execute(INSPECT, "run", *words, **options)


def outcome(done):
    return done.returncode, done.stdout, done.stderr


def reports_in(text):
    return [json.loads(line) for line in text.splitlines() if line.startswith("{")]


def kinds(report):
    return [finding["kind"] for finding in report["findings"]]


def tracer_of(pid):
    return int(Path(f"/proc/{pid}/status").read_text().split("TracerPid:")[1].split()[0])


@pytest.fixture
def waiting():
    """Starts a healthy program that goes on until its input ends."""
    started = []

    def waiting(*options):
        program = [GCC.compile("unwatched.c"), "works_until_told"]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        started.append(subprocess.Popen([INSPECT, "run", *options, *program], text=True, **pipes))
        assert json.loads(started[-1].stdout.readline())["ready"] == started[-1].pid
        wait_until(lambda: len(os.listdir(f"/proc/{started[-1].pid}/task")) == 2, "the team")
        return started[-1]

    yield waiting
    for process in started:
        process.kill()
        process.wait()


@pytest.mark.parametrize(
    "scenario",
    ["timed_waits", "long_transfers", "job_control", "exec_from_worker", "harmless_faults"],
)
def test_healthy_programs_behave_the_same(scenario):
    command = [GCC.compile("unwatched.c"), scenario]
    alone = execute(*command)
    assert alone.stdout
    assert outcome(run("--", *command)) == outcome(alone)
    assert outcome(run("--stall", "4", "--", *command)) == outcome(alone)


def test_a_pool_may_end_its_own_workers():
    script = "import multiprocessing as m\nwith m.Pool(2) as p: print(p.map(abs, [-1, -2]))"
    assert outcome(run(sys.executable, "-c", script)) == (0, "[1, 2]\n", "")


def test_the_leak_checker_still_works():
    program = Build("gcc", "libgomp", flags=("-fsanitize=address",)).compile("unwatched.c")
    assert outcome(run(program, "job_control")) == outcome(execute(program, "job_control"))


def test_the_terminal_is_the_programs():
    pid, terminal = pty.fork()
    if pid == 0:
        script = "read a </dev/tty; echo $a$a; exec sleep 60"
        os.execv(INSPECT, [INSPECT, "run", "sh", "-c", script])
    os.write(terminal, b"x\n")
    seen = b""
    while b"xx" not in seen:
        seen += os.read(terminal, 100)
    os.write(terminal, b"\x1c" if signal.getsignal(signal.SIGINT) == signal.SIG_IGN else b"\x03")
    status = os.waitpid(pid, 0)[1]
    os.close(terminal)
    assert os.WTERMSIG(status) in (signal.SIGINT, signal.SIGQUIT)


def test_the_program_outlives_its_watcher(waiting):
    process = waiting()
    assert "--signal" in tools.inspect("-p", process.pid, status=2)
    os.kill(tracer_of(process.pid), signal.SIGKILL)
    wait_until(lambda: tracer_of(process.pid) == 0, "the watcher to end")
    assert process.communicate("") == ("", "") and process.returncode == 0


@pytest.mark.parametrize("build", BOTH, ids=str)
@pytest.mark.parametrize("handler", [(0,), (1, 0), (1, 5), (2,), (3,), (4,)], ids=str)
def test_one_report_of_the_first_fault(build, handler):
    command = [build.compile("unwatched.c"), "handled_crash", *handler]
    done = run("--json", *command, build=build)
    assert done.returncode == execute(*command, build=build).returncode
    (report,), truth = reports_in(done.stderr), reports_in(done.stdout)[-1]
    assert tools.findings(report, "crash")[0]["threads"] == [truth["lwp"]]
    assert tools.thread_of(report, truth["lwp"])["backtrace"][0]["line"] == truth["line"]
    assert "SIGSEGV" in report["findings"][0]["message"]


def test_a_crash_among_descendants_is_reported_once(tmp_path):
    crash = f"timeout 60 {GCC.compile('unwatched.c')} handled_crash"
    done = run("-o", tmp_path / "a.txt", "sh", "-c", f"{crash}; {crash}; exit 4")
    assert done.returncode == 4
    assert sorted(os.listdir(tmp_path)) == ["a-2.txt", "a.txt"]
    assert "has crashed" in (tmp_path / "a.txt").read_text()


def test_the_first_process_of_a_container_dies_of_its_fault():
    container = ["unshare", "--map-root-user", "--pid", "--kill-child", "--mount-proc"]
    crash = [GCC.compile("unwatched.c"), "handled_crash"]
    done = execute(*container, INSPECT, "run", "--json", *crash)
    assert done.returncode == -signal.SIGSEGV
    assert [kinds(report) for report in reports_in(done.stderr)] == [["crash"]]


def test_one_rank_crashes(tmp_path):
    program = Build("mpicc", "libgomp").compile("job.c")
    words = [INSPECT, "run", "--json", "-o", tmp_path / "rank%r.json", program]
    done = execute(*MPIRUN, "-n", "2", *words, "one_crashing_rank", 1)
    assert done.returncode == 128 + signal.SIGSEGV
    saved = {path.name: kinds(json.loads(path.read_text())) for path in tmp_path.iterdir()}
    assert saved.pop("rank1.json") == ["crash"]
    assert set(saved) <= {"rank0.json"} and "crash" not in saved.get("rank0.json", [])
    tools.inspect("--check", tmp_path / "rank1.json", status=3)
    tools.inspect("merge", "--check", *tmp_path.iterdir(), status=3)


@pytest.mark.parametrize("build", BOTH, ids=str)
def test_a_deadlock_is_ended_after_the_stall(build):
    script = f"{build.compile('hangs.c')} critical_order; true"
    done = run("--stall", "300ms", "--json", "sh", "-c", script, build=build)
    assert done.returncode == -signal.SIGTERM
    assert kinds(reports_in(done.stderr)[-1]) == ["deadlock"]


def test_a_stall_that_may_pass_ends_nothing():
    command = [INSPECT, "run", "--stall", "0.3", GCC.compile("stalls.c"), "straggler"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        assert b"has not advanced" in process.stderr.readline()
        process.send_signal(signal.SIGTERM)
        rest = process.stderr.read()
    assert b"at SIGTERM" in rest and b"ending the program" not in rest


def test_a_timeout_never_passes_for_success():
    script = "trap 'echo tidy; exit 0' TERM; while :; do sleep 1; done"
    done = run("--timeout", "1", "sh", "-c", script)
    assert done.returncode < 0 and "--timeout" in done.stderr


def test_reports_on_request_and_at_sigterm(waiting):
    process = waiting("--json", "--signal", "USR2")
    for number in (signal.SIGUSR2, signal.SIGTERM):
        process.send_signal(number)
        assert len(json.loads(process.stderr.readline())["threads"]) == 2
    assert process.wait() == -signal.SIGTERM


@pytest.mark.parametrize(
    "words, status, cause",
    [
        ([], 2, "name the program"),
        (["--stall", "soon", "true"], 2, "not a time"),
        (["--signal", "KILL", "true"], 2, "not a signal"),
        (["-o", "/no/such/file", "true"], 2, "no folder"),
        (["-o", "%x", "true"], 2, "only %r"),
        (["no-such-program"], 127, "No such file"),
    ],
)
def test_mistakes(words, status, cause):
    assert cause in tools.inspect("run", *words, status=status)


def test_check_and_lists_of_views(start):
    healthy, hung = start(GCC, "regions.c", "flat", 2), start(GCC, "hangs.c", "critical_order")
    tools.inspect("--check", "-p", healthy.pid)
    tools.inspect("--check", "-p", healthy.pid, hung.pid, status=3)
    core = hung.core()
    tools.inspect("--check", core, status=3)
    views = [output_of(INSPECT, "--show", view, core) for view in ("why", "env", "locks")]
    assert tools.inspect("--show", "why,env,locks", core) == "\n".join(views)
    assert f"-p {healthy.pid}" in tools.inspect(healthy.pid, status=2)
