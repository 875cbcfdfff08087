/* What holds up one team. */
#include "report/diagnose/diagnose.h"

static bool diagnose_lost_team(struct diagnosis *diagnosis, struct region *region)
{
    thread_list left = {0};
    bool any_lost = false;
    EACH_MEMBER (member, region) {
        any_lost |= member->lost;
        if (member->thread)
            PUSH(diagnosis->arena, left, member->thread);
    }
    /* The workers of a nested team may rightly end before its primary has left it. */
    if (!any_lost || region->level > 1)
        return false;
    /* Only the thread that has called fork goes on in the child, as its first. Any other team that
     * seems to lack a member is one whose pool is just shrinking or growing. */
    int pid = diagnosis->snapshot->process.pid;
    if (left.count != 1 || (pid > 0 && left.items[0]->lwp != pid))
        return false;
    struct finding *finding = snapshot_add_finding(diagnosis->snapshot, FINDING_LOST_TEAM, EXACT);
    finding->region = region;
    finding->threads = left;
    return true;
}

/* The compiler may have copied one barrier, so barriers are told apart by their lines. */
static uint64_t barrier_key(const struct thread *thread, void *unused)
{
    const struct wait *wait = &thread->wait;
    (void)unused;
    if (wait->ends_region)
        return 1;
    return wait->barrier.file ? hash_text((uint64_t)wait->barrier.line, wait->barrier.file) : 0;
}

/* The threads that are not with the largest group. */
static thread_list odd_ones_out(struct arena *arena, group_list groups)
{
    size_t largest = 0, ties = 0;
    thread_list odd = {0};
    EACH (group, groups)
        if (group->count > largest)
            largest = group->count;
    EACH (group, groups)
        ties += group->count == largest;
    EACH (group, groups)
        EACH (thread, *group)
            if (ties > 1 || group->count < largest)
                PUSH(arena, odd, thread);
    return odd;
}

static void diagnose_mismatch(struct diagnosis *diagnosis, struct region *region,
                              thread_list waiters)
{
    group_list groups = group_threads(diagnosis->arena, waiters, barrier_key, NULL);
    size_t known = 0;
    bool any_final = false;
    EACH (group, groups) {
        known += barrier_key(group->items[0], NULL) != 0;
        any_final |= group->items[0]->wait.ends_region;
    }
    /* Cancellation rightly sends threads past barriers. */
    if (region->cancelled || (known < 2 && !(any_final && groups.count > 1)))
        return;
    struct finding *finding =
        snapshot_add_finding(diagnosis->snapshot, FINDING_BARRIER_MISMATCH, INFERRED);
    finding->region = region;
    finding->threads = odd_ones_out(diagnosis->arena, groups);
    finding->waiters = waiters;
}

static bool any_lasts(thread_list threads)
{
    EACH (thread, threads)
        if (!is_passing(thread))
            return true;
    return false;
}

/* Null if the late ones are not the cause, or another finding says more. */
static struct finding *diagnose_straggler(struct diagnosis *diagnosis, thread_list late,
                                          thread_list waiters)
{
    bool any_works = false, any_spins = false;
    EACH (thread, late) {
        if (diagnosis->is_deadlocked[thread->index])
            return NULL;
        any_spins |= thread->wait.kind == WAIT_SPIN;
        any_works |= !is_lock_wait(thread->wait.kind) || !thread->wait.blocked;
    }
    /* A stall says more. A thread that spins is a straggler too, since it looks busy. */
    if (!any_works || (diagnosis->is_stalled && !any_spins))
        return NULL;
    struct finding *finding =
        snapshot_add_finding(diagnosis->snapshot, FINDING_STRAGGLER, INFERRED);
    finding->threads = late;
    finding->waiters = waiters;
    return finding;
}

