"""From a clone to an installed tree that explains a hang, with the build tree gone."""

import os
import shutil
import subprocess

import pytest
from harness import tools
from harness.builds import GCC, ROOT, output_of


def make(folder, *words):
    environment = {
        name: text
        for name, text in os.environ.items()
        if name not in ("MAKEFLAGS", "BUILD", "MFLAGS")
    }
    output_of("make", "-C", folder, "-j2", "CFLAGS=-O0", *words, env=environment)


def explains_a_hang(start, prefix, hook, decoy):
    """LLVM's plugin has the same name, and may come first in the path."""
    decoy.mkdir(exist_ok=True)
    (decoy / "ompd.py").write_text("raise SystemExit('the wrong module')\n")
    program = start(
        GCC, "hangs.c", "lock_order", LD_PRELOAD=str(prefix / "lib" / "libompd-agent.so")
    )
    assert "deadlock (exact)" in output_of(
        prefix / "bin" / "ompd-inspect", "-p", str(program.pid), cwd="/"
    )
    commands = [
        "ompd why",
        "python import ompd; print(ompd.__file__)",
        "shell grep libompd /proc/$PPID/maps",
    ]
    environment = {**os.environ, "PYTHONPATH": str(decoy), "PYTHONDONTWRITEBYTECODE": "1"}
    why, module, maps = tools.attached(program, *commands, plugin=hook, environment=environment)
    assert "deadlock (exact)" in why and module.startswith(str(prefix))
    assert maps and all(str(prefix) in line for line in maps.splitlines())


def files_in(folder):
    return {
        str(path.relative_to(folder))
        for path in folder.rglob("*")
        if path.is_symlink() or path.is_file()
    }


@pytest.fixture
def clone(tmp_path):
    """Of the files as they are now, committed or not."""
    origin, names = (
        tmp_path / "origin",
        output_of("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT),
    )
    for name in names.splitlines():
        if (ROOT / name).exists():
            (origin / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, origin / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "."], [*identity, "commit", "-m", "Test"]):
        output_of("git", *words, cwd=origin)
    output_of("git", "clone", f"file://{origin}", tmp_path / "clone")
    shutil.rmtree(origin)
    return tmp_path / "clone"


def test_install_package_and_uninstall(clone, start, tmp_path):
    prefix, root = tmp_path / "prefix", tmp_path / "root"
    make(clone, "install", f"PREFIX={prefix}")
    make(clone, "deb", "dist")
    output_of("dpkg", "-x", next((clone / "build").glob("libompd_*.deb")), root)
    output_of("tar", "xf", next((clone / "build").glob("libompd-*.tar.gz")), "-C", tmp_path)
    shutil.rmtree(clone)

    explains_a_hang(start, prefix, prefix / "etc/gdb/gdbinit.d/ompd.py", tmp_path / "decoy")
    explains_a_hang(start, root / "usr", root / "etc/gdb/gdbinit.d/ompd.py", tmp_path / "decoy")
    assert "include/omp-tools.h" not in files_in(prefix)
    assert {"share/man/man1/ompd-inspect.1", "share/doc/libompd/docs/LICENSE"} <= files_in(prefix)

    flags = output_of(
        "pkg-config",
        "--cflags",
        "--libs",
        "libompd",
        env={"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"},
    )
    source = (
        "#include <ompd-ext.h>\nint main(void) { ompd_word_t v; return ompd_get_api_version(&v); }"
    )
    output_of("gcc", "-xc", "-", "-o", tmp_path / "client", *flags.split(), input=source)
    output_of(tmp_path / "client")
    script = 'source "$1"; COMP_WORDS=(x --sy); COMP_CWORD=1; _ompd_inspect "$0"; echo "$COMPREPLY"'
    completion = prefix / "share/bash-completion/completions/ompd-inspect"
    assert output_of("bash", "-c", script, prefix / "bin/ompd-inspect", completion) == "--sysroot\n"

    make(next(tmp_path.glob("libompd-*")), "uninstall", f"PREFIX={prefix}")
    assert not files_in(prefix)


@pytest.mark.parametrize(
    "header, version, message",
    [
        ("capstone/capstone.h", "CS_API_MAJOR 3", "Capstone 4 or 5 is needed"),
        ("capstone/capstone.h", "CS_API_MAJOR 6", "Capstone 6 is not supported"),
        ("elfutils/version.h", "_ELFUTILS_VERSION 175", "elfutils 0.176 or later"),
        ("json-c/json_c_version.h", "JSON_C_MINOR_VERSION 12", "json-c 0.13 or later"),
        ("archive.h", "ARCHIVE_VERSION_NUMBER 3001002", "libarchive 3.3.3 or later"),
    ],
)
def test_the_build_names_an_unsupported_library(header, version, message, tmp_path):
    (tmp_path / header).parent.mkdir(exist_ok=True)
    (tmp_path / header).write_text(f"#define {version}\n")
    words = ["make", "-C", ROOT, f"BUILD={tmp_path}", f"CPPFLAGS=-I{tmp_path}"]
    done = subprocess.run(words, capture_output=True, text=True, env={"PATH": os.environ["PATH"]})
    assert done.returncode != 0 and message in done.stderr
