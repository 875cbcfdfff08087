"""`ompd taskframes`. Reports do not hold tasks' frames, so this asks libompd.so itself."""

import ctypes
import os
from ctypes import CFUNCTYPE, POINTER, byref, c_char_p, c_int, c_uint64, c_void_p

import gdb

from . import session
from .debugger import selected_lwp, write
from .host import Host
from .paths import library_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Iterator

OPENMP_5_0, THREAD_ID_LWP, OK, ERROR = 201811, 1, 0, 4
CALLBACK_COUNT, NEW_NAMESPACE = 11, -1
MAX_TASKS = 1 << 20
Words = POINTER(c_uint64)
FrameInfo = c_uint64 * 3  # a segment, an address and a flag

_libc = ctypes.CDLL(None)
_libc.malloc.restype = _libc.dlmopen.restype = c_void_p


class Client:
    """An OMPD library has one table of callbacks, so this has a copy of the library to itself."""

    def __init__(self) -> None:
        path = library_path("libompd.so")
        handle = _libc.dlmopen(ctypes.c_long(NEW_NAMESPACE), os.fsencode(path), os.RTLD_NOW)
        if not handle:
            raise gdb.GdbError(f"{path} cannot be loaded a second time.")
        self._library = ctypes.PyDLL(path, handle=handle)
        self._host: "Any" = None
        self._callbacks = [
            CFUNCTYPE(c_int, c_uint64, Words)(self._allocate),
            CFUNCTYPE(c_int, c_void_p)(self._free),
            CFUNCTYPE(c_int)(lambda: OK),
            CFUNCTYPE(c_int, c_void_p, c_void_p)(self._sizes),
            CFUNCTYPE(c_int, c_void_p, c_void_p, c_char_p, Words)(self._lookup),
            CFUNCTYPE(c_int, c_void_p, c_void_p, Words, c_uint64, c_void_p)(self._read),
        ]
        self._table = (c_void_p * CALLBACK_COUNT)(
            *(ctypes.cast(each, c_void_p) for each in self._callbacks)
        )
        self._library.ompd_initialize(c_uint64(OPENMP_5_0), self._table)

    def _allocate(self, size: int, result: "Any") -> int:
        result[0] = _libc.malloc(c_uint64(size)) or 0
        return OK if result[0] else ERROR

    def _free(self, block: int) -> int:
        _libc.free(c_void_p(block))
        return OK

    def _sizes(self, _process: int, sizes: int) -> int:
        ctypes.memmove(sizes, bytes([1, 2, 4, 8, 8, 8]), 6)
        return OK

    def _lookup(self, _process: int, _thread: int, name: bytes, result: "Any") -> int:
        address = c_uint64()
        is_found = self._host.table.lookup(None, 0, name, byref(address))
        result[0], result[1] = 0, address.value
        return OK if is_found else ERROR

    def _read(self, _process: int, _thread: int, address: "Any", size: int, buffer: int) -> int:
        return OK if self._host.table.read(None, address[1], size, buffer) else ERROR

    def _handle(self, function: str, *arguments: object) -> "c_void_p | None":
        result = c_void_p()
        code = getattr(self._library, "ompd_" + function)(*arguments, byref(result))
        return result if code == OK else None

    def _frames_of_tasks(self, thread: c_void_p) -> "Iterator[tuple[int, int] | None]":
        task = self._handle("get_curr_task_handle", thread)
        while task:
            leaving, entering = FrameInfo(), FrameInfo()
            code = self._library.ompd_get_task_frame(task, leaving, entering)
            scheduling = self._handle("get_scheduling_task_handle", task)
            self._library.ompd_rel_task_handle(task)
            task = scheduling
            yield (entering[1], leaving[1]) if code == OK else None

    def task_frames(self, host: Host, lwp: int) -> "list[tuple[int, int] | None]":
        """The enter and exit frame of the thread's task, and of each that it goes back to."""
        self._host = host
        space = self._handle("process_initialize", c_void_p(1))
        if space is None:
            return []
        own_id = byref(c_uint64(lwp))
        thread = self._handle(
            "get_thread_handle", space, c_uint64(THREAD_ID_LWP), c_uint64(8), own_id
        )
        frames = []
        if thread:
            # Damaged tasks could lead round in a circle.
            frames = [each for each, _ in zip(self._frames_of_tasks(thread), range(MAX_TASKS))]
            self._library.ompd_rel_thread_handle(thread)
        self._library.ompd_rel_address_space_handle(space)
        return frames


_client: "Client | None" = None


def taskframes(words: "list[str]") -> object:
    global _client
    if words:
        return NotImplemented
    current = session.with_runtime()
    host, lwp = current.host, selected_lwp()
    _client = _client or Client()
    try:
        pointers = [sp for _, sp, _, _ in host.stack(lwp).frames]
        own_lwp, _ = host.identities.of(host.threads[lwp])
        frames = _client.task_frames(host, own_lwp or lwp)
    finally:
        current.end_callbacks()
    write("".join(f"{sp:#x}\n" for sp in pointers))
    if not frames:
        write("No task of this thread is known.\n")
    for pair in frames:
        write(f"{pair[0]:#x} {pair[1]:#x}\n" if pair else "unknown unknown\n")
    if None in frames:
        write("Tasks record their frames under the agent, or on libomp with OMP_DEBUG=enabled.\n")
    return None
