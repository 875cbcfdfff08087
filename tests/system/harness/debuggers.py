"""The versions of GDB that the commands are tested in."""

import pytest

from .builds import RUNTIMES, WITH_MATRIX

NEWEST, TOO_OLD = (str(RUNTIMES / folder / "bin" / "gdb") for folder in ("gdb", "gdb-9"))
# GDB 10 comes with Python 3.6.
OLD = {version: str(RUNTIMES / f"gdb-{version}" / "bin" / "gdb") for version in ("10", "12")}


def _in_each(others):
    debuggers = {"gdb": "gdb", **(others if WITH_MATRIX else {})}
    return pytest.mark.parametrize("gdb", debuggers.values(), ids=debuggers.keys())


every_gdb = _in_each({"newest": NEWEST})
old_gdbs_too = _in_each({"newest": NEWEST, **OLD})
