/* The values in force: a task's own, else the runtime's defaults. */
#include "ompd/libgomp/libgomp.h"

/* A variable is the first that an exported function reads. A static link keeps its name instead. */
static const struct {
    const char *reader, *name;
    size_t width;
} variables[ICV_COUNT] = {
    [ICV_CANCEL] = {"omp_get_cancellation", "gomp_cancel_var", 1},
    [ICV_MAX_TASK_PRIORITY] = {"omp_get_max_task_priority", "gomp_max_task_priority_var", 4},
    [ICV_AFFINITY_FORMAT] = {"omp_get_affinity_format", "gomp_affinity_format_var", 8},
    [ICV_NTEAMS] = {"omp_get_max_teams", "gomp_nteams_var", 4},
    [ICV_TEAMS_THREAD_LIMIT] = {"omp_get_teams_thread_limit", "gomp_teams_thread_limit_var", 4},
    [ICV_DEF_ALLOCATOR] = {"omp_get_default_allocator", "gomp_def_allocator", 8},
    [ICV_MAX_ACTIVE_LEVELS] = {"omp_get_max_active_levels", "gomp_max_active_levels_var", 4},
    /* The defaults of all the ICVs that tasks have. */
    [ICV_DYN] = {"omp_get_dynamic", "gomp_global_icv", 0},
};

static ompd_rc_t find_variable(struct loaded_runtime *runtime, enum icv icv, uint64_t *address)
{
    uint64_t *known = &gomp_of(runtime)->icv_variables[icv];
    if (!variables[icv].reader)
        return ompd_rc_unavailable;
    if (!*known && runtime_is_static(runtime)) {
        TRY(target_lookup(&runtime->process->target, variables[icv].name, known));
    } else if (!*known) {
        struct code_facts facts;
        struct range reader;
        /* A version without the function does not have the ICV either. */
        TRY(runtime_symbol(runtime, variables[icv].reader, &reader));
        TRY(runtime_scan(runtime, variables[icv].reader, &facts));
        /* A build for size calls a function that gives the ICVs in force. */
        struct range callee = {facts.first_callee, facts.first_callee};
        if (icv == ICV_DYN && !facts.global_count && callee.low)
            TRY(code_scan(&runtime->process->target, runtime->process->cpu, &runtime->module,
                          callee, &facts));
        *known = facts.globals[0];
        /* The compiler either takes the address of the defaults, or reads the one field. */
        if (icv == ICV_DYN && *known && !facts.takes_first_address)
            *known -= gomp_layout_of(runtime)->icvs_dynamic.offset;
    }
    *address = *known;
    return *known ? ompd_rc_ok : ompd_rc_unsupported;
}

static ompd_rc_t global_icv(struct loaded_runtime *runtime, enum icv icv, struct icv_value *value)
{
    uint64_t address, word = 0;
    TRY(find_variable(runtime, icv, &address));
    TRY(target_read(&runtime->process->target, address, variables[icv].width, &word));
    return icv_set(value, (int64_t)word);
}

static ompd_rc_t read_defaults(struct loaded_runtime *runtime, struct record *icvs)
{
    uint64_t address;
    TRY(find_variable(runtime, ICV_DYN, &address));
    return GOMP_READ(runtime, icvs, address, icvs);
}

static ompd_rc_t find_list(struct loaded_runtime *runtime, enum icv icv, struct icv_list *list)
{
    struct record defaults;
    TRY(read_defaults(runtime, &defaults));
    uint64_t first = icv == ICV_BIND ? (uint64_t)GOMP_INT(runtime, &defaults, icvs_bind)
                                     : GOMP_WORD(runtime, &defaults, icvs_nthreads);
    return gomp_find_list(runtime, icv, first, list);
}

static ompd_rc_t list_icv(struct loaded_runtime *runtime, enum icv icv, int32_t level, int64_t own,
                          struct icv_value *value)
{
    struct icv_list *list =
        icv == ICV_BIND ? &gomp_of(runtime)->bind_list : &gomp_of(runtime)->nthreads_list;
    if (!list->known)
        TRY(find_list(runtime, icv, list));
    /* Inside a region the runtime has surely read its environment. */
    list->known |= level > 0;
    icv_set(value, own);
    return icv_append_levels(&runtime->process->target, value, list, icv == ICV_BIND ? 1 : 8,
                             level);
}

