#include "arch/instruction.h"
#include "arch/x86_64/registers.h"
#include "base/arena.h"

static int register_number(unsigned name)
{
    static const x86_reg legacy[R8][5] = {
        {X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH},
        {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH},
        {X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH},
        {X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH},
        {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL},
        {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL},
        {X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL},
        {X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL}};
    static const x86_reg numbered[] = {X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B};
    for (size_t i = 0; i < COUNT_OF(numbered); i++)
        if (name - numbered[i] < 8)
            return R8 + (int)(name - numbered[i]);
    for (int number = 0; name != X86_REG_INVALID && number < R8; number++)
        for (size_t i = 0; i < COUNT_OF(legacy[0]); i++)
            if (legacy[number][i] == name)
                return number;
    return CPU_NONE;
}

static struct operand convert(const cs_insn *decoded, const cs_x86_op *operand)
{
    if (operand->type == X86_OP_IMM)
        return constant_operand((uint64_t)operand->imm);
    if (operand->type == X86_OP_REG)
        return register_operand(register_number(operand->reg), operand->size == 8);
    const x86_op_mem *memory = &operand->mem;
    bool takes_address = decoded->id == X86_INS_LEA;
    uint64_t origin = memory->base == X86_REG_RIP ? decoded->address + decoded->size : 0;
    return (struct operand){.known = memory->scale == 1 && memory->segment == X86_REG_INVALID &&
                                     (operand->size == 8 || takes_address),
                            .memory = !takes_address,
                            .base = (int8_t)register_number(memory->base),
                            .index = (int8_t)register_number(memory->index),
                            .offset = origin + (uint64_t)memory->disp};
}

static enum flow flow_of(const cs_insn *decoded)
{
    switch (decoded->id) {
    case X86_INS_CALL:
        return FLOW_CALL;
    case X86_INS_JMP:
        return FLOW_JUMP;
    case X86_INS_RET:
    case X86_INS_UD2:
    case X86_INS_HLT:
        return FLOW_END;
    case X86_INS_NOP:
    case X86_INS_INT3:
        return FLOW_PADDING;
    case X86_INS_SYSCALL:
        return FLOW_SYSCALL;
    case X86_INS_XCHG:
    case X86_INS_CMPXCHG:
        return FLOW_ATOMIC;
    default:
        break;
    }
    for (size_t i = 0; i < decoded->detail->groups_count; i++)
        if (decoded->detail->groups[i] == CS_GRP_JUMP)
            return FLOW_BRANCH;
    return decoded->detail->x86.prefix[0] == X86_PREFIX_LOCK ? FLOW_ATOMIC : FLOW_ON;
}

static bool is_vector_register(unsigned name)
{
    return name - X86_REG_XMM0 < 32 || name - X86_REG_YMM0 < 32 || name - X86_REG_ZMM0 < 32 ||
           name - X86_REG_ST0 < 8 || name == X86_REG_FPSW;
}

/* Capstone's own marks of access are wrong for several moves. */
static void note_access(const cs_insn *decoded, struct instruction *instruction)
{
    const cs_x86 *detail = &decoded->detail->x86;
    unsigned id = decoded->id;
    bool only_compares = id == X86_INS_CMP || id == X86_INS_TEST || id == X86_INS_BT;
    for (size_t i = 0; id != X86_INS_LEA && id != X86_INS_NOP && i < detail->op_count; i++) {
        if (detail->operands[i].type != X86_OP_MEM)
            continue;
        const x86_op_mem *memory = &detail->operands[i].mem;
        instruction->accessed = convert(decoded, &detail->operands[i]);
        instruction->accessed.known = memory->scale == 1 && memory->segment == X86_REG_INVALID;
        instruction->accessed.memory = false;
        instruction->stores = i == 0 && !only_compares;
        instruction->loads = i > 0 || id != X86_INS_MOV;
    }
    /* This is how a register is cleared. */
    if (id == X86_INS_XOR && detail->operands[1].type == X86_OP_REG &&
        detail->operands[0].reg == detail->operands[1].reg) {
        instruction->read = 0;
        instruction->clears = true;
    }
}

static void simplify(const cs_insn *decoded, struct instruction *instruction)
{
    const cs_x86_op *operands = decoded->detail->x86.operands;
    instruction->flow = flow_of(decoded);
    instruction->is_sum = decoded->id == X86_INS_ADD || decoded->id == X86_INS_SUB;
    if (instruction->is_sum && operands[0].type == X86_OP_REG && operands[0].size >= 4 &&
        operands[1].type == X86_OP_IMM)
        instruction->addend =
            (int32_t)(decoded->id == X86_INS_ADD ? operands[1].imm : -operands[1].imm);
    note_access(decoded, instruction);
    bool moves =
        decoded->id == X86_INS_MOV || decoded->id == X86_INS_MOVABS || decoded->id == X86_INS_LEA;
    if (instruction->flow == FLOW_CALL || instruction->flow == FLOW_JUMP ||
        instruction->flow == FLOW_BRANCH) {
        instruction->operand = convert(decoded, &operands[0]);
    } else if (moves && operands[0].type == X86_OP_REG && operands[0].size >= 4) {
        instruction->destination = (int8_t)register_number(operands[0].reg);
        instruction->operand = convert(decoded, &operands[1]);
    } else if (decoded->id == X86_INS_ADD && operands[0].type == X86_OP_REG &&
               operands[1].type == X86_OP_REG) {
        /* The large code model makes each address by adding an offset to that of the GOT. */
        instruction->destination = (int8_t)register_number(operands[0].reg);
        instruction->operand = convert(decoded, &operands[0]);
        instruction->operand.index = (int8_t)register_number(operands[1].reg);
    }
}

const struct instruction_set instructions_x86_64 = {
    .architecture = CS_ARCH_X86,
    .mode = CS_MODE_64,
    .register_number = register_number,
    .describe_effect = describe_x86_64_effect,
    .is_vector_register = is_vector_register,
    .simplify = simplify,
    .describe_arithmetic = describe_x86_64_arithmetic,
};
