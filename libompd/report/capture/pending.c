/* The tasks that no thread runs: queued, blocked and detached ones. */
#include "report/capture/capture.h"

struct visit {
    struct capture *capture;
    int runtime;
    struct task *predecessor;
};

static ompd_rc_t keep_pending(ompd_task_handle_t *handle, void *data)
{
    const struct visit *visit = data;
    struct task *task = keep_task(visit->capture, handle, visit->runtime);
    if (!task)
        return ompd_rc_error;
    follow_generators(visit->capture, task);
    if (visit->predecessor)
        PUSH(ARENA(visit->capture), task->depends_on, visit->predecessor);
    else if (task->status == STATUS_SUSPENDED && !task->thread)
        task->status = STATUS_QUEUED; /* an untied task, between two of its parts */
    return ompd_rc_ok;
}

static void walk_queues(struct capture *capture, struct region *region)
{
    struct visit visit = {capture, region->runtime, NULL};
    ompd_rc_t rc = capture->library.ompdx_visit_pending_tasks(captured_region(region)->handle,
                                                              keep_pending, &visit);
    if (rc != ompd_rc_ok && rc != ompd_rc_unavailable)
        PROBLEM(capture, "the queued tasks of a team cannot all be read (%s)", rc_name(rc));
}

static void walk_successors(struct capture *capture, struct task *task)
{
    struct visit visit = {capture, task->region->runtime, task};
    ompd_rc_t rc =
        capture->library.ompdx_visit_successors(captured_task(task)->handle, keep_pending, &visit);
    if (rc != ompd_rc_ok)
        PROBLEM(capture, "the dependences of a task cannot all be read (%s)", rc_name(rc));
}

void walk_pending(struct capture *capture)
{
    EACH (region, capture->snapshot->regions) {
        walk_members(capture, region);
        read_region_entry(capture, region);
        if (capture->library.extended)
            walk_queues(capture, region);
        EACH_MEMBER (member, region)
            EACH (task, member->tasks)
                task->depth = (int)task_at;
    }
    EACH (task, capture->snapshot->tasks) {
        if (task->kind != TASK_EXPLICIT)
            continue;
        task->region->task_counts[task->status]++;
        if (capture->library.extended)
            walk_successors(capture, task);
    }
}
