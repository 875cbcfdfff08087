/* Checks what a stack suggests against the runtime's semaphores and mutexes. */
#include "ompd/libgomp/libgomp.h"

static ompd_rc_t describe_ordered(struct loaded_runtime *runtime, const struct gomp_place *place,
                                  const ompdx_wait_hint_t *hint, struct runtime_wait *wait)
{
    const struct gomp_layout *layout = gomp_layout_of(runtime);
    uint64_t semaphore = place->thread_num ? place->thread.address + layout->thread_release
                                           : place->region.team + layout->team_primary_release;
    int32_t count;
    /* Once it has had its turn, the same call may wait for the loop's mutex. */
    if (!hint->parked || hint_first_argument(hint) != semaphore)
        return ompd_rc_ok;
    TRY(target_read_int(&runtime->process->target, semaphore, &count));
    wait_decide(wait, (count & INT32_MAX) == 0, ompdx_exact);
    return ompd_rc_ok;
}

/* A nest lock points to the ICVs of the task that owns it. */
static ompd_rc_t find_nest_owner(struct loaded_runtime *runtime, struct runtime_region region,
                                 uint64_t lock, struct runtime_task *owner)
{
    const struct gomp_layout *layout = gomp_layout_of(runtime);
    uint64_t icvs, initial;
    TRY(target_read_word(&runtime->process->target, lock + layout->nest_lock_owner, &icvs));
    if (!icvs)
        return ompd_rc_unavailable;
    while (gomp_record_task(runtime, &region, icvs - layout->task_icvs, owner) ==
           ompd_rc_unavailable) {
        struct runtime_region inner = region;
        TRY(gomp_enclosing_region(runtime, &inner, &region));
    }
    /* At level 0 any implicit task passes for the initial one. */
    TRY(gomp_task_record(runtime, owner, &initial));
    return initial == icvs - layout->task_icvs ? ompd_rc_ok : ompd_rc_unavailable;
}

static ompd_rc_t describe_lock(struct loaded_runtime *runtime, const struct runtime_region *region,
                               const ompdx_wait_hint_t *hint, struct runtime_wait *wait)
{
    /* The slow path keeps the mutex in its first argument, spinning or asleep. */
    uint64_t mutex = hint->parked ? hint_first_argument(hint) : hint->object;
    int32_t value;
    if (!is_pointer(mutex, 4))
        return ompd_rc_ok;
    TRY(target_read_int(&runtime->process->target, mutex, &value));
    /* A mutex is 1 while held, and -1 once somebody sleeps on it. */
    if (value == 0)
        wait_decide(wait, false, ompdx_exact);
    if (!hint->parked || (value != 1 && value != -1))
        return ompd_rc_ok;
    wait_decide(wait, true, ompdx_exact);
    wait->identity = mutex;
    wait->object = range_holds(runtime->module.extent, mutex) ? 0 : mutex;
    wait->object_certainty = wait->owner_certainty = ompdx_exact;
    struct runtime_task owner = {0};
    if (hint->nest_lock && find_nest_owner(runtime, *region, mutex, &owner) == ompd_rc_ok)
        wait->owner_task = owner;
    return ompd_rc_ok;
}

ompd_rc_t gomp_describe_wait(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                             const ompdx_wait_hint_t *hint, struct runtime_wait *wait)
{
    struct gomp_place place;
    bool idle;
    TRY(gomp_place_thread(runtime, thread, &place, &idle));
    if (is_task_state(hint->state)) {
        /* A thread never sleeps between making a task current and calling it. */
        if (hint->parked)
            wait_decide(wait, true, ompdx_exact);
        return ompd_rc_ok;
    }
    /* Each loop gets a new record, so none waits for an earlier one. */
    if (hint->state == ompt_state_overhead)
        return ompd_rc_ok;
    bool needs_team = is_barrier_state(hint->state) || hint->state == ompt_state_wait_ordered;
    if (!needs_team)
        return describe_lock(runtime, &place.region, hint, wait);
    /* Only its registers say which iteration of a doacross loop a thread awaits. */
    if (place.region.is_initial || hint->doacross)
        return ompd_rc_ok;
    return hint->state == ompt_state_wait_ordered
               ? describe_ordered(runtime, &place, hint, wait)
               : gomp_describe_barrier(runtime, &place, hint, wait);
}
