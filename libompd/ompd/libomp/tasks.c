/* Task chains. Nested serialized regions share one implicit task's record and push none, so a
 * position in a chain is a level, the innermost record at or outside it, and with tracking the
 * place where that position's tool information is kept. */
#include "ompd/libomp/libomp.h"

static uint64_t implicit_record(const struct loaded_runtime *runtime,
                                const struct runtime_region *region, int32_t thread_num)
{
    return region->private_words[REGION_TASKS] +
           ((uint64_t)region->slot + (uint64_t)thread_num) * kmp_layout_of(runtime)->task_size;
}

static bool shares_team(const struct runtime_region *region)
{
    return region->private_words[REGION_FLAGS] & REGION_SHARES_TEAM;
}

static struct runtime_task implicit_task(const struct loaded_runtime *runtime,
                                         const struct runtime_region *region, int32_t thread_num)
{
    uint64_t address = implicit_record(runtime, region, thread_num);
    return (struct runtime_task){
        .address = address,
        .region = *region,
        .kind = region->is_initial ? ompdx_task_initial : ompdx_task_implicit,
        .thread_num = thread_num,
        .private_words = {[TASK_RECORD] = address,
                          [TASK_INFO] = address + kmp_layout_of(runtime)->task_info,
                          [TASK_ORDER] = shares_team(region) ? ORDER_UNRESOLVED : ORDER_PLAIN}};
}

static struct runtime_task explicit_task(const struct loaded_runtime *runtime,
                                         const struct runtime_region *region,
                                         const struct record *record)
{
    uint64_t address = record->address;
    return (struct runtime_task){
        .address = address,
        .fixed = {.parent = KMP_WORD(runtime, record, task_parent),
                  .function = KMP_WORD(runtime, record, explicit_task_routine)},
        .region = *region,
        .kind = ompdx_task_explicit,
        .private_words = {[TASK_RECORD] = address,
                          [TASK_INFO] = address + kmp_layout_of(runtime)->task_info,
                          [TASK_ORDER] = shares_team(region) ? ORDER_UNRESOLVED : ORDER_PLAIN}};
}

ompd_rc_t kmp_record_task(struct loaded_runtime *runtime, const struct runtime_region *region,
                          uint64_t address, struct runtime_task *task)
{
    const struct kmp_layout *layout = kmp_layout_of(runtime);
    uint64_t distance = address - implicit_record(runtime, region, 0);
    if (distance % layout->task_size == 0 &&
        distance / layout->task_size < (uint64_t)region->size) {
        *task = implicit_task(runtime, region, (int32_t)(distance / layout->task_size));
        return ompd_rc_ok;
    }
    struct record record;
    TRY(KMP_READ(runtime, explicit_task, address, &record));
    uint32_t flags = (uint32_t)record_int(&record, layout->task_flags);
    bool is_explicit = flags & layout->is_explicit;
    uint64_t team = record_word(&record, layout->task_team);
    if (region->is_initial && (region->private_words[REGION_FLAGS] & REGION_IN_TEAMS)) {
        /* Two teams, each with an implicit task, lie behind one team of a league. */
        *task = is_explicit ? explicit_task(runtime, region, &record)
                            : implicit_task(runtime, region, 0);
        task->private_words[TASK_RECORD] = address;
        task->private_words[TASK_INFO] = address + layout->task_info;
        return ompd_rc_ok;
    }
    if (!is_explicit || (flags & layout->is_freed) || team != region->team)
        return ompd_rc_unavailable;
    *task = explicit_task(runtime, region, &record);
    return ompd_rc_ok;
}

/* Decides whether a position in a shared team is its record's explicit task or its level's
 * implicit one. */
static ompd_rc_t settle(struct loaded_runtime *runtime, const struct runtime_region *region,
                        const uint64_t position[4], struct runtime_task *task)
{
    TRY(kmp_record_task(runtime, region, position[TASK_RECORD], task));
    bool undecided = task->kind == ompdx_task_explicit;
    if (undecided && position[TASK_ORDER] == ORDER_TRACKED) {
        /* A serialized region swaps its own information into the current task's record. */
        struct record info;
        TRY(KMP_READ(runtime, info, position[TASK_INFO], &info));
        if (!KMP_WORD(runtime, &info, info_scheduler))
            *task = implicit_task(runtime, region, 0);
    }
    memcpy(task->private_words, position, sizeof task->private_words);
    task->guessed = undecided && position[TASK_ORDER] == ORDER_GUESSED;
    return ompd_rc_ok;
}

