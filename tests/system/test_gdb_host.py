"""What the GDB plugin tells the library: frames, threads, modules and names."""

import ast
import json
import re
import shutil
from pathlib import Path

import pytest
from harness import builds, tools
from harness.builds import BOTH, CLANG, GCC, PLUGIN
from harness.debuggers import every_gdb, old_gdbs_too
from harness.programs import wait_until

# Calls the callbacks as the library does, through the table.
PRELUDE = """
import ctypes, json
from ompd import native, session
host = session.current().host
table = host.table

def facts_of(lwp):
    facts = native.ThreadFacts()
    table.describe_thread(None, lwp, facts)
    return facts

def frames_of(lwp):
    pointer = ctypes.c_void_p()
    count = table.frames(None, lwp, pointer)
    return list(native.FRAME.iter_unpack(ctypes.string_at(pointer, count * native.FRAME.size)))
"""
COMPARE_WITH_GDB = """
ours = {lwp: frames_of(lwp) for lwp in host.threads}
wrong, compared, by_gdb = [], 0, 0
for lwp, frames in ours.items():
    by_gdb += host.stacks[lwp]._layouts.count(None)
    host.threads[lwp].switch()
    frame, physical = gdb.newest_frame(), []
    while frame:
        if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
            physical.append(frame)
        frame = frame.older()
    if facts_of(lwp).stack_is_cut or len(physical) != len(frames):
        wrong.append((lwp, len(physical), len(frames)))
    for index, (frame, found) in enumerate(zip(physical, frames)):
        values, word = list(found[:2]), ctypes.c_uint64()
        for number in (3, 6, 12, 13, 14, 15):
            table.frame_register(None, lwp, index, number, word)
            values.append(word.value)
        names = "rip rsp rbx rbp r12 r13 r14 r15".split()
        compared += 1
        if values != [int(frame.read_register(name)) % 2**64 for name in names]:
            wrong.append((lwp, index))
result = wrong, compared, by_gdb
"""
ALL_STACKS = "{lwp: (len(frames_of(lwp)), facts_of(lwp).stack_is_cut) for lwp in host.threads}"


def ask_host(program, script, arguments=None, **options):
    """The value that the script leaves in `result`."""
    path = program.folder / "script.py"
    path.write_text(PRELUDE + script + "\nhost.borrowed.give_back()\nprint(json.dumps(result))\n")
    arguments = arguments or ["-p", program.pid]
    return tools.json_in(tools.gdb(f"source {path}", arguments=arguments, **options)[0])


@every_gdb
@pytest.mark.parametrize("aligned", [0, 1], ids=["variable", "aligned"])
@pytest.mark.parametrize("build", [CLANG, GCC.but(optimize="-O2")], ids=str)
def test_frames_and_registers_are_gdbs_own(build, aligned, gdb, start):
    program = start(build, "frames.c", "varied", aligned)
    wrong, compared, by_gdb = ask_host(program, COMPARE_WITH_GDB, debugger=gdb)
    assert not wrong and compared > 900
    # GCC's realigned frames have no fixed layout.
    assert by_gdb < compared / 10 or (aligned and not build.is_clang)


@old_gdbs_too
def test_the_registers_of_a_wide_team(gdb, start):
    program = start(GCC, "regions.c", "flat", 24)
    script = COMPARE_WITH_GDB + "result = wrong, host._unwinder.innermost._direct is not None"
    assert ask_host(program, script, debugger=gdb) == [[], True]
    on_core = [program.executable, program.core()]
    assert ask_host(program, script, on_core, debugger=gdb) == [[], True]


@old_gdbs_too
def test_a_deep_stack(gdb, start):
    program = start(CLANG, "tasks.c", "deep", 100)
    commands = ["thread 2", "frame 1", "ompd tree", "frame", "bt -1"]
    _, selected, tree, still_selected, last = tools.attached(program, *commands, debugger=gdb)
    assert "100 deep" in tree and selected.split()[:2] == still_selected.split()[:2]
    assert " clone" in last or " main " in last or "libc.so" in last


@pytest.mark.parametrize("build", BOTH, ids=str)
def test_only_a_damaged_stack_is_cut(build, start):
    program = start(build, "frames.c", "overwritten")
    script = f"stacks = {ALL_STACKS}\n"
    script += "ends = [frames_of(lwp)[-1][0] for lwp in stacks if stacks[lwp][1]]\n"
    script += "result = [gdb.block_for_pc(pc).function.name for pc in ends]"
    assert ask_host(program, script) == ["overwrite_return_address"]
    stacks = ask_host(start(build, "frames.c", "fiber"), f"result = {ALL_STACKS}")
    assert [is_cut for _, is_cut in stacks.values()] == [False, False]


@pytest.mark.parametrize("build", BOTH, ids=str)
def test_a_cut_stack_shows_its_gap(build, start):
    commands = ["ompd thread 3", "ompd bt", "ompd bt on continued", "bt", "ompd thread 2", "bt"]
    _, ours, _, filtered, _, whole = tools.attached(
        start(build, "frames.c", "overwritten"), *commands
    )
    for trace in (ours, filtered):
        assert re.search(r"overwrite_return_address.*\n.*\[.*(frames|stack).*\]", trace), trace
        assert " table " not in trace and "??" not in trace and " main " in trace
    assert re.findall(r"\[.*\]", whole) == ["[forked by thread 1]"]


