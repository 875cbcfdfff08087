"""Runs a command in another root, as nobody and with an empty environment.

Usage: python3 enter.py ROOT FOLDER [NAME=VALUE...] COMMAND...
"""

import os
import sys

NOBODY = 65534

root, folder, *command = sys.argv[1:]
environment = {}
while "=" in command[0]:
    name, _, value = command.pop(0).partition("=")
    environment[name] = value
os.chroot(root)
os.chdir(folder)
os.setgroups([])
os.setgid(NOBODY)
os.setuid(NOBODY)
os.execve(command[0], command, environment)
