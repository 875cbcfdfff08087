/* Separate debug files, and why debug information that exists may not be readable. */
#include "inspect/files/files.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <gelf.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { COMPRESSED_WITH_ZSTD = 2 }; /* ELFCOMPRESS_ZSTD, which older headers lack */

/* No report shows the lines of the C library or of a runtime, and their debug files are large. */
bool module_needs_lines(const struct image_module *module)
{
    static const char *const patterns[] = {"*/libc.so*",  "*/libc-2*",  "*/libpthread*",
                                           "*/ld-linux*", "*/ld-2*",    "*/libomp.so*",
                                           "*/libgomp*",  "linux-vdso*"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], module->path, 0) == 0)
            return false;
    return true;
}

/* Whether a file of that name is in one of the usual places for the module at `path`. */
static bool has_linked_file(struct image_module *module, const char *path, const char *link)
{
    struct arena *arena = &module->image->modules->arena;
    const char *folder = folder_of(arena, path), *own_folder = folder_of(arena, module->path);
    const char *const places[] = {
        folder,
        arena_printf(arena, "%s.debug/", folder),
        arena_printf(arena, "%s/usr/lib/debug%s", modules_root(module->image), own_folder),
        arena_printf(arena, "/usr/lib/debug%s", own_folder),
        "/usr/lib/debug/",
    };
    if (!link)
        link = arena_printf(arena, "%s.debug", basename(path));
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (access(arena_printf(arena, "%s%s", places[i], link), F_OK) == 0)
            return true;
    return false;
}

/* When libdwfl's standard search fails, it loads a client for debuginfod, and that takes longer
 * than the rest of a look. So it is only called if there is a file to check. */
int find_debug_file(Dwfl_Module *handle, void **data, const char *name, Dwarf_Addr base,
                    const char *path, const char *link, GElf_Word checksum, char **found)
{
    struct image_module *module = *data;
    if (!module_needs_lines(module))
        return -1;
    bool is_for_dwz = link && !checksum; /* which keeps what several debug files share */
    const char *fetched = debuginfod_fetched_path(module, is_for_dwz);
    if (fetched) {
        *found = strdup(fetched);
        return open(fetched, O_RDONLY | O_CLOEXEC);
    }
    int file = dwfl_build_id_find_debuginfo(handle, data, name, base, path, link, checksum, found);
    if (file >= 0 || !path)
        return file;
    char real[PATH_MAX];
    bool may_be_link = module == module->image->modules->executable;
    if (is_for_dwz || has_linked_file(module, path, link) ||
        (may_be_link && realpath(path, real) && has_linked_file(module, real, link)))
        return dwfl_standard_find_debuginfo(handle, data, name, base, path, link, checksum, found);
    return -1;
}

static bool has_zstd_section(Elf *elf)
{
    GElf_Chdr header;
    for (Elf_Scn *section = elf_nextscn(elf, NULL); section; section = elf_nextscn(elf, section))
        if (gelf_getchdr(section, &header) && header.ch_type == COMPRESSED_WITH_ZSTD)
            return true;
    return false;
}

static bool debug_file_has_zstd_section(const char *path)
{
    int file = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0)
        return false;
    Elf *elf = elf_begin(file, ELF_C_READ_MMAP, NULL);
    bool has_one = has_zstd_section(elf);
    elf_end(elf);
    close(file);
    return has_one;
}

static void explain(struct modules *modules, struct image_module *module)
{
    const char *debug_path = NULL;
    dwfl_module_info(module->handle, NULL, NULL, NULL, NULL, NULL, NULL, &debug_path);
    bool has_zstd = has_zstd_section(module->elf) || debug_file_has_zstd_section(debug_path);
    if ((!module->has_lost_symbols && !has_zstd) || module_units(module)->ranges.count)
        return;
    if (module->has_lost_symbols)
        PROBLEM(modules,
                "%s has been deleted or replaced, so only its exported names are known; run as "
                "root, or give a copy of the build that runs with --sysroot",
                module->path);
    else
        PROBLEM(modules,
                "the debug information of %s is compressed with zstd, which this libdw (%s) cannot "
                "read, so lines are missing; run `objcopy --decompress-debug-sections` on it",
                debug_path ? debug_path : module->path, dwfl_version(modules->dwfl));
}

void modules_explain_missing_lines(struct image *image)
{
    struct modules *modules = image->modules;
    for (size_t i = 0; i < modules->list.count; i++) {
        struct image_module *module = &modules->list.items[i];
        if (module->is_on_a_stack && module->elf && module_needs_lines(module))
            explain(modules, module);
    }
}
