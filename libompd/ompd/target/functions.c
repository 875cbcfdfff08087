/* Where a module's functions begin and end, from its unwind tables. */
#include "ompd/target/module.h"

/* Both count from the start of the index. */
struct index_entry {
    int32_t function, description;
};

/* A frame description has its length and its link, then the function's start and size. Those two
 * take four bytes each, or eight in the large code model. */
static ompd_rc_t read_size(const struct target *target, uint64_t description, uint64_t function,
                           uint32_t *size)
{
    struct {
        uint32_t length, link, start, size_or_high_half, wide_size;
    } head;
    TRY(target_read(target, description, sizeof head, &head));
    uint64_t wide_start = (uint64_t)head.size_or_high_half << 32 | head.start;
    bool is_wide = wide_start == function || description + 8 + wide_start == function;
    *size = is_wide ? head.wide_size : head.size_or_high_half;
    return ompd_rc_ok;
}

ompd_rc_t module_function(const struct target *target, const struct loaded_module *module,
                          uint64_t address, uint64_t *start)
{
    /* Version 1, then the encodings of every linker: pcrel|sdata4, udata4, datarel|sdata4. */
    static const uint8_t usual[4] = {1, 0x1b, 0x03, 0x3b};
    struct {
        uint8_t format[4];
        uint32_t frames, count;
    } header;
    if (!module->unwind_index)
        return ompd_rc_unavailable;
    TRY(target_read(target, module->unwind_index, sizeof header, &header));
    if (memcmp(header.format, usual, sizeof usual) != 0)
        return ompd_rc_unavailable;

    struct index_entry last = {0};
    for (uint64_t low = 0, high = header.count; low < high;) {
        uint64_t middle = (low + high) / 2;
        struct index_entry entry;
        TRY(target_read(target, module->unwind_index + sizeof header + middle * sizeof entry,
                        sizeof entry, &entry));
        if (module->unwind_index + (uint64_t)(int64_t)entry.function > address) {
            high = middle;
        } else {
            last = entry;
            low = middle + 1;
        }
    }
    if (!last.description)
        return ompd_rc_unavailable;
    uint64_t function = module->unwind_index + (uint64_t)(int64_t)last.function;
    uint32_t size;
    TRY(read_size(target, module->unwind_index + (uint64_t)(int64_t)last.description, function,
                  &size));
    *start = address - function < size ? function : 0;
    return ompd_rc_ok;
}
