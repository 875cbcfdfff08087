"""Every kind of lock and barrier, and the waits that only look like others."""

import ctypes
from ctypes import byref, c_bool, c_int, c_size_t, c_uint64
from pathlib import Path

import pytest
from harness import builds, tools
from harness.builds import BOTH, CLANG, GCC, GCC_ON_LIBOMP
from harness.client import code_of

LIBOMPS = builds.on_every_layout([CLANG.but(optimize="-O2")])
LIBGOMPS = builds.on_every_layout([GCC])
LOCK_KINDS = "queuing tas futex ticket drdpa adaptive hle rtm_queuing rtm_spin".split()
HINTS = {"uncontended": 1, "contended": 2, "speculative": 8, "hle": 1 << 16, "rtm": 1 << 17}
PATTERNS = "linear tree hyper hierarchical dist".split()
PASSIVE = {"OMP_WAIT_POLICY": "passive"}
WAIT_BARRIER, WAIT_LOCK = 0x10, 0x41
UNKNOWN, INFERRED, EXACT = range(3)


def structure(**members):
    return type("Structure", (ctypes.Structure,), {"_fields_": list(members.items())})


Hint = structure(
    state=c_uint64,
    nest_lock=c_bool,
    object=c_uint64,
    parked=c_bool,
    peers=c_int,
    words=ctypes.POINTER(c_uint64),
    register_count=c_size_t,
    word_count=c_size_t,
    kept=ctypes.POINTER(c_uint64),
    kept_count=c_size_t,
    doacross=c_bool,
)
Wait = structure(
    blocked=c_bool,
    object=c_uint64,
    identity=c_uint64,
    owner_lwp=c_int,
    owner_task=c_uint64,
    certainty=c_int,
    object_certainty=c_int,
    owner_certainty=c_int,
    cancelled=c_bool,
    not_begun=c_bool,
)


def describe(space, lwp, registers, **members):
    extensions = space.library._library
    words = (c_uint64 * len(registers))(*registers)
    hint = Hint(words=words, register_count=len(words), word_count=len(words), **members)
    wait = Wait()
    assert extensions.ompdx_use_version(c_uint64(space.handle), 2) == 0
    thread = c_uint64(space.thread(lwp))
    assert extensions.ompdx_describe_wait(thread, byref(hint), byref(wait)) == 0
    return wait


def describe_sleeper(program, space, lwp, peers):
    """The kernel shows the word that a thread sleeps on."""
    futex = Path(f"/proc/{program.pid}/task/{lwp}/syscall").read_text().split()[1]
    return describe(space, lwp, [int(futex, 16)], state=WAIT_BARRIER, parked=True, peers=peers)


def check_waits(program):
    """A look can catch a spinner where nothing proves its wait, but no look may be wrong."""
    unproven = {record["lwp"]: record for record in program.records("waits")}
    assert unproven
    for _ in range(30):
        report = tools.report_of("-p", program.pid)
        assert not tools.findings(report, "deadlock")
        for lwp, record in list(unproven.items()):
            wait = tools.thread_of(report, lwp)["waits_for"] or {}
            address = wait.get("address") and int(str(wait["address"]), 0)
            assert wait.get("kind") in (None, record["waits"])
            assert wait.get("owner") in (None, program.pid)
            assert not address or not record["object"] or address == record["object"]
            has_owner = wait.get("owner") or record["waits"] != "nest_lock"
            if wait.get("blocked") and has_owner and (address or not record["object"]):
                del unproven[lwp]
        if not unproven:
            return
    assert not unproven


@pytest.mark.parametrize("kind", LOCK_KINDS)
@pytest.mark.parametrize("build", LIBOMPS + [GCC_ON_LIBOMP], ids=str)
def test_lock_kind(build, kind, start):
    for earlier_holds in (0, 1) if kind in ("ticket", "drdpa") else (0,):
        check_waits(start(build, "wait_kinds.c", "locks", 0, earlier_holds, KMP_LOCK_KIND=kind))


@pytest.mark.parametrize("hint", HINTS)
@pytest.mark.parametrize("build", LIBOMPS, ids=str)
def test_lock_hint(build, hint, start):
    check_waits(start(build, "wait_kinds.c", "locks", HINTS[hint]))


