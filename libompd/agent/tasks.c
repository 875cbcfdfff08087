/* Explicit tasks. A task has no room for a word of ours, so each function gets a stub, which
 * passes its own number to ompdx_agent_run_task. */
#include "agent/agent.h"

#include <stdlib.h>

#if defined(__x86_64__)
#define STUB "endbr64\n mov $.Lnumber, %edx\n jmp ompdx_agent_run_task\n"
#elif defined(__aarch64__)
#define STUB "hint 34\n mov w2, #.Lnumber\n b ompdx_agent_run_task\n"
#endif

_Static_assert(AGENT_STUBS == 4096 && AGENT_STUB_SIZE == 16, "the assembler has its own copies");
__asm__(".pushsection .text\n .balign 16\n .hidden task_stubs\n .globl task_stubs\n task_stubs:\n "
        ".cfi_startproc\n"
        ".set .Lnumber, 0\n .rept 4096\n" STUB
        ".balign 16\n .set .Lnumber, .Lnumber + 1\n .endr\n .cfi_endproc\n .popsection\n");

extern const char task_stubs[] __attribute__((visibility("hidden")));

static _Atomic word functions[AGENT_STUBS];
static struct stub {
    const struct runtime *_Atomic runtime;
    bool gets_task; /* as its second argument */
} stubs[AGENT_STUBS];

void describe_stubs(struct agent_registry *registry)
{
    registry->stubs = (uintptr_t)task_stubs;
    registry->functions = (uintptr_t)functions;
}

/* When the stubs run out, a task runs as it is, without events. */
static word stub_for(word function, const struct runtime *runtime, bool gets_task)
{
    enum { MAX_PROBES = 64 };
    if (function - (word)task_stubs < (word)AGENT_STUBS * AGENT_STUB_SIZE)
        return function;
    for (word probe = 0, hash = function * 0x9e3779b97f4a7c15U >> 40; probe < MAX_PROBES; probe++) {
        word index = (hash + probe) % AGENT_STUBS,
             taken = atomic_load_explicit(&functions[index], memory_order_relaxed);
        if (!taken && atomic_compare_exchange_strong(&functions[index], &taken, function))
            taken = function;
        if (taken != function)
            continue;
        if (stubs[index].runtime != runtime) {
            stubs[index].gets_task = gets_task;
            stubs[index].runtime = runtime;
        }
        return (word)task_stubs + index * AGENT_STUB_SIZE;
    }
    return function;
}

/* Exported so that a report can tell its frame by name. */
EXPORTED word ompdx_agent_run_task(word first, word second, unsigned index)
{
    const struct runtime *runtime = stubs[index].runtime;
    word task = stubs[index].gets_task ? second
                : runtime->task_offset
                    ? *(const word *)((char *)__builtin_thread_pointer() + runtime->task_offset)
                    : 0;
    struct agent_scope scope = {.kind = AGENT_TASK,
                                .runtime = runtime->start,
                                .function = functions[index],
                                .task = task,
                                .exit_frame = FRAME};
    push_scope(&scope);
    ompd_bp_task_begin();
    word result = ((word(*)(word, word))scope.function)(first, second);
    ompd_bp_task_end();
    pop_scope(&scope);
    return result;
}

#define OWN(name)
#define FORK(name)
#define WAIT(name, state)
#define TASK(name, state)                                                                          \
    EXPORTED word name(WORDS)                                                                      \
    {                                                                                              \
        const struct binding *binding = bind(ENTRY_##name, (const void *)a);                       \
        struct agent_scope *scope = enter_runtime(FRAME, ompt_state_##state, 0);                   \
        word result =                                                                              \
            ((long_entry)binding->function)(stub_for(a, binding->runtime, false), b, LATER_WORDS); \
        leave_runtime(scope);                                                                      \
        return result;                                                                             \
    }
#include "agent/entries.def"

EXPORTED word __kmpc_omp_task_alloc(word location, word gtid, word flags, word size,
                                    word shared_size, word function)
{
    const struct binding *binding = bind(ENTRY___kmpc_omp_task_alloc, (const void *)function);
    if (!runtime_holds(binding->runtime, (const void *)function))
        function = stub_for(function, binding->runtime, true);
    return ((short_entry)binding->function)(location, gtid, flags, size, shared_size, function);
}

EXPORTED void __kmpc_omp_task_begin_if0(word location, word gtid, word task)
{
    const struct binding *binding = bind(ENTRY___kmpc_omp_task_begin_if0, CALLER);
    ((void (*)(word, word, word))binding->function)(location, gtid, task);
    if (current_scope()->enter_frame || runtime_holds(binding->runtime, CALLER))
        return;
    push_bracket(
        (struct agent_scope){.kind = AGENT_TASK, .runtime = binding->runtime->start, .task = task});
    ompd_bp_task_begin();
}

EXPORTED void __kmpc_omp_task_complete_if0(word location, word gtid, word task)
{
    const struct binding *binding = bind(ENTRY___kmpc_omp_task_complete_if0, CALLER);
    struct agent_scope *scope = current_bracket(AGENT_TASK);
    if (scope && scope->task == task) {
        ompd_bp_task_end();
        pop_scope(scope);
        free(scope);
    }
    ((void (*)(word, word, word))binding->function)(location, gtid, task);
}
