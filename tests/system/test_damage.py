"""Damaged targets, failing callbacks and stops at any moment."""

import ctypes
import json
import os
import random
import re
import resource
import shutil
import struct
import subprocess
import time
from pathlib import Path

import pytest
from harness import builds, symbols, tools
from harness.builds import BOTH, BUILD, CLANG, GCC, PROGRAMS, output_of
from harness.client import Walk
from harness.truth import line_finder

HELPERS = BUILD / "tests"
REPEAT = int(os.environ.get("LIBOMPD_REPEAT", "1"))
FUZZ_SECONDS = int(os.environ.get("LIBOMPD_FUZZ_SECONDS", "0"))
SUBJECTS = [
    (CLANG, "tasks.c", "undeferred_in_serial"),
    (CLANG.but(debug=True), "tasks.c", "between_serial_regions"),
    (CLANG.but(debug=True), "hangs.c", "nest_lock_victim"),
    (CLANG, "regions.c", "teams_parallel"),
    (CLANG, "pending.c", "blocked"),
    (CLANG, "detached.c", "detached"),
    (CLANG.but(agent=True), "hangs.c", "taskgroup_with_lock"),
    (GCC, "regions.c", "smaller_team"),
    (GCC, "pending.c", "blocked"),
    (GCC, "pending.c", "priorities"),
    (GCC, "detached.c", "detached"),
    (GCC.but(agent=True), "tasks.c", "region_in_task"),
    (GCC.but(agent=True), "hangs.c", "taskgroup_with_lock"),
]
VARIABLES = {"OMP_NUM_THREADS": "1,1,1", "OMP_MAX_TASK_PRIORITY": "9", "OMP_STACKSIZE": "256K"}
LINES = (PROGRAMS / "healthy.c").read_text().splitlines()
every_subject = pytest.mark.parametrize(
    "subject", SUBJECTS, ids=lambda each: f"{each[0]}-{each[2]}"
)


def record_image(start, subject, path):
    program = start(*subject, **VARIABLES).stop()
    output_of(HELPERS / "record", str(program.pid), path, input=symbols.for_our_library(program))
    return program


@every_subject
def test_each_callback_fails_in_turn(subject, start, tmp_path, record_property):
    record_image(start, subject, tmp_path / "image")
    calls, refused = map(int, output_of(HELPERS / "faults", tmp_path / "image").split())
    # The others are tried again, or were bound to be refused anyway.
    assert calls > 200 and refused > calls / 4
    record_property("failed callbacks", calls)


def fuzz(name, corpus, runs, record_property, *flags, **variables):
    corpus.mkdir(exist_ok=True)
    length = f"-max_total_time={FUZZ_SECONDS}" if FUZZ_SECONDS else f"-runs={runs}"
    done = subprocess.run(
        [
            HELPERS / name,
            corpus,
            "-seed=1",
            "-timeout=10",
            f"-artifact_prefix={BUILD}/",
            length,
            *flags,
        ],
        env={**os.environ, **variables},
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert done.returncode == 0, done.stderr[-6000:]
    record_property(f"runs of {name}", int(re.search(r"Done (\d+) runs", done.stderr)[1]))


def test_fuzz_the_library(start, tmp_path, record_property):
    images = BUILD / "images"
    images.mkdir(exist_ok=True)
    for number, subject in enumerate(SUBJECTS):
        record_image(start, subject, images / f"{number:02}").close()
    flags = ("-max_len=128", "-len_control=0")
    fuzz(
        "fuzz-library",
        tmp_path / "corpus",
        4000,
        record_property,
        *flags,
        LIBOMPD_IMAGES=f"{images}/*",
    )


def test_fuzz_saved_reports(start, tmp_path, record_property):
    corpus = shutil.copytree(Path(__file__).with_name("reports"), tmp_path / "corpus")
    scenes = [("pending.c", "blocked"), ("stalls.c", "two_criticals"), ("paces.c", "imbalanced")]
    for scene in scenes + [("waits.c", name) for name in ("join", "short_team")]:
        program = start(GCC, *scene, OMP_WAIT_POLICY="passive")
        (corpus / scene[1]).write_text(tools.inspect("--json", "--watch", 0.1, "-p", program.pid))
    fuzz("fuzz-reports", corpus, 4000, record_property)


class Core:
    """Finds the file's offsets of pointers, and of addresses."""

    def __init__(self, path):
        self.data = path.read_bytes()
        rows = [line.split() for line in output_of("readelf", "-lW", path).splitlines()]
        self.loads = [[int(row[i], 16) for i in (1, 2, 4)] for row in rows if row[:1] == ["LOAD"]]

    def offset_of(self, address):
        places = (
            at + address - start
            for at, start, size in self.loads
            if start <= address < start + size
        )
        return next(places, None)

    def pointers(self):
        return [
            (at + 8 * index, word)
            for at, _, size in self.loads
            for index, word in enumerate(memoryview(self.data)[at : at + size].cast("Q"))
            if 0x5000 << 32 < word < 0x8000 << 32
        ]


def cap_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (512 << 20,) * 2)


