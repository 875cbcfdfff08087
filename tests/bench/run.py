"""Prints the side-by-side table of `make bench`. Arguments choose sections by name."""

import json
import re
import statistics
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import applications
import mpi_jobs
from harness import builds, symbols, tools
from harness.builds import BOTH, BUILD, CLANG, GCC, INSPECT, PLUGIN, ROOT, Build, output_of
from harness.programs import Program, wait_until

LLVM = builds.RUNTIMES / "llvm-ompd"
LLVM_PLUGIN = LLVM / "ompd" / "__init__.py"
# The only kind of process that LLVM's library can read.
SHARED = Build("clang", "libomp-conda-22", debug=True)
FIRST_USE = ["ompd init", "ompd parallel", "ompd icvs"]
VIEWS = "threads parallel icvs env tree tasks locks why json bt".split()
QUIET = {"OMP_WAIT_POLICY": "passive", "KMP_BLOCKTIME": "0", "OMP_STACKSIZE": "128K"}
DEEP = {**QUIET, "OMP_STACKSIZE": "64M"}
ROUNDS = 5


@contextmanager
def running(build, source, *arguments, variables=QUIET, command=None):
    with tempfile.TemporaryDirectory() as folder:
        command = command or [build.compile(source), *arguments]
        program = Program(command, {**build.environment(), **variables}, folder)
        try:
            yield program.await_ready()
        finally:
            program.close()


def row(what, ours, other="", ratio="", goal="", is_met=None):
    verdict = {None: "", True: "met", False: "MISSED"}[is_met]
    print(f"| {what} | {ours} | {other} | {ratio} | {goal} {verdict} |", flush=True)


def ms(seconds):
    return f"{seconds * 1000:.3g} ms" if seconds < 0.1 else f"{seconds * 1000:.0f} ms"


def faster(what, ours, other, goal):
    row(what, ms(ours), ms(other), f"{other / ours:.3g}x", f"{goal}x", other / ours >= goal)


def scales(what, small, large, is_ours=True):
    """Each is seconds, and perhaps kilobytes."""
    ratios = [big / little for little, big in zip(small, large)]
    sizes = [
        ms(each[0]) + "".join(f", {kb // 1024} MB" for kb in each[1:]) for each in (large, small)
    ]
    goal = ("at most 12x", max(ratios) <= 12) if is_ours else ()
    row(what, *sizes, ", ".join(f"{ratio:.1f}x" for ratio in ratios), *goal)


def median_of(measure, rounds=ROUNDS):
    return [statistics.median(column) for column in zip(*(measure() for _ in range(rounds)))]


def walk(program, table, **variables):
    return json.loads(
        output_of(BUILD / "tests" / "walk", str(program.pid), input=table, env=variables)
    )


def library():
    for what, source, arguments, variables in (
        ("3 teams of 4", "regions.c", ("nested", 3, 4), QUIET),
        ("256 threads", "regions.c", ("flat", 256), QUIET),
        ("16 teams of 16", "regions.c", ("nested", 16, 16), QUIET),
        ("tasks 1,000 deep", "tasks.c", ("deep", 1000), DEEP),
    ):
        with running(SHARED, source, *arguments, variables=variables) as program:
            table = symbols.for_any_library(program.stop(), SHARED.runtime_file().resolve())
            runs = [
                (walk(program, table), walk(program, table, LD_LIBRARY_PATH=LLVM))
                for _ in range(ROUNDS)
            ]
        ours, theirs = (
            {key: statistics.median(run[key] for run in side) for key in side[0]}
            for side in zip(*runs)
        )
        assert ours["tasks"] == theirs["tasks"] and ours["regions"] == theirs["regions"], runs[0]
        faster(f"Library, {what}: open and walk, against LLVM's", ours["first"], theirs["first"], 3)
        faster(f"Library, {what}: walk again", ours["again"], theirs["again"], 3)
        row(
            f"Library, {what}: reads in a walk",
            ours["reads"],
            theirs["reads"],
            f"{theirs['reads'] / ours['reads']:.1f}x",
        )


def discovery():
    def reads(*arguments, **options):
        with running(*arguments, **options) as program:
            return walk(program, symbols.for_our_library(program.stop()))["opening_reads"]

    for build in BOTH:
        large, small = (reads(build, "awkward.c", "large_heap", size) for size in (10, 0))
        row(
            f"Reads to find {build.kind}: 10 GB heap, against none",
            large,
            small,
            "",
            "equal",
            large == small,
        )
    modules = [builds.shared_library("module.c", compiler) for compiler in ("gcc", "clang")]
    python = [sys.executable, builds.PROGRAMS / "load_modules.py"]
    counts = (reads(GCC, None, command=python + modules[:count]) for count in (2, 1))
    row("Reads to open Python with two runtimes, against one", *counts)


