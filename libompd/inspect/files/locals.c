/* Lists the variables that are in scope in a frame, with the values of the scalar ones. */
#include "inspect/files/locals.h"

#include "inspect/stack/stack.h"

#include <dwarf.h>

enum { MAX_NESTING = 512 };

struct listing {
    struct frame_context context;
    VECTOR(ompdr_local_t) locals;
};

/* Moves to the type of a variable or a reference, behind any typedefs and qualifiers. */
static bool follow_type(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), die) &&
           dwarf_peel_type(die, die) == 0;
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number);
    return number;
}

static ompdr_scalar_t scalar_kind(Dwarf_Die *type)
{
    if (dwarf_tag(type) == DW_TAG_pointer_type)
        return ompdr_scalar_pointer;
    if (dwarf_tag(type) == DW_TAG_enumeration_type && !follow_type(type))
        return ompdr_not_scalar;
    switch (number_of(type, DW_AT_encoding)) {
    case DW_ATE_signed:
    case DW_ATE_signed_char:
        return ompdr_scalar_signed;
    case DW_ATE_unsigned:
    case DW_ATE_unsigned_char:
        return ompdr_scalar_unsigned;
    case DW_ATE_boolean:
        return ompdr_scalar_boolean;
    case DW_ATE_float:
        return ompdr_scalar_real;
    default:
        return ompdr_not_scalar;
    }
}

static struct storage storage_of(const struct frame_context *context, Dwarf_Die *variable)
{
    Dwarf_Attribute attribute;
    if (dwarf_attr(variable, DW_AT_location, &attribute))
        return locate_storage(context, &attribute);
    if (!dwarf_attr(variable, DW_AT_const_value, &attribute))
        return (struct storage){0};
    /* Only this form has a sign. Compilers use the others for values that need none. */
    struct storage storage = {.is_value = true, .place = ompdr_place_constant};
    if (dwarf_whatform(&attribute) == DW_FORM_sdata)
        storage.is_known = dwarf_formsdata(&attribute, (Dwarf_Sword *)&storage.word) == 0;
    else
        storage.is_known = dwarf_formudata(&attribute, &storage.word) == 0;
    return storage;
}

static void find_last_register(const struct frame_context *context, Dwarf_Die *variable,
                               ompdr_local_t *local)
{
    Dwarf_Attribute attribute;
    Dwarf_Addr base, low, high;
    Dwarf_Op *operations;
    size_t count;
    ptrdiff_t at = 0;
    if (!dwarf_attr(variable, DW_AT_location, &attribute))
        return;
    do {
        at = dwarf_getlocations(&attribute, at, &base, &low, &high, &operations, &count);
        bool is_register = at > 0 && count == 1 && operations->atom >= DW_OP_reg0 &&
                           operations->atom <= DW_OP_reg31;
        if (is_register && low < high && high <= context->address &&
            high + context->bias > local->left_register_at) {
            local->left_register_at = high + context->bias;
            local->last_register = operations->atom - DW_OP_reg0;
        }
    } while (at > 0);
}

static void read_value(const struct frame_context *context, Dwarf_Die *variable,
                       ompdr_local_t *local)
{
    struct storage storage = storage_of(context, variable);
    Dwarf_Die type = *variable;
    Dwarf_Word size;
    local->place = storage.place;
    local->moves = storage.moves;
    if (!follow_type(&type))
        return;
    int tag = dwarf_tag(&type);
    if (tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type) {
        if (storage.is_known && !storage.is_value)
            storage.is_known =
                image_read(context->image, storage.word, sizeof storage.word, &storage.word);
        storage.is_value = false;
        if (!follow_type(&type))
            return;
    }
    if (storage.is_known && !storage.is_value)
        local->address = storage.word;
    ompdr_scalar_t kind = scalar_kind(&type);
    if (!kind || dwarf_aggregate_size(&type, &size) != 0 || size > sizeof local->bits)
        return;
    local->kind = kind;
    local->size = size;
    if (local->address) {
        local->is_known = image_read(context->image, local->address, size, &local->bits);
    } else if (storage.is_known && storage.is_value) {
        local->is_known = true;
        local->bits = storage.word;
        local->registers = storage.registers;
    } else {
        find_last_register(context, variable, local);
    }
}

/* Adds the variables of a function or a block, and then those of the block within it that holds
 * the frame's instruction. */
static void list_scope(struct listing *listing, Dwarf_Die *scope, int call, int block, int nesting)
{
    Dwarf_Die die, inner = {0};
    for (int status = dwarf_child(scope, &die); status == 0; status = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        bool is_scope = tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine;
        if (is_scope && !inner.addr && dwarf_haspc(&die, listing->context.address) == 1)
            inner = die;
        if ((tag != DW_TAG_variable && tag != DW_TAG_formal_parameter) || !dwarf_diename(&die))
            continue;
        ompdr_local_t local = {.name = dwarf_diename(&die),
                               .call = call,
                               .block = block,
                               .line = (int)number_of(&die, DW_AT_decl_line),
                               .is_argument = tag == DW_TAG_formal_parameter};
        read_value(&listing->context, &die, &local);
        PUSH(&listing->context.image->now.arena, listing->locals, local);
    }
    if (!inner.addr || nesting == MAX_NESTING)
        return;
    if (dwarf_tag(&inner) == DW_TAG_inlined_subroutine)
        list_scope(listing, &inner, call + 1, 0, nesting + 1);
    else
        list_scope(listing, &inner, call, block + 1, nesting + 1);
}

static void read_registers(struct frame_context *context, int lwp, size_t index)
{
    const struct image_thread *thread = image_thread(context->image, lwp);
    const ompdr_frame_t *frame = &thread->frames.items[index];
    uint64_t value;
    for (int number = 0; number < CPU_REGISTERS; number++)
        if (unwind_register(context->image, lwp, index, number, &value))
            register_set(&context->registers, number, value);
    register_set(&context->registers, context->image->cpu->stack_pointer, frame->sp);
    if (index + 1 < thread->frames.count && !frame[1].inferred)
        context->caller_sp = frame[1].sp;
}

size_t locals_list(void *image, int lwp, size_t index, const ompdr_local_t **locals)
{
    const ompdr_frame_t *frame = &image_thread(image, lwp)->frames.items[index];
    uint64_t address = frame->pc - !frame->interrupted;
    struct image_module *module = module_holding(image, address);
    Dwarf_Die *function = module ? function_at(module, address) : NULL;
    if (!function)
        return 0;
    uint64_t bias = module_units(module)->bias;
    struct listing listing = {.context = {.image = image, .bias = bias, .address = address - bias}};
    read_registers(&listing.context, lwp, index);
    Dwarf_Attribute attribute;
    if (dwarf_attr(function, DW_AT_frame_base, &attribute))
        listing.context.frame_base = locate_storage(&listing.context, &attribute).word;
    list_scope(&listing, function, 0, 0, 0);
    *locals = listing.locals.items;
    return listing.locals.count;
}
