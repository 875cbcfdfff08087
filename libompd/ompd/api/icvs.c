/* ICVs, by scope. */
#include "ompd/api/api.h"

struct icv_entry {
    const char *name;
    enum icv icv;
    ompd_scope_t scope;
};

/* An ICV's id is its index. The first 30 have the ids and scopes that LLVM's library gives them,
 * since tools written for it take those for granted. */
static const struct icv_entry entries[] = {
    {"undefined", ICV_COUNT, ompd_scope_global},
    {"dyn-var", ICV_DYN, ompd_scope_thread},
    {"run-sched-var", ICV_RUN_SCHED, ompd_scope_task},
    {"stacksize-var", ICV_STACKSIZE, ompd_scope_address_space},
    {"cancel-var", ICV_CANCEL, ompd_scope_address_space},
    {"max-task-priority-var", ICV_MAX_TASK_PRIORITY, ompd_scope_address_space},
    {"debug-var", ICV_DEBUG, ompd_scope_address_space},
    {"nthreads-var", ICV_NTHREADS, ompd_scope_thread},
    {"display-affinity-var", ICV_DISPLAY_AFFINITY, ompd_scope_address_space},
    {"affinity-format-var", ICV_AFFINITY_FORMAT, ompd_scope_address_space},
    {"default-device-var", ICV_DEFAULT_DEVICE, ompd_scope_thread},
    {"tool-var", ICV_TOOL, ompd_scope_address_space},
    {"tool-libraries-var", ICV_TOOL_LIBRARIES, ompd_scope_address_space},
    {"tool-verbose-init-var", ICV_TOOL_VERBOSE_INIT, ompd_scope_address_space},
    {"levels-var", ICV_LEVELS, ompd_scope_parallel},
    {"active-levels-var", ICV_ACTIVE_LEVELS, ompd_scope_parallel},
    {"thread-limit-var", ICV_THREAD_LIMIT, ompd_scope_task},
    {"max-active-levels-var", ICV_MAX_ACTIVE_LEVELS, ompd_scope_task},
    {"bind-var", ICV_BIND, ompd_scope_task},
    {"num-procs-var", ICV_NUM_PROCS, ompd_scope_address_space},
    {"ompd-num-procs-var", ICV_NUM_PROCS, ompd_scope_address_space},
    {"thread-num-var", ICV_THREAD_NUM, ompd_scope_thread},
    {"ompd-thread-num-var", ICV_THREAD_NUM, ompd_scope_thread},
    {"final-task-var", ICV_FINAL, ompd_scope_task},
    {"ompd-final-var", ICV_FINAL, ompd_scope_task},
    {"ompd-final-task-var", ICV_FINAL, ompd_scope_task},
    {"implicit-task-var", ICV_IMPLICIT, ompd_scope_task},
    {"ompd-implicit-var", ICV_IMPLICIT, ompd_scope_task},
    {"ompd-implicit-task-var", ICV_IMPLICIT, ompd_scope_task},
    {"team-size-var", ICV_TEAM_SIZE, ompd_scope_parallel},
    {"ompd-team-size-var", ICV_TEAM_SIZE, ompd_scope_parallel},
    {"explicit-task-var", ICV_EXPLICIT, ompd_scope_task},
    {"nteams-var", ICV_NTEAMS, ompd_scope_address_space},
    {"teams-thread-limit-var", ICV_TEAMS_THREAD_LIMIT, ompd_scope_address_space},
    {"target-offload-var", ICV_TARGET_OFFLOAD, ompd_scope_address_space},
    {"wait-policy-var", ICV_WAIT_POLICY, ompd_scope_address_space},
    {"def-allocator-var", ICV_DEF_ALLOCATOR, ompd_scope_thread},
    {"place-partition-var", ICV_PLACE_PARTITION, ompd_scope_thread},
    {"team-generator-var", ICV_TEAM_GENERATOR, ompd_scope_task},
    {"league-size-var", ICV_LEAGUE_SIZE, ompd_scope_task},
    {"team-num-var", ICV_TEAM_NUM, ompd_scope_task},
};

/* LLVM's plugin asks for OpenMP 5.0, and fails on any ICV that is new to it unless the integer
 * query succeeds. So such a tool is told only of those for which it does. */
