/* Separate debug files, and why debug information that exists may not be readable. */
#include "inspect/files/files.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <gelf.h>
#include <unistd.h>

enum { COMPRESSED_WITH_ZSTD = 2 }; /* ELFCOMPRESS_ZSTD, which older headers lack */

/* No report shows the lines of the C library or of a runtime, and their debug files are large. */
static bool needs_no_lines(const char *path)
{
    static const char *const patterns[] = {"*/libc.so*",  "*/libc-2*",  "*/libpthread*",
                                           "*/ld-linux*", "*/ld-2*",    "*/libomp.so*",
                                           "*/libgomp*",  "linux-vdso*"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], path, 0) == 0)
            return true;
    return false;
}

int find_debug_file(Dwfl_Module *handle, void **data, const char *name, Dwarf_Addr base,
                    const char *path, const char *link, GElf_Word checksum, char **found)
{
    if (needs_no_lines(name))
        return -1;
    return dwfl_standard_find_debuginfo(handle, data, name, base, path, link, checksum, found);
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
    if (module->has_lost_symbols)
        PROBLEM(modules,
                "%s has been deleted or replaced, so only its exported names are known; run as "
                "root, or give a copy of the build that runs with --sysroot",
                module->path);
    else if (has_zstd_section(module->elf) || debug_file_has_zstd_section(debug_path))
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
        if (module->is_on_a_stack && module->elf && !needs_no_lines(module->path) &&
            !module_units(module)->ranges.count)
            explain(modules, module);
    }
}
