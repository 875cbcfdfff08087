/* Task chains. libgomp allocates an initial task only when its ICVs change, so we name that task
 * by its thread's record. */
#include "ompd/libgomp/libgomp.h"

ompd_rc_t gomp_region_task(struct loaded_runtime *runtime, const struct runtime_region *region,
                           int32_t thread_num, struct runtime_task *task)
{
    const struct gomp_layout *layout = gomp_layout_of(runtime);
    *task = (struct runtime_task){.address = region->team,
                                  .region = *region,
                                  .kind = ompdx_task_initial,
                                  .thread_num = thread_num};
    if (!region->is_initial) {
        task->kind = ompdx_task_implicit;
        task->address += layout->team_implicit_tasks + (uint64_t)thread_num * layout->task_size;
    }
    return ompd_rc_ok;
}

ompd_rc_t gomp_record_task(struct loaded_runtime *runtime, const struct runtime_region *region,
                           uint64_t address, struct runtime_task *task)
{
    const struct gomp_layout *layout = gomp_layout_of(runtime);
    uint64_t distance = address - region->team - layout->team_implicit_tasks;
    if (!region->is_initial && distance % layout->task_size == 0 &&
        distance / layout->task_size < (uint64_t)region->size)
        return gomp_region_task(runtime, region, (int32_t)(distance / layout->task_size), task);
    int32_t kind = GOMP_IMPLICIT;
    if (address)
        TRY(target_read_int(&runtime->process->target, address + layout->task_kind.offset, &kind));
    if (kind == GOMP_IMPLICIT)
        return region->is_initial ? gomp_region_task(runtime, region, 0, task)
                                  : ompd_rc_unavailable;
    *task =
        (struct runtime_task){.address = address, .region = *region, .kind = ompdx_task_explicit};
    return kind > GOMP_IMPLICIT && kind <= GOMP_DETACHED ? ompd_rc_ok : ompd_rc_error;
}

static ompd_rc_t read_parent(const struct loaded_runtime *runtime, uint64_t address,
                             uint64_t *parent)
{
    return target_read_word(&runtime->process->target,
                            address + gomp_layout_of(runtime)->task_parent.offset, parent);
}

static ompd_rc_t read_team_generator(const struct loaded_runtime *runtime, uint64_t team,
                                     uint64_t *generator)
{
    return read_parent(runtime, team + gomp_layout_of(runtime)->team_implicit_tasks, generator);
}

ompd_rc_t gomp_task_record(struct loaded_runtime *runtime, const struct runtime_task *task,
                           uint64_t *address)
{
    *address = task->address;
    if (task->kind != ompdx_task_initial)
        return ompd_rc_ok;
    struct record record;
    uint64_t team;
    TRY(GOMP_READ(runtime, thread, task->address, &record));
    TRY(gomp_outermost_team(runtime, &record, &team));
    *address = GOMP_WORD(runtime, &record, thread_task);
    if (team)
        TRY(read_team_generator(runtime, team, address));
    for (struct cycle_guard guard = {0}; *address;
         *address = GOMP_WORD(runtime, &record, task_parent)) {
        if (!cycle_guard_step(&guard, *address, MAX_TASKS))
            return ompd_rc_error;
        TRY(GOMP_READ(runtime, task, *address, &record));
        if (GOMP_INT(runtime, &record, task_kind) == GOMP_IMPLICIT)
            break;
    }
    return ompd_rc_ok;
}

ompd_rc_t gomp_thread_task(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                           struct runtime_task *task)
{
    struct gomp_place place;
    bool idle;
    TRY(gomp_place_thread(runtime, thread, &place, &idle));
    TRY(gomp_record_task(runtime, &place.region, GOMP_WORD(runtime, &place.thread, thread_task),
                         task));
    if (task->kind != ompdx_task_explicit)
        return task->thread_num == place.thread_num ? ompd_rc_ok : ompd_rc_unavailable;
    /* A primary goes back to the outer task a moment before it leaves the team. */
    uint64_t generator = 0;
    if (!place.region.is_initial && place.thread_num == 0)
        TRY(read_team_generator(runtime, place.region.team, &generator));
    return generator == task->address ? ompd_rc_unavailable : ompd_rc_ok;
}