static void diagnose_barrier(struct diagnosis *diagnosis, struct region *region)
{
    thread_list waiters = {0}, late = {0};
    EACH_MEMBER (member, region) {
        /* One that waits at an inner region's barrier is explained there. */
        if (is_held_at_barrier(member))
            PUSH(diagnosis->arena, waiters, member->thread);
        else if (member->thread && member->thread->wait.kind != WAIT_BARRIER)
            PUSH(diagnosis->arena, late, member->thread);
    }
    if (!any_lasts(waiters))
        return;
    diagnose_mismatch(diagnosis, region, waiters);
    struct finding *straggler = diagnose_straggler(diagnosis, late, waiters);
    if (straggler)
        straggler->region = region;
}

static struct task *first_detached_task(const struct snapshot *snapshot,
                                        const struct region *region)
{
    EACH (task, snapshot->tasks)
        if (task->region == region && task->status == STATUS_DETACHED)
            return task;
    return NULL;
}

/* Nothing runs, and what is awaited is an event. */
static void diagnose_events(struct diagnosis *diagnosis, struct region *region)
{
    thread_list waiters = {0};
    if (!region->task_counts[STATUS_DETACHED] || region->task_counts[STATUS_QUEUED])
        return;
    EACH_MEMBER (member, region) {
        enum wait_kind kind = member->thread ? member->thread->wait.kind : WAIT_NONE;
        if (kind && is_passing(member->thread))
            return;
        if (is_task_wait(kind))
            PUSH(diagnosis->arena, waiters, member->thread);
        else if (kind != WAIT_BARRIER)
            return;
    }
    struct finding *finding =
        snapshot_add_finding(diagnosis->snapshot, FINDING_UNFULFILLED_EVENT, INFERRED);
    finding->region = region;
    finding->nothing_goes_on = diagnosis->is_stalled;
    finding->task = first_detached_task(diagnosis->snapshot, region);
    finding->threads = waiters;
}

void diagnose_team(struct diagnosis *diagnosis, struct region *region)
{
    if (diagnose_lost_team(diagnosis, region))
        return;
    diagnose_barrier(diagnosis, region);
    diagnose_events(diagnosis, region);
}

/* Threads are in one team if the same thread has forked the code of their innermost regions. */
static uint64_t unread_team_key(const struct thread *thread, void *unused)
{
    const struct scope *scope = region_on_stack(thread);
    (void)unused;
    return hash_word((uint64_t)scope->forker->lwp, entry_of(scope->construct));
}

static void diagnose_unread_team(struct diagnosis *diagnosis, thread_list team, thread_list resting)
{
    thread_list waiters = {0}, late = {0};
    EACH (thread, team) {
        if (thread->wait.kind == WAIT_BARRIER)
            PUSH(diagnosis->arena, waiters, thread);
        else
            PUSH(diagnosis->arena, late, thread);
    }
    /* Workers may rest because the team has not needed them. But few teams have one thread. */
    if (team.count == 1 && !waiters.count)
        waiters = resting;
    struct finding *straggler =
        any_lasts(waiters) ? diagnose_straggler(diagnosis, late, waiters) : NULL;
    if (straggler)
        straggler->scope = region_on_stack(team.items[0]);
}

void diagnose_unread_teams(struct diagnosis *diagnosis)
{
    thread_list placed = {0}, resting = {0};
    bool any_unplaced = false;
    EACH (thread, diagnosis->snapshot->threads) {
        const struct scope *scope = region_on_stack(thread);
        if (scope && scope->forker)
            PUSH(diagnosis->arena, placed, thread);
        else if (is_resting_worker(thread))
            PUSH(diagnosis->arena, resting, thread);
        else
            any_unplaced |= thread->scopes.count > 1;
    }
    group_list teams = group_threads(diagnosis->arena, placed, unread_team_key, NULL);
    /* The resting workers may then belong to other work. */
    if (any_unplaced || teams.count > 1)
        resting.count = 0;
    EACH (team, teams)
        diagnose_unread_team(diagnosis, *team, resting);
}
