/* Machine instructions as reports see them: Capstone's, reduced to control flow and constants. */
#ifndef ARCH_INSTRUCTION_H
#define ARCH_INSTRUCTION_H

#include "arch/arithmetic.h"
#include "arch/cpu.h"
#include "arch/effect.h"

#include <capstone/capstone.h>

/* Its value is base + index + offset, or with `memory` the word at that address. */
struct operand {
    bool known, memory;
    int8_t base, index; /* registers, or CPU_NONE */
    uint64_t offset;
};

enum flow {
    FLOW_ON,
    FLOW_PADDING,
    FLOW_CALL,
    FLOW_JUMP,
    FLOW_BRANCH,
    FLOW_END,
    FLOW_SYSCALL,
    FLOW_ATOMIC
};

struct instruction {
    uint64_t address;
    struct operand operand;  /* where it goes, or what `destination` gets */
    struct operand accessed; /* the memory that it loads or stores */
    uint32_t read, written;  /* a bit for each general register */
    bool loads, stores;
    bool clears;   /* it sets a register to 0 by an idiom that has no `destination` */
    bool computes; /* it writes a vector or floating-point register */
    uint8_t size, flow;
    int8_t destination;
    bool is_sum;    /* it adds or subtracts */
    int32_t addend; /* the constant that it adds to a register, or 0 */
};

struct instruction_set {
    cs_arch architecture;
    cs_mode mode;
    int (*register_number)(unsigned capstone_register);
    bool (*is_vector_register)(unsigned capstone_register);
    struct effect (*describe_effect)(const cs_insn *decoded);
    /* It finds `read` and `written` filled in as Capstone has them. */
    void (*simplify)(const cs_insn *decoded, struct instruction *instruction);
    /* Null if the counters of loops cannot be followed on this processor. */
    void (*describe_arithmetic)(const cs_insn *decoded, struct arithmetic *arithmetic);
};

extern const struct instruction_set instructions_x86_64, instructions_aarch64;

static inline const struct instruction_set *instruction_set_of(const struct cpu *cpu)
{
    return cpu == &cpu_x86_64 ? &instructions_x86_64 : &instructions_aarch64;
}

static inline struct operand constant_operand(uint64_t value)
{
    return (struct operand){.known = true, .base = CPU_NONE, .index = CPU_NONE, .offset = value};
}

static inline struct operand register_operand(int number, bool is_whole)
{
    return (struct operand){.known = is_whole, .base = (int8_t)number, .index = CPU_NONE};
}

/* Whether it is a constant, or the word at a constant address. */
static inline bool is_fixed(struct operand operand)
{
    return operand.known && operand.base == CPU_NONE && operand.index == CPU_NONE;
}

static inline bool is_direct(struct operand operand)
{
    return is_fixed(operand) && !operand.memory;
}

static inline bool is_jump(const struct instruction *instruction)
{
    return instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH;
}

#endif
