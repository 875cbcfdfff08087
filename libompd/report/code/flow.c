/* Follows every path through a function, and keeps what is true on all of them. A critical, and
 * Clang's if(0), leave no frame: they are a pair of calls around a stretch of code. */
#include "report/code/code.h"

#include <stdlib.h>

enum { MAX_FUNCTION_SIZE = 1 << 20 };

struct function {
    step_list steps;
    bool is_solved;
    unsigned solved_at; /* the stop that the states belong to */
    struct flow_state *at_table_jump;
    size_t *queue, queue_length;
};

static int compare_step(const void *key, const void *step)
{
    uint64_t wanted = *(const uint64_t *)key;
    uint64_t address = ((const struct step *)step)->instruction.address;
    return (wanted > address) - (wanted < address);
}

static struct step *step_at(const struct function *function, uint64_t address)
{
    if (!function->steps.count)
        return NULL;
    return bsearch(&address, function->steps.items, function->steps.count, sizeof(struct step),
                   compare_step);
}

static uint64_t function_end(struct code *code, uint64_t start)
{
    const struct code_source *source = &code->source;
    uint64_t inside = 0, outside = 256;
    while (outside < MAX_FUNCTION_SIZE && source->is_within(source->data, start, start + outside)) {
        inside = outside;
        outside *= 4;
    }
    while (outside - inside > 1) {
        uint64_t middle = (inside + outside) / 2;
        if (source->is_within(source->data, start, start + middle))
            inside = middle;
        else
            outside = middle;
    }
    return start + outside;
}

/* Behind an extension that Capstone does not know, decoding falls back into step. */
static bool decode_or_skip(struct code *code, uint64_t address, struct instruction *instruction)
{
    uint8_t byte;
    if (decode(code, address, instruction))
        return true;
    instruction->size = (uint8_t)code->cpu->instruction_alignment;
    instruction->written = ~code->cpu->preserved;
    return code->source.read(code->source.data, address, 1, &byte);
}

static void read_steps(struct code *code, struct function *function, uint64_t start)
{
    struct step step = {.starts_block = true};
    const struct instruction *instruction = &step.instruction;
    uint64_t end = function_end(code, start);
    for (uint64_t address = start; address < end; address += instruction->size) {
        if (!decode_or_skip(code, address, &step.instruction))
            break;
        PUSH(&code->arena, function->steps, step);
        step.starts_block = is_jump(instruction) || instruction->flow == FLOW_END ||
                            (step.starts_block && instruction->flow == FLOW_PADDING);
    }
    for (size_t i = 0; i < function->steps.count; i++) {
        const struct instruction *jump = &function->steps.items[i].instruction;
        if (!is_jump(jump) || !is_direct(jump->operand))
            continue;
        struct step *target = step_at(function, jump->operand.offset);
        if (target)
            target->starts_block = true;
    }
}

static struct function *function_at(struct code *code, uint64_t start)
{
    struct function *function = table_get(&code->functions, start);
    if (function)
        return function;
    function = NEW(&code->arena, struct function, 1);
    *table_at(&code->arena, &code->functions, start) = function;
    if (start && code->cpu)
        read_steps(code, function, start);
    return function;
}

step_list function_steps(struct code *code, uint64_t start)
{
    return function_at(code, start)->steps;
}

static int compare_address(const void *address, const void *step)
{
    const struct instruction *instruction = &((const struct step *)step)->instruction;
    uint64_t wanted = *(const uint64_t *)address;
    return (wanted >= instruction->address + instruction->size) - (wanted < instruction->address);
}

size_t step_holding(step_list steps, uint64_t address)
{
    if (!steps.count)
        return 0;
    const struct step *step =
        bsearch(&address, steps.items, steps.count, sizeof *steps.items, compare_address);
    return step ? (size_t)(step - steps.items) : steps.count;
}

uint64_t flow_argument(const struct code *code, const struct flow_state *state,
                       const struct routine *routine)
{
    if (routine->argument == ARGUMENT_NONE)
        return 0;
    int number = code->cpu->arguments[routine->argument];
    return state && state->constants.known >> number & 1 ? state->constants.values[number]
                                                         : UNKNOWN_OBJECT;
}

static void close_construct(struct flow_state *state, enum call_kind kind, uint64_t object)
{
    for (size_t i = state->depth; i-- > 0;) {
        const struct open_construct *open = &state->open[i];
        if (open->kind == kind && (open->object == object || open->object == UNKNOWN_OBJECT ||
                                   object == UNKNOWN_OBJECT)) {
            for (state->depth--; i < state->depth; i++)
                state->open[i] = state->open[i + 1];
            return;
        }
    }
}

