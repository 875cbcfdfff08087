"""Multiplies matrices until its time is up."""

import ctypes
import os
import signal

import numpy

signal.alarm(300)
ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_ulong(-1))  # PR_SET_PTRACER, PR_SET_PTRACER_ANY
matrix = numpy.ones((1500, 1500))
matrix @ matrix
os.write(1, b'{"ready":%d}\n' % os.getpid())
while True:
    matrix @ matrix
