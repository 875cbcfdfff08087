"""Does what TotalView documents, with GDB for process control alone. It runs inside GDB.

Each inferior is run to its end. At each event one line of JSON says what the library answered.
"""

import json

import gdb

from .client import ADDRESS_SPACE, PARALLEL, TASK, THREAD, Library, Refusal, Space

EVENTS = [
    f"{kind}_{moment}" for kind in ("parallel", "task", "thread") for moment in ("begin", "end")
]
libraries, spaces = {}, {}


class Inferior:
    def __init__(self):
        self._inferior = gdb.selected_inferior()

    def read(self, address, size):
        return bytes(self._inferior.read_memory(address, size))

    def lookup(self, name):
        return int(gdb.parse_and_eval("&" + name))


def answer(function, *arguments):
    """A value, or the name of a code. Queries on a handle that is a code pass that on."""
    try:
        return next((each for each in arguments[-1:] if isinstance(each, str)), None) or function(
            *arguments
        )
    except Refusal as refusal:
        return refusal.args[0]


def open_space():
    number = gdb.selected_inferior().num
    if number not in spaces:
        path = gdb.parse_and_eval("(*(char ***)&ompd_dll_locations)[0]").string()
        if path not in libraries:
            libraries[path] = Library(path)
        spaces[number] = Space(libraries[path], Inferior())
    return spaces[number]


def chain(step, first):
    found = [first]
    while not isinstance(found[-1], str):
        found.append(answer(step, found[-1]))
    return found[:-1], found[-1]


def describe_task(space, task):
    function = answer(space.function, task)
    return {
        "level": space.icv("levels-var", space.region_of(task)),
        "explicit": space.icv("explicit-task-var", task),
        "function": function,
    }


def describe(event):
    space, lwp = open_space(), gdb.selected_thread().ptid[1]
    thread = answer(space.thread, lwp)
    region, task = answer(space.region, thread), answer(space.task, thread)
    (regions, after_regions), (tasks, after_tasks) = (
        chain(space.enclosing, region),
        chain(space.generating, task),
    )
    owners = {ADDRESS_SPACE: space.handle, THREAD: thread, PARALLEL: region, TASK: task}
    icvs = {
        name: (answer(space.icv, name, owners[scope]), answer(space.icv_text, name, owners[scope]))
        for name, (_, scope) in space.icvs.items()
    }
    first = answer(lambda region: space.implicit_task(region, 0), region)
    found = {
        "event": event,
        "pid": gdb.selected_inferior().pid,
        "lwp": lwp,
        "regions": [
            [space.icv(name, each) for name in ("levels-var", "team-size-var")] for each in regions
        ],
        "region_function": answer(space.function, first),
        "tasks": [describe_task(space, each) for each in tasks],
        "ends": [after_regions, after_tasks],
        "state": answer(space.state, thread),
        "icvs": icvs,
    }
    space.release()
    return found


class Event(gdb.Breakpoint):
    def __init__(self, event, log):
        super().__init__("ompd_bp_" + event)
        self._event, self._log = event, log

    def stop(self):
        # An unstripped runtime has functions of these names too.
        if "libompd-agent" in gdb.solib_name(gdb.newest_frame().pc()):
            print(json.dumps(describe(self._event)), file=self._log, flush=True)
        return False


def watch(path):
    log = open(path, "w")
    for event in EVENTS:
        Event(event, log)
