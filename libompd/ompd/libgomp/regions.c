/* Regions from teams. Every region has a team but the one at level 0. */
#include "ompd/libgomp/libgomp.h"

static ompd_rc_t read_team(struct loaded_runtime *runtime, uint64_t address, struct record *team)
{
    const struct gomp_layout *layout = gomp_layout_of(runtime);
    TRY(GOMP_READ(runtime, team, address, team));
    int32_t size = record_int(team, layout->team_size),
            level = record_int(team, layout->team_parent_level);
    int32_t active_level = record_int(team, layout->team_parent_active_level);
    /* The array of semaphores follows the implicit tasks, which confirms the size of both. */
    bool valid = size >= 1 && size <= MAX_THREADS && level >= 0 && level < MAX_LEVELS &&
                 active_level >= 0 && active_level <= level &&
                 record_word(team, layout->team_releases) ==
                     address + layout->team_implicit_tasks + (uint64_t)size * layout->task_size;
    return valid ? ompd_rc_ok : ompd_rc_error;
}

ompd_rc_t gomp_team_region(struct loaded_runtime *runtime, uint64_t address, uint64_t witness,
                           struct runtime_region *region)
{
    struct record team;
    TRY(read_team(runtime, address, &team));
    int32_t size = GOMP_INT(runtime, &team, team_size);
    *region = (struct runtime_region){
        .team = address,
        .level = GOMP_INT(runtime, &team, team_parent_level) + 1,
        .active_level = GOMP_INT(runtime, &team, team_parent_active_level) + (size > 1),
        .size = size,
        .private_words = {[REGION_WITNESS] = witness,
                          [REGION_OUTER_TEAM] = GOMP_WORD(runtime, &team, team_parent),
                          [REGION_PRIMARY_NUMBER] =
                              (uint32_t)GOMP_INT(runtime, &team, team_primary_number)}};
    return ompd_rc_ok;
}

static ompd_rc_t outer_team_region(struct loaded_runtime *runtime,
                                   const struct runtime_region *region,
                                   struct runtime_region *outer)
{
    int32_t level = region->level;
    TRY(gomp_team_region(runtime, region->private_words[REGION_OUTER_TEAM],
                         region->private_words[REGION_WITNESS], outer));
    return outer->level == level - 1 ? ompd_rc_ok : ompd_rc_stale_handle;
}

/* Moves outwards for as long as the region's primary is also the primary of the next. */
static ompd_rc_t follow_primary(struct loaded_runtime *runtime, struct runtime_region *region)
{
    while (region->level > 1 && region->private_words[REGION_PRIMARY_NUMBER] == 0)
        TRY(outer_team_region(runtime, region, region));
    return ompd_rc_ok;
}

ompd_rc_t gomp_outermost_team(struct loaded_runtime *runtime, const struct record *thread,
                              uint64_t *team)
{
    struct runtime_region region;
    *team = 0;
    if (GOMP_INT(runtime, thread, thread_number) != 0)
        return ompd_rc_unavailable;
    if (GOMP_INT(runtime, thread, thread_level) == 0)
        return ompd_rc_ok;
    TRY(gomp_team_region(runtime, GOMP_WORD(runtime, thread, thread_team), thread->address,
                         &region));
    TRY(follow_primary(runtime, &region));
    *team = region.team;
    return region.level == 1 ? ompd_rc_ok : ompd_rc_unavailable;
}

static bool is_root_of(struct loaded_runtime *runtime, uint64_t address, uint64_t pool)
{
    struct record thread;
    uint64_t team;
    return address && GOMP_READ(runtime, thread, address, &thread) == ompd_rc_ok &&
           GOMP_WORD(runtime, &thread, thread_pool) == pool &&
           gomp_outermost_team(runtime, &thread, &team) == ompd_rc_ok;
}

/* A pool lists its threads only once a team at level 1 has had workers. */
static ompd_rc_t search_root(struct loaded_runtime *runtime, uint64_t pool, uint64_t *root)
{
    struct gomp *gomp = gomp_of(runtime);
    struct pthreads *pthreads = &runtime->process->pthreads;
    *root = gomp->last_root;
    if (is_root_of(runtime, *root, pool))
        return ompd_rc_ok;
    TRY(pthreads_refresh(&runtime->process->target, pthreads));
    for (size_t i = 0; i < pthreads->by_pthread.capacity; i++) {
        uint64_t pthread = pthreads->by_pthread.slots[i].key;
        if (pthread && is_root_of(runtime, pthread + gomp->thread_offset, pool)) {
            *root = gomp->last_root = pthread + gomp->thread_offset;
            return ompd_rc_ok;
        }
    }
    return ompd_rc_stale_handle;
}

ompd_rc_t gomp_pool_root(struct loaded_runtime *runtime, const struct record *pool, uint64_t *root)
{
    uint64_t threads = GOMP_WORD(runtime, pool, pool_threads);
    return threads && gomp_of(runtime)->pools_list_roots
               ? target_read_word(&runtime->process->target, threads, root)
               : search_root(runtime, pool->address, root);
}

