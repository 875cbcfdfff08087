/* Every thread has a record in its thread-local storage, used or not. */
#include "ompd/libgomp/libgomp.h"

/* A pooled worker keeps its last team, which may be freed, until it gets the next. So we ask
 * whether the pool's root is in that team. */
static ompd_rc_t is_pooled(struct loaded_runtime *runtime, const struct record *worker,
                           bool *pooled)
{
    const struct target *target = &runtime->process->target;
    uint64_t team = GOMP_WORD(runtime, worker, thread_team), listed, root_address, root_team;
    uint32_t number = (uint32_t)GOMP_INT(runtime, worker, thread_number);
    struct record pool, root;
    *pooled = true;
    TRY(GOMP_READ(runtime, pool, GOMP_WORD(runtime, worker, thread_pool), &pool));
    if (GOMP_WORD(runtime, &pool, pool_last_team) == team ||
        number >= (uint32_t)GOMP_INT(runtime, &pool, pool_used))
        return ompd_rc_ok;
    TRY(gomp_pool_root(runtime, &pool, &root_address));
    TRY(target_read_word(target, GOMP_WORD(runtime, &pool, pool_threads) + 8 * (uint64_t)number,
                         &listed));
    if (listed != worker->address)
        return ompd_rc_ok;
    TRY(GOMP_READ(runtime, thread, root_address, &root));
    /* A target region that runs on the host has put the root's record aside. */
    if (GOMP_WORD(runtime, &root, thread_pool) != pool.address ||
        GOMP_WORD(runtime, &root, thread_team) == team) {
        *pooled = false;
        return ompd_rc_ok;
    }
    /* Inner teams that cannot be read still show that the root is inside the outer one. */
    *pooled = gomp_outermost_team(runtime, &root, &root_team) == ompd_rc_ok
                  ? root_team != team
                  : GOMP_INT(runtime, &root, thread_level) < 2;
    return ompd_rc_ok;
}

/* A worker of a nested team ends some time after its team, whose memory the next one may have by
 * then. Each worker enters itself in the team's list before the team begins. */
static ompd_rc_t has_outlived_team(struct loaded_runtime *runtime, const struct gomp_place *place,
                                   bool *has_outlived)
{
    const struct runtime_region *region = &place->region;
    uint64_t slot = gomp_releases_of(runtime, region) + 8 * (uint64_t)place->thread_num, listed = 0;
    TRY(gomp_has_ended(runtime, region, GOMP_WORD(runtime, &place->thread, thread_pool),
                       has_outlived));
    if (*has_outlived || place->thread_num < 0 || place->thread_num >= region->size)
        return ompd_rc_ok;
    TRY(target_read_word(&runtime->process->target, slot, &listed));
    if (listed == place->thread.address + gomp_layout_of(runtime)->thread_release)
        return ompd_rc_ok;
    *has_outlived = gomp_nested_team_has_begun(runtime, region->team);
    return ompd_rc_unavailable;
}

ompd_rc_t gomp_place_thread(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                            struct gomp_place *place, bool *idle)
{
    *idle = false;
    TRY(GOMP_READ(runtime, thread, thread->address, &place->thread));
    int32_t level = GOMP_INT(runtime, &place->thread, thread_level);
    int32_t number = place->thread_num = GOMP_INT(runtime, &place->thread, thread_number);
    if (level == 0)
        return number == 0 ? gomp_root_region(runtime, thread->address, &place->region)
                           : ompd_rc_unavailable;
    if (number != 0) {
        /* A worker clears these as it ends. */
        *idle = !GOMP_WORD(runtime, &place->thread, thread_task) ||
                !GOMP_WORD(runtime, &place->thread, thread_pool);
        if (!*idle && level == 1)
            TRY(is_pooled(runtime, &place->thread, idle));
        if (*idle)
            return ompd_rc_unavailable;
    }
    bool is_nested_worker = number != 0 && level > 1;
    ompd_rc_t rc = gomp_team_region(runtime, GOMP_WORD(runtime, &place->thread, thread_team),
                                    thread->address, &place->region);
    /* Its team may have been freed. If that is damaged instead, its primary will show it. */
    if (is_nested_worker && rc != ompd_rc_ok)
        return ompd_rc_unavailable;
    TRY(rc);
    if (is_nested_worker)
        TRY(has_outlived_team(runtime, place, idle));
    if (*idle)
        return ompd_rc_unavailable;
    /* The team, the number and the level change in separate steps. */
    return place->region.level == level && number >= 0 && number < place->region.size
               ? ompd_rc_ok
               : ompd_rc_unavailable;
}

ompd_rc_t gomp_find_thread(struct loaded_runtime *runtime, uint64_t pthread, bool is_listed,
                           struct runtime_thread *thread)
{
    struct target_process *process = runtime->process;
    struct record record;
    if (!is_listed)
        TRY(pthreads_check(&process->target, &process->pthreads, pthread));
    TRY(GOMP_READ(runtime, thread, pthread + gomp_of(runtime)->thread_offset, &record));
    bool used = GOMP_WORD(runtime, &record, thread_team) ||
                GOMP_WORD(runtime, &record, thread_task) ||
                GOMP_WORD(runtime, &record, thread_pool);
    bool is_main = pthread == process->pthreads.main;
    if (!used)
        TRY(gomp_is_set_aside(runtime, record.address, &used));
    *thread = (struct runtime_thread){.address = record.address,
                                      .pthread = pthread,
                                      .is_worker = GOMP_INT(runtime, &record, thread_number) != 0,
                                      .is_unused = !used};
    return used || is_main ? ompd_rc_ok : ompd_rc_unavailable;
}

ompd_rc_t gomp_thread_region(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                             struct runtime_region *region, int32_t *thread_num)
{
    struct gomp_place place;
    bool idle;
    TRY(gomp_place_thread(runtime, thread, &place, &idle));
    *region = place.region;
    *thread_num = place.thread_num;
    return ompd_rc_ok;
}

ompd_rc_t gomp_thread_state(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                            ompd_word_t *state, uint64_t *wait_id)
{
    struct gomp_place place;
    struct record task;
    bool idle;
    ompd_rc_t rc = gomp_place_thread(runtime, thread, &place, &idle);
    *state = ompt_state_idle;
    *wait_id = 0;
    if (idle)
        return ompd_rc_ok;
    TRY(rc);
    if (!GOMP_WORD(runtime, &place.thread, thread_task))
        return ompd_rc_needs_state_tracking;
    /* A task has this record only while it waits for children or for dependences. */
    TRY(GOMP_READ(runtime, task, GOMP_WORD(runtime, &place.thread, thread_task), &task));
    *state = ompt_state_wait_taskwait;
    return GOMP_WORD(runtime, &task, task_taskwait) ? ompd_rc_ok : ompd_rc_needs_state_tracking;
}
