"""MPI libraries, and the jobs that are started with them."""

import contextlib
import os
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .builds import BUILD, GCC, PROGRAMS, WITH_MATRIX, Build, make_once, output_of


@dataclass(frozen=True)
class Mpi:
    name: str
    launcher: tuple
    rank_variable: str

    def __str__(self):
        return self.name

    def compile(self, source, *flags):
        if source.endswith(".c"):
            return Build(f"mpicc.{self.name}", "libgomp", "-O2", flags=flags).compile(source)
        path = BUILD / "programs" / f"{Path(source).stem}-f90-{self.name}"
        words = [f"mpif90.{self.name}", "-O2", "-fno-inline", "-fopenmp", PROGRAMS / source]
        words += ["-J", f"{path}.files", "-o", path]
        Path(f"{path}.files").mkdir(parents=True, exist_ok=True)
        return make_once(path, [PROGRAMS / source], lambda: output_of(*words))

    def command(self, size, *words):
        return [*self.launcher, "-n", str(size), *map(str, words)]

    def rank_of(self, pid):
        entries = Path(f"/proc/{pid}/environ").read_text(errors="replace").split("\0")
        prefix = f"{self.rank_variable}="
        return next(int(entry[len(prefix) :]) for entry in entries if entry.startswith(prefix))


OPEN_MPI = Mpi(
    "openmpi", ("mpirun.openmpi", "--oversubscribe", "--bind-to", "none"), "OMPI_COMM_WORLD_RANK"
)
MPICH = Mpi("mpich", ("mpiexec.mpich",), "PMI_RANK")
EVERY_MPI = [OPEN_MPI] + [MPICH] * WITH_MATRIX


def job_environment():
    """The ranks talk through shared memory, and share the processors while they wait."""
    return GCC.environment() | {
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_pml": "ob1",
        "OMPI_MCA_btl": "self,vader",
        "OMPI_MCA_mpi_yield_when_idle": "1",
        "UCX_TLS": "self,sm",
        "OMP_NUM_THREADS": "1",
        "OMP_WAIT_POLICY": "passive",
    }


def end_job(launcher, pids):
    """Ranks have process groups of their own. The launcher cleans up once they are gone."""
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    launcher.terminate()
    # Open MPI's launcher sometimes deadlocks while it cleans up.
    with contextlib.suppress(subprocess.TimeoutExpired):
        launcher.wait(5)
    launcher.kill()
    launcher.wait()
