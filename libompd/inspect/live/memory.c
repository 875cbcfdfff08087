/* The memory of a live process. Each page that is read and may change is remembered, and is
 * copied in each later pause. */
#include "inspect/files/files.h"
#include "inspect/live/live.h"

#include <limits.h>
#include <string.h>
#include <sys/uio.h>

/* Of a deeper stack, only those pages are copied that unwinding has asked for. */
enum { RED_ZONE = 128, STACK_COPIED = 128 << 10 };

struct page {
    uint64_t address;
    bool is_readable, was_read;
    unsigned moment; /* when it was read */
    char bytes[PAGE];
};

bool live_read_now(const struct live *live, uint64_t address, size_t size, void *buffer)
{
    struct iovec ours = {buffer, size}, theirs = {(void *)(uintptr_t)address, size};
    return process_vm_readv(live->reader, &ours, 1, &theirs, 1, 0) == (ssize_t)size;
}

/* What a module cannot write to is the same at every moment, and needs no copy. */
static bool is_constant(const struct image *image, uint64_t address)
{
    const struct mapping *mapping = HOLDING(image->mappings, address);
    return mapping && !mapping->is_writable && module_holding(image, address);
}

static struct page *page_at(struct live *live, uint64_t address)
{
    address -= address % PAGE;
    struct page *page = table_get(&live->pages_by_address, address);
    if (page)
        return page;
    page = NEW(&live->page_arena, struct page, 1);
    page->address = address;
    *table_at(&live->page_arena, &live->pages_by_address, address) = page;
    PUSH(&live->page_arena, live->pages, page);
    return page;
}

static bool read_changing(struct image *image, uint64_t address, size_t size, void *buffer)
{
    struct live *live = image->live;
    struct page *page = page_at(live, address);
    if (!page->was_read || page->moment != live->moment) {
        page->is_readable = live_read_now(live, page->address, PAGE, page->bytes);
        page->was_read = true;
        page->moment = live->moment;
        /* A wild pointer leads nowhere at any moment. */
        if (page->is_readable || HOLDING(image->mappings, address))
            live->has_missed = true;
    }
    if (page->is_readable)
        memcpy(buffer, page->bytes + address % PAGE, size);
    return page->is_readable;
}

/* The file serves if the process has ended since the pause. */
static bool read_constant(struct image *image, uint64_t address, size_t size, void *buffer)
{
    size_t got = size;
    return live_read_now(image->live, address, size, buffer) ||
           (module_read(image, address, &got, false, buffer) && got == size);
}

bool live_read(struct image *image, uint64_t address, size_t size, void *buffer)
{
    for (size_t done = 0, step; done < size; done += step) {
        uint64_t at = address + done;
        char *part = (char *)buffer + done;
        step = smaller(size - done, PAGE - at % PAGE);
        bool is_read = is_constant(image, at) ? read_constant(image, at, step, part)
                                              : read_changing(image, at, step, part);
        if (!is_read)
            return false;
    }
    return true;
}

static void want_stack(struct image *image, const struct registers *registers)
{
    uint64_t sp = registers->values[image->cpu->stack_pointer], low = sp - RED_ZONE;
    const struct mapping *stack = HOLDING(image->mappings, sp);
    uint64_t high = stack ? smaller(stack->range.end, sp + STACK_COPIED) : sp + 2 * PAGE;
    for (uint64_t address = low - low % PAGE; address < high; address += PAGE)
        page_at(image->live, address);
    /* Generated code can change too. */
    if (!is_constant(image, registers->pc))
        page_at(image->live, registers->pc);
}

/* Returns how many pages it has dealt with. The kernel stops at the first that is not mapped. */
static size_t copy_some(const struct live *live, struct page **pages, size_t count)
{
    struct iovec ours[IOV_MAX], theirs[IOV_MAX];
    count = smaller(count, IOV_MAX);
    for (size_t i = 0; i < count; i++) {
        ours[i] = (struct iovec){pages[i]->bytes, PAGE};
        theirs[i] = (struct iovec){(void *)(uintptr_t)pages[i]->address, PAGE};
    }
    ssize_t got = process_vm_readv(live->reader, ours, count, theirs, count, 0);
    size_t copied = got > 0 ? (size_t)got / PAGE : 0, done = smaller(copied + 1, count);
    for (size_t i = 0; i < done; i++) {
        pages[i]->is_readable = i < copied;
        pages[i]->was_read = true;
        pages[i]->moment = live->moment;
    }
    return done;
}

static void copy_pages(void *data)
{
    struct image *image = data;
    struct live *live = image->live;
    EACH (thread, image->now.threads)
        if (thread->registers.known)
            want_stack(image, &thread->registers);
    for (size_t done = 0; done < live->pages.count;)
        done += copy_some(live, live->pages.items + done, live->pages.count - done);
    live->has_missed = false;
}

const char *live_copy(struct image *image)
{
    return live_while_paused(image, copy_pages, image);
}

bool live_copy_sufficed(const struct live *live)
{
    return !live->has_missed;
}

void live_forget_pages(struct live *live)
{
    arena_clear(&live->page_arena);
    live->pages_by_address = (struct table){0};
    live->pages.count = 0;
    live->has_missed = true;
}
