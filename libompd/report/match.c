/* Joins the tasks that memory shows on a thread with the scopes of its stack. Where the two do
 * not agree, as while a construct begins or ends, nothing is concluded. */
#include "report/stack.h"

#include <string.h>

enum { MAX_FRAME_WORDS = 64 };

/* The scopes of one seat: its explicit tasks, innermost first, and its region's. */
struct segment {
    scope_list tasks;
    struct scope *region;
};

typedef VECTOR(struct segment) segment_list;

static bool contradicts(const struct scope *scope, struct entry_point entry)
{
    return scope->entry_is_sure && entry.certainty == EXACT && entry.address != scope->entry;
}

static void bind(struct scope *scope, struct task *task)
{
    struct entry_point *entry =
        task->kind == ompdx_task_explicit ? &task->entry : &task->region->entry;
    scope->task = task;
    task->scope = scope;
    if (!entry->certainty && scope->entry && task->kind != ompdx_task_initial)
        *entry = (struct entry_point){scope->entry, INFERRED};
}

static segment_list cut_segments(ompdr_t *report, const struct stack *stack,
                                 const struct view *view)
{
    segment_list segments = {0};
    struct segment segment = {0};
    EACH (scope, stack->scopes) {
        bool is_own =
            scope->runtime == view->runtime || (scope->runtime == IN_AGENT && scope->bracketed);
        if (is_own && scope->kind == SCOPE_TASK) {
            PUSH(ARENA(report), segment.tasks, scope);
        } else if (is_own || scope->kind == SCOPE_BASE) {
            segment.region = scope;
            /* A worker's base belongs to no region, and a league or a target starts afresh. */
            if (scope->kind == SCOPE_REGION ||
                view->seats.items[view->seats.count - 1]->region->level == 0)
                PUSH(ARENA(report), segments, segment);
            segment.tasks = (scope_list){0};
            if (scope->kind != SCOPE_REGION)
                break;
        }
    }
    /* The fork has been called, but the team does not exist yet, or no longer. */
    if (segments.count > 1 && segments.count == view->seats.count + 1 &&
        segments.items[0].region->absent && !segments.items[0].tasks.count) {
        segments.items++;
        segments.count--;
    }
    return segments;
}

static bool regions_agree(ompdr_t *report, const struct view *view, segment_list segments)
{
    for (size_t i = 0; segments.count == view->seats.count && i < segments.count; i++) {
        struct region *region = view->seats.items[i]->region;
        const struct scope *scope = segments.items[i].region;
        read_region_entry(report, region);
        if (contradicts(scope, region->entry) ||
            (scope->kind == SCOPE_REGION) != (region->level > 0) ||
            (scope->bracketed && region->size > 1))
            return false;
    }
    return segments.count == view->seats.count;
}

static void set_top(struct view *view, struct seat *seat, struct task *top)
{
    if (seat->inner) {
        seat->inner->generating = top;
        return;
    }
    if (view->task)
        view->task->status = STATUS_SUSPENDED;
    if (top)
        top->status = STATUS_RUNNING;
    view->task = top;
}

/* Memory gives the order of the tasks in a run of one-thread regions, but not which region each is
 * in. It has put them all in the innermost, `first`. */
static void spread_guessed_tasks(ompdr_t *report, struct view *view, size_t first,
                                 const segment_list *segments)
{
    task_list tasks = view->seats.items[first]->tasks;
    size_t placed = 0, end = first;
    for (; segments && end < view->seats.count && placed < tasks.count &&
           view->seats.items[end]->region->size == 1;
         end++)
        placed += segments->items[end].tasks.count;
    if (placed != tasks.count) {
        add_problem(report,
                    "the order of tasks and nested one-thread regions on thread %d is not known",
                    view->seats.items[first]->thread->number);
        tasks.items[tasks.count - 1]->generating = NULL;
        tasks.items[tasks.count - 1]->scheduling = NULL;
        set_top(view, view->seats.items[first], NULL);
        return;
    }
    for (size_t i = first, next = 0; i < end; i++) {
        struct seat *seat = view->seats.items[i];
        seat->tasks = (task_list){0};
        for (size_t left = segments->items[i].tasks.count; left--; next++) {
            struct task *task = tasks.items[next];
            task->region = seat->region;
            task->guessed = false;
            task->generating = task->scheduling = left ? tasks.items[next + 1] : seat->implicit;
            task->scheduling_certainty = INFERRED;
            PUSH(ARENA(report), seat->tasks, task);
        }
        set_top(view, seat, seat_top(seat));
    }
}

/* Adds the task at `word`, if it is started, on no stack yet, and may be the one in `scope`. */
static void try_scheduler(ompdr_t *report, const struct task *task, const struct scope *scope,
                          uint64_t word, ompd_task_handle_t **found, size_t *count)
{
    const struct library *library = &report->library;
    ompd_task_handle_t *handle;
    ompd_address_t function;
    int order = 1;
    if (library->ompdx_get_task_at(task->region->handle, word, &handle) != ompd_rc_ok)
        return;
    const struct task *known = find_task(report, handle);
    if (*found)
        library->ompd_task_handle_compare(*found, handle, &order);
    bool differs = scope->entry &&
                   library->ompd_get_task_function(handle, &function) == ompd_rc_ok &&
                   function.address != scope->entry;
    if (order != 0 && !differs && !(known && known->thread) && ++*count == 1)
        *found = handle;
    else
        library->ompd_rel_task_handle(handle);
}

