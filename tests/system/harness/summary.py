"""A pytest plugin that adds up what the tests have counted, and writes the support table.

Tests feed the table through `count`. Any other number that a test gives to `record_property` is
added up under its name, and printed at the end.
"""

import json
from collections import Counter, defaultdict
from pathlib import Path

INTRODUCTION = """# Support table

`make test-matrix` writes this page to `build/support.md`. Test programs record the truth about
themselves, and every answer is compared with that record.

- A **scene** is one program in one state. A fact of a scene counts once, however often it was
  asked: live or on a core, at any optimization level, by any interface. Its worst outcome counts.
- **Facts** are levels, teams, thread numbers, task chains, entry points, scheduling tasks and ICVs.
  They come from the report and from the standard calls.
- **Shape unknown** counts the report's missing levels, teams, thread numbers and task chains.
- **-O0** and **-O2** are the shares of entry points that the report knows, exactly or by inference.
- **Standard calls** is the share that `ompd_get_task_function` alone knows.
- **Waits**, **owners** and **findings** are each given as right / wrong / unknown. A healthy
  scene's finding is right if it raises no alarm.
- `libomp` and `libgomp` are the system's, on Debian 12: libomp 14 and libgomp 12, both stripped.
  Debian's other versions are stripped too.
- The AArch64 rows are Debian's libomp 19 and libgomp 12, under qemu-user with gdb-multiarch.
  `make test-aarch64` prints rows of its own, for the inspector on an emulated AArch64 kernel.

"""
HEADINGS = """Runtime, Compiler, Setting, Scenes, Facts, Wrong, Shape unknown, -O0, -O2, \
Standard calls, Waits, Owners, Findings""".split(", ")
OUTCOMES = ("right", "unknown", "wrong")
DIAGNOSES = ("wait", "owner", "finding")


def outcome_of(found, expected):
    if found is None:
        return "unknown"
    return "right" if found == expected else "wrong"


def worst(*outcomes):
    return max(outcomes, key=OUTCOMES.index)


def count(record_property, build, scene, facts, source="report"):
    """Counts facts in the support table, in the row of `build`. Call it before asserting.

    `record_property` is pytest's fixture. `scene` names a program and its state, such as
    "hangs.c lock_order". `facts` maps (topic, name) to "right", "wrong" or "unknown". The topics
    "wait", "owner" and "finding" have columns of their own. A name must be the same in every run,
    so it cannot be an LWP. `source` is "report", or "standard" for the standard calls.
    """
    setting = "OMP_DEBUG" if build.debug else "none"
    entry = {
        "row": [build.runtime, build.compiler, "agent" if build.agent else setting],
        "way": build.optimize if source == "report" else source,
        "scene": scene,
        "facts": [[topic, str(name), outcome] for (topic, name), outcome in facts.items()],
    }
    record_property("facts", json.dumps(entry))


class Row:
    """For each fact, its outcome in each way of asking: an optimization level, or "standard"."""

    def __init__(self):
        self.facts = defaultdict(dict)

    def add(self, scene, way, facts):
        for topic, name, outcome in facts:
            ways = self.facts[scene, topic, name]
            ways[way] = worst(outcome, ways.get(way, "right"))

    def tally(self, has_topic, has_way=lambda way: True):
        counts = Counter()
        for (_, topic, _), ways in self.facts.items():
            outcomes = [outcome for way, outcome in ways.items() if has_way(way)]
            if has_topic(topic) and outcomes:
                counts[worst(*outcomes)] += 1
        return counts

    def _entry_share(self, way):
        counts = self.tally("entry".__eq__, way.__eq__)
        return f"{100 * counts['right'] / counts.total():.0f}%" if counts else "not run"

    def _outcomes(self, topic):
        counts = self.tally(topic.__eq__)
        shown = " / ".join(str(counts[each]) for each in ("right", "wrong", "unknown"))
        return shown if counts else "not run"

    def cells(self):
        facts = self.tally(lambda topic: topic not in DIAGNOSES)
        return [
            len({scene for scene, _, _ in self.facts}),
            facts.total(),
            facts["wrong"],
            self.tally("shape".__eq__, "standard".__ne__)["unknown"],
            *map(self._entry_share, ("-O0", "-O2", "standard")),
            *map(self._outcomes, DIAGNOSES),
        ]


class Summary:
    def __init__(self, table_path):
        self._table_path = table_path
        self._totals = Counter()
        self._rows = defaultdict(Row)

    def pytest_runtest_logreport(self, report):
        for name, value in report.user_properties if report.when == "call" else ():
            if name == "facts":
                entry = json.loads(value)
                self._rows[tuple(entry["row"])].add(entry["scene"], entry["way"], entry["facts"])
            else:
                self._totals[name] += value

    def _table(self):
        lines = [HEADINGS, ["---"] * 3 + ["--:"] * (len(HEADINGS) - 3)]
        lines += [[*key, *row.cells()] for key, row in sorted(self._rows.items())]
        return INTRODUCTION + "".join(f"| {' | '.join(map(str, cells))} |\n" for cells in lines)

    def pytest_terminal_summary(self, terminalreporter):
        totals = Counter(self._totals)
        for row in self._rows.values():
            for (_, topic, _), ways in row.facts.items():
                group = topic if topic in DIAGNOSES else "fact"
                totals[f"{group}s {worst(*ways.values())}, over all rows"] += 1
        for name, total in sorted(totals.items()):
            terminalreporter.write_line(f"{name}: {total}")
        if self._table_path:
            Path(self._table_path).write_text(self._table())
