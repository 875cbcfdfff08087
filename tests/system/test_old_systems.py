"""The build with the oldest compiler and libraries that the manual allows, such as glibc 2.17."""

import subprocess

from harness.builds import GCC, ROOT, RUNTIMES, output_of

OLDEST = RUNTIMES / "oldest-toolchain"


def test_it_builds_and_explains_a_hang(start, tmp_path):
    """libompd/base/old_systems.h is the place for what the old headers lack."""
    (compiler,) = OLDEST.glob("bin/*-conda-linux-gnu-gcc")
    libraries = OLDEST / "lib"
    words = ["make", "-s", "-j2", "-C", ROOT, f"BUILD={tmp_path}", f"CC={compiler}", "WERROR=1"]
    words += ["CFLAGS=-O0", f"CPPFLAGS=-isystem {OLDEST}/include"]
    words += [f"LDFLAGS=-L{libraries} -Wl,-rpath,{libraries},-rpath-link,{libraries}"]
    done = subprocess.run(words, capture_output=True, text=True, env={"PATH": "/usr/bin:/bin"})
    assert done.returncode == 0, done.stderr

    agent = tmp_path / "lib" / "libompd-agent.so"
    program = start(GCC, "hangs.c", "lock_order", LD_PRELOAD=str(agent))
    report = output_of(tmp_path / "bin" / "ompd-inspect", "-p", str(program.pid))
    assert "deadlock (exact)" in report and "hangs.c:" in report
