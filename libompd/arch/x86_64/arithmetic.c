#include "arch/instruction.h"
#include "arch/x86_64/registers.h"

static struct term register_term(int number, uint8_t size)
{
    bool is_general = number != CPU_NONE && size >= sizeof(uint32_t);
    return (struct term){
        .kind = is_general ? TERM_REGISTER : TERM_UNKNOWN, .size = size, .base = (int8_t)number};
}

static struct term constant_term(uint64_t value)
{
    return (struct term){.kind = TERM_SUM,
                         .size = sizeof value,
                         .base = CPU_NONE,
                         .index = CPU_NONE,
                         .offset = value};
}

static struct term term_of(const cs_insn *decoded, const cs_x86_op *operand)
{
    int (*number_of)(unsigned) = instructions_x86_64.register_number;
    if (operand->type == X86_OP_IMM)
        return constant_term((uint64_t)operand->imm);
    if (operand->type == X86_OP_REG)
        return register_term(number_of(operand->reg), operand->size);
    const x86_op_mem *memory = &operand->mem;
    if (operand->type != X86_OP_MEM || memory->segment != X86_REG_INVALID)
        return (struct term){0};
    uint64_t origin = memory->base == X86_REG_RIP ? decoded->address + decoded->size : 0;
    return (struct term){.kind = decoded->id == X86_INS_LEA ? TERM_SUM : TERM_MEMORY,
                         .size = operand->size,
                         .base = (int8_t)number_of(memory->base),
                         .index = (int8_t)number_of(memory->index),
                         .scale = memory->scale,
                         .offset = origin + (uint64_t)memory->disp};
}

static bool is_conditional_move(const cs_insn *decoded)
{
    for (size_t i = 0; i < decoded->detail->groups_count; i++)
        if (decoded->detail->groups[i] == X86_GRP_CMOV)
            return true;
    return false;
}

/* Those whose operands are not all written out. False for any other. */
static bool describe_implicit(const cs_insn *decoded, struct term first, struct arithmetic *result)
{
    const struct term sp = register_term(RSP, sizeof(uint64_t));
    switch (decoded->id) {
    case X86_INS_PUSH:
        *result = (struct arithmetic){OPERATION_PUSH, sp, sp, first};
        return true;
    case X86_INS_POP:
        *result = (struct arithmetic){OPERATION_ADD, sp, sp, constant_term(sp.size)};
        return true;
    case X86_INS_CDQE:
        *result = (struct arithmetic){OPERATION_MOVE, register_term(RAX, sizeof(uint64_t)),
                                      .right = register_term(RAX, sizeof(uint32_t))};
        return true;
    case X86_INS_DIV:
    case X86_INS_IDIV:
        *result = (struct arithmetic){OPERATION_DIVIDE, register_term(RAX, first.size),
                                      register_term(RDX, first.size), first};
        return true;
    default:
        return false;
    }
}

static void set(struct arithmetic *arithmetic, enum operation operation, struct term right)
{
    arithmetic->operation = operation;
    arithmetic->right = right;
}

void describe_x86_64_arithmetic(const cs_insn *decoded, struct arithmetic *arithmetic)
{
    const cs_x86 *detail = &decoded->detail->x86;
    struct term terms[3] = {0};
    for (size_t i = 0; i < detail->op_count && i < 3; i++)
        terms[i] = term_of(decoded, &detail->operands[i]);
    if (describe_implicit(decoded, terms[0], arithmetic))
        return;
    *arithmetic = (struct arithmetic){OPERATION_OTHER, terms[0], terms[0], terms[1]};
    switch (decoded->id) {
    case X86_INS_MOV:
    case X86_INS_MOVABS:
    case X86_INS_MOVSXD:
    case X86_INS_LEA:
        set(arithmetic, OPERATION_MOVE, terms[1]);
        break;
    case X86_INS_XOR:
        if (terms[0].kind == TERM_REGISTER && terms[1].kind == TERM_REGISTER &&
            terms[0].base == terms[1].base)
            set(arithmetic, OPERATION_MOVE, constant_term(0));
        break;
    case X86_INS_ADD:
    case X86_INS_INC:
        set(arithmetic, OPERATION_ADD, detail->op_count == 1 ? constant_term(1) : terms[1]);
        break;
    case X86_INS_SUB:
    case X86_INS_DEC:
        set(arithmetic, OPERATION_SUBTRACT, detail->op_count == 1 ? constant_term(1) : terms[1]);
        break;
    case X86_INS_NEG:
        set(arithmetic, OPERATION_MULTIPLY, constant_term(UINT64_MAX));
        break;
    case X86_INS_SHL:
        if (terms[1].kind == TERM_SUM)
            set(arithmetic, OPERATION_MULTIPLY, constant_term(1ULL << terms[1].offset % 64));
        break;
    case X86_INS_IMUL:
        /* With one operand, it gives a result of twice the size. */
        if (detail->op_count == 1)
            break;
        arithmetic->left = terms[detail->op_count - 2];
        set(arithmetic, OPERATION_MULTIPLY, terms[detail->op_count - 1]);
        break;
    case X86_INS_CMP:
    case X86_INS_TEST:
        *arithmetic = (struct arithmetic){OPERATION_COMPARE, .left = terms[0], .right = terms[1]};
        break;
    case X86_INS_NOP:
        *arithmetic = (struct arithmetic){0};
        break;
    default:
        if (is_conditional_move(decoded))
            arithmetic->operation = OPERATION_CHOOSE;
    }
}
