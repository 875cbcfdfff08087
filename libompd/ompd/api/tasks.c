/* Task handles. */
#include "ompd/api/api.h"

ompd_rc_t task_handle_new(ompd_address_space_handle_t *space, struct loaded_runtime *runtime,
                          const struct runtime_task *task, ompd_task_handle_t **handle)
{
    TRY(target_alloc(target_of(space), sizeof **handle, handle));
    **handle = (ompd_task_handle_t){.space = space, .runtime = runtime, .task = *task};
    return ompd_rc_ok;
}

static ompd_rc_t related_handle_new(const ompd_task_handle_t *from, const struct runtime_task *task,
                                    ompd_task_handle_t **handle)
{
    TRY(task_handle_new(from->space, from->runtime, task, handle));
    (*handle)->bookmark = from->bookmark;
    return ompd_rc_ok;
}

static ompd_rc_t current_task(ompd_thread_handle_t *thread, bool may_guess,
                              ompd_task_handle_t **task)
{
    REQUIRE(thread, task);
    struct runtime_task found;
    TRY(thread_follow(thread));
    TRY(thread->runtime->backend->thread_task(thread->runtime, &thread->thread, &found));
    /* The standard has it that the encountering task is still current at this event. */
    if (found.kind == ompdx_task_implicit && recorded_event(thread, NULL) == AGENT_PARALLEL_BEGIN) {
        struct runtime_task implicit = found;
        TRY(thread->runtime->backend->generating_task(thread->runtime, &implicit, &found));
    }
    const ompd_task_handle_t from = {.space = thread->space,
                                     .runtime = thread->runtime,
                                     .bookmark.pthread = thread->thread.pthread};
    return found.guessed && !may_guess ? ompd_rc_needs_state_tracking
                                       : related_handle_new(&from, &found, task);
}

ompd_rc_t ompd_get_curr_task_handle(ompd_thread_handle_t *thread, ompd_task_handle_t **task)
{
    return current_task(thread, false, task);
}

ompd_rc_t ompdx_get_curr_task_handle(ompd_thread_handle_t *thread, ompd_task_handle_t **task)
{
    return current_task(thread, true, task);
}

static ompd_rc_t generating_task(ompd_task_handle_t *task, bool may_guess,
                                 ompd_task_handle_t **generating)
{
    REQUIRE(task, generating);
    struct runtime_task found;
    if (task->task.kind == ompdx_task_initial)
        return ompd_rc_unavailable;
    TRY(task->runtime->backend->generating_task(task->runtime, &task->task, &found));
    /* Damage can close a chain into a ring, which a tool would follow for ever. */
    found.chain = task->task.chain;
    if (found.kind == ompdx_task_explicit &&
        !cycle_guard_step(&found.chain, found.address, MAX_TASKS))
        return ompd_rc_error;
    return found.guessed && !may_guess ? ompd_rc_needs_state_tracking
                                       : related_handle_new(task, &found, generating);
}

ompd_rc_t ompd_get_generating_task_handle(ompd_task_handle_t *task, ompd_task_handle_t **generating)
{
    return generating_task(task, false, generating);
}

ompd_rc_t ompdx_get_generating_task_handle(ompd_task_handle_t *task,
                                           ompd_task_handle_t **generating)
{
    return generating_task(task, true, generating);
}

ompd_rc_t ompd_get_scheduling_task_handle(ompd_task_handle_t *task, ompd_task_handle_t **scheduling)
{
    REQUIRE(task, scheduling);
    const struct backend *backend = task->runtime->backend;
    ompdx_task_info_t info;
    struct runtime_task found;
    TRY(ompdx_get_task_info(task, &info));
    if (info.kind != ompdx_task_explicit || info.status != ompdx_task_started)
        return ompd_rc_unavailable;
    if (info.undeferred)
        return ompd_get_generating_task_handle(task, scheduling);
    ompd_rc_t rc = backend->scheduling_task
                       ? backend->scheduling_task(task->runtime, &task->task, &found)
                       : ompd_rc_needs_state_tracking;
    TRY(rc == ompd_rc_needs_state_tracking ? recorded_scheduler(task, &found) : rc);
    found.chain = task->task.chain;
    if (found.kind == ompdx_task_explicit &&
        !cycle_guard_step(&found.chain, found.address, MAX_TASKS))
        return ompd_rc_error;
    return related_handle_new(task, &found, scheduling);
}

