"""The commands that print a view of the report library's."""

import os

from . import session
from .debugger import write


def _stacks_suffice(current: session.Session, view: str) -> bool:
    """A crash or a deadlock has a cause even in a process that has no runtime."""
    if view == "why" and current.call("is_fatal"):
        return True
    return view in ("why", "tree", "threads") and bool(current.call("relies_on_stacks"))


def _show(view: str, words: "list[str]", whole: bool = False, everything: bool = False) -> object:
    if words:
        return NotImplemented
    current = session.of_selected_thread() if view in ("icvs", "env") else session.current(whole)
    if current.call("obstacle") and not _stacks_suffice(current, view):
        current.require_runtime()
    write(current.render(view, everything))
    return None


def why(words: "list[str]") -> object:
    return _show("why", words, whole=True)


def threads(words: "list[str]") -> object:
    return _show("threads", words)


def parallel(words: "list[str]") -> object:
    return _show("parallel", words)


def tree(words: "list[str]") -> object:
    return _show("tree", words[words[:1] == ["all"] :], everything=bool(words))


def tasks(words: "list[str]") -> object:
    return _show("tasks", words)


def locks(words: "list[str]") -> object:
    return _show("locks", words)


def loops(words: "list[str]") -> object:
    return _show("loops", words)


def icvs(words: "list[str]") -> object:
    return _show("icvs", words)


def env(words: "list[str]") -> object:
    return _show("env", words)


def _save(view: str, path: str) -> None:
    text = session.current(whole=True).render(view)
    with open(os.path.expanduser(path), "w", encoding="utf-8") as file:
        file.write(text)


def json(words: "list[str]") -> object:
    if len(words) > 1:
        return NotImplemented
    if words:
        _save("json", words[0])
        return None
    text = session.current(whole=True).render("json")
    if len(text.encode()) > len(text):
        from json import dumps, loads

        text = dumps(loads(text), separators=(",", ":")) + "\n"
    write(text)
    return None


def graph(words: "list[str]") -> object:
    if len(words) != 1:
        return NotImplemented
    session.with_runtime(whole=True)
    _save("dot", words[0])
    return None


def position() -> "tuple[int, int] | None":
    return session.of_selected_thread().position()
