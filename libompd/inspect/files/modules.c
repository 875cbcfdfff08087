/* Tells the modules from the list of mappings, and hands them to libdwfl. libdwfl's own listing
 * goes by paths, so it takes a file that is loaded twice for one module, and it cannot be told
 * where a file has gone. */
#include "inspect/files/files.h"

#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>

static const char vdso_name[] = "linux-vdso.so.1";

bool module_read_layout(struct image_module *module, Elf *elf)
{
    GElf_Ehdr header;
    GElf_Phdr segment;
    bool is_first = true;
    if (!gelf_getehdr(elf, &header))
        return false;
    module->code = (struct range){UINT64_MAX, 0};
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD)
            continue;
        if (is_first)
            module->bias = module->range.start - (segment.p_vaddr - segment.p_offset);
        is_first = false;
        uint64_t start = module->bias + segment.p_vaddr, end = start + segment.p_memsz;
        module->range.end = larger(module->range.end, end);
        if (segment.p_flags & PF_X)
            module->code =
                (struct range){smaller(module->code.start, start), larger(module->code.end, end)};
    }
    module->entry = module->bias + header.e_entry;
    return !is_first;
}

/* False if the mapping is of some other kind of file. A core may lack the header, and then the
 * file itself is needed at once. */
static bool read_header(struct image_module *module, bool is_executable)
{
    union {
        Elf64_Ehdr header;
        char bytes[PAGE];
    } page;
    if (!image_read_own(module->image, module->range.start, PAGE, &page))
        return (is_executable || strstr(module->path, ".so")) && module->image->core;
    if (memcmp(page.bytes, ELFMAG, SELFMAG) != 0)
        return false;
    page.header.e_shoff = page.header.e_shnum = 0;
    Elf *elf = elf_memory(page.bytes, PAGE);
    module_read_layout(module, elf);
    elf_end(elf);
    return true;
}

static const char *without_deletion_mark(struct arena *arena, const char *path)
{
    static const char mark[] = " (deleted)";
    size_t length = strlen(path);
    if (length > strlen(mark) && strcmp(path + length - strlen(mark), mark) == 0)
        length -= strlen(mark);
    return arena_printf(arena, "%.*s", (int)length, path);
}

static bool holds(struct range range, uint64_t address)
{
    return address >= range.start && address < range.end;
}

static void add_module(struct image *image, struct range first_mapping, const char *path)
{
    struct modules *modules = image->modules;
    struct image_module module = {.range = first_mapping,
                                  .image = image,
                                  .path = without_deletion_mark(&modules->arena, path),
                                  .first_end = first_mapping.end};
    if (read_header(&module, holds(first_mapping, image->program_headers)))
        PUSH(&modules->arena, modules->list, module);
}

/* A module starts where the start of its file is mapped. lld and mold map that page again for the
 * segments that share it, within the addresses that the module's headers claim. */
static void group_mappings(struct image *image)
{
    struct modules *modules = image->modules;
    const char *last_path = NULL;
    for (size_t i = 0; i < image->mappings.count; i++) {
        const struct mapping *mapping = &image->mappings.items[i];
        if (!mapping->path)
            continue;
        size_t count = modules->list.count;
        if (last_path && strcmp(last_path, mapping->path) == 0) {
            struct image_module *last = &modules->list.items[count - 1];
            if (!last->entry)
                last->range.end = larger(last->range.end, mapping->range.end);
            if (holds(last->range, mapping->range.start))
                continue;
        }
        if (mapping->offset == 0)
            add_module(image, mapping->range, mapping->path);
        if (modules->list.count > count)
            last_path = mapping->path;
    }
}

static int give_file(Dwfl_Module *handle, void **data, const char *name, Dwarf_Addr base,
                     char **path, Elf **elf)
{
    (void)handle, (void)name, (void)base;
    struct image_module *module = *data;
    if (module_file(module)) {
        *path = module->found_path ? strdup(module->found_path) : NULL;
        *elf = elf_begin(-1, ELF_C_READ, module->elf);
    }
    return -1;
}

static void tell_libdwfl(struct image *image)
{
    struct modules *modules = image->modules;
    modules->debug_path = arena_printf(&modules->arena, ":.debug:%s/usr/lib/debug:/usr/lib/debug",
                                       modules_root(image));
    modules->callbacks = (Dwfl_Callbacks){.find_elf = give_file,
                                          .find_debuginfo = find_debug_file,
                                          .debuginfo_path = &modules->debug_path};
    modules->dwfl = allocated(dwfl_begin(&modules->callbacks));
    for (size_t i = 0; i < modules->list.count; i++) {
        struct image_module *module = &modules->list.items[i];
        void **data;
        module->handle = allocated(dwfl_report_module(modules->dwfl, module->path,
                                                      module->range.start, module->range.end));
        dwfl_module_info(module->handle, &data, NULL, NULL, NULL, NULL, NULL, NULL);
        *data = module;
    }
    dwfl_report_end(modules->dwfl, NULL, NULL);
}

