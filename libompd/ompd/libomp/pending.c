/* Tasks that no thread is running: the deques of a team, and the graph of dependences. */
#include "ompd/libomp/libomp.h"

struct successor_link {
    uint64_t node, next;
};

static ompd_rc_t visit_record(struct loaded_runtime *runtime, const struct runtime_region *region,
                              uint64_t address, const struct task_visitor *visitor)
{
    struct runtime_task task;
    ompd_rc_t rc = kmp_record_task(runtime, region, address, &task);
    if (rc == ompd_rc_ok && task.kind != ompdx_task_explicit)
        rc = ompd_rc_error;
    /* A thread that is taking a task leaves the deque inconsistent for a moment. */
    if (rc == ompd_rc_unavailable)
        return ompd_rc_ok;
    return rc == ompd_rc_ok ? visitor->visit(visitor, &task) : rc;
}

static ompd_rc_t visit_deque(struct loaded_runtime *runtime, const struct runtime_region *region,
                             uint64_t address, const struct task_visitor *visitor)
{
    const struct target *target = &runtime->process->target;
    struct record deque;
    TRY(KMP_READ(runtime, deque, address, &deque));
    int32_t capacity = KMP_INT(runtime, &deque, deque_capacity),
            count = KMP_INT(runtime, &deque, deque_count);
    uint32_t head = (uint32_t)KMP_INT(runtime, &deque, deque_head);
    if (count == 0)
        return ompd_rc_ok;
    if (count < 0 || count > capacity || capacity > MAX_TASKS || (capacity & (capacity - 1)))
        return ompd_rc_error;
    for (uint32_t i = 0; i < (uint32_t)count; i++) {
        uint64_t task, slot = (head + i) % (uint32_t)capacity;
        TRY(target_read_word(target, KMP_WORD(runtime, &deque, deque_slots) + 8 * slot, &task));
        TRY(visit_record(runtime, region, task, visitor));
    }
    return ompd_rc_ok;
}

static ompd_rc_t visit_priorities(struct loaded_runtime *runtime,
                                  const struct runtime_region *region, uint64_t task_team,
                                  const struct task_visitor *visitor)
{
    const struct kmp_layout *layout = kmp_layout_of(runtime);
    struct cycle_guard guard = {0};
    uint64_t deque;
    TRY(target_read_word(&runtime->process->target, task_team + layout->task_team_priorities,
                         &deque));
    while (deque) {
        if (!cycle_guard_step(&guard, deque, MAX_TASKS))
            return ompd_rc_error;
        TRY(visit_deque(runtime, region, deque, visitor));
        TRY(target_read_word(&runtime->process->target, deque + layout->priority_deque_next,
                             &deque));
    }
    return ompd_rc_ok;
}

/* The first deque names its owner, which tells the two layouts apart. */
static bool find_deques(struct loaded_runtime *runtime, uint64_t pointer, uint64_t primary,
                        uint64_t *deques)
{
    const struct target *target = &runtime->process->target;
    uint64_t owner;
    return target_read_word(target, pointer, deques) == ompd_rc_ok && is_pointer(*deques, 64) &&
           target_read_word(target, *deques + kmp_layout_of(runtime)->deque_owner.offset, &owner) ==
               ompd_rc_ok &&
           owner == primary;
}

/* A team that has not deferred a task has no deques. But a runtime without a table of offsets may
 * keep them in a place that is not known. */
static ompd_rc_t check_no_deques(struct loaded_runtime *runtime, uint64_t task_team,
                                 uint64_t primary)
{
    uint64_t size = kmp_of(runtime)->is_derived ? (uint64_t)kmp_block_size(runtime, task_team) : 0;
    for (uint64_t offset = 0, deques; offset < size && offset < TARGET_PAGE; offset += 8)
        if (find_deques(runtime, task_team + offset, primary, &deques))
            return ompd_rc_unsupported;
    return ompd_rc_ok;
}