static uint64_t listed_icvs(const ompd_address_space_handle_t *space, const struct backend *backend)
{
    const uint64_t unsure = ICV_BIT(ICV_PLACE_PARTITION) | ICV_BIT(ICV_TEAM_GENERATOR) |
                            ICV_BIT(ICV_LEAGUE_SIZE) | ICV_BIT(ICV_TEAM_NUM);
    uint64_t held = backend ? backend->icvs : ICV_ALL;
    if (!library_tool_is_oldest() || space->extension_version >= 2)
        return held;
    return held & ~unsure & ~(backend ? backend->unsure_icvs : 0);
}

/* The next id of an ICV that some runtime of the process holds. */
static ompd_icv_id_t next_id(const ompd_address_space_handle_t *space, ompd_icv_id_t id)
{
    uint64_t held = space->runtime_count ? 0 : listed_icvs(space, NULL);
    for (int i = 0; i < space->runtime_count; i++)
        held |= listed_icvs(space, space->runtimes[i]->backend);
    while (++id < COUNT_OF(entries) && !(held & ICV_BIT(entries[id].icv)))
        continue;
    return id;
}

ompd_rc_t ompd_enumerate_icvs(ompd_address_space_handle_t *space, ompd_icv_id_t current,
                              ompd_icv_id_t *next, const char **next_name, ompd_scope_t *next_scope,
                              int *more)
{
    REQUIRE(space, next && next_name && next_scope && more && current < COUNT_OF(entries));
    ompd_icv_id_t id = next_id(space, current);
    if (id >= COUNT_OF(entries))
        return ompd_rc_bad_input;
    TRY(target_copy_string(target_of(space), entries[id].name, next_name));
    *next = id;
    *next_scope = entries[id].scope;
    *more = next_id(space, id) < COUNT_OF(entries);
    return ompd_rc_ok;
}

static ompd_rc_t ask_backend(struct loaded_runtime *runtime, enum icv icv, struct icv_owner owner,
                             struct icv_value *value)
{
    return runtime->backend->icvs & ICV_BIT(icv) ? runtime->backend->icv(runtime, icv, owner, value)
                                                 : ompd_rc_unavailable;
}

static ompd_rc_t region_icv(struct loaded_runtime *runtime, const struct runtime_region *region,
                            enum icv icv, struct icv_value *value)
{
    if (icv == ICV_TEAM_GENERATOR && !region->is_initial)
        return icv_set(value, ompd_generator_parallel);
    return ask_backend(runtime, icv, (struct icv_owner){.region = region}, value);
}

/* The teams and target scopes take the handle of a region that such a construct has generated. */
static ompd_rc_t check_generator(const ompd_parallel_handle_t *parallel, ompd_scope_t scope)
{
    struct icv_value generator;
    if (scope == ompd_scope_parallel)
        return ompd_rc_ok;
    if (parallel->ended.size)
        return ompd_rc_incompatible;
    TRY(region_icv(parallel->runtime, &parallel->region, ICV_TEAM_GENERATOR, &generator));
    int64_t wanted = scope == ompd_scope_teams ? ompd_generator_teams : ompd_generator_target;
    return generator.items[0] == wanted ? ompd_rc_ok : ompd_rc_incompatible;
}

static bool takes_parallel_handle(ompd_scope_t scope)
{
    return scope == ompd_scope_parallel || scope == ompd_scope_teams || scope == ompd_scope_target;
}

static ompd_rc_t parallel_icv(const ompd_parallel_handle_t *parallel, enum icv icv,
                              struct icv_value *value)
{
    struct runtime_region region = region_of(parallel);
    if (icv == ICV_TEAM_GENERATOR && parallel->ended.size)
        return icv_set(value, ompd_generator_parallel);
    if (icv_is_of_region(icv))
        return region_icv(parallel->runtime, &parallel->region, icv, value);
    if (icv == ICV_TEAM_SIZE)
        return icv_set(value, region.size);
    return icv_set(value, icv == ICV_LEVELS ? region.level : region.active_level);
}

