#include "inspect/image.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct image_thread *image_add_thread(struct image *image, int lwp)
{
    struct image_thread *thread = NEW(&image->arena, struct image_thread, 1);
    thread->lwp = lwp;
    PUSH(&image->arena, image->threads, thread);
    *table_at(&image->arena, &image->threads_by_lwp, (uint64_t)lwp) = thread;
    return thread;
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

static bool read_memory(const struct image *image, uint64_t address, size_t size, bool from_files,
                        char *buffer)
{
    if (!image->core_path)
        return address <= INT64_MAX &&
               pread(image->memory, buffer, size, (off_t)address) == (ssize_t)size;
    for (size_t done = 0, step; done < size; done += step) {
        step = size - done;
        enum presence presence = core_read(image, address + done, &step, buffer + done);
        if (presence != PRESENT &&
            !(from_files &&
              module_read(image, address + done, &step, presence == NOT_DUMPED, buffer + done)))
            return false;
    }
    return true;
}

bool image_read_own(const struct image *image, uint64_t address, size_t size, void *buffer)
{
    return read_memory(image, address, size, false, buffer);
}

bool image_read(const struct image *image, uint64_t address, size_t size, void *buffer)
{
    return read_memory(image, address, size, true, buffer);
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
    ompdr_thread_t *threads = NEW(&image->arena, ompdr_thread_t, image->threads.count);
    EACH (thread, image->threads)
        threads[thread_at].lwp = thread->lwp;
    qsort_r(threads, image->threads.count, sizeof *threads, compare_threads, &image->stop.pid);
    for (size_t i = 0; i < image->threads.count; i++)
        threads[i].number = (int)i;
    image->stop.threads = threads;
    image->stop.thread_count = image->threads.count;
}

static bool host_read(void *data, uint64_t address, size_t size, void *buffer)
{
    return image_read(data, address, size, buffer);
}

ompdr_host_t image_host(struct image *image)
{
    return (ompdr_host_t){.data = image,
                          .machine = image->machine,
                          .read = host_read,
                          .lookup = symbols_lookup,
                          .frames = unwind_frames,
                          .frame_register = unwind_register,
                          .symbol = symbols_name,
                          .locate = symbols_locate};
}

void image_close(struct image *image)
{
    dwfl_end(image->dwfl);
    EACH (module, image->modules)
        elf_end(module->elf);
    if (image->memory > 0)
        close(image->memory);
    arena_clear(&image->arena);
}