@pytest.mark.parametrize("blocktime", ["0", "infinite"])
@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("build", LIBOMPS, ids=str)
def test_barrier_pattern(build, pattern, blocktime, start):
    kinds = ("PLAIN", "FORKJOIN", "REDUCTION")
    variables = {f"KMP_{kind}_BARRIER_PATTERN": f"{pattern},{pattern}" for kind in kinds}
    for late, at_end in ((0, 0), (1, 0), (5, 1)):
        arguments = ("wait_kinds.c", "barrier", late, at_end)
        check_waits(start(build, *arguments, KMP_BLOCKTIME=blocktime, **variables))


@pytest.mark.parametrize("kind", ["queuing", "tas"])
@pytest.mark.parametrize("build", LIBOMPS, ids=str)
def test_a_word_that_looks_like_a_lock_is_none(build, kind, start, open_space):
    program = start(build, "wait_kinds.c", "free_lock", KMP_LOCK_KIND=kind).stop()
    space, lwp = open_space(program), program.records("parked")[0]["lwp"]
    record = program.records("lookalike")[0]
    for known, certainty in ((0, UNKNOWN), (record["lock"], EXACT)):
        registers = [record["lock"], record["lookalike"]]
        wait = describe(space, lwp, registers, state=WAIT_LOCK, object=known)
        assert (wait.blocked, wait.certainty) == (False, certainty)
        assert (wait.object, wait.owner_lwp) == (known, 0)


@pytest.mark.parametrize("enabled", [False, True])
@pytest.mark.parametrize("build", builds.on_every_layout(BOTH), ids=str)
def test_cancellation(build, enabled, start, open_space):
    program = start(build, "wait_kinds.c", "cancelled", OMP_CANCELLATION=str(enabled), **PASSIVE)
    space = open_space(program)
    workers = {record["lwp"] for record in program.records("waits")} - {program.pid}
    wait = describe_sleeper(program, space, workers.pop(), peers=2)
    assert (wait.cancelled, wait.blocked, wait.not_begun) == (enabled, True, False)


@pytest.mark.parametrize("nested", [0, 1])
@pytest.mark.parametrize("build", LIBGOMPS, ids=str)
def test_workers_that_have_not_begun(build, nested, start, open_space):
    program = start(build, "wait_kinds.c", "starting", nested, **PASSIVE)
    space = open_space(program)
    members = [lwp for lwp in program.lwps() if code_of(space.region, space.thread(lwp)) == "ok"]
    members.remove(program.pid)
    assert len(members) == (1 if nested else 2)
    for lwp in members:
        wait = describe_sleeper(program, space, lwp, peers=0)
        assert (wait.not_begun, wait.blocked, wait.certainty) == (True, True, EXACT)


@pytest.mark.parametrize("role", range(3), ids=["worker", "nested", "root"])
@pytest.mark.parametrize("build", LIBGOMPS, ids=str)
def test_a_thread_in_a_target_region_stays_in_its_team(build, role, start, open_space):
    program = start(build, "wait_kinds.c", "target_on_host", role, **PASSIVE).stop()
    space, late = open_space(program), program.records("parked")[0]["lwp"]
    members = {record["member"]: record["lwp"] for record in program.records("member")}
    region = space.region(space.thread(members[1]))
    assert {number: space.thread_id(space.member(region, number)) for number in members} == members
    assert space.icv("levels-var", space.region(space.thread(late))) == 0


@pytest.mark.parametrize(
    "build", builds.on_every_layout([CLANG.but(debug=True)]) + [CLANG.but(agent=True)], ids=str
)
def test_an_iteration_that_skips_its_ordered_section_is_not_working(build, start, open_space):
    program = start(build, "wait_kinds.c", "skipped_ordered").stop()
    space = open_space(program)
    assert space.state(space.thread(program.pid))[0] == "work_parallel"
    waiter = space.thread(program.records("waits")[0]["lwp"])
    if code_of(space.state, waiter) != "needs_state_tracking":
        assert space.state(waiter)[0] == "wait_ordered"


@pytest.mark.parametrize("build", builds.on_every_layout([CLANG.but(debug=True)]), ids=str)
def test_taskyield_is_no_taskwait(build, start, open_space):
    program = start(build, "wait_kinds.c", "yielding")
    space = open_space(program)
    thread = space.thread(program.records("waits")[0]["lwp"])
    for _ in range(20):
        program.stop()
        if code_of(space.state, thread) != "needs_state_tracking":
            assert space.state(thread)[0] == "work_parallel"
        program.resume()
        program.settle()
