#include "report/code/formulas.h"

#include <string.h>

enum { MANY_END_TESTS = 3 };

struct formula symbol_formula(enum symbol symbol)
{
    struct formula formula = {.is_known = true, .tells_end = symbol == SHARE};
    formula.factors[symbol] = 1;
    return formula;
}

struct formula opaque_formula(uint64_t origin)
{
    struct formula formula = symbol_formula(OPAQUE);
    formula.origin = origin;
    return formula;
}

static struct formula constant_formula(uint64_t value)
{
    return (struct formula){.is_known = true, .constant = value};
}

bool have_same_symbols(const struct formula *one, const struct formula *other)
{
    return one->is_known && other->is_known && one->origin == other->origin &&
           memcmp(one->factors, other->factors, sizeof one->factors) == 0;
}

static bool are_equal(const struct formula *one, const struct formula *other)
{
    return have_same_symbols(one, other) && one->constant == other->constant;
}

bool is_offset_from(const struct formula *formula, uint64_t origin)
{
    struct formula base = opaque_formula(origin);
    return have_same_symbols(formula, &base);
}

static bool is_constant(const struct formula *formula)
{
    struct formula zero = constant_formula(0);
    return have_same_symbols(formula, &zero);
}

static bool is_symbol_plus(const struct formula *formula, enum symbol symbol, uint64_t constant)
{
    struct formula bare = symbol_formula(symbol);
    return have_same_symbols(formula, &bare) && formula->constant == constant;
}

/* sum + addend * factor. */
static struct formula add_multiple(struct formula sum, struct formula addend, uint64_t factor)
{
    sum.tells_end |= addend.tells_end;
    sum.is_known &=
        addend.is_known && (!sum.origin || !addend.origin || sum.origin == addend.origin);
    for (size_t i = 0; i < SYMBOL_COUNT; i++)
        sum.factors[i] += addend.factors[i] * factor;
    sum.constant += addend.constant * factor;
    sum.origin = sum.factors[OPAQUE] ? sum.origin | addend.origin : 0;
    return sum;
}

/* Some threads have a share that is larger by one. */
static bool are_thread_and_share(const struct formula *thread, const struct formula *share)
{
    return is_symbol_plus(thread, THREAD, 0) &&
           (is_symbol_plus(share, SHARE, 0) || is_symbol_plus(share, SHARE, 1));
}

static struct formula multiply(struct formula left, struct formula right)
{
    if (is_constant(&right))
        return add_multiple(constant_formula(0), left, right.constant);
    if (is_constant(&left))
        return add_multiple(constant_formula(0), right, left.constant);
    if (are_thread_and_share(&left, &right) || are_thread_and_share(&right, &left))
        return symbol_formula(SKIPPED);
    return (struct formula){.tells_end = left.tells_end || right.tells_end};
}

/* A thread that gets one of the iterations that are left over has a share that is larger by one,
 * and no rest. */
static bool is_for_larger_share(const struct formula *usual, const struct formula *other)
{
    struct formula without_rest = add_multiple(*usual, symbol_formula(REST), -usual->factors[REST]);
    return (is_symbol_plus(usual, SHARE, 0) && is_symbol_plus(other, SHARE, 1)) ||
           are_equal(&without_rest, other);
}

/* The first iteration of a thread's next chunk is as good as that of its first. */
static bool is_for_next_chunk(const struct formula *usual, const struct formula *other)
{
    struct formula next = add_multiple(*usual, symbol_formula(STRIDE), usual->factors[SKIPPED]);
    return are_equal(&next, other);
}

static bool stands_for(const struct formula *usual, const struct formula *other)
{
    return are_equal(usual, other) || is_for_larger_share(usual, other) ||
           is_for_next_chunk(usual, other);
}

