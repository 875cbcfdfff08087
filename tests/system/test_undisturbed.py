"""A program does exactly the same with the agent as without it."""

import subprocess

import pytest
from harness import builds
from harness.builds import AGENT, BOTH, BUILD, CLANG, GCC, GCC_ON_LIBOMP, PROGRAMS, output_of

ALONE = """keeps_errno_and_dlerror allocates_no_more wide_doacross thread_destructors
jumps_out_of_a_region cancels_a_thread looks_for_a_tool""".split()
SHARED = ("-shared", "-fPIC")


def compiled(source, compiler, *flags):
    """Without the records, and so without OpenMP unless the flags ask for it."""
    path = BUILD / "programs" / "".join(("undisturbed-", source, compiler, *flags))
    source = PROGRAMS / "undisturbed" / source
    words = [compiler, "-O2", "-D_GNU_SOURCE", source, *flags, "-o", path]
    return builds.make_once(path, [source], lambda: output_of(*words))


def plugin(compiler):
    return compiled("plugin.c", compiler, *SHARED, "-fopenmp")


def check_same(command, environment, preloads=(AGENT,)):
    def outcome(libraries):
        variables = {**environment, "LD_PRELOAD": ":".join(map(str, libraries))}
        done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=60)
        return done.returncode, done.stdout, done.stderr

    expected = outcome([each for each in preloads if each != AGENT])
    assert expected[0] == 0, expected
    assert outcome(preloads) == expected
    return expected[1]


def check_host(*steps, **variables):
    return check_same([compiled("host.c", "gcc"), *steps], {**GCC.environment(), **variables})


@pytest.mark.parametrize("scenario", ALONE)
@pytest.mark.parametrize("build", [CLANG, GCC, GCC_ON_LIBOMP], ids=str)
def test_a_program(build, scenario):
    assert check_same([build.compile("undisturbed/alone.c"), scenario], build.environment())


def test_a_lock_in_a_signal_handler():
    """libomp's own locks do not survive this."""
    assert check_same([GCC.compile("undisturbed/alone.c"), "signals"], GCC.environment())


@pytest.mark.parametrize("scenario", ["counters", "exceptions"])
@pytest.mark.parametrize("build", BOTH, ids=str)
def test_cpp_objects(build, scenario):
    assert check_same([build.compile("undisturbed/objects.cpp"), scenario], build.environment())


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_regions_while_the_loader_holds_its_locks(compiler):
    assert "constructor: 1" in check_host("open", plugin(compiler), IN_CONSTRUCTOR="1")
    assert "modules: 1" in check_host("open", plugin(compiler), "call", "list_modules")


def test_a_region_inside_dlclose():
    steps = ["open", "libgomp.so.1", "open", plugin("gcc"), "close", plugin("gcc")]
    assert check_host(*steps, IN_DESTRUCTOR="1") == "destructor: 1\nstill loaded: 0\n"


def test_unloaded_modules_make_way_for_others():
    steps = []
    for compiler in ("gcc", "clang", "gcc", "clang"):
        steps += ["open", plugin(compiler), "call", "locks", "close", plugin(compiler)]
    assert check_host(*steps) == "depth 2\nstill loaded: 0\n" * 4


@pytest.mark.parametrize("first, second", [("gcc", "clang"), ("clang", "gcc")])
@pytest.mark.parametrize("ways", ["open open", "open-global open", "open open-global"])
def test_each_module_keeps_its_own_runtime(ways, first, second):
    early, late = ways.split()
    steps = [early, plugin(first), late, plugin(second)]
    for function in ("locks", "region"):
        steps += ["call", function, "call-first", function]
    assert check_host(*steps).count("region: 1") == 2


def test_a_reference_without_a_version():
    library = compiled("nest_lock.f90", "gfortran", *SHARED)
    check_host("open-global", "libgomp.so.1", "open", library, "call", "locks")


@pytest.mark.parametrize("flags", ["-Wl,-z,relro,-z,now", "-Wl,-z,norelro"])
def test_weak_references(flags):
    command = [compiled("weak.c", "gcc", "-fpie", "-pie", flags)]
    assert check_same(command, {}) == "0 0 0 0\n"
    assert check_same(command, {}, [AGENT, "libgomp.so.1"]) == "1 1 0 0\n"


def test_a_tool_that_is_loaded_with_its_runtime(tmp_path):
    library = tmp_path / "both.so"
    sources = [PROGRAMS / "undisturbed" / "plugin.c", PROGRAMS / "tool.c"]
    output_of("clang", "-D_GNU_SOURCE", "-fopenmp", *SHARED, *sources, "-o", library)
    assert "tool_saw_region" in check_host("open", library, "call", "region")


@pytest.mark.parametrize("agent_is_first", [True, False])
def test_another_wrapper(agent_is_first):
    preloads = [AGENT, compiled("profiler.c", "gcc", *SHARED)][:: 1 if agent_is_first else -1]
    command = [GCC.compile("undisturbed/alone.c"), "thread_destructors"]
    assert "a region of 3" in check_same(command, GCC.environment(), preloads)


def test_address_sanitizer():
    program = GCC.but(flags=("-fsanitize=address",)).compile("undisturbed/objects.cpp")
    assert check_same([program, "exceptions"], {"ASAN_OPTIONS": "detect_leaks=0"}) == "2\n"
