"""Where our libraries are."""

import os

import gdb


def library_path(name: str) -> str:
    """A library that is installed beside this package, or built in its checkout."""
    parent = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
    for folder in (parent, os.path.join(os.path.dirname(parent), "build", "lib")):
        if os.path.exists(os.path.join(folder, name)):
            return os.path.join(folder, name)
    raise gdb.GdbError(f"{name} is not built. Run `make` in {os.path.dirname(parent)}.")
