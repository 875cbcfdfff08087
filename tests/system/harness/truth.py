"""Compares a report with what the program has recorded, and counts right, wrong and unknown."""

import functools
import re
from pathlib import Path

from .builds import PROGRAMS, output_of
from .summary import outcome_of, worst

DIRECTIVE = re.compile(r"\s*(#pragma omp|!\$omp) (teams|parallel|task|taskloop)\b")
SCHEDULES = {1: "static", 2: "dynamic", 3: "guided", 4: "auto"}


@functools.cache
def directive_above(source, line):
    lines = (PROGRAMS / source).read_text().splitlines()
    return next(number for number in range(line, 0, -1) if DIRECTIVE.match(lines[number - 1]))


@functools.cache
def opening_lines(executable):
    """The first line at each address, by binutils rather than by the code under test."""
    rows = {}
    for row in output_of("readelf", "-W", "--debug-dump=decodedline", executable).splitlines():
        words = row.split()
        if len(words) > 2 and words[1].isdigit() and words[2].startswith("0x") and words[-1] == "x":
            rows.setdefault(int(words[2], 16), int(words[1]))
    return rows


def line_finder(program):
    base = int(Path(f"/proc/{program.pid}/maps").read_text().partition("-")[0], 16)
    rows = opening_lines(program.executable)
    return lambda address: rows.get(address - base, rows.get(address, -1))


class Truth:
    def __init__(self, records, source):
        self.source = source
        self.tasks = {record["task"]: record for record in records if "task" in record}
        self.icvs = {record["icvs_of"]: record for record in records if "icvs_of" in record}
        self.ended = {record["ended"] for record in records if "ended" in record}
        self.plain = {record["lwp"] for record in records if "plain" in record}
        self.members = {task["lwp"] for task in self.tasks.values()}
        self.current = {
            task["lwp"]: task for number, task in self.tasks.items() if number not in self.ended
        }

    def name_of(self, subject):
        """A name for a task, or for a thread, that is the same in every run."""
        task = self.tasks.get(subject)
        if task:
            number = task["thread_num"] if task["kind"] != "explicit" else ""
            return f"{self.name_of(task['generating'])}/{task['line']}:{number}"
        if subject in self.current:
            return "thread of " + self.name_of(self.current[subject]["task"])
        return "thread" if subject else ""


class Score:
    """Facts are counted under what they are about: shape, entry, scheduling or icv."""

    def __init__(self, truth, report):
        self.truth = truth
        self.facts, self.wrong, self.unknown = {}, [], []
        self._regions = {region["id"]: region for region in report["regions"]}
        self._tasks = {task["id"]: task for task in report["tasks"]}
        self._ids, self._true_ids = {}, {}
        threads = {thread["lwp"]: thread for thread in report["threads"]}
        assert truth.current or truth.members, "the program has recorded nothing"
        for lwp in truth.members | truth.plain:
            if lwp in truth.current or lwp in threads:
                self._check_thread(lwp, threads[lwp])

    def unknown_about(self, topic):
        return [fact for fact in self.unknown if fact[0] == topic]

    def _check(self, topic, what, found, expected):
        outcome = outcome_of(found, expected)
        subject, aspect = what if isinstance(what, tuple) else (what, "")
        fact = (topic, f"{self.truth.name_of(subject)} {aspect}")
        self.facts[fact] = worst(outcome, self.facts.get(fact, "right"))
        if outcome != "right":
            getattr(self, outcome).append((topic, what, found, expected))
        return outcome == "right"

    def _check_thread(self, lwp, thread):
        true = self.truth.current.get(lwp)
        self._check("shape", (lwp, "is OpenMP"), thread["openmp"], lwp in self.truth.members)
        if not true:
            self._check("shape", (lwp, "has no region"), thread["region"] is None, True)
            if lwp in self.truth.members:
                self._check("shape", (lwp, "state"), thread["state"], "idle")
            return
        self._check("shape", (lwp, "number"), thread["thread_num"], true["thread_num"])
        self._check_region(true, self._regions.get(thread["region"]))
        self._check_task(true, self._tasks.get(thread["task"]))

    def _check_region(self, true, region):
        for key in ("level", "active_level", "team_size"):
            self._check("shape", (true["task"], key), region and region[key], true[key])
        if region and region["team_size"] == true["team_size"]:
            member = region["members"][true["thread_num"]]
            self._check("shape", (true["task"], "member"), member, true["lwp"])

    def _check_task(self, true, task):
        number, kind = true["task"], true["kind"].replace("team", "initial")
        if not self._check("shape", (number, "kind"), task and task["kind"], kind):
            return
        is_new = number not in self._ids
        pair = (
            self._ids.setdefault(number, task["id"]),
            self._true_ids.setdefault(task["id"], number),
        )
        self._check("shape", (number, "identity"), pair, (task["id"], number))
        if not is_new:
            return
        self._check_region(true, self._regions.get(task["region"]))
        self._check_icvs(self.truth.icvs[number], task)
        if kind == "initial":
            self._check("shape", (number, "is last"), [task["generating"]], [None])
            # Only a team of a league has a function, and only some runtimes keep it.
            if task["entry"]:
                line = true["kind"] == "team" and directive_above(self.truth.source, true["line"])
                self._check("entry", (number, kind), task["entry"]["line"], line)
            return
        line = directive_above(self.truth.source, true["line"])
        self._check("entry", (number, kind), task["entry"] and task["entry"]["line"], line)
        self._check_generator(true, task)
        if kind == "explicit":
            scheduling = self._tasks.get(task.get("scheduling"))
            expected = self.truth.tasks[true["scheduling"]]
            found = scheduling and (
                scheduling["kind"],
                self._true_ids.get(scheduling["id"], expected["task"]),
            )
            if self._check("scheduling", number, found, (expected["kind"], expected["task"])):
                self._check_task(expected, scheduling)

    def _check_generator(self, true, task):
        generating = self._tasks.get(task["generating"])
        if true["generating"] in self.truth.ended:
            has_ended = not generating or generating.get("status", "completed") == "completed"
            self._check("shape", (true["task"], "is an orphan"), has_ended, True)
            return
        self._check_task(self.truth.tasks[true["generating"]], generating)
        inner, outer = (self._regions.get(each and each["region"]) for each in (task, generating))
        if inner and outer:
            found = inner["id"] if true["kind"] == "explicit" else inner["parent"]
            self._check("shape", (true["task"], "encloses"), found, outer["id"])

    def _check_icvs(self, true, task):
        if "icvs" not in task:
            return
        for name, value in true["icvs"].items():
            self._check("icv", (true["icvs_of"], name), task["icvs"][name], value)
        kind, chunk = true["schedule"]
        found = task["schedule"] and task["schedule"].rpartition(":")[2].split(",")
        found = found and (found[0], int(found[1]) if found[1:] else 0)
        self._check("icv", (true["icvs_of"], "schedule"), found, (SCHEDULES[kind], chunk))
