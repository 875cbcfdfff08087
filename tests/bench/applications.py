"""One look at running applications: how long it takes, and how long it pauses them."""

import statistics
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from harness import builds, tools
from harness.builds import BUILD, GCC, INSPECT, make_once, output_of
from harness.programs import Program, wait_until

PYTORCH = builds.RUNTIMES / "pytorch" / "bin"
ROUNDS = 9
TORCH_LOOP = """
import torch
torch.set_num_threads(2)
matrix = torch.ones(500, 500)
while True:
    (matrix @ matrix).tanh()
"""
MELT = """
lattice fcc 0.8442
region box block 0 20 0 20 0 20
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 3.0 87287
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0
fix 1 all nve
run 10000000
"""
WATER = """
#include "oplsaa.ff/forcefield.itp"
#include "oplsaa.ff/spce.itp"
[ system ]
water
[ molecules ]
"""


def pytorch(folder):
    return [PYTORCH / "python", "-c", TORCH_LOOP]


def lammps(folder):
    (folder / "melt").write_text(MELT)
    return ["/usr/bin/lmp", "-in", "melt"]


def gromacs(folder):
    (folder / "topol.top").write_text(WATER)
    (folder / "grompp.mdp").write_text("nsteps = -1\ncoulombtype = PME\n")
    output_of(*"gmx solvate -cs spc216 -box 4 -o conf.gro -p topol.top".split(), cwd=folder)
    output_of("gmx", "grompp", cwd=folder)
    return "/usr/bin/gmx -quiet mdrun -ntmpi 1 -ntomp 2 -pin off".split()


@contextmanager
def computing(application, sign):
    """`sign` is in its report once it is at work."""
    ticker = BUILD / "programs" / "ticker.so"
    source = builds.PROGRAMS / "ticker.c"
    make_once(ticker, [source], lambda: output_of("gcc", "-shared", "-fPIC", source, "-o", ticker))
    environment = {**GCC.environment(), "OMP_NUM_THREADS": "2", "LD_PRELOAD": str(ticker)}
    with tempfile.TemporaryDirectory() as folder:
        program = Program(application(Path(folder)), environment, folder)
        try:
            wait_until(lambda: sign in tools.run_inspector("-p", program.pid).stdout, "work")
            time.sleep(2)
            yield program
        finally:
            program.close()


def look(program, command):
    """The seconds that the command takes, and the sum of the pauses that the program has seen."""
    before = len(program.records("paused"))
    began = time.perf_counter()
    subprocess.run([*command, str(program.pid)], capture_output=True)
    seconds = time.perf_counter() - began
    time.sleep(0.02)
    pauses = [each["paused"] for each in program.records("paused")[before:]]
    # The program does not report a gap of less than two of its steps.
    return seconds, max(sum(pauses), 0.0004)


def compare(application, sign, others):
    """The median seconds and pause of the inspector, and then of each other command."""
    commands = [[INSPECT, "--watch", "0", "-p"], *others]
    with computing(application, sign) as program:
        rounds = [[look(program, command) for command in commands] for _ in range(ROUNDS)]
    return [[statistics.median(column) for column in zip(*looks)] for looks in zip(*rounds)]


APPLICATIONS = (
    ("PyTorch", pytorch, "team of 2"),
    # Debian's build has the runtime, but not the package that uses it for forces.
    ("LAMMPS", lammps, "Verlet::run"),
    ("GROMACS", gromacs, "do_force"),
)


def default_looks(count):
    """Yields each application's name, the median seconds, and how many looks had each finding."""
    for name, application, sign in APPLICATIONS:
        seconds, findings = [], Counter()
        with computing(application, sign) as program:
            for _ in range(count):
                began = time.perf_counter()
                done = tools.run_inspector("--json", "-p", program.pid)
                seconds.append(time.perf_counter() - began)
                findings.update({each["kind"] for each in tools.json_in(done.stdout)["findings"]})
        yield name, statistics.median(seconds), findings


def comparisons():
    """Yields what is compared, our seconds, the other's, and the goal for their ratio."""
    eu_stack = ["eu-stack", "-p"]
    pystack = [PYTORCH / "pystack", "remote", "--native-all"]
    pystack_pause = None
    for name, application, sign in APPLICATIONS:
        ours, with_eu_stack, with_pystack = compare(application, sign, [eu_stack, pystack])
        yield f"One look at {name}, against eu-stack", ours[0], with_eu_stack[0], 5
        # pystack soon gives up on a process that is not Python, so PyTorch sets the bar.
        pystack_pause = pystack_pause or with_pystack[1]
        yield f"Pause of {name}, against pystack's of PyTorch", ours[1], pystack_pause, 50


def with_dwarf(megabytes, compression):
    """A hung program with that much debug information, from copies of one unit full of types."""
    path = BUILD / "programs" / f"dwarf-{megabytes}-{compression}"
    sources = [builds.PROGRAMS / name for name in ("hangs.c", "record.c")]
    filler = path.with_suffix(".o")
    members = "".join(f"int m{number};" for number in range(50))
    text = "".join(f"struct s{n} {{{members}}}; static struct s{n} *v{n};" for n in range(200))
    text += "static void function(void) {}"

    def make():
        output_of("gcc", "-g", "-w", "-c", "-xc", "-", "-o", filler, input=text)
        sizes = [line.split() for line in output_of("size", "-A", filler).splitlines()]
        size = next(int(words[1]) for words in sizes if words[:1] == [".debug_info"])
        flags = ["-g", "-fopenmp", "-D_GNU_SOURCE", "-fuse-ld=mold"]
        flags.append(f"-Wl,--compress-debug-sections={compression}")
        copies = [filler.name] * ((megabytes << 20) // size)
        output_of("gcc", *flags, *copies, *sources, "-o", path, cwd=path.parent)

    return make_once(path, sources, make)
