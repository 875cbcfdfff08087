/* What an OMPT tool has stored with a thread, a region or a task. */
#include "ompd/api/api.h"

static ompd_rc_t ask_tool_data(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                               const struct runtime_region *region, const struct runtime_task *task,
                               uint64_t *data)
{
    return runtime->backend->tool_data
               ? runtime->backend->tool_data(runtime, thread, region, task, data)
               : ompd_rc_unsupported;
}

ompd_rc_t ompd_get_tool_data(void *handle, ompd_scope_t scope, ompd_word_t *value,
                             ompd_address_t *pointer)
{
    REQUIRE(handle, value && pointer);
    uint64_t data;
    if (scope == ompd_scope_thread) {
        ompd_thread_handle_t *thread = handle;
        TRY(thread_follow(thread));
        TRY(ask_tool_data(thread->runtime, &thread->thread, NULL, NULL, &data));
    } else if (scope == ompd_scope_parallel) {
        const ompd_parallel_handle_t *parallel = handle;
        TRY(parallel->ended.size
                ? ompd_rc_unavailable
                : ask_tool_data(parallel->runtime, NULL, &parallel->region, NULL, &data));
    } else if (scope == ompd_scope_task || scope == ompd_scope_implicit_task) {
        const ompd_task_handle_t *task = handle;
        TRY(ask_tool_data(task->runtime, NULL, NULL, &task->task, &data));
    } else {
        return ompd_rc_bad_input;
    }
    *value = (ompd_word_t)data;
    *pointer = (ompd_address_t){ompd_segment_none, data};
    return ompd_rc_ok;
}
