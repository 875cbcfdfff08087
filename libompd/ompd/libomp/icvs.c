/* The values in force. The runtime's own block of control variables is of no use: it is written
 * before the environment is read. */
#include "ompd/libomp/libomp.h"

enum {
    KMP_MONOTONIC = 1 << 29,
    KMP_NONMONOTONIC = 1 << 30,
    KMP_FIRST_SCHEDULE = 33,
    KMP_CHUNKED_STATIC = 33
};
enum { KMP_BIND_INTEL = 5, KMP_TURNAROUND = 2 };

/* A variable is found from its setting, or as the one that an exported function returns. */
static const struct {
    const char *setting, *getter;
    size_t width;
} variables[ICV_COUNT] = {
    [ICV_STACKSIZE] = {NULL, "kmp_get_stacksize_s", 8},
    [ICV_CANCEL] = {NULL, "omp_get_cancellation", 4},
    [ICV_MAX_TASK_PRIORITY] = {NULL, "omp_get_max_task_priority", 4},
    [ICV_NUM_PROCS] = {NULL, "omp_get_num_procs", 4},
    [ICV_DISPLAY_AFFINITY] = {"OMP_DISPLAY_AFFINITY", NULL, 4},
    [ICV_AFFINITY_FORMAT] = {"OMP_AFFINITY_FORMAT", NULL, 8},
    [ICV_TOOL] = {"OMP_TOOL", NULL, 4},
    [ICV_TOOL_LIBRARIES] = {"OMP_TOOL_LIBRARIES", NULL, 8},
    [ICV_TOOL_VERBOSE_INIT] = {"OMP_TOOL_VERBOSE_INIT", NULL, 8},
    [ICV_NTEAMS] = {"OMP_NUM_TEAMS", NULL, 4},
    [ICV_TEAMS_THREAD_LIMIT] = {"OMP_TEAMS_THREAD_LIMIT", NULL, 4},
    [ICV_TARGET_OFFLOAD] = {"OMP_TARGET_OFFLOAD", NULL, 4},
    [ICV_WAIT_POLICY] = {"OMP_WAIT_POLICY", NULL, 4},
    [ICV_NTHREADS] = {"OMP_NUM_THREADS", NULL, 0},
    [ICV_BIND] = {"OMP_PROC_BIND", NULL, 0},
};

static ompd_rc_t find_variable(struct loaded_runtime *runtime, enum icv icv, uint64_t *address)
{
    uint64_t *known = &kmp_of(runtime)->icv_variables[icv];
    if (!*known && variables[icv].setting) {
        TRY(kmp_find_setting(runtime, variables[icv].setting, known));
    } else if (!*known) {
        struct code_facts facts;
        TRY(runtime_scan(runtime, variables[icv].getter, &facts));
        *known = facts.returns ? facts.last_global : 0;
    }
    *address = *known;
    return *known ? ompd_rc_ok : ompd_rc_unsupported;
}

static ompd_rc_t global_icv(struct loaded_runtime *runtime, enum icv icv, struct icv_value *value)
{
    uint64_t address = kmp_of(runtime)->debug_state, word = 0;
    if (icv != ICV_DEBUG)
        TRY(find_variable(runtime, icv, &address));
    if (!address)
        return ompd_rc_unsupported;
    TRY(target_read(&runtime->process->target, address, icv == ICV_DEBUG ? 1 : variables[icv].width,
                    &word));
    /* Processors are counted when first needed. */
    if (icv == ICV_NUM_PROCS && word == 0)
        return ompd_rc_unavailable;
    return icv_set(value, icv == ICV_WAIT_POLICY ? word == KMP_TURNAROUND : (int64_t)word);
}

static ompd_rc_t default_allocator(struct loaded_runtime *runtime,
                                   const struct runtime_thread *thread, struct icv_value *value)
{
    struct kmp *kmp = kmp_of(runtime);
    if (!kmp->allocator_offset) {
        struct code_facts facts;
        TRY(runtime_scan(runtime, "__kmpc_get_default_allocator", &facts));
        if (!kmp_is_unpublished_offset(&kmp->layout, facts.last_field))
            return ompd_rc_unsupported;
        kmp->allocator_offset = (uint32_t)facts.last_field;
    }
    uint64_t allocator;
    TRY(target_read_word(&runtime->process->target, thread->address + kmp->allocator_offset,
                         &allocator));
    return icv_set(value, (int64_t)allocator);
}