def in_gdb(target, commands, plugin=PLUGIN, before=()):
    """The seconds that the commands take inside one GDB, which has attached or opened a core."""
    environment = {"PATH": "/usr/bin:/bin", "LD_LIBRARY_PATH": str(LLVM)}
    timed = [*before, "python import time; began = time.perf_counter()", *commands]
    outputs = tools.gdb(
        *timed,
        "python print(time.perf_counter() - began)",
        arguments=target,
        environment=environment,
        plugin=plugin,
    )
    assert "ompd parallel" not in commands or "Nesting Level" in "".join(outputs), outputs
    return [float(outputs[-1])]


def gdb():
    for size in (8, 256):
        with running(SHARED, "regions.c", "flat", size) as program:
            ours, theirs = (
                median_of(lambda: in_gdb(["-p", program.pid], FIRST_USE, plugin))[0]
                for plugin in (PLUGIN, LLVM_PLUGIN)
            )
        faster(
            f"GDB, {size} threads: init, parallel and icvs, against LLVM's plugin", ours, theirs, 10
        )
    commands = ["break healthy.c:work", "run", "delete", "stepi 300", "continue"]
    target = ["--args", GCC.compile("healthy.c"), "forks", "20"]
    loaded, bare = (
        median_of(lambda: in_gdb(target, commands, plugin))[0] for plugin in (PLUGIN, None)
    )
    row(
        "GDB: a run and 300 steps with the plugin loaded, against without",
        ms(loaded),
        ms(bare),
        f"{loaded / bare:.2f}x",
    )
    loading = median_of(lambda: in_gdb([], [f"source {PLUGIN}"], None))[0]
    row("GDB: loading the plugin", ms(loading))


def gdb_tree():
    """Each command is the first of its kind in a GDB of its own, once the plugin is in use."""
    scenes = [("regions.c", "flat", size, QUIET) for size in (8, 256, 4096)]
    for build in BOTH:
        for source, scenario, size, variables in scenes + [("tasks.c", "deep", 1000, DEEP)]:
            with running(build, source, scenario, size, variables=variables) as program:
                target = [program.executable, program.core()]
                ours, theirs = (
                    median_of(lambda: in_gdb(target, [command], before=["ompd env"]), 3)[0]
                    for command in ("ompd tree", "thread apply all bt")
                )
            what = f"GDB, {build.kind}, {scenario} {size:,}: tree, against thread apply all bt"
            faster(what, ours, theirs, 2)


def round_trips():
    for build in BOTH:
        for size in (8, 256):
            target = f"target remote | gdbserver - {build.compile('regions.c')} flat {size}"
            setup = ["set sysroot", target, "continue", "thread 1", "set debug remote 1"]
            environment = {**build.environment(), **QUIET, "BREAK_WHEN_SETTLED": "1"}
            outputs = tools.gdb(
                *setup,
                "ompd parallel",
                "ompd tree",
                arguments=[build.compile("regions.c")],
                environment=environment,
            )
            assert f"team of {size}" in outputs[-1]
            counts = [str(output.count("Sending packet")) for output in outputs[-2:]]
            row(
                f"gdbserver round trips, {build.kind}, {size} threads: parallel, then tree",
                ", ".join(counts),
            )


def inspector():
    with running(SHARED, "regions.c", "flat", 256) as program:
        core, executable = program.core(), program.executable
        debugger = ["gdb", "-q", "-nx", "-batch", executable, core, "-ex", f"source {LLVM_PLUGIN}"]
        debugger += [word for command in FIRST_USE for word in ("-ex", command)]
        environment = {"PATH": "/usr/bin:/bin", "LD_LIBRARY_PATH": str(LLVM)}
        ours, with_gdb, with_stack = (
            median_of(lambda: tools.measure(command, env=environment))[0]
            for command in (
                [INSPECT, core],
                debugger,
                ["eu-stack", "--core", core, "-e", executable],
            )
        )
    faster("Inspector, 256-thread core, against GDB with LLVM's plugin", ours, with_gdb, 10)
    faster("Inspector, 256-thread core, against eu-stack", ours, with_stack, 5)
    peaks = []
    for size in (10, 0):
        with running(GCC, "awkward.c", "large_heap", size) as program:
            peaks.append(tools.measure([INSPECT, program.core()])[1])
    row(
        "Inspector's memory: 10 GB sparse core, against a small one",
        *(f"{kb / 1024:.1f} MB" for kb in peaks),
        "",
        "no growth",
        peaks[0] < 1.1 * peaks[1],
    )


