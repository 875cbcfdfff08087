"""The commands that print a view of the report library's."""

from __future__ import annotations

import os

import gdb

from . import native, session

MAX_LOCATIONS, MAX_PATH = 16, 4096


def write(text: str) -> None:
    """GDB's character set may be narrower than the target's names."""
    charset = gdb.host_charset()
    gdb.write(text.encode(charset, "backslashreplace").decode(charset))


def _show(view: str, words: list[str], whole: bool = False, everything: bool = False) -> object:
    if words:
        return NotImplemented
    current = session.of_selected_thread() if view in ("icvs", "env") else session.current(whole)
    current.require_runtime()
    write(current.render(view, everything))
    return None


def why(words: list[str]) -> object:
    return _show("why", words, whole=True)


def threads(words: list[str]) -> object:
    return _show("threads", words)


def parallel(words: list[str]) -> object:
    return _show("parallel", words)


def tree(words: list[str]) -> object:
    return _show("tree", words[words[:1] == ["all"] :], everything=bool(words))


def tasks(words: list[str]) -> object:
    return _show("tasks", words)


def locks(words: list[str]) -> object:
    return _show("locks", words)


def icvs(words: list[str]) -> object:
    return _show("icvs", words)


def env(words: list[str]) -> object:
    return _show("env", words)


def _save(view: str, path: str) -> None:
    text = session.current(whole=True).render(view)
    with open(os.path.expanduser(path), "w", encoding="utf-8") as file:
        file.write(text)


def json(words: list[str]) -> object:
    if len(words) > 1:
        return NotImplemented
    if words:
        _save("json", words[0])
        return None
    text = session.current(whole=True).render("json")
    if not text.isascii():
        from json import dumps, loads

        text = dumps(loads(text), separators=(",", ":")) + "\n"
    write(text)
    return None


def graph(words: list[str]) -> object:
    if len(words) != 1:
        return NotImplemented
    session.current(whole=True).require_runtime()
    _save("dot", words[0])
    return None


def position() -> tuple[int, int] | None:
    return session.of_selected_thread().position()


def _libraries_of_target() -> list[str]:
    try:
        locations = gdb.parse_and_eval("&ompd_dll_locations").cast(
            gdb.lookup_type("char").pointer().pointer().pointer()
        )
    except gdb.error:
        raise gdb.GdbError(
            "The program names no OMPD library: its runtime is stripped or has none. "
            "Use `ompd init`."
        ) from None
    names = locations.dereference()
    paths: list[str] = []
    while names and len(paths) < MAX_LOCATIONS and names[len(paths)]:
        paths.append(names[len(paths)].string(errors="surrogateescape")[:MAX_PATH])
    if not paths:
        raise gdb.GdbError(
            "The program has not named its OMPD library yet. Run it to its first OpenMP construct."
        )
    return paths


def init(words: list[str]) -> object:
    if len(words) > 1:
        return NotImplemented
    paths: list[str | None] = [None]
    if words:
        paths = (
            list(_libraries_of_target())
            if words == ["--from-target"]
            else [os.path.abspath(os.path.expanduser(words[0]))]
        )
    for path in paths:
        try:
            session.use_library(path)
        except gdb.GdbError:
            if path is paths[-1]:
                raise
        else:
            write(f"Loaded OMPD lib successfully: {native.printable(path or 'libompd.so')}\n")
            break
    return None
