"""A debugger's side of OMPD, from the specification alone. It also runs inside GDB."""

import ctypes
import os
from ctypes import CFUNCTYPE, POINTER, byref, c_char_p, c_int, c_int64, c_uint64, c_void_p
from pathlib import Path

CODES = """ok unavailable stale_handle bad_input error unsupported needs_state_tracking incompatible
device_read_error device_write_error nomem incomplete callback_error incompatible_handle""".split()
ADDRESS_SPACE, THREAD, PARALLEL, IMPLICIT_TASK, TASK, TEAMS, TARGET = range(2, 9)
PTHREAD_ID, LWP_ID = 0, 1
STATE_UNDEFINED = 0x102
TASK_ICVS = "nthreads dyn thread-limit max-active-levels bind final-task".split()
Address, FrameInfo = c_uint64 * 2, c_uint64 * 3

libc = ctypes.CDLL(None)
libc.malloc.restype = c_void_p


class Refusal(Exception):
    """A call has returned a code other than `ok`. Its name is the only argument."""


def code_of(function, *arguments):
    try:
        function(*arguments)
    except Refusal as refusal:
        return refusal.args[0]
    return "ok"


def or_none(function, *arguments):
    try:
        return function(*arguments)
    except Refusal:
        return None


class LiveProcess:
    """Like a debugger without debug information, it knows one symbol: the loader's."""

    def __init__(self, pid):
        self.pid = pid
        self._memory = open(f"/proc/{pid}/mem", "rb", buffering=0)

    def read(self, address, size):
        return os.pread(self._memory.fileno(), size, address)

    def lookup(self, name):
        def loader_base(pid):
            lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
            return int(next(line for line in lines if "/ld-" in line).partition("-")[0], 16)

        if name != "_r_debug":
            raise OSError(name)
        own = ctypes.addressof(c_int.in_dll(libc, name))
        return own - loader_base("self") + loader_base(self.pid)


class Library:
    def __init__(self, path, version=None):
        self._library = ctypes.CDLL(str(path))
        self.blocks, self.targets, self.printed = set(), [None], []
        words = POINTER(c_uint64)
        self._callbacks = [
            CFUNCTYPE(c_int, c_uint64, words)(self._alloc),
            CFUNCTYPE(c_int, c_uint64)(self.free),
            CFUNCTYPE(c_int, c_char_p, c_int)(lambda text, _: self.printed.append(text) or 0),
            CFUNCTYPE(c_int, c_uint64, c_void_p)(self._sizes),
            CFUNCTYPE(c_int, c_uint64, c_uint64, c_char_p, words, c_char_p)(self._lookup),
            CFUNCTYPE(c_int, c_uint64, c_uint64, words, c_uint64, c_void_p)(self._read),
        ]
        table = (c_void_p * 11)(*(ctypes.cast(each, c_void_p) for each in self._callbacks))
        self.call("initialize", version or self.get("get_api_version", kind=c_int64), table)

    def _alloc(self, size, result):
        result[0] = libc.malloc(c_uint64(size))
        self.blocks.add(result[0])
        return 0

    def free(self, block):
        self.blocks.remove(block)
        libc.free(c_void_p(block))
        return 0

    def _sizes(self, _context, sizes):
        ctypes.memmove(sizes, bytes([1, 2, 4, 8, 8, 8]), 6)
        return 0

    def _lookup(self, context, _thread, name, result, _file):
        try:
            result[1] = self.targets[context].lookup(name.decode())
        except (OSError, RuntimeError):
            return CODES.index("error")
        return 0

    def _read(self, context, _thread, address, size, buffer):
        try:
            data = self.targets[context].read(address[1], size)
        except (OSError, RuntimeError):
            data = b""
        ctypes.memmove(buffer, data, len(data))
        return 0 if len(data) == size else CODES.index("device_read_error")

    def call(self, name, *arguments):
        words = [c_uint64(each) if isinstance(each, int) else each for each in arguments]
        code = getattr(self._library, "ompd_" + name)(*words)
        if code:
            raise Refusal(CODES[code])

    def get(self, name, *arguments, kind=c_uint64):
        result = kind()
        self.call(name, *arguments, byref(result))
        return getattr(result, "value", result)

    def take_text(self, block):
        text = ctypes.string_at(block).decode()
        assert block in self.blocks, "the tool frees this text"
        self.free(block)
        return text


