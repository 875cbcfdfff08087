"""Which rank holds up a real MPI job, and which jobs have none that does."""

import json
import os
import re
import shlex
import signal
import subprocess

import pytest
from harness import tools
from harness.builds import INSPECT, ROOT, output_of
from harness.jobs import EVERY_MPI, OPEN_MPI, end_job, job_environment
from harness.programs import wait_until

on_every_mpi = pytest.mark.parametrize("mpi", EVERY_MPI, ids=str)
FIRST_RELEASE = ROOT / "tests" / "system" / "reports" / "schema-1.json"
LAMMPS_INPUT = """
lattice fcc 0.8442
region box block 0 4 0 4 0 4
create_box 1 box
create_atoms 1 box
mass 1 1.0
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0
fix 1 all nve
dump 1 all atom 1 {fifo}
run 100000
"""


@pytest.fixture
def start_job(launch):
    """Starts a job, and gives it `pids`, by rank."""
    jobs = []

    def start_job(mpi, size, *command):
        job = launch(mpi.command(size, *command), job_environment())
        job.pids = []
        jobs.append(job)
        wait_until(lambda: len(job.records("ready")) == size, "the ranks")
        job.pids = sorted((record["ready"] for record in job.records("ready")), key=mpi.rank_of)
        return job

    yield start_job
    for job in jobs:
        end_job(job.process, job.pids)


def listed(pids):
    return ",".join(map(str, pids))


def merged(saved, *words):
    done = tools.run_inspector("merge", *words, "-", input=saved)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def findings_in(saved):
    return json.loads(merged(saved, "--json"))["findings"]


def is_at_rest(report):
    threads = [thread for thread in report["threads"] if thread["openmp"]]
    return all(thread["progress"] != "moving" or thread["state"] == "idle" for thread in threads)


def save_once_settled(pids, moving=0):
    """On a busy machine, a rank may take a while to get from its last record to its wait."""

    def look():
        saved = tools.inspect("--json", "-p", listed(pids))
        resting = sum(is_at_rest(json.loads(line)) for line in saved.splitlines())
        return resting == len(pids) - moving and saved

    return wait_until(look, "the ranks to come to rest")


def the_finding(saved, kind, ranks):
    (finding,) = findings_in(saved)
    assert (finding["kind"], finding["ranks"], finding["certainty"]) == (kind, ranks, "inferred")
    assert f"rank {ranks[0]} " in merged(saved).splitlines()[0]
    return finding["message"]


@on_every_mpi
@pytest.mark.parametrize(
    "scenario, kind, words",
    [
        ("skips_a_sum", "collective_mismatch", "Rank 1 is waiting in MPI_Finalize"),
        ("wrong_tag", "late_rank", "Rank 1 is waiting in MPI_Recv (peer 0, tag 99)"),
        ("opens_a_pipe", "late_rank", "Rank 1 is waiting in openat on results"),
        ("one_stuck_rank", "late_rank", "Rank 1 cannot go on (deadlock)"),
        ("computes", "late_rank", "Rank 1 is running in compute()"),
    ],
)
def test_the_odd_rank_is_named(mpi, scenario, kind, words, start_job):
    job = start_job(mpi, 3, mpi.compile("job.c"), scenario, 1)
    saved = save_once_settled(job.pids, moving=scenario == "computes")
    message = the_finding(saved, kind, [1])
    assert message.startswith(words) and "Ranks 0, 2 are waiting in MPI_" in message
    assert ("only be slow" in message) == (scenario == "computes") and "One look" not in message
    for line in saved.splitlines():
        tools.check_schema(json.loads(line))


