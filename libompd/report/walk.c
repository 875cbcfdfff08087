/* What memory alone says: where each thread is, and which tasks wait to run. */
#include "report/snapshot.h"

static void read_member(ompdr_t *report, struct seat *seat)
{
    const struct library *library = &report->library;
    ompd_thread_handle_t *handle;
    uint64_t lwp = 0;
    if (library->ompd_get_thread_in_parallel(seat->region->handle, seat_number(seat), &handle) !=
        ompd_rc_ok)
        return;
    ompd_rc_t rc = library->ompd_get_thread_id(handle, OMPD_THREAD_ID_LWP, sizeof lwp, &lwp);
    if (rc == ompd_rc_ok) {
        seat->lwp = (int)lwp;
        seat->thread = thread_by_lwp(report, seat->lwp);
    }
    seat->lost = library->extended && rc == ompd_rc_unavailable;
    /* A library that gives no LWPs can still compare threads. */
    for (size_t i = 0;
         rc != ompd_rc_ok && !library->extended && !seat->thread && i < report->now.threads.count;
         i++) {
        struct thread *thread = report->now.threads.items[i];
        int order;
        if (thread->view &&
            library->ompd_thread_handle_compare(handle, thread->view->handle, &order) ==
                ompd_rc_ok &&
            order == 0) {
            seat->thread = thread;
            seat->lwp = thread->lwp;
        }
    }
    library->ompd_rel_thread_handle(handle);
}

struct thread *walk_primary(ompdr_t *report, struct region *region)
{
    if (!region->members_read && !region->seats[0].thread)
        read_member(report, region->seats);
    return region->seats[0].thread;
}

static void walk_members(ompdr_t *report, struct region *region)
{
    for (int number = 0; !region->members_read && number < region->size; number++)
        if (!region->seats[number].thread)
            read_member(report, &region->seats[number]);
    region->members_read = report->library.extended;
}

/* The seat in the enclosing region of the thread that forked `inner`. */
static struct seat *outer_seat(ompdr_t *report, const struct region *inner,
                               const struct thread *thread)
{
    struct region *outer = inner->parent;
    const struct task *generating = inner->generating;
    if (!outer || outer->size == 1)
        return outer ? outer->seats : NULL;
    if (generating && generating->kind != ompdx_task_explicit && generating->region == outer)
        return &outer->seats[generating->thread_num];
    walk_members(report, outer);
    for (int number = 0; number < outer->size; number++)
        if (outer->seats[number].thread == thread)
            return &outer->seats[number];
    return NULL;
}

static struct task *read_scheduler(ompdr_t *report, struct task *task)
{
    ompd_task_handle_t *handle;
    struct task *scheduling = task->undeferred ? task->generating : NULL;
    if (!task->undeferred &&
        report->library.ompd_get_scheduling_task_handle(task->handle, &handle) == ompd_rc_ok)
        scheduling = keep_task(report, handle, task->region->runtime);
    follow_generators(report, scheduling);
    task->scheduling = scheduling;
    task->scheduling_certainty = scheduling ? EXACT : UNKNOWN;
    return scheduling;
}

static void take_seats(ompdr_t *report, struct thread *thread, struct view *view, struct seat *seat)
{
    struct task *top = view->task;
    for (struct region *inner = NULL; seat && !seat->implicit->thread;
         seat = outer_seat(report, inner, thread)) {
        seat->thread = seat->implicit->thread = thread;
        seat->lwp = thread->lwp;
        seat->inner = inner;
        PUSH(ARENA(report), view->seats, seat);
        follow_generators(report, seat->implicit);
        for (; top && top->kind == ompdx_task_explicit && !top->thread;
             top = read_scheduler(report, top)) {
            top->thread = thread;
            PUSH(ARENA(report), seat->tasks, top);
        }
        if (seat_number(seat) != 0)
            return;
        inner = seat->region;
        top = inner->generating;
    }
}

