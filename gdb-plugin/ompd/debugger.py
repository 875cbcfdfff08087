"""GDB's own state: what the user has selected and set, which a look borrows and gives back."""

import codecs
import re

import gdb

WORD_MASK = (1 << 64) - 1


def output_of(command: str) -> str:
    text = gdb.execute(command, to_string=True) or ""
    if not text.startswith(('~"', '&"')):
        return text
    # Under GDB/MI, GDB 18 wraps even this output in its records, as C strings.
    escaped = "".join(line[2:-1] for line in text.split("\n")).encode(errors="surrogateescape")
    return codecs.decode(escaped, "unicode_escape").encode("latin-1").decode(errors="replace")


def lwp_of(thread: gdb.InferiorThread) -> int:
    pid, lwp, tid = thread.ptid
    return lwp or tid or pid


def selected_lwp() -> int:
    return lwp_of(gdb.selected_thread())


def is_native() -> bool:
    """Whether the selected inferior is a process that GDB itself traces, on this machine."""
    targets = output_of("maintenance print target-stack")
    return "- native " in targets and "- record" not in targets


def speaks_mi() -> bool:
    with open("/proc/self/cmdline", "rb") as file:
        return bool(re.search(rb"\0--?i[a-z]*[=\0]mi\d?\0", file.read()))


def write(text: str) -> None:
    """GDB's character set may be narrower than the target's names."""
    if re.search(r"[^\0-\x7f]", text):
        charset = re.findall(r'([\w.:-]+)"', output_of("show host-charset"))[-1]
        text = text.encode(charset, "backslashreplace").decode(charset)
    gdb.write(text)


def _set(name: str, value: object) -> None:
    if isinstance(value, bool):
        word = "on" if value else "off"
    elif isinstance(value, int):
        word = hex(value)  # The user's radix may not be ten.
    else:
        word = "unlimited"
    output_of(f"set {name} {word}")


class Borrowed:
    """Changes GDB's selection and settings until `give_back`, or the end of a `with` block."""

    def __init__(self) -> None:
        self._selection: "tuple[gdb.InferiorThread, gdb.Frame | None] | None" = None
        self._settings: "dict[str, object]" = {}
        self._changed: "list[str]" = []
        # While `may_set` is false, `has_refused` tells whether a setting was in the way.
        self.may_set, self.has_refused = True, False

    def _remember_selection(self) -> None:
        if self._selection is None:
            thread = gdb.selected_thread()
            self._selection = (thread, None if thread.is_running() else gdb.selected_frame())

    def select(self, thread: gdb.InferiorThread, frame: "gdb.Frame | None" = None) -> None:
        if thread is not gdb.selected_thread():
            self._remember_selection()
            thread.switch()
        if frame is not None:
            self._remember_selection()
            frame.select()

    def set(self, name: str, value: "bool | None") -> None:
        """None stands for `unlimited`."""
        if name in self._settings:
            return
        self._settings[name] = gdb.parameter(name)
        if self._settings[name] == value:
            return
        if self.may_set:
            self._changed.append(name)
            _set(name, value)
        else:
            self.has_refused = True

    def give_back(self) -> None:
        while self._changed:
            name = self._changed.pop()
            _set(name, self._settings[name])
        self._settings = {}
        if self._selection:
            (thread, frame), self._selection = self._selection, None
            if thread.is_valid():
                thread.switch()
            if frame and frame.is_valid():
                frame.select()

    def __enter__(self) -> "Borrowed":
        return self

    def __exit__(self, *_exception: object) -> None:
        self.give_back()
