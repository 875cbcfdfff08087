"""`ompd init`: starts the program, and chooses the OMPD library."""

import os

import gdb

from . import native, session
from .debugger import output_of, write
from .symbols import address_of

MAX_LOCATIONS, MAX_PATH = 16, 4096


def _libraries_of_target() -> "list[str]":
    try:
        locations = gdb.Value(address_of("ompd_dll_locations"))
    except gdb.error:
        raise gdb.GdbError(
            "The program names no OMPD library: its runtime is stripped or has none. "
            "Use `ompd init`."
        ) from None
    byte = gdb.lookup_type("char")
    names = locations.cast(byte.pointer().pointer().pointer()).dereference()
    paths: "list[str]" = []
    while names and len(paths) < MAX_LOCATIONS and names[len(paths)]:
        paths.append(names[len(paths)].string(errors="surrogateescape")[:MAX_PATH])
    return paths


def _has_symbol(name: str) -> bool:
    try:
        return bool(address_of(name))
    except gdb.error:
        return False


def _start(until_named: bool) -> None:
    """Runs the program to main or, with `until_named`, until it names its OMPD library."""
    gdb.execute("start" if _has_symbol("main") else "starti")
    if not gdb.selected_inferior().pid:
        return
    if until_named and not _libraries_of_target():
        gdb.execute("tbreak ompd_dll_locations_valid")
        gdb.execute("continue")
    else:
        # Scripts for LLVM's plugin count on its having used two breakpoint numbers here.
        output_of(f"tbreak *{int(gdb.newest_frame().pc()):#x}")
        gdb.breakpoints()[-1].delete()


def init(words: "list[str]") -> object:
    if len(words) > 1:
        return NotImplemented
    from_target = words == ["--from-target"]
    if not gdb.selected_inferior().pid and gdb.selected_inferior().progspace.filename:
        _start(from_target)
    paths: "list[str | None]" = [None]
    if from_target:
        paths = list(_libraries_of_target())
    elif words:
        paths = [os.path.abspath(os.path.expanduser(words[0]))]
    if not paths:
        raise gdb.GdbError(
            "The program has not named its OMPD library yet. Run it to its first OpenMP construct."
        )
    for path in paths:
        try:
            session.use_library(path)
        except gdb.GdbError:
            if path is paths[-1]:
                raise
        else:
            name = native.printable(path or "libompd.so")
            write(f"Loaded OMPD lib successfully! It is {name}.\n")
            break
    return None
