"""The library finds runtimes and threads however they were linked and loaded."""

import os
import signal
from ctypes import byref, c_char_p, c_int, c_uint64, create_string_buffer
from pathlib import Path

import pytest
from harness import builds, tools
from harness.builds import BOTH, CLANG, GCC, PROGRAMS, output_of
from harness.client import CODES, PTHREAD_ID, code_of

LINKERS = [
    build.but(flags=(f"-fuse-ld={linker}", *flags))
    for build in BOTH
    for linker in ("mold", "lld")
    for flags in ((), ("-no-pie", "-fno-pie"))
]
SANITIZED = [b.but(flags=(f"-fsanitize={kind}",)) for b in BOTH for kind in ("address", "thread")]


class Extensions:
    """The ompdx_ calls on one process. Each gives the name of its code."""

    def __init__(self, library, target):
        self.library = library
        library.targets.append(target)
        self.handle = c_uint64()
        context = c_uint64(len(library.targets) - 1)
        assert library._library.ompdx_process_initialize(context, byref(self.handle)) == 0

    def call(self, name, *arguments):
        words = [c_uint64(each) if isinstance(each, int) else each for each in arguments]
        return CODES[getattr(self.library._library, "ompdx_" + name)(self.handle, *words)]

    def runtime_count(self):
        count = 0
        while self.call("get_runtime", count, create_string_buffer(64)) == "ok":
            count += 1
        return count


@pytest.fixture
def extensions_of(open_space, start):
    """Shares the library of a process that has a runtime, since the one under test may lack it."""
    first, opened = open_space(start(GCC, "regions.c", "not_started")), []

    def extensions_of(program):
        opened.append(Extensions(first.library, type(first.target)(program.pid)))
        return opened[-1]

    yield extensions_of
    for each in opened:
        first.library.call("rel_address_space_handle", each.handle)


def start_loader(launch, scenario, compiler):
    path = builds.BUILD / "programs" / "loading"
    sources = [PROGRAMS / "loading.c", PROGRAMS / "record.c"]
    # The records of tasks are not used, and go with their calls into a runtime.
    flags = ["-D_GNU_SOURCE", "-pthread", "-ffunction-sections", "-Wl,--gc-sections", "-ldl"]
    builds.make_once(path, sources, lambda: output_of("gcc", *sources, *flags, "-o", path))
    module = builds.shared_library("module.c", compiler)
    return launch([path, scenario], {**GCC.environment(), "MODULE": str(module)}).await_ready()


def go_on(program):
    os.kill(program.pid, signal.SIGUSR1)
    return program.await_ready(2).stop()


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_runtime_in_a_new_namespace(compiler, launch, open_space, extensions_of):
    program = start_loader(launch, "new_namespace", compiler)
    extensions = extensions_of(program)
    assert extensions.runtime_count() == 0
    space = open_space(go_on(program))
    assert extensions.runtime_count() == 1
    assert len(program.records("team_size")) == 3
    for record in program.records("team_size"):
        thread = space.thread(record["lwp"])
        assert space.icv("thread-num-var", thread) == record["thread_num"]
        assert space.icv("team-size-var", space.region(thread)) == 3


def test_a_runtime_that_is_unloaded_from_the_middle_of_the_list(launch, extensions_of):
    program = start_loader(launch, "unload_in_the_middle", "gcc")
    extensions = extensions_of(program)
    assert extensions.runtime_count() == 1
    go_on(program)
    assert "libgomp" not in Path(f"/proc/{program.pid}/maps").read_text()
    assert extensions.runtime_count() == 0


def test_data_belongs_to_no_function(start, extensions_of):
    program = start(GCC.but(flags=("-no-pie", "-fno-pie")), "regions.c", "flat").stop()
    extensions = extensions_of(program)
    lines = output_of("nm", "--defined-only", program.executable).splitlines()
    symbols = {line.split()[2]: int(line.split()[0], 16) for line in lines}

    def function_at(address):
        info = (c_uint64 * 34)()
        assert extensions.call("describe_code", address, info) == "ok"
        return info[0]

    assert function_at(symbols["main"] + 1) == symbols["main"]
    assert function_at(symbols["_fini"]) == 0
    assert function_at(symbols["__bss_start"]) == 0


