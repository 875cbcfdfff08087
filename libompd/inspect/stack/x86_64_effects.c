/* Builds on the decoder of arch/, and adds the vector instructions, of which only the length
 * matters. Capstone is no help here, since before version 5 it lacks much of AVX-512. */
#include "inspect/stack/x86_64_effects.h"

#include "arch/x86_64/registers.h"

#include <string.h>

enum { ESCAPE = 0x0f, VEX_2 = 0xc5, VEX_3 = 0xc4, EVEX = 0x62, REX_B = 1, REX_W = 8 };
enum { MAP_0F = 1, MAP_0F38, MAP_0F3A };

/* The length of the ModRM byte with the index and displacement that it calls for. */
static size_t operand_length(const uint8_t *modrm)
{
    static const size_t displacement_by_mode[] = {0, 1, 4};
    unsigned mode = modrm[0] >> 6;
    if (mode == 3)
        return 1;
    bool has_index = (modrm[0] & 7) == 4;
    bool has_no_base = mode == 0 && (modrm[has_index] & 7) == 5;
    return 1 + has_index + (has_no_base ? 4 : displacement_by_mode[mode]);
}

/* The length of an instruction of the newer encodings, from its escape byte. Otherwise 0. */
static size_t vector_length(const uint8_t *code)
{
    static const uint8_t with_immediate[] = {0x70, 0x71, 0x72, 0x73, 0xc2, 0xc4, 0xc5, 0xc6};
    enum { VZEROUPPER = 0x77 };
    size_t opcode_at = 2;
    unsigned map = MAP_0F;
    if (code[0] == VEX_3 || code[0] == EVEX) {
        opcode_at = code[0] == EVEX ? 4 : 3;
        map = code[1] & 7;
    } else if (code[0] == ESCAPE && (code[1] == 0x38 || code[1] == 0x3a)) {
        map = code[1] == 0x38 ? MAP_0F38 : MAP_0F3A;
    } else if (code[0] == ESCAPE && code[1] == 0x0d) {
        return 2 + operand_length(code + 2); /* prefetchw */
    } else if (code[0] != VEX_2) {
        return 0;
    }
    uint8_t opcode = code[opcode_at];
    if (map == MAP_0F && opcode == VZEROUPPER)
        return opcode_at + 1;
    bool has_immediate =
        map == MAP_0F3A || (map == MAP_0F && memchr(with_immediate, opcode, sizeof with_immediate));
    return opcode_at + 1 + operand_length(code + opcode_at + 1) + has_immediate;
}

static int register_in(uint8_t bits, uint8_t rex)
{
    static const int legacy[] = {RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI};
    return rex & REX_B ? R8 + (bits & 7) : legacy[bits & 7];
}

/* The signed number that ends an instruction. */
static uint64_t immediate_before(const uint8_t *end, bool is_one_byte)
{
    int32_t wide;
    if (is_one_byte)
        return (uint64_t)(int8_t)end[-1];
    memcpy(&wide, end - sizeof wide, sizeof wide);
    return (uint64_t)wide;
}

/* The opcodes 0x81 and 0x83, on a whole register. The ModRM byte chooses the operation. */
static void read_arithmetic(const uint8_t *opcode, const uint8_t *end, struct effect *effect)
{
    enum { ADD = 0, AND = 4, SUBTRACT = 5 };
    unsigned operation = opcode[1] >> 3 & 7;
    uint64_t amount = immediate_before(end, *opcode == 0x83);
    if (operation != ADD && operation != AND && operation != SUBTRACT)
        return;
    effect->kind = operation == AND ? MASKS : SETS;
    effect->base = effect->target;
    effect->amount = operation == SUBTRACT ? -amount : amount;
}

static void read_move(const struct machine_step *step, struct effect *effect)
{
    if (step->width != sizeof(uint64_t) || step->thread_relative || step->base == CPU_NONE)
        return;
    effect->base = step->base;
    effect->amount = step->offset;
    if (step->operation == OP_ADDRESS) {
        effect->kind = SETS;
    } else if (step->operation == OP_LOAD) {
        effect->kind = LOADS;
    } else if (step->operation == OP_STORE) {
        effect->kind = STORES;
        effect->target = step->source;
    }
}

bool x86_64_effect(const uint8_t code[CPU_MAX_INSTRUCTION], uint64_t address, struct effect *effect)
{
    static const uint8_t prefixes[] = {0x2e, 0x3e, 0x64, 0x66, 0x67, 0xf0, 0xf2, 0xf3};
    enum { MAX_PREFIXES = 6 };
    const uint8_t *opcode = code;
    while (opcode < code + MAX_PREFIXES && memchr(prefixes, *opcode, sizeof prefixes))
        opcode++;
    uint8_t rex = *opcode >> 4 == 4 ? *opcode++ : 0;
    size_t length = vector_length(opcode);
    *effect = (struct effect){.length = (size_t)(opcode - code) + length, .target = CPU_NONE};
    if (length)
        return true;

    struct machine_step step;
    if (!decode_x86_64(code, CPU_MAX_INSTRUCTION, address, &step))
        return false;
    const uint8_t *end = code + step.length;
    bool is_short_jump = *opcode >> 4 == 7 || *opcode == 0xeb;
    bool is_long_jump = *opcode == 0xe9 || (*opcode == ESCAPE && opcode[1] >> 4 == 8);
    effect->length = step.length;
    effect->target = step.destination;
    if (is_short_jump || is_long_jump) {
        effect->kind = step.operation == OP_JUMP ? JUMPS : BRANCHES;
        effect->amount = address + step.length + immediate_before(end, is_short_jump);
    } else if (step.operation == OP_JUMP || *opcode == 0xcc) {
        return false; /* an indirect jump, or a trap */
    } else if (step.operation == OP_CALL) {
        effect->kind = CALLS;
    } else if (step.operation == OP_RETURN) {
        effect->kind = RETURNS;
    } else if (*opcode >> 4 == 5) {
        effect->kind = *opcode < 0x58 ? PUSHES : POPS;
        effect->target = register_in(*opcode, rex);
    } else if (*opcode == 0x68 || *opcode == 0x6a ||
               (*opcode == 0xff && (opcode[1] >> 3 & 7) == 6)) {
        effect->kind = PUSHES;
        effect->target = CPU_NONE;
    } else if (*opcode == 0xc9) {
        effect->kind = LEAVES;
    } else if ((*opcode == 0x81 || *opcode == 0x83) && (rex & REX_W) && opcode[1] >> 6 == 3) {
        read_arithmetic(opcode, end, effect);
    } else {
        read_move(&step, effect);
    }
    return true;
}
