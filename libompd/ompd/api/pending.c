/* The extension's walks over tasks that no thread is running. */
#include "ompd/api/api.h"

struct tool_visitor {
    struct task_visitor base;
    ompd_address_space_handle_t *space;
    struct loaded_runtime *runtime;
    ompdx_task_visitor_t visit;
    void *data;
};

static ompd_rc_t hand_to_tool(const struct task_visitor *base, const struct runtime_task *task)
{
    const struct tool_visitor *visitor = (const struct tool_visitor *)base;
    ompd_task_handle_t *handle;
    TRY(task_handle_new(visitor->space, visitor->runtime, task, &handle));
    return visitor->visit(handle, visitor->data);
}

ompd_rc_t ompdx_visit_pending_tasks(ompd_parallel_handle_t *parallel, ompdx_task_visitor_t visit,
                                    void *data)
{
    REQUIRE(parallel, visit);
    struct tool_visitor visitor = {{hand_to_tool}, parallel->space, parallel->runtime, visit, data};
    return parallel->ended.size ? ompd_rc_ok
                                : parallel->runtime->backend->visit_pending(
                                      parallel->runtime, &parallel->region, &visitor.base);
}

ompd_rc_t ompdx_visit_successors(ompd_task_handle_t *task, ompdx_task_visitor_t visit, void *data)
{
    REQUIRE(task, visit);
    struct tool_visitor visitor = {{hand_to_tool}, task->space, task->runtime, visit, data};
    return task->task.kind == ompdx_task_explicit
               ? task->runtime->backend->visit_successors(task->runtime, &task->task, &visitor.base)
               : ompd_rc_ok;
}

ompd_rc_t ompdx_task_awaits(ompd_task_handle_t *waiter, ompdx_task_wait_t wait,
                            ompd_task_handle_t *task, bool *awaits)
{
    REQUIRE(waiter && task, awaits);
    *awaits = false;
    if (waiter->runtime != task->runtime || task->task.kind != ompdx_task_explicit ||
        task->task.address == waiter->task.address)
        return ompd_rc_ok;
    return task->runtime->backend->task_awaits(task->runtime, &waiter->task, wait, &task->task,
                                               awaits);
}
