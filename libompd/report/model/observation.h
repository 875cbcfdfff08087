/* What a series of looks at a live process has shown. The snapshot is the last of them. */
#ifndef MODEL_OBSERVATION_H
#define MODEL_OBSERVATION_H

#include "report/model/threads.h"

/* Threads that compete for the same processors. Amounts are in thousandths of a processor. */
struct cpu_pool {
    thread_list threads;
    int available;
    bool is_quota; /* the limit is that of a control group, rather than of affinity */
    int used;
    int wanted; /* with the time that its threads have waited for a processor */
};

/* A lock that somebody has waited for at every look. */
struct contended_lock {
    uint64_t identity;
};

/* In how many looks one member of a team was found doing what. */
struct member_profile {
    size_t working, at_barriers, at_locks;
    size_t late; /* it was working while another member waited at a barrier */
};

/* All the runs of one construct. */
struct region_profile {
    const struct construct *construct;
    size_t looks;
    VECTOR(struct member_profile *) members; /* by thread number */
};

struct stack_profile {
    const char *frames; /* their names, outermost first, with semicolons between them */
    size_t count;
};

struct observation {
    size_t looks; /* 0 if the host has compared none */
    size_t microseconds;
    VECTOR(struct cpu_pool *) pools; /* those that have had more threads than processors */
    VECTOR(struct contended_lock *) contended;

    /* These are counted only on request. */
    VECTOR(struct region_profile *) regions;
    VECTOR(struct stack_profile *) stacks;
};

#endif
