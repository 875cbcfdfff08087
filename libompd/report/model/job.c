#include "report/model/job.h"

const struct finding *halting_finding(const struct snapshot *snapshot)
{
    EACH (finding, snapshot->findings)
        if (is_fatal(finding) || finding->kind == FINDING_STOPPED)
            return finding;
    return NULL;
}

enum relevance { NOT_RELEVANT, WAITS_FOR_TEAM, IS_AT_WORK, WAITS_IN_MPI };

static enum relevance relevance_of(const struct snapshot *snapshot, const struct thread *thread)
{
    if (!shows_programs_state(snapshot, thread) || thread->state == STATE_IDLE)
        return NOT_RELEVANT;
    if (thread->wait.kind == WAIT_MPI)
        return WAITS_IN_MPI;
    return is_openmp_wait(thread->wait.kind) || thread->state == STATE_RUNTIME ? WAITS_FOR_TEAM
                                                                               : IS_AT_WORK;
}

const struct thread *leading_thread(const struct snapshot *snapshot)
{
    const struct finding *halting = halting_finding(snapshot);
    const struct thread *leader = NULL;
    if (halting && halting->kind != FINDING_STOPPED && halting->threads.count)
        return halting->threads.items[0];
    EACH (thread, snapshot->threads)
        if (!leader || relevance_of(snapshot, thread) > relevance_of(snapshot, leader))
            leader = thread;
    return leader;
}
