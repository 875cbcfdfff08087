/* Tasks that no thread is running: the queues of a team, and the graph of dependences. */
#include "ompd/libgomp/libgomp.h"

struct queue_walk {
    struct loaded_runtime *runtime;
    const struct runtime_region *region;
    const struct task_visitor *visitor;
    uint32_t link; /* the offset of a task's place in this kind of queue */
    enum gomp_task_kind wanted;
    uint32_t budget;
};

static ompd_rc_t visit_list(struct queue_walk *walk, uint64_t first)
{
    struct loaded_runtime *runtime = walk->runtime;
    struct cycle_guard guard = {0};
    for (uint64_t link = first; link;) {
        struct record record;
        if (!cycle_guard_step(&guard, link, MAX_TASKS) || --walk->budget == 0)
            return ompd_rc_error;
        TRY(GOMP_READ(runtime, task, link - walk->link, &record));
        if (GOMP_INT(runtime, &record, task_kind) == (int32_t)walk->wanted) {
            struct runtime_task task = {
                .address = record.address, .region = *walk->region, .kind = ompdx_task_explicit};
            TRY(walk->visitor->visit(walk->visitor, &task));
        }
        link = record_word(&record, (struct field){walk->link, 8});
        if (link == first)
            break;
    }
    return ompd_rc_ok;
}

/* A splay tree can be as deep as it is large, so the branches still to visit are on the heap. */
static ompd_rc_t visit_tree(struct queue_walk *walk, uint64_t root, struct map *branches,
                            struct map *seen)
{
    struct loaded_runtime *runtime = walk->runtime;
    const struct target *target = &runtime->process->target;
    uint64_t address = root, count = 0, unused;
    for (uint64_t done = 0;; map_get(branches, ++done, &address)) {
        struct record branch;
        if (map_get(seen, address, &unused) || --walk->budget == 0)
            return ompd_rc_error;
        TRY(map_put(target, seen, address, 0));
        TRY(GOMP_READ(runtime, branch, address, &branch));
        TRY(visit_list(walk, GOMP_WORD(runtime, &branch, branch_list)));
        const uint64_t sides[] = {GOMP_WORD(runtime, &branch, branch_left),
                                  GOMP_WORD(runtime, &branch, branch_right)};
        for (size_t i = 0; i < COUNT_OF(sides); i++)
            if (sides[i])
                TRY(map_put(target, branches, ++count, sides[i]));
        if (done == count)
            return ompd_rc_ok;
    }
}

static ompd_rc_t visit_queue(struct queue_walk *walk, uint64_t address)
{
    struct loaded_runtime *runtime = walk->runtime;
    struct record queue;
    TRY(GOMP_READ(runtime, queue, address, &queue));
    if (!GOMP_WORD(runtime, &queue, queue_tree))
        return visit_list(walk, GOMP_WORD(runtime, &queue, queue_list));
    struct map branches = {0}, seen = {0};
    ompd_rc_t rc = visit_tree(walk, GOMP_WORD(runtime, &queue, queue_tree), &branches, &seen);
    map_clear(&runtime->process->target, &branches);
    map_clear(&runtime->process->target, &seen);
    return rc;
}

/* A detached task is only in its parent's queue. We try the tasks that one member has begun. */
static ompd_rc_t visit_detached(struct queue_walk *walk, int32_t thread_num)
{
    struct loaded_runtime *runtime = walk->runtime;
    uint32_t children = gomp_layout_of(runtime)->task_children;
    struct runtime_thread thread;
    struct runtime_task task;
    TRY(gomp_region_task(runtime, walk->region, thread_num, &task));
    TRY(visit_queue(walk, task.address + children));
    ompd_rc_t rc = gomp_region_thread(runtime, walk->region, thread_num, &thread);
    if (rc == ompd_rc_ok)
        rc = gomp_thread_task(runtime, &thread, &task);
    for (struct cycle_guard guard = {0};
         rc == ompd_rc_ok && task.region.level >= walk->region->level;) {
        if (!cycle_guard_step(&guard, task.address, MAX_TASKS))
            return ompd_rc_error;
        if (task.kind == ompdx_task_explicit && task.region.team == walk->region->team)
            TRY(visit_queue(walk, task.address + children));
        struct runtime_task inner = task;
        rc = gomp_generating_task(runtime, &inner, &task);
    }
    return ompd_rc_ok;
}

ompd_rc_t gomp_visit_pending(struct loaded_runtime *runtime, const struct runtime_region *region,
                             const struct task_visitor *visitor)
{
    const struct gomp_layout *layout = gomp_layout_of(runtime);
    if (region->is_initial)
        return ompd_rc_ok;
    struct queue_walk walk = {runtime,      region,   visitor, layout->task_team_link,
                              GOMP_WAITING, MAX_TASKS};
    TRY(visit_queue(&walk, region->team + layout->team_queue));
    int32_t detached = 0;
    if (layout->team_detached_count)
        TRY(target_read_int(&runtime->process->target, region->team + layout->team_detached_count,
                            &detached));
    walk.link = layout->task_child_link;
    walk.wanted = GOMP_DETACHED;
    for (int32_t number = 0; detached && number < region->size; number++)
        TRY(visit_detached(&walk, number));
    return ompd_rc_ok;
}

ompd_rc_t gomp_visit_successors(struct loaded_runtime *runtime, const struct runtime_task *task,
                                const struct task_visitor *visitor)
{
    const struct target *target = &runtime->process->target;
    struct record record;
    uint64_t count, address;
    TRY(GOMP_READ(runtime, task, task->address, &record));
    uint64_t dependers = GOMP_WORD(runtime, &record, task_dependers);
    if (!dependers || GOMP_INT(runtime, &record, task_kind) < GOMP_WAITING)
        return ompd_rc_ok;
    TRY(target_read_word(target, dependers, &count));
    if (count > MAX_TASKS)
        return ompd_rc_error;
    for (uint64_t i = 0; i < count; i++) {
        struct runtime_task successor;
        TRY(target_read_word(target, dependers + gomp_layout_of(runtime)->dependers_items + 8 * i,
                             &address));
        if (gomp_record_task(runtime, &task->region, address, &successor) != ompd_rc_ok ||
            successor.kind != ompdx_task_explicit)
            return ompd_rc_error;
        successor.private_words[TASK_SIBLING] =
            task->private_words[TASK_SIBLING] ? task->private_words[TASK_SIBLING] : task->address;
        TRY(visitor->visit(visitor, &successor));
    }
    return ompd_rc_ok;
}

ompd_rc_t gomp_task_awaits(struct loaded_runtime *runtime, const struct runtime_task *waiter,
                           ompdx_task_wait_t wait, const struct runtime_task *task, bool *awaits)
{
    struct record outer, inner;
    uint64_t address;
    *awaits = false;
    TRY(gomp_task_record(runtime, waiter, &address));
    TRY(GOMP_READ(runtime, task, address, &outer));
    TRY(GOMP_READ(runtime, task, task->address, &inner));
    if (wait == ompdx_wait_dependence) {
        *awaits = GOMP_WORD(runtime, &inner, task_parent) == address &&
                  GOMP_INT(runtime, &inner, task_kind) >= GOMP_WAITING &&
                  GOMP_INT(runtime, &inner, task_is_awaited);
        return ompd_rc_ok;
    }
    return list_holds(&runtime->process->target, GOMP_WORD(runtime, &inner, task_taskgroup), 0,
                      GOMP_WORD(runtime, &outer, task_taskgroup), awaits);
}
