/* How far an explicit task has got. */
#include "ompd/libomp/libomp.h"

ompd_rc_t kmp_task_info(struct loaded_runtime *runtime, const struct runtime_task *task,
                        ompdx_task_info_t *info)
{
    const struct kmp_layout *layout = kmp_layout_of(runtime);
    struct record record;
    TRY(KMP_READ(runtime, task, task->address, &record));
    uint32_t flags = (uint32_t)record_int(&record, layout->task_flags);
    uint64_t node_address = record_word(&record, layout->task_dependence_node);
    /* A serialized team can defer only once it has met a detachable or helper task. */
    info->undeferred = flags & layout->is_undeferred && flags & layout->is_started;
    if (flags & layout->is_complete) {
        info->status = ompdx_task_completed;
    } else if (flags & layout->is_started) {
        bool detached = (flags & KMP_TASK_DETACHABLE) && (flags & KMP_TASK_PROXY);
        info->status = detached ? ompdx_task_detached : ompdx_task_started;
    } else {
        struct record node;
        if (!field_is_known(layout->task_dependence_node))
            return ompd_rc_unsupported;
        if (node_address)
            TRY(KMP_READ(runtime, node, node_address, &node));
        bool blocked = node_address && KMP_INT(runtime, &node, node_predecessors) > 0;
        info->status = blocked ? ompdx_task_blocked : ompdx_task_queued;
    }
    return ompd_rc_ok;
}

ompd_rc_t kmp_task_at(struct loaded_runtime *runtime, const struct runtime_region *region,
                      uint64_t address, struct runtime_task *task)
{
    ompdx_task_info_t info;
    bool found =
        is_pointer(address, 64) && kmp_record_task(runtime, region, address, task) == ompd_rc_ok &&
        task->kind == ompdx_task_explicit && kmp_task_info(runtime, task, &info) == ompd_rc_ok &&
        info.status == ompdx_task_started;
    return found ? ompd_rc_ok : ompd_rc_unavailable;
}
