"""OpenMP commands for GDB. Load with `source ompd/__init__.py`; docs/gdb.md describes them."""

from __future__ import annotations

import os
import sys

if __name__ == "__main__":
    # GDB runs a sourced file as a script. It is imported by path, since LLVM's plugin has the
    # same name and may come first in sys.path.
    def _import_package(path: str) -> None:
        from importlib.util import module_from_spec, spec_from_file_location

        if getattr(sys.modules.get("ompd"), "__file__", None) == path:
            return
        for name in [name for name in sys.modules if name.split(".")[0] == "ompd"]:
            del sys.modules[name]
        spec = spec_from_file_location("ompd", path)
        assert spec and spec.loader
        sys.modules["ompd"] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules["ompd"])

    _import_package(os.path.realpath(__file__))
else:
    from . import commands

    commands.register()

    def __getattr__(name: str) -> object:
        """The objects for scripts are imported on first use, to keep GDB's start quick."""
        if name not in (
            "Thread",
            "Parallel",
            "Task",
            "Entry",
            "threads",
            "current_thread",
            "report",
        ):
            raise AttributeError(name)
        from . import objects

        return getattr(objects, name)
