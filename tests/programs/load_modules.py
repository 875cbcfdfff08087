"""Loads each module as Python loads extensions, and parks a team of 2, 3, ... threads in it."""

import ctypes
import os
import signal
import sys
import threading

signal.alarm(300)
libc = ctypes.CDLL(None)
libc.prctl(0x59616D61, ctypes.c_ulong(-1))  # PR_SET_PTRACER, PR_SET_PTRACER_ANY
for size, path in enumerate(sys.argv[1:], 2):
    threading.Thread(target=ctypes.CDLL(path).run_region, args=(size, libc.pause)).start()
os.write(1, b'{"ready":%d}\n' % os.getpid())
signal.pause()
