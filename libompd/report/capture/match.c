/* Joins the tasks that memory shows on a thread with the scopes of its stack. Where the two do
 * not agree, as while a construct begins or ends, nothing is concluded. */
#include "report/capture/stack.h"

enum { MAX_FRAME_WORDS = 64 };

/* The scopes of one member: its explicit tasks, innermost first, and its region's. */
struct segment {
    scope_list tasks;
    struct scope *region;
};

typedef VECTOR(struct segment) segment_list;

static bool contradicts(const struct scope *scope, struct entry_point entry)
{
    const struct captured_scope *captured = captured_scope(scope);
    return captured->entry_is_sure && entry.certainty == EXACT && entry.address != captured->entry;
}

static void bind(struct scope *scope, struct task *task)
{
    struct entry_point *entry = task_entry(task);
    uint64_t seen = captured_scope(scope)->entry;
    scope->task = task;
    task->scope = scope;
    if (!entry->certainty && seen && task->kind != TASK_INITIAL)
        *entry = (struct entry_point){seen, INFERRED};
}

static segment_list cut_segments(struct capture *capture, const struct thread *thread,
                                 const struct view *view)
{
    segment_list segments = {0};
    struct segment segment = {0};
    EACH (scope, thread->scopes) {
        const struct captured_scope *captured = captured_scope(scope);
        bool is_own = captured->runtime == view->runtime ||
                      (captured->runtime == IN_AGENT && captured->inline_site);
        if (is_own && scope->kind == SCOPE_TASK) {
            PUSH(ARENA(capture), segment.tasks, scope);
        } else if (is_own || scope->kind == SCOPE_BASE) {
            segment.region = scope;
            /* A worker's base belongs to no region, and a league or a target starts afresh. */
            if (scope->kind == SCOPE_REGION || outermost_in(view)->region->level == 0)
                PUSH(ARENA(capture), segments, segment);
            segment.tasks = (scope_list){0};
            if (scope->kind != SCOPE_REGION)
                break;
        }
    }
    /* The fork has been called, but the team does not exist yet, or no longer. */
    if (segments.count > 1 && segments.count == view->members.count + 1 &&
        segments.items[0].region->edge != NO_EDGE && !segments.items[0].tasks.count) {
        segments.items++;
        segments.count--;
    }
    return segments;
}

static bool regions_agree(struct capture *capture, const struct view *view, segment_list segments)
{
    for (size_t i = 0; segments.count == view->members.count && i < segments.count; i++) {
        struct region *region = view->members.items[i]->region;
        const struct scope *scope = segments.items[i].region;
        read_region_entry(capture, region);
        if (contradicts(scope, captured_region(region)->entry) ||
            (scope->kind == SCOPE_REGION) != (region->level > 0) ||
            (captured_scope(scope)->inline_site && region->size > 1))
            return false;
    }
    return segments.count == view->members.count;
}

