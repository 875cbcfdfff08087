"""The portable archive, the conda package and a build without root, as a user with no rights."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from harness.builds import BUILD, PROGRAMS, ROOT, RUNTIMES, output_of
from harness.programs import Program

TOOLCHAIN = BUILD / "portable" / "toolchain"
CONDA_FORGE = ["--override-channels", "-c", "conda-forge"]
GLIBC = re.compile(r"(libc|libm|libdl|librt|libpthread|ld-linux[-\w]*)\.so")
FINDING = re.compile(r"deadlock \(.*hangs\.c:\d+", re.DOTALL)


def run_slowly(*words):
    """Without the settings of the make that runs these tests."""
    unwanted = ("MAKEFLAGS", "MFLAGS", "BUILD")
    environment = {name: text for name, text in os.environ.items() if name not in unwanted}
    return subprocess.run(words, env=environment, capture_output=True, text=True, timeout=900)


def create_environment(prefix, *packages):
    done = run_slowly("micromamba", "create", "-q", "-y", "-p", prefix, *CONDA_FORGE, *packages)
    assert done.returncode == 0, done.stdout + done.stderr


class System:
    """A root, and a new folder in it that holds a program built for glibc 2.17."""

    def __init__(self, root):
        self.root = root
        (root / "tmp").mkdir(exist_ok=True)
        (root / "tmp").chmod(0o1777)
        self.folder = Path(tempfile.mkdtemp(dir=root / "tmp"))
        self.folder.chmod(0o777)
        shutil.copy(TOOLCHAIN / "lib" / "libgomp.so.1", self.folder)
        compiler = next(TOOLCHAIN.glob("bin/*-conda-linux-gnu-gcc"))
        flags = ["-g", "-w", "-D_GNU_SOURCE", "-fopenmp", "-Wl,-rpath,$ORIGIN"]
        sources = [PROGRAMS / "hangs.c", PROGRAMS / "record.c"]
        output_of(compiler, *sources, *flags, "-ldl", "-o", self.folder / "hangs")

    def inside(self, path):
        return Path("/") / path.relative_to(self.root)

    def command(self, *words):
        enter = [sys.executable, Path(__file__).with_name("enter.py")]
        return [*enter, self.root, self.inside(self.folder), *words]

    def unpack(self):
        archive = max(BUILD.glob("libompd-*-portable-*.tar.gz"), key=os.path.getmtime)
        prefix = self.folder / "any where"
        prefix.mkdir()
        output_of("tar", "xf", archive, "--strip-components=1", "-C", prefix)
        return prefix

    def hang(self, *settings):
        command = self.command(*settings, "./hangs", "lock_order")
        return closing(Program(command, {}, self.folder).await_ready())

    def explains_a_hang_and_a_core(self, prefix, debuggers):
        inspect = self.inside(prefix / "bin" / "ompd-inspect")
        plugin = self.inside(prefix / "lib" / "ompd" / "ompd" / "__init__.py")
        why = ["-q", "-nx", "-batch", "-ex", f"source {plugin}", "-ex", "ompd why"]
        with self.hang() as program:
            looks = [[inspect, "-p", str(program.pid)]]
            looks += [[gdb, *why, "-p", str(program.pid)] for gdb in debuggers]
            for look in looks:
                assert FINDING.search(output_of(*self.command(*look))), look
            core = program.core()
        core.chmod(0o644)
        looks = [[inspect, core.name]] + [[gdb, *why, "hangs", core.name] for gdb in debuggers]
        for packer in ("zstd", "xz", "lz4", "gzip"):
            with open(core, "rb") as plain, open(self.folder / packer, "wb") as packed:
                subprocess.run([packer, "-1", "-c"], stdin=plain, stdout=packed, check=True)
            looks.append([inspect, packer])
        for look in looks:
            assert FINDING.search(output_of(*self.command(*look))), look


@pytest.fixture
def system(request):
    name = getattr(request, "param", None)
    system = System(BUILD / "portable" / "roots" / name if name else Path("/"))
    # `make test-portable` gives the tests a mount namespace of their own.
    if not (system.root / "proc" / "self").exists():
        output_of("mount", "-t", "proc", "proc", system.root / "proc")
    yield system
    shutil.rmtree(system.folder)


every_root = pytest.mark.parametrize("system", ["glibc-2.17", "bullseye", "trixie"], indirect=True)


@every_root
def test_the_archive(system):
    debuggers = [] if system.root.name == "glibc-2.17" else ["/usr/bin/gdb"]
    system.explains_a_hang_and_a_core(system.unpack(), debuggers)


@every_root
def test_the_archives_agent(system):
    prefix = system.inside(system.unpack().rename(system.folder / "plain"))
    with system.hang(f"LD_PRELOAD={prefix}/lib/libompd-agent.so") as program:
        look = system.command(prefix / "bin" / "ompd-inspect", "-p", str(program.pid))
        assert "deadlock (exact)" in output_of(*look)


def test_the_archive_in_debuggers_that_have_their_own_libraries(system):
    debuggers = [RUNTIMES / name / "bin" / "gdb" for name in ("gdb-10", "gdb-12", "gdb")]
    system.explains_a_hang_and_a_core(system.unpack(), ["/usr/bin/gdb", *debuggers])


def test_the_archive_ignores_the_library_path(system):
    prefix = system.unpack()
    for library in (prefix / "lib" / "ompd" / "bundled").iterdir():
        (system.folder / library.name).write_text("not a library")
    with system.hang() as program:
        words = [f"LD_LIBRARY_PATH={system.folder}", prefix / "bin" / "ompd-inspect"]
        assert FINDING.search(output_of(*system.command(*words, "-p", str(program.pid))))


def test_what_other_programs_load_brings_nothing_along(system):
    folder = system.unpack() / "lib" / "ompd"
    for name in ("libompd.so", "libompd-report.so", "libompd-agent.so"):
        dynamic = output_of("readelf", "-d", folder / name)
        assert all(GLIBC.match(each) for each in re.findall(r"NEEDED.*\[(.*)\]", dynamic))
        assert "PATH" not in dynamic
    exports = output_of("nm", "-D", "--defined-only", "-j", folder / "libompd-report.so").split()
    assert exports and all(name.startswith("ompdr_") for name in exports)


def test_each_bundled_library_has_its_licence(system):
    prefix = system.unpack()
    licences = prefix / "share" / "doc" / "libompd" / "licences"
    packages = dict(re.findall(r"(\S+) is from (\S+)", (licences / "README").read_text()))
    assert {each.name for each in (prefix / "lib/ompd/bundled").iterdir()} < packages.keys()
    assert all(any((licences / package).iterdir()) for package in packages.values())


def test_the_conda_package(system):
    prefix = system.folder / "environment"
    create_environment(prefix, "-c", BUILD / "conda", "libompd", "llvm-openmp")
    system.explains_a_hang_and_a_core(prefix, ["/usr/bin/gdb"])


def install_from_source(prefix, *older):
    """With the packages that the manual names."""
    manual = (ROOT / "docs" / "install.md").read_text()
    packages = re.search(r"-c conda-forge (c-compiler .*)", manual)[1].split()
    if any(each.startswith("gcc") for each in older):
        packages.remove("c-compiler")
    create_environment(prefix, *packages, *older)
    make = ["make", "-s", "-j2", "-C", ROOT, "install", f"PREFIX={prefix}", f"BUILD={prefix}/build"]
    return run_slowly("micromamba", "run", "-p", prefix, *make)


@pytest.mark.parametrize("older", ["", "gcc_linux-64=8 json-c=0.13 sysroot_linux-64=2.17"])
def test_a_build_from_source(system, older):
    prefix = system.folder / "environment"
    done = install_from_source(prefix, *older.split())
    assert done.returncode == 0, done.stderr
    system.explains_a_hang_and_a_core(prefix, ["/usr/bin/gdb"])


def test_a_library_that_is_too_old_is_named(tmp_path):
    done = install_from_source(tmp_path / "environment", "elfutils=0.173")
    assert done.returncode != 0 and "elfutils 0.176 or later is needed" in done.stderr
