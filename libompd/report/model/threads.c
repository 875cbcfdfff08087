#include "report/model/snapshot.h"

group_list group_threads(struct arena *arena, thread_list threads,
                         uint64_t (*key_of)(const struct thread *thread, void *data), void *data)
{
    group_list groups = {0};
    struct table by_key = {0};
    EACH (thread, threads) {
        thread_list **group = (thread_list **)table_at(arena, &by_key, key_of(thread, data));
        if (!*group) {
            *group = NEW(arena, thread_list, 1);
            PUSH(arena, groups, *group);
        }
        PUSH(arena, **group, thread);
    }
    return groups;
}

static bool leads_a_blocked_thread(const struct thread *thread)
{
    const struct region *region = thread->member->region;
    for (int number = 1; number < region->size && region->members[0].thread == thread; number++) {
        const struct thread *other = region->members[number].thread;
        if (other && other->wait.blocked && !other->wait.ends_region)
            return true;
    }
    return false;
}

bool is_unexplained(const struct thread *thread)
{
    if (thread->progress == MOVING)
        return false;
    /* Between two regions a worker has no frame of the program's, and always looks the same. */
    const struct thread *primary =
        thread->member ? thread->member->region->members[0].thread : NULL;
    if (thread->wait.ends_region && primary && primary->progress == MOVING)
        return false;
    if (is_openmp_wait(thread->wait.kind))
        return thread->wait.certainty == UNKNOWN &&
               (!thread->wait.ends_region || has_lasted(thread));
    if (thread->is_openmp != YES || thread->state == STATE_IDLE)
        return false;
    if (thread->state != STATE_RUNTIME || !thread->is_asleep || !thread->member)
        return thread->state == STATE_UNKNOWN;
    /* Threads sleep briefly while a team starts or ends. */
    bool is_at_edge = thread->scopes.count && thread->scopes.items[0]->edge != NO_EDGE;
    return !is_at_edge || leads_a_blocked_thread(thread);
}

bool is_held_at_barrier(const struct member *member)
{
    const struct thread *thread = member->thread;
    return thread && thread->member == member && thread->wait.kind == WAIT_BARRIER &&
           thread->wait.blocked;
}

const struct member *outermost_member(const struct thread *thread)
{
    const struct member *member = thread->member;
    while (member && thread_num_of(member) == 0 && member->region->forker)
        member = member->region->forker;
    return member;
}

bool is_worker(const struct thread *thread)
{
    const struct member *outermost = outermost_member(thread);
    return outermost ? thread_num_of(outermost) != 0 : thread->state == STATE_IDLE;
}

bool is_resting_worker(const struct thread *thread)
{
    if (thread->is_openmp != CANNOT_TELL || thread->state != STATE_RUNTIME)
        return false;
    for (size_t i = 0; i < thread->frames.count; i++)
        if (!thread->frames.items[i].hidden)
            return false;
    return thread->scopes.count == 1;
}

const struct scope *region_on_stack(const struct thread *thread)
{
    EACH (scope, thread->scopes)
        if (scope->kind == SCOPE_REGION && (scope->forker || thread->is_openmp == CANNOT_TELL))
            return scope;
    return NULL;
}

bool is_in_target_region(const struct thread *thread)
{
    EACH (scope, thread->scopes)
        if (scope->kind == SCOPE_TARGET)
            return true;
    return false;
}

const struct scope *target_launched_by(const struct task *task)
{
    const struct scope *scope = task->scope;
    if (!scope || scope->index == 0)
        return NULL;
    const struct scope *inner = scope->thread->scopes.items[scope->index - 1];
    return inner->kind == SCOPE_TARGET ? inner : NULL;
}

/* A target task and its region come from one directive, and helpers are given no other tasks. */
const struct scope *target_of_task(const struct task *task)
{
    const struct scope *target = task->kind == TASK_EXPLICIT ? target_launched_by(task) : NULL;
    if (!target || task->region->is_helpers)
        return target;
    if (!task->construct || !target->construct)
        return NULL;
    struct source_line own = task->construct->directive, inner = target->construct->directive;
    return own.file && own.line == inner.line ? target : NULL;
}

bool waits_for_peers(const struct member *member)
{
    const struct thread *thread = member->thread;
    if (!thread || thread->member != member || thread->wait.is_timed || thread->wait.never_ends)
        return false;
    enum wait_kind kind = thread->wait.kind;
    return kind == WAIT_SPIN || (kind >= WAIT_CONDITION && kind <= WAIT_FUTEX);
}

bool is_part_of_the_program(const struct thread *thread)
{
    return !thread->is_service && thread->state != STATE_IDLE;
}

bool moves_the_program(const struct thread *thread)
{
    return thread->progress == MOVING && is_part_of_the_program(thread);
}
