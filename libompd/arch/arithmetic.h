/* What an instruction does to whole numbers, as far as it takes to follow the counters of a loop.
 */
#ifndef ARCH_ARITHMETIC_H
#define ARCH_ARITHMETIC_H

#include "arch/cpu.h"

#include <capstone/capstone.h>

enum term_kind { TERM_UNKNOWN, TERM_REGISTER, TERM_SUM, TERM_MEMORY };

/* The register `base`; or the sum base + index * scale + offset; or the memory at that sum. */
struct term {
    uint8_t kind;
    uint8_t size;       /* in bytes */
    int8_t base, index; /* registers, or CPU_NONE */
    int scale;
    uint64_t offset;
};

enum operation {
    OPERATION_OTHER, /* it may overwrite `target`, and the registers that it is known to write */
    OPERATION_MOVE,  /* of `right` */
    OPERATION_ADD,
    OPERATION_SUBTRACT,
    OPERATION_MULTIPLY,
    OPERATION_DIVIDE, /* by `right`; `target` gets the quotient, and `left` the remainder */
    OPERATION_CHOOSE, /* one of `left` and `right` */
    OPERATION_COMPARE,
    OPERATION_PUSH /* of `right` */
};

/* target = left OPERATION right. */
struct arithmetic {
    enum operation operation;
    struct term target, left, right;
};

void describe_x86_64_arithmetic(const cs_insn *decoded, struct arithmetic *arithmetic);

#endif
