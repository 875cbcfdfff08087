/* Finds the file behind a module, and uses it only if it is the one that ran. */
#include "inspect/core/core.h"
#include "inspect/files/files.h"
#include "inspect/live/live.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_VDSO = 16 * PAGE };
/* A stripped file has little more than the names of its sections after what is loaded. */
enum { STRIPPED_TAIL = 1024 };

enum match { MISSING, DIFFERS, UNCHECKED, SAME };

static enum match compare_bytes(struct image *image, uint64_t address, Elf *elf, uint64_t offset,
                                uint64_t size)
{
    char bytes[PAGE];
    size_t file_size;
    const char *file = elf_rawfile(elf, &file_size);
    size = smaller(size, sizeof bytes);
    if (!file || offset > file_size || size > file_size - offset)
        return DIFFERS;
    if (!image_read_own(image, address, size, bytes))
        return UNCHECKED;
    return memcmp(bytes, file + offset, size) == 0 ? SAME : DIFFERS;
}

/* The build ID is in one of the notes. */
static enum match compare_notes(const struct image_module *module, Elf *elf)
{
    enum match match = UNCHECKED;
    GElf_Phdr segment;
    for (int i = 0; match != DIFFERS && gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type != PT_NOTE)
            continue;
        enum match part = compare_bytes(module->image, module->bias + segment.p_vaddr, elf,
                                        segment.p_offset, segment.p_filesz);
        if (part != UNCHECKED)
            match = part;
    }
    return match;
}

/* Stripping changes the file's header, and what follows its first segment. */
static enum match compare_first_page(const struct image_module *module, Elf *elf)
{
    const size_t header = sizeof(Elf64_Ehdr);
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && segment.p_filesz > header)
            return compare_bytes(module->image, module->range.start + header, elf, header,
                                 smaller(segment.p_filesz, PAGE) - header);
    return UNCHECKED;
}

/* A core keeps the first page of each module, and the notes are nearly always there. */
static enum match check_file(struct image_module module, Elf *elf)
{
    const void *id;
    if (!module_read_layout(&module, elf))
        return DIFFERS;
    enum match match =
        dwelf_elf_gnu_build_id(elf, &id) > 0 ? compare_notes(&module, elf) : UNCHECKED;
    return match == UNCHECKED ? compare_first_page(&module, elf) : match;
}

static enum match try_file(struct image_module *module, const char *path, bool may_be_unchecked)
{
    /* Opening a device or a pipe could block, or act. */
    struct stat status;
    bool is_regular = path && stat(path, &status) == 0 && S_ISREG(status.st_mode);
    int file = is_regular ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0)
        return MISSING;
    Elf *elf = elf_begin(file, ELF_C_READ_MMAP_PRIVATE, NULL);
    enum match match = check_file(*module, elf);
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

const char *folder_of(struct arena *arena, const char *path)
{
    return arena_printf(arena, "%.*s", (int)(basename(path) - path), path);
}

static const char *beside(struct arena *arena, const char *neighbour, const char *path)
{
    return neighbour ? arena_printf(arena, "%s%s", folder_of(arena, neighbour), basename(path))
                     : NULL;
}

const char *modules_root(struct image *image)
{
    if (image->paths.sysroot)
        return image->paths.sysroot;
    /* The process may be in a container. */
    return image->live ? arena_printf(&image->modules->arena, "/proc/%d/root", image->live->reader)
                       : "";
}

/* The kernel keeps a file that has been deleted. Only root may open a library in this way. */
static const char *kernel_link(const struct image_module *module)
{
    struct modules *modules = module->image->modules;
    int lwp = module->image->live->reader;
    if (module == modules->executable)
        return arena_printf(&modules->arena, "/proc/%d/exe", lwp);
    return arena_printf(&modules->arena, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, lwp,
                        module->range.start, module->first_end);
}