@on_every_mpi
def test_two_calls_of_one_collective_without_lines(mpi, start_job):
    job = start_job(mpi, 4, mpi.compile("job.c", "-g0"), "two_sites")
    saved = save_once_settled(job.pids)
    assert "One look" not in the_finding(saved, "collective_mismatch", [2])
    text = merged(saved)
    assert text.startswith("4 processes in 2 states") and "Backtrace of rank 2" in text
    assert re.findall(r"\+ two_sites .*<(.*)>", text) == ["rank 2", "ranks 0-1, 3"]
    folded = merged(saved, "--folded").splitlines()
    assert [line.rpartition(";")[2] for line in folded] == ["MPI_Allreduce 1", "MPI_Allreduce 3"]
    assert len({line.rpartition(" ")[0] for line in folded}) == 2
    assert "ranks 0-1, 3" in output_of("dot", "-Tplain", input=merged(saved, "--dot"))
    shown = tools.inspect("--show", "threads", "-p", listed(job.pids))
    assert re.findall(r"^ranks? [^:]*", shown, re.M) == ["rank 2", "ranks 0-1, 3"]
    once = tools.inspect("--json", "--watch", "0", "-p", listed(job.pids))
    assert "One look cannot tell" in the_finding(once, "collective_mismatch", [2])
    lines = saved.splitlines(keepends=True)
    without_odd = "".join(lines[:2])
    assert not findings_in(without_odd)
    assert "Missing from the input: ranks 2-3" in merged(without_odd)


@on_every_mpi
def test_one_fortran_wrapper_reached_from_two_callers(mpi, start_job):
    job = start_job(mpi, 3, mpi.compile("job.f90"))
    message = the_finding(save_once_settled(job.pids), "collective_mismatch", [2])
    assert re.search(r"Rank 2 is waiting in MPI_Allreduce in \S*add_up", message)


@on_every_mpi
def test_the_peer_and_tag_of_a_fortran_receive(mpi, start_job):
    job = start_job(mpi, 3, mpi.compile("job.f90"), "receive")
    message = the_finding(save_once_settled(job.pids), "late_rank", [2])
    assert "MPI_Recv (peer 1, tag 99)" in message


@on_every_mpi
def test_a_stopped_rank(mpi, start_job):
    job = start_job(mpi, 3, mpi.compile("job.c"), "keeps_summing")
    os.kill(job.pids[1], signal.SIGSTOP)
    saved = save_once_settled(job.pids)
    assert "Rank 1 has been stopped" in the_finding(saved, "late_rank", [1])
    assert "rank 1: stopped" in merged(saved)


@pytest.mark.parametrize(
    "mpi, scenario",
    [(mpi, name) for mpi in EVERY_MPI for name in ("halves_differ", "awaits_results")]
    + [(OPEN_MPI, "loops_without_variables")],
    ids=str,
)
def test_a_job_that_goes_on_has_no_finding(mpi, scenario, start_job):
    job = start_job(mpi, 4, mpi.compile("job.c"), scenario)
    saved = save_once_settled(job.pids, moving=3 if scenario == "awaits_results" else 4)
    assert not findings_in(saved)
    assert not findings_in(tools.inspect("--json", "--watch", "1", "-p", listed(job.pids)))


@on_every_mpi
def test_two_jobs_on_one_node_stay_apart(mpi, start_job):
    executable = mpi.compile("job.c")
    jobs = [start_job(mpi, 3, executable, "two_sites", odd) for odd in (0, 2)]
    saved = "".join(save_once_settled(job.pids) for job in jobs)
    assert sorted(finding["ranks"] for finding in findings_in(saved)) == [[0], [2]]
    assert merged(saved).startswith("6 processes in 2 jobs")
    family = tools.inspect("--json", "-r", "-p", jobs[1].pid).splitlines()
    processes = [json.loads(line)["process"] for line in family]
    assert processes[0]["children"] == sorted(jobs[1].pids)
    assert [process["pid"] for process in processes[1:]] == sorted(jobs[1].pids)


def as_first_release(line):
    """The same report, with only the keys that 0.1.0 wrote."""
    report, sample = json.loads(line), json.loads(FIRST_RELEASE.read_text())

    def trim(new, old):
        return {key: value for key, value in new.items() if key in old}

    report = trim(report, sample)
    report["threads"] = [trim(thread, sample["threads"][0]) for thread in report["threads"]]
    for thread in report["threads"]:
        frame = sample["threads"][0]["backtrace"][0]
        thread["backtrace"] = [trim(each, frame) for each in thread["backtrace"]]
    return json.dumps(report) + "\n"


