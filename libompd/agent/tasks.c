/* Explicit tasks. A task has no room for a word of ours, so each function gets a stub, which
 * passes its own number to ompdx_agent_run_task. */
#include "agent/agent.h"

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
static struct task_stub {
    const struct agent_runtime *_Atomic runtime;
    bool gets_task; /* as its second argument */
} stubs[AGENT_STUBS];

void describe_stubs(struct agent_registry *registry)
{
    registry->stubs = (uintptr_t)task_stubs;
    registry->functions = (uintptr_t)functions;
}

/* When the stubs run out, a task runs as it is, without events. */
static word stub_for(word function, const struct agent_runtime *runtime, bool gets_task)
{
    enum { MAX_PROBES = 64 };
    if (!runtime || function - (word)task_stubs < (word)AGENT_STUBS * AGENT_STUB_SIZE)
        return function;
    for (word probe = 0, hash = function * 0x9e3779b97f4a7c15U >> 40; probe < MAX_PROBES; probe++) {
        word index = (hash + probe) % AGENT_STUBS,
             taken = atomic_load_explicit(&functions[index], memory_order_relaxed);
        if (!taken && atomic_compare_exchange_strong(&functions[index], &taken, function))
            taken = function;
        if (taken != function)
            continue;
        if (stubs[index].runtime != runtime || stubs[index].gets_task != gets_task) {
            stubs[index].gets_task = gets_task;
            stubs[index].runtime = runtime;
        }
        return (word)task_stubs + index * AGENT_STUB_SIZE;
    }
    return function;
}

/* The start of libomp's kmp_task_t. Clang cuts an untied task into parts at its scheduling points.
 * Each part but the last numbers the next one, queues the task again and returns. */
struct libomp_task {
    word shareds, routine;
    int32_t part_id;
};

static word running_task(const struct task_stub *stub, word second_argument)
{
    if (stub->gets_task)
        return second_argument;
    uintptr_t offset = stub->runtime->task_offset;
    return offset ? *(const word *)((char *)__builtin_thread_pointer() + offset) : 0;
}

/* A debugger gets the frames of GCC's tasks and of Clang's if(0) tasks from libomp, which does not
 * know that the agent stands in between. The exit frame is the first word of its record. */
static void correct_exit_frame(const struct agent_runtime *runtime, uintptr_t exit_frame)
{
    uintptr_t *frames = NULL;
    if (runtime->get_task_info && runtime->get_task_info(0, NULL, NULL, &frames, NULL, NULL))
        frames[0] = exit_frame;
}

static void end_task(struct scope_slot *slot)
{
    if (!slot->continues_later)
        ompd_bp_task_end();
    pop_scope(slot);
}

/* Exported so that a report can tell its frame by name. */
EXPORTED word ompdx_agent_run_task(word first, word second, unsigned index)
{
    const struct task_stub *stub = &stubs[index];
    word function = functions[index];
    struct scope_slot *slot =
        push_scope(OPENED_BY_AGENT, (struct agent_scope){.kind = AGENT_TASK,
                                                         .runtime = stub->runtime->start,
                                                         .function = function,
                                                         .task = running_task(stub, second),
                                                         .exit_frame = FRAME});
    if (!stub->gets_task)
        correct_exit_frame(stub->runtime, FRAME);
    bool resumes = stub->gets_task && ((const struct libomp_task *)second)->part_id != 0;
    if (slot && !resumes)
        ompd_bp_task_begin();
    word result = ((word(*)(word, word))function)(first, second);
    if (slot)
        end_task(slot);
    return result;
}

#define WRAP_TASK(name, state)                                              \
    EXPORTED word name(WORDS)                                               \
    {                                                                       \
        struct agent_binding binding = bind_entry(ENTRY_##name, a);         \
        struct agent_scope *scope = enter_runtime(FRAME, state, 0);         \
        word stub = stub_for(a, binding.runtime, false);                    \
        word result = ((long_entry)binding.function)(stub, b, LATER_WORDS); \
        leave_runtime(scope);                                               \
        return result;                                                      \
    }
#include "agent/each_wrapper.h"

EXPORTED word __kmpc_omp_task_alloc(word location, word gtid, word flags, word size,
                                    word shared_size, word function)
{
    struct agent_binding binding = bind_entry(ENTRY___kmpc_omp_task_alloc, function);
    if (function && binding.runtime && !runtime_holds(binding.runtime, function))
        function = stub_for(function, binding.runtime, true);
    return ((short_entry)binding.function)(location, gtid, flags, size, shared_size, function);
}

EXPORTED word __kmpc_omp_task(word location, word gtid, word task)
{
    struct agent_binding binding = bind_entry(ENTRY___kmpc_omp_task, CALLER);
    struct scope_slot *slot = current_slot();
    if (slot && slot->scope.task == task)
        slot->continues_later = true;
    return ((word(*)(word, word, word))binding.function)(location, gtid, task);
}

EXPORTED void __kmpc_omp_task_begin_if0(word location, word gtid, word task)
{
    struct agent_binding binding = bind_entry(ENTRY___kmpc_omp_task_begin_if0, CALLER);
    ((void (*)(word, word, word))binding.function)(location, gtid, task);
    if (!is_programs_call(binding, CALLER))
        return;
    uintptr_t callers_frame = *(const uintptr_t *)FRAME;
    correct_exit_frame(binding.runtime, callers_frame);
    const struct agent_scope scope = {
        .kind = AGENT_TASK, .runtime = binding.runtime->start, .task = task};
    if (push_scope(OPENED_BY_TASK_BEGIN, scope))
        ompd_bp_task_begin();
}

EXPORTED void __kmpc_omp_task_complete_if0(word location, word gtid, word task)
{
    struct agent_binding binding = bind_entry(ENTRY___kmpc_omp_task_complete_if0, CALLER);
    struct scope_slot *slot = slot_opened_by(OPENED_BY_TASK_BEGIN);
    if (slot && slot->scope.task == task)
        end_task(slot);
    ((void (*)(word, word, word))binding.function)(location, gtid, task);
}
