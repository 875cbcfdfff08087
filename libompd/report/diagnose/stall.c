/* A stall: no thread can be seen to go on, and yet no cycle is proven. */
#include "report/diagnose/diagnose.h"

static bool is_stuck(const struct thread *thread)
{
    const struct wait *wait = &thread->wait;
    if (is_passing(thread) || wait->is_timed || wait->is_shared)
        return false;
    if (wait->blocked || wait->never_ends)
        return true;
    /* One look cannot tell these from a thread that is just passing through. */
    bool is_unproven =
        wait->kind == WAIT_SPIN || thread->state == STATE_RUNTIME || is_openmp_wait(wait->kind);
    return is_unproven && has_lasted(thread);
}

/* Such a thread waits only because its teammates or their tasks have not finished. */
static bool waits_for_team(const struct thread *thread)
{
    return thread->wait.kind == WAIT_BARRIER || is_task_wait(thread->wait.kind) ||
           is_resting_worker(thread);
}

/* Every barrier has such a last moment, so only time can show that the runtime is at fault. */
static bool waits_only_for_itself(const struct region *region)
{
    EACH_MEMBER (member, region)
        if (!member->thread || member->thread->member != member || !waits_for_team(member->thread))
            return false;
    return region->level > 0 && !region->task_counts[STATUS_DETACHED];
}

bool is_stalled(const struct snapshot *snapshot)
{
    bool any_stuck = false;
    EACH (region, snapshot->regions)
        if (snapshot->observation.looks <= 1 && waits_only_for_itself(region))
            return false;
    EACH (thread, snapshot->threads) {
        if (!is_part_of_the_program(thread))
            continue;
        if (!is_stuck(thread))
            return false;
        any_stuck = true;
    }
    return any_stuck;
}

static bool is_inside_runtime(const struct thread *thread)
{
    return waits_for_team(thread) || thread->state == STATE_RUNTIME;
}

static bool only_looks_on(const struct thread *thread)
{
    return thread->is_openmp != YES && thread->wait.kind == WAIT_JOIN;
}

static bool is_all_inside_runtime(const struct snapshot *snapshot)
{
    EACH (thread, snapshot->threads)
        if (is_part_of_the_program(thread) && !is_inside_runtime(thread) && !only_looks_on(thread))
            return false;
    return true;
}

void diagnose_stall(struct diagnosis *diagnosis)
{
    bool blames_runtime = is_all_inside_runtime(diagnosis->snapshot);
    /* A healthy runtime passes through such moments whenever a team starts or ends. */
    if (blames_runtime && diagnosis->snapshot->observation.looks <= 1)
        return;
    struct finding *finding = snapshot_add_finding(diagnosis->snapshot, FINDING_STALL, INFERRED);
    finding->nothing_goes_on = true;
    /* Without its memory, tasks and events that the runtime rightly waits for cannot be seen. */
    finding->blames_runtime = blames_runtime && !has_unreadable_runtime(diagnosis->snapshot);
    EACH (thread, diagnosis->snapshot->threads) {
        if (!is_part_of_the_program(thread))
            continue;
        if (waits_for_team(thread) || only_looks_on(thread))
            PUSH(diagnosis->arena, finding->waiters, thread);
        else
            PUSH(diagnosis->arena, finding->threads, thread);
    }
    /* Where the whole team waits for itself, there is no thread to single out. */
    if (!finding->threads.count) {
        finding->threads = finding->waiters;
        finding->waiters = (thread_list){0};
    }
}
