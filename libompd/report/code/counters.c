/* Finds the loops of a function that run through a chunk, and their counters. */
#include "report/code/counters.h"

/* The opaque value that a cell has at the head of a turn has this origin, plus the cell's index. */
enum { HEAD_ORIGIN = 256, MAX_BLOCKS = 2048, MAX_ROUNDS = 32 };

/* With a static schedule and a chunk size, Clang's code goes from one chunk to the next by itself.
 * It gets the stride through a pointer that is passed on the stack, and makes one more test. */
static void take_stride(const struct cpu *cpu, struct machine *machine,
                        const struct sharing_call *call)
{
    enum { SCHEDULE_ARGUMENT = 2, WITHOUT_MODIFIERS = 0xff, STATIC_CHUNKED = 33 };
    const struct formula *schedule = &machine->cells[cpu->arguments[SCHEDULE_ARGUMENT]].value;
    struct formula address =
        machine_load(machine, &machine->cells[cpu->stack_pointer].value, sizeof(uint64_t));
    if ((schedule->constant & WITHOUT_MODIFIERS) != STATIC_CHUNKED ||
        !is_in_frame(cpu, machine, &address))
        return;
    machine_store(machine, &address, call->bound_size, symbol_formula(STRIDE));
    machine->most_end_tests = --machine->fewest_end_tests;
}

static void take_chunk(const struct cpu *cpu, struct machine *machine,
                       const struct sharing_call *call)
{
    struct formula bounds[] = {symbol_formula(SKIPPED), {.tells_end = true}};
    bounds[0].factors[REST] = 1;
    int position = -call->other_pointers;
    for (size_t i = 0; i < CPU_ARGUMENTS && position < (int)COUNT_OF(bounds); i++) {
        struct formula address = machine->cells[cpu->arguments[i]].value;
        if (!is_in_frame(cpu, machine, &address))
            continue;
        if (position >= 0)
            machine_store(machine, &address, call->bound_size, bounds[position]);
        position++;
    }
    /* GCC's own sharing is followed by one test, which the others are made to look like. */
    machine->fewest_end_tests = machine->most_end_tests = 1 - call->first_end_tests;
    if (call->has_schedule)
        take_stride(cpu, machine, call);
}

/* A loop that counts down to zero needs no comparison. */
static bool counts_down(const struct induction *induction, const struct machine *machine,
                        size_t index)
{
    const struct arithmetic *arithmetic = &induction->arithmetic[index];
    bool is_sum =
        arithmetic->operation == OPERATION_ADD || arithmetic->operation == OPERATION_SUBTRACT;
    return is_sum && arithmetic->target.kind == TERM_REGISTER &&
           machine->cells[arithmetic->target.base].value.tells_end &&
           index + 1 < induction->steps.count &&
           induction->steps.items[index + 1].instruction.flow == FLOW_BRANCH;
}

void run_steps(const struct cpu *cpu, const struct induction *induction, struct machine *machine,
               size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) {
        const struct instruction *instruction = &induction->steps.items[i].instruction;
        const struct sharing_call *call = &induction->calls[i];
        if (instruction->flow != FLOW_CALL) {
            machine_step(cpu, machine, instruction, &induction->arithmetic[i]);
            if (counts_down(induction, machine, i))
                count_end_test(machine);
            continue;
        }
        if (call->gives == GIVES_CHUNK)
            take_chunk(cpu, machine, call);
        machine_call(cpu, machine, instruction->address);
        if (call->gives == GIVES_THREAD_NUM || call->gives == GIVES_TEAM_SIZE)
            machine->cells[RESULT_REGISTER].value =
                symbol_formula(call->gives == GIVES_THREAD_NUM ? THREAD : TEAM_SIZE);
    }
}

static bool arrive(struct arena *arena, struct machine **entry, const struct machine *machine)
{
    if (*entry)
        return machine_meet(*entry, machine);
    *entry = NEW(arena, struct machine, 1);
    **entry = *machine;
    return true;
}

/* What holds on entry to each block, on every way from `start`. With `is_inside`, the ways are
 * those of one turn of that loop. Null if it takes too long to settle. */
static struct machine **solve(const struct cpu *cpu, const struct induction *induction,
                              struct arena *arena, const struct block *start,
                              const struct machine *at_start, const bool *is_inside)
{
    struct machine **entries = NEW(arena, struct machine *, induction->blocks.count);
    bool *is_due = NEW(arena, bool, induction->blocks.count);
    is_due[start->rank] = arrive(arena, &entries[start->rank], at_start);
    for (int round = 0; round < MAX_ROUNDS; round++) {
        bool has_run = false;
        EACH (block, induction->blocks) {
            if (!is_due[block->rank])
                continue;
            struct machine machine = *entries[block->rank];
            is_due[block->rank] = false;
            has_run = true;
            run_steps(cpu, induction, &machine, block->first, block->end);
            EACH (next, block->successors) {
                const struct counted_loop *loop = induction->loop_at[next->rank];
                if (!is_inside)
                    is_due[next->rank] |=
                        arrive(arena, &entries[next->rank], loop ? &loop->at_head : &machine);
                else if (is_inside[next->rank] && next != start)
                    is_due[next->rank] |= arrive(arena, &entries[next->rank], &machine);
            }
        }
        if (!has_run)
            return entries;
    }
    return NULL;
}

