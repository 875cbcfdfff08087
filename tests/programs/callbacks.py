"""Calls a parallel loop that calls back into Python. PyDLL keeps the GIL; CDLL frees it."""

import ctypes
import json
import os
import signal
import sys
import time

signal.alarm(300)
ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1), 0, 0, 0)  # PR_SET_PTRACER_ANY
library = getattr(ctypes, sys.argv[2])(sys.argv[1])
callback = ctypes.CFUNCTYPE(None)(lambda: time.sleep(300))
print(json.dumps({"ready": os.getpid()}), flush=True)
library.call_from_workers(callback)
