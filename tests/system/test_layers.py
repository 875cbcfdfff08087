"""The folders use each other only as docs/architecture.md says, by their objects' symbols."""

import graphlib
from collections import defaultdict

from harness.builds import BUILD, ROOT, output_of

PURE = ["report/diagnose", "report/compare", "report/render"]


def folder_of(source):
    parts = source.relative_to(ROOT / "libompd").parts[:-1]
    return "/".join(parts[:2] if parts[0] in ("report", "ompd") else parts[:1])


def uses():
    """For each folder, the others whose symbols it needs. Public functions are called by name."""
    defined, needed = {}, defaultdict(set)
    for source in (ROOT / "libompd").rglob("*.c"):
        built = BUILD / "obj" / source.relative_to(ROOT / "libompd").with_suffix(".o")
        for line in output_of("nm", "--extern-only", built).splitlines():
            kind, name = line.split()[-2:]
            if kind == "U":
                needed[folder_of(source)].add(name)
            elif kind != "W" and folder_of(source) != "inspect":
                defined.setdefault(name, set()).add(folder_of(source))
    return {
        folder: {
            other
            for name in names
            if folder not in defined.get(name, {folder})
            for other in defined[name]
        }
        for folder, names in needed.items()
    }


def test_no_cycle_and_nothing_but_the_model_for_conclusions():
    graph = uses()
    assert "report/model" in graph["report/capture"]
    graphlib.TopologicalSorter(graph).prepare()
    assert graph["report/model"] == {"base"} and not graph["base"]
    assert graph["report/code"] <= {"base", "arch"}
    for folder in PURE:
        assert graph[folder] <= {"report/model", "base"}, folder