void modules_list(struct image *image)
{
    struct modules *modules = allocated(calloc(1, sizeof *modules));
    image->modules = modules;
    group_mappings(image);
    if (image->vdso)
        add_module(image, (struct range){image->vdso, image->vdso + PAGE}, vdso_name);
    struct image_module *list = modules->list.items;
    size_t count = modules->list.count;
    if (count)
        qsort(list, count, sizeof *list, range_compare);
    modules->executable = module_holding(image, image->program_headers);
    if (!modules->executable)
        PROBLEM(modules, "the list of mapped files is lost or does not name the executable");
    image->stop.executable =
        modules->executable ? modules->executable->path : image->paths.executable;
    for (size_t i = 0; i < count; i++) {
        /* The user must hear of a wrong executable even if nothing of it is needed. */
        if (!list[i].entry || &list[i] == modules->executable)
            module_file(&list[i]);
        if (list[i].range.start == image->interpreter && holds(list[i].range, image->vdso))
            modules->loader_rest = (struct range){image->vdso + PAGE, list[i].range.end};
        /* A library that is mapped as plain data claims more addresses than it has. */
        if (i + 1 < count)
            list[i].range.end = smaller(list[i].range.end, list[i + 1].range.start);
    }
    tell_libdwfl(image);
}

void modules_close(struct image *image)
{
    struct modules *modules = image->modules;
    if (!modules)
        return;
    dwfl_end(modules->dwfl);
    for (size_t i = 0; i < modules->list.count; i++)
        elf_end(modules->list.items[i].elf);
    arena_clear(&modules->arena);
    free(modules);
    image->modules = NULL;
}

struct image_module *module_holding(const struct image *image, uint64_t address)
{
    if (holds(image->modules->loader_rest, address))
        address = image->interpreter;
    return HOLDING(image->modules->list, address);
}

Dwfl_Module *module_handle(struct image_module *module)
{
    return module && module_file(module) ? module->handle : NULL;
}

bool module_read(const struct image *image, uint64_t address, size_t *size, bool unchanged,
                 void *buffer)
{
    struct image_module *module = module_holding(image, address);
    Elf *elf = module ? module_file(module) : NULL;
    GElf_Phdr segment;
    for (int i = 0; elf && gelf_getphdr(elf, i, &segment); i++) {
        /* Whole pages are mapped, whatever the segment's own bounds. */
        bool is_writable = segment.p_flags & PF_W;
        uint64_t before = segment.p_vaddr % PAGE;
        uint64_t after = is_writable ? 0 : -(segment.p_vaddr + segment.p_filesz) % PAGE;
        uint64_t length = before + segment.p_filesz + after;
        uint64_t into = address - (module->bias + segment.p_vaddr - before);
        if (segment.p_type != PT_LOAD || into >= length)
            continue;
        size_t file_size;
        const char *file = elf_rawfile(elf, &file_size);
        uint64_t offset = segment.p_offset - before + into;
        if (offset >= file_size || (is_writable && !unchanged))
            return false;
        *size = smaller(*size, smaller(length - into, file_size - offset));
        memcpy(buffer, file + offset, *size);
        return true;
    }
    return false;
}

const char *module_build_id(struct image_module *module)
{
    const void *id;
    if (module->build_id || !module_file(module))
        return module->build_id;
    ssize_t size = dwelf_elf_gnu_build_id(module->elf, &id);
    if (size <= 0)
        return NULL;
    char *text = arena_alloc(&module->image->modules->arena, 2 * (size_t)size + 1);
    for (ssize_t i = 0; i < size; i++)
        sprintf(text + 2 * i, "%02x", ((const unsigned char *)id)[i]);
    module->build_id = text;
    return text;
}

bool module_describe(void *data, uint64_t address, ompdr_module_t *description)
{
    const struct image *image = data;
    struct image_module *module = module_holding(image, address);
    if (!module)
        return false;
    *description = (ompdr_module_t){.path = module->path,
                                    .base = module->range.start,
                                    .end = module->range.end,
                                    .bias = module->bias,
                                    .build_id = module_build_id(module),
                                    .is_executable = module == image->modules->executable};
    return true;
}
