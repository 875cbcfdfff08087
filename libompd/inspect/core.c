/* Core files, from the kernel or from gcore. */
#include "inspect/image.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Offsets in the kernel's notes, which are the same on both processors. */
enum {
    STATUS_SIGNAL = 12,
    STATUS_LWP = 32,
    STATUS_REGISTERS = 112,
    INFO_PID = 24,
    SIGNAL_CODE = 8,
    SIGNAL_DETAIL = 16
};

struct copy {
    int file, error;
    off_t size;
};

/* Most of a core is zeroes, which become holes. */
static void append(void *data, const char *bytes, size_t size)
{
    struct copy *copy = data;
    bool is_hole = bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0;
    errno = ENOSPC;
    if (!is_hole && !copy->error && pwrite(copy->file, bytes, size, copy->size) != (ssize_t)size)
        copy->error = errno;
    copy->size += (off_t)size;
}

static const char *unpack_core(struct image *image, const char *path)
{
    const char *folder = getenv("TMPDIR") ? getenv("TMPDIR") : "/var/tmp";
    char *name = arena_printf(&image->arena, "%s/ompd-inspect.XXXXXX", folder);
    struct copy copy = {.file = mkostemp(name, O_CLOEXEC)};
    copy.error = copy.file < 0 || unlink(name) != 0 ? errno : 0;
    if (image->memory > 0)
        close(image->memory);
    image->memory = copy.file;
    const char *problem = copy.error ? NULL : unpack(&image->arena, path, append, &copy);
    if (copy.error || ftruncate(copy.file, copy.size) != 0)
        return arena_printf(&image->arena,
                            "it cannot be unpacked in %s (%s); set TMPDIR to a folder with room",
                            folder, strerror(copy.error ? copy.error : errno));
    if (problem && copy.size)
        PROBLEM(image, "the core could be unpacked only in part (%s)", problem);
    return copy.size ? NULL
           : problem ? problem
                     : "it is empty; see `ulimit -c` where the program runs";
}

static uint64_t field(const char *note, size_t size, size_t offset, size_t width)
{
    uint64_t value = 0;
    if (offset + width <= size)
        memcpy(&value, note + offset, width);
    return value;
}

static void read_status(struct image *image, const char *note, size_t size)
{
    uint64_t set[KERNEL_REGISTERS];
    int lwp = (int)field(note, size, STATUS_LWP, 4),
        signal = (int)field(note, size, STATUS_SIGNAL, 2);
    for (size_t i = 0; i < COUNT_OF(set); i++)
        set[i] = field(note, size, STATUS_REGISTERS + 8 * i, 8);
    if (lwp <= 0 || table_get(&image->threads_by_lwp, (uint64_t)lwp))
        return;
    /* The thread that got the signal comes first. A debugger's own signals are no news. */
    if (image->threads.count == 0 && signal != SIGSTOP && signal != SIGTRAP) {
        image->stop.signal = signal;
        image->stop.signalled_lwp = lwp;
    }
    image_add_thread(image, lwp)->registers = cpu_registers(image->machine, set);
}

static void read_signal(struct image *image, const char *note, size_t size)
{
    int code = (int)field(note, size, SIGNAL_CODE, 4);
    if (image->threads.count != 1 || (int)field(note, size, 0, 4) != image->stop.signal)
        return;
    image->stop.signal_code = code;
    image->stop.signal_detail = field(note, size, SIGNAL_DETAIL, 8);
}

/* A count, a page size, a start, end and page for each mapping, then their paths. */
static void read_files(struct image *image, const char *note, size_t size)
{
    uint64_t count = field(note, size, 0, 8), page_size = field(note, size, 8, 8);
    for (size_t i = 0, name = 16 + 24 * count; count < size / 24 && i < count && name < size; i++) {
        size_t length = strnlen(note + name, size - name);
        PUSH(&image->arena, image->mappings,
             (struct mapping){field(note, size, 16 + 24 * i, 8), field(note, size, 24 + 24 * i, 8),
                              field(note, size, 32 + 24 * i, 8) * page_size,
                              arena_printf(&image->arena, "%.*s", (int)length, note + name)});
        name += length + 1;
    }
}