def pause():
    with running(CLANG, "kernels.c", "pauses", 256) as program:

        def longest(command):
            before = len(program.records("seconds"))
            output_of(*map(str, command), "-p", str(program.pid))
            time.sleep(0.1)
            return [
                max(
                    each["seconds"]
                    for each in wait_until(lambda: program.records("seconds")[before:], "a pause")
                )
            ]

        commands = [INSPECT], ["gdb", "-q", "-nx", "-batch", "-ex", "thread apply all bt"]
        ours, theirs = (median_of(lambda: longest(command))[0] for command in commands)
    faster(
        "Pause of a live process, 256 threads, against GDB's attach and backtraces",
        ours,
        theirs,
        10,
    )


def looks():
    for comparison in applications.comparisons():
        faster(*comparison)


def healthy():
    for name, seconds, findings in applications.default_looks(200):
        is_met = not (findings["deadlock"] or findings["stall"]) and findings["straggler"] <= 4
        found = ", ".join(f"{count} {kind}" for kind, count in findings.items()) or "no finding"
        row(f"200 default looks at {name}", ms(seconds), found, "", "at most 4 stragglers", is_met)


def watch():
    def steps_in(program, action):
        """The steps that the program makes in each second meanwhile."""
        first = program.records("steps")[-1]
        result = action()
        last = program.records("steps")[-1]
        return (last["steps"] - first["steps"]) / (last["seconds"] - first["seconds"]), result

    def watch_once(build, rounds):
        """The pace alone and under watch, and the early thread's share of time at the barrier."""
        with running(build, "paces.c", "lopsided", rounds, variables={}) as program:
            time.sleep(0.5)
            alone, _ = steps_in(program, lambda: time.sleep(5))
            watched, report = steps_in(
                program, lambda: tools.report_of("--watch", 15, "-p", program.pid)
            )
        early = report["observation"]["regions"][0]["members"][0]
        return alone, watched, early["at_barriers"] / (early["at_barriers"] + early["working"])

    for build in BOTH:
        slowdowns = []
        for rounds in (1_000_000, 100_000):
            alone, watched, shares = zip(*(watch_once(build, rounds) for _ in range(3)))
            slowdowns += [before / during - 1 for before, during in zip(alone, watched)]
            error = statistics.median(abs(share - 2 / 3) for share in shares)
            length = 1000 / statistics.median(alone)
            what = f"--watch 15 on {build.kind}, regions of {length:.1f} ms: error in a share"
            row(what, f"{error * 100:.1f} points", "", "", "5 points", error <= 0.05)
        slowdown = statistics.median(slowdowns)
        row(
            f"--watch on {build.kind}: slowdown", f"{slowdown:+.1%}", "", "", "2%", slowdown <= 0.02
        )


def large_looks():
    def one_look(*arguments, **options):
        with running(GCC, *arguments, **options) as program:
            return median_of(lambda: tools.measure([INSPECT, "--watch", 0, "-p", program.pid]), 3)

    small, large = (one_look("regions.c", "flat", size) for size in (410, 4096))
    scales("One look at 4,096 live threads, against a tenth", small, large)
    for compression in ("none", "zlib"):
        small, large = (
            one_look(None, command=[applications.with_dwarf(size, compression), "lock_order"])
            for size in (50, 500)
        )
        scales(f"500 MB of DWARF, compression {compression}, against a tenth", small, large)


def measure_views(build, source, arguments, variables, views):
    with running(build, source, *arguments, variables=variables) as program:
        core = program.core()
        found = {
            f"inspector {' '.join(words)}".strip(): median_of(
                lambda: tools.measure([INSPECT, *words, core]), 3
            )
            for words in ([], ["--json"], ["--dot"])
        }
        # Each command starts from a fresh snapshot, and with GDB's own frames forgotten.
        fresh = "python gdb.invalidate_cached_frames(); began = time.perf_counter(); "
        fresh += "sys.modules['ompd.session']._forget_stop(None)"
        commands = ["python import sys, time", "thread 2", "ompd parallel"]
        timed = [f"ompd {view}" for view in views] + ["thread apply all bt -1"] * ("bt" in views)
        commands += [
            each
            for command in timed
            for each in (fresh, command, "python print(time.perf_counter() - began)")
        ]
        outputs = tools.on_core(program, core, *commands)
        return found | {command: [float(text)] for command, text in zip(timed, outputs[5::3])}