@old_gdbs_too
def test_modules_variables_and_system_calls(gdb, start):
    program = start(GCC, "frames.c", "overwritten")
    script = f"""
def name(address):
    text = table.variable(None, address, 4)
    return text and ctypes.string_at(text).decode()

session.current().render("tree")
module, parts = native.Module(), ("locks[2]", "table.guards[1][2]", "table.entries[0]")
table.module(None, int(gdb.parse_and_eval("&rest")), module)
result = {{
    "module": [module.path.decode(), module.base, module.bias, module.is_executable],
    "build_id": module.build_id.decode(),
    "names": [name(int(gdb.parse_and_eval("&" + part))) for part in parts],
    "own": name({program.records("own")[0]["own"]}),
    "call": [facts_of({program.pid}).in_system_call, facts_of({program.pid}).system_call],
}}
"""
    found = ask_host(program, script, debugger=gdb)
    assert found["names"] == ["locks[2]", "table.guards[1][2]", "table.entries[0]"]
    assert found["own"] == "own[1]"
    base = int(Path(f"/proc/{program.pid}/maps").read_text().partition("-")[0], 16)
    assert found["module"] == [program.executable, base, base, True]
    assert found["build_id"] in builds.output_of("readelf", "-n", program.executable)
    assert found["call"] == [True, 230]  # clock_nanosleep


SETTINGS = [
    ["set print symbol-filename on", "set print asm-demangle on", "set max-value-size 16"],
    ["set print demangle off", "set print max-symbolic-offset 1", "set print address off"],
    ["set backtrace past-main on", "set backtrace past-entry on", "set width 20"],
    ["set backtrace limit 2", "set radix 16"],
    *([f"set language {name}"] for name in ("fortran", "ada", "rust", "asm", "pascal", "go")),
]


@every_gdb
@pytest.mark.parametrize(
    "build, source, scenario",
    [
        (GCC, "classes.cpp", "method"),
        (CLANG, "hangs.c", "critical_order"),
        (GCC, "nested.f90", "fortran_nested"),
    ],
    ids=["c++", "c", "fortran"],
)
def test_settings_do_not_change_the_report(build, source, scenario, gdb, start):
    program = start(build, source, scenario).stop()
    afresh = "python import ompd.session; ompd.session._forget_modules(None)"
    commands = ["ompd json"]
    for settings in SETTINGS:
        commands += [*settings, afresh, "ompd json"]
    outputs = tools.attached(program, *commands, "show backtrace limit", debugger=gdb)
    reports = [re.search(r"\{.*\}", text)[0] for text in outputs if '"schema"' in text]
    assert len(reports) == len(SETTINGS) + 1 and "is 2." in outputs[-1].replace("0x", "")
    for report in reports[1:]:
        assert not tools.differences(json.loads(reports[0]), json.loads(report))


def test_a_library_of_another_release_is_named(start, tmp_path):
    shutil.copytree(PLUGIN.parent, tmp_path / "ompd")
    (tmp_path / "old.c").write_text("void *ompdr_open(void) { return 0; }\n")
    builds.output_of("gcc", "-shared", tmp_path / "old.c", "-o", tmp_path / "libompd-report.so")
    program = start(GCC, "regions.c", "flat")
    outputs = tools.attached(program, *["ompd tree"] * 2, plugin=tmp_path / "ompd" / "__init__.py")
    assert all("is from an older release" in text and text.count("\n") == 1 for text in outputs)


def test_the_plugin_is_written_for_python_3_6():
    for path in PLUGIN.parent.glob("*.py"):
        tree = ast.parse(path.read_text(), feature_version=(3, 6))
        modules = [node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
        assert "__future__" not in modules, path


@pytest.fixture
def contained(launch):
    """A deadlock in namespaces of its own, whose executable cannot be seen from outside them."""

    def contained(build):
        program = launch(
            ["unshare", "-rpfm", "--mount-proc", "--kill-child", "sh", "-c"]
            + ['mkdir in && mount -t tmpfs none in && cp "$0" in/hangs && exec in/hangs "$1"']
            + [build.compile("hangs.c"), "nest_lock_ring"],
            build.environment(),
        )
        wait_until(lambda: program.records("ready"), "the program")
        program.pid = int(Path(f"/proc/{program.pid}/task/{program.pid}/children").read_text())
        program.settle()
        return program

    return contained


@pytest.mark.parametrize("build", BOTH, ids=str)
def test_a_pid_namespace_from_outside(build, contained):
    program = contained(build)
    live = tools.attached(program, "ompd json")[0]
    on_core = tools.gdb("ompd json", arguments=[build.compile("hangs.c"), program.gcore()])[0]
    for report in map(tools.json_in, (live, on_core)):
        assert sorted(thread["lwp"] for thread in report["threads"]) == program.lwps()
        assert all(thread["openmp"] for thread in report["threads"]) and not report["problems"]
        assert len(tools.findings(report, "deadlock")[0]["threads"]) == 3
