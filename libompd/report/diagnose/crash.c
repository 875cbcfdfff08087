#include "report/diagnose/diagnose.h"

static const enum cause causes[CRASH_KIND_COUNT] = {[CRASH_STACK_OVERFLOW] = CAUSE_STACK_OVERFLOW,
                                                    [CRASH_EXCEPTION] = CAUSE_EXCEPTION,
                                                    [CRASH_RUNTIME_GAVE_UP] = CAUSE_RUNTIME_ERROR,
                                                    [CRASH_NO_MORE_THREADS] = CAUSE_RUNTIME_ERROR,
                                                    [CRASH_RUNTIME_FAULT] = CAUSE_RUNTIME_ERROR,
                                                    [CRASH_UNLOADED_CODE] = CAUSE_UNLOADED_CODE,
                                                    [CRASH_UNLOADED_POOL] = CAUSE_UNLOADED_CODE,
                                                    [CRASH_BAD_ACCESS] = CAUSE_MEMORY,
                                                    [CRASH_BAD_JUMP] = CAUSE_MEMORY,
                                                    [CRASH_INTEGER_DIVISION] = CAUSE_ARITHMETIC,
                                                    [CRASH_FLOATING_POINT] = CAUSE_ARITHMETIC,
                                                    [CRASH_TRAP] = CAUSE_TRAP,
                                                    [CRASH_ASSERTION] = CAUSE_ABORT,
                                                    [CRASH_ALLOCATOR] = CAUSE_ABORT,
                                                    [CRASH_TERMINATE] = CAUSE_ABORT,
                                                    [CRASH_ABORT] = CAUSE_ABORT};

/* Some programs fault on purpose, to page memory in or to collect garbage. Their handlers return.
 */
static bool is_stuck_in_handler(const struct thread *thread)
{
    return thread->wait.kind != WAIT_NONE && !is_passing(thread);
}

bool diagnose_crash(struct diagnosis *diagnosis)
{
    const struct crash *crash = &diagnosis->snapshot->crash;
    bool may_recover = crash->handling == HANDLER_IS_RUNNING;
    if (!crash->thread || (may_recover && !is_stuck_in_handler(crash->thread)))
        return false;
    struct finding *finding = snapshot_add_finding(diagnosis->snapshot, FINDING_CRASH,
                                                   may_recover ? INFERRED : crash->certainty);
    struct thread *overflowed = crash->overflow.thread;
    finding->cause = causes[crash->kind];
    finding->may_recover = may_recover;
    finding->nothing_goes_on = true;
    PUSH(diagnosis->arena, finding->threads, overflowed ? overflowed : crash->thread);
    if (overflowed && overflowed != crash->thread)
        PUSH(diagnosis->arena, finding->waiters, crash->thread);
    return true;
}
