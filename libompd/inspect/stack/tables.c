/* Unwind tables, by libdw. It is asked for one frame at a time, and only where there is a table,
 * since elsewhere it would guess. */
#include "inspect/stack/stack.h"

#include <dwarf.h>
#include <stdlib.h>

/* AArch64 may sign a return address in the bits above these. */
static const uint64_t address_mask = ((uint64_t)1 << 48) - 1;

static Dwarf_Frame *find_row(Dwarf_CFI *table, Dwarf_Addr address)
{
    Dwarf_Frame *row;
    return table && dwarf_cfi_addrframe(table, address, &row) == 0 ? row : NULL;
}

static void read_rule(const struct cpu *cpu, Dwarf_Frame *row, struct unwind_rule *rule)
{
    Dwarf_Op space[3], *operations;
    size_t count;
    int return_column =
        dwarf_frame_info(row, &rule->range.start, &rule->range.end, &rule->is_signal_return);
    rule->exists = true;
    rule->is_outermost =
        dwarf_frame_register(row, return_column, space, &operations, &count) == 0 && count == 0 &&
        operations;
    for (int number = 0; number < cpu->register_count; number++)
        if (dwarf_frame_register(row, number, space, &operations, &count) == 0 && count)
            rule->saved |= 1U << number;
    if (dwarf_frame_cfa(row, &operations, &count) != 0 || count != 1 ||
        operations->atom != DW_OP_bregx)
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
        read_rule(image->cpu, row, rule);
        rule->range = (struct range){rule->range.start + bias, rule->range.end + bias};
    }
    free(row);
    return rule;
}

struct stepping {
    const struct cpu *cpu;
    const struct cursor *callee;
    struct registers caller;
    int frames_seen;
};

/* libdw's callbacks have no context of their own for one unwinding. */
static _Thread_local struct stepping *current;

static pid_t no_next_thread(Dwfl *dwfl, void *image, void **thread)
{
    (void)dwfl, (void)image, (void)thread;
    return 0;
}

static bool get_thread(Dwfl *dwfl, pid_t lwp, void *image, void **thread)
{
    (void)dwfl, (void)lwp, (void)image;
    *thread = current;
    return true;
}

static bool read_word(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *word, void *image)
{
    (void)dwfl;
    return image_read_cached(image, address, sizeof *word, word);
}

static bool give_registers(Dwfl_Thread *thread, void *data)
{
    const struct cursor *callee = ((struct stepping *)data)->callee;
    for (int number = 0; number < CPU_REGISTERS; number++)
        if (register_is_known(&callee->registers, number))
            dwfl_thread_state_registers(thread, number, 1, &callee->registers.values[number]);
    dwfl_thread_state_register_pc(thread, cursor_address(callee));
    return true;
}

static int take_registers(Dwfl_Frame *frame, void *data)
{
    struct stepping *stepping = data;
    if (stepping->frames_seen++ == 0)
        return DWARF_CB_OK;
    dwfl_frame_pc(frame, &stepping->caller.pc, NULL);
    for (int number = 0; number < stepping->cpu->register_count; number++) {
        Dwarf_Word value;
        if (dwfl_frame_reg(frame, (unsigned)number, &value) == 0)
            register_set(&stepping->caller, number, value);
    }
    return DWARF_CB_ABORT;
}

bool step_by_table(struct image *image, struct cursor *cursor)
{
    static const Dwfl_Thread_Callbacks callbacks = {no_next_thread, get_thread, read_word,
                                                    give_registers, NULL,       NULL};
    const struct cpu *cpu = image->cpu;
    struct modules *modules = image->modules;
    const struct unwind_rule *rule = rule_at(image, cursor_address(cursor));
    if (!modules->can_unwind) {
        Elf *sample = module_holding(image, cursor_address(cursor))->elf;
        modules->can_unwind = dwfl_attach_state(modules->dwfl, sample, 1, &callbacks, image);
    }
    struct stepping stepping = {.cpu = cpu, .callee = cursor};
    current = &stepping;
    dwfl_getthread_frames(modules->dwfl, 1, take_registers, &stepping);
    current = NULL;
    struct registers *caller = &stepping.caller;
    if (!register_is_known(caller, cpu->stack_pointer))
        return false;
    if (!rule->is_signal_return)
        caller->known &= cpu->preserved | 1U << cpu->stack_pointer;
    /* A frame that says nothing of a preserved register has left it alone. Before 0.190, libdw
     * forgets that of rbx. */
    for (int number = 0; number < cpu->register_count; number++)
        if (cpu_preserves(cpu, number) && !(rule->saved >> number & 1) &&
            register_is_known(&cursor->registers, number))
            register_set(caller, number, cursor->registers.values[number]);
    if (cpu->link_register != CPU_NONE)
        caller->pc &= address_mask;
    cursor->registers = *caller;
    cursor->interrupted = rule->is_signal_return;
    return true;
}
