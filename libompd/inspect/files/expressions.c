/* Evaluates the DWARF expression that says where a variable or a saved register is. libdw only
 * parses these. An operation that is not listed here leaves the value unknown. */
#include "inspect/files/locals.h"

#include <dwarf.h>

enum { STACK_CAPACITY = 32 };

struct machine {
    const struct frame_context *context;
    uint64_t stack[STACK_CAPACITY];
    size_t depth;
    uint32_t registers_read;
    bool has_loaded, has_used_frame;
};

static bool push(struct machine *machine, uint64_t value)
{
    if (machine->depth == STACK_CAPACITY)
        return false;
    machine->stack[machine->depth++] = value;
    return true;
}

static bool pop(struct machine *machine, uint64_t *value)
{
    if (!machine->depth)
        return false;
    *value = machine->stack[--machine->depth];
    return true;
}

static bool push_register(struct machine *machine, uint64_t number, uint64_t offset)
{
    const struct registers *registers = &machine->context->registers;
    /* DWARF numbers the pc right after the general registers. The linker's stubs refer to it. */
    if (number == (uint64_t)machine->context->image->cpu->register_count)
        return push(machine, registers->pc + offset);
    if (number >= CPU_REGISTERS || !register_is_known(registers, (int)number))
        return false;
    machine->registers_read |= 1U << number;
    return push(machine, registers->values[number] + offset);
}

static bool pick(struct machine *machine, uint64_t distance)
{
    return distance < machine->depth &&
           push(machine, machine->stack[machine->depth - 1 - distance]);
}

static bool load(struct machine *machine, uint64_t size)
{
    uint64_t address, value = 0;
    machine->has_loaded = true;
    return size <= sizeof value && pop(machine, &address) &&
           image_read(machine->context->image, address, size, &value) && push(machine, value);
}

static bool combine(struct machine *machine, unsigned operation)
{
    uint64_t left, right;
    if (!pop(machine, &right) || !pop(machine, &left))
        return false;
    switch (operation) {
    case DW_OP_plus:
        return push(machine, left + right);
    case DW_OP_minus:
        return push(machine, left - right);
    case DW_OP_mul:
        return push(machine, left * right);
    case DW_OP_div:
        return (int64_t)right > 0 && push(machine, (uint64_t)((int64_t)left / (int64_t)right));
    case DW_OP_and:
        return push(machine, left & right);
    case DW_OP_or:
        return push(machine, left | right);
    case DW_OP_xor:
        return push(machine, left ^ right);
    case DW_OP_shl:
        return right < 64 && push(machine, left << right);
    case DW_OP_shr:
        return right < 64 && push(machine, left >> right);
    case DW_OP_shra:
        return right < 64 && push(machine, (uint64_t)((int64_t)left >> right));
    case DW_OP_ge:
        return push(machine, (int64_t)left >= (int64_t)right);
    case DW_OP_swap:
        return push(machine, right) && push(machine, left);
    default:
        return false;
    }
}

static bool execute(struct machine *machine, const Dwarf_Op *operation)
{
    const struct frame_context *context = machine->context;
    unsigned atom = operation->atom;
    uint64_t top;
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
        return push(machine, atom - DW_OP_lit0);
    if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
        return push(machine, operation->number);
    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
        return push_register(machine, atom - DW_OP_breg0, operation->number);
    switch (atom) {
    case DW_OP_addr:
        return push(machine, operation->number + context->bias);
    case DW_OP_bregx:
        return push_register(machine, operation->number, operation->number2);
    case DW_OP_fbreg:
        machine->has_used_frame = true;
        return context->frame_base && push(machine, context->frame_base + operation->number);
    case DW_OP_call_frame_cfa:
        return context->caller_sp && push(machine, context->caller_sp);
    case DW_OP_deref:
        return load(machine, sizeof top);
    case DW_OP_deref_size:
        return load(machine, operation->number);
    case DW_OP_dup:
        return pick(machine, 0);
    case DW_OP_over:
        return pick(machine, 1);
    case DW_OP_drop:
        return pop(machine, &top);
    case DW_OP_plus_uconst:
        return pop(machine, &top) && push(machine, top + operation->number);
    case DW_OP_neg:
        return pop(machine, &top) && push(machine, -top);
    case DW_OP_not:
        return pop(machine, &top) && push(machine, ~top);
    default:
        return combine(machine, atom);
    }
}

/* Whether the operation names a register that holds the value. */
static bool names_register(const Dwarf_Op *operation, uint64_t *number)
{
    unsigned atom = operation->atom;
    *number = atom == DW_OP_regx ? operation->number : atom - DW_OP_reg0;
    return atom == DW_OP_regx || (atom >= DW_OP_reg0 && atom <= DW_OP_reg31);
}

struct storage evaluate_expression(const struct frame_context *context, const Dwarf_Op *operations,
                                   size_t count)
{
    struct machine machine = {.context = context};
    struct storage storage = {0};
    if (!count)
        return storage;
    uint64_t number;
    bool is_register = count == 1 && names_register(operations, &number);
    storage.is_value = is_register || operations[count - 1].atom == DW_OP_stack_value;
    if (is_register && !push_register(&machine, number, 0))
        return storage;
    for (size_t i = 0; i < count - storage.is_value; i++)
        if (!execute(&machine, &operations[i]))
            return storage;
    storage.is_known = pop(&machine, &storage.word);
    bool has_input = machine.registers_read || machine.has_used_frame || machine.has_loaded;
    if (storage.is_value && !is_register)
        storage.place = has_input ? ompdr_place_computed : ompdr_place_constant;
    storage.registers = machine.has_loaded ? 0 : machine.registers_read;
    return storage;
}

struct storage locate_storage(const struct frame_context *context, Dwarf_Attribute *attribute)
{
    Dwarf_Op *operations;
    size_t count;
    if (dwarf_getlocation_addr(attribute, context->address, &operations, &count, 1) != 1)
        return (struct storage){0};
    struct storage storage = evaluate_expression(context, operations, count);
    /* This call takes only a place that holds everywhere. */
    storage.moves = dwarf_getlocation(attribute, &operations, &count) != 0;
    return storage;
}
