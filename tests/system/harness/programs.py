"""Runs a test program until it is ready, and takes its core."""

import json
import os
import resource
import signal
import subprocess
import time
from pathlib import Path

from .builds import output_of

PATIENCE_SECONDS = 30
SPIN_NANOSECONDS = 2_000_000


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.002)
    return result


def kernel_writes_cores():
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    unlimited = resource.getrlimit(resource.RLIMIT_CORE)[1] == resource.RLIM_INFINITY
    return unlimited and pattern.startswith("core") and "/" not in pattern


def allow_cores():
    resource.setrlimit(resource.RLIMIT_CORE, (resource.getrlimit(resource.RLIMIT_CORE)[1],) * 2)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)


def read_records(path):
    lines = Path(path).read_text().splitlines(keepends=True)
    return [json.loads(line) for line in lines if line.startswith("{") and line.endswith("\n")]


class Program:
    """A process group that we have started, and that `close` ends."""

    def __init__(self, command, environment, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.command = [str(word) for word in command]
        self.executable = self.command[0]
        with open(self.folder / "records", "a") as records:
            self.process = subprocess.Popen(
                self.command,
                env=environment,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=records,
                start_new_session=True,
                preexec_fn=allow_cores,
            )
        self.pid = self.process.pid

    def records(self, key=None):
        found = read_records(self.folder / "records")
        return [record for record in found if key is None or key in record]

    def lwps(self):
        return sorted(int(name) for name in os.listdir(f"/proc/{self.pid}/task"))

    def _thread_file(self, lwp, name):
        try:
            return Path(f"/proc/{self.pid}/task/{lwp}/{name}").read_text(errors="replace")
        except OSError:
            return None

    def state_of(self, lwp):
        return (self._thread_file(lwp, "stat") or ") X").rpartition(")")[2].split()[0]

    def _run_time(self, lwp):
        return int((self._thread_file(lwp, "schedstat") or "0").split()[0])

    def await_ready(self, count=1, settle=True):
        def is_ready():
            assert self.process.poll() is None, f"{self.command} has ended"
            return self.records("ready")[count - 1 :]

        self.pid = wait_until(is_ready, self.command)[0]["ready"]
        if settle:
            self.settle()
        return self

    def settle(self):
        """Each thread is asleep, or has had time to get from its last record to its wait."""
        before = None
        while before != (now := (len(self.records()), self.lwps())):
            before = now
            start = {lwp: self._run_time(lwp) for lwp in now[1]}
            for lwp in start:
                wait_until(
                    lambda: (
                        self.state_of(lwp) in "SXZ"
                        or self._run_time(lwp) - start[lwp] > SPIN_NANOSECONDS
                    ),
                    "a thread to settle",
                )

    def stop(self):
        os.kill(self.pid, signal.SIGSTOP)
        wait_until(lambda: all(self.state_of(lwp) in "TXZ" for lwp in self.lwps()), "a stop")
        return self

    def resume(self):
        os.kill(self.pid, signal.SIGCONT)

    def gcore(self):
        path = self.folder / "gcore"
        output_of("gdb", "-q", "-nx", "-batch", "-p", str(self.pid), "-ex", f"gcore {path}")
        return path

    def core(self):
        """Ends the process. Where a daemon collects the kernel's cores, gcore writes it."""
        if not kernel_writes_cores():
            return self.gcore()
        os.kill(self.pid, signal.SIGQUIT)
        self.resume()
        return self.await_core()

    def await_core(self):
        wait_until(lambda: self.state_of(self.pid) in "XZ" and self.thread_count() <= 1, "the core")
        return next(self.folder.glob("core*"))

    def thread_count(self):
        try:
            return len(self.lwps())
        except OSError:
            return 0

    def close(self):
        if self.process.returncode is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