static ompd_rc_t explicit_generator(struct loaded_runtime *runtime, const struct runtime_task *task,
                                    struct runtime_task *generating)
{
    /* A task that ends clears the parent of its children, but for the blocked ones. */
    uint64_t sibling = task->private_words[TASK_SIBLING];
    struct record record;
    TRY(GOMP_READ(runtime, task, sibling ? sibling : task->address, &record));
    uint64_t parent = GOMP_WORD(runtime, &record, task_parent);
    if (parent == task->address)
        return ompd_rc_error;
    if (!parent && GOMP_INT(runtime, &record, task_kind) != GOMP_UNDEFERRED)
        return ompd_rc_unavailable;
    return gomp_record_task(runtime, &task->region, parent, generating);
}

ompd_rc_t gomp_generating_task(struct loaded_runtime *runtime, const struct runtime_task *task,
                               struct runtime_task *generating)
{
    if (task->kind == ompdx_task_explicit)
        return explicit_generator(runtime, task, generating);
    struct runtime_region enclosing;
    uint64_t parent;
    TRY(gomp_enclosing_region(runtime, &task->region, &enclosing));
    TRY(read_team_generator(runtime, task->region.team, &parent));
    ompd_rc_t rc = gomp_record_task(runtime, &enclosing, parent, generating);
    /* `unavailable` would say that the chain ends here. */
    return rc == ompd_rc_unavailable ? ompd_rc_stale_handle : rc;
}

ompd_rc_t gomp_task_function(struct loaded_runtime *runtime, const struct runtime_task *task,
                             uint64_t *entry)
{
    struct record record;
    if (task->kind == ompdx_task_initial)
        return ompd_rc_unavailable;
    if (task->kind != ompdx_task_explicit)
        return ompd_rc_needs_state_tracking;
    TRY(GOMP_READ(runtime, task, task->address, &record));
    /* The field of any other task is uninitialised, and often plausible. */
    if (GOMP_INT(runtime, &record, task_kind) < GOMP_WAITING)
        return ompd_rc_needs_state_tracking;
    *entry = GOMP_WORD(runtime, &record, task_function);
    return is_pointer(*entry, 1) && !range_holds(runtime->module.extent, *entry)
               ? ompd_rc_ok
               : ompd_rc_unavailable;
}

ompd_rc_t gomp_task_info(struct loaded_runtime *runtime, const struct runtime_task *task,
                         ompdx_task_info_t *info)
{
    struct record record;
    TRY(GOMP_READ(runtime, task, task->address, &record));
    int32_t kind = GOMP_INT(runtime, &record, task_kind);
    info->undeferred = kind == GOMP_UNDEFERRED;
    if (kind == GOMP_WAITING)
        info->status =
            GOMP_WORD(runtime, &record, task_predecessors) ? ompdx_task_blocked : ompdx_task_queued;
    else
        info->status = kind > GOMP_TIED ? ompdx_task_detached : ompdx_task_started;
    return kind > GOMP_IMPLICIT && kind <= GOMP_DETACHED ? ompd_rc_ok : ompd_rc_stale_handle;
}

ompd_rc_t gomp_task_at(struct loaded_runtime *runtime, const struct runtime_region *region,
                       uint64_t address, struct runtime_task *task)
{
    struct record record, icvs;
    if (!is_pointer(address, 8) || GOMP_READ(runtime, task, address, &record) != ompd_rc_ok ||
        GOMP_READ(runtime, icvs, address + gomp_layout_of(runtime)->task_icvs, &icvs) != ompd_rc_ok)
        return ompd_rc_unavailable;
    /* A record has no mark of its own, so we ask several small fields to be in range. */
    int32_t kind = GOMP_INT(runtime, &record, task_kind);
    uint64_t nthreads = GOMP_WORD(runtime, &icvs, icvs_nthreads);
    bool plausible =
        (kind == GOMP_UNDEFERRED || kind == GOMP_TIED) &&
        GOMP_INT(runtime, &record, task_is_final) <= 1 && nthreads >= 1 && nthreads <= INT32_MAX &&
        GOMP_INT(runtime, &icvs, icvs_thread_limit) != 0 &&
        GOMP_INT(runtime, &icvs, icvs_dynamic) <= 1 &&
        (uint32_t)(GOMP_INT(runtime, &icvs, icvs_schedule) & INT32_MAX) - SCHEDULE_STATIC <
            SCHEDULE_AUTO;
    return plausible ? gomp_record_task(runtime, region, address, task) : ompd_rc_unavailable;
}
