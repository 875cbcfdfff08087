"""The compilers and runtimes that programs are built and run with."""

import fcntl
import functools
import os
import re
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = ROOT / os.environ.get("BUILD", "build")
PROGRAMS = ROOT / "tests" / "programs"
RUNTIMES = ROOT / "build" / "runtimes"
LIBRARY = BUILD / "lib" / "libompd.so"
AGENT = BUILD / "lib" / "libompd-agent.so"
INSPECT = BUILD / "bin" / "ompd-inspect"
PLUGIN = ROOT / "gdb-plugin" / "ompd" / "__init__.py"

# Set by `make test-matrix`, which has fetched the other runtimes and compilers.
WITH_MATRIX = bool(os.environ.get("LIBOMPD_MATRIX"))
OTHER_LIBOMPS = [f"libomp-debian-{version}" for version in (13, 14, 16, 19)] + [
    f"libomp-conda-{version}{form}" for version in (17, 22, 23) for form in ("", "-stripped")
]
OTHER_LIBGOMPS = [f"libgomp-conda-{version}-stripped" for version in (9, 11, 13, 16)]
# These publish no table of offsets. Only the tests that name them run on them.
TABLELESS_LIBOMPS = [
    f"libomp-conda-{name}" for name in ("8-stripped", "12-stripped", "23-tableless")
]
# Folders of RUNTIMES to try in place of those.
if CHOSEN := os.environ.get("LIBOMPD_RUNTIMES", "").split():
    OTHER_LIBOMPS = [name for name in CHOSEN if name.startswith("libomp")]
    TABLELESS_LIBOMPS = []
    OTHER_LIBGOMPS = [name for name in CHOSEN if name.startswith("libgomp")]
DRIVERS = {
    ("gcc", ".cpp"): "g++",
    ("gcc", ".f90"): "gfortran",
    ("clang", ".cpp"): "clang++",
    ("clang-19", ".cpp"): "clang++-19",
    ("clang-19", ".f90"): "flang-new-19",
}
RETURN = b"\xc3"
EXTRA_FLAGS = {"gfortran": ["-cpp"], "flang-new-19": ["-cpp"]}


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=90, **options)
    assert done.returncode == 0, f"{command}: {done.stdout}{done.stderr}"
    return done.stdout