def run_sanitized(*words):
    """The sanitizers cannot run under a limit on memory, so they have their own."""
    options = "exitcode=99:detect_leaks=0:max_allocation_size_mb=512"
    return subprocess.run(
        [HELPERS / "inspect", *words],
        env={**os.environ, "ASAN_OPTIONS": options, "UBSAN_OPTIONS": "exitcode=99"},
        capture_output=True,
        text=True,
        timeout=120,
    )


@every_subject
def test_damaged_cores(subject, start, record_property):
    path = start(*subject, **VARIABLES).core()
    core, choices = Core(path), random.Random(str(subject))
    pointers = core.pointers()
    # Most pointers are the loader's and matter little, so many are overwritten at once.
    for turn in range(80 * REPEAT):
        data = bytearray(core.data)
        for at, word in choices.sample(pointers, choices.choice([5, 50, 200])):
            ways = [
                0,
                choices.getrandbits(64),
                word + 8,
                word ^ 1 << 12,
                choices.choice(pointers)[1],
            ]
            data[at : at + 8] = struct.pack("Q", choices.choice(ways))
        path.write_bytes(data[: choices.randrange(len(data))] if turn % 5 == 0 else data)
        view = choices.choice([[], ["--json"], ["--dot"], ["--show", "locks"], ["--all"]])
        began = time.monotonic()
        is_sanitized = turn % 4 == 0
        if is_sanitized:
            done = run_sanitized(*view, path)
        else:
            done = tools.run_inspector(*view, path, preexec_fn=cap_memory)
        is_slow = not is_sanitized and time.monotonic() - began > 5
        if done.returncode not in (0, 1, 2) or is_slow:
            pytest.fail(f"{view} {shutil.copy(path, BUILD / 'damaged-core')}: {done.stderr}")
        assert done.stdout or "truncated" in done.stderr
    record_property("damaged cores", 80 * REPEAT)


def test_damaged_notes_and_headers(start):
    path = start(GCC, "hangs.c", "critical_order", **VARIABLES).core()
    sound, choices = path.read_bytes(), random.Random(1)
    rows = [line.split() for line in output_of("readelf", "-lW", path).splitlines()]
    notes, size = next((int(row[1], 16), int(row[4], 16)) for row in rows if row[:1] == ["NOTE"])
    modules = [each.start() for each in re.finditer(b"\x7fELF\x02", sound)]
    spans = [(notes, min(size, 4096))] * len(modules) + [(at + 16, 800) for at in modules]
    for _ in range(60 * REPEAT):
        data = bytearray(sound)
        for at, length in choices.choices(spans, k=choices.choice([1, 10, 40])):
            data[at + choices.randrange(length)] = choices.choice([0, 255, choices.randrange(256)])
        path.write_bytes(data)
        done = run_sanitized(path)
        assert done.returncode in (0, 1, 2), done.stderr
    # The first note of a thread now ends before its registers.
    at = sound.index(b"\x01\0\0\0CORE\0", notes) - 4
    whole = int.from_bytes(sound[at : at + 4], "little")
    filler = struct.pack("III", 0, whole - 100 - 12, 0)
    data = bytearray(sound)
    data[at : at + 4], data[at + 116 : at + 128] = struct.pack("I", 100), filler
    path.write_bytes(data)
    assert "its note on a thread has only 100" in tools.inspect(path, status=1)


