/* Checks what a stack suggests against the runtime's barriers, semaphores and mutexes. */
#include "ompd/libgomp/libgomp.h"

enum { BARRIER_WAITS_FOR_TASKS = 2, BARRIER_CANCELLED = 4 };

/* A thread that has been released, but has not left yet, looks the same on its stack. It is not
 * among the arrivals, though. */
static ompd_rc_t is_held_at_barrier(struct runtime *runtime, const struct region *region, int peers,
                                    bool *held)
{
    struct record barrier;
    int32_t tasks;
    TRY(GOMP_READ(runtime, barrier, region->team, &barrier));
    TRY(target_read_int(&runtime->process->target,
                        region->team + gomp_layout_of(runtime)->team_task_count, &tasks));
    int64_t total = GOMP_INT(runtime, &barrier, barrier_total),
            flags = GOMP_INT(runtime, &barrier, barrier_generation);
    int64_t awaited = GOMP_INT(runtime, &barrier, barrier_awaited),
            final = GOMP_INT(runtime, &barrier, barrier_awaited_final);
    if (flags & BARRIER_WAITS_FOR_TASKS)
        *held = tasks > 0;
    else
        *held = !(flags & BARRIER_CANCELLED) && awaited > 0 && final > 0 &&
                2 * total - awaited - final == peers;
    return ompd_rc_ok;
}

static ompd_rc_t awaits_ordered_turn(struct runtime *runtime, const struct gomp_place *place,
                                     const ompdx_wait_hint_t *hint, bool *awaits)
{
    const struct gomp_layout *layout = gomp_layout_of(runtime);
    uint64_t semaphore = place->thread_num ? place->thread.address + layout->thread_release
                                           : place->region.team + layout->team_primary_release;
    int32_t count;
    TRY(target_read_int(&runtime->process->target, semaphore, &count));
    /* Once it has had its turn, the same call may wait for the loop's mutex. */
    *awaits = (count & INT32_MAX) == 0 && hint->word_count && hint->words[0] == semaphore;
    return ompd_rc_ok;
}

/* A mutex is 1 while held, and -1 once somebody sleeps on it. */
static bool is_held_mutex(const struct runtime *runtime, uint64_t address)
{
    int32_t value;
    return is_pointer(address, 4) &&
           target_read_int(&runtime->process->target, address, &value) == ompd_rc_ok &&
           (value == 1 || value == -1);
}

/* A nest lock points to the ICVs of the task that owns it. */
static ompd_rc_t find_nest_owner(struct runtime *runtime, struct region region, uint64_t lock,
                                 struct task *owner)
{
    const struct gomp_layout *layout = gomp_layout_of(runtime);
    uint64_t icvs, initial;
    TRY(target_read_word(&runtime->process->target, lock + layout->nest_lock_owner, &icvs));
    if (!icvs)
        return ompd_rc_unavailable;
    while (gomp_record_task(runtime, &region, icvs - layout->task_icvs, owner) ==
           ompd_rc_unavailable) {
        struct region inner = region;
        TRY(gomp_enclosing_region(runtime, &inner, &region));
    }
    /* At level 0 any implicit task passes for the initial one. */
    TRY(gomp_task_record(runtime, owner, &initial));
    return initial == icvs - layout->task_icvs ? ompd_rc_ok : ompd_rc_unavailable;
}

static void describe_lock(struct runtime *runtime, const struct region *region,
                          const ompdx_wait_hint_t *hint, struct wait *wait)
{
    /* The slow path keeps the mutex in its first argument, spinning or asleep. */
    if (!hint->parked || hint->word_count == 0 || !is_held_mutex(runtime, hint->words[0]))
        return;
    wait->blocked = true;
    wait->identity = hint->words[0];
    wait->object = range_holds(runtime->module.extent, wait->identity) ? 0 : wait->identity;
    struct task owner = {0};
    if (hint->nest_lock && find_nest_owner(runtime, *region, wait->identity, &owner) == ompd_rc_ok)
        wait->owner_task = owner;
}

static ompd_rc_t describe(struct runtime *runtime, const struct thread *thread,
                          const ompdx_wait_hint_t *hint, struct wait *wait)
{
    struct gomp_place place;
    bool idle;
    TRY(gomp_place_thread(runtime, thread, &place, &idle));
    /* A thread never sleeps between making a task current and calling it. */
    if (is_task_state(hint->state)) {
        wait->blocked = hint->parked;
        return ompd_rc_ok;
    }
    if (is_barrier_state(hint->state))
        return place.region.is_initial
                   ? ompd_rc_ok
                   : is_held_at_barrier(runtime, &place.region, hint->peers, &wait->blocked);
    if (hint->state == ompt_state_wait_ordered)
        return place.region.is_initial || !hint->parked
                   ? ompd_rc_ok
                   : awaits_ordered_turn(runtime, &place, hint, &wait->blocked);
    describe_lock(runtime, &place.region, hint, wait);
    return ompd_rc_ok;
}

ompd_rc_t gomp_describe_wait(struct runtime *runtime, const struct thread *thread,
                             const ompdx_wait_hint_t *hint, struct wait *wait)
{
    TRY(describe(runtime, thread, hint, wait));
    if (wait->blocked)
        wait->certainty = wait->object_certainty = wait->owner_certainty = ompdx_exact;
    return ompd_rc_ok;
}
