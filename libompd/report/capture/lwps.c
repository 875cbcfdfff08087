/* In a PID namespace a thread has two ids: the host's, which reports show, and its own, which is
 * the one in the process's memory. */
#include "report/capture/capture.h"

void ask_thread_facts(struct capture *capture, struct thread *thread)
{
    ompdr_thread_facts_t *facts = &captured_thread(thread)->facts;
    *facts = (ompdr_thread_facts_t){0};
    if (capture->host.describe_thread)
        capture->host.describe_thread(capture->host.data, thread->lwp, facts);
}

/* 0 if nothing tells. */
static int ask_own_lwp(struct capture *capture, struct thread *thread)
{
    const ompdr_thread_facts_t *facts = &captured_thread(thread)->facts;
    int lwp;
    ask_thread_facts(capture, thread);
    if (facts->own_lwp)
        return facts->own_lwp;
    if (facts->thread_pointer && has_extension(capture) &&
        capture->library.ompdx_get_lwp(capture->space, facts->thread_pointer, &lwp) == ompd_rc_ok)
        return lwp;
    return 0;
}

/* A debugger is slow to tell of each thread, and one is enough to show that there is no need. */
static void find_namespace(struct capture *capture)
{
    struct stop *stop = &capture->stop;
    read_runtimes(capture);
    stop->namespace = SAME_NAMESPACE;
    EACH (thread, capture->snapshot->threads) {
        int lwp = ask_own_lwp(capture, thread);
        bool host_is_silent = !lwp && !captured_thread(thread)->facts.thread_pointer;
        if (stop->namespace == SAME_NAMESPACE && (lwp == thread->lwp || host_is_silent))
            return;
        if (!lwp)
            continue;
        stop->namespace = OTHER_NAMESPACE;
        captured_thread(thread)->own_lwp = lwp;
        *table_at(ARENA(capture), &stop->threads_by_own_lwp, (uint64_t)lwp) = thread;
    }
}

static bool is_in_other_namespace(struct capture *capture)
{
    if (capture->stop.namespace == NAMESPACE_UNKNOWN)
        find_namespace(capture);
    return capture->stop.namespace == OTHER_NAMESPACE;
}

int own_lwp(struct capture *capture, struct thread *thread)
{
    return is_in_other_namespace(capture) ? captured_thread(thread)->own_lwp : thread->lwp;
}

struct thread *thread_by_own_lwp(struct capture *capture, int lwp)
{
    if (is_in_other_namespace(capture))
        return table_get(&capture->stop.threads_by_own_lwp, (uint64_t)lwp);
    return thread_by_lwp(capture->snapshot, lwp);
}

/* The thread pointer is at one end of the control block. */
struct thread *thread_around(struct capture *capture, uint64_t address)
{
    enum { ALIGNMENT = 16, LARGEST_BLOCK = 2560 };
    int64_t step = capture->code.cpu->thread_pointer_follows ? ALIGNMENT : -ALIGNMENT;
    uint64_t pointer = address - address % ALIGNMENT;
    int lwp;
    for (int tries = 0; has_extension(capture) && tries < LARGEST_BLOCK / ALIGNMENT; tries++) {
        if (capture->library.ompdx_get_lwp(capture->space, pointer, &lwp) == ompd_rc_ok &&
            thread_by_own_lwp(capture, lwp))
            return thread_by_own_lwp(capture, lwp);
        pointer += (uint64_t)step;
    }
    return NULL;
}
