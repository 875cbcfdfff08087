/* Parallel handles. */
#include "ompd/api/api.h"

struct runtime_region region_of(const ompd_parallel_handle_t *parallel)
{
    const struct runtime_region *outer = &parallel->region;
    int32_t size = parallel->ended.size;
    return size ? (struct runtime_region){.team = parallel->ended.team,
                                          .level = outer->level + 1,
                                          .active_level = outer->active_level + (size > 1),
                                          .size = size}
                : *outer;
}

static ompd_rc_t parallel_handle_new(ompd_address_space_handle_t *space,
                                     struct loaded_runtime *runtime,
                                     const struct runtime_region *region,
                                     ompd_parallel_handle_t **handle)
{
    TRY(target_alloc(target_of(space), sizeof **handle, handle));
    **handle = (ompd_parallel_handle_t){.space = space, .runtime = runtime, .region = *region};
    return ompd_rc_ok;
}

static uint64_t team_key(const ompd_thread_handle_t *thread, int32_t level)
{
    return thread->thread.pthread ^ (uint64_t)level << 48;
}

ompd_rc_t ompd_get_curr_parallel_handle(ompd_thread_handle_t *thread,
                                        ompd_parallel_handle_t **parallel)
{
    REQUIRE(thread, parallel);
    struct runtime_region region;
    int32_t thread_num;
    TRY(thread_follow(thread));
    TRY(thread->runtime->backend->thread_region(thread->runtime, &thread->thread, &region,
                                                &thread_num));
    struct ended ended = {.primary = thread->thread};
    struct map *teams = &thread->space->agent.teams;
    /* A handle to a region that has ended must equal those that the tool got while it ran. */
    if (recorded_event(thread, &ended.size) != AGENT_PARALLEL_END) {
        ended.size = 0;
        if (thread->space->agent.address && thread_num == 0)
            TRY(map_put(target_of(thread->space), teams, team_key(thread, region.level),
                        region.team));
    } else if (!map_get(teams, team_key(thread, region.level + 1), &ended.team)) {
        ended.team = thread->thread.pthread;
    }
    TRY(parallel_handle_new(thread->space, thread->runtime, &region, parallel));
    (*parallel)->ended = ended;
    return ompd_rc_ok;
}

ompd_rc_t ompd_get_enclosing_parallel_handle(ompd_parallel_handle_t *parallel,
                                             ompd_parallel_handle_t **enclosing)
{
    REQUIRE(parallel, enclosing);
    struct runtime_region region = parallel->region;
    if (!parallel->ended.size)
        TRY(parallel->runtime->backend->enclosing_region(parallel->runtime, &parallel->region,
                                                         &region));
    return parallel_handle_new(parallel->space, parallel->runtime, &region, enclosing);
}

ompd_rc_t ompd_get_task_parallel_handle(ompd_task_handle_t *task, ompd_parallel_handle_t **parallel)
{
    REQUIRE(task, parallel);
    return parallel_handle_new(task->space, task->runtime, &task->task.region, parallel);
}

ompd_rc_t ompd_rel_parallel_handle(ompd_parallel_handle_t *parallel)
{
    REQUIRE(parallel, true);
    return library_free(parallel);
}

ompd_rc_t ompd_parallel_handle_compare(ompd_parallel_handle_t *first,
                                       ompd_parallel_handle_t *second, int *order)
{
    REQUIRE(first && second, order);
    struct runtime_region one = region_of(first), other = region_of(second);
    *order = compare_words((uintptr_t)first->runtime, (uintptr_t)second->runtime);
    if (*order == 0)
        *order = compare_words(one.team, other.team);
    if (*order == 0)
        *order = compare_words((uint64_t)one.level, (uint64_t)other.level);
    if (*order == 0)
        *order = compare_words((uint64_t)one.slot, (uint64_t)other.slot);
    return ompd_rc_ok;
}
