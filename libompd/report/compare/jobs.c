/* Sorts groups into jobs, and works out what can be said of each job. */
#include "report/compare/groups.h"

#include <stdlib.h>
#include <string.h>

/* Null if there is none, or if there are several. */
static const char *only_job_id(const struct census *census)
{
    const char *only = NULL;
    EACH (group, census->groups) {
        const char *id = group->example.launch.id;
        if (id && only && strcmp(id, only) != 0)
            return NULL;
        only = id ? id : only;
    }
    return only;
}

/* A process that names no job, as in a report of 0.1.0, is taken for part of the only one. */
static void list_jobs(struct census *census)
{
    struct arena *arena = &census->conclusions;
    const char *default_id = only_job_id(census);
    struct table by_id = {0};
    EACH (group, census->groups) {
        const struct launch *launch = &group->example.launch;
        const char *id = launch->id ? launch->id : default_id;
        group->is_cause = false;
        if (!group->processes.count)
            continue;
        struct job **job = (struct job **)table_at(arena, &by_id, hash_text(0, id));
        if (!*job) {
            *job = NEW(arena, struct job, 1);
            (*job)->launch.id = id;
            PUSH(arena, census->jobs, *job);
        }
        if (launch->size > (*job)->launch.size)
            (*job)->launch.size = launch->size;
        (*job)->process_count += group->processes.count;
        PUSH(arena, (*job)->groups, group);
    }
}

static void note_missing(struct arena *arena, struct job *job, int64_t first, int64_t end)
{
    if (first >= end)
        return;
    struct rank_range *range = NEW(arena, struct rank_range, 1);
    *range = (struct rank_range){(int)first, (int)(end - 1)};
    PUSH(arena, job->missing, range);
}

/* Where the job's size is not known, only the gaps show. */
static void find_missing_ranks(struct arena *arena, struct job *job)
{
    number_list ranks = {0};
    EACH (group, job->groups)
        EACH (id, group->processes)
            if (id->rank >= 0)
                PUSH(arena, ranks, id->rank);
    if (!ranks.count)
        return;
    sort_numbers(&ranks);
    int64_t next = 0;
    for (size_t i = 0; i < ranks.count; i++) {
        note_missing(arena, job, next, ranks.items[i]);
        next = (int64_t)ranks.items[i] + 1;
    }
    note_missing(arena, job, next, job->launch.size);
}

static int oddest_first(const void *first, const void *second)
{
    const struct process_group *one = *(struct process_group *const *)first;
    const struct process_group *other = *(struct process_group *const *)second;
    bool is_halted = halting_finding(&one->example),
         other_is_halted = halting_finding(&other->example);
    if (one->is_cause != other->is_cause)
        return one->is_cause ? -1 : 1;
    if (is_halted != other_is_halted)
        return is_halted ? -1 : 1;
    if (one->processes.count != other->processes.count)
        return one->processes.count < other->processes.count ? -1 : 1;
    return one->order < other->order ? -1 : 1;
}

static int findings_first(const void *first, const void *second)
{
    const struct job *one = *(struct job *const *)first, *other = *(struct job *const *)second;
    if (!one->finding != !other->finding)
        return one->finding ? -1 : 1;
    return one->groups.items[0]->order < other->groups.items[0]->order ? -1 : 1;
}

void census_conclude(struct census *census)
{
    struct arena *arena = &census->conclusions;
    arena_clear(arena);
    census->jobs.count = 0;
    census_join_releases(census);
    list_jobs(census);
    EACH (job, census->jobs) {
        find_missing_ranks(arena, job);
        find_ranks_to_blame(arena, job);
        qsort(job->groups.items, job->groups.count, sizeof(struct process_group *), oddest_first);
        grow_call_tree(arena, job);
    }
    if (census->jobs.count)
        qsort(census->jobs.items, census->jobs.count, sizeof(struct job *), findings_first);
}