static enum match find_file(struct image_module *module)
{
    struct image *image = module->image;
    struct arena *arena = &image->modules->arena;
    const char *root = modules_root(image);
    const char *const candidates[] = {
        arena_printf(arena, "%s%s", root, module->path),
        image->core ? beside(arena, image->core->path, module->path) : kernel_link(module),
        beside(arena, image->paths.executable, module->path),
        *root ? module->path : NULL,
    };
    enum match best = MISSING;
    for (size_t i = 0; i < COUNT_OF(candidates) && !module->elf; i++) {
        enum match match = try_file(module, candidates[i], i == 0);
        if (module->elf || match == DIFFERS)
            best = match;
    }
    /* A debug file lies beside where the file was, not beside the kernel's link to it. */
    if (image->live && module->found_path == candidates[1])
        module->found_path = candidates[0];
    return best;
}

/* The loaded segments have the code, the unwind tables and the exported symbols. */
static void rebuild_from_memory(struct image_module *module)
{
    struct image *image = module->image;
    Elf64_Ehdr header;
    Elf64_Phdr segments[PAGE / sizeof(Elf64_Phdr)];
    uint64_t size = 0;
    if (!image_read_own(image, module->range.start, sizeof header, &header) ||
        header.e_phnum > COUNT_OF(segments) ||
        !image_read_own(image, module->range.start + header.e_phoff,
                        header.e_phnum * sizeof *segments, segments))
        return;
    uint64_t limit = module->range.end - module->range.start;
    for (const Elf64_Phdr *each = segments; each < segments + header.e_phnum; each++) {
        if (each->p_type != PT_LOAD)
            continue;
        if (each->p_filesz > limit || each->p_offset > UINT32_MAX)
            return;
        size = larger(size, each->p_offset + each->p_filesz);
    }
    char *file = arena_alloc(&image->modules->arena, larger(size, sizeof header));
    for (const Elf64_Phdr *each = segments; each < segments + header.e_phnum; each++)
        if (each->p_type == PT_LOAD && !image_read_own(image, module->bias + each->p_vaddr,
                                                       each->p_filesz, file + each->p_offset))
            return;
    module->has_lost_symbols = header.e_shoff > size + STRIPPED_TAIL;
    header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
    memcpy(file, &header, sizeof header);
    module->elf = elf_memory(file, size);
}

/* The kernel's own module has no file, but is whole in memory. */
static void copy_vdso(struct image_module *module)
{
    struct image *image = module->image;
    Elf64_Ehdr header;
    if (!image_read_own(image, image->vdso, sizeof header, &header))
        return;
    uint64_t size = header.e_shoff + (uint64_t)header.e_shnum * header.e_shentsize;
    if (size > MAX_VDSO)
        return;
    char *file = arena_alloc(&image->modules->arena, size);
    if (image_read_own(image, image->vdso, size, file))
        module->elf = elf_memory(file, size);
}

static void search(struct image_module *module)
{
    struct image *image = module->image;
    struct modules *modules = image->modules;
    bool is_executable = module == modules->executable;
    bool is_given = is_executable && image->paths.executable;
    const char *path = is_given ? image->paths.executable : module->path;
    enum match match = is_given ? try_file(module, path, true) : find_file(module);
    if (!module->elf && image->live && !is_given) {
        rebuild_from_memory(module);
        if (module->elf)
            return;
    }
    const char *remedy = is_executable ? "name the right one with -e"
                                       : "give a copy of that machine's files with --sysroot";
    if (match == MISSING)
        PROBLEM(modules, "%s is missing; %s", path, remedy);
    else if (match == DIFFERS)
        PROBLEM(modules,
                "%s is not the build that ran (its build ID differs), so it is not used; %s", path,
                remedy);
    else if (match == UNCHECKED)
        PROBLEM(modules, "the build ID of %s could not be read, so that file is used unchecked",
                path);
    if (module->elf && !module->entry)
        module_read_layout(module, module->elf);
}

Elf *module_file(struct image_module *module)
{
    if (module->was_searched_for)
        return module->elf;
    module->was_searched_for = true;
    if (module->range.start == module->image->vdso)
        copy_vdso(module);
    else
        search(module);
    return module->elf;
}