static ompd_rc_t find_root(struct loaded_runtime *runtime, uint64_t witness, uint64_t *root)
{
    struct record thread, pool;
    TRY(GOMP_READ(runtime, thread, witness, &thread));
    *root = witness;
    if (GOMP_INT(runtime, &thread, thread_level) == 0)
        return ompd_rc_ok;
    TRY(GOMP_READ(runtime, pool, GOMP_WORD(runtime, &thread, thread_pool), &pool));
    bool is_root =
        !GOMP_WORD(runtime, &pool, pool_threads) && is_root_of(runtime, witness, pool.address);
    return is_root ? ompd_rc_ok : gomp_pool_root(runtime, &pool, root);
}

ompd_rc_t gomp_root_region(struct loaded_runtime *runtime, uint64_t witness,
                           struct runtime_region *region)
{
    uint64_t root;
    TRY(find_root(runtime, witness, &root));
    *region = (struct runtime_region){
        .team = root, .size = 1, .is_initial = true, .private_words = {[REGION_WITNESS] = root}};
    return is_pointer(root, 8) ? ompd_rc_ok : ompd_rc_error;
}

ompd_rc_t gomp_enclosing_region(struct loaded_runtime *runtime, const struct runtime_region *region,
                                struct runtime_region *enclosing)
{
    if (region->is_initial)
        return ompd_rc_unavailable;
    if (region->level == 1)
        return gomp_root_region(runtime, region->private_words[REGION_WITNESS], enclosing);
    return outer_team_region(runtime, region, enclosing);
}

/* A team points to the semaphore inside each worker's record, once that worker has started. */
static ompd_rc_t find_worker(struct loaded_runtime *runtime, const struct runtime_region *region,
                             uint64_t number, uint64_t *worker)
{
    const struct gomp_layout *layout = gomp_layout_of(runtime);
    if (number >= (uint64_t)region->size)
        return ompd_rc_error;
    TRY(target_read_word(&runtime->process->target, gomp_releases_of(runtime, region) + 8 * number,
                         worker));
    *worker -= layout->thread_release;
    struct record thread;
    if (GOMP_READ(runtime, thread, *worker, &thread) != ompd_rc_ok)
        return ompd_rc_unavailable;
    if (record_word(&thread, layout->thread_team) != region->team &&
        gomp_is_set_aside_member(runtime, region, &thread))
        return ompd_rc_ok;
    if (!record_word(&thread, layout->thread_task) ||
        record_int(&thread, layout->thread_level) < region->level)
        return ompd_rc_unavailable;
    if (record_int(&thread, layout->thread_level) == region->level) {
        bool is_member = record_word(&thread, layout->thread_team) == region->team &&
                         (uint64_t)record_int(&thread, layout->thread_number) == number;
        return is_member ? ompd_rc_ok : ompd_rc_unavailable;
    }
    struct runtime_region inner;
    bool is_member = gomp_team_region(runtime, record_word(&thread, layout->thread_team), *worker,
                                      &inner) == ompd_rc_ok &&
                     follow_primary(runtime, &inner) == ompd_rc_ok &&
                     inner.private_words[REGION_OUTER_TEAM] == region->team &&
                     inner.private_words[REGION_PRIMARY_NUMBER] == number;
    return is_member ? ompd_rc_ok : ompd_rc_unavailable;
}

static ompd_rc_t find_primary(struct loaded_runtime *runtime, const struct runtime_region *region,
                              uint64_t *primary)
{
    struct runtime_region inner = *region, outer;
    TRY(follow_primary(runtime, &inner));
    if (inner.level == 1)
        return find_root(runtime, region->private_words[REGION_WITNESS], primary);
    TRY(outer_team_region(runtime, &inner, &outer));
    return find_worker(runtime, &outer, inner.private_words[REGION_PRIMARY_NUMBER], primary);
}

ompd_rc_t gomp_has_ended(struct loaded_runtime *runtime, const struct runtime_region *region,
                         uint64_t pool, bool *has_ended)
{
    struct record primary;
    struct runtime_region current;
    uint64_t address;
    ompd_rc_t rc = find_primary(runtime, region, &address);
    /* An outer team that is damaged says nothing about this one. */
    *has_ended = rc == ompd_rc_unavailable || rc == ompd_rc_stale_handle;
    if (rc != ompd_rc_ok)
        return ompd_rc_ok;
    TRY(GOMP_READ(runtime, thread, address, &primary));
    /* A target region that runs on the host has put the primary's record aside. */
    if (GOMP_WORD(runtime, &primary, thread_pool) != pool)
        return ompd_rc_ok;
    *has_ended = GOMP_INT(runtime, &primary, thread_level) < region->level;
    if (*has_ended)
        return ompd_rc_ok;
    rc = gomp_team_region(runtime, GOMP_WORD(runtime, &primary, thread_team), address, &current);
    while (rc == ompd_rc_ok && current.level > region->level)
        rc = outer_team_region(runtime, &current, &current);
    *has_ended = rc == ompd_rc_ok && current.team != region->team;
    return ompd_rc_ok;
}

ompd_rc_t gomp_region_thread(struct loaded_runtime *runtime, const struct runtime_region *region,
                             int32_t thread_num, struct runtime_thread *thread)
{
    thread->address = region->team;
    if (thread_num != 0)
        TRY(find_worker(runtime, region, (uint64_t)thread_num, &thread->address));
    else if (!region->is_initial)
        TRY(find_primary(runtime, region, &thread->address));
    thread->pthread = thread->address - gomp_of(runtime)->thread_offset;
    return ompd_rc_ok;
}
