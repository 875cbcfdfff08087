/* The integer and SSE instructions that compilers emit. Anything else ends a scan. */
#include "arch/decode.h"
#include "arch/x86_64/registers.h"

#include <string.h>

/* Instructions number the registers in another order than DWARF. */
enum { ENCODED_RAX = 0, ENCODED_RSP = 4, ENCODED_RBP = 5 };
enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8, ESCAPED = 0x100 };

/* What follows each opcode, then each opcode behind 0x0f. m: ModRM. b, z: an immediate of one
 * byte, or of the operand size. B, Z: ModRM and the same. '.': nothing. '?': not decoded. */
static const char forms[2 * 256 + 1] = "mmmmbz??mmmmbz??" /* 00 */
                                       "mmmmbz??mmmmbz??" /* 10 */
                                       "mmmmbz??mmmmbz??" /* 20 */
                                       "mmmmbz??mmmmbz??" /* 30 */
                                       "????????????????" /* 40 */
                                       "................" /* 50 */
                                       "???m????zZbB????" /* 60 */
                                       "bbbbbbbbbbbbbbbb" /* 70 */
                                       "BZ?Bmmmmmmmm?m?m" /* 80 */
                                       "..........?....." /* 90 */
                                       "????....bz......" /* a0 */
                                       "bbbbbbbbzzzzzzzz" /* b0 */
                                       "BB?.??BZ?.??.???" /* c0 */
                                       "mmmm????mmmmmmmm" /* d0 */
                                       "???b????zz?b????" /* e0 */
                                       "??????mm??????mm" /* f0 */
                                       "?????.?????.????" /* 0f 00 */
                                       "mmmmmmmmmmmmmmmm" /* 0f 10 */
                                       "????????mmmmmmmm" /* 0f 20 */
                                       "?.??????????????" /* 0f 30 */
                                       "mmmmmmmmmmmmmmmm" /* 0f 40 */
                                       "mmmmmmmmmmmmmmmm" /* 0f 50 */
                                       "mmmmmmmmmmmmmmmm" /* 0f 60 */
                                       "BBBBmmm???????mm" /* 0f 70 */
                                       "zzzzzzzzzzzzzzzz" /* 0f 80 */
                                       "mmmmmmmmmmmmmmmm" /* 0f 90 */
                                       "???mBm?????mBmmm" /* 0f a0 */
                                       "mm?m??mmm?Bmmmmm" /* 0f b0 */
                                       "mmBmBBBm........" /* 0f c0 */
                                       "mmmmmmmmmmmmmmmm" /* 0f d0 */
                                       "mmmmmmmmmmmmmmmm" /* 0f e0 */
                                       "mmmmmmmmmmmmmmm?";

struct encoding {
    const uint8_t *next, *end;
    unsigned opcode, rex;
    bool short_operand;
    int reg, rm; /* `rm` is CPU_NONE when the operand is memory */
    bool rip_relative, indexed;
    uint64_t immediate;
};

static bool take(struct encoding *in, size_t size, uint64_t *value)
{
    if ((size_t)(in->end - in->next) < size)
        return false;
    *value = size && in->next[size - 1] & 0x80 ? UINT64_MAX : 0;
    memcpy(value, in->next, size);
    in->next += size;
    return true;
}

static bool take_opcode(struct encoding *in, struct machine_step *out)
{
    static const uint8_t prefixes[] = {0x2e, 0x3e, 0x64, 0x66, 0x67, 0xf0, 0xf2, 0xf3};
    for (; in->next < in->end && memchr(prefixes, *in->next, sizeof prefixes); in->next++) {
        in->short_operand |= *in->next == 0x66;
        out->thread_relative |= *in->next == 0x64;
    }
    if (in->next < in->end && *in->next >> 4 == 4)
        in->rex = *in->next++;
    if (in->next < in->end && *in->next == 0x0f) {
        in->opcode = ESCAPED;
        in->next++;
    }
    if (in->next == in->end)
        return false;
    in->opcode |= *in->next++;
    return true;
}

static bool take_operands(struct encoding *in, struct machine_step *out)
{
    uint64_t modrm, sib;
    if (!take(in, 1, &modrm))
        return false;
    unsigned mode = modrm >> 6 & 3;
    int base = (int)(modrm & 7), high = in->rex & REX_B ? 8 : 0;
    in->reg = (int)(modrm >> 3 & 7) + (in->rex & REX_R ? 8 : 0);
    if (mode == 3) {
        in->rm = base + high;
        return true;
    }
    in->rip_relative = mode == 0 && base == ENCODED_RBP;
    if (base == ENCODED_RSP) {
        if (!take(in, 1, &sib))
            return false;
        base = (int)(sib & 7);
        in->indexed = (sib >> 3 & 7) != ENCODED_RSP || (in->rex & REX_X);
    }
    bool no_base = mode == 0 && base == ENCODED_RBP;
    out->has_memory = !in->indexed;
    out->base = no_base ? CPU_NONE : base + high;
    return take(in, mode == 1 ? 1 : mode == 2 || no_base ? 4 : 0, &out->offset);
}

