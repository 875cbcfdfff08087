"""LLVM's GDB plugin as an independent client of our library, and its library under our commands."""

import os
import re

import pytest
from harness import builds, tools
from harness.builds import GCC, LIBRARY, RUNTIMES, Build

LLVM = RUNTIMES / "llvm-ompd"
WITH_SYMBOLS = Build("clang", "libomp-conda-22", debug=True)


def in_llvms_plugin(build, library, *commands):
    """The runtime names plain libompd.so, so the library path chooses which."""
    environment = build.environment()
    environment["LD_LIBRARY_PATH"] = f"{library.parent}:{environment.get('LD_LIBRARY_PATH', '')}"
    # One check takes it that nthreads-var is a list.
    environment["OMP_NUM_THREADS"] = "2,3,4,5"
    preload = environment.pop("LD_PRELOAD", "")
    setup = [f"set environment LD_PRELOAD {preload}"] * bool(preload) + ["break park", "run"]
    loaded = f"python print('{library.resolve()}' in open('/proc/self/maps').read())"
    outputs = tools.gdb(
        *[*setup, "ompd init", loaded, *commands],
        arguments=["--args", build.compile("tasks.c"), "undeferred_in_nested", 4],
        environment=environment,
        plugin=LLVM / "ompd" / "__init__.py",
    )[len(setup) :]
    assert "Loaded OMPD lib successfully" in outputs[0] and outputs[1] == "True\n"
    return outputs[2:]


def test_ompdtestapi_does_as_well_as_with_llvms_library(record_property):
    names = re.findall(r'arg == "(\w+)"', (LLVM / "ompd" / "ompd.py").read_text())

    def results(library):
        # Some checks finalize the library, so each has a GDB of its own.
        texts = (in_llvms_plugin(WITH_SYMBOLS, library, f"ompdtestapi {name}")[0] for name in names)
        return {
            name: (text.count("Success"), text.count("Failed")) for name, text in zip(names, texts)
        }

    ours, theirs = results(LIBRARY), results(LLVM / "libompd.so")
    assert sum(passed for passed, _ in theirs.values()) > 90
    assert not {
        name: (ours[name], theirs[name])
        for name in names
        if ours[name][0] < theirs[name][0] or ours[name][1] > theirs[name][1]
    }
    for label, found in (("ours", ours), ("LLVM's", theirs)):
        record_property(f"ompdtestapi passes with {label}", sum(each[0] for each in found.values()))
        record_property(
            f"ompdtestapi failures with {label}", sum(each[1] for each in found.values())
        )


@pytest.mark.parametrize(
    "build", [WITH_SYMBOLS, GCC.but(agent=True), builds.CLANG.but(agent=True)], ids=str
)
def test_its_commands(build):
    regions, icvs = in_llvms_plugin(build, LIBRARY, "ompd parallel", "ompd icvs")
    assert re.findall(r"Nesting Level (\d): Team Size: (\d)", regions) == [("2", "4"), ("1", "2")]
    assert re.search(r"levels-var +parallel +2", icvs)


def test_our_commands_over_its_library(start):
    program = start(WITH_SYMBOLS, "regions.c", "nested")
    ours, _, theirs, tree = tools.attached(
        program, "ompd parallel", f"ompd init {LLVM}/libompd.so", "ompd parallel", "ompd tree"
    )
    assert (
        "Nesting Level 2: Team Size: 3" in ours and theirs.splitlines()[:2] == ours.splitlines()[:2]
    )
    assert "team of 2" in tree


def test_the_runtimes_own_breakpoints():
    commands = ["break main", "run", "ompd catch parallel begin", "continue", "ompd parallel"]
    arguments = ["--args", WITH_SYMBOLS.compile("stepping.c"), "visits"]
    outputs = tools.gdb(*commands, arguments=arguments, environment=WITH_SYMBOLS.environment())
    assert "ompd_bp_parallel_begin" in outputs[3] and "Level 1: Team Size: 4" in outputs[4]


@pytest.mark.parametrize("run", range(2 * int(os.environ.get("LIBOMPD_REPEAT", "1"))))
def test_its_comparison_with_ompt(run):
    environment = WITH_SYMBOLS.environment() | {"KMP_BLOCKTIME": "0"}
    environment["LD_LIBRARY_PATH"] = f"{LIBRARY.parent}:{environment['LD_LIBRARY_PATH']}"
    loaded = f"python print('{LIBRARY.resolve()}' in open('/proc/self/maps').read())"
    _, is_ours, output = tools.gdb(
        *["ompd init", loaded, "continue"],
        arguments=["--args", WITH_SYMBOLS.compile("compared.c"), "nested_tasks"],
        environment=environment,
        plugin=LLVM / "ompd" / "__init__.py",
    )
    assert is_ours == "True\n" and "exited normally" in output
    assert output.count("Comparing OMPT data") == 14 and "mismatch" not in output


@pytest.mark.parametrize("build", [WITH_SYMBOLS, GCC], ids=str)
def test_the_table_of_a_teams_members(build, start):
    program = start(build, "regions.c", "flat")
    (ours,) = tools.attached(program, "ompd parallel")
    row = r"^ +(\d) (\(master\))? +(ompt_state_\w+)~? +0 +(0x\w+)~? +(\S+) +\S*regions.c *:(\d+)$"
    rows = re.findall(row, ours, re.M)
    assert [row[:2] for row in rows] == [("0", "(master)"), ("1", ""), ("2", ""), ("3", "")]
    assert {row[2] for row in rows} == {"ompt_state_work_parallel"}
    if build == WITH_SYMBOLS:
        environment = {**os.environ, "LD_LIBRARY_PATH": str(LLVM)}
        options = {"environment": environment, "plugin": LLVM / "ompd" / "__init__.py"}
        theirs = tools.attached(program, "ompd init", "ompd parallel", **options)[1]
        assert re.findall(row, theirs, re.M) == rows
