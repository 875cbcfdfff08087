"""Each state, with the waiter spinning and asleep, as the primary and as a worker."""

import pytest
from harness import builds, summary, tools
from harness.builds import BOTH, CLANG, GCC, GCC_ON_LIBOMP
from harness.client import or_none

SCENARIOS = """barrier last_barrier loop_end region_end idle taskwait taskgroup dependence critical
named_critical lock nested_lock ordered""".split()
POLICIES = {
    "spinning": {"OMP_WAIT_POLICY": "active", "KMP_BLOCKTIME": "infinite"},
    "sleeping": {"GOMP_SPINCOUNT": "0", "KMP_BLOCKTIME": "0"},
}
NAMES = {"named_critical": "update", "lock": "plain_lock", "nested_lock": "nest_lock"}
BUILDS = builds.on_every_layout(builds.optimized_too(BOTH)[1::2]) + BOTH
BUILDS += [GCC_ON_LIBOMP.but(optimize="-O2"), CLANG.but(debug=True)]
BUILDS += [CLANG.but(agent=True), GCC.but(agent=True)]


def plain_name(state):
    return "working" if state.startswith("work") else state.removeprefix("wait_").split("_")[0]


def scored(scenario, records, report):
    """Of two threads, one waits. What it waits for is the other's."""
    facts = {}
    for record, other in (records, records[::-1]):
        thread, state = tools.thread_of(report, record["lwp"]), record["state"]
        facts["wait", state] = summary.outcome_of(thread["state"], state)
        if state in ("critical", "lock"):
            owner = thread["waits_for"] and thread["waits_for"]["owner"]
            facts["owner", scenario] = summary.outcome_of(owner, other["lwp"])
    return facts


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("build", BUILDS, ids=str)
def test_state(build, scenario, policy, start, open_space, record_property):
    for waiter in (0, 1):
        program = start(build, "states.c", scenario, waiter, **POLICIES[policy]).stop()
        space, records = open_space(program), program.records("state")
        report = tools.report_of("-p", program.pid)
        assert len(records) == 2
        scene = f"states.c {scenario} {waiter} {policy}"
        facts = scored(scenario, records, report)
        summary.count(record_property, build, scene, facts)
        assert "wrong" not in facts.values()
        for record in records:
            thread = tools.thread_of(report, record["lwp"])
            assert thread["state"] == record["state"], f"waiter {waiter}"
            if "line" in record and build.optimize == "-O0":
                assert thread["where"]["line"] == record["line"]
            if scenario in NAMES and record["state"] != "working":
                assert thread["waits_for"]["name"] == NAMES[scenario]
            standard = or_none(space.state, space.thread(record["lwp"]))
            if standard or build.agent:
                assert plain_name(standard[0]) == record["state"], f"waiter {waiter}"
        assert not tools.findings(report, "deadlock")
