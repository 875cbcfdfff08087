/* What an x86-64 instruction does to the stack, to the general registers and to control. */
#ifndef INSPECT_X86_64_EFFECTS_H
#define INSPECT_X86_64_EFFECTS_H

#include "arch/decode.h"

enum effect_kind {
    OVERWRITES, /* `target`, if there is one, with a value that is not followed */
    SETS,       /* target = base + amount */
    MASKS,      /* target &= amount */
    LOADS,      /* target = the word at base + amount */
    STORES,     /* the word at base + amount = target */
    PUSHES,     /* target, or a value that is not followed */
    POPS,
    LEAVES,
    CALLS,
    BRANCHES, /* to `amount`, or goes on */
    JUMPS,    /* to `amount` */
    RETURNS,
};

struct effect {
    enum effect_kind kind;
    size_t length;
    int target, base; /* registers, or CPU_NONE */
    uint64_t amount;
};

/* False if it is not known where the code goes on. */
bool x86_64_effect(const uint8_t code[CPU_MAX_INSTRUCTION], uint64_t address,
                   struct effect *effect);

#endif
