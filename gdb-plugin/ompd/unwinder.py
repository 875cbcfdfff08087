"""On AArch64, libomp calls regions from assembly code that has no unwind table.

Its frame pointer is not at a frame record either, so GDB's backtraces would end there.
"""

import struct
from typing import Any

import gdb
from gdb.unwinder import Unwinder, register_unwinder  # type: ignore[attr-defined]

from .gdb_frames import FrameId

# mov sp, x29; str xzr, [x19]; ldp x19, x20, [sp], #16; ldp x29, x30, [sp], #16
EPILOGUE = struct.pack("<4I", 0x910003BF, 0xF900027F, 0xA8C153F3, 0xA8C17BFD)
SAVED = ("x19", "x20", "x29", "pc")
UNTOUCHED = [f"x{number}" for number in range(21, 29)]


class InvokerUnwinder(Unwinder):
    def __call__(self, pending: Any) -> Any:
        if pending.architecture().name() != "aarch64":
            return None
        pc, read = pending.read_register("pc"), gdb.selected_inferior().read_memory
        try:
            if bytes(read(int(pc) + 4, len(EPILOGUE))) != EPILOGUE:
                return None
            base = pending.read_register("x29")
            words = struct.unpack("<4Q", bytes(read(int(base), 8 * len(SAVED))))
        except gdb.error:
            return None
        caller = pending.create_unwind_info(FrameId(base + 8 * len(SAVED), pc))
        caller.add_saved_register("sp", base + 8 * len(SAVED))
        for name, word in zip(SAVED, words):
            caller.add_saved_register(name, gdb.Value(word).cast(base.type))
        for name in UNTOUCHED:
            caller.add_saved_register(name, pending.read_register(name))
        return caller


register_unwinder(None, InvokerUnwinder("libomp on AArch64"), replace=True)
gdb.invalidate_cached_frames()
