"""Packaged MPI applications: whether a stalled rank is named, and how long a look takes."""

import os
import random
import signal
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from applications import MELT
from harness import tools
from harness.builds import INSPECT, shared_library
from harness.jobs import OPEN_MPI, end_job, job_environment
from harness.programs import Program, wait_until

TRIES, HEALTHY_LOOKS, ROUNDS = 20, 100, 5
WAYS = {
    "stopped": signal.SIGSTOP,
    "computing": signal.SIGRTMIN + 1,
    "blocked in read": signal.SIGRTMIN + 2,
    "blocked in a signal handler": signal.SIGRTMIN + 3,
}
SILICON = """
&control calculation='md', nstep=1000000, pseudo_dir='/usr/share/espresso/pseudo', disk_io='none' /
&system ibrav=2, celldm(1)=10.2, nat=2, ntyp=1, ecutwfc=20, nosym=.true. /
&electrons /
&ions /
ATOMIC_SPECIES
Si 28.086 Si.pz-vbc.UPF
ATOMIC_POSITIONS alat
Si 0 0 0
Si 0.26 0.25 0.24
K_POINTS automatic
2 2 2 0 0 0
"""


def lammps(folder):
    melt = MELT.replace("0 20", "0 10").replace("run", "neigh_modify every 1 delay 0\nrun")
    (folder / "melt").write_text(melt)
    return ["/usr/bin/lmp", "-in", "melt", "-screen", "none"]


def quantum_espresso(folder):
    (folder / "silicon").write_text(SILICON)
    return ["/usr/bin/pw.x", "-nk", "1", "-in", "silicon"]


@contextmanager
def at_work(application, size):
    preload = f"LD_PRELOAD={shared_library('stall_rank.c', 'mpicc.openmpi')}"
    with tempfile.TemporaryDirectory() as folder:
        command = OPEN_MPI.command(size, "-x", preload, *application(Path(folder)))
        job = Program(command, job_environment(), folder)
        job.pids = []
        try:
            wait_until(lambda: len(job.records("ready")) == size, "the ranks")
            pids = [each["ready"] for each in job.records("ready")]
            job.pids = sorted(pids, key=OPEN_MPI.rank_of)
            yield job
        finally:
            end_job(job.process, job.pids)


def report_on(job):
    return tools.run_inspector("-p", *job.pids).stdout


def send_and_await(job, pid, number, record):
    before = len(job.records(record))
    os.kill(pid, number)
    wait_until(lambda: len(job.records(record)) > before, f"a rank to be {record}")


@contextmanager
def stalled(job, rank, number):
    """The other ranks get a moment to run into the stalled one."""
    pid = job.pids[rank]
    if number == signal.SIGSTOP:
        os.kill(pid, number)
    else:
        send_and_await(job, pid, number, "stalled")
    time.sleep(0.2)
    yield
    if number == signal.SIGSTOP:
        os.kill(pid, signal.SIGCONT)
    else:
        send_and_await(job, pid, signal.SIGRTMIN, "released")


def is_named(job, rank, number):
    with stalled(job, rank, number):
        return report_on(job).partition("\n")[0].endswith(f": rank {rank} holds up the job")


def count_right_answers(application):
    chooser = random.Random(1)
    with at_work(application, 4) as job:
        for way, number in WAYS.items():
            right = sum(is_named(job, chooser.randrange(4), number) for _ in range(TRIES))
            yield f"a random rank {way}: named in the first line", right, TRIES
        reports = [report_on(job) for _ in range(HEALTHY_LOOKS)]
    for kind in ("collective_mismatch", "late_rank"):
        right = sum(text.startswith("4 processes") and kind not in text for text in reports)
        yield f"healthy: no {kind}", right, HEALTHY_LOOKS


def seconds_for(commands):
    began = time.perf_counter()
    for command in commands:
        subprocess.run(list(map(str, command)), capture_output=True)
    return time.perf_counter() - began


def time_looks(size):
    """The ranks are stopped, so that their spinning does not take the processors from the tools."""
    with at_work(lammps, size) as job:
        for pid in job.pids:
            os.kill(pid, signal.SIGSTOP)
        ours = [[INSPECT, "-p", *job.pids]]
        other = [["eu-stack", "-p", pid] for pid in job.pids]
        rounds = [(seconds_for(ours), seconds_for(other)) for _ in range(ROUNDS)]
    yield "stopped", *map(statistics.median, zip(*rounds))
