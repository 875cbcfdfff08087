/* Finds where each region and task begins on a stack: at a frame of the runtime that has called
 * through a pointer into the program. */
#include "report/capture/stack.h"

#include <string.h>

enum { MAX_WRAPPERS = 2 };

struct search {
    struct capture *capture;
    struct thread *thread;
    const struct frame *frames;
    scope_list found;
    size_t outermost_in_runtime;
    /* A region's code may be called through wrappers of the runtime, which are counted down. */
    int wrappers_left;
    /* Frames whose calls through a pointer seem to stay in the runtime, since the last boundary.
     * One may have led to a task that has jumped back into the runtime, and left no frame. */
    number_list possible_tasks;
    size_t launch; /* the frame of libomptarget's that the program has called, or 0 */
};

static const struct instruction *pointer_call(struct capture *capture, const struct frame *frame)
{
    if (!in_runtime(frame) || frame->interrupted)
        return NULL;
    const struct instruction *call = call_before(&capture->code, frame->pc);
    if (!call || !is_fixed(call->operand))
        return call;
    /* An unknown runtime may keep the pointer in a variable, which looks like a call to a library.
     */
    bool enters_program = call->operand.memory && frame[-1].place->owner == PROGRAM_CODE;
    return enters_program && is_unread(capture, runtime_of(frame->place)) ? call : NULL;
}

/* What the frame has called, if the register that it used is among those that calls preserve. */
static uint64_t call_target(const struct search *search, size_t index,
                            const struct instruction *call)
{
    struct capture *capture = search->capture;
    struct constants constants = {0};
    uint64_t target;
    int base = (int)call->operand.base;
    if (!call->operand.known || base == CPU_NONE ||
        !frame_register(capture, search->thread, index, base, &constants.values[base]))
        return 0;
    constants.known = 1U << base;
    if (!evaluate(&capture->code, &constants, call->operand, &target))
        return 0;
    return place_at(capture, target)->function == target ? target : 0;
}

const struct member *outermost_of_runtime(const struct thread *thread, int runtime)
{
    const struct member *set_aside = captured_thread(thread)->set_aside;
    if (set_aside && set_aside->region->runtime == runtime && thread_num_of(set_aside) != 0)
        return set_aside;
    EACH (view, captured_thread(thread)->views)
        if (view->runtime == runtime)
            return outermost_in(view);
    return NULL;
}

/* A worker is not the primary of its outermost region. */
bool works_for(const struct thread *thread, int runtime)
{
    const struct member *outermost = outermost_of_runtime(thread, runtime);
    if (outermost)
        return thread_num_of(outermost) != 0;
    return runtime >= 0 && captured_thread(thread)->unread_starter == runtime;
}

/* Whether all that this frame calls through a pointer is a region's code. */
static bool calls_regions(const struct search *search, size_t index)
{
    const struct place *place = search->frames[index].place;
    const struct routine *routine = routine_at(search->capture, place);
    if (routine && routine->kind == CALL_FORK)
        return true;
    if (place->symbol && strcmp(place->symbol, "__kmp_invoke_microtask") == 0)
        return true;
    return index == search->outermost_in_runtime && works_for(search->thread, runtime_of(place));
}

struct scope *new_scope(struct capture *capture, struct thread *thread, enum scope_kind kind,
                        size_t end)
{
    struct captured_scope *scope = NEW(ARENA(capture), struct captured_scope, 1);
    scope->scope = (struct scope){.kind = kind, .thread = thread, .end = end};
    scope->runtime = NOT_RUNTIME;
    return &scope->scope;
}

static struct captured_scope *add_boundary(struct search *search, enum scope_kind kind,
                                           size_t index)
{
    struct scope *scope = new_scope(search->capture, search->thread, kind, index);
    while (index + 1 < search->thread->frames.count &&
           search->frames[index].place->owner == AGENT_CODE)
        index++;
    captured_scope(scope)->runtime = runtime_of(search->frames[index].place);
    PUSH(ARENA(search->capture), search->found, scope);
    return captured_scope(scope);
}

/* The agent's other calls through pointers go to the runtime. */
static void examine_agent_frame(struct search *search, size_t index)
{
    const char *name = search->frames[index].place->symbol;
    if (!name || !pointer_call(search->capture, &search->frames[index]))
        return;
    if (strcmp(name, "ompdx_agent_run_region") == 0)
        add_boundary(search, SCOPE_REGION, index);
    else if (strcmp(name, "ompdx_agent_run_task") == 0)
        add_boundary(search, SCOPE_TASK, index);
}

/* Whether compiled code calls the function, be it one that waits or not. */
static bool is_called_by_programs(const struct place *place)
{
    static const char *const names[] = {"GOMP_*", "__kmpc_*", "__kmp_api_GOMP_*", NULL};
    return matches_any(place->symbol, names);
}

/* Tail calls can lead from a wrapper into the program, and from there back into the runtime. */
static bool stays_in_runtime(struct capture *capture, const struct place *callee, uint64_t target,
                             bool calls_region)
{
    if (!is_openmp_code(callee))
        return false;
    /* On AArch64, libomp keeps no trace of what it has called. A region's code that has jumped to
     * one of the agent's entry points shows only by that entry point. */
    if (callee->owner == AGENT_CODE)
        return !calls_region || !routine_at(capture, callee);
    return callee->function == target || (!calls_region && !is_called_by_programs(callee));
}