/* The innermost task of a team, from the innermost of its records. */
static ompd_rc_t innermost_task(struct loaded_runtime *runtime, const struct runtime_region *region,
                                uint64_t address, struct runtime_task *task)
{
    if (!shares_team(region))
        return kmp_record_task(runtime, region, address, task);
    enum task_order order;
    uint64_t position[4] = {
        [TASK_RECORD] = address, [TASK_INFO] = address + kmp_layout_of(runtime)->task_info};
    TRY(kmp_task_order(runtime, region, address, &order, &position[TASK_SAVED_LEVELS]));
    position[TASK_ORDER] = order;
    return settle(runtime, region, position, task);
}

static ompd_rc_t read_parent(const struct loaded_runtime *runtime, uint64_t address,
                             uint64_t *parent)
{
    return target_read_word(&runtime->process->target,
                            address + kmp_layout_of(runtime)->task_parent.offset, parent);
}

static bool find_running_task(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                              struct runtime_task *task)
{
    struct record record, team;
    struct runtime_region region;
    if (!kmp_read_running_task(runtime, thread, NULL, &record) ||
        KMP_READ(runtime, team, KMP_WORD(runtime, &record, task_team), &team) != ompd_rc_ok ||
        KMP_INT(runtime, &team, team_serialized) ||
        kmp_team_region(runtime, &team, 0, false, &region) != ompd_rc_ok || region.is_initial ||
        kmp_record_task(runtime, &region, record.address, task) != ompd_rc_ok)
        return false;
    task->fixed.has_icvs = true;
    task->fixed.thread_limit = KMP_INT(runtime, &record, task_thread_limit);
    task->fixed.bind = KMP_INT(runtime, &record, task_bind);
    return true;
}

ompd_rc_t kmp_thread_task(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                          struct runtime_task *task)
{
    if (find_running_task(runtime, thread, task))
        return ompd_rc_ok;
    struct kmp_place place;
    bool idle;
    TRY(kmp_place_thread(runtime, thread, &place, &idle));
    uint64_t address = KMP_WORD(runtime, &place.thread, thread_task);
    if (!address)
        return ompd_rc_unavailable;
    TRY(innermost_task(runtime, &place.region, address, task));
    /* A thread changes its number and its task in separate steps. */
    return task->kind == ompdx_task_explicit || task->thread_num == place.thread_num
               ? ompd_rc_ok
               : ompd_rc_unavailable;
}

ompd_rc_t kmp_region_task(struct loaded_runtime *runtime, const struct runtime_region *region,
                          int32_t thread_num, struct runtime_task *task)
{
    *task = implicit_task(runtime, region, thread_num);
    return ompd_rc_ok;
}

/* A hidden helper's task belongs to the helpers' team, and its parent to the program's. */
static ompd_rc_t foreign_task(struct loaded_runtime *runtime, uint64_t address,
                              struct runtime_task *task)
{
    struct record record, team;
    struct runtime_region region;
    TRY(KMP_READ(runtime, task, address, &record));
    TRY(KMP_READ(runtime, team, KMP_WORD(runtime, &record, task_team), &team));
    TRY(kmp_team_region(runtime, &team, 0, false, &region));
    return shares_team(&region) ? ompd_rc_unavailable
                                : kmp_record_task(runtime, &region, address, task);
}

static ompd_rc_t explicit_generator(struct loaded_runtime *runtime, const struct runtime_task *task,
                                    struct runtime_task *generating)
{
    uint64_t position[4];
    memcpy(position, task->private_words, sizeof position);
    position[TASK_RECORD] = task->fixed.parent;
    if (position[TASK_RECORD] == task->address)
        return ompd_rc_error;
    position[TASK_INFO] = position[TASK_RECORD] + kmp_layout_of(runtime)->task_info;
    if (!shares_team(&task->region)) {
        ompd_rc_t rc = kmp_record_task(runtime, &task->region, position[TASK_RECORD], generating);
        return rc == ompd_rc_unavailable ? foreign_task(runtime, position[TASK_RECORD], generating)
                                         : rc;
    }
    TRY(settle(runtime, &task->region, position, generating));
    generating->guessed = position[TASK_ORDER] == ORDER_GUESSED;
    return ompd_rc_ok;
}

/* One step outwards from an implicit task, to a level of the same team. */
static ompd_rc_t outer_level(struct loaded_runtime *runtime, const struct runtime_task *task,
                             const struct runtime_region *enclosing,
                             struct runtime_task *generating)
{
    const struct kmp_layout *layout = kmp_layout_of(runtime);
    uint64_t position[4];
    memcpy(position, task->private_words, sizeof position);
    if (position[TASK_ORDER] == ORDER_TRACKED) {
        uint64_t saved = position[TASK_SAVED_LEVELS];
        position[TASK_INFO] = saved + layout->level_task_info;
        TRY(target_read_word(&runtime->process->target, saved + layout->level_parent,
                             &position[TASK_SAVED_LEVELS]));
    }
    TRY(settle(runtime, enclosing, position, generating));
    generating->guessed = position[TASK_ORDER] == ORDER_GUESSED;
    return ompd_rc_ok;
}

