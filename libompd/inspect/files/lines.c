/* Source lines and inlined calls, by libdw. */
#include "inspect/files/files.h"

#include <dwarf.h>

enum { MAX_INLINING = 256 };

static void add_unit(struct arena *arena, struct unit_list *units, Dwarf_Die *die, Dwarf_Die *split)
{
    struct unit *unit = NEW(arena, struct unit, 1);
    unit->arena = arena;
    unit->die = dwarf_tag(die) == DW_TAG_skeleton_unit && split->addr ? *split : *die;
    PUSH(arena, units->all, unit);
    Dwarf_Addr base, low, high;
    for (ptrdiff_t at = dwarf_ranges(die, 0, &base, &low, &high); at > 0;
         at = dwarf_ranges(die, at, &base, &low, &high))
        if (low)
            PUSH(arena, units->ranges, (struct unit_range){{low, high}, unit});
}

/* libdw's own search for a unit needs an index that Clang does not write. */
const struct unit_list *module_units(struct image_module *module)
{
    struct arena *arena = &module->image->modules->arena;
    if (module->units)
        return module->units;
    module->units = NEW(arena, struct unit_list, 1);
    Dwfl_Module *handle = module_handle(module);
    Dwarf *dwarf = handle ? dwfl_module_getdwarf(handle, &module->units->bias) : NULL;
    Dwarf_CU *next = NULL;
    Dwarf_Die die, split;
    while (dwarf && dwarf_get_units(dwarf, next, &next, NULL, NULL, &die, &split) == 0)
        add_unit(arena, module->units, &die, &split);
    return module->units;
}

/* Several units may claim a function of which the linker has kept one copy, that of the first. */
static struct unit *unit_holding(const struct unit_list *units, Dwarf_Addr address)
{
    for (size_t i = 0; i < units->ranges.count; i++) {
        const struct unit_range *each = &units->ranges.items[i];
        if (address >= each->range.start && address < each->range.end)
            return each->unit;
    }
    return NULL;
}

static ompdr_location_t location(struct unit *unit, const char *file, int line)
{
    Dwarf_Attribute attribute;
    const char *folder =
        dwarf_formstring(dwarf_attr_integrate(&unit->die, DW_AT_comp_dir, &attribute));
    if (file && *file != '/' && folder)
        file = arena_printf(unit->arena, "%s/%s", folder, file);
    return (ompdr_location_t){.file = file, .line = line};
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

static Dwarf_Die *noted_function(struct unit *unit, Dwarf_Addr address)
{
    for (size_t i = 0; i < unit->functions.count; i++)
        if (dwarf_haspc(&unit->functions.items[i], address) == 1)
            return &unit->functions.items[i];
    return NULL;
}

/* Most functions are at the top of their unit, which is far quicker to read than the whole. GCC
 * nests an outlined function in its origin, and that hides it from dwarf_getscopes. */
static Dwarf_Die *function_holding(struct unit *unit, Dwarf_Addr address)
{
    Dwarf_Die die;
    if (!unit->top_read)
        for (int status = dwarf_child(&unit->die, &die); status == 0;
             status = dwarf_siblingof(&die, &die))
            if (dwarf_tag(&die) == DW_TAG_subprogram)
                note_function(&die, unit);
    unit->top_read = true;
    Dwarf_Die *function = noted_function(unit, address);
    if (function || unit->functions_read)
        return function;
    unit->functions.count = 0;
    dwarf_getfuncs(&unit->die, note_function, unit, 0);
    unit->functions_read = true;
    return noted_function(unit, address);
}

Dwarf_Die *function_at(struct image_module *module, uint64_t address)
{
    const struct unit_list *units = module_units(module);
    struct unit *unit = unit_holding(units, address - units->bias);
    return unit ? function_holding(unit, address - units->bias) : NULL;
}

/* Outermost first. */
static size_t inlined_calls(struct unit *unit, Dwarf_Addr address, Dwarf_Die calls[MAX_INLINING])
{
    Dwarf_Die die, *function = function_holding(unit, address);
    int status = function ? dwarf_child(function, &die) : 1;
    size_t count = 0;
    while (status == 0 && count < MAX_INLINING) {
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

static const char *inlined_name(Dwarf_Die *call)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr_integrate(call, DW_AT_linkage_name, &attribute));
    if (!name)
        name = dwarf_diename(call);
    return name ? name : "??";
}

size_t lines_locate(void *image, uint64_t address, bool opening, const ompdr_location_t **locations)
{
    struct image_module *module = module_holding(image, address);
    if (!module)
        return 0;
    const struct unit_list *units = module_units(module);
    address -= units->bias;
    struct unit *unit = unit_holding(units, address);
    if (!unit)
        return 0;
    Dwarf_Die calls[MAX_INLINING];
    size_t count = opening ? 0 : inlined_calls(unit, address, calls);
    ompdr_location_t *found = NEW(unit->arena, ompdr_location_t, count + 1);
    found[0] = row_location(unit, opening ? first_row(unit, address)
                                          : dwarf_getsrc_die(&unit->die, address));
    for (size_t i = 0; i < count; i++) {
        Dwarf_Die *call = &calls[count - 1 - i];
        found[i].inlined = inlined_name(call);
        found[i + 1] = call_location(unit, call);
    }
    *locations = found;
    return count + 1;
}
