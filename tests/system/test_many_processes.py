"""Many processes at once, and saved reports."""

import gzip
import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import tools
from harness.builds import BOTH, GCC, INSPECT
from harness.programs import wait_until
from hypothesis import given
from hypothesis import strategies as st

SAVED = Path(__file__).with_name("reports")
SAMPLE = json.loads((SAVED / "schema-1.json").read_text())


def merge(data, *words):
    done = tools.run_inspector("merge", *words, "-", input=data)
    assert done.returncode in (0, 1, 2), done.stderr
    return done


def as_rank(rank, stuck):
    findings = SAMPLE["findings"] * stuck
    return {**SAMPLE, "process": {**SAMPLE["process"], "rank": rank}, "findings": findings}


@pytest.mark.parametrize("build", BOTH, ids=str)
def test_the_odd_one_comes_first(build, start, tmp_path):
    def run(rank):
        source, scenario = ("hangs.c", "lock_order") if rank == 2 else ("regions.c", "idle_pool")
        return start(build, source, scenario, SLURM_PROCID=str(rank), SECRET_TOKEN="hunter2")

    programs = [run(rank) for rank in range(5)]
    pids = ",".join(str(program.pid) for program in programs)
    saved = tools.inspect("--json", "-p", pids)
    assert "hunter2" not in saved and "SECRET" not in saved
    texts = [tools.inspect("-p", pids), merge(saved).stdout]
    cores = [program.core() for program in programs]
    texts.append(tools.inspect(*cores[:2], tmp_path / "absent", *cores[2:], status=1))
    for text in texts:
        assert re.findall(r"^ranks? .*", text, re.M) == [
            "rank 2: deadlock",
            "ranks 0-1, 3-4: no finding",
        ]
    assert "absent: No such file" in texts[-1]


@pytest.mark.parametrize("flags", [(), ("-static",)], ids=["shared", "static"])
def test_a_parent_names_the_child_that_it_waits_for(flags, start):
    program = start(GCC.but(flags=flags), "stalls.c", "forked_child")
    parent, child = program.process.pid, program.pid
    assert re.search(rf"^Descendants .* -r .*: pid {child}$", tools.inspect("-p", parent), re.M)
    assert tools.report_of("-p", parent)["process"]["children"] == [child]
    assert re.search(rf"^pid {child} on .*: lost_team", tools.inspect("-r", "-p", parent), re.M)
    assert "-r needs a process" in tools.inspect("-r", SAVED / "schema-1.json", status=2)


def test_processes_are_watched_side_by_side(start, launch):
    pids = [start(GCC, "regions.c", "idle_pool").pid for _ in range(3)]
    inspector = launch([INSPECT, "--watch", "60", "-p", ",".join(map(str, pids))], None)

    def count_workers():
        done = subprocess.run(["pgrep", "-c", "-P", str(inspector.pid)], capture_output=True)
        return int(done.stdout)

    wait_until(lambda: count_workers() == len(pids), "a worker for each process")


def test_reports_of_every_release_open_whole():
    assert "iteration i = 61" in tools.inspect("merge", "--all", SAVED / "0.2.0.jsonl")
    text = tools.inspect("merge", SAVED / "schema-1.json")
    assert SAMPLE["findings"][0]["message"] in text
    assert "6 threads: barrier" in text and "1 thread: lock savings in transfer" in text


def test_reports_as_people_keep_them(tmp_path):
    line = json.dumps(SAMPLE) + "\n"
    forms = {
        "pretty": json.dumps(SAMPLE, indent=2).replace("\n", "\r\n").encode(),
        "marked": line.encode("utf-8-sig"),
        "slurped": f"[{line}]".encode(),
        "from pdsh": b"Welcome!\nnode01: " + line.encode(),
        "from mpirun": b"[1,0]<stdout>:" + line.encode(),
        "packed": gzip.compress(line.encode()),
    }
    for name, data in forms.items():
        (tmp_path / name).write_bytes(data)
        assert tools.inspect("merge", tmp_path / name) == merge(line).stdout, name


@given(st.sampled_from(["[1,{}]<stdout>:", " {}: ", "node{}: "]), st.randoms(use_true_random=True))
def test_output_that_a_launcher_has_cut_up_and_mixed(label, random):
    """Open MPI forwards pieces of lines as they are, and srun ends each piece with a newline."""
    whole = [json.dumps(as_rank(rank, rank == 1)) + "\n" for rank in range(3)]
    left, mixed = dict(enumerate(whole)), ""
    while left:
        node, length = random.choice(list(left)), random.randint(1, 4096)
        piece, left[node] = left[node][:length], left[node][length:]
        needs_newline = "<" not in label and not piece.endswith("\n")
        mixed += label.format(node) + piece + "\n" * needs_newline
        if not left[node]:
            del left[node]
    assert merge(mixed).stdout == merge("".join(whole)).stdout


def test_damage_costs_only_its_own_report():
    line = json.dumps(SAMPLE) + "\n"
    for bad, cause in (
        (line[:500] + "\n", "cut short"),
        ("{nonsense}\n", "not valid JSON"),
        ('{"schema": 99}\n', "newer ompd-inspect"),
        ('{"other": 1}\n', "not a report"),
        (line[: line.index('"findings"')] + "\n", "report"),
    ):
        done = merge(line + bad + line + line)
        assert (
            done.returncode == 1 and done.stdout.startswith("3 processes") and cause in done.stdout
        )
    assert merge("").returncode == 2


@given(st.dictionaries(st.integers(0, 5000), st.booleans(), min_size=1, max_size=20))
def test_each_rank_lands_in_the_group_of_its_state(stuck):
    data = "".join(json.dumps(as_rank(*pair)) + "\n" for pair in stuck.items())
    groups = json.loads(merge(data, "--json").stdout)["groups"]
    found = {
        each["rank"]: bool(group["findings"]) for group in groups for each in group["processes"]
    }
    assert found == stuck and len(groups) == len(set(stuck.values()))
    assert bool(groups[0]["findings"]) == any(stuck.values())


@given(st.text())
def test_any_text_in_a_report_is_shown_as_text(text):
    report = {**SAMPLE, "findings": [{"kind": text, "message": text}]}
    done = merge(json.dumps(report))
    assert done.returncode == 0
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", done.stdout)
    assert done.stdout.count("\n") == merge(json.dumps(SAMPLE)).stdout.count("\n")


def test_progress_is_shown_on_a_long_run(tmp_path, launch):
    slow = tmp_path / "slow"
    os.mkfifo(slow)
    launch(["sh", "-c", 'exec >"$0"; sleep 3; cat "$1"', slow, SAVED / "schema-1.json"], None)
    assert "1 of 2 read" in tools.run_inspector("merge", slow, SAVED / "schema-1.json").stderr
