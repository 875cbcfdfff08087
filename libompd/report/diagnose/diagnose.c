#include "report/diagnose/diagnose.h"

#include <stdlib.h>

static bool has_finding(const struct snapshot *snapshot, bool (*is_wanted)(const struct finding *))
{
    EACH (finding, snapshot->findings)
        if (is_wanted(finding))
            return true;
    return false;
}

/* The waiters for a busy lock change from one look to the next, so it is the lock that must last.
 */
static bool is_always_contended(const struct snapshot *snapshot, const struct wait *wait)
{
    EACH (lock, snapshot->observation.contended)
        if (lock->identity == wait->identity)
            return true;
    return false;
}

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
        if (is_passing(thread) && !is_always_contended(snapshot, &thread->wait))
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

static void diagnose_stop(struct snapshot *snapshot)
{
    thread_list stopped = {0};
    EACH (thread, snapshot->threads)
        if (thread->progress == STOPPED)
            PUSH(&snapshot->arena, stopped, thread);
    if (stopped.count)
        snapshot_add_finding(snapshot, FINDING_STOPPED, EXACT)->threads = stopped;
}

static void diagnose_waits(struct diagnosis *diagnosis)
{
    struct snapshot *snapshot = diagnosis->snapshot;
    diagnosis->is_stalled = is_stalled(snapshot);
    EACH (region, snapshot->regions)
        diagnose_team(diagnosis, region);
    diagnose_unread_teams(diagnosis);
    diagnose_short_teams(diagnosis);
    if (has_finding(snapshot, is_fatal))
        return;
    if (diagnosis->is_stalled)
        diagnose_stall(diagnosis);
    else
        diagnose_contention(diagnosis);
    diagnose_stop(snapshot);
    /* Threads that spin for a lasting cause want processors only because of that. */
    if (!snapshot->findings.count)
        diagnose_oversubscription(diagnosis);
}

static int worst_first(const void *first, const void *second)
{
    const struct finding *one = *(struct finding *const *)first,
                         *other = *(struct finding *const *)second;
    return one->kind != other->kind ? (int)one->kind - (int)other->kind : one->order - other->order;
}

void diagnose(struct snapshot *snapshot)
{
    if (snapshot->is_diagnosed)
        return;
    snapshot->is_diagnosed = true;
    struct diagnosis diagnosis = {.snapshot = snapshot,
                                  .arena = &snapshot->arena,
                                  .is_deadlocked =
                                      NEW(&snapshot->arena, bool, snapshot->threads.count)};
    bool has_crashed = diagnose_crash(&diagnosis);
    diagnose_deadlocks(&diagnosis);
    /* A crash stops the other threads wherever they happen to be, and may have wiped their records.
     */
    if (!has_crashed)
        diagnose_waits(&diagnosis);
    diagnose_runtimes(snapshot);
    if (snapshot->findings.count)
        qsort(snapshot->findings.items, snapshot->findings.count, sizeof(struct finding *),
              worst_first);
}