/* The innermost record of a serialized team, from its one thread. */
static ompd_rc_t find_innermost_record(struct loaded_runtime *runtime,
                                       const struct runtime_region *region, uint64_t *address)
{
    struct record record;
    struct cycle_guard guard = {0};
    TRY(kmp_region_member(runtime, region, 0, &record));
    for (*address = KMP_WORD(runtime, &record, thread_task); *address;
         *address = KMP_WORD(runtime, &record, task_parent)) {
        if (!cycle_guard_step(&guard, *address, MAX_TASKS))
            return ompd_rc_error;
        TRY(KMP_READ(runtime, task, *address, &record));
        if (KMP_WORD(runtime, &record, task_team) == region->team)
            return ompd_rc_ok;
    }
    return ompd_rc_stale_handle;
}

ompd_rc_t kmp_resolve_task(struct loaded_runtime *runtime, const struct runtime_task *task,
                           struct runtime_task *resolved)
{
    if (task->private_words[TASK_ORDER] != ORDER_UNRESOLVED) {
        *resolved = *task;
        return ompd_rc_ok;
    }
    /* The region may have gained inner levels since it was read. */
    struct record team;
    struct runtime_region top;
    uint64_t address;
    TRY(KMP_READ(runtime, team, task->region.team, &team));
    TRY(kmp_team_region(runtime, &team, 0,
                        task->region.private_words[REGION_FLAGS] & REGION_IN_TEAMS, &top));
    TRY(find_innermost_record(runtime, &top, &address));
    TRY(innermost_task(runtime, &top, address, resolved));
    /* Without saved levels, the implicit tasks of all levels have the same place. */
    uint64_t order = resolved->private_words[TASK_ORDER];
    if (task->kind == ompdx_task_implicit && order != ORDER_TRACKED &&
        task->region.level <= top.level) {
        *resolved = *task;
        resolved->private_words[TASK_ORDER] = order;
        return ompd_rc_ok;
    }
    for (struct cycle_guard guard = {0}; resolved->region.team == task->region.team;) {
        if (resolved->kind == ompdx_task_explicit &&
            !cycle_guard_step(&guard, resolved->address, MAX_TASKS))
            return ompd_rc_error;
        if (resolved->address == task->address &&
            (task->kind == ompdx_task_explicit || resolved->region.level == task->region.level))
            return ompd_rc_ok;
        struct runtime_task inner = *resolved;
        TRY(kmp_generating_task(runtime, &inner, resolved));
    }
    return ompd_rc_unavailable;
}

/* Whether the last initial region that was read is still the one outside `region`. Two pointers
 * must agree, and then its team need not be read again. */
static bool is_forked_by_last_root(const struct loaded_runtime *runtime,
                                   const struct runtime_region *region, uint64_t parent)
{
    const struct runtime_region *root = &kmp_of(runtime)->last_root;
    return region->level == 1 && region->private_words[REGION_FLAGS] == 0 &&
           region->private_words[REGION_PARENT] == root->team &&
           parent == root->private_words[REGION_TASKS];
}

static ompd_rc_t implicit_generator(struct loaded_runtime *runtime, const struct runtime_task *task,
                                    struct runtime_task *generating)
{
    /* A team that is used again does not update its workers' parents. */
    uint64_t parent;
    TRY(read_parent(runtime, implicit_record(runtime, &task->region, 0), &parent));
    if (is_forked_by_last_root(runtime, &task->region, parent))
        return kmp_region_task(runtime, &kmp_of(runtime)->last_root, 0, generating);

    struct runtime_region enclosing;
    TRY(kmp_enclosing_region(runtime, &task->region, &enclosing));
    if (enclosing.team == task->region.team)
        return outer_level(runtime, task, &enclosing, generating);
    if (!enclosing.private_words[REGION_PARENT])
        kmp_of(runtime)->last_root = enclosing;
    ompd_rc_t rc = innermost_task(runtime, &enclosing, parent, generating);
    return rc == ompd_rc_unavailable ? ompd_rc_stale_handle : rc;
}

ompd_rc_t kmp_generating_task(struct loaded_runtime *runtime, const struct runtime_task *task,
                              struct runtime_task *generating)
{
    struct runtime_task resolved;
    TRY(kmp_resolve_task(runtime, task, &resolved));
    if (task->kind == ompdx_task_explicit)
        return explicit_generator(runtime, &resolved, generating);

    return implicit_generator(runtime, &resolved, generating);
}
