"""What only AArch64 has, and its cores as an x86-64 machine reads them."""

import json
import shutil
from pathlib import Path

import conftest
import pytest
from harness import tools
from harness.builds import BOTH, BUILD, INSPECT, output_of
from harness.truth import Truth
from test_crashes import Crashed, only_crash
from test_findings import check_finding
from test_truth import check_report

# The fixtures of the system tests.
launch, start = conftest.launch, conftest.start

# Ubuntu, Fedora and RHEL build everything in this way.
SIGNED = [build.but(optimize="-O2", flags=("-mbranch-protection=standard",)) for build in BOTH]
every_build = pytest.mark.parametrize("build", SIGNED + [SIGNED[0].but(agent=True)], ids=str)


def reports_there_and_here(core):
    there, sysroot = tools.report_of(core), BUILD / "root"
    here = json.loads(output_of("inspect-on-host", "--json", "--sysroot", sysroot, core))
    assert not tools.differences(tools.facts(there), tools.facts(here))
    return [there, here]


def test_this_processor_signs_return_addresses():
    assert {"paca", "sve"} <= set(Path("/proc/cpuinfo").read_text().split())


@pytest.mark.parametrize("source, scenario", [("regions.c", "nested"), ("tasks.c", "deferred")])
@every_build
def test_truth(build, source, scenario, start):
    program = start(build, source, scenario).stop()
    truth, live = Truth(program.records(), source), tools.report_of("-p", program.pid)
    for report in [live, *reports_there_and_here(program.core())]:
        check_report(build, truth, report)


@every_build
def test_hang(build, start):
    program = start(build, "hangs.c", "lock_order", OMP_WAIT_POLICY="passive")
    live = tools.report_of("-p", program.pid)
    for report in [live, *reports_there_and_here(program.core())]:
        assert check_finding(program, report)["certainty"] == "exact" or not build.agent


@pytest.mark.parametrize(
    "scenario, cause", [("null_pointer", "memory"), ("deep_recursion", "stack_overflow")]
)
@pytest.mark.parametrize("build", SIGNED, ids=str)
def test_crash_under_a_handler(build, scenario, cause, launch):
    environment = {**build.environment(), "HANDLER": "stays_on_own_stack", "OMP_STACKSIZE": "1M"}
    crashed = Crashed(launch, [build.compile("crashes.c"), scenario], environment)
    for report in reports_there_and_here(crashed.core):
        only_crash(report, cause)
        check_finding(crashed.program, report)


def test_run_leaves_a_program_its_privileges():
    """Only here is it safe to make a program that is set-user-ID root."""
    program = Path(shutil.copy("/usr/bin/id", "/dev/shm"))
    program.chmod(0o4755)
    as_nobody = ["setpriv", "--reuid=nobody"]
    assert output_of(*as_nobody, INSPECT, "run", program, "-u") == "0\n"