static ompd_rc_t schedule(int32_t type, int32_t chunk, struct icv_value *value)
{
    static const uint8_t kinds[] = {
        SCHEDULE_STATIC, SCHEDULE_STATIC,      SCHEDULE_DYNAMIC, SCHEDULE_GUIDED, 0,
        SCHEDULE_AUTO,   SCHEDULE_TRAPEZOIDAL, SCHEDULE_STATIC,  SCHEDULE_STATIC, SCHEDULE_GUIDED,
        SCHEDULE_GUIDED, SCHEDULE_STATIC_STEAL};
    uint32_t plain = (uint32_t)(type & ~(KMP_MONOTONIC | KMP_NONMONOTONIC));
    if (plain - KMP_FIRST_SCHEDULE >= COUNT_OF(kinds) || !kinds[plain - KMP_FIRST_SCHEDULE])
        return ompd_rc_unsupported;
    value->count = SCHEDULE_ITEMS;
    value->items[SCHEDULE_KIND] = kinds[plain - KMP_FIRST_SCHEDULE];
    value->items[SCHEDULE_CHUNK] =
        value->items[SCHEDULE_KIND] == SCHEDULE_STATIC && plain != KMP_CHUNKED_STATIC ? 0 : chunk;
    value->items[SCHEDULE_MODIFIER] = SCHEDULE_UNMODIFIED;
    if (type & KMP_MONOTONIC)
        value->items[SCHEDULE_MODIFIER] = SCHEDULE_MONOTONIC;
    else if (type & KMP_NONMONOTONIC)
        value->items[SCHEDULE_MODIFIER] = SCHEDULE_NONMONOTONIC;
    return ompd_rc_ok;
}

/* An outer serialized level shares its record with the inner ones, which save the old values when
 * they first change any. */
static ompd_rc_t restore_outer_icvs(struct loaded_runtime *runtime,
                                    const struct runtime_region *region, struct record *task)
{
    const struct kmp_layout *layout = kmp_layout_of(runtime);
    const struct target *target = &runtime->process->target;
    struct record team, saved;
    uint64_t address;
    struct cycle_guard guard = {0};
    if (!layout->team_saved_icvs || !layout->task_icvs_size)
        return ompd_rc_unsupported;
    TRY(KMP_READ(runtime, team, region->team, &team));
    int64_t depth = (int64_t)record_int(&team, layout->team_serialized) -
                    record_int(&team, layout->team_level) + region->level;
    TRY(target_read_word(target, region->team + layout->team_saved_icvs, &address));
    for (; address; address = record_word(&saved, layout->saved_icvs_next)) {
        if (!cycle_guard_step(&guard, address, MAX_LEVELS) ||
            KMP_READ(runtime, saved_icvs, address, &saved) != ompd_rc_ok)
            return ompd_rc_error;
        if (record_int(&saved, layout->saved_icvs_depth) <= depth)
            break;
        memcpy(task->bytes + layout->task_icvs, saved.bytes, layout->task_icvs_size);
    }
    return ompd_rc_ok;
}

static struct icv_list *list_of(const struct loaded_runtime *runtime, enum icv icv)
{
    return icv == ICV_BIND ? &kmp_of(runtime)->bind_list : &kmp_of(runtime)->nthreads_list;
}

static ompd_rc_t list_icv(struct loaded_runtime *runtime, enum icv icv,
                          const struct runtime_task *task, int32_t own, struct icv_value *value)
{
    struct icv_list *list = list_of(runtime, icv);
    if (!list->known) {
        uint64_t address;
        struct record record;
        TRY(find_variable(runtime, icv, &address));
        TRY(KMP_READ(runtime, list, address, &record));
        if (kmp_of(runtime)->is_derived &&
            KMP_INT(runtime, &record, list_length) > KMP_INT(runtime, &record, list_capacity))
            return ompd_rc_unsupported;
        /* Inside a region the runtime has surely read its environment. */
        *list = (struct icv_list){task->region.level > 0, KMP_WORD(runtime, &record, list_items),
                                  KMP_INT(runtime, &record, list_length)};
    }
    int32_t level = task->region.level;
    /* The count is set when the runtime first needs it. */
    if (icv == ICV_NTHREADS && own <= 0)
        return ompd_rc_unavailable;
    /* An inner serialized level overwrites the count with the list's next item, and saves none. */
    if (icv == ICV_NTHREADS && level + 1 < list->length &&
        (uint64_t)level < task->region.private_words[REGION_TOP_LEVEL])
        return ompd_rc_needs_state_tracking;
    icv_set(value, icv == ICV_BIND && own == KMP_BIND_INTEL ? 1 : own);
    return icv_append_levels(&runtime->process->target, value, list, 4, level);
}

