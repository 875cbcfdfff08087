#include "inspect/watch.h"

#include "inspect/live/live.h"
#include "inspect/live/times.h"

#include <time.h>

/* Looks may take this share of the time, which bounds what they cost the process. */
static const double looking_share = 0.012;
/* It is no round number, so that it does not keep step with a program's own period. */
static const double shortest_interval = 0.00737;

static const char *look_at_time(struct look *look, double time)
{
    look->image.live->next_pause = time;
    return look_again(look);
}

ompdr_verdict_t watch_add(ompdr_history_t *history, struct look *look)
{
    const ompdr_moment_t moment = {.nanoseconds = (uint64_t)(seconds_on(CLOCK_MONOTONIC) * 1e9),
                                   .cpu_quota = look->cpu_quota,
                                   .times = read_thread_times};
    return ompdr_history_add(history, look->report, &moment);
}

/* Most healthy programs show at the second look that they move. If the process ends meanwhile, the
 * report of the last look stands. */
static void watch_as_needed(ompdr_history_t *history, struct look *look)
{
    static const double delays[] = {0, 0.004, 0.015, 0.045, 0.085, 0.13, 0.19, 0.25};
    double began = seconds_on(CLOCK_MONOTONIC);
    for (size_t i = 0; watch_add(history, look) == ompdr_unsettled && i < COUNT_OF(delays); i++) {
        if (look_at_time(look, began + delays[i]))
            return;
    }
}

static void watch_for(ompdr_history_t *history, struct look *look, double seconds)
{
    double next = seconds_on(CLOCK_MONOTONIC), end = next + seconds, cost = 0;
    double used = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
    for (int looks = 0; watch_add(history, look) != ompdr_settled && next < end; looks++) {
        /* The first looks also read symbols and lines, so the cost is a running mean. */
        double now_used = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
        if (looks > 0)
            cost += (now_used - used - cost) / 8;
        used = now_used;
        next += cost / looking_share > shortest_interval ? cost / looking_share : shortest_interval;
        if (look_at_time(look, next < end ? next : end))
            return;
    }
}

const char *watch_process(struct look *look, int pid, double seconds)
{
    const char *problem = look_at_process(look, pid);
    if (problem || seconds == 0)
        return problem;
    look->cpu_quota = read_cpu_quota(pid);
    look->image.live->samples_time = seconds > 0;
    look->history = ompdr_history_open(seconds > 0);
    if (seconds > 0)
        watch_for(look->history, look, seconds);
    else
        watch_as_needed(look->history, look);
    return look->report ? NULL : look->library_error;
}
