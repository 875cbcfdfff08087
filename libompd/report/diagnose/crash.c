#include "report/diagnose/diagnose.h"

#include <signal.h>

static bool is_fault(int signal)
{
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE || signal == SIGILL ||
           signal == SIGABRT || signal == SIGSYS;
}

bool diagnose_crash(struct diagnosis *diagnosis)
{
    const struct signal_event *signal = &diagnosis->snapshot->signal;
    /* A signal from outside is how one takes a core of a program that hangs. */
    if (!is_fault(signal->number) || signal->is_from_outside || !signal->thread)
        return false;
    struct finding *finding = snapshot_add_finding(diagnosis->snapshot, FINDING_CRASH,
                                                   signal->overflowed_stack ? INFERRED : EXACT);
    PUSH(diagnosis->arena, finding->threads, signal->thread);
    return true;
}
