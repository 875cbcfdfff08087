#include "report/compare/groups.h"

#include <stdlib.h>

static uint64_t thread_state(const struct thread *thread)
{
    const struct whereabouts *where = &thread->where;
    uint64_t hash =
        hash_text(thread->state, is_lock_wait(thread->wait.kind) ? thread->wait.name : NULL);
    hash = hash_text(hash_text(hash, where->function), where->calls);
    /* A thread that computes is on another line each time. */
    if (where->at_call)
        hash = hash_text(hash + (uint64_t)where->source.line, base_name(where->source.file));
    return hash;
}

static uint64_t process_state(const struct snapshot *snapshot)
{
    uint64_t kinds = 0, threads = 0;
    EACH (finding, snapshot->findings)
        kinds |= 1U << finding->kind;
    /* A sum does not depend on the order of the threads. */
    EACH (thread, snapshot->threads)
        if (shows_programs_state(snapshot, thread))
            threads += thread_state(thread);
    return hash_word(hash_word(kinds, snapshot->problems.count > 0), threads);
}

void job_add(struct job *job, struct snapshot *snapshot)
{
    struct arena *arena = &job->arena;
    struct process_id *id = NEW(arena, struct process_id, 1);
    *id = (struct process_id){snapshot->process.rank, snapshot->process.pid,
                              arena_text(arena, snapshot->process.host)};
    job->process_count++;
    job->partial_count += snapshot->problems.count > 0;
    struct process_group **group =
        (struct process_group **)table_at(arena, &job->groups_by_state, process_state(snapshot));
    if (!*group) {
        *group = NEW(arena, struct process_group, 1);
        **group = (struct process_group){.example = *snapshot, .order = job->groups.count};
        *snapshot = (struct snapshot){0};
        PUSH(arena, job->groups, *group);
    }
    PUSH(arena, (*group)->processes, id);
}

static bool has_fatal_finding(const struct process_group *group)
{
    EACH (finding, group->example.findings)
        if (is_fatal(finding))
            return true;
    return false;
}

static int oddest_first(const void *first, const void *second)
{
    const struct process_group *one = *(struct process_group *const *)first;
    const struct process_group *other = *(struct process_group *const *)second;
    if (has_fatal_finding(one) != has_fatal_finding(other))
        return has_fatal_finding(one) ? -1 : 1;
    if (one->processes.count != other->processes.count)
        return one->processes.count < other->processes.count ? -1 : 1;
    return one->order < other->order ? -1 : 1;
}

void job_sort(struct job *job)
{
    if (job->groups.count)
        qsort(job->groups.items, job->groups.count, sizeof(struct process_group *), oddest_first);
}

void job_clear(struct job *job)
{
    EACH (group, job->groups)
        snapshot_clear(&group->example);
    arena_clear(&job->arena);
}
