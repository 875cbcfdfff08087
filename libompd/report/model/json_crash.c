/* The keys of the signal, of the crash, and of a finding's cause. */
#include "report/model/json.h"

static void signal_keys(struct fields fields, void *structure)
{
    struct signal_event *signal = structure;
    tie_thread(fields, "lwp", &signal->thread);
    tie_flag(fields, "from_outside", &signal->is_from_outside);
}

static void overflow_keys(struct fields fields, void *structure)
{
    static const char *const owners[] = {
        [MAIN_STACK] = "main", [WORKER_STACK] = "worker", [CREATED_STACK] = "created"};
    struct overflow *overflow = structure;
    tie_thread(fields, "lwp", &overflow->thread);
    TIE_NAME(fields, "stack", overflow->owner, owners);
    tie_address(fields, "stack_pointer", &overflow->stack_pointer);
    tie_flag(optional(fields), "exceeds_main_stack", &overflow->exceeds_main_stack);
    tie_count(optional(fields), "wanted", &overflow->wanted);
    tie_count(optional(fields), "depth", &overflow->depth);
}

static void exception_keys(struct fields fields, void *structure)
{
    struct exception *exception = structure;
    tie_text(fields, "type", &exception->type);
    tie_whereabouts(fields, "thrower", &exception->thrower);
    TIE_NAME(fields, "thrower_certainty", exception->thrower_certainty, certainty_names);
}

static void crash_keys(struct fields fields, void *structure)
{
    static const char *const kinds[CRASH_KIND_COUNT] = {
        [CRASH_STACK_OVERFLOW] = "stack_overflow",
        [CRASH_EXCEPTION] = "exception",
        [CRASH_RUNTIME_GAVE_UP] = "runtime_gave_up",
        [CRASH_NO_MORE_THREADS] = "no_more_threads",
        [CRASH_RUNTIME_FAULT] = "runtime_fault",
        [CRASH_UNLOADED_CODE] = "unloaded_code",
        [CRASH_UNLOADED_POOL] = "unloaded_pool",
        [CRASH_BAD_ACCESS] = "bad_access",
        [CRASH_BAD_JUMP] = "bad_jump",
        [CRASH_INTEGER_DIVISION] = "integer_division",
        [CRASH_FLOATING_POINT] = "floating_point",
        [CRASH_TRAP] = "trap",
        [CRASH_ILLEGAL_INSTRUCTION] = "illegal_instruction",
        [CRASH_ASSERTION] = "assertion",
        [CRASH_ALLOCATOR] = "allocator",
        [CRASH_TERMINATE] = "terminate",
        [CRASH_ABORT] = "abort"};
    static const char *const handlings[] = {[HANDLER_ENDED_IT] = "ended",
                                            [HANDLER_CUT_SHORT] = "cut_short",
                                            [HANDLER_IS_RUNNING] = "running"};
    struct crash *crash = structure;
    tie_thread(fields, "lwp", &crash->thread);
    TIE_NAME(fields, "kind", crash->kind, kinds);
    TIE_NAME(fields, "certainty", crash->certainty, certainty_names);
    tie_number(fields, "signal", &crash->signal, 0);
    TIE_NAME(fields, "handler", crash->handling, handlings);
    tie_whereabouts(fields, "where", &crash->where);
    tie_answer(fields, "in_program", &crash->is_in_program);
    fields = optional(fields);
    tie_flag(fields, "has_address", &crash->has_address);
    tie_address(fields, "address", &crash->address);
    tie_text(fields, "library", &crash->library);
    tie_text(fields, "system_library", &crash->system_library);
    tie_text(fields, "message", &crash->message);
    tie_count(fields, "stack_size", &crash->stack_size);
    tie_number(fields, "team_size", &crash->team_size, 0);
    tie_object(fields, "overflow", crash->overflow.thread, overflow_keys, &crash->overflow);
    tie_object(fields, "exception", crash->kind == CRASH_EXCEPTION, exception_keys,
               &crash->exception);
}

void tie_crash(struct fields fields, struct snapshot *snapshot)
{
    tie_object(fields, "signal_details", snapshot->signal.number, signal_keys, &snapshot->signal);
    tie_object(fields, "crash", snapshot->crash.thread, crash_keys, &snapshot->crash);
}

void tie_cause(struct fields fields, enum cause *cause)
{
    static const char *const names[CAUSE_COUNT] = {[CAUSE_STACK_OVERFLOW] = "stack_overflow",
                                                   [CAUSE_EXCEPTION] = "exception",
                                                   [CAUSE_RUNTIME_ERROR] = "runtime_error",
                                                   [CAUSE_UNLOADED_CODE] = "unloaded_code",
                                                   [CAUSE_MEMORY] = "memory",
                                                   [CAUSE_ARITHMETIC] = "arithmetic",
                                                   [CAUSE_TRAP] = "trap",
                                                   [CAUSE_ABORT] = "abort"};
    TIE_NAME(fields, "cause", *cause, names);
}
