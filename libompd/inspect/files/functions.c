/* Where the functions begin in a static executable that has no symbols. No loader leads to an index
 * of its unwind table, but the table itself has an entry for each function. */
#include "inspect/files/files.h"

#include <stdlib.h>
#include <string.h>

/* Null unless the executable is static. */
static Elf_Scn *static_unwind_table(Elf *elf, GElf_Shdr *header)
{
    Elf_Scn *found = NULL;
    size_t names;
    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *section = elf_nextscn(elf, NULL); section; section = elf_nextscn(elf, section)) {
        const char *name =
            gelf_getshdr(section, header) ? elf_strptr(elf, names, header->sh_name) : NULL;
        if (!name || strcmp(name, ".interp") == 0)
            return NULL;
        if (strcmp(name, ".eh_frame") == 0)
            found = section;
    }
    return gelf_getshdr(found, header) ? found : NULL;
}

static void read_functions(struct image_module *module, Elf *elf)
{
    GElf_Shdr header;
    Dwarf_CFI_Entry entry;
    Elf_Data *table = elf_getdata(static_unwind_table(elf, &header), NULL);
    const unsigned char *identity = (const unsigned char *)elf_getident(elf, NULL);
    for (Dwarf_Off offset = 0;
         table && dwarf_next_cfi(identity, table, true, offset, &offset, &entry) == 0;) {
        /* An entry opens with the distance to its function, and that function's size. */
        int32_t words[2];
        if (dwarf_cfi_cie_p(&entry) || entry.fde.start + sizeof words > entry.fde.end)
            continue;
        memcpy(words, entry.fde.start, sizeof words);
        uint64_t start = module->bias + header.sh_addr + (uint64_t)(int64_t)words[0] +
                         (uint64_t)(entry.fde.start - (const uint8_t *)table->d_buf);
        struct nameless_function function = {{start, start + (uint32_t)words[1]}};
        PUSH(&module->image->modules->arena, module->functions, function);
    }
    if (module->functions.count)
        qsort(module->functions.items, module->functions.count, sizeof(struct nameless_function),
              range_compare);
}

uint64_t nameless_function_start(struct image_module *module, uint64_t address)
{
    if (!module->functions_read && module == module->image->modules->executable &&
        module_file(module))
        read_functions(module, module_file(module));
    module->functions_read = true;
    const struct nameless_function *function = HOLDING(module->functions, address);
    return function ? function->range.start : 0;
}