static ompd_rc_t thread_icv(ompd_thread_handle_t *thread, enum icv icv, struct icv_value *value)
{
    struct runtime_task task;
    TRY(thread_follow(thread));
    struct loaded_runtime *runtime = thread->runtime;
    if (icv == ICV_DEF_ALLOCATOR || icv == ICV_PLACE_PARTITION)
        return ask_backend(runtime, icv, (struct icv_owner){.thread = &thread->thread}, value);
    /* At the agent's events, a thread is not where its runtime has it. */
    bool may_be_quick =
        runtime->backend->quick_icv && (icv != ICV_THREAD_NUM || !thread->space->agent.address);
    if (may_be_quick && runtime->backend->quick_icv(runtime, &thread->thread, icv, value))
        return ompd_rc_ok;
    if (icv == ICV_THREAD_NUM) {
        TRY(runtime->backend->thread_region(runtime, &thread->thread, &task.region,
                                            &task.thread_num));
        return icv_set(value,
                       recorded_event(thread, NULL) == AGENT_PARALLEL_END ? 0 : task.thread_num);
    }
    /* Whichever task is current, a guessed one shares its record of ICVs. */
    TRY(runtime->backend->thread_task(runtime, &thread->thread, &task));
    return ask_backend(runtime, icv, (struct icv_owner){.task = &task}, value);
}

static ompd_rc_t query(void *handle, ompd_scope_t scope, enum icv icv, const struct target **target,
                       struct icv_value *value)
{
    if (scope == ompd_scope_address_space) {
        struct loaded_runtime *runtime;
        *target = target_of(handle);
        TRY(runtimes_primary(handle, &runtime));
        return ask_backend(runtime, icv, (struct icv_owner){0}, value);
    }
    if (scope == ompd_scope_thread) {
        ompd_thread_handle_t *thread = handle;
        *target = target_of(thread->space);
        return thread_icv(thread, icv, value);
    }
    if (takes_parallel_handle(scope)) {
        const ompd_parallel_handle_t *parallel = handle;
        *target = target_of(parallel->space);
        TRY(check_generator(parallel, scope));
        return parallel_icv(parallel, icv, value);
    }
    const ompd_task_handle_t *task = handle;
    *target = target_of(task->space);
    if (icv_is_of_region(icv))
        return region_icv(task->runtime, &task->task.region, icv, value);
    if (icv == ICV_IMPLICIT || icv == ICV_EXPLICIT)
        return icv_set(value, (task->task.kind == ompdx_task_explicit) == (icv == ICV_EXPLICIT));
    return ask_backend(task->runtime, icv, (struct icv_owner){.task = &task->task}, value);
}

static ompd_rc_t check_query(const void *handle, ompd_scope_t scope, ompd_icv_id_t id,
                             const void *result)
{
    REQUIRE(handle, result && id != ompd_icv_undefined && id < COUNT_OF(entries));
    const struct icv_entry *entry = &entries[id];
    bool fits = scope == entry->scope;
    /* What the standard gives to tasks can be asked of any task, not only of a thread's current
     * one. */
    if (scope == ompd_scope_task || scope == ompd_scope_implicit_task)
        fits =
            entry->scope == ompd_scope_task || (entry->icv >= ICV_DYN && entry->icv <= ICV_FINAL);
    else if (takes_parallel_handle(scope))
        fits = entry->scope == ompd_scope_parallel || icv_is_of_region(entry->icv);
    return fits ? ompd_rc_ok : ompd_rc_incompatible;
}

ompd_rc_t ompd_get_icv_from_scope(void *handle, ompd_scope_t scope, ompd_icv_id_t id,
                                  ompd_word_t *value)
{
    const struct target *target;
    struct icv_value found;
    TRY(check_query(handle, scope, id, value));
    if (!icv_is_integer(entries[id].icv))
        return ompd_rc_incompatible;
    TRY(query(handle, scope, entries[id].icv, &target, &found));
    *value = found.items[0];
    return found.count > 1 ? ompd_rc_incomplete : ompd_rc_ok;
}

ompd_rc_t ompd_get_icv_string_from_scope(void *handle, ompd_scope_t scope, ompd_icv_id_t id,
                                         const char **string)
{
    const struct target *target;
    struct icv_value found;
    char text[ICV_TEXT_SIZE];
    TRY(check_query(handle, scope, id, string));
    TRY(query(handle, scope, entries[id].icv, &target, &found));
    TRY(icv_format(target, entries[id].icv, &found, text));
    return target_copy_string(target, text, string);
}
