"""A pytest plugin that chooses the system tests for the emulator, and says what it has left out."""

from collections import Counter
from fnmatch import fnmatchcase

FILES = """truth findings states waits wait_kinds crashes run looking stacks agent undisturbed loops
pending""".split()
# For each reason, patterns of "file::test[parameters]".
LEFT_OUT = {
    "they need MPI, other linkers, OpenBLAS, Graphviz or ASan, which are not fetched": """
        *mpi* *and_graph* *one_rank* *other_linkers* *openblas* *numpy* *leak_checker*
        *address_sanitizer*""",
    "they run GDB many times, which is slow here": """
        truth::*gdb* findings::*gdb* findings::test_crash[[]*
        crashes::*overflow_is_seen*-returns] agent::*every_event* agent::*each_construct*
        loops::*right_or_absent*cpp*""",
    "they take too many looks, or too deep a stack, for an emulator": """
        findings::*deep_untied* findings::*healthy*active* findings::*healthy*O0*
        findings::*healthy*forks* wait_kinds::*ticket* wait_kinds::*drdpa*
        wait_kinds::*pattern*infinite* wait_kinds::*lock_hint* waits::*passing_straggler*
        looking::*comes_and_goes* looking::*being_drained* stacks::*starting_and_ending*""",
    "other builds of the same scenes run": """
        truth::*-debug-* truth::*libomp-gcc-O0* truth::*libomp-gcc*agent*
        findings::test_hang*-debug-* findings::test_hang*libomp-gcc* findings::test_hang*-Os-*
        findings::test_hang*O0-[hs]* states::*-debug-* states::*libomp-gcc* states::*O0-[!a]*
        wait_kinds::*libomp-gcc*""",
    "the program does not end on AArch64": "crashes::*bad_index*libomp*",
    "`run` cannot start an interrupted system call again on AArch64": """
        run::*timed_waits* run::*long_transfers*""",
}
left_out, ignored_files = Counter(), set()


def file_of(path):
    return path.stem.removeprefix("test_")


def pytest_ignore_collect(collection_path):
    if collection_path.match("test_*.py") and file_of(collection_path) not in FILES:
        ignored_files.add(file_of(collection_path))
        return True


def reason_to_leave_out(item):
    name = f"{file_of(item.path)}::{item.name}"
    for reason, patterns in LEFT_OUT.items():
        if any(fnmatchcase(name, pattern) for pattern in patterns.split()):
            return reason


def pytest_collection_modifyitems(items):
    left_out.update(filter(None, map(reason_to_leave_out, items)))
    items[:] = [item for item in items if not reason_to_leave_out(item)]


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line("Files that were not run: " + " ".join(sorted(ignored_files)))
    for reason, count in left_out.items():
        terminalreporter.write_line(f"{count} tests were left out, since {reason}.")
