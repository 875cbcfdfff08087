/* The LWPs of the threads that a finding speaks of, by which a debugger or `top` finds them. */
#include "report/render/phrases.h"

enum { MAX_RUNS = 16 };

static void mark_with_owners(bool *is_named, thread_list threads)
{
    EACH (thread, threads) {
        is_named[thread->index] = true;
        if (thread->wait.owner)
            is_named[thread->wait.owner->index] = true;
    }
}

static thread_list named_threads(struct output *output, const struct finding *finding)
{
    bool *is_named = NEW(ARENA_OF(output), bool, output->snapshot->threads.count);
    thread_list named = {0};
    mark_with_owners(is_named, finding->threads);
    mark_with_owners(is_named, finding->waiters);
    if (finding->pool)
        mark_with_owners(is_named, finding->pool->threads);
    EACH (thread, output->snapshot->threads)
        if (is_named[thread->index])
            PUSH(ARENA_OF(output), named, thread);
    return named;
}

/* How many threads from `first` on have numbers and LWPs that both count up. */
static size_t run_length(thread_list threads, size_t first)
{
    const struct thread *start = threads.items[first];
    size_t length = 1;
    while (first + length < threads.count &&
           threads.items[first + length]->number - (int64_t)length == start->number &&
           threads.items[first + length]->lwp - (int64_t)length == start->lwp)
        length++;
    return length;
}

const char *lwps_text(struct output *output, const struct finding *finding)
{
    thread_list threads = named_threads(output, finding);
    const char *text = "LWPs:";
    if (!threads.count || finding->kind == FINDING_STOPPED)
        return NULL;
    for (size_t first = 0, runs = 0; first < threads.count; runs++) {
        const char *comma = runs ? "," : "";
        if (runs == MAX_RUNS && !output->all)
            return TEXT(output, "%s, and %zu more in the list of threads", text,
                        threads.count - first);
        size_t length = run_length(threads, first);
        const struct thread *start = threads.items[first], *end = threads.items[first + length - 1];
        if (length == 1)
            text = TEXT(output, "%s%s thread %d = %d", text, comma, start->number, start->lwp);
        else
            text = TEXT(output, "%s%s threads %d-%d = %d-%d", text, comma, start->number,
                        end->number, start->lwp, end->lwp);
        first += length;
    }
    return text;
}
