"""libompd-report.so, as include/ompd-report.h declares it."""

from __future__ import annotations

import ctypes
from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_bool,
    c_char_p,
    c_int,
    c_size_t,
    c_uint64,
    c_void_p,
)

import gdb

from .paths import library_path

VIEWS = "report json dot why tree threads tasks locks env parallel icvs backtrace".split()


class Frame(Structure):
    _fields_ = [("pc", c_uint64), ("sp", c_uint64), ("interrupted", c_bool)]


class Location(Structure):
    _fields_ = [("inlined", c_char_p), ("file", c_char_p), ("line", c_int)]


class Thread(Structure):
    _fields_ = [("lwp", c_int), ("number", c_int)]


class LogicalFrame(Structure):
    _fields_ = [("lwp", c_int), ("frame", c_size_t), ("label", c_char_p)]


class Options(Structure):
    _fields_ = [("selected_lwp", c_int), ("colour", c_bool), ("all", c_bool), ("raw", c_bool)]


class Stop(Structure):
    _fields_ = [
        ("pid", c_int),
        ("host", c_char_p),
        ("executable", c_char_p),
        ("threads", POINTER(Thread)),
        ("thread_count", c_size_t),
        ("signal", c_int),
        ("signalled_lwp", c_int),
        ("signal_code", c_int),
        ("signal_detail", c_uint64),
    ]


Word = POINTER(c_uint64)
Pointer = POINTER(c_void_p)
CALLBACKS = {
    "read": CFUNCTYPE(c_bool, c_void_p, c_uint64, c_size_t, c_void_p),
    "lookup": CFUNCTYPE(c_bool, c_void_p, c_int, c_char_p, Word),
    "frames": CFUNCTYPE(c_size_t, c_void_p, c_int, Pointer),
    "frame_register": CFUNCTYPE(c_bool, c_void_p, c_int, c_size_t, c_int, Word),
    "symbol": CFUNCTYPE(c_void_p, c_void_p, c_uint64, Word),
    "locate": CFUNCTYPE(c_size_t, c_void_p, c_uint64, c_bool, Pointer),
}


class Host(Structure):
    _fields_ = [("data", c_void_p), ("machine", c_int), *CALLBACKS.items()]


def _load() -> ctypes.PyDLL:
    try:
        # The callbacks call into GDB, so the interpreter's lock is kept.
        loaded = ctypes.PyDLL(library_path("libompd-report.so"))
    except OSError as error:
        raise gdb.GdbError(f"The report library cannot be loaded: {error}") from None
    for name, result, *arguments in (
        ("open", c_void_p, c_void_p, c_char_p, c_void_p),
        ("close", None, c_void_p),
        ("begin", None, c_void_p, c_void_p),
        ("obstacle", c_char_p, c_void_p),
        ("render", c_void_p, c_void_p, c_int, c_void_p),
        ("free", None, c_void_p),
        ("printable", c_void_p, c_char_p),
        ("position", c_bool, c_void_p, c_int, c_void_p, c_void_p),
        ("task_entry", c_uint64, c_void_p, c_int),
        ("runtime_code", c_bool, c_void_p, c_size_t, c_void_p, c_void_p),
        ("agent_code", c_bool, c_void_p, c_void_p, c_void_p),
        ("logical_frames", c_size_t, c_void_p, c_int, c_bool, c_void_p),
    ):
        function = getattr(loaded, f"ompdr_{name}")
        function.restype, function.argtypes = result, arguments
    return loaded


library = _load()


def take_text(pointer: int) -> str:
    """Decodes and frees a string that the library has returned."""
    text = ctypes.string_at(pointer).decode()
    library.ompdr_free(pointer)
    return text


def printable(text: str) -> str:
    return take_text(library.ompdr_printable(text.encode(errors="surrogateescape")))
