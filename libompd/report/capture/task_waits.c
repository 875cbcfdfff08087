/* Which tasks a taskwait, a taskgroup or a dependence waits for. */
#include "report/capture/capture.h"

static bool awaits(struct capture *capture, const struct thread *thread, const struct task *task)
{
    bool result = true;
    if (thread->wait.kind == WAIT_CHILDREN)
        return true;
    ompdx_task_wait_t wait =
        thread->wait.kind == WAIT_TASKGROUP ? ompdx_wait_taskgroup : ompdx_wait_dependence;
    return capture->library.ompdx_task_awaits(captured_task(thread->task)->handle, wait,
                                              captured_task(task)->handle, &result) == ompd_rc_ok &&
           result;
}

static bool waits_for_tasks(const struct thread *thread)
{
    return is_task_wait(thread->wait.kind) && thread->task && captured_task(thread->task)->handle;
}

/* The thread that waits in the task which has generated this one, or null. */
static struct thread *waiting_parent(const struct task *task)
{
    struct thread *parent = task->generating ? task->generating->thread : NULL;
    return parent && waits_for_tasks(parent) && parent->task == task->generating ? parent : NULL;
}

static void find_waiters(struct capture *capture, struct task *task, thread_list in_taskgroups)
{
    struct thread *parent = waiting_parent(task);
    if (parent && awaits(capture, parent, task))
        PUSH(ARENA(capture), parent->wait.tasks, task);
    /* Of a group's deeper descendants, only those that have begun can be stuck. */
    if (!task->thread && task->status != STATUS_DETACHED)
        return;
    EACH (thread, in_taskgroups)
        if (thread != parent && thread != task->thread && thread->task->region == task->region &&
            awaits(capture, thread, task))
            PUSH(ARENA(capture), thread->wait.tasks, task);
}

static void settle_wait(struct thread *thread)
{
    struct wait *wait = &thread->wait;
    /* A task that has a waiter among its successors is proof enough. */
    if (wait->kind == WAIT_DEPENDENCE && wait->tasks.count) {
        wait->blocked = true;
        wait->certainty = EXACT;
    }
    wait->blocked &= wait->tasks.count > 0;
    if (thread->state == STATE_RUNTIME && wait->blocked)
        thread->state = wait->kind == WAIT_TASKGROUP ? STATE_TASKGROUP : STATE_TASKWAIT;
    else if (thread->state == STATE_RUNTIME)
        *wait = (struct wait){0};
}

void read_task_waits(struct capture *capture)
{
    const struct snapshot *snapshot = capture->snapshot;
    thread_list in_taskgroups = {0};
    EACH (thread, snapshot->threads)
        if (waits_for_tasks(thread) && thread->wait.kind == WAIT_TASKGROUP)
            PUSH(ARENA(capture), in_taskgroups, thread);
    EACH (task, snapshot->tasks)
        if (task->kind == TASK_EXPLICIT && task->status != STATUS_COMPLETED)
            find_waiters(capture, task, in_taskgroups);
    EACH (thread, snapshot->threads)
        if (waits_for_tasks(thread))
            settle_wait(thread);
}
