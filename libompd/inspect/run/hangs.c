/* --stall and --timeout, and reports on processes that are still alive. */
#include "inspect/live/times.h"
#include "inspect/run/run.h"
#include "inspect/watch.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The time between SIGTERM and SIGKILL. */
enum { GRACE_MS = 5000 };
/* While the program advances, rounds of looks take at most one part in ROUND_SHARE of the time. */
enum { ROUNDS_PER_STALL = 8, SHORTEST_ROUND_MS = 20, LONGEST_ROUND_MS = 30000, ROUND_SHARE = 200 };

struct look *look_open(const struct watcher *watcher)
{
    struct look *look = allocated(calloc(1, sizeof *look));
    look->wants_locks = watcher->options.is_json;
    return look;
}

void look_free(struct look *look)
{
    if (look)
        look_close(look);
    free(look);
}

static bool has_runtime(struct look *look)
{
    uint64_t low, high;
    return ompdr_runtime_code(look->report, 0, &low, &high);
}

/* False if there is no report. */
static bool report_process(struct watcher *watcher, int pid, const char *occasion, double seconds,
                           bool needs_runtime)
{
    struct look *look = look_open(watcher);
    const char *problem = watch_process(look, pid, seconds);
    bool is_wanted = !problem && (!needs_runtime || has_runtime(look));
    if (is_wanted)
        deliver_report(watcher, look, occasion);
    else if (problem && !needs_runtime)
        tell("pid %d %s, and cannot be read: %s", pid, occasion, problem);
    look_free(look);
    return is_wanted;
}

void report_family(struct watcher *watcher, const char *occasion, double seconds)
{
    bool has_reported = false;
    EACH_MEMBER (process, watcher)
        if (process->lwp == process->pid && may_use_openmp(process->pid))
            has_reported |= report_process(watcher, process->pid, occasion, seconds, true);
    if (!has_reported)
        report_process(watcher, watcher->program, occasion, 0, false);
}

static void signal_family(const struct watcher *watcher, int signal)
{
    EACH_MEMBER (process, watcher)
        if (process->lwp == process->pid)
            kill(process->pid, signal);
}

static void end_family(struct watcher *watcher, const char *why)
{
    /* A line of text would spoil a stream of JSON. */
    if (!watcher->options.is_json || watcher->options.output)
        tell("ending the program, %s", why);
    watcher->kill_at = milliseconds() + GRACE_MS;
    watcher->timeout_at = watcher->round_at = 0;
    signal_family(watcher, SIGTERM);
    /* It also brings each thread to a stop, from which its calls are followed to its exit. */
    signal_family(watcher, SIGCONT);
}

/* The time of the process, and of the children that it has waited for. */
static uint64_t read_ticks(int pid)
{
    enum { FIELDS_BEFORE_TIMES = 12, TIMES = 4 };
    char path[64], text[PAGE] = "";
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    text[fread(text, 1, sizeof text - 1, file)] = 0;
    fclose(file);
    char *rest = strrchr(text, ')');
    for (int i = 0; rest && i < FIELDS_BEFORE_TIMES; i++)
        rest = strchr(rest + 1, ' ');
    uint64_t ticks = 0;
    for (int i = 0; rest && i < TIMES; i++)
        ticks += strtoull(rest, &rest, 10);
    return ticks;
}

/* A process without OpenMP advances if it computes. A launcher that only polls does not. */
static bool has_computed(struct member *process, int64_t interval)
{
    enum { BUSY_SHARE = 20 };
    uint64_t before = process->ticks;
    process->ticks = read_ticks(process->pid);
    int64_t used = (int64_t)(process->ticks - before) * 1000 / sysconf(_SC_CLK_TCK);
    return used > interval / BUSY_SHARE;
}

/* What has lasted is counted from the last look on. */
static void restart_history(struct look *look)
{
    ompdr_history_t *former = look->history;
    look->history = ompdr_history_open(false);
    watch_add(look->history, look);
    if (former)
        ompdr_history_close(former);
}

