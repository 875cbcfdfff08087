/* One step from a frame to its caller, and how the start of a thread is known. */
#include "arch/faults.h"
#include "inspect/stack/stack.h"

#include <string.h>

/* In bytes of code. */
enum { ENTRY_ROUTINE = 128, CLONE_TAIL = 16, SHORT_FUNCTION = 64 };

/* The kernel starts a process in the loader, which runs constructors before it has any table. */
static bool is_at_entry(struct image *image, uint64_t address)
{
    const struct image_module *module = module_holding(image, address);
    return module && address - module->entry < ENTRY_ROUTINE &&
           (module->range.start == image->interpreter || module == image->modules->executable);
}

/* makecontext plants the first instruction of a function as a fiber's return address. */
static bool starts_fiber(struct image *image, const struct cursor *cursor)
{
    uint64_t pc = cursor->registers.pc;
    if (cursor->interrupted || cursor->inferred || call_before(image, pc)->is_call ||
        !is_code(image, pc) || rule_at(image, pc - 1)->is_signal_return)
        return false;
    const struct unwind_rule *rule = rule_at(image, pc);
    const struct image_module *module = module_holding(image, pc);
    bool is_static = !image->interpreter;
    return rule->exists && rule->range.start == pc && (is_static || strstr(module->path, "/libc"));
}

/* glibc's clone has no table from its system call to where the new thread's code begins. */
static bool is_in_clone(struct image *image, const struct cursor *cursor)
{
    for (uint64_t ahead = 1; cursor->interrupted && ahead <= CLONE_TAIL; ahead++) {
        const struct unwind_rule *rule = rule_at(image, cursor->registers.pc + ahead);
        if (rule->exists)
            return rule->is_outermost;
    }
    return false;
}

/* Whether a handler returns here, on a processor whose tables do not say so. */
static bool is_signal_return_code(struct image *image, uint64_t pc)
{
    uint64_t code, expected = fault_forms_of(image->cpu)->signal_return_code;
    return expected && image_read_cached(image, pc, sizeof code, &code) && code == expected;
}

static bool step_from_signal_frame(struct image *image, struct cursor *cursor)
{
    const struct fault_forms *forms = fault_forms_of(image->cpu);
    uint64_t frame[SIGNAL_FRAME_WORDS];
    if (!image_read(image, cursor_sp(image, cursor), forms->frame_size, frame))
        return false;
    for (int number = 0; number < image->cpu->register_count; number++)
        register_set(&cursor->registers, number, frame[forms->register_words[number]]);
    cursor->registers.pc = frame[forms->pc_word];
    cursor->interrupted = true;
    return true;
}

static bool is_plausible(struct image *image, const struct cursor *callee,
                         const struct cursor *caller)
{
    /* A signal may come anywhere, and its handler may have a stack of its own. */
    if (caller->interrupted)
        return true;
    uint64_t pc = caller->registers.pc;
    uint64_t least_growth = callee->interrupted ? 0 : 1;
    if (cursor_sp(image, caller) < cursor_sp(image, callee) + least_growth ||
        !is_code(image, pc - 1))
        return false;
    struct image_module *module = module_holding(image, pc - 1);
    bool cannot_be_checked = module && !module_file(module);
    return cannot_be_checked || call_before(image, pc)->is_call ||
           rule_at(image, pc - 1)->is_signal_return || starts_fiber(image, caller) ||
           is_signal_return_code(image, pc);
}

/* For a frame that has put nothing on the stack. */
static bool step_from_leaf(struct image *image, struct cursor *cursor)
{
    const struct cpu *cpu = image->cpu;
    struct registers *registers = &cursor->registers;
    uint64_t sp = cursor_sp(image, cursor);
    if (!cursor->interrupted)
        return false;
    cursor->interrupted = false;
    if (cpu->link_register != CPU_NONE) {
        registers->pc = without_signature(cpu, registers->values[cpu->link_register]);
        return register_is_known(registers, cpu->link_register);
    }
    register_set(registers, cpu->stack_pointer, sp + sizeof registers->pc);
    return image_read_cached(image, sp, sizeof registers->pc, &registers->pc);
}

