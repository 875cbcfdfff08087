/* Unwind tables. libdw reads them. Its own unwinder would guess where there is no table, and before
 * 0.188 it does not tell a caller's registers. */
#include "inspect/files/locals.h"
#include "inspect/stack/stack.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

static Dwarf_Frame *find_row(Dwarf_CFI *table, Dwarf_Addr address)
{
    Dwarf_Frame *row;
    return table && dwarf_cfi_addrframe(table, address, &row) == 0 ? row : NULL;
}

static struct expression keep(struct arena *arena, const Dwarf_Op *operations, size_t count)
{
    Dwarf_Op *copy = NEW(arena, Dwarf_Op, count);
    memcpy(copy, operations, count * sizeof *copy);
    return (struct expression){copy, count};
}

static void read_register_rule(struct arena *arena, Dwarf_Frame *row, int number,
                               struct unwind_rule *rule)
{
    Dwarf_Op space[3], *operations;
    size_t count;
    if (dwarf_frame_register(row, number, space, &operations, &count) != 0)
        return;
    if (count)
        PUSH(arena, rule->saved, (struct saved_register){number, keep(arena, operations, count)});
    bool is_undefined = count == 0 && operations;
    if (number == rule->return_column)
        rule->is_outermost = is_undefined;
}

static void read_rule(struct image *image, Dwarf_Frame *row, struct unwind_rule *rule)
{
    const struct cpu *cpu = image->cpu;
    struct arena *arena = &image->modules->arena;
    rule->exists = true;
    rule->return_column =
        dwarf_frame_info(row, &rule->range.start, &rule->range.end, &rule->is_signal_return);
    for (int number = 0; number < cpu->register_count; number++)
        read_register_rule(arena, row, number, rule);
    if (rule->return_column >= cpu->register_count)
        read_register_rule(arena, row, rule->return_column, rule);
    Dwarf_Op *operations;
    size_t count;
    if (dwarf_frame_cfa(row, &operations, &count) != 0 || !count)
        return;
    rule->frame = keep(arena, operations, count);
    if (count != 1 || operations->atom != DW_OP_bregx)
        return;
    rule->base = (int)operations->number;
    uint64_t pushed_by_call = cpu->link_register == CPU_NONE ? sizeof(uint64_t) : 0;
    rule->is_as_on_entry =
        rule->base == cpu->stack_pointer && operations->number2 == pushed_by_call;
}

const struct unwind_rule *rule_at(struct image *image, uint64_t address)
{
    struct modules *modules = image->modules;
    struct unwind_rule *rule = table_get(&modules->unwind_rules, address);
    if (rule)
        return rule;
    rule = NEW(&modules->arena, struct unwind_rule, 1);
    rule->base = CPU_NONE;
    *table_at(&modules->arena, &modules->unwind_rules, address) = rule;
    Dwfl_Module *handle = module_handle(module_holding(image, address));
    if (!handle)
        return rule;
    Dwarf_Addr bias = 0;
    Dwarf_CFI *table = dwfl_module_eh_cfi(handle, &bias);
    Dwarf_Frame *row = find_row(table, address - bias);
    if (!row) {
        table = dwfl_module_dwarf_cfi(handle, &bias);
        row = find_row(table, address - bias);
    }
    if (row) {
        read_rule(image, row, rule);
        rule->bias = bias;
        rule->range = (struct range){rule->range.start + bias, rule->range.end + bias};
    }
    free(row);
    return rule;
}

static bool read_saved(const struct frame_context *context, struct expression place,
                       uint64_t *value)
{
    struct storage storage = evaluate_expression(context, place.operations, place.count);
    *value = storage.word;
    if (!storage.is_known)
        return false;
    return storage.is_value ||
           image_read_cached(context->image, storage.word, sizeof *value, value);
}

bool step_by_table(struct image *image, struct cursor *cursor)
{
    const struct cpu *cpu = image->cpu;
    const struct unwind_rule *rule = rule_at(image, cursor_address(cursor));
    struct frame_context callee = {
        .image = image, .registers = cursor->registers, .bias = rule->bias};
    struct storage frame = evaluate_expression(&callee, rule->frame.operations, rule->frame.count);
    if (!frame.is_known)
        return false;
    callee.caller_sp = frame.word;

    /* A frame that says nothing of a register has left it alone. */
    struct registers caller = cursor->registers;
    register_set(&caller, cpu->stack_pointer, callee.caller_sp);
    bool has_pc = register_is_known(&caller, rule->return_column);
    if (has_pc)
        caller.pc = caller.values[rule->return_column];
    for (size_t i = 0; i < rule->saved.count; i++) {
        const struct saved_register *saved = &rule->saved.items[i];
        uint64_t value;
        bool is_known = read_saved(&callee, saved->place, &value);
        if (saved->number == rule->return_column) {
            has_pc = is_known;
            caller.pc = value;
        } else if (is_known) {
            register_set(&caller, saved->number, value);
        } else {
            caller.known &= ~(1U << saved->number);
        }
    }
    if (!has_pc || !register_is_known(&caller, cpu->stack_pointer))
        return false;
    if (!rule->is_signal_return)
        caller.known &= cpu->preserved | 1U << cpu->stack_pointer;
    caller.pc = without_signature(cpu, caller.pc);
    cursor->registers = caller;
    cursor->interrupted = rule->is_signal_return;
    return true;
}
