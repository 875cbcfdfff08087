/* Compares the looks at one process over time. */
#ifndef COMPARE_HISTORY_H
#define COMPARE_HISTORY_H

#include "report/model/snapshot.h"

/* The kernel's counters for one thread. */
struct thread_times {
    uint64_t ran, waited; /* nanoseconds on a processor, and in the queue for one */
    uint64_t sleeps;
    uint64_t cpu_set; /* the same for threads that may use the same processors */
    int cpu_count;
};

struct moment {
    uint64_t nanoseconds;
    int cpu_quota;                    /* in thousandths of a processor, or 0 */
    const struct thread_times *times; /* by thread index */
};

/* All that the looks so far have in common. Start from all zeroes. */
struct history {
    struct arena arena;
    size_t looks;
    uint64_t began, last_time;
    struct table tracks; /* by LWP */
    struct table
        contentions; /* by the identity of a lock: the looks in a row that found a waiter */
    struct observation profile;
    struct table region_profiles, stack_profiles;
};

/* progress.c: gives the snapshot its observation, and each of its threads their progress. */
void history_add(struct history *history, struct snapshot *snapshot, const struct moment *moment);

/* profile.c: call these before history_add. */
void history_count_regions(struct history *history, const struct snapshot *snapshot);
void history_count_stack(struct history *history, const char *frames);

#endif
