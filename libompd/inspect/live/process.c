/* Opens a live process, and reads its mappings. */
#include "inspect/live/live.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

long status_number(int lwp, const char *key)
{
    char text[PAGE];
    proc_read(lwp, "status", text);
    return strtol(status_value(text, key), NULL, 10);
}

const char *live_explain_refusal(struct image *image, int lwp, int error)
{
    long tracer = status_number(lwp, "\nTracerPid:");
    char name[PAGE];
    proc_read((int)tracer, "comm", name);
    if (strcmp(name, "ompd-inspect\n") == 0)
        return arena_printf(&image->arena,
                            "another ompd-inspect (process %ld) is tracing it; if that is `run`, "
                            "send the program the signal of its --signal option, or kill -KILL "
                            "%ld, which leaves the program running",
                            tracer, tracer);
    if (tracer)
        return arena_printf(&image->arena,
                            "process %ld is already tracing it; use `ompd why` in that debugger, "
                            "or detach it first",
                            tracer);
    if (status_number(lwp, "\nUid:") != (long)geteuid() && geteuid() != 0)
        return "it belongs to another user; run as that user, or with sudo";
    return arena_printf(
        &image->arena,
        "the kernel refuses to attach (%s); run with sudo, set kernel.yama.ptrace_scope to 0, give "
        "a container SYS_PTRACE, or inspect a core",
        strerror(error));
}

const char *live_open(struct image *image, int pid)
{
    char text[PAGE];
    struct live *live = NEW(&image->arena, struct live, 1);
    image->live = live;
    image->cpu = cpu_native();
    live->pid = image->stop.pid = (int)status_number(pid, "\nTgid:");
    if (!live->pid)
        return "there is no such process";
    live->is_traced_by_us = status_number(pid, "\nTracerPid:") == getpid();
    threads_find_new(image);
    threads_publish(image);
    if (!image->now.threads.count)
        return "it has ended";
    /* Reading memory needs the same permission as attaching. */
    bool is_refused = !live_read_now(live, 0, 1, text) && errno != EFAULT && errno != ESRCH;
    if (is_refused)
        return live_explain_refusal(image, live->reader, errno);
    if (gethostname(text, HOST_NAME_MAX + 1) == 0)
        image->stop.host = arena_printf(&image->arena, "%s", text);
    return NULL;
}

/* A line is "START-END rwxp OFFSET DEVICE INODE PATH". */
static void add_mapping(struct image *image, char *line)
{
    struct arena *arena = &image->live->mapping_arena;
    struct mapping mapping = {.range.start = strtoull(line, &line, 16)};
    mapping.range.end = strtoull(line + 1, &line, 16);
    const char *permissions = line + 1;
    mapping.is_writable = permissions[1] == 'w';
    mapping.offset = strtoull(line + sizeof " rwxp", &line, 16);
    const char *path = strchr(line, '/');
    size_t length = path ? strcspn(path, "\n") : 0;
    if (path)
        mapping.path = memcpy(arena_alloc(arena, length + 1), path, length);
    PUSH(arena, image->mappings, mapping);
    if (permissions[2] == 'x')
        PUSH(arena, image->code, mapping.range);
}

/* Covers all mappings of each file that has code mapped. Data files may come and go. */
static uint64_t hash_modules(const struct image *image)
{
    uint64_t hash = 0, of_file = 0;
    const char *path = "";
    bool has_code = false;
    for (size_t i = 0; i < image->mappings.count; i++) {
        const struct mapping *mapping = &image->mappings.items[i];
        if (!mapping->path)
            continue;
        if (strcmp(mapping->path, path) != 0) {
            path = mapping->path;
            of_file = hash_text(0, path);
            has_code = false;
        }
        of_file = hash_word(of_file, mapping->range.start + mapping->is_writable);
        has_code = has_code || HOLDING(image->code, mapping->range.start);
        if (has_code)
            hash = hash_word(hash, of_file);
    }
    return hash;
}

bool live_read_mappings(struct image *image)
{
    struct live *live = image->live;
    FILE *file = fopen(arena_printf(&image->arena, "/proc/%d/maps", live->reader), "re");
    char *line = NULL, auxv[PAGE];
    size_t capacity = 0;
    /* A process that has ended keeps the mappings that it last had. */
    for (size_t count = 0; file && getline(&line, &capacity, file) > 0; count++) {
        if (count == 0) {
            arena_clear(&live->mapping_arena);
            image->mappings.count = image->code.count = 0;
        }
        add_mapping(image, line);
    }
    free(line);
    if (file)
        fclose(file);
    uint64_t hash = hash_modules(image);
    if (hash == live->module_hash)
        return false;
    live->module_hash = hash;
    live_forget_pages(live);
    image_read_auxv(image, auxv, proc_read(live->reader, "auxv", auxv));
    return true;
}

void live_close(struct live *live)
{
    live_forget_pages(live);
    arena_clear(&live->mapping_arena);
}
