"""The commands, as people type them."""

import re
import shutil

import pytest
from harness import builds, tools
from harness.builds import BOTH, CLANG, GCC, LIBRARY, PROGRAMS
from harness.debuggers import every_gdb, old_gdbs_too

VIEWS = "why threads parallel tree tasks locks loops icvs env bt".split()
COMMANDS = VIEWS + "init json graph up down step catch agent locals print thread taskframes".split()
both_runtimes = pytest.mark.parametrize("build", BOTH, ids=str)


def line_of(comment):
    lines = (PROGRAMS / "stepping.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if f"/* {comment} */" in line)


def debug(build, scenario, *commands, gdb="gdb"):
    arguments = ["--args", build.compile("stepping.c"), *scenario.split()]
    return tools.gdb(*commands, arguments=arguments, environment=build.environment(), debugger=gdb)


def teams(output):
    return re.findall(r"Nesting Level (\d+): Team Size: (\d+)", output)


@old_gdbs_too
@both_runtimes
def test_every_view_leaves_the_selection_alone(build, gdb, start):
    program = start(build, "regions.c", "nested").stop()
    where = "python print(gdb.selected_thread().num, gdb.selected_frame())"
    commands = [each for view in VIEWS + ["json"] for each in (f"ompd {view}", where)]
    outputs = tools.attached(program, "thread 4", "frame 2", where, *commands, debugger=gdb)
    assert outputs[2].startswith("4 ") and set(outputs[4::2]) == {outputs[2]}
    views = dict(zip(VIEWS, outputs[3::2]))
    assert teams(views["parallel"]) == [("2", "3"), ("1", "2"), ("0", "1")]
    assert len(re.findall(r"\d of 3 +2 +working", views["threads"])) == 6
    assert re.search(r"regions.c:\d+~?: level 2, 2 teams of 3", views["tree"])
    assert re.search(r"^levels-var +parallel +2$", views["icvs"], re.M)
    assert "OMP_DYNAMIC=false" in views["env"] and "main at record.c" in views["bt"]


@every_gdb
def test_help_completion_and_usage(gdb):
    listing, completions, words, usage, unknown = tools.gdb(
        "help ompd",
        "complete ompd ",
        "complete ompd catch pa",
        "ompd bt sideways",
        "ompd what",
        debugger=gdb,
    )
    assert sorted(completions.split()[1::2]) == sorted(COMMANDS)
    assert all(f"ompd {name} -- " in listing for name in COMMANDS)
    assert words == "ompd catch parallel\n" and usage.startswith("Usage: ompd bt")
    assert "help ompd" in unknown


def test_one_line_when_there_is_nothing_to_show(start, launch):
    def messages(outputs):
        assert all(len(output.splitlines()) == 1 for output in outputs), outputs
        return " ".join(set(outputs))

    commands = [f"ompd {view}" for view in VIEWS + ["up"]]
    assert messages(tools.gdb(*commands)).startswith("There is no process")
    outputs = tools.gdb(
        "catch syscall exit_group", "run", *commands, arguments=[shutil.which("true")]
    )
    assert "no OpenMP runtime" in messages(outputs[2:])
    program = start(CLANG, "regions.c", "not_started")
    assert "has not started yet" in messages(tools.attached(program, *commands))
    outputs = debug(GCC, "visits", "starti", *commands)
    assert "no OpenMP runtime" in messages(outputs[1:])


@every_gdb
@both_runtimes
def test_run_and_run_again(build, gdb):
    commands = ["break visit", "run", "ompd parallel", "delete", "continue", "ompd parallel"]
    outputs = debug(build, "visits", *commands, *commands[:3], gdb=gdb)
    assert teams(outputs[2]) == teams(outputs[8]) == [("1", "4"), ("0", "1")]
    assert outputs[5].startswith("There is no process")


@both_runtimes
def test_init_starts_the_program(build):
    commands = ["ompd init", "break visit", "continue", "ompd init", "ompd parallel", "delete 3"]
    outputs = debug(build, "visits", *commands, "continue")
    assert "main (" in outputs[0] and "Loaded OMPD lib successfully!" in outputs[0]
    assert outputs[3].count("\n") == 1 and teams(outputs[4])[0] == ("1", "4")
    assert "exited normally" in outputs[6]


@both_runtimes
def test_taskframes(build):
    commands = [f"break stepping.c:{line_of('in task')}", "run", "ompd taskframes"]
    assert "under the agent" in debug(build, "steps", *commands)[-1]
    output = debug(build, "steps", "ompd agent on", *commands)[-1]
    rows = [[int(word, 16) for word in line.split()] for line in output.splitlines()]
    pointers = [row[0] for row in rows if len(row) == 1]
    (entered, left), (_, outer_left) = [row for row in rows if len(row) == 2][:2]
    assert not entered and pointers[0] <= left <= outer_left < pointers[-1]


@both_runtimes
def test_after_a_fork(build):
    outputs = debug(
        build, "forks", "set follow-fork-mode child", "break visit", "run", "ompd parallel"
    )
    assert teams(outputs[3]) == [("1", "3"), ("0", "1")]


@every_gdb
def test_several_inferiors(gdb, start):
    first, second = start(CLANG, "regions.c", "flat", 5), start(GCC, "regions.c", "nested")
    outputs = tools.attached(
        first,
        *["ompd parallel", "add-inferior", "inferior 2", f"attach {second.pid}", "ompd parallel"],
        *["ompd threads", "inferior 1", "ompd parallel", "ompd threads"],
        debugger=gdb,
    )
    assert teams(outputs[0]) == teams(outputs[7]) == [("1", "5"), ("0", "1")]
    assert teams(outputs[4])[0] == ("2", "3")
    assert (outputs[5].count("working"), outputs[8].count("working")) == (6, 5)


def test_a_library_that_the_target_names_is_loaded_only_on_request(start, tmp_path):
    for name in ("libompd.so", "libompd-agent.so"):
        shutil.copy(LIBRARY.with_name(name), tmp_path)
    program = start(GCC, "regions.c", "flat", LD_PRELOAD=str(tmp_path / "libompd-agent.so"))
    is_loaded = f"python print('{tmp_path}/libompd.so' in open('/proc/self/maps').read())"
    outputs = tools.attached(
        program,
        *["ompd init", "ompd parallel", is_loaded, "ompd init --from-target", "ompd parallel"],
        *[is_loaded, "ompd init /no/such.so", f"ompd init {builds.AGENT}", "ompd parallel"],
    )
    assert (outputs[2], outputs[5]) == ("False\n", "True\n")
    assert "No such file" in outputs[6] and "not an OMPD library" in outputs[7]
    assert teams(outputs[1]) == teams(outputs[4]) == teams(outputs[8]) == [("1", "4"), ("0", "1")]


@both_runtimes
def test_python_objects(build, start, tmp_path):
    program = start(build, "tasks.c", "undeferred_in_nested")
    (tmp_path / "script.py").write_text(
        "import ompd\n"
        "thread = ompd.threads()[-1]\n"
        "task, kinds = thread.task, []\n"
        "while task:\n"
        "    kinds.append((task.kind, task.parallel.level))\n"
        "    task = task.generating\n"
        "print(kinds, thread.parallel.threads[thread.thread_num] is thread)\n"
        "print(thread.task.generating.children == [thread.task], thread.task.entry.file)\n"
        "print(thread.inferior_thread.num, ompd.current_thread().parallel.enclosing.team_size)\n"
    )
    kinds = [("explicit", 2), ("explicit", 2), ("implicit", 2), ("implicit", 1), ("initial", 0)]
    output = tools.attached(program, f"source {tmp_path}/script.py")[0]
    assert output == f"{kinds} True\nTrue {PROGRAMS}/tasks.c\n4 2\n"


@old_gdbs_too
@both_runtimes
def test_logical_backtraces(build, gdb, start):
    program = start(build, "regions.c", "nested")
    worker = next(
        each for each in program.records("level")[::-1] if each["level"] == 2 and each["thread_num"]
    )
    select = "python {t.ptid[1]: t for t in gdb.selected_inferior().threads()}"
    select += f"[{worker['lwp']}].switch()"
    commands = [select, "ompd bt on", "bt", "ompd bt on continued", "bt", "ompd bt off", "bt"]
    own, continued, plain = tools.attached(program, *commands, debugger=gdb)[2::2]
    assert own.count("parallel region in nested()") == 1 and " main " not in own
    assert continued.count("parallel region in nested()") == 2
    assert " main " in continued.splitlines()[-1]
    assert build.kind not in own + continued and "clone" not in own + continued
    assert build.kind in plain and "parallel region" not in plain


@both_runtimes
def test_a_generating_task_that_is_gone(build, start):
    for scenario, fate in (("orphan", "has ended"), ("deferred", "has moved on")):
        program = start(build, "tasks.c", scenario)
        traces = "".join(tools.attached(program, "thread apply all ompd bt"))
        assert re.search(rf"\[generated by .* {fate}\]", traces)


@every_gdb
@both_runtimes
def test_the_logical_parents_variables(build, gdb):
    commands = ["break visit if $omp_thread_num() == 3 && $omp_level() == 1", "run", "print number"]
    commands += ["ompd up 2", "print table", "print round", "ompd down 2", "print number"]
    outputs = debug(build, "visits", *commands, "ompd down", gdb=gdb)
    assert outputs[2].endswith("= 3\n") and outputs[7].endswith("= 3\n")
    assert "{11, 22, 33}" in outputs[4] and outputs[5].endswith("= 40\n")
    assert "innermost" in outputs[8]


@old_gdbs_too
@pytest.mark.parametrize("threads", [1, 3])
@both_runtimes
def test_step(build, threads, gdb):
    steps = [
        "ompd step",
        "python print(gdb.newest_frame().find_sal().line, gdb.solib_name(gdb.newest_frame().pc()))",
    ] * 12
    commands = ["ompd agent on", f"break stepping.c:{line_of('before')}", "run"]
    stops = [
        output.split()
        for output in debug(build, f"steps {threads}", *commands, *steps, gdb=gdb)[4::2]
    ]
    wanted = [line_of(name) for name in ("region begins", "in task", "after task", "after")]
    stops = stops[: stops.index([str(wanted[-1]), "None"]) + 1]
    assert {library for _, library in stops} == {"None"}
    assert [int(line) for line, _ in stops if int(line) in wanted] == wanted


@both_runtimes
def test_catch(build):
    commands = ["ompd agent on", "ompd catch parallel", "run", "ompd parallel", "continue"]
    outputs = debug(build, "visits", *commands, "ompd parallel", "continue", "ompd agent off")
    assert "ompd_bp_parallel_begin" in outputs[2] and "ompd_bp_parallel_end" in outputs[4]
    assert teams(outputs[3])[0] == ("1", "4")
    assert "exited normally" in outputs[6] and "is off" in outputs[7]


@both_runtimes
def test_without_events_the_remedy_is_named(build):
    outputs = debug(build, "visits", "break visit", "run", "ompd catch task", "ompd step")
    assert all("ompd agent on" in output for output in outputs[2:])


@both_runtimes
def test_over_gdbserver(build):
    command = f"target remote | gdbserver - {build.compile('stepping.c')} visits"
    outputs = debug(build, "visits", "set sysroot", command, "break visit", "continue", "ompd tree")
    assert "level 1, team of 4" in outputs[4]
