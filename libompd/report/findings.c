/* What is wrong with a process, worst first. */
#include "report/phrases.h"

#include <string.h>

#define TEXT(...) arena_printf(ARENA(report), __VA_ARGS__)

struct finding *add_finding(ompdr_t *report, const char *kind, enum certainty certainty,
                            thread_list threads)
{
    struct finding *finding = NEW(ARENA(report), struct finding, 1);
    *finding = (struct finding){kind, certainty, threads, NULL};
    PUSH(ARENA(report), report->now.findings, finding);
    return finding;
}

static bool diagnose_lost_team(ompdr_t *report, const struct region *region)
{
    thread_list left = {0};
    int lost = 0;
    for (const struct seat *seat = region->seats; seat < region->seats + region->size; seat++) {
        lost += seat->lost;
        if (seat->thread)
            PUSH(ARENA(report), left, seat->thread);
    }
    if (!lost || !left.count)
        return false;
    add_finding(report, "lost_team", EXACT, left)->message =
        TEXT("Lost team: the %s has %d threads, of which %d no longer exist; %s. A child of fork() "
             "inherits the runtime's pool but none of its "
             "threads. Use no OpenMP before the fork, call omp_pause_resource_all(omp_pause_hard) "
             "before it, or exec in the child (in Python: "
             "the \"spawn\" start method).",
             task_text(report, region->seats[0].implicit), region->size, lost,
             activities_text(report, left));
    return true;
}

/* GCC gives an implicit barrier no line. Each copy of it then has that of the code before it. */
static bool has_own_line(ompdr_t *report, const struct callout *callout)
{
    if (!callout->call || strncmp(callout->routine->pattern, "GOMP_", strlen("GOMP_")) != 0)
        return callout->call;
    uint64_t address = callout->call->address;
    return locate_place(report, address)->locations->line !=
           locate_place(report, address - 1)->locations->line;
}

static const char *barrier_site(ompdr_t *report, const struct thread *thread)
{
    /* The compiler may have copied one barrier, so we go by the line. */
    struct whereabouts where = thread_whereabouts(report, thread);
    const char *line =
        where.function && has_own_line(report, &thread->stack->scopes.items[0]->callout)
            ? line_text(report, where.location)
            : NULL;
    return thread_seat(thread)->arrival == AT_FINAL_BARRIER ? "end" : line ? line : "";
}

/* The threads that are not with the largest group. */
static thread_list odd_ones_out(ompdr_t *report, group_list groups)
{
    const struct thread_group *largest = groups.items[0];
    thread_list odd = {0};
    bool is_tied = false;
    for (size_t i = 1; i < groups.count; i++) {
        size_t count = groups.items[i]->threads.count;
        is_tied = count == largest->threads.count || (is_tied && count < largest->threads.count);
        largest = count > largest->threads.count ? groups.items[i] : largest;
    }
    EACH (group, groups)
        EACH (thread, group->threads)
            if (is_tied || group != largest)
                PUSH(ARENA(report), odd, thread);
    return odd;
}

static bool diagnose_mismatch(ompdr_t *report, const struct region *region, thread_list waiters)
{
    group_list groups = group_threads(report, waiters, barrier_site);
    size_t known = 0;
    bool any_final = false;
    EACH (group, groups) {
        known += *group->text != 0;
        any_final |= strcmp(group->text, "end") == 0;
    }
    if (known < 2 && !(any_final && groups.count > 1))
        return false;
    add_finding(report, "barrier_mismatch", INFERRED, odd_ones_out(report, groups))->message =
        TEXT("Different barriers in the %s: %s. Every thread of a team must meet the same barriers "
             "and worksharing constructs, in the same order.",
             task_text(report, region->seats[0].implicit), activities_text(report, waiters));
    return true;
}

