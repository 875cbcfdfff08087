"""Variables and threads by their OpenMP names, in GDB and in editors."""

import re

import pytest
from harness import editors, tools
from harness.builds import BOTH, CLANG, GCC, WITH_MATRIX, Build
from harness.debuggers import old_gdbs_too

COMPILERS = BOTH + [Build("clang-19", "libomp-debian-19")] * WITH_MATRIX


def variables(output):
    return dict(re.findall(r"^ +(\S+) = (.*)$", output, re.M))


@old_gdbs_too
@pytest.mark.parametrize("build", COMPILERS, ids=str)
def test_the_variables_of_a_loop(build, gdb, start):
    commands = ["ompd thread 2", "ompd locals", "ompd bt full", "ompd print k"]
    commands += ["ompd print k / 140", "ompd print weight[k / 2 - 50] + unused"]
    commands += ["ompd print sink", "ompd print nothing"]
    _, shown, full, indices, halves, weights, sink, nothing = tools.attached(
        start(build, "stepping.c", "loop"), *commands, debugger=gdb
    )
    found = variables(shown)
    assert found.pop("weight").startswith("{50, 51, 52, 53, ")
    assert found == {"k": "146", "mass": "4", "count": "40", "step": "0.5", "unused": "5"}
    assert "k = 146" in full and "unused = 5" in full.partition("[forked by thread 1]")[2]
    assert indices == "[0] 106\n[1] 126\n[2] 146\n[3] 166\n" and halves == "[0-1] 0\n[2-3] 1\n"
    assert re.findall(r"\] (\d+) .*unused is from loop", weights) == ["58", "68", "78", "88"]
    assert sink == "[0-3] 0\n" and nothing.startswith('[0-3] <No symbol "nothing"')


@pytest.mark.parametrize("build", [each.but(optimize="-O2") for each in COMPILERS], ids=str)
def test_optimized_variables_are_right_or_say_so(build, start):
    shown = tools.attached(start(build, "stepping.c", "loop"), "ompd thread 2", "ompd locals")[1]
    found = variables(shown)
    for name, value in {"k": "146", "mass": "4", "count": "40", "step": "0.5"}.items():
        assert found[name] == value or "optimized out" in found[name], shown
    assert "k" in found and not any("." in name for name in found)


@pytest.mark.parametrize("build", COMPILERS, ids=str)
def test_collapsed_loops(build, start):
    program = start(build, "stepping.c", "collapsed")
    commands = ["set disassembly-flavor intel", "ompd print 100 * row + column"]
    assert sorted(tools.attached(program, *commands)[1].split()[1::2]) == ["107", "307"]


@pytest.mark.parametrize("scenario", ["task_loop", "simd_loop"])
@pytest.mark.parametrize("build", COMPILERS, ids=str)
def test_other_loops(build, scenario, start):
    assert tools.attached(start(build, "stepping.c", scenario), "ompd print k") == ["[0] 7\n"]


@pytest.mark.parametrize("build", BOTH, ids=str)
def test_threads_by_number(build, start):
    commands = ["ompd thread 1.2", "ompd thread", "ompd locals", "ompd print both", "ompd thread 1"]
    commands += ["ompd thread", "ompd thread 2", "ompd thread 0.3", "ompd thread 0.0.0"]
    outputs = tools.attached(start(build, "stepping.c", "nests"), *commands, "ompd thread x")
    assert outputs[1].endswith("OpenMP thread 1.2.\n") and outputs[5].endswith("thread 1.0.\n")
    assert variables(outputs[2]) == {"both": "12", "outer": "1"}
    assert outputs[3] == "[0] 10\n[1] 11\n[2] 12\n"
    assert all(output.startswith("There is no thread") for output in outputs[6:9])
    assert outputs[9].startswith("Usage")


@old_gdbs_too
@pytest.mark.parametrize("build", [CLANG, GCC], ids=str)
def test_logical_backtraces_over_mi(build, gdb, start):
    commands = ["-enable-frame-filters", "-gdb-set backtrace past-main on", "ompd bt on continued"]
    commands += ["ompd thread 2", "-stack-list-frames"]
    program = start(build, "stepping.c", "loop")
    stack = editors.over_mi(gdb, program.pid, *commands)[-1]
    assert stack.startswith("done,stack=[frame={")
    names = re.findall(r'func="(.*?)"', stack)
    body = names.index("park") + 1
    assert names[body].startswith("parallel region in loop()")
    assert names[body + 1 :] == ["[forked by thread 1]", "loop", "main"]
    level = re.search(r'level="(\d+)",addr="\w+",func="parallel', stack)[1]
    commands += [f"-stack-select-frame {level}", "-stack-list-variables 1"]
    listed = editors.over_mi(gdb, program.pid, *commands)[-1]
    assert '{name="k",value="146"}' in listed and ".omp" not in listed