static ompd_rc_t schedule(int32_t kind, int32_t chunk, struct icv_value *value)
{
    value->count = SCHEDULE_ITEMS;
    value->items[SCHEDULE_KIND] = kind & INT32_MAX;
    value->items[SCHEDULE_CHUNK] = chunk;
    value->items[SCHEDULE_MODIFIER] = kind < 0 ? SCHEDULE_MONOTONIC : SCHEDULE_UNMODIFIED;
    return value->items[SCHEDULE_KIND] >= SCHEDULE_STATIC &&
                   value->items[SCHEDULE_KIND] <= SCHEDULE_AUTO
               ? ompd_rc_ok
               : ompd_rc_error;
}

static ompd_rc_t task_icv(struct loaded_runtime *runtime, enum icv icv,
                          const struct runtime_task *task, struct icv_value *value)
{
    const struct gomp_layout *layout = gomp_layout_of(runtime);
    struct record record;
    uint64_t address;
    if (icv == ICV_MAX_ACTIVE_LEVELS && gomp_of(runtime)->generation == GOMP_9)
        return global_icv(runtime, icv, value);
    if (icv == ICV_FINAL && task->kind != ompdx_task_explicit)
        return icv_set(value, 0);
    TRY(gomp_task_record(runtime, task, &address));
    if (icv == ICV_FINAL) {
        TRY(GOMP_READ(runtime, task, address, &record));
        return icv_set(value, record_int(&record, layout->task_is_final) != 0);
    }
    TRY(address ? GOMP_READ(runtime, icvs, address + layout->task_icvs, &record)
                : read_defaults(runtime, &record));
    int32_t device = record_int(&record, layout->icvs_default_device),
            limit = record_int(&record, layout->icvs_thread_limit);
    switch (icv) {
    case ICV_DYN:
        return icv_set(value, record_int(&record, layout->icvs_dynamic) != 0);
    case ICV_RUN_SCHED:
        return schedule(record_int(&record, layout->icvs_schedule),
                        record_int(&record, layout->icvs_chunk), value);
    case ICV_NTHREADS:
        return list_icv(runtime, icv, task->region.level,
                        (int64_t)record_word(&record, layout->icvs_nthreads), value);
    case ICV_BIND:
        return list_icv(runtime, icv, task->region.level, record_int(&record, layout->icvs_bind),
                        value);
    case ICV_DEFAULT_DEVICE:
        /* From 14, the device is chosen when it is first needed. */
        return device == INT32_MIN ? ompd_rc_unavailable : icv_set(value, device);
    case ICV_THREAD_LIMIT:
        return icv_set(value, limit < 0 ? INT32_MAX : limit);
    default:
        return icv_set(value, record_int(&record, layout->icvs_max_active_levels));
    }
}

ompd_rc_t gomp_icv(struct loaded_runtime *runtime, enum icv icv, struct icv_owner owner,
                   struct icv_value *value)
{
    if (owner.task)
        return task_icv(runtime, icv, owner.task, value);
    if (owner.region)
        return gomp_league_icv(runtime, icv, owner.region, value);
    if (icv == ICV_NUM_PROCS)
        return gomp_processor_count(runtime, value);
    if (icv == ICV_PLACE_PARTITION)
        return gomp_place_partition(runtime, owner.thread, value);
    if (owner.thread) {
        struct record thread;
        if (gomp_of(runtime)->generation == GOMP_9)
            return ompd_rc_unavailable;
        TRY(GOMP_READ(runtime, thread, owner.thread->address, &thread));
        if (GOMP_WORD(runtime, &thread, thread_allocator))
            return icv_set(value, (int64_t)GOMP_WORD(runtime, &thread, thread_allocator));
    }
    return global_icv(runtime, icv, value);
}
