/* The signal that ended or stopped the process. */
#include "report/capture/capture.h"

#include <signal.h>

enum { BELOW_STACK_POINTER = 4096, UNKNOWN_FRAME = 64 << 10 };

/* A thread's own frames never fault, unless they have outgrown its stack. */
static bool is_in_own_frames(const struct thread *thread, uint64_t address)
{
    size_t count = thread->frames.count;
    if (!count)
        return false;
    uint64_t low = thread->frames.items[0].sp;
    uint64_t high = count > 1 ? thread->frames.items[count - 1].sp : low + UNKNOWN_FRAME;
    return low > BELOW_STACK_POINTER && address >= low - BELOW_STACK_POINTER && address < high;
}

/* The sender's pid is as the process's own namespace has it, and 0 if it is outside that. */
static bool is_from_outside(struct capture *capture)
{
    const ompdr_stop_t *stop = &capture->stop.given;
    int sender = (int)stop->signal_detail;
    if (stop->signal_code > 0)
        return false;
    if (stop->signal_code == SI_USER && !sender)
        return stop->signal_detail >> 32 || capture->stop.namespace == OTHER_NAMESPACE;
    return sender != stop->pid && !thread_by_own_lwp(capture, sender);
}

void read_signal(struct capture *capture)
{
    const ompdr_stop_t *stop = &capture->stop.given;
    struct signal_event *signal = &capture->snapshot->signal;
    if (!stop->signal)
        return;
    signal->number = stop->signal;
    signal->thread = thread_by_lwp(capture->snapshot, stop->signalled_lwp);
    signal->is_from_outside = is_from_outside(capture);
    signal->has_address = (stop->signal == SIGSEGV || stop->signal == SIGBUS) &&
                          stop->signal_code > 0 && stop->signal_code != SI_KERNEL;
    signal->address = signal->has_address ? stop->signal_detail : 0;
    signal->overflowed_stack = stop->signal == SIGSEGV && signal->has_address && signal->thread &&
                               is_in_own_frames(signal->thread, signal->address);
}
