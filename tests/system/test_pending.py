"""Tasks that no thread is running, against what the programs have created."""

from collections import Counter

import pytest
from harness import builds, tools
from harness.builds import BOTH, GCC_ON_LIBOMP, output_of

BUILDS = builds.on_every_layout(BOTH) + [GCC_ON_LIBOMP] + [b.but(agent=True) for b in BOTH]
DETACHING = [b for b in BUILDS if b != GCC_ON_LIBOMP and "conda-9" not in b.runtime]


def check_counts(program, report):
    made = Counter()
    for record in program.records("status"):
        made[record["status"], record["line"]] += record["count"]
    explicit = [task for task in report["tasks"] if task["kind"] == "explicit"]
    assert made and Counter((task["status"], task["entry"]["line"]) for task in explicit) == made
    return explicit


@pytest.mark.parametrize("scenario", ["queued", "priorities", "blocked", "chain"])
@pytest.mark.parametrize("build", BUILDS, ids=str)
def test_counts(build, scenario, start):
    program = start(build, "pending.c", scenario, OMP_MAX_TASK_PRIORITY="9")
    check_counts(program, tools.report_of("-p", program.pid))
    for task in check_counts(program, tools.report_of(program.core())):
        assert bool(task["depends_on"]) == (task["status"] == "blocked")


@pytest.mark.parametrize("build", DETACHING, ids=str)
def test_detached(build, start):
    program = start(build, "detached.c", "detached")
    report = tools.report_of("-p", program.pid)
    check_counts(program, report)
    assert tools.findings(report, "unfulfilled_event")[0]["threads"] == [program.pid]


@pytest.mark.parametrize("build", BOTH, ids=str)
def test_listing_and_graph(build, start, tmp_path):
    program = start(build, "pending.c", "blocked").stop()
    running, readers, writer = sorted({record["line"] for record in program.records("line")})[:3]
    listing, _ = tools.attached(program, "ompd tasks", f"ompd graph {tmp_path}/graph.dot")
    assert f"pending.c:{readers}: 5 blocked\n  waits for task" in listing
    assert f"pending.c:{running}: 1 running\n" in listing
    assert listing == tools.inspect("--show", "tasks", "-p", program.pid)
    for graph in ((tmp_path / "graph.dot").read_text(), tools.inspect("--dot", "-p", program.pid)):
        drawing = output_of("dot", "-Tplain", input=graph)
        assert drawing.count("dashed blue") >= 11 and f"pending.c:{writer}" in drawing
