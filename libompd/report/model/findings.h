/* What is wrong with a process. Only rendering turns a finding into words. */
#ifndef MODEL_FINDINGS_H
#define MODEL_FINDINGS_H

#include "report/model/crash.h"

/* Worst first. */
enum finding_kind {
    FINDING_OTHER, /* of a kind that this release does not know */
    FINDING_CRASH,
    FINDING_DEADLOCK,
    FINDING_LOST_TEAM,
    FINDING_BARRIER_MISMATCH,
    FINDING_STOPPED,
    FINDING_SHORT_TEAM,
    FINDING_STALL,
    FINDING_STRAGGLER,
    FINDING_UNFULFILLED_EVENT,
    FINDING_CONTENTION,
    FINDING_OVERSUBSCRIPTION,
    FINDING_MULTIPLE_RUNTIMES,
    FINDING_KIND_COUNT
};

struct finding {
    enum finding_kind kind;
    enum certainty certainty;
    int order;           /* in which they were found */
    thread_list threads; /* those that cause it */
    thread_list waiters; /* those that it holds up */
    enum cause cause;    /* of a crash */
    bool may_recover;    /* from a crash, since the signal's handler can still return */
    struct region *region;
    const struct scope *scope; /* in place of a region that only stacks show */
    struct task *task;
    const struct cpu_pool *pool; /* of an oversubscription */
    bool blames_runtime;         /* for a stall */
    bool nothing_goes_on;        /* no thread is seen that could end it */

    /* A report of 0.1.0 lacks the facts behind its findings, so these keep their words. */
    const char *saved_kind, *saved_message;
};

typedef VECTOR(struct finding *) finding_list;

const char *finding_kind_name(const struct finding *finding);
/* Whether the program has crashed, or cannot go on. */
bool is_fatal(const struct finding *finding);
/* Whether one look is enough for it. */
bool is_proven_at_once(const struct finding *finding);

#endif
