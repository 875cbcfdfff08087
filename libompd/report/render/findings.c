/* The message of each kind of finding. */
#include "report/render/phrases.h"

static bool has_unowned_lock(thread_list threads)
{
    EACH (thread, threads) {
        /* An iteration of a doacross loop has no owner. */
        bool is_doacross = thread->wait.kind == WAIT_ORDERED && thread->wait.name;
        if (is_openmp_lock_wait(thread->wait.kind) && !thread->wait.owner && !is_doacross)
            return true;
    }
    return false;
}

static const char *agent_advice(const struct output *output)
{
    return output->snapshot->process.has_agent ? ""
                                               : " To learn the owner, run again with "
                                                 "libompd-agent.so in LD_PRELOAD (in GDB: `ompd "
                                                 "agent on`).";
}

static const char *deadlock_message(struct output *output, const struct finding *finding)
{
    const char *waits = activities_text(output, finding->threads);
    if (!has_unowned_lock(finding->threads))
        return TEXT(output, "Deadlock: %s.", waits);
    return TEXT(output,
                "Deadlock: %s. The runtime records no owner, but no thread that could be the owner "
                "can go on.%s",
                waits, agent_advice(output));
}

static const char *lost_team_message(struct output *output, const struct finding *finding)
{
    int lost = 0;
    EACH_MEMBER (member, finding->region)
        lost += member->lost;
    return TEXT(
        output,
        "Lost team: the %s has %d threads, of which %d no longer exist; %s. A child of fork() "
        "inherits the runtime's pool but none of its threads. Use no OpenMP before the fork, "
        "call omp_pause_resource_all(omp_pause_hard) before it, or exec in the child (in "
        "Python: the \"spawn\" start method).",
        region_text(output, finding->region), finding->region->size, lost,
        activities_text(output, finding->threads));
}

static const char *mismatch_message(struct output *output, const struct finding *finding)
{
    return TEXT(
        output,
        "Different barriers in the %s: %s. Every thread of a team must meet the same barriers "
        "and worksharing constructs, in the same order.",
        region_text(output, finding->region), activities_text(output, finding->waiters));
}

static const char *straggler_message(struct output *output, const struct finding *finding)
{
    const char *region =
        finding->scope ? scope_text(output, finding->scope) : region_text(output, finding->region);
    return TEXT(output, "Straggler in the %s: %s. Meanwhile %s.", region,
                activities_text(output, finding->threads),
                activities_text(output, finding->waiters));
}

static const char *event_message(struct output *output, const struct finding *finding)
{
    size_t count = finding->region->task_counts[STATUS_DETACHED];
    return TEXT(output,
                "The whole team waits, and %zu detached task%s, such as the %s, still need%s "
                "omp_fulfill_event.",
                count, plural(count), task_text(output, finding->task), count == 1 ? "s" : "");
}

static const char *contention_message(struct output *output, const struct finding *finding)
{
    const char *text = TEXT(output, "Contention: %s.", activities_text(output, finding->waiters));
    if (finding->threads.count)
        text = TEXT(output, "%s Meanwhile %s.", text, activities_text(output, finding->threads));
    if (has_unowned_lock(finding->waiters))
        text =
            TEXT(output,
                 "%s The runtime records no owner. A thread that could be the owner can still go "
                 "on, so a cycle is neither proven nor ruled out.%s",
                 text, agent_advice(output));
    return text;
}

static const char *stopped_message(struct output *output, const struct finding *finding)
{
    (void)finding;
    return TEXT(output,
                "Stopped: a signal such as SIGSTOP has stopped this process. `kill -CONT %d` lets "
                "it go on.",
                output->snapshot->process.pid);
}

static const char *runtimes_message(struct output *output, const struct finding *finding)
{
    const char *names = "";
    (void)finding;
    EACH (runtime, output->snapshot->runtimes)
        names =
            TEXT(output, "%s%s%s (%s)", names, *names ? ", " : "", runtime->kind, runtime->path);
    return TEXT(
        output,
        "This process has %zu OpenMP runtimes: %s. Each has its own threads, locks and thread "
        "numbers, and knows nothing of the others. Link everything against one.",
        output->snapshot->runtimes.count, names);
}

static bool tells_iterations(const struct finding *finding)
{
    return finding->kind == FINDING_CRASH || finding->kind == FINDING_DEADLOCK ||
           finding->kind == FINDING_STALL || finding->kind == FINDING_STRAGGLER;
}

const char *finding_message(struct output *output, const struct finding *finding)
{
    static const char *(*const messages[FINDING_KIND_COUNT])(struct output *,
                                                             const struct finding *) = {
        [FINDING_CRASH] = crash_message,
        [FINDING_DEADLOCK] = deadlock_message,
        [FINDING_LOST_TEAM] = lost_team_message,
        [FINDING_BARRIER_MISMATCH] = mismatch_message,
        [FINDING_STOPPED] = stopped_message,
        [FINDING_SHORT_TEAM] = short_team_message,
        [FINDING_STALL] = stall_message,
        [FINDING_OVERSUBSCRIPTION] = oversubscription_message,
        [FINDING_STRAGGLER] = straggler_message,
        [FINDING_UNFULFILLED_EVENT] = event_message,
        [FINDING_CONTENTION] = contention_message,
        [FINDING_MULTIPLE_RUNTIMES] = runtimes_message,
    };
    if (finding->saved_message)
        return finding->saved_message;
    return TEXT(output, "%s%s", messages[finding->kind](output, finding),
                tells_iterations(finding) ? iterations_text(output, finding->threads) : "");
}
