#include "arch/instruction.h"

#include <string.h>

static struct value_place constant_place(uint64_t value)
{
    return (struct value_place){VALUE_CONSTANT, sizeof value, .constant = value};
}

static struct value_place place_of(const cs_arm64_op *operand)
{
    if (operand->type == ARM64_OP_IMM)
        return constant_place((uint64_t)operand->imm << operand->shift.value);
    if (operand->type != ARM64_OP_REG || operand->shift.type || operand->ext)
        return (struct value_place){0};
    if (operand->reg == ARM64_REG_WZR || operand->reg == ARM64_REG_XZR)
        return constant_place(0);
    int number = instructions_aarch64.register_number(operand->reg);
    bool is_narrow = operand->reg >= ARM64_REG_W0 && operand->reg <= ARM64_REG_W30;
    return (struct value_place){number == CPU_NONE ? NO_VALUE : VALUE_IN_REGISTER,
                                is_narrow ? sizeof(uint32_t) : sizeof(uint64_t), .number = number};
}

/* The last letter of a load, a store or an extension tells a size that is not its register's. */
static struct value_place memory_place(const char *mnemonic, struct value_place other)
{
    static const char letters[] = "bhw";
    const char *letter = strchr(letters, mnemonic[strlen(mnemonic) - 1]);
    return (struct value_place){VALUE_IN_MEMORY,
                                .size = letter ? (size_t)1 << (letter - letters) : other.size};
}

static enum condition condition_of(arm64_cc code)
{
    static const arm64_cc codes[CONDITION_COUNT] = {
        ARM64_CC_EQ, ARM64_CC_NE, ARM64_CC_LT, ARM64_CC_GE, ARM64_CC_GT, ARM64_CC_LE,
        ARM64_CC_LO, ARM64_CC_HS, ARM64_CC_HI, ARM64_CC_LS, ARM64_CC_MI, ARM64_CC_PL};
    for (int condition = 0; condition < CONDITION_COUNT; condition++)
        if (codes[condition] == code)
            return (enum condition)condition;
    return NO_CONDITION;
}

static struct effect transfer_effect(const cs_insn *decoded, struct value_place first)
{
    const cs_arm64 *detail = &decoded->detail->arm64;
    const char *mnemonic = decoded->mnemonic;
    struct value_place memory = memory_place(mnemonic, first);
    struct effect effect = {NOT_DESCRIBED, .condition = NO_CONDITION};
    if (detail->op_count != 2 || detail->operands[1].type != ARM64_OP_MEM || detail->writeback)
        return effect;
    if (strncmp(mnemonic, "ld", 2) == 0)
        return (struct effect){strchr(mnemonic, 's') ? EXTENDS_SIGN : COPIES, first,
                               .right = memory, .condition = NO_CONDITION};
    if (strncmp(mnemonic, "st", 2) == 0 && first.kind == VALUE_IN_REGISTER)
        return (struct effect){COPIES, memory, .right = first, .condition = NO_CONDITION};
    return effect;
}

/* Adding a constant sets the flags as subtracting its negative does. */
static struct effect sum_effect(struct value_place target, struct value_place left,
                                struct value_place right, bool sets_flags)
{
    if (right.kind != VALUE_CONSTANT || right.constant == 0)
        return (struct effect){NOT_DESCRIBED, .condition = NO_CONDITION};
    return (struct effect){SUBTRACTS,  target,      left, constant_place(-right.constant),
                           sets_flags, NO_CONDITION};
}

static struct effect extension_effect(const char *mnemonic, struct value_place target,
                                      struct value_place source)
{
    source.size = memory_place(mnemonic, source).size;
    return (struct effect){mnemonic[0] == 's' ? EXTENDS_SIGN : COPIES, target, .right = source,
                           .condition = NO_CONDITION};
}

struct effect describe_aarch64_effect(const cs_insn *decoded)
{
    const cs_arm64 *detail = &decoded->detail->arm64;
    const struct value_place none = {0};
    struct value_place places[3] = {0};
    for (size_t i = 0; i < detail->op_count && i < 3; i++)
        places[i] = place_of(&detail->operands[i]);
    struct value_place bit = constant_place(1ULL << places[1].constant % 64);
    bool sets_flags = detail->update_flags;
    switch (decoded->id) {
    case ARM64_INS_NOP:
    case ARM64_INS_YIELD:
    case ARM64_INS_DMB:
    case ARM64_INS_ISB:
    case ARM64_INS_B:
        return (struct effect){COMPUTES_NOTHING, .condition = condition_of(detail->cc)};
    case ARM64_INS_CBZ:
    case ARM64_INS_CBNZ:
        return (struct effect){ANDS,      none,
                               places[0], places[0],
                               false,     decoded->id == ARM64_INS_CBZ ? IF_EQUAL : IF_NOT_EQUAL};
    case ARM64_INS_TBZ:
    case ARM64_INS_TBNZ:
        return (struct effect){ANDS, none,  places[0],
                               bit,  false, decoded->id == ARM64_INS_TBZ ? IF_EQUAL : IF_NOT_EQUAL};
    case ARM64_INS_MOV:
    case ARM64_INS_MOVZ:
        return (struct effect){COPIES, places[0], none, places[1], false, NO_CONDITION};
    case ARM64_INS_CMP:
        return (struct effect){SUBTRACTS, none, places[0], places[1], true, NO_CONDITION};
    case ARM64_INS_CMN:
        return sum_effect(none, places[0], places[1], true);
    case ARM64_INS_ADD:
        return sum_effect(places[0], places[1], places[2], sets_flags);
    case ARM64_INS_SXTB:
    case ARM64_INS_SXTH:
    case ARM64_INS_SXTW:
    case ARM64_INS_UXTB:
    case ARM64_INS_UXTH:
        return extension_effect(decoded->mnemonic, places[0], places[1]);
    case ARM64_INS_TST:
        return (struct effect){ANDS, none, places[0], places[1], true, NO_CONDITION};
    case ARM64_INS_SUB:
        return (struct effect){SUBTRACTS, places[0],  places[1],
                               places[2], sets_flags, NO_CONDITION};
    case ARM64_INS_AND:
        return (struct effect){ANDS, places[0], places[1], places[2], sets_flags, NO_CONDITION};
    case ARM64_INS_EOR:
        return (struct effect){XORS, places[0], places[1], places[2], false, NO_CONDITION};
    case ARM64_INS_CSET:
        return (struct effect){TELLS_CONDITION, places[0], .condition = condition_of(detail->cc)};
    default:
        return transfer_effect(decoded, places[0]);
    }
}