static struct formula either(struct formula one, struct formula other)
{
    struct formula result = {0};
    if (stands_for(&one, &other))
        result = one;
    else if (stands_for(&other, &one))
        result = other;
    result.is_narrow = one.is_narrow || other.is_narrow;
    result.tells_end = one.tells_end || other.tells_end;
    return result;
}

void machine_start(const struct cpu *cpu, struct machine *machine)
{
    *machine = (struct machine){0};
    for (int number = 0; number < cpu->register_count; number++)
        machine->cells[number].value = opaque_formula((uint64_t)number + 1);
}

bool is_in_frame(const struct cpu *cpu, const struct machine *machine,
                 const struct formula *address)
{
    uint64_t first_stack_pointer = (uint64_t)cpu->stack_pointer + 1;
    const struct formula *now = &machine->cells[cpu->stack_pointer].value;
    return is_offset_from(address, first_stack_pointer) ||
           (is_offset_from(now, now->origin) && have_same_symbols(address, now));
}

static const struct cell *slot_at(const struct machine *machine, uint64_t origin, uint64_t offset)
{
    for (size_t i = CPU_REGISTERS; i < MAX_CELLS; i++) {
        const struct cell *slot = &machine->cells[i];
        if (slot->size && slot->origin == origin && slot->offset == offset)
            return slot;
    }
    return NULL;
}

const struct cell *same_cell(const struct machine *machine, const struct machine *other,
                             size_t index)
{
    const struct cell *cell = &other->cells[index];
    if (index < CPU_REGISTERS)
        return &machine->cells[index];
    const struct cell *slot = cell->size ? slot_at(machine, cell->origin, cell->offset) : NULL;
    return slot && slot->size == cell->size ? slot : NULL;
}

void machine_store(struct machine *machine, const struct formula *address, size_t size,
                   struct formula value)
{
    struct cell *unused = NULL;
    for (size_t i = CPU_REGISTERS; i < MAX_CELLS; i++) {
        struct cell *slot = &machine->cells[i];
        bool overlaps = slot->offset - address->constant < size ||
                        address->constant - slot->offset < slot->size;
        if (slot->origin == address->origin && overlaps)
            slot->size = 0;
        if (!slot->size && !unused)
            unused = slot;
    }
    bool is_word = size == sizeof(uint32_t) || size == sizeof(uint64_t);
    if (unused && is_word && (value.is_known || value.tells_end))
        *unused = (struct cell){value, address->origin, address->constant, size};
}

struct formula machine_load(const struct machine *machine, const struct formula *address,
                            size_t size)
{
    const struct cell *slot = slot_at(machine, address->origin, address->constant);
    bool is_whole = slot && size >= sizeof(uint32_t) && size <= slot->size;
    return is_whole && is_offset_from(address, address->origin) ? slot->value : (struct formula){0};
}

static struct formula sum_of(const struct machine *machine, struct term term)
{
    struct formula sum = constant_formula(term.offset);
    if (term.base != CPU_NONE)
        sum = add_multiple(sum, machine->cells[term.base].value, 1);
    if (term.index != CPU_NONE)
        sum = add_multiple(sum, machine->cells[term.index].value, (uint64_t)term.scale);
    return sum;
}

static struct formula read_term(const struct machine *machine, struct term term)
{
    if (term.kind == TERM_UNKNOWN)
        return (struct formula){0};
    if (term.kind == TERM_REGISTER)
        return machine->cells[term.base].value;
    struct formula sum = sum_of(machine, term);
    return term.kind == TERM_SUM ? sum : machine_load(machine, &sum, term.size);
}

static struct formula result_of(const struct arithmetic *arithmetic, struct formula left,
                                struct formula right)
{
    switch (arithmetic->operation) {
    case OPERATION_MOVE:
        return right;
    case OPERATION_ADD:
        return add_multiple(left, right, 1);
    case OPERATION_SUBTRACT:
        return add_multiple(left, right, UINT64_MAX);
    case OPERATION_PUSH:
        return add_multiple(left, constant_formula(sizeof(uint64_t)), UINT64_MAX);
    case OPERATION_MULTIPLY:
        return multiply(left, right);
    case OPERATION_CHOOSE:
        return either(left, right);
    default:
        return (struct formula){.tells_end = left.tells_end || right.tells_end};
    }
}

