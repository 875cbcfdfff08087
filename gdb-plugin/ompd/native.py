"""libompd-report.so, as include/ompd-report.h declares it."""

import ctypes
import struct
from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_bool,
    c_char_p,
    c_int,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
)

import gdb

from .paths import library_path

VERSION = 2  # OMPDR_VERSION
THREAD_POINTER = -1
VIEWS = "report json dot why tree threads tasks locks env parallel icvs backtrace".split()
VIEWS += ["folded", "loops"]
# An ompdr_frame_t, up to `inferred`. There may be millions, and packing is quicker than ctypes.
FRAME = struct.Struct("QQ??6x")


class Location(Structure):
    _fields_ = [("inlined", c_char_p), ("file", c_char_p), ("line", c_int)]


class Thread(Structure):
    _fields_ = [("lwp", c_int), ("number", c_int)]


class ThreadFacts(Structure):
    _fields_ = [
        ("own_lwp", c_int),
        ("thread_pointer", c_uint64),
        ("in_system_call", c_bool),
        ("system_call", c_int),
        ("arguments", c_uint64 * 6),
        ("is_stopped", c_bool),
        ("stack_is_cut", c_bool),
    ]


class Module(Structure):
    _fields_ = [
        ("path", c_char_p),
        ("base", c_uint64),
        ("end", c_uint64),
        ("bias", c_uint64),
        ("build_id", c_char_p),
        ("is_executable", c_bool),
    ]


class Local(Structure):
    _fields_ = [
        ("name", c_char_p),
        ("call", c_int),
        ("block", c_int),
        ("line", c_int),
        ("is_argument", c_bool),
        ("address", c_uint64),
        ("place", c_int),
        ("moves", c_bool),
        ("is_known", c_bool),
        ("kind", c_int),
        ("size", c_size_t),
        ("bits", c_uint64),
        ("registers", c_uint32),
        ("left_register_at", c_uint64),
        ("last_register", c_int),
        ("is_misplaced", c_bool),
        ("true_address", c_uint64),
    ]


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
CALLBACKS = [
    ("read", CFUNCTYPE(c_bool, c_void_p, c_uint64, c_size_t, c_void_p)),
    ("lookup", CFUNCTYPE(c_bool, c_void_p, c_int, c_char_p, Word)),
    ("frames", CFUNCTYPE(c_size_t, c_void_p, c_int, Pointer)),
    ("frame_register", CFUNCTYPE(c_bool, c_void_p, c_int, c_size_t, c_int, Word)),
    ("symbol", CFUNCTYPE(c_void_p, c_void_p, c_uint64, Word)),
    ("locate", CFUNCTYPE(c_size_t, c_void_p, c_uint64, c_bool, Pointer)),
    ("describe_thread", CFUNCTYPE(None, c_void_p, c_int, POINTER(ThreadFacts))),
    ("module", CFUNCTYPE(c_bool, c_void_p, c_uint64, POINTER(Module))),
    ("variable", CFUNCTYPE(c_void_p, c_void_p, c_uint64, c_size_t)),
    ("file_name", CFUNCTYPE(c_void_p, c_void_p, c_int)),
    ("locals", CFUNCTYPE(c_size_t, c_void_p, c_int, c_size_t, Pointer)),
]


class Host(Structure):
    _fields_ = [("data", c_void_p), ("machine", c_int), *CALLBACKS]


def _load() -> ctypes.PyDLL:
    path = library_path("libompd-report.so")
    try:
        # The callbacks call into GDB, so the interpreter's lock is kept.
        loaded = ctypes.PyDLL(path)
    except OSError as error:
        raise gdb.GdbError(f"The report library cannot be loaded: {error}") from None
    for name, result, *arguments in (
        ("open_version", c_void_p, c_int, c_void_p, c_char_p, c_void_p),
        ("close", None, c_void_p),
        ("begin", None, c_void_p, c_void_p),
        ("begin_again", None, c_void_p, c_void_p),
        ("register_name", c_char_p, c_int, c_int),
        ("is_outlined", c_bool, c_char_p),
        ("is_fatal", c_bool, c_void_p),
        ("relies_on_stacks", c_bool, c_void_p),
        ("obstacle", c_char_p, c_void_p),
        ("render", c_void_p, c_void_p, c_int, c_void_p),
        ("free", None, c_void_p),
        ("printable", c_void_p, c_char_p),
        ("position", c_bool, c_void_p, c_int, c_void_p, c_void_p),
        ("find_misplaced", None, c_void_p, c_uint64, c_uint64, c_void_p, c_size_t),
        ("task_entry", c_uint64, c_void_p, c_int),
        ("runtime_code", c_bool, c_void_p, c_size_t, c_void_p, c_void_p),
        ("agent_code", c_bool, c_void_p, c_void_p, c_void_p),
        ("logical_frames", c_size_t, c_void_p, c_int, c_bool, c_void_p),
    ):
        function = getattr(loaded, f"ompdr_{name}", None)
        if function is None:
            raise gdb.GdbError(
                f"{path} is from an older release than these commands. "
                "Install both from one release, or run `make` in a checkout."
            )
        function.restype, function.argtypes = result, arguments
    return loaded


library = _load()


def to_bytes(text: "str | None") -> "bytes | None":
    return None if text is None else text.encode(errors="surrogateescape")


def is_outlined(name: "str | None") -> bool:
    """Whether a compiler has made the function of this name from the body of a construct."""
    return bool(name and library.ompdr_is_outlined(to_bytes(name)))


def take_text(pointer: int) -> str:
    """Decodes and frees a string that the library has returned."""
    text = ctypes.string_at(pointer).decode()
    library.ompdr_free(pointer)
    return text


def printable(text: str) -> str:
    return take_text(library.ompdr_printable(to_bytes(text)))