@pytest.mark.parametrize("build", BOTH, ids=str)
def test_a_damaged_team_costs_only_its_own_part(build, start, open_space):
    program = start(build, "regions.c", "nested", 2, 3).stop()
    space, sound = open_space(program), tools.report_of("-p", program.pid)
    spoiled = next(
        r for r in sound["regions"] if r["level"] == 2 and program.pid not in r["members"]
    )
    region = space.region(space.thread(spoiled["members"][1]))
    # Our handle holds the address space, the runtime, and then the team.
    team = ctypes.c_uint64.from_address(region + 16).value
    path = program.core()
    at = Core(path).offset_of(team)
    with open(path, "r+b") as file:
        file.seek(at)
        file.write(b"\xa5" * 1024)
    report = tools.report_of(path, status=1)
    for thread in report["threads"]:
        expected = tools.thread_of(sound, thread["lwp"])["thread_num"]
        assert thread["thread_num"] == (None if thread["lwp"] in spoiled["members"] else expected)
        assert thread["backtrace"]


def check_consistency(report):
    regions = {region["id"]: region for region in report["regions"]}
    for region in regions.values():
        assert region["parent"] is None or regions[region["parent"]]["level"] == region["level"] - 1
        members = [lwp for lwp in region["members"] if lwp]
        assert len(members) == len(set(members))
        if region.get("entry"):
            directive = f"num_threads({region['team_size']}) /* level {region['level']} */"
            assert directive in LINES[region["entry"]["line"] - 1]
    for task in report["tasks"]:
        if task["entry"] and task["region"] is not None:
            text = LINES[task["entry"]["line"] - 1]
            assert ("omp task" in text) == (task["kind"] == "explicit")
            assert f"level {regions[task['region']]['level']} " in text
    for thread in report["threads"]:
        if thread["region"] is not None:
            assert regions[thread["region"]]["members"][thread["thread_num"]] in (
                thread["lwp"],
                None,
            )
    assert not [
        each
        for each in report.get("findings", [])
        if each["kind"] not in ("straggler", "contention", "stopped")
    ]


MOMENTS = builds.on_every_layout(BOTH) + [CLANG.but(debug=True), builds.GCC_ON_LIBOMP]
MOMENTS += [build.but(agent=True) for build in BOTH] + [build.but(optimize="-O2") for build in BOTH]


@pytest.mark.parametrize("build", MOMENTS, ids=str)
def test_random_moments(build, start, open_space, record_property):
    program = start(build, "healthy.c", "forks")
    reports = tools.snapshots(program, 100)
    space, line_of = open_space(program), line_finder(program)
    for _ in range(40 * REPEAT):
        reports.append(Walk(space, program.stop().lwps(), line_of).report)
        program.resume()
        time.sleep(0.001)
    for report in reports:
        check_consistency(report)
    assert any(region["level"] == 3 for report in reports for region in report["regions"])
    record_property("random moments", len(reports))


@pytest.mark.parametrize("build", BOTH + [CLANG.but(debug=True)], ids=str)
def test_moments_of_start_up_and_exit(build, launch, record_property):
    command, choices, reports = [build.compile("healthy.c"), "forks", 3], random.Random(1), []
    for _ in range(12 * REPEAT):
        program = launch(command, build.environment())
        while program.stop().state_of(program.pid) == "T":
            done = tools.run_inspector("--json", "-p", program.pid)
            assert done.returncode in (0, 1) or "has ended" in done.stderr
            reports += map(json.loads, done.stdout.splitlines())
            program.resume()
            time.sleep(choices.random() / 3000)
        assert program.process.wait() == 0
    for report in reports:
        check_consistency(report)
    assert len({len(report["threads"]) for report in reports}) > 1
    record_property("random moments", len(reports))
