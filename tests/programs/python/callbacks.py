"""Calls a parallel region whose workers call back into Python.

Usage: callbacks.py LIBRARY module|ctypes SCENARIO
"""

import ctypes
import importlib.util
import json
import os
import signal
import sys
import threading

TIME_LIMIT = 300


def say(**members):
    os.write(1, json.dumps({"lwp": threading.get_native_id(), **members}).encode() + b"\n")


def sleep_without_the_gil():
    say(calls=True)
    ctypes.CDLL(None).sleep(TIME_LIMIT)


def sleep_with_the_gil():
    say(calls=True)
    ctypes.PyDLL(None).sleep(TIME_LIMIT)


def compute():
    say(calls=True)
    while True:
        sum(range(100))


# Whether the caller keeps the GIL over the region, and what its workers do.
SCENARIOS = {
    "kept": (True, sleep_without_the_gil),
    "released": (False, sleep_without_the_gil),
    "hogged": (False, sleep_with_the_gil),
    "contended": (False, compute),
}


def call_as_module(path, keeps_gil, function):
    module = importlib.util.module_from_spec(importlib.util.spec_from_file_location("looper", path))
    module.call_from_workers(function, keeps_gil)


def call_by_ctypes(path, keeps_gil, function):
    loader = ctypes.PyDLL if keeps_gil else ctypes.CDLL
    loader(path).call_from_workers(ctypes.CFUNCTYPE(None)(function))


library, way, scenario = sys.argv[1:]
sys.setswitchinterval(float(os.environ.get("SWITCH_INTERVAL", sys.getswitchinterval())))
signal.alarm(TIME_LIMIT)
ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1), 0, 0, 0)  # PR_SET_PTRACER_ANY
# Free-threaded Python 3.13 stops the world for its second thread, which is a hang of another kind.
second = threading.Thread()
second.start()
second.join()
say(ready=os.getpid())
{"module": call_as_module, "ctypes": call_by_ctypes}[way](library, *SCENARIOS[scenario])
