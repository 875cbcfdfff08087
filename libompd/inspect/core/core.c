/* Opens a core, unpacking it if need be, and reads its memory. */
#include "inspect/core/core.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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
    core_close(image->core);
    image->core->file = copy.file;
    const char *problem = copy.error ? NULL : unpack(&image->arena, path, append, &copy);
    if (copy.error || ftruncate(copy.file, copy.size) != 0)
        return arena_printf(&image->arena,
                            "it cannot be unpacked in %s (%s); set TMPDIR to a folder with room",
                            folder, strerror(copy.error ? copy.error : errno));
    if (!copy.size)
        return problem ? problem : "it is empty; see `ulimit -c` where the program runs";
    if (problem)
        PROBLEM(image, "the core could be unpacked only in part (%s)", problem);
    return NULL;
}

static void add_segment(struct image *image, const GElf_Phdr *segment)
{
    uint64_t start = segment->p_vaddr;
    if (segment->p_filesz)
        PUSH(&image->arena, image->core->segments,
             (struct segment){{start, start + segment->p_filesz}, segment->p_offset});
    if (segment->p_flags & PF_X)
        PUSH(&image->arena, image->code, (struct range){start, start + segment->p_memsz});
}

static const char *read_segments(struct image *image, Elf *elf)
{
    struct core *core = image->core;
    uint64_t size = (uint64_t)lseek(core->file, 0, SEEK_END), needed = 0;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_offset > INT64_MAX / 2 || segment.p_filesz > INT64_MAX / 2)
            continue;
        if (segment.p_filesz)
            needed = larger(needed, segment.p_offset + segment.p_filesz);
        uint64_t present = smaller(segment.p_filesz, size - smaller(size, segment.p_offset));
        if (segment.p_type == PT_NOTE && present)
            core_read_notes(
                image, elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, present, ELF_T_NHDR));
        else if (segment.p_type == PT_LOAD)
            add_segment(image, &segment);
    }
    const char *remedy =
        "raise `ulimit -c` or systemd-coredump's size limits, and check for a full disk";
    if (!image->now.threads.count || !core->segments.count)
        return arena_printf(&image->arena,
                            "it is truncated or damaged, and its list of threads is lost; %s",
                            remedy);
    if (needed > size)
        PROBLEM(image, "the core is truncated: it has %" PRIu64 " of %" PRIu64 " bytes; %s", size,
                needed, remedy);
    qsort(core->segments.items, core->segments.count, sizeof(struct segment), range_compare);
    if (image->code.count)
        qsort(image->code.items, image->code.count, sizeof(struct range), range_compare);
    return NULL;
}

static const char *read_core(struct image *image, Elf *elf)
{
    GElf_Ehdr header;
    image->core->is_text = !gelf_getehdr(elf, &header);
    if (image->core->is_text)
        return "it is not a core file";
    if (header.e_type != ET_CORE)
        return "it is a program or a library, not a core file; name the program with -e, and then "
               "the core";
    image->cpu = cpu_for_machine(header.e_machine);
    if (!image->cpu || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_ident[EI_DATA] != ELFDATA2LSB)
        return "it is the core of a processor other than x86-64 or AArch64";
    return read_segments(image, elf);
}

const char *core_open(struct image *image, const char *path)
{
    struct stat status;
    struct core *core = NEW(&image->arena, struct core, 1);
    bool is_file = stat(path, &status) == 0 && S_ISREG(status.st_mode);
    *core = (struct core){.path = path, .file = is_file ? open(path, O_RDONLY | O_CLOEXEC) : -1};
    image->core = core;
    Elf *elf = elf_begin(core->file, ELF_C_READ, NULL);
    if (elf_kind(elf) != ELF_K_ELF) {
        elf_end(elf);
        const char *problem = unpack_core(image, path);
        if (problem)
            return problem;
        elf = elf_begin(core->file, ELF_C_READ, NULL);
    }
    const char *problem = read_core(image, elf);
    elf_end(elf);
    return problem;
}

enum presence core_read(const struct core *core, uint64_t address, size_t *size, void *buffer)
{
    const struct segment *segment = HOLDING(core->segments, address);
    if (!segment) {
        /* The next segment starts no sooner than the next page. */
        *size = smaller(*size, PAGE - address % PAGE);
        return NOT_DUMPED;
    }
    *size = smaller(*size, segment->range.end - address);
    uint64_t offset = segment->offset + (address - segment->range.start);
    ssize_t got = pread(core->file, buffer, *size, (off_t)offset);
    if (got <= 0)
        return LOST;
    *size = (size_t)got;
    return PRESENT;
}

void core_close(struct core *core)
{
    if (core->file >= 0)
        close(core->file);
}