static void walk_view(ompdr_t *report, struct thread *thread, struct view *view)
{
    const struct library *library = &report->library;
    ompd_parallel_handle_t *parallel;
    ompd_task_handle_t *task;
    ompd_word_t state, number;
    ompd_wait_id_t wait_id;
    ompd_rc_t rc = library->ompd_get_curr_parallel_handle(view->handle, &parallel);
    if (rc != ompd_rc_ok) {
        view->idle = library->ompd_get_state(view->handle, &state, &wait_id) == ompd_rc_ok &&
                     state == ompt_state_idle;
        if (rc != ompd_rc_unavailable)
            add_problem(report, "the team of thread %d cannot be read (%s)", thread->number,
                        rc_name(rc));
        return;
    }
    struct region *region = keep_region(report, parallel, view->runtime);
    if (!region ||
        library->ompd_get_icv_from_scope(view->handle, ompd_scope_thread, report->thread_num_icv,
                                         &number) != ompd_rc_ok ||
        number < 0 || number >= region->size)
        return;
    rc = (library->extended ? library->ompdx_get_curr_task_handle
                            : library->ompd_get_curr_task_handle)(view->handle, &task);
    if (rc == ompd_rc_ok)
        view->task = keep_task(report, task, view->runtime);
    else if (rc != ompd_rc_unavailable)
        add_problem(report, "the task of thread %d cannot be read (%s)", thread->number,
                    rc_name(rc));
    if (view->task)
        view->task->status = STATUS_RUNNING;
    follow_generators(report, view->task);
    take_seats(report, thread, view, &region->seats[number]);
}

/* A thread that one runtime created, and that has forked in another, is active in that other. */
static int activity(const struct view *view)
{
    if (view->seats.count == 0)
        return view->idle ? 2 : 0;
    if (view->seats.items[0]->region->level == 0)
        return 1;
    return view->seats.items[view->seats.count - 1]->region->level == 0 ? 4 : 3;
}

void walk_thread(ompdr_t *report, struct thread *thread)
{
    const struct library *library = &report->library;
    if (thread->walked)
        return;
    thread->walked = true;
    read_runtimes(report);
    int count = !report->space ? 0 : library->extended ? (int)report->now.runtimes.count : 1;
    for (int runtime = 0; runtime < count; runtime++) {
        ompd_thread_handle_t *handle;
        uint64_t lwp = (uint64_t)thread->lwp;
        ompd_rc_t status =
            library->extended ? report->now.runtimes.items[runtime]->status : ompd_rc_ok;
        thread->unreadable |= status != ompd_rc_ok && status != ompd_rc_unavailable;
        if (status != ompd_rc_ok)
            continue;
        ompd_rc_t rc =
            library->extended
                ? library->ompdx_get_thread_handle(report->space, runtime, thread->lwp, &handle)
                : library->ompd_get_thread_handle(report->space, OMPD_THREAD_ID_LWP, sizeof lwp,
                                                  &lwp, &handle);
        if (rc != ompd_rc_ok) {
            thread->unreadable = rc != ompd_rc_unavailable && library->extended;
            if (thread->unreadable)
                add_problem(report, "whether thread %d is an OpenMP thread cannot be read (%s)",
                            thread->number, rc_name(rc));
            continue;
        }
        struct view *view = NEW(ARENA(report), struct view, 1);
        *view = (struct view){.handle = handle, .runtime = runtime};
        PUSH(ARENA(report), thread->views, view);
        walk_view(report, thread, view);
        if (!thread->view || activity(view) > activity(thread->view))
            thread->view = view;
    }
}

struct visit {
    ompdr_t *report;
    int runtime;
    struct task *predecessor;
};

static ompd_rc_t keep_pending(ompd_task_handle_t *handle, void *data)
{
    const struct visit *visit = data;
    struct task *task = keep_task(visit->report, handle, visit->runtime);
    if (!task)
        return ompd_rc_error;
    follow_generators(visit->report, task);
    if (visit->predecessor)
        PUSH(ARENA(visit->report), task->depends_on, visit->predecessor);
    else if (task->status == STATUS_SUSPENDED && !task->thread)
        task->status = STATUS_QUEUED; /* an untied task, between two of its parts */
    return ompd_rc_ok;
}

void walk_pending(ompdr_t *report)
{
    const struct library *library = &report->library;
    EACH (region, report->now.regions) {
        walk_members(report, region);
        read_region_entry(report, region);
        struct visit visit = {report, region->runtime, NULL};
        ompd_rc_t rc = library->extended ? library->ompdx_visit_pending_tasks(region->handle,
                                                                              keep_pending, &visit)
                                         : ompd_rc_ok;
        if (rc != ompd_rc_ok && rc != ompd_rc_unavailable)
            add_problem(report, "the queued tasks of a team cannot all be read (%s)", rc_name(rc));
    }
    EACH (task, report->now.tasks) {
        if (task->kind != ompdx_task_explicit)
            continue;
        task->region->task_counts[task->status]++;
        struct visit visit = {report, task->region->runtime, task};
        ompd_rc_t rc = library->extended
                           ? library->ompdx_visit_successors(task->handle, keep_pending, &visit)
                           : ompd_rc_ok;
        if (rc != ompd_rc_ok)
            add_problem(report, "the dependences of a task cannot all be read (%s)", rc_name(rc));
    }
}
