"""Generated programs, built and run in random ways: no wrong wait, owner or finding.

LIBOMPD_SEEDS chooses the programs, as in "0-1999" or "7,40-45", and LIBOMPD_PLOTS can name the
plots that they have. A failed test leaves its program in its temporary folder.
"""

import os

import pytest
from generator import case_of, scoring
from harness import summary, tools

LOOKS_AT_A_MOVING_PROGRAM = 5
# Each of these has once shown a fault.
REGRESSIONS = {
    495: "chain_to_a_sleeper",
    595: "signal_that_never_comes",
    613: "iteration_that_never_posts",
    721: "held_while_awaiting_a_task",
    2117: "meeting_of_a_short_team",
    1145: "iteration_that_never_posts",
    1161: "meeting_of_a_short_team",
}


def chosen_cases():
    ranges = [part.split("-") for part in os.environ.get("LIBOMPD_SEEDS", "0-49").split(",")]
    seeds = [seed for ends in ranges for seed in range(int(ends[0]), int(ends[-1]) + 1)]
    cases = [(seed, os.environ.get("LIBOMPD_PLOTS", "").split()) for seed in seeds]
    if "LIBOMPD_SEEDS" not in os.environ:
        cases += [(seed, [name]) for seed, name in REGRESSIONS.items()]
    return [pytest.param(*case, id=str(case[0])) for case in cases]


@pytest.mark.parametrize("seed, plot_names", chosen_cases())
def test_generated_program(seed, plot_names, launch, tmp_path, record_property):
    case = case_of(seed, plot_names)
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
