/* Finds where each region and task begins on a stack: at a frame of the runtime that has called
 * through a pointer into the program. */
#include "report/stack.h"

#include <string.h>

enum { MAX_WRAPPERS = 2 };

static const struct instruction *pointer_call(ompdr_t *report, const struct frame *frame)
{
    const struct instruction *call =
        in_runtime(frame) && !frame->interrupted ? call_before(report, frame->pc) : NULL;
    return call && (call->operand.base != NO_REGISTER || !call->operand.known) ? call : NULL;
}

/* What the frame has called, if the registers that it used are among those that calls preserve. */
static uint64_t call_target(ompdr_t *report, const struct thread *thread, size_t index,
                            const struct instruction *call)
{
    struct constants constants = {0};
    uint64_t target;
    int base = (int)call->operand.base;
    if (!call->operand.known ||
        !frame_register(report, thread, index, base, &constants.values[base]))
        return 0;
    constants.known = 1U << base;
    return evaluate(report, &constants, call->operand, &target) &&
                   place_at(report, target)->function == target
               ? target
               : 0;
}

/* The outermost seat of a worker is not its region's first. */
bool was_started_by(const struct thread *thread, int runtime, bool *as_initial)
{
    EACH (view, thread->views)
        if (view->runtime == runtime && view->seats.count) {
            const struct seat *outermost = view->seats.items[view->seats.count - 1];
            *as_initial = outermost->region->level == 0;
            return !*as_initial && seat_number(outermost) != 0;
        }
    *as_initial = false;
    return false;
}

/* Whether all that this frame calls through a pointer is a region's code. */
static bool calls_regions(const struct thread *thread, size_t index, size_t outermost_in_runtime)
{
    const struct place *place = thread->stack->frames[index].place;
    bool as_initial;
    if (place->symbol && (strcmp(place->symbol, "__kmp_invoke_microtask") == 0 ||
                          routine_named(place->symbol)->kind == CALL_FORK))
        return true;
    return index == outermost_in_runtime && was_started_by(thread, place->runtime, &as_initial);
}

struct scope *new_scope(ompdr_t *report, struct thread *thread, enum scope_kind kind, size_t end)
{
    struct scope *scope = NEW(ARENA(report), struct scope, 1);
    *scope = (struct scope){.kind = kind, .thread = thread, .runtime = NOT_RUNTIME, .end = end};
    return scope;
}

static struct scope *new_boundary(ompdr_t *report, struct thread *thread, enum scope_kind kind,
                                  size_t index)
{
    const struct stack *stack = thread->stack;
    struct scope *scope = new_scope(report, thread, kind, index);
    while (index + 1 < stack->count && stack->frames[index].place->runtime == IN_AGENT)
        index++;
    scope->runtime = stack->frames[index].place->runtime;
    return scope;
}

/* The agent's other calls through pointers go to the runtime. */
static enum scope_kind called_by_agent(const struct place *place)
{
    const char *name = place->symbol ? place->symbol : "";
    return strcmp(name, "ompdx_agent_run_region") == 0 ? SCOPE_REGION
           : strcmp(name, "ompdx_agent_run_task") == 0 ? SCOPE_TASK
                                                       : SCOPE_BASE;
}

struct search {
    ompdr_t *report;
    struct thread *thread;
    scope_list found;
    /* Calls through a pointer that seem to stay in the runtime, since the last boundary. One may
     * have led to a task that has jumped back into the runtime, and left no frame. */
    number_list doubts;
};

static struct scope *add_boundary(struct search *search, enum scope_kind kind, size_t index)
{
    struct scope *scope = new_boundary(search->report, search->thread, kind, index);
    PUSH(ARENA(search->report), search->found, scope);
    return scope;
}

static bool is_entry_point(const struct place *place)
{
    static const char *const names[] = {"GOMP_*", "__kmpc_*", "__kmp_api_GOMP_*"};
    return matches_any(place->symbol, names, COUNT_OF(names));
}

/* Memory tells which task is current, and its code whether it can have left no frame. */
static void add_frameless_task(struct search *search)
{
    const struct thread *thread = search->thread;
    const struct task *task = thread->view ? thread->view->task : NULL;
    const struct scope *last = search->found.items[search->found.count - 1];
    if (!search->doubts.count || !task || task->kind != ompdx_task_explicit || !task->entry.address)
        return;
    size_t index = (size_t)search->doubts.items[0];
    const struct frame *first = &thread->stack->frames[last->end - 1];
    bool has_scope = last->kind == SCOPE_TASK &&
                     (in_runtime(first) ? first[1].pc != thread->stack->frames[index].pc
                                        : first->place->function == task->entry.address);
    if (!has_scope && flow_tail_call(search->report, task->entry.address))
        add_boundary(search, SCOPE_TASK, index)->entry = task->entry.address;
}

scope_list find_boundaries(ompdr_t *report, struct thread *thread)
{
    const struct stack *stack = thread->stack;
    struct search search = {.report = report, .thread = thread};
    PUSH(ARENA(report), search.found, new_scope(report, thread, SCOPE_BASE, stack->count));
    size_t outermost = stack->count;
    /* A region's code may be called through wrappers, which are counted down here. */
    int wrappers = 0;
    for (size_t index = stack->count; index-- > 1;) {
        const struct frame *frame = &stack->frames[index], *callee = frame - 1;
        if (in_runtime(frame) && outermost == stack->count)
            outermost = index;
        const struct instruction *call = pointer_call(report, frame);
        if (frame->place->runtime < 0)
            search.doubts.count = 0;
        if (frame->place->runtime == IN_AGENT) {
            wrappers = 0;
            enum scope_kind kind = call ? called_by_agent(frame->place) : SCOPE_BASE;
            if (kind != SCOPE_BASE)
                add_boundary(&search, kind, index);
            continue;
        }
        bool is_caller = call && calls_regions(thread, index, outermost),
             is_region = is_caller || wrappers > 0;
        uint64_t target = call ? call_target(report, thread, index, call) : 0;
        bool enters_program = target && place_at(report, target)->runtime == NOT_RUNTIME;
        /* Tail calls can lead from a wrapper into the program, and from there back. */
        bool stays = in_runtime(callee) && !enters_program &&
                     (callee->place->runtime == IN_AGENT || callee->place->function == target ||
                      (!is_caller && !is_entry_point(callee->place)));
        wrappers = !call || !stays ? 0 : is_caller ? MAX_WRAPPERS : wrappers - (wrappers > 0);
        if (call && stays && !target && !is_region && callee->place->runtime != IN_AGENT)
            PUSH(ARENA(report), search.doubts, (int)index);
        if (!call || stays ||
            (!is_region && (enters_program ? place_at(report, target) : callee->place)->in_system))
            continue;
        /* What the runtime itself calls through a pointer runs no tasks. */
        for (size_t i = 0; !is_region && i < search.doubts.count; i++)
            add_boundary(&search, SCOPE_TASK, (size_t)search.doubts.items[i]);
        search.doubts.count = 0;
        struct scope *scope = add_boundary(&search, is_region ? SCOPE_REGION : SCOPE_TASK, index);
        scope->entry_is_sure = enters_program;
        scope->entry = enters_program ? target : 0;
    }
    add_frameless_task(&search);
    return search.found;
}
