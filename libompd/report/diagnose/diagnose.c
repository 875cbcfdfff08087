#include "report/diagnose/diagnose.h"

/* Threads that wait for a lock whose holder can still go on. */
static void diagnose_contention(struct diagnosis *diagnosis)
{
    struct snapshot *snapshot = diagnosis->snapshot;
    bool *is_listed = NEW(diagnosis->arena, bool, snapshot->threads.count);
    struct finding *finding = NULL;
    EACH (thread, snapshot->threads) {
        struct thread *owner = thread->wait.owner;
        if (!is_lock_wait(thread->wait.kind) || !thread->wait.blocked ||
            diagnosis->is_deadlocked[thread->index] || thread->is_openmp != YES)
            continue;
        if (!finding)
            finding = snapshot_add_finding(snapshot, FINDING_CONTENTION, INFERRED);
        PUSH(diagnosis->arena, finding->waiters, thread);
        if (owner && !is_lock_wait(owner->wait.kind) && !is_listed[owner->index]) {
            is_listed[owner->index] = true;
            PUSH(diagnosis->arena, finding->threads, owner);
        }
    }
}

/* A runtime that is loaded but has never had a team, as under a preloaded one, causes nothing. */
static void diagnose_runtimes(struct snapshot *snapshot)
{
    size_t in_use = 0;
    EACH (runtime, snapshot->runtimes)
        in_use += runtime->has_teams;
    if (in_use > 1)
        snapshot_add_finding(snapshot, FINDING_MULTIPLE_RUNTIMES, EXACT);
}

void diagnose(struct snapshot *snapshot)
{
    if (snapshot->is_diagnosed)
        return;
    snapshot->is_diagnosed = true;
    struct diagnosis diagnosis = {snapshot, &snapshot->arena,
                                  NEW(&snapshot->arena, bool, snapshot->threads.count)};
    bool has_crashed = diagnose_crash(&diagnosis);
    diagnose_deadlocks(&diagnosis);
    /* A crash stops the other threads wherever they happen to be, and may have wiped their records.
     */
    if (!has_crashed) {
        EACH (region, snapshot->regions)
            diagnose_team(&diagnosis, region);
        diagnose_contention(&diagnosis);
    }
    diagnose_runtimes(snapshot);
}