static size_t immediate_size(const struct encoding *in, char form)
{
    size_t operand = in->short_operand && !(in->rex & REX_W) ? 2 : 4;
    if ((in->opcode == 0xf6 || in->opcode == 0xf7) && in->reg % 8 < 2)
        return in->opcode == 0xf6 ? 1 : operand;
    if ((in->opcode & ~7U) == 0xb8 && (in->rex & REX_W))
        return 8;
    if (in->opcode == 0xe8 || in->opcode == 0xe9)
        return 4;
    return form == 'b' || form == 'B' ? 1 : form == 'z' || form == 'Z' ? operand : 0;
}

/* The register that an instruction of no further interest writes. */
static int written_register(const struct encoding *in)
{
    unsigned opcode = in->opcode;
    bool compares = (opcode & ~7U) == 0x38 || opcode == 0x84 || opcode == 0x85 ||
                    ((opcode & ~3U) == 0x80 && in->reg % 8 == 7) ||
                    ((opcode == 0xf6 || opcode == 0xf7) && in->reg % 8 == 0);
    bool vector = opcode >= (ESCAPED | 0x10) && opcode < (ESCAPED | 0x80) && opcode >> 4 != 0x14;
    if (compares || vector || (opcode == 0xff && in->reg % 8 == 6))
        return CPU_NONE;
    if ((opcode & ~7U) == 0x58 || (opcode & ~7U) == 0xb0)
        return (int)(opcode & 7) + (in->rex & REX_B ? 8 : 0);
    if (opcode < 0x40 && (opcode & 4))
        return ENCODED_RAX;
    bool to_reg = (opcode < 0x40 && (opcode & 2)) || opcode == 0x69 || opcode == 0x6b ||
                  opcode == 0x8a || opcode == 0x8d || (opcode >= ESCAPED && opcode >> 4 != 0x19);
    return to_reg ? in->reg : in->rm;
}

static void classify_move(const struct encoding *in, struct machine_step *out)
{
    bool stores = in->opcode == 0x89;
    int to = stores ? in->rm : in->reg, from = stores ? in->reg : in->rm;
    out->destination = to;
    if (in->rm != CPU_NONE && out->width == 8 && (stores || in->opcode == 0x8b)) {
        out->operation = OP_ADDRESS;
        out->base = from;
    } else if (out->has_memory) {
        out->operation = stores ? OP_STORE : OP_LOAD;
        out->source = from;
    }
}

static void classify(const struct encoding *in, struct machine_step *out)
{
    unsigned opcode = in->opcode;
    out->width = in->rex & REX_W ? 8 : 4;
    if (opcode == 0x89 || opcode == 0x8b || opcode == 0x63 || (opcode & ~9U) == (ESCAPED | 0xb6)) {
        if (opcode != 0x89 && opcode != 0x8b)
            out->width = opcode == 0x63 ? 4 : 1 + (opcode & 1);
        classify_move(in, out);
    } else if (opcode == 0x8d && out->has_memory) {
        out->operation = OP_ADDRESS;
        out->destination = in->reg;
    } else if ((opcode & ~7U) == 0xb8 || (opcode == 0xc7 && in->rm != CPU_NONE)) {
        out->operation = OP_CONSTANT;
        out->destination = opcode == 0xc7 ? in->rm : (int)(opcode & 7) + (in->rex & REX_B ? 8 : 0);
        out->offset = out->width == 8 ? in->immediate : (uint32_t)in->immediate;
    } else if (opcode == 0xe8 || (opcode == 0xff && in->reg % 8 == 2)) {
        out->operation = OP_CALL;
    } else if (opcode == 0xe9 || opcode == 0xeb || (opcode == 0xff && in->reg % 8 == 4)) {
        out->operation = OP_JUMP;
    } else if (opcode == 0xc3) {
        out->operation = OP_RETURN;
    } else {
        out->destination = written_register(in);
    }
}

static int dwarf_number(int encoded)
{
    static const int legacy[R8] = {RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI};
    return encoded >= 0 && encoded < R8 ? legacy[encoded] : encoded;
}

bool decode_x86_64(const uint8_t *code, size_t size, uint64_t address, struct machine_step *out)
{
    struct encoding in = {.next = code, .end = code + size, .reg = CPU_NONE, .rm = CPU_NONE};
    *out = (struct machine_step){
        .destination = CPU_NONE, .source = CPU_NONE, .source2 = CPU_NONE, .base = CPU_NONE};
    if (!take_opcode(&in, out))
        return false;
    char form = forms[in.opcode];
    if (form == '?' || ((form == 'm' || form == 'B' || form == 'Z') && !take_operands(&in, out)) ||
        !take(&in, immediate_size(&in, form), &in.immediate))
        return false;
    out->length = (size_t)(in.next - code);
    if (in.rip_relative)
        out->offset += address + out->length;
    /* Multi-byte no-ops have a memory operand that means nothing. */
    if (in.opcode == (ESCAPED | 0x1f))
        out->has_memory = false;
    if (in.opcode == 0xe8 || in.opcode == 0xe9 || in.opcode == 0xeb)
        out->offset = address + out->length + in.immediate;
    classify(&in, out);
    out->destination = dwarf_number(out->destination);
    out->source = dwarf_number(out->source);
    out->base = dwarf_number(out->base);
    return true;
}
