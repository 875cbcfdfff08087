#include "arch/decode.h"
#include "arch/x86_64/registers.h"

#include <elf.h>

const struct cpu cpu_x86_64 = {
    .machine = EM_X86_64,
    .register_count = 16,
    .register_names = {"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8", "r9", "r10",
                       "r11", "r12", "r13", "r14", "r15"},
    .stack_pointer = RSP,
    .frame_pointer = RBP,
    .link_register = CPU_NONE,
    .arguments = {RDI, RSI, RDX, RCX, R8, R9},
    .preserved = 1U << RBX | 1U << RBP | 1U << R12 | 1U << R13 | 1U << R14 | 1U << R15,
    .system_call_number = RAX,
    .system_call_arguments = {RDI, RSI, RDX, R10, R8, R9},
    .system_call_size = 2,
    .instruction_alignment = 1,
    /* The order of struct user_regs_struct. */
    .kernel_slots = {[R15] = 0,
                     [R14] = 1,
                     [R13] = 2,
                     [R12] = 3,
                     [RBP] = 4,
                     [RBX] = 5,
                     [R11] = 6,
                     [R10] = 7,
                     [R9] = 8,
                     [R8] = 9,
                     [RAX] = 10,
                     [RCX] = 11,
                     [RDX] = 12,
                     [RSI] = 13,
                     [RDI] = 14,
                     [RSP] = 19},
    .kernel_pc_slot = 16,
    .kernel_thread_pointer_slot = 21,
    .decode = decode_x86_64,
};
