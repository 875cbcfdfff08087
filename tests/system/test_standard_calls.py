"""The library's contract with any debugger, on real runtimes."""

import ctypes
import os
import re
import signal

import pytest
from harness import builds
from harness.builds import BOTH, CLANG, GCC, LIBRARY, ROOT, output_of
from harness.client import ADDRESS_SPACE, PARALLEL, PTHREAD_ID, TASK, THREAD, code_of, or_none
from harness.truth import Truth, directive_above, line_finder

EVERY = builds.on_every_layout(BOTH)
TRACKING = builds.optimized_too(builds.on_every_layout([CLANG.but(debug=True)]))


def chain(step, first):
    """Ends with `unavailable`, and with no other code."""
    found = [first]
    while (code := code_of(step, found[-1])) == "ok" and len(found) < 1000:
        found.append(step(found[-1]))
    assert code == "unavailable"
    return found


def declared(header):
    return set(re.findall(r"^ompd_rc_t (\w+)\(", (ROOT / "include" / header).read_text(), re.M))


def test_exports():
    lines = output_of("nm", "-D", "--defined-only", LIBRARY).splitlines()
    assert len(declared("omp-tools.h")) == 37
    assert {line.split()[-1] for line in lines} == declared("omp-tools.h") | declared("ompd-ext.h")


def test_the_standard_functions_are_those_of_the_compilers_header():
    folder = output_of("clang", "-print-resource-dir").strip()
    with open(f"{folder}/include/omp-tools.h") as header:
        theirs = set(re.findall(r"ompd_rc_t\s+(ompd_\w+)\s*\(", header.read()))
    assert len(theirs) >= 35 and theirs <= declared("omp-tools.h")


@pytest.mark.parametrize("library", [LIBRARY, builds.AGENT], ids=lambda path: path.name)
def test_needs_libc_alone(library):
    needed = re.findall(r"NEEDED.*\[(.*)\]", output_of("readelf", "-d", library))
    assert [name for name in needed if not name.startswith("ld-linux")] == ["libc.so.6"]


def test_the_library_uses_no_heap_file_or_signal():
    used = re.findall(r" U (\w+)", output_of("nm", "-D", LIBRARY))
    assert used and all(re.match(r"(__)?(mem|str|snprintf|stack_chk)", name) for name in used), used


@pytest.mark.parametrize("folder", ["libompd/ompd/api", "libompd/report", "gdb-plugin/ompd"])
def test_no_branch_on_the_kind_of_runtime(folder):
    pattern = re.compile(r'"libg?omp"|backend ==.*libg?omp|\bg?k?mp_of\(|include "ompd/libg?omp/')
    sources = [path for path in (ROOT / folder).rglob("*") if path.suffix in (".c", ".h", ".py")]
    # This one finds a runtime that the library cannot, and so has to name it.
    sources = [path for path in sources if path.name != "stripped_runtime.c"]
    assert sources and not [path for path in sources if pattern.search(path.read_text())]


@pytest.mark.parametrize("scenario", ["one_thread", "three_serial", "after_serial"])
@pytest.mark.parametrize("build", TRACKING, ids=str)
def test_each_serial_level_has_its_own_function(build, scenario, start, open_space):
    program = start(build, "regions.c", scenario, OMP_NUM_THREADS="1").stop()
    space, line_of = open_space(program), line_finder(program)
    truth = Truth(program.records(), "regions.c")
    live = [task for number, task in truth.tasks.items() if number not in truth.ended][::-1]
    regions = chain(space.enclosing, space.region(space.thread(program.pid)))
    assert [space.icv("levels-var", region) for region in regions] == [t["level"] for t in live]
    assert not any(space.same("parallel", a, b) for a, b in zip(regions, regions[1:]))
    *tasks, initial = [space.implicit_task(region, 0) for region in regions]
    lines = [directive_above("regions.c", task["line"]) for task in live[:-1]]
    assert [line_of(space.function(task)) for task in tasks] == lines
    assert code_of(space.function, initial) == "unavailable"


@pytest.mark.parametrize("scenario", ["undeferred_in_nested", "undeferred_in_serial"])
@pytest.mark.parametrize("build", builds.optimized_too(EVERY), ids=str)
def test_the_chain_of_ancestors_ends(build, scenario, start, open_space):
    program = start(build, "tasks.c", scenario, OMP_NUM_THREADS="1").stop()
    space = open_space(program)
    tasks = chain(space.generating, space.task(space.thread(program.lwps()[-1])))
    assert [space.icv("explicit-task-var", task) for task in tasks] == [1, 1, 0, 0, 0]
    assert [space.icv("levels-var", space.region_of(task)) for task in tasks] == [2, 2, 2, 1, 0]


@pytest.mark.parametrize("build", EVERY, ids=str)
def test_before_the_runtime_has_started(build, start, open_space):
    program = start(build, "regions.c", "not_started").stop()
    space = open_space(program)
    version = space.library.get("get_omp_version_string", space.handle)
    assert space.library.take_text(version).startswith(build.kind)
    thread = or_none(space.thread, program.pid)
    if thread:
        assert space.icv("levels-var", space.region(thread)) == 0
    else:
        assert code_of(space.thread, program.pid) == "unavailable"


