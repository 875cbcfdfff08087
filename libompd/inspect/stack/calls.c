/* Tells return addresses from other words. */
#include "arch/decode.h"
#include "inspect/stack/stack.h"

enum { LONGEST_CALL = 8, STUB_LENGTH = 2 };

bool is_code(struct image *image, uint64_t address)
{
    /* gcore leaves out mappings that it does not dump. */
    const struct image_module *module = module_holding(image, address);
    if (module && (!module->entry || (address >= module->code.start && address < module->code.end)))
        return true;
    return HOLDING(image->code, address);
}

/* Instructions cannot be decoded backwards, so each length is tried. */
static struct call_site find_call(struct image *image, uint64_t return_address)
{
    const struct cpu *cpu = image->cpu;
    struct call_site site = {0};
    for (size_t length = cpu->instruction_alignment; length <= LONGEST_CALL;
         length += cpu->instruction_alignment) {
        uint8_t code[LONGEST_CALL];
        struct machine_step step;
        uint64_t start = return_address - length;
        if (!image_read_cached(image, start, length, code) ||
            !cpu->decode(code, length, start, &step) || step.length != length ||
            step.operation != OP_CALL)
            continue;
        site.is_call = true;
        if (!step.has_memory && is_code(image, step.offset))
            site.target = step.offset;
    }
    return site;
}

const struct call_site *call_before(struct image *image, uint64_t return_address)
{
    static const struct call_site none;
    struct modules *modules = image->modules;
    if (!is_code(image, return_address - 1))
        return &none;
    /* Generated code may have changed by the next moment. */
    bool is_lasting = module_holding(image, return_address - 1);
    struct call_site *site = is_lasting ? table_get(&modules->call_sites, return_address) : NULL;
    if (site)
        return site;
    site = NEW(is_lasting ? &modules->arena : &image->now.arena, struct call_site, 1);
    *site = find_call(image, return_address);
    if (is_lasting)
        *table_at(&modules->arena, &modules->call_sites, return_address) = site;
    return site;
}

uint64_t function_behind(struct image *image, uint64_t target)
{
    uint64_t address = target, function;
    for (int i = 0; i < STUB_LENGTH; i++) {
        uint8_t code[CPU_MAX_INSTRUCTION];
        struct machine_step step;
        if (!image_read_cached(image, address, sizeof code, code) ||
            !image->cpu->decode(code, sizeof code, address, &step))
            break;
        if (step.operation == OP_JUMP && step.has_memory && step.base == CPU_NONE &&
            image_read_cached(image, step.offset, sizeof function, &function))
            return function;
        address += step.length;
    }
    return target;
}
