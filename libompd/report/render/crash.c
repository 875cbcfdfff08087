/* The message of a crash. */
#include "report/render/phrases.h"

#include "base/signals.h"

#include <inttypes.h>
#include <string.h>

static const char *overflow_advice(const struct snapshot *snapshot, const struct thread *thread)
{
    if (!snapshot->signal.overflowed_stack)
        return "";
    if (is_worker(thread))
        return " It has overflowed a worker's stack. Raise OMP_STACKSIZE (for example "
               "OMP_STACKSIZE=256M), or keep less on the stack.";
    if (thread->lwp == snapshot->process.pid)
        return " It has overflowed the main stack. Raise `ulimit -s`; OMP_STACKSIZE is for workers "
               "only.";
    return " It has overflowed its stack, whose size was set when the program created the thread.";
}

const char *crash_message(struct output *output, const struct finding *finding)
{
    const struct signal_event *signal = &output->snapshot->signal;
    const struct thread *thread = finding->threads.items[0];
    const char *address =
        signal->has_address ? TEXT(output, " on address 0x%" PRIx64, signal->address) : "";
    const char *inside = thread->task && thread->task->kind != TASK_INITIAL
                             ? TEXT(output, ", in the %s", task_text(output, thread->task))
                             : "";
    return TEXT(output, "Crash: thread %d got SIG%s%s%s%s.%s", thread->number,
                signal_name(signal->number), address, where_text(output, thread), inside,
                overflow_advice(output->snapshot, thread));
}
