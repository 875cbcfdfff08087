/* What memory alone says of where each thread is. */
#include "report/capture/capture.h"

/* A library that gives no LWPs can still compare threads. */
static struct thread *thread_with_handle(struct capture *capture, ompd_thread_handle_t *handle)
{
    int order;
    EACH (thread, capture->snapshot->threads)
        if (view_of(thread) &&
            capture->library.ompd_thread_handle_compare(handle, view_of(thread)->handle, &order) ==
                ompd_rc_ok &&
            order == 0)
            return thread;
    return NULL;
}

static void note_member(struct capture *capture, struct member *member)
{
    struct captured_thread *thread = captured_thread(member->thread);
    const struct member *own = outermost_in(thread->view);
    member->lwp = member->thread->lwp;
    bool has_started_afresh = capture->library.extended && own && own->region->level == 0 &&
                              own->region->runtime == member->region->runtime &&
                              member->region->level > 0 && !member->implicit->thread;
    if (has_started_afresh &&
        (!thread->set_aside || thread->set_aside->region->level < member->region->level))
        thread->set_aside = member;
}

static void read_member(struct capture *capture, struct member *member)
{
    const struct library *library = &capture->library;
    ompd_thread_handle_t *handle;
    uint64_t lwp = 0;
    if (library->ompd_get_thread_in_parallel(captured_region(member->region)->handle,
                                             thread_num_of(member), &handle) != ompd_rc_ok)
        return;
    ompd_rc_t rc = library->ompd_get_thread_id(handle, OMPD_THREAD_ID_LWP, sizeof lwp, &lwp);
    if (rc == ompd_rc_ok)
        member->thread = thread_by_own_lwp(capture, (int)lwp);
    else if (library->extended)
        member->lost = rc == ompd_rc_unavailable;
    else
        member->thread = thread_with_handle(capture, handle);
    if (member->thread)
        note_member(capture, member);
    else if (rc == ompd_rc_ok && capture->stop.namespace == SAME_NAMESPACE)
        member->lwp = (int)lwp;
    library->ompd_rel_thread_handle(handle);
}

struct thread *walk_primary(struct capture *capture, struct region *region)
{
    if (!captured_region(region)->members_read && !region->members[0].thread)
        read_member(capture, region->members);
    return region->members[0].thread;
}

void walk_members(struct capture *capture, struct region *region)
{
    if (captured_region(region)->members_read)
        return;
    EACH_MEMBER (member, region) {
        if (!member->thread)
            read_member(capture, member);
        captured_region(region)->absentees += member->lost;
    }
    captured_region(region)->members_read = capture->library.extended;
}

/* The part in the enclosing region of the thread that forked `inner`. */
static struct member *find_forker(struct capture *capture, const struct region *inner,
                                  const struct thread *thread)
{
    struct region *outer = inner->parent;
    const struct task *generating = inner->generating;
    if (!outer)
        return NULL;
    if (outer->size == 1)
        return outer->members;
    if (generating && generating->kind != TASK_EXPLICIT && generating->region == outer)
        return &outer->members[generating->thread_num];
    walk_members(capture, outer);
    EACH_MEMBER (member, outer)
        if (member->thread == thread)
            return member;
    return NULL;
}

static struct task *read_scheduler(struct capture *capture, struct task *task)
{
    ompd_task_handle_t *handle;
    if (task->undeferred)
        task->scheduling = task->generating;
    else if (capture->library.ompd_get_scheduling_task_handle(captured_task(task)->handle,
                                                              &handle) == ompd_rc_ok)
        task->scheduling = keep_task(capture, handle, task->region->runtime);
    follow_generators(capture, task->scheduling);
    task->scheduling_certainty = task->scheduling ? EXACT : UNKNOWN;
    return task->scheduling;
}

/* Gives the thread its part in one region, and in those around it for as long as it is primary. */
static void join_regions(struct capture *capture, struct thread *thread, struct view *view,
                         struct member *member)
{
    struct task *top = view->task;
    for (struct region *inner = NULL; member && !member->implicit->thread;
         member = find_forker(capture, inner, thread)) {
        member->thread = member->implicit->thread = thread;
        member->lwp = thread->lwp;
        member->inner = inner;
        if (inner)
            inner->forker = member;
        PUSH(ARENA(capture), view->members, member);
        follow_generators(capture, member->implicit);
        for (; top && top->kind == TASK_EXPLICIT && !top->thread;
             top = read_scheduler(capture, top)) {
            top->thread = thread;
            PUSH(ARENA(capture), member->tasks, top);
        }
        if (thread_num_of(member) != 0)
            return;
        inner = member->region;
        top = inner->generating;
    }
}

