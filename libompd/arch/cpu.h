/* All that depends on the processor, in one table for each.
 *
 * To add a processor:
 * 1. Make a folder with `registers.h` and `cpu.c`, which fills in a `struct cpu`.
 * 2. Write `decode.c`, the small decoder of libompd.so, and `capstone.c`, that of the reports.
 * 3. List the table in `cpu_for_machine`, and the Capstone part in `instruction_set_of`.
 * 4. Give `system_calls.def` a column, and the agent its stubs.
 *
 * Registers have DWARF's numbers everywhere. */
#ifndef ARCH_CPU_H
#define ARCH_CPU_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { CPU_REGISTERS = 32, CPU_NONE = -1, CPU_ARGUMENTS = 6 };

struct machine_step;

struct cpu {
    uint16_t machine; /* as in an ELF header */

    int register_count;
    /* The names that GDB knows them by. */
    const char *register_names[CPU_REGISTERS];
    int stack_pointer, frame_pointer;
    int link_register; /* CPU_NONE if a call pushes its return address */
    int arguments[CPU_ARGUMENTS];
    uint32_t preserved; /* by calls; a bit for each register but the stack pointer */

    int system_call_number; /* the register that has it */
    int system_call_arguments[CPU_ARGUMENTS];
    size_t system_call_size; /* of the instruction */
    size_t instruction_alignment;

    /* Indices into the kernel's set of general registers, as ptrace and cores give it. */
    uint8_t kernel_slots[CPU_REGISTERS];
    int kernel_pc_slot;
    int kernel_thread_pointer_slot; /* CPU_NONE if that has a set of its own */

    /* Whether the thread pointer is past the thread's control block, rather than at its start. */
    bool thread_pointer_follows;
    /* libomp calls regions from an assembly routine. This is the distance from that routine's
     * frame pointer to its saved frame pointer and return address. */
    uint64_t invoker_record;

    /* False for what it cannot decode. */
    bool (*decode)(const uint8_t *code, size_t size, uint64_t address, struct machine_step *step);
};

extern const struct cpu cpu_x86_64, cpu_aarch64;

/* Null if the processor is not supported. */
static inline const struct cpu *cpu_for_machine(int machine)
{
    if (machine == cpu_x86_64.machine)
        return &cpu_x86_64;
    return machine == cpu_aarch64.machine ? &cpu_aarch64 : NULL;
}

/* The processor that this code runs on. */
static inline const struct cpu *cpu_native(void)
{
#ifdef __aarch64__
    return &cpu_aarch64;
#else
    return &cpu_x86_64;
#endif
}

static inline bool cpu_preserves(const struct cpu *cpu, int number)
{
    return cpu->preserved >> number & 1;
}

#endif
