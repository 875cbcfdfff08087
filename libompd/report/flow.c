/* Follows every path through a function, and keeps what is true on all of them. A critical, and
 * Clang's if(0), leave no frame: they are a pair of calls around a stretch of code. */
#include "report/code.h"
#include "report/places.h"

#include <stdlib.h>

enum { MAX_INSTRUCTIONS = 1 << 18, MAX_TAIL_CALLS = 2 };

struct step {
    struct instruction instruction;
    bool starts_block, queued;
    struct flow_state
        *state; /* on entry to a block that has been reached, or once it was asked for */
};

struct function {
    VECTOR(struct step) steps;
    bool solved;
    struct flow_state *at_table_jump;
    size_t *queue, queue_length;
};

static int compare_step(const void *key, const void *step)
{
    uint64_t wanted = *(const uint64_t *)key,
             address = ((const struct step *)step)->instruction.address;
    return (wanted > address) - (wanted < address);
}

static struct step *step_at(const struct function *function, uint64_t address)
{
    return function->steps.count ? bsearch(&address, function->steps.items, function->steps.count,
                                           sizeof(struct step), compare_step)
                                 : NULL;
}

static bool jumps(const struct instruction *instruction)
{
    return instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH;
}

/* Symbols are slower to ask, and needed only for a function that has no unwind table. */
static bool is_within(ompdr_t *report, uint64_t start, uint64_t address)
{
    uint64_t listed = function_start(report, address);
    return listed == start || (listed < start && place_at(report, address)->function == start);
}

static struct function *function_at(ompdr_t *report, uint64_t start)
{
    struct function *function = table_get(&report->now.functions, start);
    if (function)
        return function;
    function = NEW(ARENA(report), struct function, 1);
    *table_at(ARENA(report), &report->now.functions, start) = function;
    struct step step = {.starts_block = true};
    for (uint64_t address = start; start && function->steps.count < MAX_INSTRUCTIONS;
         address += step.instruction.size) {
        /* A function can end only where control does not fall through. */
        if (address > start && (step.starts_block || step.instruction.flow == FLOW_CALL) &&
            !is_within(report, start, address))
            break;
        if (!decode(report, address, &step.instruction)) {
            /* An extension that Capstone does not know. Decoding falls back into step behind it. */
            uint8_t byte;
            if (!memory_read(report, address, 1, &byte))
                break;
            step.instruction.size = (uint8_t)processor_of(report)->alignment;
            step.instruction.written = ~processor_of(report)->preserved;
        }
        PUSH(ARENA(report), function->steps, step);
        step.starts_block = jumps(&step.instruction) || step.instruction.flow == FLOW_END ||
                            (step.starts_block && step.instruction.flow == FLOW_PADDING);
    }
    for (size_t i = 0; i < function->steps.count; i++) {
        const struct instruction *instruction = &function->steps.items[i].instruction;
        struct step *target = jumps(instruction) && is_direct(instruction->operand)
                                  ? step_at(function, instruction->operand.offset)
                                  : NULL;
        if (target)
            target->starts_block = true;
    }
    return function;
}

uint64_t flow_argument(const ompdr_t *report, const struct flow_state *state,
                       const struct routine *routine)
{
    if (routine->argument < 0)
        return 0;
    int number = processor_of(report)->arguments[routine->argument];
    return state && state->constants.known >> number & 1 ? state->constants.values[number]
                                                         : UNKNOWN_OBJECT;
}

static void close_bracket(struct flow_state *state, enum call_kind kind, uint64_t object)
{
    for (size_t i = state->depth; i-- > 0;) {
        const struct bracket *open = &state->brackets[i];
        if (open->kind == kind && (open->object == object || open->object == UNKNOWN_OBJECT ||
                                   object == UNKNOWN_OBJECT)) {
            for (state->depth--; i < state->depth; i++)
                state->brackets[i] = state->brackets[i + 1];
            return;
        }
    }
}

/* False if control does not reach the next instruction. */
static bool advance(ompdr_t *report, const struct instruction *instruction,
                    struct flow_state *state)
{
    if (instruction->flow == FLOW_CALL) {
        const struct routine *routine = callee_of(report, instruction).routine;
        uint64_t object = flow_argument(report, state, routine);
        if (routine->kind == CALL_NO_RETURN)
            return false;
        if (routine->role == ROLE_OPENS && state->depth < MAX_BRACKETS)
            state->brackets[state->depth++] =
                (struct bracket){routine->kind, object, instruction->address + instruction->size};
        else if (routine->role == ROLE_CLOSES)
            close_bracket(state, routine->kind, object);
    }
    execute(report, instruction, &state->constants);
    return instruction->flow != FLOW_JUMP && instruction->flow != FLOW_END;
}

