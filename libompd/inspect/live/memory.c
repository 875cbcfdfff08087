/* The memory of a live process. Each page that is read is remembered, and copied in each pause. */
#include "inspect/files/files.h"
#include "inspect/live/live.h"

#include <limits.h>
#include <string.h>
#include <sys/uio.h>

/* Of a deeper stack, only those pages are copied that unwinding has asked for. */
enum { RED_ZONE = 128, STACK_COPIED = 128 << 10 };

struct page {
    uint64_t address;
    bool is_constant, is_readable;
    bool was_read;
    unsigned moment; /* when */
    char bytes[PAGE];
};

bool live_read_now(const struct live *live, uint64_t address, size_t size, void *buffer)
{
    struct iovec ours = {buffer, size}, theirs = {(void *)(uintptr_t)address, size};
    return process_vm_readv(live->reader, &ours, 1, &theirs, 1, 0) == (ssize_t)size;
}

static struct page *page_at(struct image *image, uint64_t address)
{
    struct live *live = image->live;
    struct page *page = table_get(&live->pages, address);
    if (page)
        return page;
    const struct mapping *mapping = HOLDING(image->mappings, address);
    page = NEW(&live->page_arena, struct page, 1);
    page->address = address;
    page->is_constant = mapping && !mapping->is_writable && module_holding(image, address);
    *table_at(&live->page_arena, &live->pages, address) = page;
    if (!page->is_constant)
        PUSH(&live->page_arena, live->changing_pages, page);
    return page;
}

static void read_page(struct image *image, struct page *page)
{
    struct live *live = image->live;
    page->is_readable = live_read_now(live, page->address, PAGE, page->bytes);
    page->was_read = true;
    page->moment = live->moment;
    if (page->is_constant && !page->is_readable) {
        /* The process may have ended since the pause. */
        size_t size = PAGE;
        page->is_readable = module_read(image, page->address, &size, false, page->bytes);
    }
    /* A wild pointer leads nowhere at any moment. */
    bool is_wild = !page->is_readable && !HOLDING(image->mappings, page->address);
    if (!page->is_constant && !is_wild)
        live->has_missed = true;
}

bool live_read(struct image *image, uint64_t address, size_t size, void *buffer)
{
    for (size_t done = 0, step; done < size; done += step) {
        uint64_t at = address + done;
        struct page *page = page_at(image, at - at % PAGE);
        if (!page->was_read || (!page->is_constant && page->moment != image->live->moment))
            read_page(image, page);
        if (!page->is_readable)
            return false;
        step = smaller(size - done, PAGE - at % PAGE);
        memcpy((char *)buffer + done, page->bytes + at % PAGE, step);
    }
    return true;
}

static void want_stack(struct image *image, const struct registers *registers)
{
    uint64_t sp = registers->values[image->cpu->stack_pointer], low = sp - RED_ZONE;
    const struct mapping *stack = HOLDING(image->mappings, sp);
    uint64_t high = stack ? smaller(stack->range.end, sp + STACK_COPIED) : sp + 2 * PAGE;
    for (uint64_t address = low - low % PAGE; address < high; address += PAGE)
        page_at(image, address);
    /* Generated code can change too. */
    page_at(image, registers->pc - registers->pc % PAGE);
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
    for (size_t done = 0; done < live->changing_pages.count;)
        done +=
            copy_some(live, live->changing_pages.items + done, live->changing_pages.count - done);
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
    live->pages = (struct table){0};
    live->changing_pages.count = 0;
    live->has_missed = true;
}
