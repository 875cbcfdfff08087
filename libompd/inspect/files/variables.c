/* Names a part of a static variable from its type, as in "table.guards[2]". */
#include "inspect/files/files.h"

#include <dwarf.h>

enum { MAX_DEPTH = 32, MAX_DIMENSIONS = 15 };

struct variable {
    Dwarf_Die die;
    const char *scope; /* "mesh::", or empty */
    bool is_fortran;
};

/* The part of a variable that holds the object, narrowed step by step. */
struct part {
    struct arena *arena;
    bool is_fortran;
    const char *name;
    Dwarf_Die type;
    uint64_t offset; /* of the object */
};

static bool is_fortran(struct unit *unit)
{
    int language = dwarf_srclang(&unit->die);
    return language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 ||
           language == DW_LANG_Fortran95 || language == DW_LANG_Fortran03 ||
           language == DW_LANG_Fortran08;
}

/* Returns 0 unless the variable is static. */
static uint64_t address_of(Dwarf_Die *variable)
{
    Dwarf_Attribute location, indexed;
    Dwarf_Op *operations;
    size_t count;
    Dwarf_Addr address;
    if (!dwarf_attr(variable, DW_AT_location, &location) ||
        dwarf_getlocation(&location, &operations, &count) != 0 || count != 1)
        return 0;
    if (operations->atom == DW_OP_addr)
        return operations->number;
    bool is_indexed = operations->atom == DW_OP_addrx || operations->atom == DW_OP_GNU_addr_index;
    if (is_indexed && dwarf_getlocation_attr(&location, operations, &indexed) == 0 &&
        dwarf_formaddr(&indexed, &address) == 0)
        return address;
    return 0;
}

static void index_scope(struct image_module *module, struct unit *unit, Dwarf_Die *parent,
                        const char *scope, int depth)
{
    Dwarf_Die die;
    for (int status = dwarf_child(parent, &die); status == 0 && depth < MAX_DEPTH;
         status = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        uint64_t address = tag == DW_TAG_variable ? address_of(&die) : 0;
        if (address) {
            struct variable *variable = NEW(unit->arena, struct variable, 1);
            *variable = (struct variable){die, scope, is_fortran(unit)};
            *table_at(unit->arena, &module->variables, address + module->units->bias) = variable;
        } else if (tag == DW_TAG_namespace || tag == DW_TAG_module) {
            const char *name = dwarf_diename(&die);
            const char *inner = name ? arena_printf(unit->arena, "%s%s::", scope, name) : scope;
            index_scope(module, unit, &die, inner, depth + 1);
        } else if (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block) {
            index_scope(module, unit, &die, "", depth + 1);
        }
    }
}

/* The units whose code has been asked about are the likeliest, so the rest is seldom read. */
static struct variable *variable_at(struct image_module *module, uint64_t address)
{
    const struct unit_list *units = module_units(module);
    for (int pass = 0; pass < 2; pass++) {
        EACH (unit, units->all) {
            if (table_get(&module->variables, address))
                break;
            if (unit->variables_read || (pass == 0 && !unit->top_read))
                continue;
            unit->variables_read = true;
            index_scope(module, unit, &unit->die, "", 0);
        }
    }
    return table_get(&module->variables, address);
}

static bool type_of(Dwarf_Die *die, Dwarf_Die *type, Dwarf_Word *size)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), type) &&
           dwarf_peel_type(type, type) == 0 && dwarf_aggregate_size(type, size) == 0 && *size;
}

static int64_t number_or(Dwarf_Die *die, unsigned name, int64_t otherwise)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? (int64_t)value
                                                                           : otherwise;
}

static bool enter_element(struct part *part)
{
    uint64_t lowest[MAX_DIMENSIONS], length[MAX_DIMENSIONS];
    size_t count = 0;
    Dwarf_Die die, element;
    Dwarf_Word size;
    if (!type_of(&part->type, &element, &size))
        return false;
    for (int status = dwarf_child(&part->type, &die); status == 0 && count < MAX_DIMENSIONS;
         status = dwarf_siblingof(&die, &die), count++) {
        lowest[count] = number_or(&die, DW_AT_lower_bound, part->is_fortran);
        uint64_t by_bounds = (uint64_t)number_or(&die, DW_AT_upper_bound, -1) - lowest[count] + 1;
        length[count] = number_or(&die, DW_AT_count, (int64_t)by_bounds);
        if (!length[count])
            return false;
    }
    /* In Fortran the first index runs fastest, and in C the last. */
    const char *indices = "";
    uint64_t rest = part->offset / size;
    for (size_t i = 0; i < count; i++) {
        size_t dimension = part->is_fortran ? i : count - 1 - i;
        long index = (long)(lowest[dimension] + rest % length[dimension]);
        rest /= length[dimension];
        if (part->is_fortran)
            indices = arena_printf(part->arena, "%s%s%ld", indices, i ? "," : "", index);
        else
            indices = arena_printf(part->arena, "[%ld]%s", index, indices);
    }
    part->name =
        arena_printf(part->arena, part->is_fortran ? "%s(%s)" : "%s%s", part->name, indices);
    part->type = element;
    part->offset %= size;
    return true;
}

static bool enter_member(struct part *part)
{
    Dwarf_Die die, type;
    Dwarf_Word size;
    for (int status = dwarf_child(&part->type, &die); status == 0;
         status = dwarf_siblingof(&die, &die)) {
        int64_t start = number_or(&die, DW_AT_data_member_location, -1);
        if (start < 0 || !type_of(&die, &type, &size) || part->offset - (uint64_t)start >= size)
            continue;
        /* Base classes have no name, and those with an underscore are a library's own. */
        const char *name = dwarf_diename(&die);
        if (name && *name != '_')
            part->name =
                arena_printf(part->arena, "%s%c%s", part->name, part->is_fortran ? '%' : '.', name);
        else if (name && part->offset == 0 && dwarf_tag(&type) != DW_TAG_array_type)
            return false;
        part->type = type;
        part->offset -= (uint64_t)start;
        return true;
    }
    return false;
}

/* False once the part is the object itself, or cannot be narrowed. */
static bool narrow(struct part *part, size_t object_size)
{
    Dwarf_Word size;
    if (dwarf_aggregate_size(&part->type, &size) != 0 || size <= object_size)
        return false;
    if (dwarf_tag(&part->type) != DW_TAG_array_type)
        return enter_member(part);
    /* A lock is often an array of bytes inside. */
    Dwarf_Die element;
    return type_of(&part->type, &element, &size) && size > 1 && enter_element(part);
}

const char *variables_name(void *image, uint64_t address, size_t size)
{
    uint64_t start;
    if (!symbols_name(image, address, &start))
        return NULL;
    struct image_module *module = module_holding(image, address);
    struct variable *variable = variable_at(module, start);
    const char *name = variable ? dwarf_diename(&variable->die) : NULL;
    struct part part = {.arena = &module->image->modules->arena, .offset = address - start};
    Dwarf_Word whole_size;
    if (!name || !type_of(&variable->die, &part.type, &whole_size) || part.offset >= whole_size)
        return NULL;
    part.is_fortran = variable->is_fortran;
    part.name = arena_printf(part.arena, "%s%s", variable->scope, name);
    for (int depth = 0; depth < MAX_DEPTH && narrow(&part, size);)
        depth++;
    return part.offset == 0 ? part.name : NULL;
}
