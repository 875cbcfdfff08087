#include "arch/decode.h"
#include "arch/aarch64/registers.h"

#include <string.h>

static uint32_t bits(uint32_t word, unsigned low, unsigned count)
{
    return word >> low & ((1U << count) - 1);
}

static uint64_t signed_bits(uint32_t word, unsigned low, unsigned count)
{
    uint64_t sign = 1ULL << (count - 1);
    return (bits(word, low, count) ^ sign) - sign;
}

static void decode_transfer(uint32_t word, uint64_t offset, struct machine_step *out)
{
    bool loads = bits(word, 22, 2) != 0;
    out->operation = loads ? OP_LOAD : OP_STORE;
    out->has_memory = true;
    out->offset = offset;
    out->source = out->destination;
    if (!loads)
        out->destination = CPU_NONE;
}

static void decode_arithmetic(uint32_t word, uint64_t address, struct machine_step *out)
{
    if ((word & 0x1f000000) == 0x10000000) { /* adr, adrp */
        uint64_t offset = signed_bits(word, 5, 19) << 2 | bits(word, 29, 2);
        bool page = word >> 31;
        out->operation = page ? OP_CONSTANT : OP_ADDRESS;
        out->base = CPU_NONE;
        out->offset = page ? (address & ~0xfffULL) + (offset << 12) : address + offset;
    } else if ((word & 0xbf800000) == 0x91000000) { /* add or sub, with an immediate */
        uint64_t offset = (uint64_t)bits(word, 10, 12) << 12 * bits(word, 22, 1);
        out->operation = OP_ADDRESS;
        out->offset = bits(word, 30, 1) ? -offset : offset;
    } else if ((word & 0xffe0ffe0) == 0xaa0003e0) { /* mov */
        out->operation = OP_ADDRESS;
        out->base = (int)bits(word, 16, 5);
    } else if ((word & 0xffe0fc00) == 0x8b000000) { /* add */
        out->operation = OP_ADD;
        out->source = (int)bits(word, 16, 5);
    } else if ((word & 0x7f800000) == 0x52800000) { /* movz */
        out->operation = OP_CONSTANT;
        out->offset = (uint64_t)bits(word, 5, 16) << 16 * bits(word, 21, 2);
    } else if ((word & 0xffe00000) == 0xf2800000) {
        /* movk, as the linker pairs it with movz for a static link's TLS: the low half is 0. */
        out->operation = OP_ADDRESS;
        out->base = out->destination;
        out->offset = bits(word, 5, 16);
    } else if (out->destination == SP) { /* the zero register, as in cmp */
        out->destination = CPU_NONE;
    }
}

bool decode_aarch64(const uint8_t *code, size_t size, uint64_t address, struct machine_step *out)
{
    uint32_t word;
    if (size < sizeof word)
        return false;
    memcpy(&word, code, sizeof word);
    *out = (struct machine_step){.length = sizeof word,
                                 .destination = (int)bits(word, 0, 5),
                                 .source = CPU_NONE,
                                 .source2 = CPU_NONE,
                                 .base = (int)bits(word, 5, 5),
                                 .width = 1U << bits(word, 30, 2)};
    if ((word & 0xffffffe0) == 0xd53bd040) { /* mrs tpidr_el0 */
        out->operation = OP_THREAD_POINTER;
    } else if ((word & 0x1c000000) == 0x14000000) { /* branches and system instructions */
        out->destination = CPU_NONE;
        if ((word & 0x7c000000) == 0x14000000)
            out->offset = address + signed_bits(word, 0, 26) * 4;
        if ((word & 0xfc000000) == 0x94000000 || (word & 0xfffffc1f) == 0xd63f0000)
            out->operation = OP_CALL;
        else if ((word & 0xfc000000) == 0x14000000 || (word & 0xfffffc1f) == 0xd61f0000)
            out->operation = OP_JUMP;
        else if ((word & 0xfffff000) == 0xd65f0000)
            out->operation = OP_RETURN;
    } else if ((word & 0x3f000000) == 0x39000000) { /* ldr, str */
        decode_transfer(word, bits(word, 10, 12) * out->width, out);
    } else if ((word & 0x3f200c00) == 0x38000000) { /* ldur, stur */
        decode_transfer(word, signed_bits(word, 12, 9), out);
    } else if ((word & 0xffc00000) == 0xa9000000) { /* stp */
        decode_transfer(word, signed_bits(word, 15, 7) * 8, out);
        out->source2 = (int)bits(word, 10, 5);
        out->width = 8;
    } else if ((word & 0x0a000000) == 0x08000000) { /* other transfers */
        if (!bits(word, 22, 1) || bits(word, 26, 1))
            out->destination = CPU_NONE;
    } else {
        decode_arithmetic(word, address, out);
    }
    return true;
}
