/* The message of a crash: what has happened and where, why, and what to do. */
#include "report/render/phrases.h"

#include "base/signals.h"

#include <inttypes.h>
#include <string.h>

enum { KIB = 1 << 10, MIB = 1 << 20, NULL_REACH = 64 << 10 };

static const char *size_text(struct output *output, size_t bytes)
{
    if (bytes < MIB)
        return TEXT(output, "%zu KiB", (bytes + KIB / 2) / KIB);
    size_t tenths = (bytes + MIB / 20) / (MIB / 10);
    if (tenths % 10 == 0 || tenths >= 1000)
        return TEXT(output, "%zu MiB", (bytes + MIB / 2) / MIB);
    return TEXT(output, "%zu.%zu MiB", tenths / 10, tenths % 10);
}

/* A power of two with room to spare, in MiB. A recursion does not show how deep it would go. */
static size_t advised_stack_size(const struct crash *crash)
{
    size_t wanted = crash->overflow.wanted / MIB + 1, had = crash->stack_size / MIB;
    size_t least = wanted + wanted / 8, advised = 8;
    if (!crash->overflow.wanted)
        return 256;
    /* A thread that has only just crossed the end would have gone further. */
    if (crash->overflow.depth || wanted <= had + 1)
        least = 8 * wanted;
    while (advised < least)
        advised *= 2;
    return advised;
}

static const char *overflow_remedy(struct output *output, const struct crash *crash)
{
    size_t advised = advised_stack_size(crash);
    const struct member *member = crash->overflow.thread ? crash->overflow.thread->member : NULL;
    switch (crash->overflow.owner) {
    case WORKER_STACK:
        if (crash->overflow.exceeds_main_stack)
            return TEXT(output,
                        "Set OMP_STACKSIZE=%zuM (and `ulimit -s %zu`, if the main thread runs the "
                        "same code)",
                        advised, advised * KIB);
        return TEXT(output, "Set OMP_STACKSIZE=%zuM", advised);
    case MAIN_STACK:
        if (member && member->region->active_level > 0)
            return TEXT(output,
                        "Run `ulimit -s %zu` first (and set OMP_STACKSIZE=%zuM, if the workers run "
                        "the same code)",
                        advised * KIB, advised);
        return TEXT(output, "OMP_STACKSIZE is for workers only. Run `ulimit -s %zu` first",
                    advised * KIB);
    case CREATED_STACK:
        return TEXT(output, "The program has created this thread. Give it a stack of %zu MiB",
                    advised);
    default:
        return TEXT(output, "If it is a worker's, set OMP_STACKSIZE=%zuM", advised);
    }
}

static const char *overflow_text(struct output *output, const struct crash *crash)
{
    static const char *const stacks[] = {[UNKNOWN_STACK] = "its stack",
                                         [MAIN_STACK] = "the main stack",
                                         [WORKER_STACK] = "a worker's stack",
                                         [CREATED_STACK] = "its stack"};
    const struct overflow *overflow = &crash->overflow;
    const char *text = "It";
    if (overflow->thread && overflow->thread != crash->thread)
        text = TEXT(output, "Thread %d, which is%s and may have overwritten its memory,",
                    overflow->thread->number, where_text(output, overflow->thread));
    text = TEXT(output, "%s has overflowed %s", text, stacks[overflow->owner]);
    if (crash->stack_size)
        text = TEXT(output, "%s of %s", text, size_text(output, crash->stack_size));
    if (overflow->depth)
        text = TEXT(output, "%s, %zu calls deep: check that the recursion ends", text,
                    overflow->depth);
    else if (overflow->wanted > crash->stack_size + crash->stack_size / 16)
        text = TEXT(output, "%s, and needs at least %s", text, size_text(output, overflow->wanted));
    return TEXT(output,
                "%s. %s, or keep less on the stack, which has local arrays, private copies and "
                "array reductions.",
                text, overflow_remedy(output, crash));
}

static bool is_in_construct(const struct thread *thread)
{
    return thread->task && thread->task->kind != TASK_INITIAL;
}

