/* Which of the signals that a process has had was its first failure. Handlers of Fortran, MPI and
 * Python print a backtrace and raise the signal again, so the last signal says little. */
#include "base/signals.h"
#include "report/capture/crash.h"

#include <signal.h>

size_t skip_system_frames(const struct thread *thread, size_t first)
{
    while (first < thread->frames.count && thread->frames.items[first].place->owner == SYSTEM_CODE)
        first++;
    return first;
}

const struct frame *find_system_frame(const struct thread *thread, size_t first,
                                      const char *const *symbols)
{
    const struct frame *found = NULL;
    for (size_t i = first; i < thread->frames.count; i++) {
        const struct frame *frame = &thread->frames.items[i];
        if (i > first && frame->interrupted)
            break;
        /* In a static link, routines such as abort pass for the program's own. */
        if (matches_any(frame->place->symbol, symbols))
            found = frame;
        else if (frame->place->owner != SYSTEM_CODE)
            break;
    }
    return found;
}

static bool is_aborting(const struct fault *fault)
{
    static const char *const routines[] = {"abort", "__GI_abort", NULL};
    return find_system_frame(fault->thread, fault->frame, routines);
}

static bool is_failure(const struct fault *fault)
{
    return fault->origin != FROM_ELSEWHERE && is_failure_signal(fault->signal);
}

/* What a thread's stack shows of the handlers that it is in. */
struct handlers {
    struct fault failure; /* the outermost; its thread is null if there is none */
    bool has_outside_signal;
};

static struct handlers read_handlers(struct capture *capture, struct thread *thread)
{
    struct handlers handlers = {0};
    for (size_t i = 1; i < thread->frames.count; i++) {
        struct fault fault = {.thread = thread, .frame = i};
        if (!thread->frames.items[i].interrupted || !read_handled_signal(capture, &fault))
            continue;
        if (!fault.signal && fault.origin == FROM_ITSELF)
            fault.signal = is_aborting(&fault) ? SIGABRT : 0;
        if (is_failure(&fault))
            handlers.failure = fault;
        handlers.has_outside_signal |= fault.origin == FROM_ELSEWHERE;
    }
    return handlers;
}

/* A handler that had a stack of its own has left no frame that can be found. But a thread that runs
 * is hardly sent such a signal by its own process in any other way. */
static bool is_fault_raised_again(const struct fault *fault)
{
    return fault->signal != SIGABRT && !fault->thread->is_asleep;
}

/* The signal at which the process has ended or stopped. */
static struct fault read_last_signal(struct capture *capture, struct thread *thread)
{
    const ompdr_stop_t *stop = &capture->stop.given;
    struct fault last = {.thread = thread, .signal = stop->signal};
    last.registers = current_registers(capture, thread);
    interpret_siginfo(capture, &last, stop->signal_code, stop->signal_detail);
    if (last.origin != FROM_SIBLING && last.origin != FROM_ITSELF)
        return last;
    struct fault earlier = last;
    if (read_returned_signal(capture, &earlier)) {
        earlier.signal = earlier.signal ? earlier.signal : last.signal;
        earlier.handling = HANDLER_ENDED_IT;
        return earlier;
    }
    if (last.origin == FROM_SIBLING && is_fault_raised_again(&last))
        last.handling = HANDLER_ENDED_IT;
    return last;
}

/* A debugger's breakpoints, steps and starts come as SIGTRAP too. */
static bool is_debuggers(struct capture *capture, const struct fault *last)
{
    bool has_sender = capture->stop.given.signal_detail != 0;
    if (last->signal != SIGTRAP || (last->origin == FROM_ITSELF && has_sender))
        return false;
    return capture->stop.given.signal_code == TRAP_TRACE || !is_at_trap(capture, last);
}

static bool is_exiting(const struct thread *thread)
{
    static const char *const routines[] = {"_exit", "_Exit", "__GI__exit", NULL};
    return find_system_frame(thread, 0, routines);
}

/* A signal that is sent to the whole process may go to any thread. */
static void find_sender(struct capture *capture, struct fault *fault)
{
    EACH (thread, capture->snapshot->threads) {
        struct fault sender = {.thread = thread, .signal = fault->signal};
        interpret_siginfo(capture, &sender, SI_TKILL, (uint64_t)capture->stop.given.pid);
        if (sender.origin == FROM_ITSELF) {
            *fault = sender;
            return;
        }
    }
}

/* Of several threads in crash handlers, the one that has ended the process is taken. */
static struct fault find_handled_failure(struct capture *capture, const struct fault *last)
{
    struct fault found = {0};
    EACH (thread, capture->snapshot->threads) {
        struct fault failure = read_handlers(capture, thread).failure;
        if (!failure.thread)
            continue;
        bool has_ended = is_exiting(thread) || (thread == last->thread && is_failure(last));
        failure.handling = has_ended ? HANDLER_ENDED_IT : HANDLER_IS_RUNNING;
        if (has_ended || !found.thread)
            found = failure;
    }
    return found;
}

bool find_first_fault(struct capture *capture, struct fault *fault)
{
    const ompdr_stop_t *stop = &capture->stop.given;
    struct signal_event *signal = &capture->snapshot->signal;
    struct thread *thread = thread_by_lwp(capture->snapshot, stop->signalled_lwp);
    struct fault last = {0};
    *signal = (struct signal_event){.number = stop->signal, .thread = thread};
    if (stop->signal && thread && thread->frames.count)
        last = read_last_signal(capture, thread);
    if (is_debuggers(capture, &last)) {
        *signal = (struct signal_event){0};
        last = (struct fault){0};
    }
    struct fault handled = find_handled_failure(capture, &last);
    /* Such a handler has only passed on a signal that says to end a program that hangs. */
    if (last.origin == FROM_ITSELF && handled.thread != thread &&
        read_handlers(capture, thread).has_outside_signal && !libc_last_words(capture, &last))
        last.origin = FROM_ELSEWHERE;
    signal->is_from_outside = last.origin == FROM_ELSEWHERE;
    if (last.origin == FROM_SIBLING && last.handling == NOT_HANDLED)
        find_sender(capture, &last);

    /* A second thread that fails while the first prints its backtrace ends the process. */
    if (handled.thread && is_failure(&last))
        handled.handling = handled.thread == last.thread ? HANDLER_ENDED_IT : HANDLER_CUT_SHORT;
    *fault = handled.thread ? handled : last;
    return is_failure(fault);
}
