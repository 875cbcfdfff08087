"""The inspector and GDB, as users run them."""

import json
import subprocess

from .builds import INSPECT, PLUGIN

MARK = "=== next command"


def run_inspector(*words, **options):
    command = [INSPECT, *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def inspect(*words, status=0):
    done = run_inspector(*words)
    assert done.returncode == status, done.stdout[-3000:] + done.stderr
    return done.stdout + done.stderr


def report_of(*words, status=0):
    return json.loads(inspect("--json", *words, status=status))


def gdb(*commands, arguments=(), environment=None, plugin=PLUGIN, program="gdb"):
    """What each command has printed, errors included."""
    words = [program, "-q", "-nx", "-batch", "-iex", "set debuginfod enabled off"]
    words += ["-iex", "set print thread-events off", "-iex", "set breakpoint pending on"]
    words += ["-iex", f"source {plugin}"] if plugin else []
    for command in commands:
        words += ["-ex", f"echo {MARK}\\n", "-ex", command]
    done = subprocess.run(
        [*map(str, words), "-ex", f"echo {MARK}\\n", *map(str, arguments)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=environment,
        text=True,
        errors="backslashreplace",
        timeout=240,
    )
    outputs = done.stdout.split(MARK + "\n")[1:-1]
    assert len(outputs) == len(commands), done.stdout[-3000:]
    assert "Traceback" not in done.stdout and "Python Exception" not in done.stdout, done.stdout
    return outputs


def attached(program, *commands, **options):
    return gdb(*commands, arguments=["-p", program.pid], **options)


def on_core(program, core, *commands, **options):
    return gdb(*commands, arguments=[program.executable, core], **options)


def json_in(output):
    """GDB's own warnings may come first."""
    return json.loads(output.splitlines()[-1])


def findings(report, kind):
    return [finding for finding in report["findings"] if finding["kind"] == kind]


def thread_of(report, lwp):
    return next(thread for thread in report["threads"] if thread["lwp"] == lwp)