static const char *exception_text(struct output *output, const struct crash *crash)
{
    const struct exception *exception = &crash->exception;
    const char *text = "An exception";
    if (exception->type)
        text = TEXT(output, "%s of type %s", text, exception->type);
    if (crash->message)
        text = TEXT(output, "%s (\"%s\")", text, crash->message);
    if (exception->thrower.is_known)
        text = TEXT(output, "%s, thrown%s%s,", text, whereabouts_text(output, &exception->thrower),
                    certainty_mark(exception->thrower_certainty));
    if (!is_in_construct(crash->thread))
        return TEXT(output, "%s was not caught.", text);
    const char *noun = crash->thread->task->kind == TASK_EXPLICIT ? "task" : "region";
    return TEXT(output,
                "%s was not caught in the %s. No exception can leave a %s, even if there is a "
                "`try` around it: catch it inside, and pass it on in a std::exception_ptr.",
                text, noun, noun);
}

static const char *no_more_threads_text(struct output *output, const struct crash *crash)
{
    const char *team = crash->team_size ? TEXT(output, "%d threads", crash->team_size) : "threads";
    if (crash->stack_size)
        team = TEXT(output, "%s with stacks of %s", team, size_text(output, crash->stack_size));
    return TEXT(output,
                "The team's %s could not be made; the process has %zu. Ask for fewer threads or a "
                "smaller OMP_STACKSIZE, or raise the limits on memory and processes (`ulimit -v`, "
                "`ulimit -u`, a container's pids.max).",
                team, output->snapshot->threads.count);
}

static const char *const explanations[CRASH_KIND_COUNT] = {
    [CRASH_RUNTIME_GAVE_UP] =
        "The OpenMP runtime gave up. Unless its message says otherwise, the usual causes are a "
        "lack of memory, memory that the program has overwritten, a fork, or a second runtime.",
    [CRASH_RUNTIME_FAULT] =
        "The usual causes are a lock that is not initialized or was destroyed, a bad argument, and "
        "memory that the program has overwritten. A bug of the runtime is rarer.",
    [CRASH_UNLOADED_CODE] =
        "Its code is no longer there, as after dlclose of a library whose function is still in "
        "use. Keep the library loaded (RTLD_NODELETE).",
    [CRASH_UNLOADED_POOL] =
        "The library that started this thread was unloaded under it: a pool's thread has outlived "
        "its runtime, as after dlclose of the last library that uses OpenMP. Keep it loaded "
        "(RTLD_NODELETE, or link the program with -fopenmp), or call "
        "omp_pause_resource_all(omp_pause_hard) before dlclose.",
    [CRASH_BAD_JUMP] = "It has jumped to where there is no code, through a bad function pointer or "
                       "an overwritten return address.",
    [CRASH_INTEGER_DIVISION] = "It has divided an integer by zero, or the lowest integer by -1.",
    [CRASH_FLOATING_POINT] =
        "A floating-point operation has failed, and the program has asked for a trap on that.",
    [CRASH_TRAP] =
        "It has reached a trap, such as __builtin_trap(), a breakpoint in the source, or "
        "a check that the compiler has added.",
    [CRASH_ILLEGAL_INSTRUCTION] = "The processor does not know the instruction. The code may have "
                                  "been built for another one, as with -march=native.",
    [CRASH_ASSERTION] = "An assertion has failed.",
    [CRASH_ALLOCATOR] =
        "The allocator has found its heap damaged. The cause comes earlier, and may be in another "
        "thread: a block that was freed twice or overrun, or a race on a shared container.",
    [CRASH_TERMINATE] = "It has called std::terminate, and no exception was found.",
};

/* Null if there is nothing to add to the signal. */
static const char *cause_text(struct output *output, const struct crash *crash)
{
    if (crash->kind == CRASH_STACK_OVERFLOW)
        return overflow_text(output, crash);
    if (crash->kind == CRASH_EXCEPTION)
        return exception_text(output, crash);
    if (crash->kind == CRASH_NO_MORE_THREADS)
        return no_more_threads_text(output, crash);
    if (crash->kind == CRASH_BAD_ACCESS && crash->has_address && crash->address < NULL_REACH)
        return "That is a null pointer, or close to one.";
    return explanations[crash->kind];
}