def scaling():
    for build in BOTH:
        for what, source, scenario, sizes, variables, views in (
            ("threads", "regions.c", "flat", (410, 4096), QUIET, VIEWS),
            ("tasks deep", "tasks.c", "deep", (1000, 10000), DEEP, VIEWS),
            ("levels of regions", "regions.c", "deep", (500, 5000), QUIET, ["parallel"]),
            ("blocked tasks", "pending.c", "chain", (10000, 100000), QUIET, ["tasks", "json"]),
        ):
            small, large = (
                measure_views(build, source, (scenario, size), variables, views) for size in sizes
            )
            for command in small:
                label = f"{build.kind}, {sizes[1]:,} {what}, against a tenth: {command}"
                scales(
                    label, small[command], large[command], command.startswith(("inspector", "ompd"))
                )


def merge():
    report = json.loads((ROOT / "tests/system/reports/schema-1.json").read_text())
    results = []
    for count in (10000, 100000):
        with tempfile.NamedTemporaryFile("w") as file:
            for rank in range(count):
                print(
                    json.dumps({**report, "process": {**report["process"], "rank": rank}}),
                    file=file,
                    flush=True,
                )
            results.append(median_of(lambda: tools.measure([INSPECT, "merge", file.name]), 3))
    scales("Merge of 100,000 reports, against a tenth", *results)


def blame():
    for application in (mpi_jobs.lammps, mpi_jobs.quantum_espresso):
        for what, right, tries in mpi_jobs.count_right_answers(application):
            name = application.__name__
            row(f"{name} on 4 ranks, {what}", f"{right} of {tries}", "", "", "all", right == tries)


def ranks():
    for what, ours, other in mpi_jobs.time_looks(32):
        faster(f"32 ranks of LAMMPS, {what}, against eu-stack on each", ours, other, 10)


def agent():
    for build in (each.but(optimize="-O2") for each in BOTH):
        for kernel in ("loop", "tasks", "region", "barrier", "task", "critical", "set_lock"):

            def seconds(variant):
                output = output_of(build.compile("kernels.c"), kernel, env=variant.environment())
                return float(re.search(r'"seconds":([^}]+)', output)[1])

            ours, bare = map(
                min, zip(*((seconds(build.but(agent=True)), seconds(build)) for _ in range(ROUNDS)))
            )
            what = f"Agent on {build.kind}, against none: {kernel}"
            if kernel in ("loop", "tasks"):
                row(
                    f"{what} kernel",
                    f"{ours * 1e6:.2f} µs",
                    f"{bare * 1e6:.2f} µs",
                    f"{ours / bare - 1:+.1%}",
                    "at most 5%",
                    ours < 1.05 * bare,
                )
            else:
                row(
                    f"{what}, empty",
                    f"{ours * 1e9:.0f} ns",
                    f"{bare * 1e9:.0f} ns",
                    f"{(ours - bare) * 1e9:+.0f} ns",
                )


def run():
    def compare(what, command, goal=None):
        def seconds(*prefix):
            began = time.perf_counter()
            output_of(*prefix, *command, env=GCC.environment())
            return time.perf_counter() - began

        for options in ([], ["--stall", "10"]) if goal else ([],):
            pairs = [(seconds(INSPECT, "run", *options), seconds()) for _ in range(ROUNDS)]
            ours, bare = map(min, zip(*pairs))
            verdict = (f"at most {goal:.0%}", ours <= bare * (1 + goal)) if goal else ()
            title = " ".join(["run", *options]) + f", against none: {what}"
            row(title, ms(ours), ms(bare), f"{ours / bare - 1:+.1%}", *verdict)

    kernels = GCC.but(optimize="-O2").compile("kernels.c")
    compare("3 s of tasks", [kernels, "long_job"], 0.01)
    compare("a program that ends at once", ["true"])
    compare("a script of 500 commands", ["sh", "-c", "for i in $(seq 500); do /bin/true; done"])


def main():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{model and model[1]}, {output_of('nproc').strip()} cores\n")
    print("| What | Ours | Other | Ratio | Goal |\n|---|--:|--:|--:|---|")
    sections = [library, discovery, gdb, round_trips, inspector, pause, looks, large_looks]
    sections += [healthy, watch, gdb_tree, scaling, merge, blame, ranks, agent, run]
    for section in sections:
        if section.__name__ in sys.argv[1:] or not sys.argv[1:]:
            section()


main()