@pytest.mark.parametrize(
    "variables",
    [{}, {"OMP_TOOL": "disabled"}, {"OMP_TOOL": "disabled", "OMP_DEBUG": "enabled"}, "declines"],
    ids=str,
)
@pytest.mark.parametrize("build", builds.on_every_layout([CLANG]), ids=str)
def test_without_the_tool_interface(build, variables, start, open_space):
    if variables == "declines":
        tool = builds.shared_library("tool.c", "clang")
        variables = {"OMP_DEBUG": "enabled", "OMP_TOOL_LIBRARIES": str(tool), "TOOL_DECLINES": "1"}
    program = start(build, "regions.c", "flat", **variables).stop()
    space = open_space(program)
    thread = space.thread(program.lwps()[1])
    task = space.task(thread)
    assert line_finder(program)(space.function(task)) > 0
    codes = code_of(space.state, thread), code_of(space.frames, task)
    if "OMP_DEBUG" in variables and codes[0] == "ok":
        assert space.state(thread)[0] == "work_parallel"
    else:
        assert codes == ("needs_state_tracking",) * 2


@pytest.mark.parametrize("build", EVERY, ids=str)
def test_every_icv_by_both_queries(build, start, open_space):
    variables = {"OMP_NUM_THREADS": "6", "OMP_THREAD_LIMIT": "40", "OMP_SCHEDULE": "guided,7"}
    program = start(build, "regions.c", "flat", **variables).stop()
    space = open_space(program)
    thread = space.thread(program.lwps()[2])
    owners = {ADDRESS_SPACE: space.handle, THREAD: thread}
    owners |= {PARALLEL: space.region(thread), TASK: space.task(thread)}
    texts = {name: or_none(space.icv_text, name, owners[s]) for name, (_, s) in space.icvs.items()}
    for name, text in texts.items():
        owner = owners[space.icvs[name][1]]
        if text is not None and re.fullmatch(r"-?\d+", text):
            assert space.icv(name, owner) == int(text)
        else:
            assert (
                code_of(space.icv, name, owner) == ("unavailable", "incompatible")[text is not None]
            )
    missing = {name for name, text in texts.items() if text is None}
    later = {"nteams-var", "teams-thread-limit-var", "def-allocator-var", "default-device-var"}
    assert missing <= (later if build.runtime.startswith("libgomp-") else set())
    expected = {"nthreads": "6", "thread-limit": "40", "run-sched": "guided,7", "levels": "1"}
    expected |= {"team-size": "4", "ompd-team-size": "4", "ompd-final": "0", "ompd-implicit": "1"}
    assert {name: texts[name + "-var"] for name in expected} == expected
    assert code_of(space.icv, "levels-var", thread, THREAD) == "incompatible"
    assert code_of(space.library.get, "get_icv_from_scope", thread, THREAD, 999) == "bad_input"


@pytest.mark.parametrize("build", EVERY, ids=str)
def test_control_variables_are_those_in_force(build, start, open_space):
    variables = {
        "OMP_SCHEDULE": "guided,7",
        "OMP_NUM_THREADS": "5,3,2",
        "OMP_PROC_BIND": "spread,close",
        "OMP_THREAD_LIMIT": "77",
        "OMP_CANCELLATION": "true",
        "OMP_MAX_TASK_PRIORITY": "12",
        "OMP_AFFINITY_FORMAT": "thread %n",
    }
    if build.kind == "libomp":
        variables |= {"OMP_STACKSIZE": "3145728B", "OMP_WAIT_POLICY": "active"}
        variables |= {"OMP_NUM_TEAMS": "2", "OMP_TEAMS_THREAD_LIMIT": "2", "OMP_TOOL": "disabled"}
        variables |= {"OMP_TARGET_OFFLOAD": "disabled", "OMP_DISPLAY_AFFINITY": "true"}
    program = start(build, "regions.c", "flat", **variables).stop()
    space = open_space(program)
    found = space.control_variables()
    assert {name: found.get(name) for name in variables} == variables
    thread = space.thread(program.pid)
    assert space.icv_text("nthreads-var", thread) == "3,2"
    assert code_of(space.icv, "nthreads-var", thread) == "incomplete"


