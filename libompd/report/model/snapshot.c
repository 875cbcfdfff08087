#include "report/model/snapshot.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

enum { MAX_PROBLEMS = 20 };

const char *const certainty_names[] = {[INFERRED] = "inferred", [EXACT] = "exact"};

const char *const state_names[] = {
    [STATE_WORKING] = "working",   [STATE_RUNTIME] = "runtime",   [STATE_IDLE] = "idle",
    [STATE_BARRIER] = "barrier",   [STATE_TASKWAIT] = "taskwait", [STATE_TASKGROUP] = "taskgroup",
    [STATE_CRITICAL] = "critical", [STATE_LOCK] = "lock",         [STATE_ATOMIC] = "atomic",
    [STATE_ORDERED] = "ordered",
};

const char *const status_names[] = {
    [STATUS_RUNNING] = "running",   [STATUS_SUSPENDED] = "suspended",
    [STATUS_QUEUED] = "queued",     [STATUS_BLOCKED] = "blocked",
    [STATUS_DETACHED] = "detached", [STATUS_COMPLETED] = "completed",
};

const char *const wait_kind_names[] = {
    [WAIT_BARRIER] = "barrier",
    [WAIT_CHILDREN] = "taskwait",
    [WAIT_TASKGROUP] = "taskgroup",
    [WAIT_DEPENDENCE] = "dependence",
    [WAIT_LOCK] = "lock",
    [WAIT_NEST_LOCK] = "nest_lock",
    [WAIT_CRITICAL] = "critical",
    [WAIT_ATOMIC] = "atomic",
    [WAIT_ORDERED] = "ordered",
    [WAIT_MUTEX] = "mutex",
    [WAIT_RWLOCK] = "rwlock",
    [WAIT_STREAM_LOCK] = "stream_lock",
    [WAIT_LIBC_LOCK] = "libc_lock",
    [WAIT_GIL] = "gil",
    [WAIT_JOIN] = "join",
    [WAIT_ONCE] = "once",
    [WAIT_CONDITION] = "condition",
    [WAIT_SEMAPHORE] = "semaphore",
    [WAIT_PTHREAD_BARRIER] = "pthread_barrier",
    [WAIT_FUTEX] = "futex",
    [WAIT_SLEEP] = "sleep",
    [WAIT_IO] = "io",
    [WAIT_POLL] = "poll",
    [WAIT_CHILD] = "child",
    [WAIT_SIGNAL] = "signal",
    [WAIT_MPI] = "mpi",
    [WAIT_SPIN] = "spin",
    [WAIT_LOOP_BUFFER] = "loop_buffer",
};

const char *const finding_kind_names[] = {
    [FINDING_OTHER] = "unknown",
    [FINDING_CRASH] = "crash",
    [FINDING_DEADLOCK] = "deadlock",
    [FINDING_LOST_TEAM] = "lost_team",
    [FINDING_BARRIER_MISMATCH] = "barrier_mismatch",
    [FINDING_SHORT_TEAM] = "short_team",
    [FINDING_STALL] = "stall",
    [FINDING_OVERSUBSCRIPTION] = "oversubscription",
    [FINDING_STOPPED] = "stopped",
    [FINDING_STRAGGLER] = "straggler",
    [FINDING_UNFULFILLED_EVENT] = "unfulfilled_event",
    [FINDING_CONTENTION] = "contention",
    [FINDING_MULTIPLE_RUNTIMES] = "multiple_runtimes",
};

const char *const progress_names[] = {
    [MOVING] = "moving", [BLOCKED] = "blocked", [SPINNING] = "spinning", [STOPPED] = "stopped"};

const char *base_name(const char *path)
{
    const char *slash = path ? strrchr(path, '/') : NULL;
    return slash ? slash + 1 : path;
}

const char *address_name(struct arena *arena, const struct module *module, uint64_t address)
{
    if (module && module->name)
        return arena_printf(arena, "%s+0x%" PRIx64, module->name, offset_in(module, address));
    return arena_printf(arena, "0x%" PRIx64, address);
}

void snapshot_add_thread(struct snapshot *snapshot, struct thread *thread, int lwp)
{
    thread->lwp = lwp;
    thread->index = snapshot->threads.count;
    thread->runtime = -1;
    PUSH(&snapshot->arena, snapshot->threads, thread);
    *table_at(&snapshot->arena, &snapshot->threads_by_lwp, (uint64_t)lwp) = thread;
}

void snapshot_add_problem(struct snapshot *snapshot, const char *format, ...)
{
    char text[8192];
    if (snapshot->problems.count > MAX_PROBLEMS)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    const char *printable = arena_text(&snapshot->arena, text);
    EACH (problem, snapshot->problems)
        if (strcmp(problem, printable) == 0)
            return;
    PUSH(&snapshot->arena, snapshot->problems,
         snapshot->problems.count < MAX_PROBLEMS ? printable : "and more");
}

struct finding *snapshot_add_finding(struct snapshot *snapshot, enum finding_kind kind,
                                     enum certainty certainty)
{
    struct finding *finding = NEW(&snapshot->arena, struct finding, 1);
    *finding = (struct finding){
        .kind = kind, .certainty = certainty, .order = (int)snapshot->findings.count};
    PUSH(&snapshot->arena, snapshot->findings, finding);
    return finding;
}

bool *mark_causes(struct snapshot *snapshot)
{
    bool *is_cause = NEW(&snapshot->arena, bool, snapshot->threads.count);
    EACH (finding, snapshot->findings)
        EACH (thread, finding->threads)
            is_cause[thread->index] = true;
    return is_cause;
}

void snapshot_clear(struct snapshot *snapshot)
{
    arena_clear(&snapshot->arena);
    *snapshot = (struct snapshot){.process.rank = -1};
}

const char *finding_kind_name(const struct finding *finding)
{
    return finding->saved_kind ? finding->saved_kind : finding_kind_names[finding->kind];
}

bool is_fatal(const struct finding *finding)
{
    return is_proven_at_once(finding) || finding->kind == FINDING_BARRIER_MISMATCH ||
           finding->nothing_goes_on;
}

bool is_proven_at_once(const struct finding *finding)
{
    return finding->kind >= FINDING_CRASH && finding->kind <= FINDING_LOST_TEAM &&
           !finding->may_recover;
}

bool has_unreadable_runtime(const struct snapshot *snapshot)
{
    EACH (runtime, snapshot->runtimes)
        if (runtime->status == RUNTIME_UNREADABLE)
            return true;
    return false;
}
