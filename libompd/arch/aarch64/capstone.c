#include "arch/aarch64/registers.h"
#include "arch/instruction.h"

#include <string.h>

static int register_number(unsigned name)
{
    if (name - ARM64_REG_X0 < FP)
        return (int)(name - ARM64_REG_X0);
    if (name - ARM64_REG_W0 <= LR)
        return (int)(name - ARM64_REG_W0);
    if (name == ARM64_REG_X29)
        return FP;
    if (name == ARM64_REG_X30)
        return LR;
    return name == ARM64_REG_SP ? SP : CPU_NONE;
}

static bool is_whole_register(unsigned name)
{
    return register_number(name) != CPU_NONE && name - ARM64_REG_W0 > LR;
}

static struct operand convert(const cs_arm64_op *operand)
{
    if (operand->type == ARM64_OP_IMM)
        return constant_operand((uint64_t)operand->imm << operand->shift.value);
    if (operand->type == ARM64_OP_REG &&
        (operand->reg == ARM64_REG_XZR || operand->reg == ARM64_REG_WZR))
        return constant_operand(0);
    if (operand->type == ARM64_OP_REG)
        return register_operand(register_number(operand->reg), is_whole_register(operand->reg));
    return (struct operand){.known = operand->type == ARM64_OP_MEM &&
                                     operand->mem.index == ARM64_REG_INVALID,
                            .memory = true,
                            .base = (int8_t)register_number(operand->mem.base),
                            .index = (int8_t)register_number(operand->mem.index),
                            .offset = (uint64_t)(int64_t)operand->mem.disp};
}

static enum flow flow_of(const cs_insn *decoded)
{
    arm64_cc condition = decoded->detail->arm64.cc;
    switch (decoded->id) {
    case ARM64_INS_BL:
    case ARM64_INS_BLR:
        return FLOW_CALL;
    case ARM64_INS_B:
        return condition == ARM64_CC_INVALID || condition == ARM64_CC_AL ? FLOW_JUMP : FLOW_BRANCH;
    case ARM64_INS_BR:
        return FLOW_JUMP;
    case ARM64_INS_CBZ:
    case ARM64_INS_CBNZ:
    case ARM64_INS_TBZ:
    case ARM64_INS_TBNZ:
        return FLOW_BRANCH;
    case ARM64_INS_RET:
    case ARM64_INS_BRK:
        return FLOW_END;
    case ARM64_INS_NOP:
        return FLOW_PADDING;
    case ARM64_INS_SVC:
        return FLOW_SYSCALL;
    default:
        /* The exclusive stores. Capstone 4 does not decode the newer atomics, which ends a path
         * too. */
        return (strncmp(decoded->mnemonic, "st", 2) == 0 && strchr(decoded->mnemonic, 'x')) ||
                       strncmp(decoded->mnemonic, "cas", 3) == 0 ||
                       strncmp(decoded->mnemonic, "swp", 3) == 0
                   ? FLOW_ATOMIC
                   : FLOW_ON;
    }
}

static bool is_vector_register(unsigned name)
{
    return name - ARM64_REG_V0 < 32 || name - ARM64_REG_Q0 < 32 || name - ARM64_REG_D0 < 32 ||
           name - ARM64_REG_S0 < 32;
}

static void note_access(const cs_insn *decoded, struct instruction *instruction)
{
    const cs_arm64 *detail = &decoded->detail->arm64;
    for (size_t i = 0; i < detail->op_count; i++) {
        if (detail->operands[i].type != ARM64_OP_MEM)
            continue;
        instruction->accessed = convert(&detail->operands[i]);
        instruction->accessed.memory = false;
        instruction->stores = strncmp(decoded->mnemonic, "st", 2) == 0;
        instruction->loads = !instruction->stores;
    }
}

/* Capstone takes a comparison's first operand for its destination, and has some instructions read
 * a destination that they only write. */
static void correct_registers(const cs_insn *decoded, struct instruction *instruction)
{
    const cs_arm64_op *operands = decoded->detail->arm64.operands;
    switch (decoded->id) {
    case ARM64_INS_CMP:
    case ARM64_INS_CMN:
    case ARM64_INS_TST:
        instruction->read |= instruction->written;
        instruction->written = 0;
        break;
    case ARM64_INS_MOVZ:
    case ARM64_INS_MOVN:
        instruction->read = 0;
        break;
    case ARM64_INS_SXTB:
    case ARM64_INS_SXTH:
    case ARM64_INS_SXTW:
    case ARM64_INS_UXTB:
    case ARM64_INS_UXTH:
        if (register_number(operands[0].reg) != register_number(operands[1].reg))
            instruction->read &= ~instruction->written;
        break;
    default:
        break;
    }
}

static void note_sum(const cs_insn *decoded, struct instruction *instruction)
{
    const cs_arm64 *detail = &decoded->detail->arm64;
    const cs_arm64_op *operands = detail->operands;
    instruction->is_sum = decoded->id == ARM64_INS_ADD || decoded->id == ARM64_INS_SUB;
    if (!instruction->is_sum || detail->op_count != 3 || operands[2].type != ARM64_OP_IMM ||
        operands[0].reg != operands[1].reg)
        return;
    int32_t constant = (int32_t)convert(&operands[2]).offset;
    instruction->addend = decoded->id == ARM64_INS_ADD ? constant : -constant;
}

/* Notes what a general register gets, if an operand can say it. */
static void note_move(const cs_insn *decoded, struct instruction *instruction)
{
    const cs_arm64 *detail = &decoded->detail->arm64;
    const cs_arm64_op *operands = detail->operands;
    unsigned id = decoded->id;
    if (detail->op_count < 2 || operands[0].type != ARM64_OP_REG ||
        register_number(operands[0].reg) == CPU_NONE)
        return;
    bool moves =
        id == ARM64_INS_ADR || id == ARM64_INS_ADRP || id == ARM64_INS_MOV || id == ARM64_INS_MOVZ;
    bool loads = (id == ARM64_INS_LDR || id == ARM64_INS_LDUR) && operands[1].type == ARM64_OP_MEM;
    bool adds = id == ARM64_INS_ADD && detail->op_count == 3 && operands[2].type == ARM64_OP_IMM;
    if (!moves && !loads && !adds)
        return;
    struct operand value = convert(&operands[1]);
    if (adds)
        value.offset = convert(&operands[2]).offset;
    /* Of the values that fill half a register, only a constant is followed. */
    if (!is_whole_register(operands[0].reg) && is_direct(value))
        value.offset = (uint32_t)value.offset;
    else if (!is_whole_register(operands[0].reg))
        value.known = false;
    instruction->operand = value;
    instruction->destination = (int8_t)register_number(operands[0].reg);
}

static void simplify(const cs_insn *decoded, struct instruction *instruction)
{
    const cs_arm64 *detail = &decoded->detail->arm64;
    const cs_arm64_op *operands = detail->operands;
    instruction->flow = flow_of(decoded);
    note_access(decoded, instruction);
    correct_registers(decoded, instruction);
    note_sum(decoded, instruction);
    if (instruction->flow == FLOW_CALL || instruction->flow == FLOW_JUMP ||
        instruction->flow == FLOW_BRANCH) {
        instruction->operand = convert(&operands[detail->op_count - 1]);
        return;
    }
    note_move(decoded, instruction);
}

const struct instruction_set instructions_aarch64 = {
    .architecture = CS_ARCH_ARM64,
    .mode = CS_MODE_ARM,
    .register_number = register_number,
    .describe_effect = describe_aarch64_effect,
    .is_vector_register = is_vector_register,
    .simplify = simplify,
};
