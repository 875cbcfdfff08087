/* The public functions on several stops of one process. */
#include "report/compare/history.h"
#include "report/api/report.h"
#include "report/diagnose/diagnose.h"
#include "report/render/render.h"

#include <stdlib.h>

struct ompdr_history_t {
    struct history history;
    bool profiles;
};

ompdr_history_t *ompdr_history_open(bool profiles)
{
    ompdr_history_t *history = allocated(calloc(1, sizeof *history));
    history->profiles = profiles;
    return history;
}

void ompdr_history_close(ompdr_history_t *history)
{
    arena_clear(&history->history.arena);
    free(history);
}

static void count_look(struct history *history, ompdr_t *report)
{
    struct output output = {.snapshot = &report->snapshot};
    describe_backtraces(report->capture);
    history_count_regions(history, &report->snapshot);
    EACH (thread, report->snapshot.threads) {
        const char *frames = folded_stack(&output, thread);
        if (frames)
            history_count_stack(history, frames);
    }
}

static struct moment read_moment(struct snapshot *snapshot, const ompdr_moment_t *moment)
{
    struct thread_times *times =
        NEW(&snapshot->arena, struct thread_times, snapshot->threads.count);
    EACH (thread, snapshot->threads) {
        ompdr_thread_times_t given = {0};
        moment->times(moment->data, thread->lwp, &given);
        times[thread_at] = (struct thread_times){given.ran, given.waited, given.sleeps,
                                                 given.cpu_set, given.cpu_count};
    }
    return (struct moment){moment->nanoseconds, moment->cpu_quota, times};
}

/* The kernel's counters lag by a time slice, so a few milliseconds cannot show a shortage. */
static bool may_lack_processors(const struct snapshot *snapshot)
{
    enum { SHORTEST_MICROSECONDS = 40 * 1000 };
    return snapshot->observation.pools.count &&
           snapshot->observation.microseconds < SHORTEST_MICROSECONDS;
}

static ompdr_verdict_t judge(const struct snapshot *snapshot)
{
    bool any_moves = false, is_in_doubt = may_lack_processors(snapshot);
    EACH (finding, snapshot->findings) {
        if (is_proven_at_once(finding))
            return ompdr_settled;
        is_in_doubt |= finding->kind != FINDING_MULTIPLE_RUNTIMES;
    }
    EACH (thread, snapshot->threads) {
        if (thread->progress == STOPPED)
            return ompdr_settled;
        any_moves |= moves_the_program(thread);
        is_in_doubt |= is_unexplained(thread);
    }
    return any_moves && !is_in_doubt ? ompdr_advancing : ompdr_unsettled;
}

ompdr_verdict_t ompdr_history_add(ompdr_history_t *history, ompdr_t *report,
                                  const ompdr_moment_t *moment)
{
    struct snapshot *snapshot = &report->snapshot;
    struct moment now = read_moment(snapshot, moment);
    describe_process(report->capture);
    read_fingerprints(report->capture);
    if (history->profiles)
        count_look(&history->history, report);
    history_add(&history->history, snapshot, &now);
    diagnose(snapshot);
    return judge(snapshot);
}
