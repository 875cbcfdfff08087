/* Symbols and source lines, by libdw. */
#include "inspect/image.h"

#include <dwarf.h>
#include <string.h>

enum { MAX_INLINING = 256 };

struct unit {
    struct arena *arena;
    Dwarf_Die die;
    bool functions_read;
    VECTOR(Dwarf_Die) functions;
};

static bool lookup_in(const struct image_module *module, const char *name, uint64_t *address)
{
    for (int i = 1, count = module->module ? dwfl_module_getsymtab(module->module) : 0; i < count;
         i++) {
        GElf_Sym symbol;
        GElf_Word section;
        const char *found =
            dwfl_module_getsym_info(module->module, i, &symbol, address, &section, NULL, NULL);
        if (found && section != SHN_UNDEF && strcmp(found, name) == 0)
            return true;
    }
    return false;
}

/* The library reads exported names by itself. It asks only for the loader's, for those of a static
 * link, and before glibc 2.33 for libpthread's. */
bool symbols_lookup(void *data, int lwp, const char *name, uint64_t *address)
{
    (void)lwp;
    const struct image *image = data;
    EACH (module, image->modules)
        if ((module->start == image->interpreter || strstr(module->path, "/libpthread")) &&
            lookup_in(module, name, address))
            return true;
    return image->executable && lookup_in(image->executable, name, address);
}

const char *symbols_name(void *data, uint64_t address, uint64_t *start)
{
    const struct image_module *module = module_holding(data, address);
    GElf_Off offset;
    GElf_Sym symbol;
    const char *name =
        module && module->module
            ? dwfl_module_addrinfo(module->module, address, &offset, &symbol, NULL, NULL, NULL)
            : NULL;
    if (!name || (offset && symbol.st_size == 0))
        return NULL;
    *start = address - offset;
    return name;
}

/* libdw's own search needs an index that Clang does not write. */
static struct unit *unit_holding(struct image *image, struct image_module *module, Dwarf *dwarf,
                                 Dwarf_Addr address)
{
    Dwarf_CU *next = NULL;
    for (Dwarf_Die die, split; !module->units_read && dwarf_get_units(dwarf, next, &next, NULL,
                                                                      NULL, &die, &split) == 0;) {
        struct unit *unit = NEW(&image->arena, struct unit, 1);
        *unit = (struct unit){.arena = &image->arena,
                              .die = dwarf_tag(&die) == DW_TAG_skeleton_unit && split.addr ? split
                                                                                           : die};
        Dwarf_Addr base, low, high;
        for (ptrdiff_t at = 0; (at = dwarf_ranges(&die, at, &base, &low, &high)) > 0;)
            if (low)
                PUSH(&image->arena, module->units, (struct unit_range){low, high, unit});
    }
    module->units_read = true;
    for (const struct unit_range *range = module->units.items;
         range < module->units.items + module->units.count; range++)
        if (address >= range->low && address < range->high)
            return range->unit;
    return NULL;
}

static ompdr_location_t location(struct unit *unit, const char *file, int line)
{
    Dwarf_Attribute attribute;
    const char *folder =
        dwarf_formstring(dwarf_attr_integrate(&unit->die, DW_AT_comp_dir, &attribute));
    return (ompdr_location_t){
        NULL,
        file && *file != '/' && folder ? arena_printf(unit->arena, "%s/%s", folder, file) : file,
        line};
}

static ompdr_location_t row_location(struct unit *unit, Dwarf_Line *row)
{
    int line = 0;
    dwarf_lineno(row, &line);
    return location(unit, dwarf_linesrc(row, NULL, NULL), line);
}

/* Code that was inlined at a function's very start has further rows at the same address, and GCC
 * may leave one there from the function before. */
static Dwarf_Line *first_row(struct unit *unit, Dwarf_Addr address)
{
    Dwarf_Lines *rows;
    size_t count = 0;
    dwarf_getsrclines(&unit->die, &rows, &count);
    for (size_t i = 0; i < count; i++) {
        Dwarf_Line *row = dwarf_onesrcline(rows, i);
        Dwarf_Addr at;
        bool ends, is_statement;
        if (dwarf_lineaddr(row, &at) == 0 && at == address &&
            dwarf_lineendsequence(row, &ends) == 0 && !ends &&
            dwarf_linebeginstatement(row, &is_statement) == 0 && is_statement)
            return row;
    }
    return NULL;
}

static int note_function(Dwarf_Die *function, void *data)
{
    struct unit *unit = data;
    if (dwarf_hasattr(function, DW_AT_low_pc) || dwarf_hasattr(function, DW_AT_ranges))
        PUSH(unit->arena, unit->functions, *function);
    return DWARF_CB_OK;
}

/* Outermost first. GCC nests an outlined function in its origin, which hides it from
 * dwarf_getscopes. */
static size_t inlined_calls(struct unit *unit, Dwarf_Addr address, Dwarf_Die calls[MAX_INLINING])
{
    if (!unit->functions_read)
        dwarf_getfuncs(&unit->die, note_function, unit, 0);
    unit->functions_read = true;
    Dwarf_Die *function = unit->functions.items, *end = function + unit->functions.count, die;
    while (function < end && dwarf_haspc(function, address) != 1)
        function++;
    size_t count = 0;
    for (int status = function < end ? dwarf_child(function, &die) : 1;
         status == 0 && count < MAX_INLINING;) {
        bool holds = dwarf_haspc(&die, address) == 1;
        if (holds && dwarf_tag(&die) == DW_TAG_inlined_subroutine)
            calls[count++] = die;
        status = holds ? dwarf_child(&die, &die) : dwarf_siblingof(&die, &die);
    }
    return count;
}

static ompdr_location_t call_location(struct unit *unit, Dwarf_Die *call)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file = 0, line = 0;
    Dwarf_Files *files = NULL;
    dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file);
    dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line);
    dwarf_getsrcfiles(&unit->die, &files, NULL);
    return location(unit, dwarf_filesrc(files, file, NULL, NULL), (int)line);
}

size_t symbols_locate(void *data, uint64_t address, bool opening,
                      const ompdr_location_t **locations)
{
    struct image *image = data;
    struct image_module *module = module_holding(image, address);
    Dwarf_Addr bias = 0;
    Dwarf *dwarf = module && module->module ? dwfl_module_getdwarf(module->module, &bias) : NULL;
    struct unit *unit = dwarf ? unit_holding(image, module, dwarf, address - bias) : NULL;
    if (!unit)
        return 0;
    Dwarf_Die calls[MAX_INLINING];
    size_t count = opening ? 0 : inlined_calls(unit, address - bias, calls);
    ompdr_location_t *found = NEW(&image->arena, ompdr_location_t, count + 1);
    found[0] = row_location(unit, opening ? first_row(unit, address - bias)
                                          : dwarf_getsrc_die(&unit->die, address - bias));
    for (size_t i = 0; i < count; i++) {
        Dwarf_Die *call = &calls[count - 1 - i];
        Dwarf_Attribute attribute;
        const char *name =
            dwarf_formstring(dwarf_attr_integrate(call, DW_AT_linkage_name, &attribute));
        found[i].inlined = name ? name : dwarf_diename(call) ? dwarf_diename(call) : "??";
        found[i + 1] = call_location(unit, call);
    }
    *locations = found;
    return count + 1;
}