@pytest.mark.parametrize("build", LINKERS + SANITIZED, ids=str)
def test_linkers_and_sanitizers(build, start, open_space, extensions_of):
    program = start(build, "regions.c", "flat").stop()
    space, extensions = open_space(program), extensions_of(program)
    region = space.region(space.thread(program.pid))
    members = {space.thread_id(space.member(region, number)) for number in range(4)}
    assert members == {record["lwp"] for record in program.records("parked")}

    base = int(Path(f"/proc/{program.pid}/maps").read_text().partition("-")[0], 16)
    if build not in LINKERS:
        return
    bias = 0 if "-no-pie" in build.flags else base
    lines = output_of("readelf", "-rW", program.executable).splitlines()
    slots = [line.split() for line in lines if "JUMP_SLOT" in line]
    assert slots
    for words in slots:
        name = create_string_buffer(64)
        assert extensions.call("get_import", bias + int(words[0], 16), name, 64) == "ok"
        assert name.value.decode() == words[4].partition("@")[0]


@pytest.mark.parametrize("build", BOTH, ids=str)
def test_threads_and_exports(build, start, open_space, extensions_of):
    program = start(build, "regions.c", "roots").stop()
    space, extensions = open_space(program), extensions_of(program)
    plain, number = program.records("plain")[0]["lwp"], c_int(-1)
    assert extensions.call("get_thread_handle", 0, plain, byref(c_uint64())) == "unavailable"
    assert extensions.call("get_thread_handle", 0, 1, byref(c_uint64())) == "bad_input"
    assert extensions.call("get_active_runtime", plain, byref(number)) == "unavailable"
    for lwp in set(program.lwps()) - {plain}:
        assert extensions.call("get_active_runtime", lwp, byref(number)) == "ok"
        assert number.value == 0
        # On x86-64 a pthread_t is the thread pointer.
        pointer = space.thread_id(space.thread(lwp), PTHREAD_ID)
        assert (extensions.call("get_lwp", pointer, byref(number)), number.value) == ("ok", lwp)

    maps = Path(f"/proc/{program.pid}/maps").read_text().splitlines()
    base = int(next(line for line in maps if build.runtime_file().name in line).split("-")[0], 16)
    lines = output_of("nm", "-D", build.runtime_file()).splitlines()
    versions = [base + int(line.split()[0], 16) for line in lines if " omp_set_lock@" in line]
    found, address, name = [], c_uint64(), c_char_p(b"omp_set_lock")
    while extensions.call("get_export", base, name, len(found), byref(address)) == "ok":
        found.append(address.value)
    assert len(versions) > 1 and sorted(found) == sorted(versions)


def libc_without(folder, *names):
    """A name that no longer matches its hash cannot be found."""
    code = builds.system_library("gcc", "libc.so.6").read_bytes()
    for name in names:
        assert name.encode() + b"\0" in code
        code = code.replace(name.encode() + b"\0", name.upper().encode() + b"\0")
    (folder / "libc.so.6").write_bytes(code)
    return {"LD_LIBRARY_PATH": str(folder)}


@pytest.mark.parametrize(
    "name", ["pthread_list", "pthread_tid", "sizeof_pthread", "rtld_global__dl_stack_used"]
)
def test_a_libc_without_one_descriptor(name, start, open_space, tmp_path):
    variables = libc_without(tmp_path, f"_thread_db_{name}")
    program = start(GCC, "regions.c", "flat", **variables).stop()
    space = open_space(program)
    assert [space.thread_id(space.thread(lwp)) for lwp in program.lwps()] == program.lwps()


def test_a_libc_whose_threads_cannot_be_listed(start, open_space, tmp_path):
    variables = libc_without(tmp_path, "_thread_db_pthread_list", "_thread_db_pthread_tid")
    program = start(CLANG, "regions.c", "flat", **variables).stop()
    assert code_of(open_space(program).thread, program.pid) == "incompatible"
    report = tools.report_of("-p", program.pid, status=1)
    assert "C library" in report["runtimes"][0]["problem"]
