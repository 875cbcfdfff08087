/* All that libompd.so knows of a processor: enough decoding to follow a runtime's accessor
 * functions to the variables behind them. */
#ifndef TARGET_CPU_H
#define TARGET_CPU_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { CPU_REGISTERS = 32, CPU_NONE = -1, CPU_MAX_INSTRUCTION = 15 };

enum operation {
    OP_OTHER,          /* may touch its memory operand, and destroys `destination` */
    OP_CONSTANT,       /* destination = offset */
    OP_ADDRESS,        /* destination = the memory operand's address */
    OP_ADD,            /* destination = base + source */
    OP_THREAD_POINTER, /* destination = the thread pointer */
    OP_LOAD,           /* destination = memory */
    OP_STORE,          /* memory = source, then source2 */
    OP_CALL,           /* to `offset`, if it is direct */
    OP_JUMP,           /* unconditional */
    OP_RETURN,
};

struct instruction {
    enum operation operation;
    size_t length;
    int destination, source, source2;
    /* The memory operand is base + offset, where base may be CPU_NONE. */
    bool has_memory, thread_relative;
    int base;
    uint64_t offset;
    size_t width;
};

struct cpu {
    uint16_t machine;
    /* False for what it cannot decode. */
    bool (*decode)(const uint8_t *code, size_t size, uint64_t address, struct instruction *decoded);
    int frame_pointer, stack_pointer;
    int arguments[6];
    uint32_t callee_saved; /* a bit for each register */
    /* Whether the thread pointer is past the thread's control block, rather than at its start. */
    bool thread_pointer_follows;
    /* From the frame pointer of libomp's assembly routine that calls regions, to its frame record.
     */
    uint64_t invoker_record;
};

extern const struct cpu cpu_x86_64, cpu_aarch64;

static inline const struct cpu *cpu_for_machine(uint16_t machine)
{
    if (machine == cpu_x86_64.machine)
        return &cpu_x86_64;
    return machine == cpu_aarch64.machine ? &cpu_aarch64 : NULL;
}

#endif
