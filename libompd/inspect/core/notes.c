/* The notes of a core: its threads, its signal and its mapped files. The structures of
 * <sys/procfs.h> are the same on all supported processors, up to the registers. */
#include "inspect/core/core.h"

#include <gelf.h>
#include <signal.h>
#include <string.h>
#include <sys/procfs.h>

struct note {
    const char *bytes;
    size_t size;
};

/* Copies the first `size` bytes of a note, which may not be aligned. */
static bool take(struct image *image, struct note note, const char *subject, void *start,
                 size_t size)
{
    if (note.size < size) {
        PROBLEM(image, "the core is damaged: its note on %s has only %zu of %zu bytes", subject,
                note.size, size);
        return false;
    }
    memcpy(start, note.bytes, size);
    return true;
}

/* Returns the thread that the notes after this one are about, or null. */
static struct image_thread *read_status(struct image *image, struct note note)
{
    enum { REGISTERS_AT = offsetof(struct elf_prstatus, pr_reg) };
    char bytes[REGISTERS_AT + KERNEL_REGISTERS * sizeof(uint64_t)] = {0};
    int last_slot = image->cpu->kernel_pc_slot;
    if (image->cpu->kernel_thread_pointer_slot > last_slot)
        last_slot = image->cpu->kernel_thread_pointer_slot;
    if (!take(image, note, "a thread", bytes, REGISTERS_AT + (last_slot + 1) * sizeof(uint64_t)))
        return NULL;
    struct elf_prstatus status;
    uint64_t registers[KERNEL_REGISTERS];
    memcpy(&status, bytes, REGISTERS_AT);
    memcpy(registers, bytes + REGISTERS_AT, sizeof registers);
    if (status.pr_pid <= 0 || image_thread(image, status.pr_pid))
        return NULL;
    /* The thread that got the signal comes first. A debugger's stop is no news. */
    bool is_first = image->now.threads.count == 0;
    if (is_first && status.pr_cursig != SIGSTOP) {
        image->stop.signal = status.pr_cursig;
        image->stop.signalled_lwp = status.pr_pid;
    }
    struct image_thread *thread = image_add_thread(image, status.pr_pid);
    image_set_registers(image, thread, registers);
    return thread;
}

static void read_process(struct image *image, struct note note)
{
    struct elf_prpsinfo process;
    if (take(image, note, "the process", &process, sizeof process))
        image->stop.pid = process.pr_pid;
}

static void read_signal(struct image *image, struct note note)
{
    siginfo_t signal;
    if (!take(image, note, "the signal", &signal, sizeof signal) ||
        signal.si_signo != image->stop.signal)
        return;
    image->stop.signal_code = signal.si_code;
    image->stop.signal_detail = (uintptr_t)signal.si_addr;
    /* The kernel gives 0 for a sender outside the PID namespace, and a report would take that
     * for no word of a sender. */
    if (signal.si_code <= 0 && signal.si_pid == 0)
        image->stop.signal_detail = UINT32_MAX;
}

static void read_files(struct image *image, struct note note)
{
    const char *subject = "the mapped files";
    struct {
        uint64_t count, page_size;
    } header;
    struct {
        uint64_t start, end, page;
    } entry;
    if (!take(image, note, subject, &header, sizeof header))
        return;
    /* The paths follow the last entry. */
    size_t path_at = sizeof header + smaller(header.count, note.size) * sizeof entry;
    for (size_t i = 0; i < header.count; i++) {
        if (path_at >= note.size) {
            PROBLEM(image, "the core is damaged: its note on %s is cut short", subject);
            return;
        }
        memcpy(&entry, note.bytes + sizeof header + i * sizeof entry, sizeof entry);
        const char *path = note.bytes + path_at;
        size_t length = strnlen(path, note.size - path_at);
        PUSH(&image->arena, image->mappings,
             (struct mapping){.range = {entry.start, entry.end},
                              .offset = entry.page * header.page_size,
                              .path = arena_printf(&image->arena, "%.*s", (int)length, path)});
        path_at += length + 1;
    }
}

static bool is_named(struct note name, const char *wanted)
{
    return name.size == strlen(wanted) + 1 && memcmp(name.bytes, wanted, name.size) == 0;
}

void core_read_notes(struct image *image, Elf_Data *notes)
{
    struct image_thread *thread = NULL;
    for (size_t at = 0; notes;) {
        GElf_Nhdr header;
        size_t name_at, bytes_at;
        at = gelf_getnote(notes, at, &header, &name_at, &bytes_at);
        if (!at)
            return;
        struct note name = {(const char *)notes->d_buf + name_at, header.n_namesz};
        struct note note = {(const char *)notes->d_buf + bytes_at, header.n_descsz};
        if (!is_named(name, "CORE") && !is_named(name, "LINUX"))
            continue;
        if (header.n_type == NT_PRSTATUS)
            thread = read_status(image, note);
        else if (header.n_type == NT_ARM_TLS && thread)
            take(image, note, "a thread pointer", &thread->facts.thread_pointer, sizeof(uint64_t));
        else if (header.n_type == NT_PRPSINFO)
            read_process(image, note);
        else if (header.n_type == NT_SIGINFO && image->now.threads.count == 1)
            read_signal(image, note);
        else if (header.n_type == NT_AUXV)
            image_read_auxv(image, note.bytes, note.size);
        else if (header.n_type == NT_FILE)
            read_files(image, note);
    }
}