void count_end_test(struct machine *machine)
{
    machine->fewest_end_tests += machine->fewest_end_tests < MANY_END_TESTS;
    machine->most_end_tests += machine->most_end_tests < MANY_END_TESTS;
}

void machine_step(const struct cpu *cpu, struct machine *machine,
                  const struct instruction *instruction, const struct arithmetic *arithmetic)
{
    struct term target = arithmetic->target;
    struct formula left = read_term(machine, arithmetic->left);
    struct formula right = read_term(machine, arithmetic->right);
    struct formula result = result_of(arithmetic, left, right);
    if (arithmetic->operation == OPERATION_COMPARE && result.tells_end)
        count_end_test(machine);
    /* Floating-point numbers would only crowd the others out of the slots. */
    bool is_whole_number = arithmetic->right.kind != TERM_UNKNOWN || target.kind == TERM_REGISTER;
    if (!result.is_known && is_whole_number) {
        bool tells_end = result.tells_end;
        result = opaque_formula(instruction->address);
        result.tells_end = tells_end;
    }
    result.is_narrow = target.size < sizeof(uint64_t);
    if (arithmetic->operation == OPERATION_PUSH)
        machine_store(machine, &result, target.size, right);
    if (target.kind == TERM_MEMORY) {
        struct formula address = sum_of(machine, target);
        if (is_in_frame(cpu, machine, &address))
            machine_store(machine, &address, target.size, result);
    }
    for (int number = 0; number < CPU_REGISTERS; number++)
        if (instruction->written >> number & 1)
            machine->cells[number].value = (struct formula){0};
    if (arithmetic->operation == OPERATION_DIVIDE && is_symbol_plus(&right, TEAM_SIZE, 0)) {
        machine->cells[target.base].value = symbol_formula(SHARE);
        machine->cells[arithmetic->left.base].value = symbol_formula(REST);
        machine->fewest_end_tests = machine->most_end_tests = 0;
    } else if (target.kind == TERM_REGISTER && (arithmetic->operation != OPERATION_OTHER ||
                                                instruction->written >> target.base & 1)) {
        machine->cells[target.base].value = result;
    }
}

void machine_call(const struct cpu *cpu, struct machine *machine, uint64_t address)
{
    for (int number = 0; number < CPU_REGISTERS; number++)
        if (!cpu_preserves(cpu, number) && number != cpu->stack_pointer)
            machine->cells[number].value = (struct formula){0};
    machine->cells[RESULT_REGISTER].value = opaque_formula(address);
}

bool machine_meet(struct machine *machine, const struct machine *other)
{
    bool has_changed = other->fewest_end_tests < machine->fewest_end_tests ||
                       other->most_end_tests > machine->most_end_tests;
    if (other->fewest_end_tests < machine->fewest_end_tests)
        machine->fewest_end_tests = other->fewest_end_tests;
    if (other->most_end_tests > machine->most_end_tests)
        machine->most_end_tests = other->most_end_tests;
    for (size_t i = 0; i < MAX_CELLS; i++) {
        struct formula *value = &machine->cells[i].value;
        if (i >= CPU_REGISTERS && !machine->cells[i].size)
            continue;
        const struct cell *cell = same_cell(other, machine, i);
        struct formula met = either(*value, cell ? cell->value : (struct formula){0});
        has_changed |= met.tells_end != value->tells_end || met.is_narrow != value->is_narrow ||
                       (value->is_known && !are_equal(&met, value));
        *value = met;
        if (!met.is_known && !met.tells_end)
            machine->cells[i].size = 0;
    }
    return has_changed;
}