def make_once(path, sources, make):
    """Test workers run side by side, and share what any of them has built."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{path}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        newest = max(source.stat().st_mtime for source in sources)
        if not path.exists() or path.stat().st_mtime < newest:
            path.unlink(missing_ok=True)
            make()
    return path


def shared_library(source, compiler):
    path = BUILD / "programs" / f"{Path(source).stem}-{compiler}.so"
    words = [compiler, "-g", "-fopenmp", "-shared", "-fPIC", PROGRAMS / source, "-o", path]
    return make_once(path, [PROGRAMS / source], lambda: output_of(*words))


@functools.cache
def system_library(compiler, name):
    program = Build(compiler).compile("regions.c")
    line = next(line for line in output_of("ldd", program).splitlines() if name in line)
    return Path(line.split()[2]).resolve()


@dataclass(frozen=True)
class Build:
    """`runtime` is libomp or libgomp for the system's, or a folder of RUNTIMES."""

    compiler: str
    runtime: str = ""
    optimize: str = "-O0"
    debug: bool = False
    agent: bool = False
    flags: tuple = ()

    def __str__(self):
        words = [self.runtime, self.compiler, self.optimize[1:], *self.flags]
        return "-".join(words + ["debug"] * self.debug + ["agent"] * self.agent)

    def but(self, **changes):
        return replace(self, **changes)

    @property
    def kind(self):
        return self.runtime.split("-")[0]

    @property
    def is_clang(self):
        return self.compiler.startswith("clang")

    @property
    def has_table(self):
        return not re.match(r"libomp-\w+-(8|9|1[012])\b|.*-tableless", self.runtime)

    def compile(self, source):
        name = "".join((source.replace(".", "-"), "-", self.compiler, self.optimize, *self.flags))
        path = BUILD / "programs" / name.replace("/", "_")
        flags = ["-g", "-D_GNU_SOURCE", "-fopenmp", "-pthread", self.optimize, *self.flags]
        headers = []
        if self.compiler == "clang-19":
            # Debian's packages of omp.h exclude each other, so it borrows the default Clang's.
            headers = ["-idirafter", output_of("clang", "-print-resource-dir").strip() + "/include"]
            flags += [f"-L{system_library('clang', 'libomp.so.5').parent}", "-w"]
        side_files = Path(f"{path}.files")
        record = side_files / "record.o"
        driver = DRIVERS.get((self.compiler, Path(source).suffix), self.compiler)

        def make():
            side_files.mkdir(exist_ok=True)
            output_of(
                self.compiler, *flags, *headers, "-w", "-c", PROGRAMS / "record.c", "-o", record
            )
            newer = [self.runtime_file()] if headers else []
            words = [
                driver,
                PROGRAMS / source,
                record,
                *newer,
                *flags,
                *EXTRA_FLAGS.get(driver, headers),
            ]
            output_of(*words, "-o", path, cwd=side_files)

        inputs = [PROGRAMS / name for name in (source, "record.c", "record.h")]
        return make_once(path, inputs, make)

    @property
    def soname(self):
        return "libomp.so.5" if self.kind == "libomp" else "libgomp.so.1"

    def runtime_file(self):
        if self.runtime == self.kind:
            return system_library("clang" if self.kind == "libomp" else "gcc", self.soname)
        return RUNTIMES / self.runtime / self.soname

    def environment(self):
        prefixes = ("OMP_", "KMP_", "GOMP_", "LD_", "DEBUGINFOD")
        result = {key: text for key, text in os.environ.items() if not key.startswith(prefixes)}
        result["KMP_WARNINGS"] = "off"
        if self.kind == "libomp" and not self.is_clang:
            link = BUILD / "programs" / self.runtime / "libgomp.so.1"
            make_once(link, [self.runtime_file()], lambda: link.symlink_to(self.runtime_file()))
            result["LD_LIBRARY_PATH"] = str(link.parent)
        elif self.runtime != self.kind:
            assert self.runtime_file().exists(), "run `make test-matrix`"
            result["LD_LIBRARY_PATH"] = str(self.runtime_file().parent)
        if self.debug:
            result["OMP_DEBUG"] = "enabled"
        if self.agent:
            result["LD_PRELOAD"] = str(AGENT)
        return result


CLANG = Build("clang", "libomp")
GCC = Build("gcc", "libgomp")
GCC_ON_LIBOMP = Build("gcc", "libomp")
BOTH = [CLANG, GCC]


def optimized_too(builds):
    return [build.but(optimize=level) for build in builds for level in ("-O0", "-O2")]


def on_every_runtime(builds):
    """With the matrix, each build also runs on the other versions of its runtime."""
    others = OTHER_LIBOMPS + OTHER_LIBGOMPS if WITH_MATRIX else []
    return builds + [
        build.but(runtime=name)
        for build in builds
        for name in others
        if name.startswith(build.kind)
    ]


def without_a_table(build):
    return [build.but(runtime=name) for name in TABLELESS_LIBOMPS if WITH_MATRIX]


def on_every_layout(builds):
    """The same, without the unstripped twins."""
    return [
        build
        for build in on_every_runtime(builds)
        if f"{build.runtime}-stripped" not in OTHER_LIBOMPS
    ]


def changed_runtime(build, path, function, change):
    """The variables that load a copy of the runtime, in which one function has other code."""
    lines = output_of("nm", "-DS", "--without-symbol-versions", build.runtime_file()).splitlines()
    words = next(line.split() for line in lines if line.endswith(f" {function}"))
    start, size = int(words[0], 16), int(words[1], 16)
    image = build.runtime_file().read_bytes()
    code = image[start : start + size]
    assert change(code) != code
    path.write_bytes(image[:start] + change(code).ljust(size, RETURN) + image[start + size :])
    (path.parent / build.soname).symlink_to(path)
    return {"LD_PRELOAD": str(path), "LD_LIBRARY_PATH": str(path.parent)}
