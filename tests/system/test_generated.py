"""Generated programs, built and run in random ways: no wrong wait, owner or finding.

LIBOMPD_SEEDS chooses the programs, as in "0-1999" or "7,40-45". A failed test leaves its program
in its temporary folder.
"""

import os

import pytest
from generator import case_of, scoring
from harness import summary, tools

LOOKS_AT_A_MOVING_PROGRAM = 5


def chosen_seeds():
    ranges = [
        part.split("-") for part in os.environ.get("LIBOMPD_SEEDS", "0-49,495,595,721").split(",")
    ]
    return [seed for ends in ranges for seed in range(int(ends[0]), int(ends[-1]) + 1)]


@pytest.mark.parametrize("seed", chosen_seeds())
def test_generated_program(seed, launch, tmp_path, record_property):
    case = case_of(seed)
    executable = case.variant.compile(case.text, tmp_path)
    program = launch([executable, "generated"], case.variant.environment())
    program.await_ready(settle=not case.plot.keeps_moving)
    reports = tools.snapshots(program, LOOKS_AT_A_MOVING_PROGRAM if case.plot.keeps_moving else 1)
    assert reports, str(case)
    for report in reports:
        facts = scoring.score(case.plot, program.records(), report)
        summary.count(record_property, case.variant.build, f"seed {seed}", facts)
        wrong = [fact for fact, outcome in facts.items() if outcome == "wrong"]
        messages = [f"{each['kind']}: {each['message']}" for each in report["findings"]]
        assert not wrong, f"{case}: {wrong} {messages}"
    executable.unlink()