static ompd_rc_t visit_task_team(struct loaded_runtime *runtime,
                                 const struct runtime_region *region, uint64_t task_team,
                                 const struct task_visitor *visitor, bool *has_detached)
{
    const struct kmp_layout *layout = kmp_layout_of(runtime);
    const struct target *target = &runtime->process->target;
    struct record primary;
    uint64_t deques, pointer = task_team + layout->task_team_deques;
    TRY(kmp_region_member(runtime, region, 0, &primary));
    if (find_deques(runtime, pointer, primary.address, &deques)) {
        TRY(visit_priorities(runtime, region, task_team, visitor));
    } else {
        pointer = task_team + layout->task_team_deques_until_14;
        if (!find_deques(runtime, pointer, primary.address, &deques))
            return check_no_deques(runtime, task_team, primary.address);
    }
    int32_t found_tasks, detached;
    TRY(target_read_int(target, pointer + layout->task_team_has_tasks, &found_tasks));
    TRY(target_read_int(target, pointer + layout->task_team_has_detached, &detached));
    /* Some runtimes without a table of offsets do not note a detachable task. */
    *has_detached |= detached || (found_tasks && kmp_of(runtime)->is_derived &&
                                  kmp_exports(runtime, "__kmpc_task_allow_completion_event"));
    for (int32_t i = 0; found_tasks && i < region->size; i++)
        TRY(visit_deque(runtime, region, deques + (uint64_t)i * layout->deque_stride, visitor));
    return ompd_rc_ok;
}

ompd_rc_t kmp_visit_pending(struct loaded_runtime *runtime, const struct runtime_region *region,
                            const struct task_visitor *visitor)
{
    struct record team;
    TRY(KMP_READ(runtime, team, region->team, &team));
    if (region->level != KMP_INT(runtime, &team, team_level) || region->slot != 0)
        return ompd_rc_ok;
    /* Barriers switch between two task teams. A serialized team uses only the first. */
    bool serialized = region->private_words[REGION_FLAGS] & REGION_SERIALIZED, has_detached = false;
    const uint64_t task_teams[] = {KMP_WORD(runtime, &team, team_even_task_team),
                                   serialized ? 0 : KMP_WORD(runtime, &team, team_odd_task_team)};
    for (size_t i = 0; i < COUNT_OF(task_teams); i++)
        if (task_teams[i])
            TRY(visit_task_team(runtime, region, task_teams[i], visitor, &has_detached));
    return has_detached ? kmp_visit_detached(runtime, region, visitor) : ompd_rc_ok;
}

/* Visits the successors that are tasks. A task that waits for dependences has a node with none. */
static ompd_rc_t walk_successors(struct loaded_runtime *runtime, const struct runtime_task *task,
                                 const struct task_visitor *visitor, bool *has_waiter)
{
    struct record record, node;
    struct cycle_guard guard = {0};
    *has_waiter = false;
    if (!field_is_known(kmp_layout_of(runtime)->task_dependence_node))
        return ompd_rc_unsupported;
    TRY(KMP_READ(runtime, task, task->address, &record));
    /* A finished task has given its node up. */
    if (!KMP_WORD(runtime, &record, task_dependence_node) ||
        ((uint32_t)KMP_INT(runtime, &record, task_flags) & kmp_layout_of(runtime)->is_complete))
        return ompd_rc_ok;
    TRY(KMP_READ(runtime, node, KMP_WORD(runtime, &record, task_dependence_node), &node));
    struct successor_link link = {.next = KMP_WORD(runtime, &node, node_successors)};
    while (link.next) {
        if (!cycle_guard_step(&guard, link.next, MAX_TASKS))
            return ompd_rc_error;
        TRY(target_read(&runtime->process->target, link.next, sizeof link, &link));
        TRY(KMP_READ(runtime, node, link.node, &node));
        uint64_t successor = KMP_WORD(runtime, &node, node_task);
        if (!successor)
            *has_waiter = true;
        else if (visitor)
            TRY(visit_record(runtime, &task->region, successor - kmp_layout_of(runtime)->task_size,
                             visitor));
    }
    return ompd_rc_ok;
}

ompd_rc_t kmp_visit_successors(struct loaded_runtime *runtime, const struct runtime_task *task,
                               const struct task_visitor *visitor)
{
    bool has_waiter;
    return walk_successors(runtime, task, visitor, &has_waiter);
}

ompd_rc_t kmp_task_awaits(struct loaded_runtime *runtime, const struct runtime_task *waiter,
                          ompdx_task_wait_t wait, const struct runtime_task *task, bool *awaits)
{
    struct record outer, inner;
    if (!field_is_known(kmp_layout_of(runtime)->task_taskgroup))
        return ompd_rc_unsupported;
    TRY(KMP_READ(runtime, task, waiter->private_words[TASK_RECORD], &outer));
    TRY(KMP_READ(runtime, task, task->address, &inner));
    *awaits = false;
    if (wait == ompdx_wait_dependence)
        return KMP_WORD(runtime, &inner, task_parent) == outer.address
                   ? walk_successors(runtime, task, NULL, awaits)
                   : ompd_rc_ok;
    return list_holds(&runtime->process->target, KMP_WORD(runtime, &inner, task_taskgroup),
                      kmp_layout_of(runtime)->taskgroup_parent,
                      KMP_WORD(runtime, &outer, task_taskgroup), awaits);
}
