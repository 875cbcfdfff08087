/* Parallel regions. Each member's code is called through a function of the agent. */
#include "agent/agent.h"

#include <sched.h>
#include <stdarg.h>
#include <stdlib.h>

/* On the stack of the thread that forks. */
struct region {
    word reductions; /* GOMP_parallel_reductions finds these through its data */
    word function, data;
    int argument_count;
    const struct runtime *runtime;
    struct agent_scope *forker;
    const struct thread *primary;
    int level;
    atomic_bool has_begun;
};

typedef int (*invoke_function)(word function, int gtid, int thread_num, int count, word arguments,
                               void **exit_frame);

static void announce(enum agent_event event)
{
    this_thread.shared.event = (int32_t)event;
    publish();
    (event == AGENT_PARALLEL_BEGIN ? ompd_bp_parallel_begin : ompd_bp_parallel_end)();
    this_thread.shared.event = AGENT_NO_EVENT;
}

static void prepare_fork(struct region *region)
{
    if (!this_thread.has_begun)
        begin_thread();
    region->primary = &this_thread;
    region->level = region->forker->forked_level = region->runtime->get_level() + 1;
    region->forker->forked_runtime = region->runtime->start;
    publish();
    region->forker->forked_function = region->function;
}

static void finish_fork(struct agent_scope *forker)
{
    forker->state = ompt_state_overhead;
    forker->forked_function = 0;
    this_thread.shared.ended_size = forker->forked_size;
    announce(AGENT_PARALLEL_END);
    leave_runtime(forker);
}

/* The region exists only once its members run, so they wait here for its event. */
__attribute__((noinline)) static void begin_member(struct region *region, struct agent_scope *scope,
                                                   uintptr_t frame)
{
    enum { SPINS = 256 };
    *scope = (struct agent_scope){.kind = AGENT_REGION,
                                  .runtime = region->runtime->start,
                                  .function = region->function,
                                  .level = region->level,
                                  .exit_frame = frame};
    if (region->primary == &this_thread) {
        region->forker->forked_size = region->runtime->get_num_threads();
        announce(AGENT_PARALLEL_BEGIN);
        atomic_store_explicit(&region->has_begun, true, memory_order_release);
    }
    for (unsigned spins = 0; !atomic_load_explicit(&region->has_begun, memory_order_acquire);
         spins++)
        if (spins > SPINS)
            sched_yield();
    push_scope(scope);
    ompd_bp_task_begin();
}

__attribute__((noinline)) static void end_member(struct agent_scope *scope)
{
    ompd_bp_task_end();
    (scope->outer ? (struct agent_scope *)scope->outer : &this_thread.shared.base)->state =
        ompt_state_wait_barrier_implicit_parallel;
    publish();
    pop_scope(scope);
}

/* Exported so that a report can tell its frame by name. */
EXPORTED void ompdx_agent_run_region(struct region *region)
{
    struct agent_scope scope;
    begin_member(region, &scope, FRAME);
    ((void (*)(word))region->function)(region->data);
    end_member(&scope);
}

static void run_microtask(const int *gtid, const int *thread_num, struct region *region)
{
    struct agent_scope scope;
    void *exit_frame;
    begin_member(region, &scope, FRAME);
    ((invoke_function)region->runtime->invoke_microtask)(
        region->function, *gtid, *thread_num, region->argument_count, region->data, &exit_frame);
    end_member(&scope);
}

static inline __attribute__((always_inline)) word fork_region(enum entry entry, WORDS)
{
    const struct binding *binding = bind(entry, (const void *)a);
    struct region region = {.function = a,
                            .data = b,
                            .runtime = binding->runtime,
                            .forker = enter_runtime(FRAME, ompt_state_overhead, 0)};
    if (!region.forker)
        return ((long_entry)binding->function)(a, b, LATER_WORDS);
    region.reductions = entry == ENTRY_GOMP_parallel_reductions ? *(const word *)b : 0;
    prepare_fork(&region);
    word result =
        ((long_entry)binding->function)((word)ompdx_agent_run_region, (word)&region, LATER_WORDS);
    finish_fork(region.forker);
    return result;
}

#define OWN(name)
#define TASK(name, state)
#define WAIT(name, state)
#define FORK(name)                                           \
    EXPORTED word name(WORDS)                                \
    {                                                        \
        return fork_region(ENTRY_##name, a, b, LATER_WORDS); \
    }
#include "agent/entries.def"

/* The arguments cannot be passed on as they are, so the region always goes through the agent. */
EXPORTED void __kmpc_fork_call(word location, int count, word function, ...)
{
    const struct binding *binding = bind(ENTRY___kmpc_fork_call, (const void *)function);
    void (*fork_call)(word, int, word, ...) = (void (*)(word, int, word, ...))binding->function;
    /* The runtime's own region for its hidden helpers. */
    if (count == 0 && runtime_holds(binding->runtime, (const void *)function)) {
        fork_call(location, 0, function);
        return;
    }
    word arguments[count + 1];
    va_list list;
    va_start(list, function);
    for (int i = 0; i < count; i++)
        arguments[i] = va_arg(list, word);
    va_end(list);
    struct agent_scope unrecorded, *forker = enter_runtime(FRAME, ompt_state_overhead, 0);
    struct region region = {.function = function,
                            .data = (word)arguments,
                            .argument_count = count,
                            .runtime = binding->runtime,
                            .forker = forker ? forker : &unrecorded};
    prepare_fork(&region);
    fork_call(location, 1, (word)run_microtask, &region);
    finish_fork(region.forker);
}

EXPORTED void __kmpc_serialized_parallel(word location, word gtid)
{
    const struct binding *binding = bind(ENTRY___kmpc_serialized_parallel, CALLER);
    bool is_programs = !current_scope()->enter_frame && !runtime_holds(binding->runtime, CALLER);
    if (is_programs && !this_thread.has_begun)
        begin_thread();
    ((void (*)(word, word))binding->function)(location, gtid);
    if (!is_programs)
        return;
    announce(AGENT_PARALLEL_BEGIN);
    push_bracket((struct agent_scope){.kind = AGENT_REGION,
                                      .runtime = binding->runtime->start,
                                      .level = binding->runtime->get_level()});
    ompd_bp_task_begin();
}

EXPORTED void __kmpc_end_serialized_parallel(word location, word gtid)
{
    const struct binding *binding = bind(ENTRY___kmpc_end_serialized_parallel, CALLER);
    struct agent_scope *scope = current_bracket(AGENT_REGION);
    if (scope) {
        ompd_bp_task_end();
        pop_scope(scope);
        free(scope);
    }
    ((void (*)(word, word))binding->function)(location, gtid);
    if (scope) {
        this_thread.shared.ended_size = 1;
        announce(AGENT_PARALLEL_END);
    }
}