/* Keeps in `*known` only what `arriving` agrees with. True if that changed it. */
static bool meet(ompdr_t *report, struct flow_state **known, const struct flow_state *arriving)
{
    struct flow_state *state = *known;
    if (!state) {
        *known = NEW(ARENA(report), struct flow_state, 1);
        **known = *arriving;
        return true;
    }
    uint32_t agreed = state->constants.known & arriving->constants.known;
    for (int number = 0; number < REGISTER_COUNT; number++)
        if (state->constants.values[number] != arriving->constants.values[number])
            agreed &= ~(1U << number);
    size_t depth = 0;
    while (depth < state->depth && depth < arriving->depth &&
           state->brackets[depth].kind == arriving->brackets[depth].kind &&
           state->brackets[depth].object == arriving->brackets[depth].object)
        depth++;
    bool changed = agreed != state->constants.known || depth != state->depth;
    state->constants.known = agreed;
    state->depth = depth;
    return changed;
}

static void reach(ompdr_t *report, struct function *function, struct step *step,
                  const struct flow_state *state)
{
    if (step && meet(report, &step->state, state) && !step->queued) {
        step->queued = true;
        function->queue[function->queue_length++] = (size_t)(step - function->steps.items);
    }
}

static void run_queue(ompdr_t *report, struct function *function)
{
    struct step *end = function->steps.items + function->steps.count;
    while (function->queue_length) {
        struct step *step = &function->steps.items[function->queue[--function->queue_length]];
        struct flow_state state = *step->state;
        bool goes_on;
        step->queued = false;
        do {
            const struct instruction *instruction = &step->instruction;
            if (jumps(instruction) && is_direct(instruction->operand))
                reach(report, function, step_at(function, instruction->operand.offset), &state);
            else if (jumps(instruction) &&
                     (instruction->operand.base != NO_REGISTER || !instruction->operand.known))
                meet(report, &function->at_table_jump, &state);
            goes_on = advance(report, instruction, &state);
        } while (++step < end && goes_on && !step->starts_block);
        if (step < end && goes_on)
            reach(report, function, step, &state);
    }
}

static void solve(ompdr_t *report, struct function *function)
{
    function->solved = true;
    function->queue = NEW(ARENA(report), size_t, function->steps.count);
    reach(report, function, function->steps.items, &(struct flow_state){0});
    run_queue(report, function);
    /* A jump through a table may go to any block that nothing else leads to. */
    for (size_t i = 0; function->at_table_jump && i < function->steps.count; i++) {
        struct step *step = &function->steps.items[i];
        if (step->starts_block && !step->state && step->instruction.flow != FLOW_PADDING) {
            reach(report, function, step, function->at_table_jump);
            run_queue(report, function);
        }
    }
}

const struct flow_state *flow_at(ompdr_t *report, uint64_t address)
{
    if (!processor_of(report))
        return NULL;
    struct function *function = function_at(report, place_at(report, address)->function);
    struct step *wanted = step_at(function, address), *step = wanted;
    if (!wanted)
        return NULL;
    if (!function->solved)
        solve(report, function);
    while (!step->starts_block && !step->state)
        step--;
    if (!step->state || step == wanted)
        return step->state;
    struct flow_state state = *step->state;
    for (; step < wanted; step++)
        if (!advance(report, &step->instruction, &state))
            return NULL;
    meet(report, &wanted->state, &state);
    return wanted->state;
}

static bool is_programs_function(ompdr_t *report, uint64_t address)
{
    const struct place *place = address ? place_at(report, address) : NULL;
    return place && place->function == address && place->runtime == NOT_RUNTIME &&
           !place->in_system;
}

/* False if there are several. */
static bool find_tail_call(ompdr_t *report, uint64_t start, int depth,
                           const struct instruction **found)
{
    const struct function *function = function_at(report, start);
    for (size_t i = 0; i < function->steps.count; i++) {
        const struct instruction *instruction = &function->steps.items[i].instruction;
        if (!jumps(instruction) || instruction->operand.base != NO_REGISTER ||
            (is_direct(instruction->operand) && step_at(function, instruction->operand.offset)))
            continue;
        struct callee callee = callee_of(report, instruction);
        if (callee.routine->kind == CALL_OTHER) {
            if (depth < MAX_TAIL_CALLS && is_programs_function(report, callee.address) &&
                !find_tail_call(report, callee.address, depth + 1, found))
                return false;
        } else if (callee.routine->role != ROLE_CLOSES && *found != instruction) {
            if (*found)
                return false;
            *found = instruction;
        }
    }
    return true;
}

const struct instruction *flow_tail_call(ompdr_t *report, uint64_t start)
{
    const struct instruction *found = NULL;
    return is_programs_function(report, start) && find_tail_call(report, start, 0, &found) ? found
                                                                                           : NULL;
}

bool flow_calls_elsewhere(ompdr_t *report, uint64_t start, uint64_t return_address)
{
    const struct function *function = function_at(report, start);
    for (size_t i = 0; i < function->steps.count; i++) {
        const struct instruction *call = &function->steps.items[i].instruction;
        if (call->flow != FLOW_CALL || call->address + call->size == return_address)
            continue;
        uint64_t callee = callee_of(report, call).address;
        if (!callee || !place_at(report, callee)->in_system)
            return true;
    }
    return function->steps.count == 0;
}
