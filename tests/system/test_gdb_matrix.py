"""The GDB commands beside what only the matrix has: other GDBs, and LLVM's plugin."""

import re
import subprocess

import pytest
from harness import tools
from harness.builds import BOTH, PLUGIN, RUNTIMES, Build
from harness.debuggers import NEWEST, TOO_OLD
from harness.editors import Adapter

LLVM = RUNTIMES / "llvm-ompd"


def test_an_old_gdb_is_told_in_one_line():
    words = [TOO_OLD, "-q", "-nx", "-batch", "-ex", f"source {PLUGIN}"]
    done = subprocess.run(words, capture_output=True, text=True)
    assert re.fullmatch(r"The ompd commands need GDB 10 .* this is GDB 9\..*\n", done.stderr)


@pytest.mark.parametrize("build", BOTH, ids=str)
def test_logical_backtraces_over_dap(build):
    with Adapter(NEWEST, "ompd bt on continued") as adapter:
        adapter.ask("initialize")
        adapter.send("launch", program=str(build.compile("stepping.c")), args=["visits"])
        worker = {"name": "visit", "condition": "number == 3"}
        adapter.ask("setFunctionBreakpoints", breakpoints=[worker])
        adapter.send("configurationDone")
        thread = adapter.await_message(event="stopped")["body"]["threadId"]
        frames = adapter.ask("stackTrace", threadId=thread)["stackFrames"]
        scope = adapter.ask("scopes", frameId=frames[3]["id"])["scopes"][0]
        found = adapter.ask("variables", variablesReference=scope["variablesReference"])
    names = "; ".join(frame["name"].partition(" at ")[0] for frame in frames)
    assert names == "visit; parallel region in visits(); [forked by thread 1]; visits; main"
    assert {each["name"]: each["value"] for each in found["variables"]}["round"] == "40"


def test_one_script_gives_the_same_facts_under_both_plugins():
    build = Build("clang", "libomp-conda-22", debug=True)
    environment = build.environment()
    environment["LD_LIBRARY_PATH"] += f":{LLVM}"
    script = ["ompd init", "break visit if number == 3", "continue", "ompd threads"]
    script += ["ompd parallel", "ompd icvs", "ompd taskframes", "ompd bt on", "bt"]
    script += ["ompd bt on continued", "bt", "ompd bt off", "bt", "delete 3"]
    script += ["set scheduler-locking step", "ompd step", "frame"]

    def facts(plugin):
        arguments = ["--args", build.compile("stepping.c"), "visits"]
        outputs = tools.gdb(*script, arguments=arguments, environment=environment, plugin=plugin)
        said = dict(zip(script, outputs))
        wanted = "levels-var active-levels-var team-size-var thread-num-var max-active-levels-var"
        icvs = dict(re.findall(r"^(\S+) +\w+ +(\S+)$", said["ompd icvs"], re.M))
        return {
            "loaded": "Loaded OMPD lib successfully!" in said["ompd init"],
            "breakpoint": outputs[1].split()[1],
            "teams": re.findall(r"Nesting Level ([1-9]): Team Size: (\d)", said["ompd parallel"]),
            "directives": set(re.findall(r"stepping.c *:(\d+)", said["ompd parallel"])),
            "icvs": [icvs[name] for name in wanted.split()],
            # LLVM's plugin has a stray pointer of its own where the exit frame should be.
            # Any thread may run the task, so only the place in a page of its stack is the same.
            "task frames": re.findall(r"^0x\w+(\w{3})\b", said["ompd taskframes"], re.M),
            "confirmations": [
                re.findall(r"^\w+abled .*", said[command], re.M)
                for command in ("ompd bt on", "ompd bt on continued", "ompd bt off")
            ],
            "thread 4 works": bool(re.search(r"^(Thread|\*) 4 .*work", said["ompd threads"], re.M)),
            "step": re.findall(r"stepping.c:(\d+)", said["frame"]),
            "runtime frames": ["__kmp" in outputs[index] for index in (8, 10, 12)],
        }

    ours = facts(PLUGIN)
    assert ours == facts(LLVM / "ompd" / "__init__.py")
    assert ours["loaded"] and ours["teams"] == [("1", "4")] and len(ours["task frames"]) > 5