/* What holds on coming to a loop's head, either from inside the loop or from outside. */
static struct machine *arrival_at(const struct cpu *cpu, const struct induction *induction,
                                  struct arena *arena, struct machine *const *entries,
                                  const struct block *head, bool is_from_inside)
{
    struct machine *met = NULL;
    EACH (block, head->predecessors) {
        if (closes_loop(block, head) != is_from_inside || !entries[block->rank])
            continue;
        struct machine machine = *entries[block->rank];
        run_steps(cpu, induction, &machine, block->first, block->end);
        arrive(arena, &met, &machine);
    }
    return met;
}

static bool follows_first_iteration(const struct formula *formula)
{
    const uint64_t *factors = formula->factors;
    return formula->is_known && factors[SKIPPED] && factors[SKIPPED] == factors[REST] &&
           !factors[THREAD] && !factors[TEAM_SIZE] && !factors[SHARE] && !factors[STRIDE];
}

/* Gives each cell that the loop changes an opaque value. False if none can be a counter. */
static bool begin_turn(const struct machine *first, const struct machine *always,
                       struct machine *turn)
{
    bool may_have_counter = false;
    *turn = *first;
    turn->fewest_end_tests = turn->most_end_tests = 0;
    for (size_t i = 0; i < MAX_CELLS; i++) {
        const struct cell *kept = same_cell(always, first, i);
        struct formula *value = &turn->cells[i].value;
        if (kept && kept->value.is_known) {
            *value = kept->value;
            continue;
        }
        may_have_counter |= follows_first_iteration(value);
        bool tells_end = value->tells_end, is_narrow = value->is_narrow;
        *value = opaque_formula(HEAD_ORIGIN + i);
        value->tells_end = tells_end;
        value->is_narrow = is_narrow;
    }
    return may_have_counter;
}

static void add_loop(const struct cpu *cpu, struct induction *induction, struct arena *arena,
                     struct arena *scratch, struct machine *const *entries, struct block *head)
{
    if (induction->loop_at[head->rank])
        return;
    const bool *is_inside = find_loop(scratch, induction->blocks, head);
    const struct machine *first =
        is_inside ? arrival_at(cpu, induction, scratch, entries, head, false) : NULL;
    struct machine turn;
    /* A second test means that a copy of the body has already done the first iteration. */
    if (!first || first->fewest_end_tests > 1 || !begin_turn(first, entries[head->rank], &turn))
        return;
    struct counted_loop *loop = NEW(arena, struct counted_loop, 1);
    loop->entries = solve(cpu, induction, arena, head, &turn, is_inside);
    const struct machine *next =
        loop->entries ? arrival_at(cpu, induction, scratch, loop->entries, head, true) : NULL;
    if (!next || !next->fewest_end_tests)
        return;
    loop->at_head = *entries[head->rank];
    loop->at_head.fewest_end_tests = first->fewest_end_tests;
    for (size_t i = 0; i < MAX_CELLS; i++) {
        const struct cell *cell = same_cell(next, first, i);
        if (!cell || !is_offset_from(&cell->value, HEAD_ORIGIN + i) ||
            !follows_first_iteration(&first->cells[i].value))
            continue;
        struct counter *counter = NEW(arena, struct counter, 1);
        *counter = (struct counter){HEAD_ORIGIN + i, first->cells[i].value, cell->value.constant};
        counter->first.is_narrow = cell->value.is_narrow;
        PUSH(arena, loop->counters, counter);
        if (i < CPU_REGISTERS && counter->stride == counter->first.factors[SKIPPED])
            loop->at_head.cells[i].value = counter->first;
    }
    if (!loop->counters.count)
        return;
    PUSH(arena, induction->loops, loop);
    induction->loop_at[head->rank] = loop;
}

static void add_loops(const struct cpu *cpu, struct induction *induction, struct arena *arena)
{
    struct arena scratch = {0};
    struct machine start;
    machine_start(cpu, &start);
    struct machine **entries =
        solve(cpu, induction, &scratch, induction->blocks.items[0], &start, NULL);
    for (size_t i = 0; entries && i < induction->blocks.count; i++)
        add_loop(cpu, induction, arena, &scratch, entries, induction->blocks.items[i]);
    arena_clear(&scratch);
}

static bool describe_steps(struct code *code, struct arena *arena, struct induction *induction,
                           const struct induction_source *source)
{
    induction->arithmetic = NEW(arena, struct arithmetic, induction->steps.count);
    induction->calls = NEW(arena, struct sharing_call, induction->steps.count);
    for (size_t i = 0; i < induction->steps.count; i++) {
        const struct instruction *instruction = &induction->steps.items[i].instruction;
        if (instruction->flow == FLOW_CALL)
            induction->calls[i] = source->classify(source->data, instruction);
        else if (!decode_arithmetic(code, instruction->address, &induction->arithmetic[i]))
            return false;
    }
    return true;
}

const struct induction *find_induction(struct code *code, struct arena *arena, uint64_t function,
                                       const struct induction_source *source)
{
    struct induction *induction = NEW(arena, struct induction, 1);
    induction->steps = function_steps(code, function);
    induction->blocks = find_blocks(arena, induction->steps);
    if (!induction->blocks.count || induction->blocks.count > MAX_BLOCKS ||
        !describe_steps(code, arena, induction, source))
        return NULL;
    induction->loop_at = NEW(arena, struct counted_loop *, induction->blocks.count);
    add_loops(code->cpu, induction, arena);
    /* A compiler may copy a loop for each outcome of a test, and have one copy go on in the other.
     * That one shows only once the first is known. */
    if (induction->loops.count)
        add_loops(code->cpu, induction, arena);
    return induction->loops.count ? induction : NULL;
}
