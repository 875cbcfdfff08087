/* The words that every view shares. */
#ifndef RENDER_PHRASES_H
#define RENDER_PHRASES_H

#include "report/render/render.h"

/* code_phrases.c */

/* Follows what is inferred. */
const char *certainty_mark(enum certainty certainty);
/* Unless all is to be shown, a C++ name loses its lists of template arguments and parameters. */
const char *function_text(struct output *output, const char *name);
/* "solver.c:42", or null. */
const char *line_text(struct output *output, struct source_line source);
/* " at solver.c:42", or nothing. */
const char *at_line_text(struct output *output, struct source_line source);
/* "parallel region in solve() at solver.c:42". */
const char *construct_text(struct output *output, const char *noun,
                           const struct construct *construct);
const char *task_text(struct output *output, const struct task *task);
const char *region_text(struct output *output, const struct region *region);
const char *scope_text(struct output *output, const struct scope *scope);
/* "on device 0~", "on the host". */
const char *device_text(struct output *output, const struct scope *target);
/* "start", "end" or "start or end". */
const char *edge_text(enum region_edge edge);

/* phrases.c */

typedef const char *(*thread_phrase)(struct output *output, const struct thread *thread);

/* "thread 3", "threads 1-255". */
const char *threads_text(struct output *output, thread_list threads);
/* " in solve() at solver.c:47", or nothing. */
const char *where_text(struct output *output, const struct thread *thread);
const char *whereabouts_text(struct output *output, const struct whereabouts *where);
/* "lock table_lock", "critical (update)". */
const char *object_text(struct output *output, enum wait_kind kind, uint64_t object,
                        const char *name);
/* The same for what a thread waits for, which may be a well-known lock or a thread. */
const char *wanted_text(struct output *output, const struct wait *wait);
/* "MPI_Recv (peer 1, tag 7)". */
const char *mpi_call_text(struct output *output, const struct wait *wait);
/* "barrier~", "waits for lock table_lock~". */
const char *state_text(struct output *output, const struct thread *thread);
/* ", for the target task at f.c:3, which helper thread 5 runs on device 0~", or nothing. */
const char *awaited_target_text(struct output *output, const struct thread *thread);
/* "waiting for lock a in f() at f.c:3, which thread 2 holds". */
const char *activity_text(struct output *output, const struct thread *thread);
/* One clause for each group: "threads 1-3 are waiting ...; thread 0 is ...". */
const char *activities_text(struct output *output, thread_list threads);
/* Threads that would get the same line share it. */
group_list group_by_phrase(struct output *output, thread_list threads, thread_phrase phrase);

/* loops.c */
/* "i = 3, j = 4". */
const char *values_text(struct output *output, value_list values);
/* For the end of a message: " Thread 2 is in iteration i = 7321 of the loop at ...", or nothing. */
const char *iterations_text(struct output *output, thread_list threads);

/* findings.c */
const char *finding_message(struct output *output, const struct finding *finding);

/* stall.c */
const char *stall_message(struct output *output, const struct finding *finding);
const char *short_team_message(struct output *output, const struct finding *finding);
const char *oversubscription_message(struct output *output, const struct finding *finding);
/* "0.25 s". */
const char *observed_time_text(struct output *output);

/* crash.c */
const char *crash_message(struct output *output, const struct finding *finding);

/* lwps.c: "LWPs: thread 2 = 5389", or null. */
const char *lwps_text(struct output *output, const struct finding *finding);

/* backtraces.c */
/* Returns false if the thread has no frame to show. */
bool say_backtrace(struct output *output, const struct thread *thread);

/* dot.c */
/* The attribute `label`, of one or two lines. The second may be null. */
void say_dot_label(struct output *output, const char *first, const char *second);

/* lists.c */

/* Explicit tasks with one directive. */
struct task_group {
    const struct task *first;
    size_t counts[STATUS_COUNT];
    VECTOR(struct task_group *) depends_on;
};

typedef VECTOR(struct task_group *) task_group_list;

task_group_list group_tasks(struct output *output);
/* "2 running, 5 queued", from the status `first` on. */
const char *counts_text(struct output *output, const size_t counts[STATUS_COUNT],
                        enum status first);

#endif
