#include "tool.h"

#include <stdlib.h>
#include <string.h>

struct tally tally;

static bool fails(void)
{
    return ++tally.calls == tally.failing_call;
}

static ompd_rc_t alloc_memory(ompd_size_t size, void **memory)
{
    if (fails() || !(*memory = malloc(size)))
        return ompd_rc_nomem;
    tally.blocks++;
    return ompd_rc_ok;
}

static ompd_rc_t free_memory(void *memory)
{
    tally.blocks--;
    free(memory);
    return ompd_rc_ok;
}

static ompd_rc_t print_string(const char *text, int category)
{
    (void)text, (void)category;
    return fails() ? ompd_rc_error : ompd_rc_ok;
}

static ompd_rc_t sizeof_type(ompd_address_space_context_t *process, ompd_device_type_sizes_t *sizes)
{
    (void)process;
    *sizes = (ompd_device_type_sizes_t){1, 2, 4, 8, 8, 8};
    return fails() ? ompd_rc_error : ompd_rc_ok;
}

static ompd_rc_t lookup(ompd_address_space_context_t *process, ompd_thread_context_t *thread,
                        const char *name, ompd_address_t *address, const char *file)
{
    (void)file;
    struct subject *subject = (struct subject *)process;
    return !fails() && subject->lookup(subject, name, (int)(uintptr_t)thread, &address->address)
               ? ompd_rc_ok
               : ompd_rc_error;
}

static ompd_rc_t read_memory(ompd_address_space_context_t *process, ompd_thread_context_t *thread,
                             const ompd_address_t *address, ompd_size_t size, void *buffer)
{
    (void)thread;
    struct subject *subject = (struct subject *)process;
    tally.reads++;
    return !fails() && subject->read(subject, address->address, size, buffer)
               ? ompd_rc_ok
               : ompd_rc_device_read_error;
}

/* Only LLVM's library uses the rest. */

static ompd_rc_t read_string(ompd_address_space_context_t *process, ompd_thread_context_t *thread,
                             const ompd_address_t *address, ompd_size_t size, void *buffer)
{
    return read_memory(process, thread, address, size, buffer);
}

static ompd_rc_t convert(ompd_address_space_context_t *process, const void *input,
                         ompd_size_t unit_size, ompd_size_t count, void *output)
{
    (void)process;
    memmove(output, input, unit_size * count);
    return ompd_rc_ok;
}

static ompd_rc_t thread_context(ompd_address_space_context_t *process, ompd_thread_id_t kind,
                                ompd_size_t id_size, const void *id, ompd_thread_context_t **thread)
{
    (void)process, (void)kind, (void)id_size;
    *thread = *(ompd_thread_context_t *const *)id;
    return ompd_rc_ok;
}

const ompd_callbacks_t tool_callbacks = {alloc_memory, free_memory, print_string,  sizeof_type,
                                         lookup,       read_memory, NULL,          read_string,
                                         convert,      convert,     thread_context};