static void set_top(struct view *view, struct member *member, struct task *top)
{
    if (member->inner) {
        member->inner->generating = top;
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
static void spread_guessed_tasks(struct capture *capture, struct view *view, size_t first,
                                 const segment_list *segments)
{
    task_list tasks = view->members.items[first]->tasks;
    size_t placed = 0, end = first;
    for (; segments && end < view->members.count && placed < tasks.count &&
           view->members.items[end]->region->size == 1;
         end++)
        placed += segments->items[end].tasks.count;
    if (placed != tasks.count) {
        PROBLEM(capture,
                "the order of tasks and nested one-thread regions on thread %d is not known",
                view->members.items[first]->thread->number);
        tasks.items[tasks.count - 1]->generating = NULL;
        tasks.items[tasks.count - 1]->scheduling = NULL;
        set_top(view, view->members.items[first], NULL);
        return;
    }
    for (size_t i = first, next = 0; i < end; i++) {
        struct member *member = view->members.items[i];
        member->tasks = (task_list){0};
        for (size_t left = segments->items[i].tasks.count; left--; next++) {
            struct task *task = tasks.items[next];
            task->region = member->region;
            task->region_is_guessed = false;
            task->generating = task->scheduling = left ? tasks.items[next + 1] : member->implicit;
            task->scheduling_certainty = INFERRED;
            PUSH(ARENA(capture), member->tasks, task);
        }
        set_top(view, member, top_task(member));
    }
}

/* Adds the task at `word`, if it is started, on no stack yet, and may be the one in `scope`. */
static void try_scheduler(struct capture *capture, const struct task *task,
                          const struct scope *scope, uint64_t word, ompd_task_handle_t **found,
                          size_t *count)
{
    const struct library *library = &capture->library;
    ompd_task_handle_t *handle;
    ompd_address_t function;
    int order = 1;
    if (library->ompdx_get_task_at(captured_region(task->region)->handle, word, &handle) !=
        ompd_rc_ok)
        return;
    const struct task *known = find_task(capture, handle);
    if (*found)
        library->ompd_task_handle_compare(*found, handle, &order);
    uint64_t entry = captured_scope(scope)->entry;
    bool differs = entry && library->ompd_get_task_function(handle, &function) == ompd_rc_ok &&
                   function.address != entry;
    if (order != 0 && !differs && !(known && known->thread) && ++*count == 1)
        *found = handle;
    else
        library->ompd_rel_task_handle(handle);
}

/* The runtime's frame that called a task keeps the task that it will go back to. */
static struct task *infer_scheduler(struct capture *capture, const struct scope *scope,
                                    const struct task *task, const struct scope *outer)
{
    const struct thread *thread = scope->thread;
    const struct frame *frames = thread->frames.items;
    ompd_task_handle_t *found = NULL;
    size_t count = 0, index = scope->end;
    uint64_t word;
    while (index + 2 < thread->frames.count && frames[index].place->owner == AGENT_CODE)
        index++;
    for (int number = 0; number < CPU_REGISTERS; number++)
        if (cpu_preserves(capture->code.cpu, number) &&
            frame_register(capture, thread, index, number, &word))
            try_scheduler(capture, task, outer, word, &found, &count);
    for (size_t i = 0, in_registers = count;
         !in_registers && i < MAX_FRAME_WORDS && index + 1 < thread->frames.count &&
         frames[index].sp + 8 * i < frames[index + 1].sp;
         i++)
        if (memory_word(capture, frames[index].sp + 8 * i, &word))
            try_scheduler(capture, task, outer, word, &found, &count);
    if (count == 1)
        return keep_task(capture, found, task->region->runtime);
    if (found)
        capture->library.ompd_rel_task_handle(found);
    return NULL;
}

static void find_scheduler(struct capture *capture, const struct member *member, scope_list scopes,
                           size_t index)
{
    struct task *task = member->tasks.items[index];
    if (task->undeferred)
        task->scheduling = task->generating;
    else if (index + 1 == scopes.count)
        task->scheduling = member->implicit;
    else
        task->scheduling =
            infer_scheduler(capture, scopes.items[index], task, scopes.items[index + 1]);
    if (task->scheduling)
        task->scheduling_certainty = task->undeferred ? EXACT : INFERRED;
}

static void match_tasks(struct capture *capture, struct member *member, scope_list scopes)
{
    if (member->tasks.count > scopes.count)
        return;
    for (size_t i = 0; i < member->tasks.count; i++) {
        struct task *task = member->tasks.items[i];
        bool is_last = i + 1 == member->tasks.count;
        if (contradicts(scopes.items[i], *task_entry(task)) ||
            (is_last && task->scheduling == member->implicit && i + 1 < scopes.count))
            return;
    }
    for (size_t i = 0; i < member->tasks.count; i++) {
        struct task *task = member->tasks.items[i];
        bind(scopes.items[i], task);
        if (i + 1 < member->tasks.count)
            continue;
        if (!task->scheduling)
            find_scheduler(capture, member, scopes, i);
        struct task *outer = task->scheduling;
        if (outer && outer->kind == TASK_EXPLICIT && !outer->thread && i + 1 < scopes.count) {
            outer->thread = member->thread;
            PUSH(ARENA(capture), member->tasks, outer);
            follow_generators(capture, outer);
        }
    }
}

static enum arrival arrival_of(const struct scope *scope)
{
    const struct routine *routine = captured_scope(scope)->call.routine;
    if (scope->edge != NO_EDGE)
        return AT_FINAL_BARRIER;
    return routine && routine->kind == CALL_BARRIER ? AT_BARRIER : NOT_ARRIVED;
}

static void note_arrival(struct view *view, const struct member *member, const struct scope *scope)
{
    captured_region(member->region)->absentees += arrival_of(scope) == NOT_ARRIVED;
    if (member == view->members.items[0])
        view->arrival = arrival_of(scope);
}

static void match_view(struct capture *capture, struct thread *thread, struct view *view)
{
    segment_list segments = cut_segments(capture, thread, view);
    bool agree = regions_agree(capture, view, segments);
    EACH (member, view->members)
        if (member->tasks.count && member->tasks.items[0]->region_is_guessed)
            spread_guessed_tasks(capture, view, member_at, agree ? &segments : NULL);
    if (!agree) {
        const struct scope *innermost = thread->scopes.items[0];
        const struct member *member = view->members.items[0];
        if (view == view_of(thread) && view->task == member->implicit && innermost->edge == NO_EDGE)
            note_arrival(view, member, innermost);
        return;
    }
    EACH (member, view->members) {
        bind(segments.items[member_at].region, member->implicit);
        match_tasks(capture, member, segments.items[member_at].tasks);
        note_arrival(view, member, segments.items[member_at].region);
    }
}

/* The region that a thread has set aside is the first one outside its target region. */
static void match_set_aside(const struct thread *thread)
{
    const struct member *member = captured_thread(thread)->set_aside;
    bool is_outside = false;
    EACH (scope, thread->scopes) {
        if (member && is_outside && scope->kind == SCOPE_REGION) {
            bind(scope, member->implicit);
            note_arrival(view_of(thread), member, scope);
            return;
        }
        is_outside |= scope->kind == SCOPE_TARGET;
    }
}

/* Memory cannot order the regions of two runtimes on one thread, but its stack does. */
static struct view *innermost_view(const struct thread *thread)
{
    EACH (scope, thread->scopes)
        EACH (view, captured_thread(thread)->views)
            if (scope->kind != SCOPE_BASE && view->runtime == captured_scope(scope)->runtime &&
                view->members.count)
                return view;
    return view_of(thread);
}

/* A function that has ended in a jump leaves no frame, and on AArch64 libomp keeps no register with
 * its address. Memory then tells which function it was, and so which jump. */
static void name_frameless_scopes(struct capture *capture, const struct thread *thread)
{
    EACH (scope, thread->scopes) {
        struct captured_scope *captured = captured_scope(scope);
        if (captured->entry || captured->inline_site || scope->kind != SCOPE_REGION ||
            !scope->task || task_entry(scope->task)->certainty != EXACT)
            continue;
        captured->entry = task_entry(scope->task)->address;
        if (captured->call.routine && captured->call.caller == scope->end)
            find_runtime_call(capture, scope);
    }
}

void analyse_thread(struct capture *capture, struct thread *thread)
{
    struct captured_thread *captured = captured_thread(thread);
    if (captured->analysed)
        return;
    captured->analysed = true;
    walk_thread(capture, thread);
    read_stack(capture, thread);
    find_unread_starter(capture, thread);
    find_scopes(capture, thread);
    captured->view = innermost_view(thread);
    EACH (view, captured->views)
        if (view->members.count && capture->library.extended)
            match_view(capture, thread, view);
    match_set_aside(thread);
    name_frameless_scopes(capture, thread);
    /* Matching may have corrected its current task. */
    if (captured->view)
        choose_view(thread, captured->view);
}

struct thread *analyse_forker(struct capture *capture, const struct thread *thread)
{
    const struct member *outermost = outermost_in(view_of(thread));
    struct thread *forker = outermost ? walk_primary(capture, outermost->region) : NULL;
    if (!forker || forker == thread)
        return NULL;
    analyse_thread(capture, forker);
    return forker;
}
