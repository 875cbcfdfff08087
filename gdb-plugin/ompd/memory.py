"""One inferior's memory."""

import struct

import gdb

from .modules import Modules

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .core_file import CoreFile


class Memory:
    def __init__(self, inferior: gdb.Inferior, modules: Modules) -> None:
        self._inferior, self._modules = inferior, modules
        self._has_tried_core = False
        self.core: "CoreFile | None" = None

    def open_core(self) -> None:
        """From now on, reads from the inferior's core file, if it has one."""
        if self._has_tried_core:
            return
        from .core_file import CoreFile

        self._has_tried_core = True
        path = self._modules.core_path()
        try:
            self.core = CoreFile(path) if path else None
        except (OSError, struct.error):
            pass  # The core is damaged, or has been moved since GDB opened it.

    def read(self, address: int, size: int) -> bytes:
        data = self.core.memory(address, size) if self.core else None
        return data or bytes(self._inferior.read_memory(address, size))
