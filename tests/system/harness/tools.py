"""The inspector and GDB, as users run them."""

import json
import os
import re
import subprocess
import time

import jsonschema

from .builds import INSPECT, PLUGIN, ROOT

MARK = "=== next command"


def run_inspector(*words, **options):
    command = [INSPECT, *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def inspect(*words, status=0):
    done = run_inspector(*words)
    assert done.returncode == status, done.stdout[-3000:] + done.stderr
    # Progress is shown only when the machine is slow.
    return done.stdout + re.sub(r"ompd-inspect: \d+ of \d+ read\n", "", done.stderr)


def report_of(*words, status=0):
    return json.loads(inspect("--json", *words, status=status))


def check_schema(report):
    """A key that the published schema does not list counts as a mistake too."""
    schema = (ROOT / "docs" / "report.schema.json").read_text()
    strict = schema.replace('"required"', '"additionalProperties":false,"required"')
    jsonschema.validate(report, json.loads(strict))


def gdb(*commands, arguments=(), environment=None, plugin=PLUGIN, debugger="gdb"):
    """What each command has printed, errors included."""
    words = [debugger, "-q", "-nx", "-batch", "-iex", "set debuginfod enabled off"]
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
        timeout=100,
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


def measure(command, **options):
    """Seconds and peak kilobytes. GNU time starts it, since a child inherits its parent's peak."""
    began = time.perf_counter()
    words = ["/usr/bin/time", "-f", "%M", *map(str, command)]
    done = subprocess.run(
        words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True, **options
    )
    return time.perf_counter() - began, int(done.stderr.split()[-1])


def snapshots(program, count):
    """Of a running process. One that is starting or ending may give none, or a partial one."""
    count *= int(os.environ.get("LIBOMPD_REPEAT", "1"))
    done = run_inspector("--json", "--watch", 0, "-p", ",".join([str(program.pid)] * count))
    assert done.returncode in (0, 1), done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def facts(report):
    """Without what depends on the host: the order and numbers of threads, and libc's names."""
    regions = {region["id"]: region for region in report["regions"]}
    tasks = {task["id"]: task for task in report["tasks"]}

    def region(number):
        found = regions.get(number)
        return found and {**found, "id": None, "parent": region(found["parent"])}

    def task(number):
        found = tasks.get(number)
        links = {key: task(found.get(key)) for key in ("generating", "scheduling")} if found else {}
        return found and {
            **found,
            **links,
            "id": None,
            "region": region(found["region"]),
            "depends_on": len(found["depends_on"]),
        }

    def thread(found):
        own = [frame for frame in found["backtrace"] if frame["file"]]
        wait = found["waits_for"] and {
            **found["waits_for"],
            "tasks": len(found["waits_for"]["tasks"]),
        }
        where = found["where"] and {**found["where"], "calls": None}
        links = {"region": region(found["region"]), "task": task(found["task"])}
        return {
            **found,
            **links,
            "number": None,
            "backtrace": own,
            "waits_for": wait,
            "where": where,
            "progress": None,
        }

    return {
        "process": report["process"],
        "runtimes": report["runtimes"],
        "threads": {each["lwp"]: thread(each) for each in report["threads"]},
        "tasks": sorted(json.dumps(task(number), sort_keys=True) for number in tasks),
        "findings": [
            (each["kind"], each["certainty"], sorted(each["threads"]))
            for each in report["findings"]
        ],
    }


def differences(first, second, path=()):
    if isinstance(first, dict) and isinstance(second, dict) and first.keys() == second.keys():
        keys = first
    elif isinstance(first, list) and isinstance(second, list) and len(first) == len(second):
        keys = range(len(first))
    else:
        return [(path, first, second)] if first != second else []
    return [each for key in keys for each in differences(first[key], second[key], (*path, key))]


def findings(report, kind):
    return [finding for finding in report["findings"] if finding["kind"] == kind]


def thread_of(report, lwp):
    return next(thread for thread in report["threads"] if thread["lwp"] == lwp)
