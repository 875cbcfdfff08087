"""A pytest plugin that adds up what the tests have counted, and writes the support table."""

import json
from collections import Counter, defaultdict
from pathlib import Path

INTRODUCTION = """# Support table

`make test-matrix` writes this page to `build/support.md`. Test programs record the truth about
themselves, and every answer is compared with that record, live and on a core.

- **Facts** are levels, teams, thread numbers, task chains, entry points, scheduling tasks and ICVs.
  They come from the report and from the standard calls.
- **Shape unknown** counts the report's missing levels, teams, thread numbers and task chains.
- **-O0** and **-O2** are the shares of entry points that the report knows, exactly or by inference.
- **Standard calls** is the share that `ompd_get_task_function` alone knows.
- `libomp` and `libgomp` are the system's, on Debian 12: libomp 14 and libgomp 12, both stripped.
  Debian's other versions are stripped too.
- The AArch64 rows are Debian's libomp 19 and libgomp 12, under qemu-user with gdb-multiarch.
  AArch64 cores, the inspector on AArch64 and the agent's records there have not been run.

| Runtime | Compiler | Setting | Facts | Wrong | Shape unknown | -O0 | -O2 | Standard calls |
|---|---|---|--:|--:|--:|--:|--:|--:|
"""


def share(counts):
    total = counts["entry right"] + counts["entry unknown"]
    return f"{100 * counts['entry right'] / total:.0f}%" if total else "not run"


class Summary:
    def __init__(self, table_path):
        self._table_path = table_path
        self._totals = Counter()
        self._rows = defaultdict(lambda: defaultdict(Counter))

    def pytest_runtest_logreport(self, report):
        for name, value in report.user_properties if report.when == "call" else ():
            if name == "score":
                self._add_score(json.loads(value))
            else:
                self._totals[name] += value

    def _add_score(self, score):
        build = score["build"]
        setting = "agent" if build.get("agent") else "OMP_DEBUG" if build.get("debug") else "none"
        row = self._rows[build["runtime"], build["compiler"], setting]
        row[build["optimize"]].update(score["report"])
        row["standard"].update(score["standard"])
        for counts in (score["report"], score["standard"]):
            for key, count in counts.items():
                self._totals[f"facts {key.split()[1]}"] += count

    def _table(self):
        text = INTRODUCTION
        for key, row in sorted(self._rows.items()):
            reported = row["-O0"] + row["-O2"]
            both = reported + row["standard"]
            wrong = sum(count for name, count in both.items() if name.endswith("wrong"))
            shares = (share(row[part]) for part in ("-O0", "-O2", "standard"))
            cells = [*key, sum(both.values()), wrong, reported["shape unknown"], *shares]
            text += "| " + " | ".join(map(str, cells)) + " |\n"
        return text

    def pytest_terminal_summary(self, terminalreporter):
        for name, count in sorted(self._totals.items()):
            terminalreporter.write_line(f"{name}: {count}")
        if self._table_path:
            Path(self._table_path).write_text(self._table())
