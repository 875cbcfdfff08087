#include "arch/aarch64/registers.h"
#include "arch/decode.h"

#include <elf.h>

const struct cpu cpu_aarch64 = {
    .machine = EM_AARCH64,
    .register_count = 32,
    .register_names = {"x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",  "x10",
                       "x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",
                       "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp"},
    .stack_pointer = SP,
    .frame_pointer = FP,
    .link_register = LR,
    .arguments = {0, 1, 2, 3, 4, 5},
    .preserved = (1U << LR) - (1U << X19), /* x19 to x29 */
    .system_call_number = 8,
    .system_call_arguments = {0, 1, 2, 3, 4, 5},
    .system_call_size = 4,
    .instruction_alignment = 4,
    /* struct user_pt_regs has DWARF's order. */
    .kernel_slots = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
                     16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31},
    .kernel_pc_slot = 32,
    .kernel_thread_pointer_slot = CPU_NONE,
    .thread_pointer_follows = true,
    .invoker_record = 16,
    .decode = decode_aarch64,
};
