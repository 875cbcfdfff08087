"""A saved report is as good as the core, and diagnoses can be tested on one."""

import copy
import gzip
import json
import os
import random
from pathlib import Path

import pytest
from harness import tools
from harness.builds import BOTH, BUILD, GCC, output_of
from test_findings import HANGS
from test_truth import SCENARIOS, SETTINGS

SAVED = Path(__file__).with_name("reports")
VIEWS = [[], ["--all"], ["--raw"], ["--json"], ["--dot"], ["--folded"]]
VIEWS += [["--show", name] for name in ("why", "tree", "threads", "tasks", "locks")]
SCENES = SCENARIOS + [(source, name) for source in HANGS for name in HANGS[source]]
SCENES += [("pending.c", "blocked"), ("detached.c", "detached"), ("stalls.c", "two_criticals")]
SCENES += [("waits.c", name) for name in ("join", "spins", "reads", "short_team")]
SCENES += [("alarms.c", "late_in_target")]


@pytest.mark.parametrize("build", BOTH, ids=str)
def test_every_view_equals_that_of_the_core(build, start, tmp_path):
    variables = {"OMP_WAIT_POLICY": "passive", "OMP_STACKSIZE": "256K"}
    cores = [
        start(build, *scene, **variables, **SETTINGS.get(scene[1], {})).core() for scene in SCENES
    ]
    saved = [tmp_path / f"{number}.json" for number in range(len(cores))]
    for path, line in zip(saved, tools.inspect("--json", *cores).splitlines(), strict=True):
        path.write_text(line)
    for scene, core, path in zip(SCENES, cores, saved):
        for view in VIEWS:
            assert tools.inspect(*view, path) == tools.inspect(*view, core), (scene, view)


def test_what_was_watched_is_saved_too(start, tmp_path):
    program = start(GCC, "paces.c", "imbalanced")
    text = tools.inspect("--json", "--watch", 0.2, "-p", program.pid)
    (tmp_path / "packed").write_bytes(gzip.compress(text.encode()))
    assert tools.inspect("--json", tmp_path / "packed") == text
    assert "Time in each region" in tools.run_inspector("-", input=text).stdout


def is_within(part, whole, may_differ=()):
    if isinstance(part, dict):
        keys = part.keys() - may_differ
        return all(is_within(part[key], whole[key], may_differ) for key in keys)
    if isinstance(part, list):
        return all(is_within(*pair, may_differ) for pair in zip(part, whole, strict=True))
    return part == whole


def test_reports_of_the_second_release_give_all_that_they_hold():
    """They are of a loop, a short team, a join, a watch, a crash and a rank."""
    path = SAVED / "0.2.0.jsonl"
    again = tools.inspect("--json", path).splitlines()
    for old, new in zip(path.read_text().splitlines(), again, strict=True):
        old, new = json.loads(old), json.loads(new)
        # A finding's words are made afresh from its facts, and may improve.
        assert is_within(old.pop("findings"), new["findings"], may_differ=["message"])
        assert is_within(old, new)


def test_a_report_of_the_first_release_gives_all_that_it_holds():
    path = SAVED / "schema-1.json"
    old, new = json.loads(path.read_text()), tools.report_of(path)
    assert is_within(old, new)
    text = tools.inspect(path)
    assert "level 1, team of 8" in text and "transfer at bank.c:13" in text
    assert "nest lock savings\n  held by thread" in tools.inspect("--show", "locks", path)


@pytest.fixture
def diagnose(start):
    """Edits the facts of a deadlock over two nest locks, and gives the findings that follow."""
    report = tools.report_of(
        start(GCC, "hangs.c", "nest_lock_victim", OMP_WAIT_POLICY="passive").core()
    )

    def diagnose(edit):
        edited = copy.deepcopy(report)
        edit(edited["threads"])
        found = json.loads(tools.run_inspector("--json", "-", input=json.dumps(edited)).stdout)
        return [(each["kind"], each["certainty"]) for each in found["findings"]]

    return diagnose


def test_diagnoses_follow_from_the_facts(diagnose):
    def changed(index, **facts):
        return diagnose(lambda threads: threads[index]["waits_for"].update(facts))

    def disowned(**third):
        def edit(threads):
            for thread in threads:
                thread["waits_for"].update(kind="lock", owner=None, owner_certainty=None)
            threads[2].update(third)

        return diagnose(edit)

    assert changed(0) == [("deadlock", "exact")]
    assert changed(0, certainty="inferred") == [("deadlock", "inferred")]
    assert changed(1, owner_certainty="inferred") == [("deadlock", "inferred")]
    assert changed(2, certainty="inferred") == [("deadlock", "exact")]
    assert changed(0, blocked=False) == [("contention", "inferred")]
    assert disowned() == [("deadlock", "inferred")]
    assert disowned(waits_for=None, state="working") == [("contention", "inferred")]
    assert disowned(waits_for=None, state="working", cannot_release_locks=True) == [
        ("deadlock", "inferred")
    ]


def places_in(value):
    """Each list or object in a report, with each of its indexes or keys."""
    keys = (
        range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else []
    )
    for key in keys:
        yield value, key
        yield from places_in(value[key])


@pytest.mark.parametrize(
    "scene", [("pending.c", "blocked"), ("stalls.c", "two_criticals"), ("waits.c", "short_team")]
)
def test_reports_with_wrong_values_are_shown_or_refused(scene, start, tmp_path):
    """A fuzzer seldom keeps JSON valid, so this changes values and leaves the syntax alone."""
    program = start(GCC, *scene, OMP_WAIT_POLICY="passive")
    whole = tools.report_of("--watch", 0.1, "-p", program.pid)
    chance, paths = random.Random(1), []
    values = [None, 0, 1, 2, -1, 1 << 40, True, False, "", [], [0, 0], [None], {}, *program.lwps()]
    for number in range(150 * int(os.environ.get("LIBOMPD_REPEAT", "1"))):
        report = copy.deepcopy(whole)
        places = [(holder, key) for holder, key in places_in(report) if "pc" not in holder]
        for holder, key in chance.sample(places, chance.randint(1, 6)):
            holder[key] = chance.choice(values)
        paths.append(tmp_path / f"{number}.json")
        paths[-1].write_text(json.dumps(report))
    output_of(BUILD / "tests" / "fuzz-reports", "-timeout=10", *paths, cwd=tmp_path)
