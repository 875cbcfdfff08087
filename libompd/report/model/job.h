/* What is known of many processes. */
#ifndef MODEL_JOB_H
#define MODEL_JOB_H

#include "report/model/snapshot.h"

struct process_id {
    int rank; /* or -1 */
    int pid;  /* or 0 */
    const char *host;
};

/* A call or a construct on the way from `main` to where a thread is. */
struct path_step {
    uint64_t key;     /* the same in every process, wherever its modules are loaded */
    const char *name; /* of the function or the construct */
    const char *site; /* " at solver.c:42" or " (solver+0x1234)"; empty if it does not count */
};

struct call_path {
    const struct thread *thread;
    VECTOR(struct path_step) steps; /* outermost first */
};

typedef VECTOR(struct call_path *) path_list;

/* Processes of one job that are in the same state, whatever their addresses and thread ids. */
struct process_group {
    struct snapshot example; /* of the first of them */
    path_list paths;         /* of the example's threads */
    VECTOR(struct process_id *) processes;
    size_t order;
    bool has_single_look; /* one of them was seen only once, as in a core */
    bool is_cause;        /* of its job's finding */
};

typedef VECTOR(struct process_group *) process_group_list;

/* The paths of a job, merged. The root has no step. */
struct call_node {
    struct path_step step;
    VECTOR(struct call_node *) children; /* rare ones first */
    process_group_list groups;           /* those that have a thread here or further in */
    size_t process_count;
    size_t thread_count; /* of the threads whose paths end here */
    size_t order;
};

enum job_finding_kind { JOB_COLLECTIVE_MISMATCH, JOB_LATE_RANK, JOB_FINDING_KIND_COUNT };

/* It is always inferred: stacks do not show which ranks a communicator has. */
struct job_finding {
    enum job_finding_kind kind;
    number_list ranks; /* those that cause it, lowest first */
    process_group_list causes, waiters;
    bool rests_on_one_look;
    bool may_pass; /* a rank that causes it still moves, or will wake by itself */
};

struct rank_range {
    int first, last;
};

/* The processes that one launcher has started. */
struct job {
    struct launch launch;
    process_group_list groups; /* the odd one first */
    size_t process_count;
    VECTOR(struct rank_range *) missing; /* from the input */
    struct job_finding *finding;         /* or null */
    bool all_wait_in_mpi;
    struct call_node tree;
};

/* All the processes that have been read. Start from all zeroes. */
struct census {
    struct arena arena;
    process_group_list groups;
    struct table groups_by_state, hosts;
    text_list problems;
    size_t process_count, partial_count;

    /* These are worked out anew for each view. */
    struct arena conclusions;
    VECTOR(struct job *) jobs; /* those with a finding first */
};

/* The helper threads of an MPI library say nothing about the program. */
static inline bool shows_programs_state(const struct snapshot *snapshot,
                                        const struct thread *thread)
{
    return thread->is_openmp == YES || thread->lwp == snapshot->process.pid ||
           thread->wait.kind == WAIT_MPI;
}

/* Such a thread is on another line at each look. */
static inline bool is_running(const struct thread *thread)
{
    bool is_free = !thread->wait.kind || thread->wait.kind == WAIT_SPIN;
    return is_free && !thread->is_asleep && thread->state <= STATE_WORKING;
}

/* The finding that keeps a process from going on, or null. */
const struct finding *halting_finding(const struct snapshot *snapshot);
/* The thread that says most about why a process is where it is. Null if it has no threads. */
const struct thread *leading_thread(const struct snapshot *snapshot);

#endif