/* False if control does not reach the next instruction. */
static bool advance(struct code *code, const struct instruction *instruction,
                    struct flow_state *state)
{
    if (instruction->flow == FLOW_CALL) {
        const struct routine *routine = callee_with(code, instruction, &state->constants).routine;
        uint64_t object = flow_argument(code, state, routine);
        if (routine->kind == CALL_NO_RETURN)
            return false;
        if (routine->role == ROLE_OPENS && state->depth < MAX_OPEN_CONSTRUCTS)
            state->open[state->depth++] = (struct open_construct){
                routine->kind, object, instruction->address + instruction->size};
        else if (routine->role == ROLE_CLOSES)
            close_construct(state, routine->kind, object);
    }
    execute(code, instruction, &state->constants);
    return instruction->flow != FLOW_JUMP && instruction->flow != FLOW_END;
}

/* Keeps in `*known` only what `arriving` agrees with. True if that changed it. */
static bool meet(struct code *code, struct flow_state **known, const struct flow_state *arriving)
{
    struct flow_state *state = *known;
    if (!state) {
        *known = NEW(&code->stop_arena, struct flow_state, 1);
        **known = *arriving;
        return true;
    }
    uint32_t agreed = state->constants.known & arriving->constants.known;
    for (int number = 0; number < CPU_REGISTERS; number++)
        if (state->constants.values[number] != arriving->constants.values[number])
            agreed &= ~(1U << number);
    size_t depth = 0;
    while (depth < state->depth && depth < arriving->depth &&
           state->open[depth].kind == arriving->open[depth].kind &&
           state->open[depth].object == arriving->open[depth].object)
        depth++;
    bool changed = agreed != state->constants.known || depth != state->depth;
    state->constants.known = agreed;
    state->depth = depth;
    return changed;
}

static void reach(struct code *code, struct function *function, struct step *step,
                  const struct flow_state *state)
{
    if (step && meet(code, &step->state, state) && !step->queued) {
        step->queued = true;
        function->queue[function->queue_length++] = (size_t)(step - function->steps.items);
    }
}

static void run_queue(struct code *code, struct function *function)
{
    struct step *end = function->steps.items + function->steps.count;
    while (function->queue_length) {
        struct step *step = &function->steps.items[function->queue[--function->queue_length]];
        struct flow_state state = *step->state;
        bool goes_on;
        step->queued = false;
        do {
            const struct instruction *instruction = &step->instruction;
            if (is_jump(instruction) && is_direct(instruction->operand))
                reach(code, function, step_at(function, instruction->operand.offset), &state);
            else if (is_jump(instruction) && !is_fixed(instruction->operand))
                meet(code, &function->at_table_jump, &state);
            goes_on = advance(code, instruction, &state);
        } while (++step < end && goes_on && !step->starts_block);
        if (step < end && goes_on)
            reach(code, function, step, &state);
    }
}

static void solve(struct code *code, struct function *function)
{
    function->is_solved = true;
    function->solved_at = code->stop_count;
    function->at_table_jump = NULL;
    for (size_t i = 0; i < function->steps.count; i++)
        function->steps.items[i].state = NULL;
    function->queue = NEW(&code->stop_arena, size_t, function->steps.count);
    reach(code, function, function->steps.items, &(struct flow_state){0});
    run_queue(code, function);
    /* A jump through a table may go to any block that nothing else leads to. */
    for (size_t i = 0; function->at_table_jump && i < function->steps.count; i++) {
        struct step *step = &function->steps.items[i];
        if (step->starts_block && !step->state && step->instruction.flow != FLOW_PADDING) {
            reach(code, function, step, function->at_table_jump);
            run_queue(code, function);
        }
    }
}

const struct flow_state *flow_at(struct code *code, uint64_t address)
{
    struct function *function =
        function_at(code, code->source.function_start(code->source.data, address));
    struct step *wanted = step_at(function, address), *step = wanted;
    if (!wanted)
        return NULL;
    if (!function->is_solved || function->solved_at != code->stop_count)
        solve(code, function);
    while (!step->starts_block && !step->state)
        step--;
    if (!step->state || step == wanted)
        return step->state;
    struct flow_state state = *step->state;
    for (; step < wanted; step++)
        if (!advance(code, &step->instruction, &state))
            return NULL;
    meet(code, &wanted->state, &state);
    return wanted->state;
}
