/* Finds the file behind each module, and uses it only if it is the one that ran. */
#include "inspect/image.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_VDSO = 16 * PAGE };

enum match { MISSING, DIFFERS, UNCHECKED, SAME };

static enum match compare_bytes(const struct image *image, uint64_t address, const char *file,
                                size_t file_size, uint64_t offset, uint64_t size)
{
    char bytes[PAGE];
    size = size < sizeof bytes ? size : sizeof bytes;
    if (offset > file_size || size > file_size - offset)
        return DIFFERS;
    return !image_read_own(image, address, size, bytes) ? UNCHECKED
           : memcmp(bytes, file + offset, size) == 0    ? SAME
                                                        : DIFFERS;
}

/* A core keeps the first page of each module, which has the notes, and in them the build ID. */
static enum match check_file(const struct image *image, struct image_module *module, Elf *elf)
{
    size_t size;
    const void *id;
    const char *file = elf_rawfile(elf, &size);
    bool has_id = dwelf_elf_gnu_build_id(elf, &id) > 0, is_first = true;
    enum match match = UNCHECKED;
    GElf_Phdr segment;
    for (int i = 0; file && gelf_getphdr(elf, i, &segment); i++) {
        enum match part = UNCHECKED;
        if (segment.p_type == PT_LOAD && is_first) {
            module->bias = module->start - (segment.p_vaddr - segment.p_offset);
            is_first = false;
            if (!has_id && segment.p_filesz > sizeof(Elf64_Ehdr))
                part = compare_bytes(
                    image, module->start + sizeof(Elf64_Ehdr), file, size, sizeof(Elf64_Ehdr),
                    (segment.p_filesz < PAGE ? segment.p_filesz : PAGE) - sizeof(Elf64_Ehdr));
        } else if (segment.p_type == PT_NOTE && has_id && !is_first) {
            part = compare_bytes(image, module->bias + segment.p_vaddr, file, size,
                                 segment.p_offset, segment.p_filesz);
        }
        if (part == DIFFERS)
            return DIFFERS;
        match = part == SAME ? SAME : match;
    }
    return is_first ? DIFFERS : match;
}

static enum match try_file(struct image *image, struct image_module *module, const char *path,
                           bool may_be_unchecked)
{
    /* Opening a device or a pipe could block, or act. */
    struct stat status;
    int file =
        stat(path, &status) == 0 && S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0)
        return MISSING;
    Elf *elf = elf_begin(file, ELF_C_READ_MMAP_PRIVATE, NULL);
    enum match match = elf_kind(elf) == ELF_K_ELF ? check_file(image, module, elf) : DIFFERS;
    if (match == SAME || (match == UNCHECKED && may_be_unchecked)) {
        elf_cntl(elf, ELF_C_FDDONE);
        module->elf = elf;
        module->found_path = path;
    } else {
        elf_end(elf);
    }
    close(file);
    return match;
}

static const char *beside(struct arena *arena, const char *neighbour, const char *path)
{
    const char *slash = strrchr(neighbour, '/'), *name = strrchr(path, '/');
    return arena_printf(arena, "%.*s%s", slash ? (int)(slash + 1 - neighbour) : 0, neighbour,
                        name ? name + 1 : path);
}

static enum match find_file(struct image *image, struct image_module *module,
                            const struct search_paths *paths)
{
    struct arena *arena = &image->arena;
    bool is_executable = module == image->executable;
    if (is_executable && paths->executable)
        return try_file(image, module, paths->executable, true);
    /* The process may be in a container, and its files may have been replaced since it started. */
    const char *root = paths->sysroot     ? paths->sysroot
                       : image->core_path ? ""
                                          : arena_printf(arena, "/proc/%d/root", image->live_lwp);
    const char *const candidates[] = {
        arena_printf(arena, "%s%s", root, module->path),
        image->core_path ? beside(arena, image->core_path, module->path)
        : is_executable  ? arena_printf(arena, "/proc/%d/exe", image->live_lwp)
                         : NULL,
        paths->executable ? beside(arena, paths->executable, module->path) : NULL,
        *root ? module->path : NULL,
    };
    enum match best = MISSING;
    for (size_t i = 0; i < COUNT_OF(candidates) && !module->elf; i++) {
        enum match match = candidates[i] ? try_file(image, module, candidates[i], i == 0) : MISSING;
        best = module->elf || match == DIFFERS ? match : best;
    }
    return best;
}

