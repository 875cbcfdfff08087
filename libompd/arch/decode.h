/* A decoder that needs no library. It knows enough instructions to follow a runtime's accessor
 * functions to the variables behind them. */
#ifndef ARCH_DECODE_H
#define ARCH_DECODE_H

#include "arch/cpu.h"

enum { CPU_MAX_INSTRUCTION = 15 };

enum operation {
    OP_OTHER,          /* may touch its memory operand, and destroys `destination` */
    OP_CONSTANT,       /* destination = offset */
    OP_ADDRESS,        /* destination = the memory operand's address */
    OP_ADD,            /* destination = base + source */
    OP_THREAD_POINTER, /* destination = the thread pointer */
    OP_LOAD,           /* destination = memory */
    OP_STORE,          /* memory = source, then source2 */
    OP_CALL,           /* to `offset`, if it is direct */
    OP_JUMP,           /* likewise, and unconditional */
    OP_RETURN,
};

/* What one instruction does. */
struct machine_step {
    enum operation operation;
    size_t length;
    int destination, source, source2;
    /* The memory operand is base + offset, where base may be CPU_NONE. */
    bool has_memory, thread_relative;
    int base;
    uint64_t offset;
    size_t width;
};

/* Each is the `decode` of its processor's table. */
bool decode_x86_64(const uint8_t *code, size_t size, uint64_t address, struct machine_step *step);
bool decode_aarch64(const uint8_t *code, size_t size, uint64_t address, struct machine_step *step);

#endif