static void diagnose_barrier(ompdr_t *report, const struct region *region)
{
    thread_list waiters = {0}, late = {0};
    bool explained = false;
    for (const struct seat *seat = region->seats; seat < region->seats + region->size; seat++) {
        struct thread *thread = seat->thread;
        if (is_held_at_barrier(seat)) {
            PUSH(ARENA(report), waiters, thread);
        } else if (thread && thread->wait.kind != WAIT_BARRIER) {
            /* One that waits at an inner region's barrier is explained there. */
            explained |= thread->deadlocked;
            PUSH(ARENA(report), late, thread);
        }
    }
    if (!waiters.count)
        return;
    diagnose_mismatch(report, region, waiters);
    if (late.count && !explained)
        add_finding(report, "straggler", INFERRED, late)->message = TEXT(
            "Straggler in the %s: %s. Meanwhile %s.", task_text(report, region->seats[0].implicit),
            activities_text(report, late), activities_text(report, waiters));
}

/* Nothing runs, and what is awaited is an event. */
static void diagnose_events(ompdr_t *report, const struct region *region)
{
    thread_list waiters = {0};
    if (!region->task_counts[STATUS_DETACHED] || region->task_counts[STATUS_QUEUED])
        return;
    for (const struct seat *seat = region->seats; seat < region->seats + region->size; seat++) {
        if (!seat->thread || !seat->thread->wait.kind || is_lock_wait(seat->thread->wait.kind))
            return;
        if (seat->thread->wait.kind != WAIT_BARRIER)
            PUSH(ARENA(report), waiters, seat->thread);
    }
    EACH (task, report->now.tasks)
        if (task->region == region && task->status == STATUS_DETACHED) {
            size_t count = region->task_counts[STATUS_DETACHED];
            add_finding(report, "unfulfilled_event", INFERRED, waiters)->message =
                TEXT("The whole team waits, and %zu detached task%s, such as the %s, still need%s "
                     "omp_fulfill_event.",
                     count, plural(count), task_text(report, task), count == 1 ? "s" : "");
            return;
        }
}

/* Threads that wait for a lock whose holder can still go on. */
static void diagnose_contention(ompdr_t *report)
{
    thread_list waiters = {0}, holders = {0};
    struct table seen = {0};
    EACH (thread, report->now.threads) {
        struct thread *owner = thread->wait.owner;
        if (!is_lock_wait(thread->wait.kind) || !thread->wait.blocked || thread->deadlocked ||
            !thread->view)
            continue;
        PUSH(ARENA(report), waiters, thread);
        if (owner && !is_lock_wait(owner->wait.kind) && !table_get(&seen, owner->index)) {
            *table_at(ARENA(report), &seen, owner->index) = owner;
            PUSH(ARENA(report), holders, owner);
        }
    }
    if (waiters.count)
        add_finding(report, "contention", INFERRED, holders)->message =
            TEXT("Contention: %s.%s%s%s", activities_text(report, waiters),
                 holders.count ? " Meanwhile " : "", activities_text(report, holders),
                 holders.count ? "." : "");
}

static void diagnose_runtimes(ompdr_t *report)
{
    const char *names = "";
    if (report->now.runtimes.count < 2)
        return;
    EACH (runtime, report->now.runtimes)
        names = TEXT("%s%s%s (%s)", names, *names ? ", " : "", runtime->kind, runtime->path);
    add_finding(report, "multiple_runtimes", EXACT, (thread_list){0})->message =
        TEXT("This process has %zu OpenMP runtimes: %s. Each has its own threads, locks and thread "
             "numbers, and knows nothing of the others. Link everything against one.",
             report->now.runtimes.count, names);
}

void diagnose(ompdr_t *report)
{
    if (report->now.diagnosed)
        return;
    report->now.diagnosed = true;
    ompdr_capture(report);
    diagnose_crash(report);
    diagnose_deadlocks(report);
    /* A crash stops the other threads wherever they happen to be. */
    bool crashed =
        report->now.findings.count && strcmp(report->now.findings.items[0]->kind, "crash") == 0;
    EACH (region, report->now.regions)
        if (!diagnose_lost_team(report, region) && !crashed) {
            diagnose_barrier(report, region);
            diagnose_events(report, region);
        }
    if (!crashed && report->now.findings.count == 0)
        diagnose_contention(report);
    diagnose_runtimes(report);
}
