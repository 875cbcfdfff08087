/* The messages of a stall, and of settings that bite. */
#include "report/render/phrases.h"

const char *observed_time_text(struct output *output)
{
    return TEXT(output, "%.2f s", (double)output->snapshot->observation.microseconds / 1e6);
}

static bool any_never_ends(thread_list threads)
{
    EACH (thread, threads)
        if (thread->wait.never_ends)
            return true;
    return false;
}

static size_t count_queued_tasks(const struct snapshot *snapshot)
{
    size_t count = 0;
    EACH (region, snapshot->regions)
        count += region->task_counts[STATUS_QUEUED];
    return count;
}

static const char *stall_advice(struct output *output, const struct finding *finding)
{
    size_t queued = count_queued_tasks(output->snapshot);
    if (any_never_ends(finding->threads))
        return " The loop's code tests nothing in memory. If its source tests a shared variable, "
               "the "
               "compiler has moved that load out of the loop: read it with `omp atomic read`.";
    if (!finding->blames_runtime)
        return "";
    return TEXT(
        output,
        " Every thread is inside the runtime%s, and none waits for the program's code, so the "
        "runtime itself is the suspect. Try another version of it, or its default settings.",
        queued ? TEXT(output, ", though %zu task%s could run", queued, plural(queued)) : "");
}

const char *stall_message(struct output *output, const struct finding *finding)
{
    const char *lasting = output->snapshot->observation.looks > 1
                              ? TEXT(output, "nothing has moved in %s", observed_time_text(output))
                              : "no thread can be seen to go on";
    const char *others = finding->waiters.count ? TEXT(output, " Meanwhile %s.",
                                                       activities_text(output, finding->waiters))
                                                : "";
    return TEXT(output, "Stall: %s, and no cycle is proven: %s.%s%s", lasting,
                activities_text(output, finding->threads), others, stall_advice(output, finding));
}

static const char *limit_text(struct output *output, const struct team_request *request)
{
    switch (request->limit) {
    case MAX_ACTIVE_LEVELS:
        return TEXT(
            output,
            "It is nested, and max-active-levels-var is %d. Raise OMP_MAX_ACTIVE_LEVELS, or ask "
            "for one thread inside a region.",
            request->limit_value);
    case THREAD_LIMIT:
        return TEXT(output,
                    "thread-limit-var is %d. Raise OMP_THREAD_LIMIT, or ask for fewer threads.",
                    request->limit_value);
    case DYNAMIC_TEAMS:
        return "dyn-var lets the runtime give fewer. Set OMP_DYNAMIC=false.";
    default:
        return "No ICV explains that; the runtime may have had a limit of its own.";
    }
}

const char *short_team_message(struct output *output, const struct finding *finding)
{
    const struct region *region = finding->region;
    const char *asked = region->request.threads ? TEXT(output, "asked for %d threads and got %d",
                                                       region->request.threads, region->size)
                                                : TEXT(output, "could get only %d thread%s",
                                                       region->size, plural((size_t)region->size));
    return TEXT(output, "Short team: the %s %s, and %s, perhaps for threads that never came. %s",
                region_text(output, region), asked, activities_text(output, finding->threads),
                limit_text(output, &region->request));
}

const char *oversubscription_message(struct output *output, const struct finding *finding)
{
    const struct cpu_pool *pool = finding->pool;
    double available = pool->available / 1000.0;
    int fitting = pool->available < 1000 ? 1 : pool->available / 1000;
    int lost =
        pool->wanted > pool->used ? (int)(100.0 * (pool->wanted - pool->used) / pool->wanted) : 0;
    return TEXT(
        output,
        "Oversubscription: %zu thread%s (%s) want to run, and their %s allows %g CPU%s. They lose "
        "%d%% of their time in waiting for one. Set OMP_NUM_THREADS=%d, or give the process more "
        "CPUs (%s). Until then, OMP_WAIT_POLICY=passive lessens the loss.",
        pool->threads.count, plural(pool->threads.count), threads_text(output, pool->threads),
        pool->is_quota ? "cgroup quota" : "affinity", available, pool->available == 1000 ? "" : "s",
        lost, fitting,
        pool->is_quota ? "the container's CPU limit"
                       : "taskset, OMP_PLACES, srun --cpus-per-task, mpirun --bind-to");
}