static void read_current_task(struct capture *capture, const struct thread *thread,
                              struct view *view)
{
    const struct library *library = &capture->library;
    ompd_task_handle_t *handle;
    ompd_rc_t rc = library->extended ? library->ompdx_get_curr_task_handle(view->handle, &handle)
                                     : library->ompd_get_curr_task_handle(view->handle, &handle);
    if (rc == ompd_rc_ok)
        view->task = keep_task(capture, handle, view->runtime);
    else if (rc != ompd_rc_unavailable)
        PROBLEM(capture, "the task of thread %d cannot be read (%s)", thread->number, rc_name(rc));
    if (view->task)
        view->task->status = STATUS_RUNNING;
    follow_generators(capture, view->task);
}

static void walk_view(struct capture *capture, struct thread *thread, struct view *view)
{
    const struct library *library = &capture->library;
    ompd_parallel_handle_t *parallel;
    ompd_word_t state, number;
    ompd_wait_id_t wait_id;
    ompd_rc_t rc = library->ompd_get_curr_parallel_handle(view->handle, &parallel);
    if (rc != ompd_rc_ok) {
        view->idle = library->ompd_get_state(view->handle, &state, &wait_id) == ompd_rc_ok &&
                     state == ompt_state_idle;
        if (rc != ompd_rc_unavailable)
            PROBLEM(capture, "the team of thread %d cannot be read (%s)", thread->number,
                    rc_name(rc));
        return;
    }
    struct region *region = keep_region(capture, parallel, view->runtime);
    if (!region ||
        library->ompd_get_icv_from_scope(view->handle, ompd_scope_thread, capture->thread_num_icv,
                                         &number) != ompd_rc_ok ||
        number < 0 || number >= region->size)
        return;
    read_current_task(capture, thread, view);
    join_regions(capture, thread, view, &region->members[number]);
}

void choose_view(struct thread *thread, struct view *view)
{
    captured_thread(thread)->view = view;
    thread->member = view->members.count ? view->members.items[0] : NULL;
    thread->task = view->task;
    thread->runtime = view->runtime;
    if (view->idle) {
        thread->state = STATE_IDLE;
        thread->state_certainty = EXACT;
    }
}

static ompd_rc_t get_handle(struct capture *capture, struct thread *thread, int runtime,
                            ompd_thread_handle_t **handle)
{
    const struct library *library = &capture->library;
    uint64_t lwp = (uint64_t)own_lwp(capture, thread);
    if (library->extended)
        return library->ompdx_get_thread_handle(capture->space, runtime, (int)lwp, handle);
    return library->ompd_get_thread_handle(capture->space, OMPD_THREAD_ID_LWP, sizeof lwp, &lwp,
                                           handle);
}

/* Adds the view of one runtime, if that knows the thread. */
static enum answer walk_runtime(struct capture *capture, struct thread *thread, int runtime)
{
    bool is_extended = capture->library.extended;
    enum runtime_status status =
        is_extended ? capture->snapshot->runtimes.items[runtime]->status : RUNTIME_READABLE;
    if (status != RUNTIME_READABLE)
        return status == RUNTIME_NOT_STARTED ? NO : CANNOT_TELL;
    ompd_thread_handle_t *handle;
    ompd_rc_t rc = get_handle(capture, thread, runtime, &handle);
    if (rc == ompd_rc_unavailable)
        return NO;
    if (rc != ompd_rc_ok) {
        /* The C library does not list a thread that is just starting or ending. */
        if (is_extended && rc != ompd_rc_bad_input)
            PROBLEM(capture, "whether thread %d is an OpenMP thread cannot be read (%s)",
                    thread->number, rc_name(rc));
        return CANNOT_TELL;
    }
    struct view *view = NEW(ARENA(capture), struct view, 1);
    *view = (struct view){.handle = handle, .runtime = runtime};
    PUSH(ARENA(capture), captured_thread(thread)->views, view);
    thread->is_helper |= is_helper(capture, handle);
    walk_view(capture, thread, view);
    return YES;
}

static void choose_active_view(struct capture *capture, struct thread *thread)
{
    const struct captured_thread *captured = captured_thread(thread);
    int active = -1;
    if (captured->views.count > 1)
        capture->library.ompdx_get_active_runtime(capture->space, own_lwp(capture, thread),
                                                  &active);
    EACH (view, captured->views)
        if (view_at == 0 || view->runtime == active)
            choose_view(thread, view);
}

void walk_thread(struct capture *capture, struct thread *thread)
{
    if (captured_thread(thread)->walked)
        return;
    captured_thread(thread)->walked = true;
    read_runtimes(capture);
    if (!capture->space)
        return;
    int count = capture->library.extended ? (int)capture->stop.runtimes.count : 1;
    bool is_unsure = false;
    for (int runtime = 0; runtime < count; runtime++)
        is_unsure |= walk_runtime(capture, thread, runtime) == CANNOT_TELL;
    choose_active_view(capture, thread);
    if (view_of(thread))
        thread->is_openmp = YES;
    else if (!is_unsure)
        thread->is_openmp = NO;
}