/* On AArch64, libomp calls regions from assembly code whose table is empty. Its frame pointer is
 * at x19 and x20, and the usual frame record follows those. */
static bool step_from_invoker(struct image *image, struct cursor *cursor)
{
    const struct cpu *cpu = image->cpu;
    struct registers *registers = &cursor->registers;
    uint64_t start, words[4], frame = registers->values[cpu->frame_pointer];
    if (!cpu->invoker_record || cursor->interrupted)
        return false;
    const char *name = symbols_name(image, cursor_address(cursor), &start);
    if (!name || strcmp(name, "__kmp_invoke_microtask") != 0 ||
        !register_is_known(registers, cpu->frame_pointer) ||
        !image_read_cached(image, frame, sizeof words, words))
        return false;
    int first_preserved = __builtin_ctz(cpu->preserved);
    const uint64_t *record = &words[cpu->invoker_record / sizeof *words];
    register_set(registers, first_preserved, words[0]);
    register_set(registers, first_preserved + 1, words[1]);
    register_set(registers, cpu->frame_pointer, record[0]);
    register_set(registers, cpu->stack_pointer, frame + sizeof words);
    registers->pc = without_signature(cpu, record[1]);
    return true;
}

static bool try_step(struct image *image, struct cursor *cursor,
                     bool (*step)(struct image *image, struct cursor *cursor))
{
    struct cursor caller = *cursor;
    caller.follows_gap = false;
    if (!step(image, &caller) || !is_plausible(image, cursor, &caller))
        return false;
    *cursor = caller;
    return true;
}

static bool step_by_recovered_frame_pointer(struct image *image, struct cursor *cursor)
{
    return recover_frame_pointer(image, cursor) && step_by_table(image, cursor);
}

/* Some assembly code has a table that says nothing, however much it puts on the stack. */
static bool step_past_empty_table(struct image *image, struct cursor *cursor)
{
    uint64_t sp_by_table = cursor_sp(image, cursor) + sizeof(uint64_t);
    return step_by_code(image, cursor) && cursor_sp(image, cursor) > sp_by_table;
}

static bool step_with_rule(struct image *image, struct cursor *cursor,
                           const struct unwind_rule *rule)
{
    if (rule->is_as_on_entry && cursor_address(cursor) - rule->range.start > SHORT_FUNCTION &&
        try_step(image, cursor, step_past_empty_table))
        return true;
    if (rule->base == image->cpu->frame_pointer &&
        !register_is_known(&cursor->registers, rule->base))
        return try_step(image, cursor, step_by_recovered_frame_pointer);
    return try_step(image, cursor, step_by_table) || try_step(image, cursor, step_by_code);
}

enum step step_to_caller(struct image *image, struct cursor *cursor)
{
    uint64_t address = cursor_address(cursor);
    const struct unwind_rule *rule = rule_at(image, address);
    if (is_signal_return_code(image, cursor->registers.pc))
        return try_step(image, cursor, step_from_signal_frame) ? STEPPED : STUCK;
    if (rule->is_outermost || starts_fiber(image, cursor))
        return AT_START;
    if ((!rule->exists || rule->is_as_on_entry) && try_step(image, cursor, step_from_invoker))
        return STEPPED;
    if (rule->exists)
        return step_with_rule(image, cursor, rule) ? STEPPED : STUCK;
    if (is_at_entry(image, address))
        return AT_START;
    /* The new thread has no caller, and the old one has its return address at hand. */
    if (is_in_clone(image, cursor))
        return try_step(image, cursor, step_from_leaf) ? STEPPED : AT_START;
    /* So has a call through a bad pointer. */
    if (!is_code(image, address))
        return try_step(image, cursor, step_from_leaf) ? STEPPED : STUCK;
    return try_step(image, cursor, step_by_code) ? STEPPED : STUCK;
}
