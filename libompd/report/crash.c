/* The signal that ended or stopped the process. */
#include "report/phrases.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>

enum { BELOW_STACK_POINTER = 4096, UNKNOWN_FRAME = 64 << 10 };

static bool has_fault_address(const ompdr_stop_t *stop)
{
    return (stop->signal == SIGSEGV || stop->signal == SIGBUS) && stop->signal_code > 0 &&
           stop->signal_code != SI_KERNEL;
}

static struct thread *crashed_thread(const ompdr_t *report)
{
    const ompdr_stop_t *stop = &report->now.stop;
    int signal = stop->signal;
    bool is_fault = signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE || signal == SIGILL ||
                    signal == SIGABRT || signal == SIGSYS;
    /* A signal from outside is how one takes a core of a program that hangs. */
    int sender = stop->signal_code <= 0 ? (int)stop->signal_detail : 0;
    return is_fault && (!sender || sender == stop->pid) ? thread_by_lwp(report, stop->signalled_lwp)
                                                        : NULL;
}

/* A thread's own frames never fault, unless they have outgrown its stack. */
void examine_crash(ompdr_t *report)
{
    const ompdr_stop_t *stop = &report->now.stop;
    const struct thread *thread = crashed_thread(report);
    if (!thread || stop->signal != SIGSEGV || !has_fault_address(stop) || !thread->stack->count)
        return;
    const struct stack *stack = thread->stack;
    uint64_t low = stack->frames[0].sp,
             high = stack->count > 1 ? stack->frames[stack->count - 1].sp : low + UNKNOWN_FRAME;
    report->now.stack_overflow = low > BELOW_STACK_POINTER &&
                                 stop->signal_detail >= low - BELOW_STACK_POINTER &&
                                 stop->signal_detail < high;
}

static const char *overflow_advice(const ompdr_t *report, const struct thread *thread)
{
    const struct view *view = thread->view;
    if (view && view->seats.count && view->seats.items[view->seats.count - 1]->region->level > 0)
        return " It has overflowed a worker's stack. Raise OMP_STACKSIZE (for example "
               "OMP_STACKSIZE=256M), or keep less on the stack.";
    return thread->lwp == report->now.stop.pid ? " It has overflowed the main stack. Raise `ulimit "
                                                 "-s`; OMP_STACKSIZE is for workers only."
                                               : " It has overflowed its stack, whose size was set "
                                                 "when the program created the thread.";
}

void diagnose_crash(ompdr_t *report)
{
    const ompdr_stop_t *stop = &report->now.stop;
    struct thread *thread = crashed_thread(report);
    struct arena *arena = ARENA(report);
    thread_list threads = {0};
    if (!thread)
        return;
    PUSH(arena, threads, thread);
    const struct task *task = thread->view ? thread->view->task : NULL;
    const char *address = has_fault_address(stop)
                              ? arena_printf(arena, " on address 0x%" PRIx64, stop->signal_detail)
                              : "";
    const char *inside = task && task->kind != ompdx_task_initial
                             ? arena_printf(arena, ", in the %s", task_text(report, task))
                             : "";
    add_finding(report, "crash", report->now.stack_overflow ? INFERRED : EXACT, threads)->message =
        arena_printf(arena, "Crash: thread %d got SIG%s%s%s%s.%s", thread->number,
                     sigabbrev_np(stop->signal), address, where_text(report, thread), inside,
                     report->now.stack_overflow ? overflow_advice(report, thread) : "");
}
