/* What is known of many processes. */
#ifndef MODEL_JOB_H
#define MODEL_JOB_H

#include "report/model/snapshot.h"

struct process_id {
    int rank; /* or -1 */
    int pid;  /* or 0 */
    const char *host;
};

/* Processes that are in the same state, whatever their addresses and thread ids. */
struct process_group {
    struct snapshot example; /* of the first of them */
    VECTOR(struct process_id *) processes;
    size_t order;
};

/* Start from all zeroes. */
struct job {
    struct arena arena;
    VECTOR(struct process_group *) groups;
    struct table groups_by_state;
    text_list problems;
    size_t process_count, partial_count;
};

/* The helper threads of an MPI library say nothing about the program. */
static inline bool shows_programs_state(const struct snapshot *snapshot,
                                        const struct thread *thread)
{
    return thread->is_openmp == YES || thread->lwp == snapshot->process.pid;
}

#endif
