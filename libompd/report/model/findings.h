/* What is wrong with a process. Only rendering turns a finding into words. */
#ifndef MODEL_FINDINGS_H
#define MODEL_FINDINGS_H

#include "report/model/threads.h"

enum finding_kind {
    FINDING_OTHER, /* of a kind that this release does not know */
    FINDING_CRASH,
    FINDING_DEADLOCK,
    FINDING_LOST_TEAM,
    FINDING_BARRIER_MISMATCH,
    FINDING_STRAGGLER,
    FINDING_UNFULFILLED_EVENT,
    FINDING_CONTENTION,
    FINDING_MULTIPLE_RUNTIMES,
    FINDING_KIND_COUNT
};

struct finding {
    enum finding_kind kind;
    enum certainty certainty;
    thread_list threads; /* those that cause it */
    thread_list waiters; /* those that it holds up */
    struct region *region;
    struct task *task;

    /* A report of 0.1.0 lacks the facts behind its findings, so these keep their words. */
    const char *saved_kind, *saved_message;
};

typedef VECTOR(struct finding *) finding_list;

const char *finding_kind_name(const struct finding *finding);
/* Whether the program has crashed, or cannot go on. */
bool is_fatal(const struct finding *finding);

#endif