def test_reports_of_the_first_release_mixed_with_new_ones(start_job):
    job = start_job(OPEN_MPI, 4, OPEN_MPI.compile("job.c", "-g0"), "two_sites")
    lines = save_once_settled(job.pids).splitlines(keepends=True)
    for old_ranks in ({0}, {2}, {0, 1, 3}, {0, 1, 2, 3}):
        saved = "".join(
            as_first_release(line) if rank in old_ranks else line for rank, line in enumerate(lines)
        )
        assert "One look cannot tell" in the_finding(saved, "collective_mismatch", [2])
        assert merged(saved).startswith("4 processes in 2 states")


def test_lammps_with_a_dump_that_nobody_reads(launch, tmp_path):
    fifo = tmp_path / "dump.fifo"
    os.mkfifo(fifo)
    (tmp_path / "in").write_text(LAMMPS_INPUT.format(fifo=fifo))
    reader = os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)
    command = OPEN_MPI.command(4, "lmp", "-log", "none", "-screen", "none", "-in", tmp_path / "in")
    job = launch(command, job_environment())

    def blame():
        saved = tools.run_inspector("--json", "-r", "-p", job.pid).stdout
        found = json.loads(tools.run_inspector("merge", "--json", "-", input=saved).stdout)
        return [each for each in found["findings"] if f"write on {fifo}" in each["message"]]

    try:
        (finding,) = wait_until(blame, "the pipe to fill")
    finally:
        end_job(job.process, [])
        os.close(reader)
    assert (finding["kind"], finding["ranks"]) == ("late_rank", [0])
    assert "waiting in MPI_" in finding["message"]


def documented_line(launcher, program):
    text = (ROOT / "docs" / "mpi.md").read_text().replace("\\\n", "")
    line = re.search(rf"^{launcher} .*", text, re.M)[0]
    return line.replace("./solver", str(program)).replace(" >job.json", "")


@pytest.mark.parametrize("status", [1, 2])
def test_the_documented_mpirun_line_survives_an_inspector_that_fails(status, start_job, tmp_path):
    """Three inspectors stand for three nodes. The first fails before the others begin."""
    job = start_job(OPEN_MPI, 3, OPEN_MPI.compile("job.c"), "two_sites")
    save_once_settled(job.pids)
    first = f"-p {job.pids[0]} {tmp_path}/absent" if status == 1 else "--all-of no-such-program"
    wrapper = tmp_path / "ompd-inspect"
    wrapper.write_text(
        f"""#!/bin/sh
        case $OMPI_COMM_WORLD_RANK in
        0) {INSPECT} --json {first}; status=$?; echo $status >{tmp_path}/status; exit $status ;;
        1) pids={job.pids[1]}{f",{job.pids[0]}" * (status == 2)} ;;
        2) pids={job.pids[2]} ;;
        esac
        until [ -e {tmp_path}/status ]; do sleep 0.05; done
        sleep 1.2
        exec {INSPECT} --json -p $pids"""
    )
    wrapper.chmod(0o755)
    line = documented_line("mpirun", "solver").replace("--hostfile hosts", "--oversubscribe")
    words = shlex.split(line.replace("ppr:1:node", "ppr:3:node"))
    environment = job_environment() | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    saved = output_of(*OPEN_MPI.launcher[:1], *words[1:], env=environment, stdin=subprocess.DEVNULL)
    assert (tmp_path / "status").read_text() == f"{status}\n"
    assert "Missing" not in the_finding(saved, "collective_mismatch", [2])


def test_the_documented_pdsh_line(start_job):
    job = start_job(OPEN_MPI, 3, OPEN_MPI.compile("job.c", "-DFOR_PDSH"), "two_sites")
    save_once_settled(job.pids)
    line = documented_line("pdsh", OPEN_MPI.compile("job.c", "-DFOR_PDSH"))
    words = shlex.split(line.replace("node[01-64]", "localhost"))
    environment = {"PATH": f"{INSPECT.parent}:{os.environ['PATH']}", "PDSH_RCMD_TYPE": "exec"}
    the_finding(output_of(*words, env=environment), "collective_mismatch", [2])