/* libomp calls GCC's regions through a wrapper. Where the wrapper's address has not been kept, it
 * is known as a function of the runtime's own that calls the program through a pointer. */
static bool is_wrapper(const struct search *search, size_t index)
{
    const struct place *place = search->frames[index].place;
    if (index == 0 || place->owner != RUNTIME_CODE || is_called_by_programs(place) ||
        routine_at(search->capture, place) ||
        !pointer_call(search->capture, &search->frames[index]))
        return false;
    const struct place *callee = search->frames[index - 1].place;
    return callee->owner != RUNTIME_CODE || routine_at(search->capture, callee);
}

/* Whether the program has entered these frames of the runtime for a target region. */
static bool runs_target(const struct search *search, size_t index)
{
    struct code *code = &search->capture->code;
    while (index < search->thread->frames.count && in_runtime(&search->frames[index]))
        index++;
    const struct routine *entered = routine_at(search->capture, search->frames[index - 1].place);
    const struct instruction *call =
        index < search->thread->frames.count ? call_before(code, search->frames[index].pc) : NULL;
    if (!entered && call)
        entered = callee_of(code, call).routine;
    return entered && entered->kind == CALL_TARGET;
}

static void examine_pointer_call(struct search *search, size_t index,
                                 const struct instruction *call)
{
    const struct place *callee = search->frames[index - 1].place;
    bool calls_region = calls_regions(search, index);
    bool is_region = calls_region || search->wrappers_left > 0;
    uint64_t target = call_target(search, index, call);
    const struct place *called = target ? place_at(search->capture, target) : NULL;
    bool enters_program = called && !is_openmp_code(called);
    bool calls_wrapper = calls_region && !target && is_wrapper(search, index - 1);
    if (calls_wrapper ||
        (!enters_program && stays_in_runtime(search->capture, callee, target, calls_region))) {
        if (calls_region)
            search->wrappers_left = MAX_WRAPPERS;
        else if (search->wrappers_left > 0)
            search->wrappers_left--;
        if (!target && !is_region && callee->owner != AGENT_CODE)
            PUSH(ARENA(search->capture), search->possible_tasks, (int)index);
        return;
    }
    search->wrappers_left = 0;
    /* The runtime calls the C library through pointers too. So may a body end, by a jump. */
    bool enters_system = (enters_program ? called : callee)->owner == SYSTEM_CODE;
    if (!is_region && enters_system && !runs_target(search, index))
        return;
    /* What the runtime itself calls through a pointer runs no tasks. */
    for (size_t i = 0; !is_region && i < search->possible_tasks.count; i++)
        add_boundary(search, SCOPE_TASK, (size_t)search->possible_tasks.items[i]);
    search->possible_tasks.count = 0;
    struct captured_scope *scope =
        add_boundary(search, is_region ? SCOPE_REGION : SCOPE_TASK, index);
    scope->entry_is_sure = enters_program;
    scope->entry = enters_program ? target : 0;
}

static void examine_frame(struct search *search, size_t index)
{
    const struct frame *frame = &search->frames[index];
    if (in_runtime(frame) && search->outermost_in_runtime == search->thread->frames.count)
        search->outermost_in_runtime = index;
    if (frame->place->owner != RUNTIME_CODE)
        search->possible_tasks.count = 0;
    if (calls_target_region(search->thread, index, &search->launch)) {
        struct captured_scope *target = add_boundary(search, SCOPE_TARGET, index);
        /* libomp keeps no record of it, so it must not be matched with one. */
        target->runtime = NOT_RUNTIME;
        describe_launch(search->capture, &target->scope, search->launch);
        search->launch = 0;
        return;
    }
    if (frame->place->owner == AGENT_CODE)
        examine_agent_frame(search, index);
    const struct instruction *call =
        frame->place->owner == RUNTIME_CODE ? pointer_call(search->capture, frame) : NULL;
    if (call)
        examine_pointer_call(search, index, call);
    else
        search->wrappers_left = 0;
}

/* Memory tells which task is current, and its code whether it can have left no frame. */
static void add_frameless_task(struct search *search)
{
    const struct task *task = search->thread->task;
    const struct scope *last = search->found.items[search->found.count - 1];
    if (!search->possible_tasks.count || !task || task->kind != TASK_EXPLICIT)
        return;
    uint64_t entry = task_entry(task)->address;
    size_t index = (size_t)search->possible_tasks.items[0];
    const struct frame *first = &search->frames[last->end - 1];
    bool has_scope =
        last->kind == SCOPE_TASK && (in_runtime(first) ? first[1].pc != search->frames[index].pc
                                                       : first->place->function == entry);
    if (!has_scope && find_tail_call(&search->capture->code, entry, CALL_OTHER))
        add_boundary(search, SCOPE_TASK, index)->entry = entry;
}

scope_list find_boundaries(struct capture *capture, struct thread *thread)
{
    size_t count = thread->frames.count;
    struct search search = {.capture = capture,
                            .thread = thread,
                            .frames = thread->frames.items,
                            .outermost_in_runtime = count};
    PUSH(ARENA(capture), search.found, new_scope(capture, thread, SCOPE_BASE, count));
    for (size_t index = count; index-- > 1;)
        examine_frame(&search, index);
    add_frameless_task(&search);
    return search.found;
}