/* Null where the code that has failed is not the one to look at. */
static const char *whose_code_text(struct output *output, const struct crash *crash)
{
    if (crash->is_in_program == CANNOT_TELL || crash->kind == CRASH_STACK_OVERFLOW ||
        crash->kind == CRASH_EXCEPTION || crash->kind == CRASH_RUNTIME_GAVE_UP ||
        crash->kind == CRASH_NO_MORE_THREADS || crash->kind == CRASH_ALLOCATOR)
        return NULL;
    const char *code = "the program's own code";
    if (crash->kind == CRASH_RUNTIME_FAULT || (crash->is_in_program == NO && !crash->library))
        code = "the OpenMP runtime's own code";
    else if (crash->library)
        code = TEXT(output, "the library %s", crash->library);
    bool is_deliberate = crash->kind >= CRASH_ASSERTION;
    if (is_deliberate)
        return TEXT(output, "The call came from %s.", code);
    if (crash->system_library)
        return TEXT(output, "The fault is in %s, called from %s.", crash->system_library, code);
    return TEXT(output, "The fault is in %s.", code);
}

static const char *handler_text(struct output *output, const struct crash *crash)
{
    if (crash->handling == HANDLER_IS_RUNNING)
        return TEXT(output, "Its signal handler has not returned, and is %s.",
                    activity_text(output, crash->thread));
    if (crash->handling == HANDLER_CUT_SHORT)
        return "Another thread then ended the process, while this one was in its signal handler.";
    return crash->handling == HANDLER_ENDED_IT ? "A signal handler then ended the process." : NULL;
}

static const char *event_text(struct output *output, const struct crash *crash)
{
    if (!crash->signal)
        return "was ended by the OpenMP runtime";
    const char *name = signal_name(crash->signal);
    if (!crash->has_address && crash->overflow.thread == crash->thread)
        return TEXT(output, "got SIG%s with its stack pointer at address 0x%" PRIx64, name,
                    crash->overflow.stack_pointer);
    if (!crash->has_address)
        return TEXT(output, "got SIG%s", name);
    return TEXT(output, "got SIG%s on address 0x%" PRIx64, name, crash->address);
}

/* An exception has the place of its throw, and code that is gone has only its address. */
static bool has_place(const struct crash *crash)
{
    const char *function = crash->where.function;
    bool is_address = function && strncmp(function, "0x", 2) == 0;
    return crash->kind != CRASH_EXCEPTION && !(is_address && crash->has_address);
}

static bool ends_sentence(const char *text)
{
    const char *stop = strrchr(text, '.');
    return stop && !stop[1];
}

static const char *add_sentence(struct output *output, const char *text, const char *sentence)
{
    return sentence ? TEXT(output, "%s %s", text, sentence) : text;
}

const char *crash_message(struct output *output, const struct finding *finding)
{
    const struct crash *crash = &output->snapshot->crash;
    const struct thread *thread = crash->thread;
    (void)finding;
    const char *where = has_place(crash) ? whereabouts_text(output, &crash->where) : "";
    const char *inside =
        is_in_construct(thread) ? TEXT(output, ", in the %s", task_text(output, thread->task)) : "";
    const char *text = TEXT(output, "Crash: thread %d %s%s%s.", thread->number,
                            event_text(output, crash), where, inside);
    if (crash->message && crash->kind != CRASH_EXCEPTION)
        text = TEXT(output, "%s The message was \"%s\"%s", text, crash->message,
                    ends_sentence(crash->message) ? "" : ".");
    text = add_sentence(output, text, whose_code_text(output, crash));
    text = add_sentence(output, text, cause_text(output, crash));
    return add_sentence(output, text, handler_text(output, crash));
}
