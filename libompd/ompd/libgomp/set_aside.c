/* A target region that runs on the host copies its thread's record to the stack, and clears it. The
 * thread then looks like one that has never used OpenMP, but its pool or team still lists it. */
#include "ompd/libgomp/libgomp.h"

/* In the map of listers, on a team's address. */
enum { TEAM_MARK = 1 };

void gomp_detach(struct loaded_runtime *runtime)
{
    map_clear(&runtime->process->target, &gomp_of(runtime)->listers);
}

/* The array's entries point `offset` bytes into the records. */
struct member_list {
    uint64_t lister, array, offset;
    uint32_t first, count;
};

static ompd_rc_t note_members(struct loaded_runtime *runtime, struct member_list list)
{
    struct target_process *process = runtime->process;
    struct gomp *gomp = gomp_of(runtime);
    uint64_t *entries, lwp;
    /* A lister is its own key too, so that it is read once. */
    ompd_rc_t rc = map_put(&process->target, &gomp->listers, list.lister, 0);
    if (rc != ompd_rc_ok || !list.array || list.count > MAX_THREADS)
        return rc;
    TRY(target_read_copy(&process->target, list.array, 8 * (size_t)list.count, &entries));
    for (uint32_t i = list.first; i < list.count && rc == ompd_rc_ok; i++) {
        uint64_t record = entries[i] - list.offset;
        if (map_get(&process->pthreads.by_pthread, record - gomp->thread_offset, &lwp))
            rc = map_put(&process->target, &gomp->listers, record, list.lister);
        else /* a new worker has yet to enter itself */
            gomp->listers_generation = 0;
    }
    target_free(&process->target, entries);
    return rc;
}

static bool is_noted(const struct loaded_runtime *runtime, uint64_t lister)
{
    uint64_t unused;
    return map_get(&gomp_of(runtime)->listers, lister, &unused);
}

static ompd_rc_t note_listers_of(struct loaded_runtime *runtime, uint64_t address)
{
    const struct gomp_layout *layout = gomp_layout_of(runtime);
    struct record thread, pool;
    struct runtime_region region;
    TRY(GOMP_READ(runtime, thread, address, &thread));
    uint64_t pool_address = GOMP_WORD(runtime, &thread, thread_pool);
    if (!pool_address)
        return ompd_rc_ok;
    if (!is_noted(runtime, pool_address)) {
        TRY(GOMP_READ(runtime, pool, pool_address, &pool));
        TRY(note_members(
            runtime, (struct member_list){.lister = pool_address,
                                          .array = GOMP_WORD(runtime, &pool, pool_threads),
                                          .first = gomp_of(runtime)->pools_list_roots ? 0 : 1,
                                          .count = (uint32_t)GOMP_INT(runtime, &pool, pool_used)}));
    }
    uint64_t team = GOMP_WORD(runtime, &thread, thread_team);
    for (int32_t level = GOMP_INT(runtime, &thread, thread_level);
         level > 1 && !is_noted(runtime, team | TEAM_MARK); level--) {
        TRY(gomp_team_region(runtime, team, address, &region));
        TRY(note_members(runtime, (struct member_list){.lister = team | TEAM_MARK,
                                                       .array = gomp_releases_of(runtime, &region),
                                                       .offset = layout->thread_release,
                                                       .first = 1,
                                                       .count = (uint32_t)region.size}));
        team = region.private_words[REGION_OUTER_TEAM];
    }
    return ompd_rc_ok;
}

/* Pools and nested teams gain members only by making threads, so the map lasts until then. */
static ompd_rc_t refresh_listers(struct loaded_runtime *runtime)
{
    struct gomp *gomp = gomp_of(runtime);
    struct pthreads *pthreads = &runtime->process->pthreads;
    /* A damaged list still gives the threads that can be reached. */
    if (pthreads_refresh(&runtime->process->target, pthreads) == ompd_rc_nomem)
        return ompd_rc_nomem;
    if (gomp->listers_generation == pthreads->generation)
        return ompd_rc_ok;
    gomp_detach(runtime);
    gomp->listers_generation = pthreads->generation;
    for (size_t i = 0; i < pthreads->by_pthread.capacity; i++) {
        uint64_t pthread = pthreads->by_pthread.slots[i].key;
        /* A worker that is ending may name a team that has been freed. */
        if (pthread && note_listers_of(runtime, pthread + gomp->thread_offset) == ompd_rc_nomem) {
            gomp->listers_generation = 0;
            return ompd_rc_nomem;
        }
    }
    return ompd_rc_ok;
}

/* Until all have begun, an entry may be a leftover that names a thread which is just starting. */
ompd_rc_t gomp_is_set_aside(struct loaded_runtime *runtime, uint64_t thread, bool *is_set_aside)
{
    uint64_t lister;
    TRY(refresh_listers(runtime));
    if (!map_get(&gomp_of(runtime)->listers, thread, &lister))
        *is_set_aside = false;
    else if (lister & TEAM_MARK)
        *is_set_aside = gomp_nested_team_has_begun(runtime, lister - TEAM_MARK);
    else
        *is_set_aside = gomp_pool_is_at_work(runtime, lister);
    return ompd_rc_ok;
}

bool gomp_is_set_aside_member(struct loaded_runtime *runtime, const struct runtime_region *region,
                              const struct record *worker)
{
    struct record witness;
    if (GOMP_READ(runtime, thread, region->private_words[REGION_WITNESS], &witness) != ompd_rc_ok)
        return false;
    /* A region inside the target region gives the thread a pool of its own. */
    uint64_t pool = GOMP_WORD(runtime, &witness, thread_pool);
    if (GOMP_WORD(runtime, worker, thread_pool) == pool ||
        GOMP_WORD(runtime, worker, thread_team) == region->team)
        return false;
    return region->level > 1 ? gomp_nested_team_has_begun(runtime, region->team)
                             : gomp_pool_is_at_work(runtime, pool);
}