static void read_notes(struct image *image, Elf_Data *notes)
{
    GElf_Nhdr header;
    size_t name, description;
    for (size_t at = 0;
         notes && (at = gelf_getnote(notes, at, &header, &name, &description)) != 0;) {
        const char *note = (const char *)notes->d_buf + description;
        if (header.n_namesz != sizeof "CORE" ||
            memcmp((const char *)notes->d_buf + name, "CORE", sizeof "CORE") != 0)
            continue;
        if (header.n_type == NT_PRSTATUS)
            read_status(image, note, header.n_descsz);
        else if (header.n_type == NT_PRPSINFO)
            image->stop.pid = (int)field(note, header.n_descsz, INFO_PID, 4);
        else if (header.n_type == NT_SIGINFO)
            read_signal(image, note, header.n_descsz);
        else if (header.n_type == NT_AUXV)
            image_read_auxv(image, note, header.n_descsz);
        else if (header.n_type == NT_FILE)
            read_files(image, note, header.n_descsz);
    }
}

static int compare_segments(const void *first, const void *second)
{
    uint64_t one = ((const struct segment *)first)->start,
             other = ((const struct segment *)second)->start;
    return (one > other) - (one < other);
}

static const char *read_segments(struct image *image, Elf *elf)
{
    uint64_t size = (uint64_t)lseek(image->memory, 0, SEEK_END), needed = 0;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_filesz == 0 || segment.p_offset > INT64_MAX / 2 ||
            segment.p_filesz > INT64_MAX / 2)
            continue;
        needed = segment.p_offset + segment.p_filesz > needed ? segment.p_offset + segment.p_filesz
                                                              : needed;
        uint64_t present = segment.p_offset >= size                     ? 0
                           : size - segment.p_offset < segment.p_filesz ? size - segment.p_offset
                                                                        : segment.p_filesz;
        if (segment.p_type == PT_NOTE && present)
            read_notes(image,
                       elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, present, ELF_T_NHDR));
        else if (segment.p_type == PT_LOAD)
            PUSH(&image->arena, image->segments,
                 (struct segment){segment.p_vaddr, segment.p_vaddr + segment.p_filesz,
                                  segment.p_offset});
    }
    const char *remedy =
        "raise `ulimit -c` or systemd-coredump's size limits, and check for a full disk";
    if (!image->threads.count || !image->segments.count)
        return arena_printf(&image->arena,
                            "it is truncated or damaged, and its list of threads is lost; %s",
                            remedy);
    if (needed > size)
        PROBLEM(image, "the core is truncated: it has %" PRIu64 " of %" PRIu64 " bytes; %s", size,
                needed, remedy);
    qsort(image->segments.items, image->segments.count, sizeof(struct segment), compare_segments);
    return NULL;
}

const char *core_open(struct image *image, const char *path)
{
    struct stat status;
    image->core_path = path;
    bool is_file = stat(path, &status) == 0 && S_ISREG(status.st_mode);
    image->memory = is_file ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    Elf *elf = elf_begin(image->memory, ELF_C_READ, NULL);
    if (elf_kind(elf) != ELF_K_ELF) {
        elf_end(elf);
        const char *problem = unpack_core(image, path);
        if (problem)
            return problem;
        elf = elf_begin(image->memory, ELF_C_READ, NULL);
    }
    GElf_Ehdr header;
    const char *problem;
    if (!gelf_getehdr(elf, &header))
        problem = "it is not a core file; for saved reports, use `ompd-inspect merge`";
    else if (header.e_type != ET_CORE)
        problem = "it is a program or a library, not a core file; name the program with -e, and "
                  "then the core";
    else if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB ||
             !cpu_facts(image->machine = header.e_machine))
        problem = "it is the core of a processor other than x86-64 or AArch64";
    else
        problem = read_segments(image, elf);
    elf_end(elf);
    return problem;
}

enum presence core_read(const struct image *image, uint64_t address, size_t *size, void *buffer)
{
    const struct segment *segments = image->segments.items;
    size_t after = 0;
    for (size_t high = image->segments.count; after < high;) {
        size_t middle = (after + high) / 2;
        if (segments[middle].start <= address)
            after = middle + 1;
        else
            high = middle;
    }
    bool is_dumped = after > 0 && address < segments[after - 1].dumped_end;
    uint64_t end = is_dumped                       ? segments[after - 1].dumped_end
                   : after < image->segments.count ? segments[after].start
                                                   : UINT64_MAX;
    if (end - address < *size)
        *size = end - address;
    if (!is_dumped)
        return NOT_DUMPED;
    ssize_t got =
        pread(image->memory, buffer, *size,
              (off_t)(segments[after - 1].offset + (address - segments[after - 1].start)));
    if (got > 0)
        *size = (size_t)got;
    return got > 0 ? PRESENT : LOST;
}
