"""The Python interpreters whose GIL is looked at, and programs that are built against them."""

import functools
import json
import os
from dataclasses import dataclass
from pathlib import Path

from .builds import BUILD, PROGRAMS, RUNTIMES, WITH_MATRIX, make_once, output_of

SOURCES = PROGRAMS / "python"
# Folders of RUNTIMES, after "python-". A "t" marks a free-threaded build.
VERSIONS = os.environ.get("LIBOMPD_PYTHONS", "3.8 3.14t" if WITH_MATRIX else "").split()


@dataclass(frozen=True)
class Python:
    version: str

    def __str__(self):
        return f"python-{self.version}"

    @property
    def executable(self):
        if self.version == "system":
            return Path("/usr/bin/python3")
        return RUNTIMES / str(self) / "bin" / "python"

    @functools.cached_property
    def _settings(self):
        script = "import json, sysconfig; print(json.dumps(sysconfig.get_config_vars()))"
        return json.loads(output_of(self.executable, "-c", script))

    @property
    def home(self):
        return self._settings["prefix"]

    @property
    def include_flag(self):
        return f"-I{self._settings['INCLUDEPY']}"

    def link_flags(self, is_static=False):
        folder, name = self._settings["LIBDIR"], f"python{self._settings['LDVERSION']}"
        if not is_static:
            return [f"-L{folder}", f"-l{name}", f"-Wl,-rpath,{folder}"]
        archive = f"{self._settings['LIBPL']}/lib{name}.a"
        return ["-no-pie", "-rdynamic", archive, "-lm", "-lz", "-lexpat"]

    def _build(self, compiler, source, name, *flags):
        path = BUILD / "programs" / str(self) / name
        words = [compiler, "-g", "-O2", self.include_flag, SOURCES / source, *flags, "-o", path]
        return make_once(path, [SOURCES / source], lambda: output_of(*words))

    def looper(self, compiler):
        name = f"looper-{compiler}.so"
        return self._build(compiler, "looper.c", name, "-fopenmp", "-shared", "-fPIC")

    def embedder(self, is_static):
        name = "embeds-static" if is_static else "embeds-shared"
        return self._build("gcc", "embedder.c", name, *self.link_flags(is_static))


SYSTEM = Python("system")
OTHERS = [Python(version) for version in VERSIONS]
