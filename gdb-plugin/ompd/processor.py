"""What the plugin must know of a processor, besides the names that the library has."""

import gdb

from .debugger import WORD_MASK
from .native import library

EM_X86_64, EM_AARCH64 = 62, 183
# The start of `struct user_regs_struct`.
X86_64_KERNEL_ORDER = (
    "r15 r14 r13 r12 rbp rbx r11 r10 r9 r8 rax rcx rdx rsi rdi orig_rax rip cs eflags rsp"
)


class Processor:
    """Registers have DWARF's numbers."""

    def __init__(self, architecture: gdb.Architecture) -> None:
        if architecture.name() in ("i386:x86-64", "i386:x86-64:intel"):
            self.machine, self.pc_name, self.thread_pointer_name = EM_X86_64, "rip", "fs_base"
            stack_pointer, frame_pointer = "rsp", "rbp"
            self.kernel_order = X86_64_KERNEL_ORDER.split()
        elif architecture.name() == "aarch64":
            self.machine, self.pc_name, self.thread_pointer_name = EM_AARCH64, "pc", "tpidr"
            stack_pointer, frame_pointer = "sp", "x29"
            self.kernel_order = [f"x{number}" for number in range(31)] + ["sp", "pc"]
        else:
            raise gdb.GdbError(
                f"The processor is {architecture.name()}; x86-64 and AArch64 are supported."
            )
        self.names: "list[str]" = []
        while library.ompdr_register_name(self.machine, len(self.names)):
            self.names.append(library.ompdr_register_name(self.machine, len(self.names)).decode())
        self.stack_pointer = self.names.index(stack_pointer)
        self.frame_pointer = self.names.index(frame_pointer)
        # GDB would search for a register's name at each read.
        descriptors = {each.name: each for each in architecture.registers()}
        self._by_number = [descriptors[name] for name in self.names]

    def read(self, frame: gdb.Frame, number: int) -> int:
        return int(frame.read_register(self._by_number[number])) & WORD_MASK

    def read_all(self, frame: gdb.Frame) -> "list[int]":
        read = frame.read_register
        return [int(read(register)) & WORD_MASK for register in self._by_number]

    def read_special(self, frame: gdb.Frame, name: str) -> "int | None":
        """None if this GDB, or this target, does not have the register."""
        try:
            return int(frame.read_register(name))
        except (ValueError, gdb.error):
            return None
