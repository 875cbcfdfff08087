"""The list of threads and symbols that the C clients read."""

import re
from pathlib import Path

from .builds import output_of
from .client import LiveProcess
from .tools import attached


def for_our_library(program):
    threads = "".join(f"thread {lwp} 0\n" for lwp in program.lwps())
    return threads + f"_r_debug 0 {LiveProcess(program.pid).lookup('_r_debug')}\n"


def for_any_library(program, runtime):
    """LLVM's also needs the runtime's hidden symbols, and each thread's __kmp_gtid."""
    maps = Path(f"/proc/{program.pid}/maps").read_text().splitlines()
    base = int(next(line for line in maps if str(runtime) in line).partition("-")[0], 16)
    rows = [line.split() for line in output_of("nm", "--defined-only", runtime).splitlines()]
    text = "".join(
        f"{name} 0 {base + int(value, 16)}\n"
        for value, _, name in rows
        if "ompd" in name or "__kmp" in name
    )
    output = attached(program, "thread apply all print &__kmp_gtid", plugin=None)[0]
    for lwp, address in re.findall(r"LWP (\d+).*\n.*(0x\w+)", output):
        text += f"__kmp_gtid {lwp} {address}\n"
    return for_our_library(program) + text