ompd_rc_t ompd_get_task_in_parallel(ompd_parallel_handle_t *parallel, int thread_num,
                                    ompd_task_handle_t **task)
{
    REQUIRE(parallel, task && thread_num >= 0 && thread_num < region_of(parallel).size);
    struct runtime_task found;
    if (parallel->ended.size)
        return ompd_rc_unavailable;
    TRY(parallel->runtime->backend->region_task(parallel->runtime, &parallel->region, thread_num,
                                                &found));
    return task_handle_new(parallel->space, parallel->runtime, &found, task);
}

ompd_rc_t ompd_rel_task_handle(ompd_task_handle_t *task)
{
    REQUIRE(task, true);
    return library_free(task);
}

ompd_rc_t ompd_task_handle_compare(ompd_task_handle_t *first, ompd_task_handle_t *second,
                                   int *order)
{
    REQUIRE(first && second, order);
    *order = compare_words((uintptr_t)first->runtime, (uintptr_t)second->runtime);
    if (*order == 0)
        *order = compare_words(first->task.address, second->task.address);
    if (*order == 0 && first->task.kind != ompdx_task_explicit)
        *order =
            compare_words((uint64_t)first->task.region.level, (uint64_t)second->task.region.level);
    return ompd_rc_ok;
}

ompd_rc_t ompd_get_task_function(ompd_task_handle_t *task, ompd_address_t *entry)
{
    REQUIRE(task, entry);
    uint64_t function = 0;
    ompd_rc_t rc = task->runtime->backend->task_function(task->runtime, &task->task, &function);
    /* The agent keeps no record of a team's initial task, though it stands in for its function. */
    if (task->task.kind != ompdx_task_initial)
        rc = recorded_function(task, rc, &function);
    else if (range_holds(task->space->agent.extent, function))
        rc = ompd_rc_unavailable;
    TRY(rc);
    *entry = (ompd_address_t){ompd_segment_none, function};
    return ompd_rc_ok;
}

ompd_rc_t ompd_get_task_frame(ompd_task_handle_t *task, ompd_frame_info_t *exit_frame,
                              ompd_frame_info_t *enter_frame)
{
    REQUIRE(task, exit_frame && enter_frame);
    const struct backend *backend = task->runtime->backend;
    struct task_frames frames;
    ompd_rc_t rc = recorded_frames(task, &frames);
    TRY(rc != ompd_rc_ok && backend->task_frames
            ? backend->task_frames(task->runtime, &task->task, &frames)
            : rc);
    *exit_frame = frames.exit;
    *enter_frame = frames.enter;
    return ompd_rc_ok;
}

ompd_rc_t ompdx_get_task_info(ompd_task_handle_t *task, ompdx_task_info_t *info)
{
    REQUIRE(task, info);
    *info = (ompdx_task_info_t){
        .kind = task->task.kind, .status = ompdx_task_started, .guessed = task->task.guessed};
    return info->kind == ompdx_task_explicit
               ? task->runtime->backend->task_info(task->runtime, &task->task, info)
               : ompd_rc_ok;
}

ompd_rc_t ompdx_get_task_at(ompd_parallel_handle_t *parallel, ompd_addr_t address,
                            ompd_task_handle_t **task)
{
    REQUIRE(parallel, task);
    struct runtime_task found;
    TRY(parallel->ended.size ? ompd_rc_unavailable
                             : parallel->runtime->backend->task_at(
                                   parallel->runtime, &parallel->region, address, &found));
    return task_handle_new(parallel->space, parallel->runtime, &found, task);
}
