"""OpenMP commands for GDB. Load with `source ompd/__init__.py`; docs/gdb.md describes them."""

# Any Python must be able to parse this file, to say that it is too old. So its types are comments.

import os
import sys
from types import ModuleType

import gdb

GDB_VERSION = getattr(gdb, "VERSION")
OLDEST_GDB, OLDEST_PYTHON = 10, (3, 6)
SCRIPT_NAMES = "Thread Parallel Task Entry Loop threads current_thread report".split()


def _is_supported():
    # type: () -> bool
    import re

    # A vendor may put its name first, as in "Red Hat Enterprise Linux 10.2-13.el9".
    version = re.search(r"(\d+)\.\d", GDB_VERSION)
    is_old = version is not None and int(version.group(1)) < OLDEST_GDB
    return not is_old and sys.version_info[:2] >= OLDEST_PYTHON


def _import_package(path):
    # type: (str) -> None
    """It is imported by path, since LLVM's plugin has the same name and may come first."""
    from importlib.util import module_from_spec, spec_from_file_location

    if getattr(sys.modules.get("ompd"), "__file__", None) == path:
        return
    for name in [name for name in sys.modules if name.split(".")[0] == "ompd"]:
        del sys.modules[name]
    spec = spec_from_file_location("ompd", path)
    assert spec and spec.loader
    sys.modules["ompd"] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules["ompd"])


if not _is_supported():
    gdb.write(
        "The ompd commands need GDB %d and Python %d.%d or later; this is GDB %s with Python %s.\n"
        % (OLDEST_GDB, OLDEST_PYTHON[0], OLDEST_PYTHON[1], GDB_VERSION, sys.version.split()[0]),
        gdb.STDERR,
    )
elif __name__ == "__main__":
    # GDB runs a sourced file as a script.
    _import_package(os.path.realpath(__file__))
else:
    from . import commands, stops

    class _Package(ModuleType):
        def __getattr__(self, name):
            # type: (str) -> object
            """The objects for scripts are imported on first use, to keep GDB's start quick."""
            if name not in SCRIPT_NAMES:
                raise AttributeError(name)
            from . import objects

            return getattr(objects, name)

    sys.modules[__name__].__class__ = _Package
    commands.register()
    stops.watch()