class Space:
    """One process. Handles are plain numbers, and are all released by `release`."""

    def __init__(self, library, target):
        self.library, self.target = library, target
        library.targets.append(target)
        self.handle = library.get("process_initialize", len(library.targets) - 1)
        self._handles = []
        self.icvs = self._enumerate_icvs()

    def _enumerate_icvs(self):
        found, number, name, scope, more = {}, c_uint64(), c_uint64(), c_int(), c_int(1)
        while more.value:
            results = map(byref, (number, name, scope, more))
            self.library.call("enumerate_icvs", self.handle, number.value, *results)
            found[self.library.take_text(name.value)] = (number.value, scope.value)
        return found

    def state_names(self):
        found, state, name, more = {}, c_int64(STATE_UNDEFINED), c_uint64(), c_int64(1)
        while more.value:
            results = map(byref, (state, name, more))
            self.library.call("enumerate_states", self.handle, state.value, *results)
            found[state.value] = self.library.take_text(name.value).removeprefix("ompt_state_")
        return found

    def new(self, kind, function, *arguments):
        self._handles.append((kind, self.library.get("get_" + function, *arguments)))
        return self._handles[-1][1]

    def release(self):
        while self._handles:
            kind, handle = self._handles.pop()
            self.library.call(f"rel_{kind}_handle", handle)

    def close(self):
        self.release()
        self.library.call("rel_address_space_handle", self.handle)

    def thread(self, value, kind=LWP_ID):
        return self.new("thread", "thread_handle", self.handle, kind, 8, byref(c_uint64(value)))

    def member(self, region, number):
        return self.new("thread", "thread_in_parallel", region, number)

    def thread_id(self, thread, kind=LWP_ID):
        return self.library.get("get_thread_id", thread, kind, 8)

    def region(self, thread):
        return self.new("parallel", "curr_parallel_handle", thread)

    def enclosing(self, region):
        return self.new("parallel", "enclosing_parallel_handle", region)

    def region_of(self, task):
        return self.new("parallel", "task_parallel_handle", task)

    def task(self, thread):
        return self.new("task", "curr_task_handle", thread)

    def implicit_task(self, region, number):
        return self.new("task", "task_in_parallel", region, number)

    def generating(self, task):
        return self.new("task", "generating_task_handle", task)

    def scheduling(self, task):
        return self.new("task", "scheduling_task_handle", task)

    def same(self, kind, first, second):
        return self.library.get(f"{kind}_handle_compare", first, second, kind=c_int) == 0

    def function(self, task):
        return self.library.get("get_task_function", task, kind=Address)[1]

    def frames(self, task):
        """The address and flag of the exit frame, then of the enter frame."""
        leaving = FrameInfo()
        entering = self.library.get("get_task_frame", task, leaving, kind=FrameInfo)
        return leaving[1:], entering[1:]

    def state(self, thread):
        """With the wait id."""
        state = c_int64()
        wait_id = self.library.get("get_state", thread, byref(state))
        return self.state_names()[state.value], wait_id

    def icv(self, name, handle, scope=None):
        number, own_scope = self.icvs[name]
        arguments = ("get_icv_from_scope", handle, scope or own_scope, number)
        return self.library.get(*arguments, kind=c_int64)

    def icv_text(self, name, handle, scope=None):
        number, own_scope = self.icvs[name]
        block = self.library.get("get_icv_string_from_scope", handle, scope or own_scope, number)
        return self.library.take_text(block)

    def control_variables(self):
        lines = POINTER(c_char_p)()
        self.library.call("get_display_control_vars", self.handle, byref(lines))
        found = {}
        while line := lines[len(found)]:
            name, _, found[name] = line.decode().partition("=")
        self.library.call("rel_display_control_vars", byref(lines))
        return found


class Walk:
    """The standard calls' answers, in the form of a JSON report."""

    def __init__(self, space, lwps, line_of):
        self.space, self._line_of = space, line_of
        self.report = {"regions": [], "tasks": []}
        self._handles = {"parallel": [], "task": []}
        self.report["threads"] = [self._thread(lwp) for lwp in lwps]
        space.release()

    def _thread(self, lwp):
        space = self.space
        thread = or_none(space.thread, lwp)
        state = thread and or_none(space.state, thread)
        return {
            "lwp": lwp,
            "openmp": bool(thread),
            "state": state and state[0],
            "thread_num": or_none(space.icv, "thread-num-var", thread),
            "region": self._keep("parallel", or_none(space.region, thread)),
            "task": self._keep("task", or_none(space.task, thread)),
        }

    def _keep(self, kind, handle):
        if not handle:
            return None
        for number, known in enumerate(self._handles[kind]):
            if self.space.same(kind, known, handle):
                return number
        record = {"id": len(self._handles[kind])}
        self._handles[kind].append(handle)
        self.report["tasks" if kind == "task" else "regions"].append(record)
        record.update(self._task(handle) if kind == "task" else self._region(handle))
        return record["id"]

    def _region(self, region):
        space = self.space
        size = space.icv("team-size-var", region)
        members = [or_none(space.member, region, number) for number in range(size)]
        return {
            "level": space.icv("levels-var", region),
            "active_level": space.icv("active-levels-var", region),
            "team_size": size,
            "members": [or_none(space.thread_id, member) for member in members],
            "parent": self._keep("parallel", or_none(space.enclosing, region)),
        }

    def _task(self, task):
        space = self.space
        region, function = space.region_of(task), or_none(space.function, task)
        kind = "implicit" if space.icv("levels-var", region) else "initial"
        texts = {name: or_none(space.icv_text, name + "-var", task, TASK) for name in TASK_ICVS}
        return {
            "kind": kind if space.icv("implicit-task-var", task) else "explicit",
            "region": self._keep("parallel", region),
            "entry": None if function is None else {"line": self._line_of(function)},
            "generating": self._keep("task", or_none(space.generating, task)),
            "scheduling": self._keep("task", or_none(space.scheduling, task)),
            "icvs": {
                f"{name}-var": text and int(text.split(",")[0]) for name, text in texts.items()
            },
            "schedule": or_none(space.icv_text, "run-sched-var", task),
        }
