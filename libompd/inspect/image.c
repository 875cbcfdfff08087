#include "inspect/core/core.h"
#include "inspect/files/files.h"
#include "inspect/live/live.h"

#include <stdlib.h>
#include <string.h>

static int compare_with_range(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct range *range = item;
    return address < range->start ? -1 : address >= range->end;
}

void *range_holding(const void *items, size_t count, size_t item_size, uint64_t address)
{
    return count ? bsearch(&address, items, count, item_size, compare_with_range) : NULL;
}

int range_compare(const void *first, const void *second)
{
    const struct range *one = first, *other = second;
    return (one->start > other->start) - (one->start < other->start);
}

void image_forget_moment(struct image *image)
{
    arena_clear(&image->now.arena);
    image->now = (struct moment){0};
}

struct image_thread *image_add_thread(struct image *image, int lwp)
{
    struct moment *now = &image->now;
    struct image_thread *thread = NEW(&now->arena, struct image_thread, 1);
    thread->lwp = lwp;
    PUSH(&now->arena, now->threads, thread);
    *table_at(&now->arena, &now->threads_by_lwp, (uint64_t)lwp) = thread;
    return thread;
}

struct image_thread *image_thread(const struct image *image, int lwp)
{
    return table_get(&image->now.threads_by_lwp, (uint64_t)lwp);
}

void image_set_registers(const struct image *image, struct image_thread *thread,
                         const uint64_t kernel_set[KERNEL_REGISTERS])
{
    const struct cpu *cpu = image->cpu;
    thread->registers.pc = kernel_set[cpu->kernel_pc_slot];
    for (int number = 0; number < cpu->register_count; number++)
        register_set(&thread->registers, number, kernel_set[cpu->kernel_slots[number]]);
    if (cpu->kernel_thread_pointer_slot != CPU_NONE)
        thread->facts.thread_pointer = kernel_set[cpu->kernel_thread_pointer_slot];
}

void image_read_auxv(struct image *image, const void *vector, size_t size)
{
    for (size_t at = 0; at + sizeof(Elf64_auxv_t) <= size; at += sizeof(Elf64_auxv_t)) {
        Elf64_auxv_t entry;
        memcpy(&entry, (const char *)vector + at, sizeof entry);
        if (entry.a_type == AT_PHDR)
            image->program_headers = entry.a_un.a_val;
        else if (entry.a_type == AT_BASE)
            image->interpreter = entry.a_un.a_val;
        else if (entry.a_type == AT_SYSINFO_EHDR)
            image->vdso = entry.a_un.a_val;
    }
}

bool image_read_own(struct image *image, uint64_t address, size_t size, void *buffer)
{
    if (image->live)
        return live_read_now(image->live, address, size, buffer);
    for (size_t done = 0, step; done < size; done += step) {
        step = size - done;
        if (core_read(image->core, address + done, &step, (char *)buffer + done) != PRESENT)
            return false;
    }
    return true;
}

bool image_read(struct image *image, uint64_t address, size_t size, void *buffer)
{
    if (image->live)
        return live_read(image, address, size, buffer);
    for (size_t done = 0, step; done < size; done += step) {
        char *part = (char *)buffer + done;
        step = size - done;
        enum presence presence = core_read(image->core, address + done, &step, part);
        if (presence != PRESENT &&
            !module_read(image, address + done, &step, presence == NOT_DUMPED, part))
            return false;
    }
    return true;
}

bool image_read_cached(struct image *image, uint64_t address, size_t size, void *buffer)
{
    uint64_t page = address - address % PAGE;
    size_t slot = page / PAGE % CACHED_PAGES;
    uint64_t *cached = &image->now.cached_addresses[slot];
    if (*cached != page)
        *cached = image_read(image, page, PAGE, image->cached_pages[slot]) ? page : 0;
    if (!*cached || address - page + size > PAGE)
        return image_read(image, address, size, buffer);
    memcpy(buffer, image->cached_pages[slot] + (address - page), size);
    return true;
}

uint64_t image_mapping_end(const struct image *image, uint64_t address)
{
    if (image->core) {
        const struct segment *segment = HOLDING(image->core->segments, address);
        return segment ? segment->range.end : 0;
    }
    const struct mapping *mapping = HOLDING(image->mappings, address);
    return mapping ? mapping->range.end : 0;
}

static int compare_threads(const void *first, const void *second, void *pid)
{
    /* Ids wrap around, so those below the process's own came later. */
    unsigned one = (unsigned)((const ompdr_thread_t *)first)->lwp - *(unsigned *)pid,
             other = (unsigned)((const ompdr_thread_t *)second)->lwp - *(unsigned *)pid;
    return (one > other) - (one < other);
}

void image_list_threads(struct image *image)
{
    size_t count = image->now.threads.count;
    ompdr_thread_t *threads = NEW(&image->now.arena, ompdr_thread_t, count);
    EACH (thread, image->now.threads)
        threads[thread_at].lwp = thread->lwp;
    qsort_r(threads, count, sizeof *threads, compare_threads, &image->stop.pid);
    for (size_t i = 0; i < count; i++)
        threads[i].number = (int)i;
    image->stop.threads = threads;
    image->stop.thread_count = count;
}

void image_close(struct image *image)
{
    modules_close(image);
    if (image->core)
        core_close(image->core);
    if (image->live)
        live_close(image->live);
    image_forget_moment(image);
    arena_clear(&image->arena);
}
