#include "arch/instruction.h"
#include "arch/x86_64/registers.h"

#include <string.h>

static struct value_place place_of(const cs_x86_op *operand)
{
    if (operand->type == X86_OP_IMM)
        return (struct value_place){VALUE_CONSTANT, sizeof(uint64_t),
                                    .constant = (uint64_t)operand->imm};
    if (operand->type == X86_OP_MEM)
        return (struct value_place){VALUE_IN_MEMORY, .size = operand->size};
    int number = instructions_x86_64.register_number(operand->reg);
    bool is_second_byte = operand->reg == X86_REG_AH || operand->reg == X86_REG_BH ||
                          operand->reg == X86_REG_CH || operand->reg == X86_REG_DH;
    if (number == CPU_NONE || is_second_byte)
        return (struct value_place){0};
    return (struct value_place){VALUE_IN_REGISTER, operand->size, .number = number};
}

static enum condition condition_after(const char *prefix, const char *mnemonic)
{
    static const char *const suffixes[CONDITION_COUNT] = {"e", "ne", "l", "ge", "g", "le",
                                                          "b", "ae", "a", "be", "s", "ns"};
    if (strncmp(mnemonic, prefix, strlen(prefix)) != 0)
        return NO_CONDITION;
    for (int condition = 0; condition < CONDITION_COUNT; condition++)
        if (strcmp(mnemonic + strlen(prefix), suffixes[condition]) == 0)
            return (enum condition)condition;
    return NO_CONDITION;
}

static struct effect conditional_effect(const cs_insn *decoded, struct value_place first)
{
    enum condition jump = condition_after("j", decoded->mnemonic);
    enum condition set = condition_after("set", decoded->mnemonic);
    if (set != NO_CONDITION)
        return (struct effect){TELLS_CONDITION, first, .condition = set};
    return (struct effect){jump == NO_CONDITION ? NOT_DESCRIBED : COMPUTES_NOTHING,
                           .condition = jump};
}

struct effect describe_x86_64_effect(const cs_insn *decoded)
{
    const cs_x86 *detail = &decoded->detail->x86;
    const struct value_place none = {0};
    struct value_place first = detail->op_count > 0 ? place_of(&detail->operands[0]) : none;
    struct value_place second = detail->op_count > 1 ? place_of(&detail->operands[1]) : none;
    struct value_place accumulator = {VALUE_IN_REGISTER, first.size, .number = RAX};
    switch (decoded->id) {
    case X86_INS_NOP:
    case X86_INS_PAUSE:
    case X86_INS_JMP:
    case X86_INS_MFENCE:
    case X86_INS_LFENCE:
        return (struct effect){COMPUTES_NOTHING, .condition = NO_CONDITION};
    case X86_INS_MOV:
    case X86_INS_MOVZX:
        return (struct effect){COPIES, first, none, second, false, NO_CONDITION};
    case X86_INS_MOVSX:
    case X86_INS_MOVSXD:
        return (struct effect){EXTENDS_SIGN, first, none, second, false, NO_CONDITION};
    /* A spin lock's exchange stores what a held lock holds already. */
    case X86_INS_XCHG:
        if (first.kind != VALUE_IN_MEMORY)
            break;
        return (struct effect){COPIES, second, none, first, false, NO_CONDITION};
    case X86_INS_CMPXCHG:
        return (struct effect){SUBTRACTS, none, accumulator, first, true, NO_CONDITION};
    case X86_INS_CMP:
        return (struct effect){SUBTRACTS, none, first, second, true, NO_CONDITION};
    case X86_INS_SUB:
        return (struct effect){SUBTRACTS, first, first, second, true, NO_CONDITION};
    /* These leave the carry flag alone, so no compiler tests it after them. */
    case X86_INS_DEC:
    case X86_INS_INC:
        second = (struct value_place){VALUE_CONSTANT, sizeof(uint64_t),
                                      .constant = decoded->id == X86_INS_DEC ? 1 : UINT64_MAX};
        return (struct effect){SUBTRACTS, first, first, second, true, NO_CONDITION};
    case X86_INS_TEST:
        return (struct effect){ANDS, none, first, second, true, NO_CONDITION};
    case X86_INS_AND:
        return (struct effect){ANDS, first, first, second, true, NO_CONDITION};
    case X86_INS_XOR:
        return (struct effect){XORS, first, first, second, true, NO_CONDITION};
    default:
        break;
    }
    return conditional_effect(decoded, first);
}