/* The runtime's frame that called a task keeps the task that it will go back to. */
static struct task *infer_scheduler(ompdr_t *report, const struct scope *scope,
                                    const struct task *task, const struct scope *outer)
{
    const struct thread *thread = scope->thread;
    const struct frame *frames = thread->stack->frames;
    ompd_task_handle_t *found = NULL;
    size_t count = 0, index = scope->end;
    uint64_t word;
    while (index + 2 < thread->stack->count && frames[index].place->runtime == IN_AGENT)
        index++;
    for (int number = 0; number < REGISTER_COUNT; number++)
        if (processor_of(report)->preserved >> number & 1 &&
            frame_register(report, thread, index, number, &word))
            try_scheduler(report, task, outer, word, &found, &count);
    for (size_t i = 0, in_registers = count;
         !in_registers && i < MAX_FRAME_WORDS && index + 1 < thread->stack->count &&
         frames[index].sp + 8 * i < frames[index + 1].sp;
         i++)
        if (memory_word(report, frames[index].sp + 8 * i, &word))
            try_scheduler(report, task, outer, word, &found, &count);
    if (count == 1)
        return keep_task(report, found, task->region->runtime);
    if (found)
        report->library.ompd_rel_task_handle(found);
    return NULL;
}

static void match_tasks(ompdr_t *report, struct seat *seat, scope_list scopes)
{
    if (seat->tasks.count > scopes.count)
        return;
    for (size_t i = 0; i < seat->tasks.count; i++) {
        struct task *task = seat->tasks.items[i];
        bool is_last = i + 1 == seat->tasks.count;
        if (contradicts(scopes.items[i], task->entry) ||
            (is_last && task->scheduling == seat->implicit && i + 1 < scopes.count))
            return;
    }
    for (size_t i = 0; i < seat->tasks.count; i++) {
        struct task *task = seat->tasks.items[i];
        bind(scopes.items[i], task);
        if (i + 1 < seat->tasks.count)
            continue;
        if (!task->scheduling) {
            task->scheduling = task->undeferred        ? task->generating
                               : i + 1 == scopes.count ? seat->implicit
                                                       : infer_scheduler(report, scopes.items[i],
                                                                         task, scopes.items[i + 1]);
            task->scheduling_certainty = !task->scheduling  ? UNKNOWN
                                         : task->undeferred ? EXACT
                                                            : INFERRED;
        }
        struct task *outer = task->scheduling;
        if (outer && outer->kind == ompdx_task_explicit && !outer->thread && i + 1 < scopes.count) {
            outer->thread = seat->thread;
            PUSH(ARENA(report), seat->tasks, outer);
            follow_generators(report, outer);
        }
    }
}

static enum arrival arrival_of(const struct scope *scope)
{
    const struct routine *routine = scope->callout.routine;
    return scope->absent                              ? AT_FINAL_BARRIER
           : routine && routine->kind == CALL_BARRIER ? AT_BARRIER
                                                      : NOT_ARRIVED;
}

static void match_view(ompdr_t *report, struct thread *thread, struct view *view)
{
    segment_list segments = cut_segments(report, thread->stack, view);
    bool agree = regions_agree(report, view, segments);
    for (size_t i = 0; i < view->seats.count; i++)
        if (view->seats.items[i]->tasks.count && view->seats.items[i]->tasks.items[0]->guessed)
            spread_guessed_tasks(report, view, i, agree ? &segments : NULL);
    for (size_t i = 0; agree && i < view->seats.count; i++) {
        struct seat *seat = view->seats.items[i];
        bind(segments.items[i].region, seat->implicit);
        match_tasks(report, seat, segments.items[i].tasks);
        seat->arrival = arrival_of(segments.items[i].region);
    }
    const struct scope *innermost = thread->stack->scopes.items[0];
    if (!agree && view == thread->view && view->task == view->seats.items[0]->implicit &&
        !innermost->absent)
        view->seats.items[0]->arrival = arrival_of(innermost);
    EACH (seat, view->seats)
        seat->region->arrivals += seat->arrival != NOT_ARRIVED;
}

/* A thread that is in regions of two runtimes is active in the one that is innermost on its stack.
 */
static void choose_view(struct thread *thread)
{
    EACH (scope, thread->stack->scopes)
        EACH (view, thread->views)
            if (scope->kind != SCOPE_BASE && view->runtime == scope->runtime && view->seats.count) {
                thread->view = view;
                return;
            }
}

void analyse_thread(ompdr_t *report, struct thread *thread)
{
    if (thread->analysed)
        return;
    thread->analysed = true;
    walk_thread(report, thread);
    thread->stack = read_stack(report, thread);
    find_scopes(report, thread);
    choose_view(thread);
    EACH (view, thread->views)
        if (view->seats.count && report->library.extended)
            match_view(report, thread, view);
}
