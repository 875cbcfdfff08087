#include "ompd/target/target.h"

ompd_rc_t target_alloc(const struct target *target, size_t size, void *memory)
{
    void *block = NULL;
    if (target->callbacks.alloc_memory(size ? size : 1, &block) != ompd_rc_ok || !block)
        return ompd_rc_nomem;
    memset(block, 0, size);
    memcpy(memory, &block, sizeof block);
    return ompd_rc_ok;
}

void target_free(const struct target *target, const void *memory)
{
    if (memory)
        target->callbacks.free_memory((void *)memory);
}

ompd_rc_t target_copy_string(const struct target *target, const char *string, const char **copy)
{
    size_t size = strlen(string) + 1;
    char *block;
    TRY(target_alloc(target, size, &block));
    *copy = memcpy(block, string, size);
    return ompd_rc_ok;
}

ompd_rc_t target_read(const struct target *target, uint64_t address, size_t size, void *buffer)
{
    ompd_address_t from = {ompd_segment_none, address};
    if (!is_pointer(address, 1) ||
        target->callbacks.read_memory(target->context, NULL, &from, size, buffer) != ompd_rc_ok)
        return ompd_rc_device_read_error;
    return ompd_rc_ok;
}

ompd_rc_t target_read_word(const struct target *target, uint64_t address, uint64_t *word)
{
    return target_read(target, address, sizeof *word, word);
}

ompd_rc_t target_read_int(const struct target *target, uint64_t address, int32_t *value)
{
    return target_read(target, address, sizeof *value, value);
}

ompd_rc_t target_read_copy(const struct target *target, uint64_t address, size_t size, void *copy)
{
    void *block;
    TRY(target_alloc(target, size, &block));
    ompd_rc_t rc = size ? target_read(target, address, size, block) : ompd_rc_ok;
    if (rc == ompd_rc_ok)
        memcpy(copy, &block, sizeof block);
    else
        target_free(target, block);
    return rc;
}

ompd_rc_t target_read_some(const struct target *target, uint64_t address, size_t *size,
                           void *buffer)
{
    size_t in_page = TARGET_PAGE - address % TARGET_PAGE;
    /* A debugger that fills in a core from files cannot read past the end of a section. */
    for (size_t step = *size < in_page ? *size : in_page; step; step /= 2)
        if (target_read(target, address, step, buffer) == ompd_rc_ok) {
            *size = step;
            return ompd_rc_ok;
        }
    return ompd_rc_device_read_error;
}

ompd_rc_t target_read_string(const struct target *target, uint64_t address, size_t size,
                             char *buffer)
{
    enum { CHUNK = 64 };
    for (size_t done = 0, step; done < size; done += step) {
        step = size - done < CHUNK ? size - done : CHUNK;
        TRY(target_read_some(target, address + done, &step, buffer + done));
        if (memchr(buffer + done, 0, step))
            return ompd_rc_ok;
    }
    buffer[size - 1] = 0;
    return ompd_rc_incomplete;
}

ompd_rc_t target_lookup(const struct target *target, const char *name, uint64_t *address)
{
    ompd_address_t found = {0};
    if (target->callbacks.symbol_addr_lookup(target->context, NULL, name, &found, NULL) !=
            ompd_rc_ok ||
        !is_pointer(found.address, 1))
        return ompd_rc_unavailable;
    *address = found.address;
    return ompd_rc_ok;
}

ompd_rc_t list_holds(const struct target *target, uint64_t first, uint32_t link_offset,
                     uint64_t wanted, bool *holds)
{
    struct cycle_guard guard = {0};
    uint64_t node = first;
    while (node && node != wanted) {
        if (!cycle_guard_step(&guard, node, MAX_TASKS))
            return ompd_rc_error;
        TRY(target_read_word(target, node + link_offset, &node));
    }
    *holds = node != 0;
    return ompd_rc_ok;
}
