/* The words for threads, constructs, places and waits that every view shares. */
#ifndef REPORT_PHRASES_H
#define REPORT_PHRASES_H

#include "report/stack.h"

/* Where a thread is in the program's own code. */
struct whereabouts {
    const char *function; /* null if it has no such frame */
    const ompdr_location_t *location;
    const char *calls; /* the library function that it is inside, or null */
    bool at_call;
};

const char *certainty_name(enum certainty certainty);
const char *status_name(enum status status);
const char *wait_kind_name(enum wait_kind kind);
/* Follows what is inferred. */
const char *certainty_mark(enum certainty certainty);

/* "thread 3", "threads 1-255". */
const char *threads_text(ompdr_t *report, thread_list threads);
/* The function in whose text a task's directive stands, or null. */
const char *task_origin(ompdr_t *report, const struct task *task);
/* "parallel region in solve() at solver.c:42". */
const char *task_text(ompdr_t *report, const struct task *task);
const char *scope_text(ompdr_t *report, const struct scope *scope);
struct whereabouts thread_whereabouts(ompdr_t *report, const struct thread *thread);
/* Which side of its code a region is on, while that code is not on the stack. */
const char *edge_name(const struct scope *absent);
/* " in solve() at solver.c:47", or nothing. */
const char *where_text(ompdr_t *report, const struct thread *thread);
/* " at solver.c:47", for the call that returns to `site`, or nothing. */
const char *site_text(ompdr_t *report, uint64_t site);
/* A lock's variable or a critical's name, or null. */
const char *lock_name(ompdr_t *report, enum wait_kind kind, uint64_t object);
/* "lock table_lock", "critical (update)". */
const char *lock_text(ompdr_t *report, enum wait_kind kind, uint64_t object);
/* "barrier~", "lock table_lock~". */
const char *state_text(ompdr_t *report, const struct thread *thread);
/* "waits for lock a in f() at f.c:3, which thread 2 holds". */
const char *activity_text(ompdr_t *report, const struct thread *thread);

struct thread_group {
    thread_list threads;
    const char *text;
};

typedef VECTOR(struct thread_group *) group_list;

/* Threads that have the same description, in the order of the first of each. */
group_list group_threads(ompdr_t *report, thread_list threads,
                         const char *(*describe)(ompdr_t *, const struct thread *));
/* One clause for each group: "threads 1-3 wait ...; thread 0 is ...". */
const char *activities_text(ompdr_t *report, thread_list threads);

#endif