static struct field field_of(const struct kmp_layout *layout, enum icv icv)
{
    switch (icv) {
    case ICV_FINAL:
        return layout->task_flags;
    case ICV_DYN:
        return layout->task_dynamic;
    case ICV_RUN_SCHED:
        return layout->task_schedule;
    case ICV_NTHREADS:
        return layout->task_nthreads;
    case ICV_BIND:
        return layout->task_bind;
    case ICV_DEFAULT_DEVICE:
        return layout->task_default_device;
    case ICV_THREAD_LIMIT:
        return layout->task_thread_limit;
    default:
        return layout->task_max_active_levels;
    }
}

static ompd_rc_t task_icv(struct loaded_runtime *runtime, enum icv icv,
                          const struct runtime_task *task, struct icv_value *value)
{
    const struct kmp_layout *layout = kmp_layout_of(runtime);
    struct runtime_task resolved;
    struct record record;
    struct field field = field_of(layout, icv);
    if (!field_is_known(field))
        return ompd_rc_unsupported;
    if (icv == ICV_FINAL && task->kind != ompdx_task_explicit)
        return icv_set(value, 0);
    if (task->fixed.has_icvs && icv == ICV_THREAD_LIMIT)
        return icv_set(value, task->fixed.thread_limit);
    if (task->fixed.has_icvs && icv == ICV_BIND)
        return list_icv(runtime, icv, task, task->fixed.bind, value);
    TRY(kmp_resolve_task(runtime, task, &resolved));
    TRY(KMP_READ(runtime, task, resolved.private_words[TASK_RECORD], &record));
    if (icv == ICV_FINAL)
        return icv_set(value,
                       ((uint32_t)record_int(&record, layout->task_flags) & layout->is_final) != 0);
    if ((uint64_t)task->region.level < task->region.private_words[REGION_TOP_LEVEL])
        TRY(restore_outer_icvs(runtime, &task->region, &record));
    int32_t own = record_int(&record, field);
    switch (icv) {
    case ICV_DYN:
        return icv_set(value, own != 0);
    case ICV_RUN_SCHED:
        return schedule(own, record_int(&record, layout->task_chunk), value);
    case ICV_NTHREADS:
    case ICV_BIND:
        return list_icv(runtime, icv, task, own, value);
    default:
        return icv_set(value, own);
    }
}

ompd_rc_t kmp_icv(struct loaded_runtime *runtime, enum icv icv, struct icv_owner owner,
                  struct icv_value *value)
{
    if (owner.task)
        return task_icv(runtime, icv, owner.task, value);
    if (owner.region)
        return kmp_league_icv(runtime, icv, owner.region, value);
    if (icv == ICV_PLACE_PARTITION)
        return kmp_place_partition(runtime, owner.thread, value);
    return owner.thread ? default_allocator(runtime, owner.thread, value)
                        : global_icv(runtime, icv, value);
}

bool kmp_quick_icv(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                   enum icv icv, struct icv_value *value)
{
    const struct kmp_layout *layout = kmp_layout_of(runtime);
    const struct icv_list *list = list_of(runtime, icv);
    struct record record;
    if (icv == ICV_THREAD_NUM) {
        if (!kmp_is_working(runtime, thread, &record))
            return false;
        icv_set(value, record_int(&record, layout->thread_number));
        return true;
    }
    /* The rest of a list depends on the level. */
    if (icv == ICV_NTHREADS && (!list->known || list->length > 1))
        return false;
    if (!kmp_read_running_task(runtime, thread, NULL, &record))
        return false;
    icv_set(value, record_int(&record, field_of(layout, icv)));
    return true;
}
