/* What an instruction computes and tests, as far as it takes to replay a loop that polls. */
#ifndef ARCH_EFFECT_H
#define ARCH_EFFECT_H

#include <capstone/capstone.h>
#include <stdbool.h>

/* VALUE_IN_MEMORY is at the address that the instruction accesses. */
enum value_kind { NO_VALUE, VALUE_CONSTANT, VALUE_IN_REGISTER, VALUE_IN_MEMORY };

struct value_place {
    enum value_kind kind;
    size_t size; /* in bytes */
    int number;  /* of the register */
    uint64_t constant;
};

enum computation {
    NOT_DESCRIBED,
    COMPUTES_NOTHING,
    COPIES, /* `right` */
    EXTENDS_SIGN,
    SUBTRACTS,
    ANDS,
    XORS,
    TELLS_CONDITION /* as 0 or 1 */
};

/* Each is followed by its opposite. */
enum condition {
    NO_CONDITION = -1,
    IF_EQUAL,
    IF_NOT_EQUAL,
    IF_LESS,
    IF_NOT_LESS,
    IF_GREATER,
    IF_NOT_GREATER,
    IF_BELOW,
    IF_NOT_BELOW,
    IF_ABOVE,
    IF_NOT_ABOVE,
    IF_NEGATIVE,
    IF_NOT_NEGATIVE,
    CONDITION_COUNT
};

/* target = left COMPUTATION right. A comparison has no target. A branch that computes something
 * tests that, and any other tests the flags. */
struct effect {
    enum computation computation;
    struct value_place target, left, right;
    bool sets_flags;
    enum condition condition;
};

struct effect describe_x86_64_effect(const cs_insn *decoded);
struct effect describe_aarch64_effect(const cs_insn *decoded);

#endif
