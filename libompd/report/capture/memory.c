/* The callbacks that an OMPD library gets. A snapshot sees one stop, so it can cache pages. */
#include "report/capture/capture.h"

#include <stdlib.h>
#include <string.h>

enum { PAGE = 4096, LARGE_READ = 4 * PAGE, MAX_CACHED_PAGES = 1 << 16 };

static char unreadable_page;

static const char *cached_page(struct capture *capture, uint64_t address)
{
    char *page = table_get(&capture->stop.pages, address), bytes[PAGE];
    if (page || capture->stop.pages.count >= MAX_CACHED_PAGES)
        return page == &unreadable_page ? NULL : page;
    if (capture->host.read(capture->host.data, address, PAGE, bytes))
        page = memcpy(arena_alloc(ARENA(capture), PAGE), bytes, PAGE);
    *table_at(ARENA(capture), &capture->stop.pages, address) = page ? page : &unreadable_page;
    return page;
}

bool memory_read(struct capture *capture, uint64_t address, size_t size, void *buffer)
{
    if (address < PAGE || address + size < address)
        return false;
    for (size_t done = 0, step; done < size; done += step) {
        uint64_t at = address + done;
        const char *page = size >= LARGE_READ ? NULL : cached_page(capture, at - at % PAGE);
        /* Part of a page may be readable when the whole is not. */
        if (!page)
            return capture->host.read(capture->host.data, at, size - done, (char *)buffer + done);
        step = PAGE - at % PAGE < size - done ? PAGE - at % PAGE : size - done;
        memcpy((char *)buffer + done, page + at % PAGE, step);
    }
    return true;
}

bool memory_word(struct capture *capture, uint64_t address, uint64_t *word)
{
    return memory_read(capture, address, sizeof *word, word);
}

static ompd_rc_t alloc_memory(ompd_size_t size, void **memory)
{
    *memory = malloc(size);
    return *memory ? ompd_rc_ok : ompd_rc_nomem;
}

static ompd_rc_t free_memory(void *memory)
{
    free(memory);
    return ompd_rc_ok;
}

static ompd_rc_t print_string(const char *text, int category)
{
    (void)text, (void)category;
    return ompd_rc_ok;
}

static ompd_rc_t sizeof_type(ompd_address_space_context_t *process, ompd_device_type_sizes_t *sizes)
{
    (void)process;
    *sizes = (ompd_device_type_sizes_t){1, 2, 4, 8, 8, 8};
    return ompd_rc_ok;
}

static ompd_rc_t lookup(ompd_address_space_context_t *process, ompd_thread_context_t *thread,
                        const char *name, ompd_address_t *address, const char *file)
{
    (void)file;
    const ompdr_host_t *host = &((struct capture *)process)->host;
    address->segment = ompd_segment_none;
    return host->lookup(host->data, thread ? ((struct thread *)thread)->lwp : 0, name,
                        &address->address)
               ? ompd_rc_ok
               : ompd_rc_error;
}

static ompd_rc_t read_memory(ompd_address_space_context_t *process, ompd_thread_context_t *thread,
                             const ompd_address_t *address, ompd_size_t size, void *buffer)
{
    (void)thread;
    return memory_read((struct capture *)process, address->address, size, buffer)
               ? ompd_rc_ok
               : ompd_rc_device_read_error;
}

static ompd_rc_t write_memory(ompd_address_space_context_t *process, ompd_thread_context_t *thread,
                              const ompd_address_t *address, ompd_size_t size, const void *buffer)
{
    (void)process, (void)thread, (void)address, (void)size, (void)buffer;
    return ompd_rc_unsupported;
}

static ompd_rc_t read_string(ompd_address_space_context_t *process, ompd_thread_context_t *thread,
                             const ompd_address_t *address, ompd_size_t size, void *buffer)
{
    (void)thread;
    char *text = buffer;
    for (size_t i = 0; i < size; i++) {
        if (!memory_read((struct capture *)process, address->address + i, 1, &text[i]))
            return ompd_rc_device_read_error;
        if (!text[i])
            return ompd_rc_ok;
    }
    return ompd_rc_incomplete;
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
    int32_t lwp;
    if (kind != OMPD_THREAD_ID_LWP || id_size < sizeof lwp)
        return ompd_rc_unsupported;
    memcpy(&lwp, id, sizeof lwp);
    *thread = (ompd_thread_context_t *)thread_by_own_lwp((struct capture *)process, lwp);
    return *thread ? ompd_rc_ok : ompd_rc_unavailable;
}

const ompd_callbacks_t capture_callbacks = {alloc_memory, free_memory, print_string,  sizeof_type,
                                            lookup,       read_memory, write_memory,  read_string,
                                            convert,      convert,     thread_context};