static void open_module(struct image *image, struct image_module *module,
                        const struct search_paths *paths)
{
    char magic[SELFMAG];
    bool has_header = image_read_own(image, module->start, sizeof magic, magic),
         is_executable = module == image->executable;
    if (has_header ? memcmp(magic, ELFMAG, SELFMAG) != 0
                   : !is_executable && !strstr(module->path, ".so"))
        return;
    enum match match = find_file(image, module, paths);
    const char *path = is_executable && paths->executable ? paths->executable : module->path;
    const char *remedy = is_executable ? "name the right one with -e"
                                       : "give a copy of that machine's files with --sysroot";
    if (match == MISSING)
        PROBLEM(image, "%s is missing; %s", path, remedy);
    else if (match == DIFFERS)
        PROBLEM(image, "%s is not the build that ran (its build ID differs), so it is not used; %s",
                path, remedy);
    else if (match == UNCHECKED)
        PROBLEM(image, "the core lacks the build ID of %s, so that file is used unchecked", path);
    GElf_Phdr segment;
    for (int i = 0; module->elf && gelf_getphdr(module->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD &&
            module->bias + segment.p_vaddr + segment.p_memsz > module->end)
            module->end = module->bias + segment.p_vaddr + segment.p_memsz;
}

static struct image_module *add_module(struct image *image, uint64_t start, const char *path)
{
    static const char deleted[] = " (deleted)";
    struct image_module *module = NEW(&image->arena, struct image_module, 1);
    size_t length = strlen(path);
    if (length > strlen(deleted) && strcmp(path + length - strlen(deleted), deleted) == 0)
        length -= strlen(deleted);
    *module = (struct image_module){.start = start,
                                    .end = start,
                                    .path = arena_printf(&image->arena, "%.*s", (int)length, path)};
    PUSH(&image->arena, image->modules, module);
    return module;
}

/* The kernel's own module has no file, but is whole in memory. */
static void add_vdso(struct image *image)
{
    char *bytes = arena_alloc(&image->arena, MAX_VDSO);
    Elf64_Ehdr header;
    if (!image->vdso || !image_read_own(image, image->vdso, sizeof header, &header))
        return;
    uint64_t size = header.e_shoff + (uint64_t)header.e_shnum * header.e_shentsize;
    if (size > MAX_VDSO || !image_read_own(image, image->vdso, size, bytes))
        return;
    struct image_module *module = add_module(image, image->vdso, "linux-vdso.so.1");
    module->end = image->vdso + size;
    module->bias = image->vdso;
    module->elf = elf_memory(bytes, size);
}

static int give_elf(Dwfl_Module *handle, void **data, const char *name, Dwarf_Addr base,
                    char **path, Elf **elf)
{
    (void)handle, (void)name, (void)base;
    struct image_module *module = *data;
    *path = module->found_path ? strdup(module->found_path) : NULL;
    *elf = elf_begin(-1, ELF_C_READ_MMAP_PRIVATE, module->elf);
    return -1;
}

static int find_debug_file(Dwfl_Module *handle, void **data, const char *name, Dwarf_Addr base,
                           const char *path, const char *link, GElf_Word checksum, char **found)
{
    /* Theirs is large, and no report shows what is in it. */
    static const char *const unwanted[] = {"*/libc.so*", "*/ld-linux*", "*/libomp.so*",
                                           "*/libgomp*", "linux-vdso*"};
    for (size_t i = 0; i < COUNT_OF(unwanted); i++)
        if (fnmatch(unwanted[i], name, 0) == 0)
            return -1;
    return dwfl_standard_find_debuginfo(handle, data, name, base, path, link, checksum, found);
}

void modules_open(struct image *image, const struct search_paths *paths)
{
    struct image_module *last = NULL;
    for (const struct mapping *mapping = image->mappings.items, *first = NULL;
         mapping < image->mappings.items + image->mappings.count; mapping++) {
        if (!first || strcmp(first->path, mapping->path) != 0) {
            first = mapping->offset == 0 ? mapping : NULL;
            last = first ? add_module(image, mapping->start, mapping->path) : NULL;
        }
        if (last)
            last->end = mapping->end;
        if (last && image->program_headers >= mapping->start &&
            image->program_headers < mapping->end)
            image->executable = last;
    }
    if (!image->executable)
        PROBLEM(image, "the list of mapped files is lost or does not name the executable");
    EACH (module, image->modules)
        open_module(image, module, paths);
    add_vdso(image);
    image->stop.executable = image->executable ? image->executable->path : paths->executable;

    image->debug_path = arena_printf(&image->arena, ":.debug:%s/usr/lib/debug:/usr/lib/debug",
                                     paths->sysroot ? paths->sysroot : "");
    image->callbacks = (Dwfl_Callbacks){.find_elf = give_elf,
                                        .find_debuginfo = find_debug_file,
                                        .debuginfo_path = &image->debug_path};
    image->dwfl = allocated(dwfl_begin(&image->callbacks));
    EACH (module, image->modules) {
        void **data;
        module->module =
            module->elf ? dwfl_report_module(image->dwfl, module->path, module->start, module->end)
                        : NULL;
        if (module->module &&
            dwfl_module_info(module->module, &data, NULL, NULL, NULL, NULL, NULL, NULL))
            *data = module;
    }
    dwfl_report_end(image->dwfl, NULL, NULL);
}

struct image_module *module_holding(const struct image *image, uint64_t address)
{
    EACH (module, image->modules)
        if (address >= module->start && address < module->end)
            return module;
    return NULL;
}

bool module_read(const struct image *image, uint64_t address, size_t *size, bool unchanged,
                 void *buffer)
{
    const struct image_module *module = module_holding(image, address);
    GElf_Phdr segment;
    size_t file_size;
    for (int i = 0; module && module->elf && gelf_getphdr(module->elf, i, &segment); i++) {
        /* Whole pages are mapped, whatever the segment's own bounds. */
        uint64_t slack = segment.p_vaddr % PAGE,
                 into = address - (module->bias + segment.p_vaddr - slack);
        uint64_t length =
            slack + segment.p_filesz +
            (segment.p_flags & PF_W ? 0 : -(segment.p_vaddr + segment.p_filesz) % PAGE);
        if (segment.p_type != PT_LOAD || into >= length)
            continue;
        const char *file = elf_rawfile(module->elf, &file_size);
        uint64_t offset = segment.p_offset - slack + into;
        if (offset >= file_size || ((segment.p_flags & PF_W) && !unchanged))
            return false;
        *size = *size < length - into ? *size : length - into;
        *size = *size < file_size - offset ? *size : file_size - offset;
        memcpy(buffer, file + offset, *size);
        return true;
    }
    return false;
}