/* Leaves the process a look only if that could be taken, and returns whether it shows a runtime. */
static bool take_look(const struct watcher *watcher, struct member *process)
{
    const char *problem;
    if (process->look) {
        problem = look_again(process->look);
    } else {
        process->look = look_open(watcher);
        process->look->cpu_quota = read_cpu_quota(process->pid);
        problem = look_at_process(process->look, process->pid);
    }
    if (!problem)
        return has_runtime(process->look);
    look_free(process->look);
    process->look = NULL;
    return false;
}

static bool has_advanced(const struct watcher *watcher, struct member *process, int64_t interval)
{
    bool is_busy = has_computed(process, interval);
    if (!may_use_openmp(process->pid) || !take_look(watcher, process))
        return is_busy;
    struct look *look = process->look;
    /* A finding such as oversubscription lasts while the program moves. */
    if (look->history &&
        (watch_add(look->history, look) == ompdr_settled || !ompdr_has_moved(look->report)))
        return false;
    restart_history(look);
    return true;
}

static void report_stall(struct watcher *watcher)
{
    bool is_fatal = false, has_reported = false;
    EACH_MEMBER (process, watcher)
        if (process->look && process->look->history)
            is_fatal |= ompdr_is_fatal(process->look->report);
    if (watcher->has_reported_stall && !is_fatal)
        return;
    EACH_MEMBER (process, watcher) {
        if (process->look && process->look->history) {
            deliver_report(watcher, process->look, "has not advanced for the time of --stall");
            has_reported = true;
        }
    }
    watcher->has_reported_stall = has_reported;
    if (is_fatal)
        end_family(watcher, "which cannot go on");
}

static void take_round(struct watcher *watcher)
{
    int64_t began = milliseconds(), interval = began - watcher->last_round;
    /* A job that the user or the scheduler has suspended is not stalled. */
    const struct member *program = member_find(watcher, watcher->program);
    bool is_suspended = !program || program->is_group_stopped, advances = is_suspended,
         is_first = false;
    EACH_MEMBER (process, watcher) {
        if (process->lwp != process->pid || is_suspended)
            continue;
        bool had_look = process->look;
        advances |= has_advanced(watcher, process, interval);
        is_first |= !had_look && process->look;
    }
    int64_t now = milliseconds();
    uint64_t pause =
        larger(SHORTEST_ROUND_MS,
               smaller((uint64_t)watcher->options.stall / ROUNDS_PER_STALL, LONGEST_ROUND_MS));
    /* A first look also reads the files, while the process runs. */
    if (advances && !is_first)
        pause = larger(pause, smaller((uint64_t)(now - began) * ROUND_SHARE,
                                      (uint64_t)watcher->options.stall));
    watcher->last_round = began;
    watcher->round_at = now + (int64_t)pause;
    if (advances) {
        watcher->last_advance = now;
        watcher->has_reported_stall = false;
    } else if (now - watcher->last_advance >= watcher->options.stall) {
        report_stall(watcher);
    }
}

void start_clocks(struct watcher *watcher)
{
    const struct run_options *options = &watcher->options;
    int64_t now = milliseconds();
    watcher->last_round = watcher->last_advance = now;
    if (options->timeout)
        watcher->timeout_at = now + options->timeout;
    if (options->stall)
        watcher->round_at = now + options->stall / ROUNDS_PER_STALL;
}

static bool is_due(int64_t time)
{
    return time && time <= milliseconds();
}

int64_t keep_time(struct watcher *watcher, int64_t latest)
{
    if (is_due(watcher->kill_at))
        signal_family(watcher, SIGKILL);
    if (watcher->program_has_ended)
        return latest;
    if (is_due(watcher->timeout_at)) {
        report_family(watcher, "was running at the time of --timeout", WATCH_AS_NEEDED);
        end_family(watcher, "since its time is up");
    }
    if (is_due(watcher->round_at))
        take_round(watcher);
    const int64_t times[] = {watcher->timeout_at, watcher->round_at};
    for (size_t i = 0; i < COUNT_OF(times); i++)
        if (times[i] && times[i] < latest)
            latest = times[i];
    return latest;
}
