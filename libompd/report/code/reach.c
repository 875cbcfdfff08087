/* What a function can lead to. */
#include "report/code/code.h"

enum { MAX_TAIL_CALLS = 2, MAX_FUNCTIONS_SEARCHED = 64 };

static bool leaves_function(step_list steps, const struct instruction *instruction)
{
    if (!is_jump(instruction))
        return false;
    uint64_t target = instruction->operand.offset;
    return !is_direct(instruction->operand) || target < steps.items[0].instruction.address ||
           target > steps.items[steps.count - 1].instruction.address;
}

static bool is_programs_function(struct code *code, uint64_t address)
{
    return address && code->source.is_programs_function(code->source.data, address);
}

/* False if there are several. */
static bool search_tail_calls(struct code *code, uint64_t function, enum call_kind kind, int depth,
                              const struct instruction **found)
{
    step_list steps = function_steps(code, function);
    for (size_t i = 0; i < steps.count; i++) {
        const struct instruction *jump = &steps.items[i].instruction;
        if (!leaves_function(steps, jump))
            continue;
        struct callee callee = callee_of(code, jump);
        if (callee.routine->kind == CALL_OTHER) {
            if (depth < MAX_TAIL_CALLS && is_programs_function(code, callee.address) &&
                !search_tail_calls(code, callee.address, kind, depth + 1, found))
                return false;
        } else if (callee.routine->role != ROLE_CLOSES && *found != jump &&
                   (kind == CALL_OTHER || kind == callee.routine->kind)) {
            if (*found)
                return false;
            *found = jump;
        }
    }
    return true;
}

const struct instruction *find_tail_call(struct code *code, uint64_t function, enum call_kind kind)
{
    const struct instruction *found = NULL;
    if (!is_programs_function(code, function) ||
        !search_tail_calls(code, function, kind, 0, &found))
        return NULL;
    return found;
}

static bool search_jumps(struct code *code, uint64_t function, uint64_t target, int depth)
{
    step_list steps = function_steps(code, function);
    for (size_t i = 0; i < steps.count; i++) {
        const struct instruction *jump = &steps.items[i].instruction;
        if (!leaves_function(steps, jump) || !is_direct(jump->operand))
            continue;
        if (jump->operand.offset == target ||
            (depth < MAX_TAIL_CALLS && search_jumps(code, jump->operand.offset, target, depth + 1)))
            return true;
    }
    return false;
}

bool jumps_to(struct code *code, uint64_t function, uint64_t target)
{
    return search_jumps(code, function, target, 0);
}

/* The functions that have been reached, which are searched in that order. */
struct call_graph {
    uint64_t functions[MAX_FUNCTIONS_SEARCHED];
    size_t count;
};

/* False if there is no room. */
static bool add_function(struct call_graph *graph, uint64_t function)
{
    for (size_t i = 0; i < graph->count; i++)
        if (graph->functions[i] == function)
            return true;
    if (graph->count == MAX_FUNCTIONS_SEARCHED)
        return false;
    graph->functions[graph->count++] = function;
    return true;
}

/* False if the call may release a lock, or goes where it cannot be followed. */
static bool follow_call(struct code *code, struct call_graph *graph, const struct instruction *call)
{
    /* A pointer may have another value when the call comes again. */
    if (!is_fixed(call->operand))
        return false;
    struct callee callee = callee_of(code, call);
    if (callee.routine->kind == CALL_NO_RETURN)
        return true;
    if (callee.address && code->source.is_system(code->source.data, callee.address))
        return true;
    return callee.routine->kind == CALL_OTHER && is_programs_function(code, callee.address) &&
           add_function(graph, callee.address);
}

bool may_release_lock(struct code *code, uint64_t function)
{
    struct call_graph graph = {{function}, 1};
    for (size_t done = 0; done < graph.count; done++) {
        step_list steps = function_steps(code, graph.functions[done]);
        if (!steps.count)
            return true;
        for (size_t i = 0; i < steps.count; i++) {
            const struct instruction *instruction = &steps.items[i].instruction;
            bool goes_out = instruction->flow == FLOW_CALL || leaves_function(steps, instruction);
            if (goes_out && !follow_call(code, &graph, instruction))
                return true;
        }
    }
    return false;
}