@pytest.mark.parametrize("build", TRACKING + [b.but(agent=True) for b in BOTH], ids=str)
def test_frames_agree_with_their_flags(build, start, open_space):
    program = start(build, "regions.c", "nested").stop()
    space = open_space(program)
    inner, outer, initial = chain(space.generating, space.task(space.thread(program.pid)))
    (exit_inner, enter_inner), (exit_outer, enter_outer) = space.frames(inner), space.frames(outer)
    assert enter_inner == [0, 0] and space.frames(initial)[0] == [0, 0]
    frames = [exit_inner, enter_outer, exit_outer, space.frames(initial)[1]]
    assert [flag for _, flag in frames] == [0x20] * 4
    addresses = [address for address, _ in frames]
    assert addresses == sorted(set(addresses))
    # A frame pointer has the return address above it. The program has called an enter frame.
    caller = int.from_bytes(space.target.read(enter_outer[0] + 8, 8), "little")
    assert 0 < caller - space.function(outer) < 4096 or 0 < space.function(outer) - caller < 4096
    assert {0x15, 0x16} <= space.state_names().keys()


@pytest.mark.parametrize("build", builds.on_every_layout([CLANG]), ids=str)
def test_tool_data(build, start, open_space):
    tool = builds.shared_library("tool.c", "clang")
    program = start(build, "regions.c", "flat", OMP_TOOL_LIBRARIES=str(tool)).stop()
    space = open_space(program)
    thread = space.thread(program.lwps()[1])

    def data(handle, scope):
        value = ctypes.c_int64()
        space.library.call(
            "get_tool_data", handle, scope, ctypes.byref(value), (ctypes.c_int64 * 2)()
        )
        return value.value

    assert data(thread, THREAD) == program.lwps()[1]
    assert data(space.region(thread), PARALLEL) == 1004
    assert data(space.task(thread), TASK) == 2000 + space.icv("thread-num-var", thread)


@pytest.mark.parametrize("build", BOTH, ids=str)
def test_thread_ids(build, start, open_space):
    program = start(build, "regions.c", "roots").stop()
    space = open_space(program)
    plain = program.records("plain")[0]["lwp"]
    assert code_of(space.thread, plain) == code_of(space.thread, 1) == "unavailable"
    for lwp in set(program.lwps()) - {plain}:
        thread = space.thread(lwp)
        again = space.thread(space.thread_id(thread, PTHREAD_ID), PTHREAD_ID)
        assert space.thread_id(again) == lwp and space.same("thread", thread, again)
        assert space.library.get("get_device_from_thread", thread) == space.handle
    assert code_of(space.member, space.region(thread), 2) == "bad_input"
    assert code_of(space.thread, program.pid, 2) == "unsupported"


@pytest.mark.parametrize("build", builds.on_every_layout([CLANG]), ids=str)
def test_hidden_helpers_are_idle_or_run_their_task(build, start, open_space):
    program = start(build, "tasks.c", "helper").stop()
    space = open_space(program)
    helper = next(r["lwp"] for r in program.records("parked") if r["lwp"] != program.pid)
    tasks = chain(space.generating, space.task(space.thread(helper)))
    assert [space.icv("explicit-task-var", task) for task in tasks] == [1, 0, 0]
    assert space.same("task", tasks[1], space.task(space.thread(program.pid)))
    states = [or_none(space.state, space.thread(lwp)) for lwp in program.lwps()]
    assert states.count(("idle", 0)) >= 7


def test_two_processes_and_a_handle_kept_across_a_resume(start, open_space):
    programs = [start(build, "regions.c", "two_phases").stop() for build in (CLANG, GCC)]
    spaces = [open_space(program) for program in programs]
    threads = [space.thread(program.lwps()[1]) for space, program in zip(spaces, programs)]

    def levels():
        return [s.icv("levels-var", s.region(thread)) for s, thread in zip(spaces, threads)]

    assert levels() == [1, 1]
    for program, expected in zip(programs, ([2, 1], [2, 2])):
        os.kill(program.pid, signal.SIGUSR1)
        program.resume()
        program.await_ready(2).stop()
        assert levels() == expected
    for space, program in zip(spaces, programs):
        assert len({space.thread_id(space.thread(lwp)) for lwp in program.lwps()}) == 4


@pytest.mark.parametrize("build", builds.on_every_layout([CLANG]), ids=str)
def test_a_worker_is_known_before_its_creator_has_named_it(build, start, open_space):
    program = start(build, "wait_kinds.c", "unnamed_worker").stop()
    space, lwp = open_space(program), program.lwps()[1]
    assert space.thread_id(space.thread(lwp)) == lwp


@pytest.mark.parametrize("build", builds.on_every_layout([CLANG]), ids=str)
def test_an_order_of_tasks_that_the_stack_cannot_prove_is_refused(build, start, open_space):
    program = start(build, "wait_kinds.c", "task_outside_if0").stop()
    space = open_space(program)
    assert code_of(space.task, space.thread(program.pid)) == "needs_state_tracking"


@pytest.mark.parametrize("build", EVERY, ids=str)
def test_a_schedule_without_a_chunk_size(build, start, open_space):
    program = start(build, "regions.c", "flat", OMP_SCHEDULE="static").stop()
    space = open_space(program)
    text = space.icv_text("run-sched-var", space.task(space.thread(program.pid)))
    assert text.rpartition(":")[2] == "static,0"
    assert space.control_variables()["OMP_SCHEDULE"].rpartition(":")[2] == "static"
