/* Whether each thread has moved, and whether the threads have had the processors that they wanted.
 */
#include "report/compare/history.h"
#include "report/model/mpi.h"

/* Being stopped for a look puts a thread to sleep, and so does going back to its wait. */
enum { SLEEPS_PER_LOOK = 4, PER_PROCESSOR = 1000 };

/* One thread over all the looks. */
struct track {
    uint64_t position, fingerprint, barrier;
    bool has_moved;
    struct thread_times first, last;
};

/* The frames of libraries that wait change from one instant to the next, and say nothing. */
static uint64_t position_of(const struct thread *thread)
{
    uint64_t hash = thread->member ? (uint64_t)thread->member->region->level : 0;
    bool is_innermost = true;
    for (size_t i = first_frame_outside_mpi(thread); i < thread->frames.count; i++) {
        const struct frame *frame = &thread->frames.items[i];
        if (frame->hidden || frame->place->owner != PROGRAM_CODE)
            continue;
        bool is_in_loop = is_innermost && thread->wait.kind == WAIT_SPIN;
        hash = hash_word(hash, is_in_loop ? frame->place->function : frame->pc);
        is_innermost = false;
    }
    return hash_word(hash, thread->state == STATE_IDLE);
}

static bool is_going_on(const struct thread *thread)
{
    const struct wait *wait = &thread->wait;
    if (is_openmp_wait(wait->kind))
        return !wait->blocked && wait->certainty == EXACT && !is_task_wait(wait->kind);
    return !wait->kind && !thread->is_asleep && thread->state != STATE_RUNTIME &&
           thread->state != STATE_IDLE;
}

/* Keeps the first value that is known, and says whether a later one differs. */
static bool changes(uint64_t *kept, uint64_t value)
{
    if (!*kept)
        *kept = value;
    return value && value != *kept;
}

static void follow(struct track *track, const struct thread *thread,
                   const struct thread_times *times, size_t looks)
{
    const struct wait *wait = &thread->wait;
    track->has_moved |= is_going_on(thread);
    track->has_moved |= changes(&track->position, position_of(thread));
    track->has_moved |= changes(&track->fingerprint, thread->fingerprint);
    track->has_moved |=
        changes(&track->barrier, wait->kind == WAIT_BARRIER && wait->blocked ? wait->identity : 0);
    /* A waiter for the GIL wakes every few milliseconds, and one for MPI or a lock of libomp may
     * nap. */
    bool may_be_restless = wait->kind == WAIT_GIL || wait->kind == WAIT_MPI ||
                           (is_openmp_wait(wait->kind) && wait->identity);
    bool is_restless = times->sleeps - track->first.sleeps > SLEEPS_PER_LOOK * looks;
    track->has_moved |= is_restless && !may_be_restless;
}

static uint64_t time_awake(const struct thread_times *later, const struct thread_times *earlier)
{
    return later->ran - earlier->ran + later->waited - earlier->waited;
}

static enum progress progress_of(const struct track *track, const struct thread *thread,
                                 const struct thread_times *times, uint64_t interval)
{
    if (track->has_moved)
        return MOVING;
    bool is_busy = !thread->is_asleep || time_awake(times, &track->last) > interval / 2;
    return is_busy ? SPINNING : BLOCKED;
}

static void update_thread(struct history *history, struct thread *thread,
                          const struct moment *moment)
{
    const struct thread_times *times = &moment->times[thread->index];
    struct track **slot =
        (struct track **)table_at(&history->arena, &history->tracks, (uint64_t)thread->lwp);
    if (!*slot) {
        *slot = NEW(&history->arena, struct track, 1);
        **slot = (struct track){.has_moved = history->looks > 1, .first = *times, .last = *times};
    }
    struct track *track = *slot;
    follow(track, thread, times, history->looks);
    if (history->looks > 1 && thread->progress != STOPPED)
        thread->progress =
            progress_of(track, thread, times, moment->nanoseconds - history->last_time);
    track->last = *times;
}

static void update_contention(struct history *history, struct snapshot *snapshot,
                              const struct wait *wait)
{
    if (!is_lock_wait(wait->kind) || !wait->blocked)
        return;
    void **looks = table_at(&history->arena, &history->contentions, wait->identity);
    if ((uintptr_t)*looks + 1 != history->looks)
        return;
    *looks = (void *)history->looks;
    struct contended_lock *lock = NEW(&snapshot->arena, struct contended_lock, 1);
    lock->identity = wait->identity;
    PUSH(&snapshot->arena, snapshot->observation.contended, lock);
}

static uint64_t cpu_set_of(const struct thread *thread, void *moment)
{
    return ((const struct moment *)moment)->times[thread->index].cpu_set;
}

/* Only a pool that has more threads than processors can lack any. */
static void add_pool(const struct history *history, struct snapshot *snapshot, struct cpu_pool pool)
{
    uint64_t span = history->last_time - history->began, ran = 0, awake = 0;
    if (!pool.available || pool.threads.count * PER_PROCESSOR <= (size_t)pool.available || !span)
        return;
    thread_list active = {0};
    EACH (thread, pool.threads) {
        const struct track *track = table_get(&history->tracks, (uint64_t)thread->lwp);
        uint64_t own = time_awake(&track->last, &track->first);
        ran += track->last.ran - track->first.ran;
        /* The kernel adds a wait to its count only at the end, so one may exceed the span. */
        awake += own < span ? own : span;
        if (own > span / 10)
            PUSH(&snapshot->arena, active, thread);
    }
    struct cpu_pool *kept = NEW(&snapshot->arena, struct cpu_pool, 1);
    *kept = pool;
    kept->threads = active;
    kept->used = (int)(ran * PER_PROCESSOR / span);
    kept->wanted = (int)(awake * PER_PROCESSOR / span);
    PUSH(&snapshot->arena, snapshot->observation.pools, kept);
}

static void add_pools(const struct history *history, struct snapshot *snapshot,
                      const struct moment *moment)
{
    thread_list threads = {0};
    EACH (thread, snapshot->threads)
        if (thread->is_openmp == YES)
            PUSH(&snapshot->arena, threads, thread);
    group_list groups = group_threads(&snapshot->arena, threads, cpu_set_of, (void *)moment);
    EACH (group, groups) {
        int count = moment->times[group->items[0]->index].cpu_count;
        add_pool(history, snapshot,
                 (struct cpu_pool){.threads = *group, .available = count * PER_PROCESSOR});
    }
    add_pool(
        history, snapshot,
        (struct cpu_pool){.threads = threads, .available = moment->cpu_quota, .is_quota = true});
}

void history_add(struct history *history, struct snapshot *snapshot, const struct moment *moment)
{
    if (history->looks++ == 0)
        history->began = moment->nanoseconds;
    snapshot->observation = history->profile;
    snapshot->observation.looks = history->looks;
    snapshot->observation.microseconds = (moment->nanoseconds - history->began) / 1000;
    EACH (thread, snapshot->threads) {
        update_thread(history, thread, moment);
        update_contention(history, snapshot, &thread->wait);
    }
    history->last_time = moment->nanoseconds;
    add_pools(history, snapshot, moment);
}
