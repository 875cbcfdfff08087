/* Parallel regions. Each member's code is called through a function of the agent. */
#include "agent/forks.h"

static void announce(enum agent_event event)
{
    this_thread.shared.event = (int32_t)event;
    publish();
    if (event == AGENT_PARALLEL_BEGIN)
        ompd_bp_parallel_begin();
    else
        ompd_bp_parallel_end();
    this_thread.shared.event = AGENT_NO_EVENT;
}

/* A scope forks one region at a time, so it has room for one description. */
static struct agent_fork *current_fork(void)
{
    return current_slot() ? &current_slot()->fork : &this_thread.base_fork;
}

/* Null if the region is to run unrecorded, as the runtime's own do. */
static struct agent_fork *begin_fork(struct agent_binding binding, uintptr_t frame, word function,
                                     word data)
{
    if (!is_programs_call(binding, function))
        return NULL;
    struct agent_scope *forker = enter_runtime(frame, ompt_state_overhead, 0);
    if (!this_thread.has_begun)
        begin_thread();
    struct agent_fork *fork = current_fork();
    *fork = (struct agent_fork){.function = function,
                                .data = data,
                                .runtime = binding.runtime,
                                .forker = forker,
                                .primary = &this_thread,
                                .level = binding.runtime->get_level() + 1};
    forker->forked_level = fork->level;
    forker->forked_runtime = binding.runtime->start;
    publish();
    forker->forked_function = function;
    return fork;
}

static void end_fork(struct agent_scope *forker)
{
    forker->state = ompt_state_overhead;
    forker->forked_function = 0;
    this_thread.shared.ended_size = forker->forked_size;
    announce(AGENT_PARALLEL_END);
    leave_runtime(forker);
}

__attribute__((noinline)) static struct scope_slot *
begin_member(struct agent_fork *fork, enum scope_opener opener, uintptr_t frame)
{
    if (fork->primary == &this_thread) {
        fork->forker->forked_size = fork->runtime->get_num_threads();
        announce(AGENT_PARALLEL_BEGIN);
        atomic_store_explicit(&fork->has_begun, true, memory_order_release);
    }
    await_begin(fork);
    struct scope_slot *slot =
        push_scope(opener, (struct agent_scope){.kind = AGENT_REGION,
                                                .runtime = fork->runtime->start,
                                                .function = fork->function,
                                                .level = fork->level,
                                                .exit_frame = frame});
    if (slot)
        ompd_bp_task_begin();
    return slot;
}

__attribute__((noinline)) static void end_member(struct scope_slot *slot)
{
    if (!slot)
        return;
    ompd_bp_task_end();
    struct agent_scope *outer = (struct agent_scope *)slot->scope.outer;
    (outer ? outer : &this_thread.shared.base)->state = ompt_state_wait_barrier_implicit_parallel;
    publish();
    pop_scope(slot);
}

/* Exported so that a report can tell its frame by name. */
EXPORTED void ompdx_agent_run_region(struct agent_fork *fork)
{
    struct scope_slot *slot = begin_member(fork, OPENED_BY_AGENT, FRAME);
    ((void (*)(word))fork->function)(fork->data);
    end_member(slot);
}

#define WRAP_FORK(name, state)                                                                     \
    EXPORTED word name(WORDS)                                                                      \
    {                                                                                              \
        struct agent_binding binding = bind_entry(ENTRY_##name, a);                                \
        struct agent_fork *fork = begin_fork(binding, FRAME, a, b);                                \
        if (!fork)                                                                                 \
            return ((long_entry)binding.function)(a, b, LATER_WORDS);                              \
        if (ENTRY_##name == ENTRY_GOMP_parallel_reductions)                                        \
            fork->reductions = *(const word *)b;                                                   \
        word result =                                                                              \
            ((long_entry)binding.function)((word)ompdx_agent_run_region, (word)fork, LATER_WORDS); \
        end_fork(fork->forker);                                                                    \
        return result;                                                                             \
    }

/* Code from GCC before 4.9 calls the region's function itself on the primary thread, and then
 * GOMP_parallel_end. Without a scope that call could not be matched, so the memory comes first. */
#define WRAP_START(name, state)                                                                \
    EXPORTED void name(WORDS)                                                                  \
    {                                                                                          \
        struct agent_binding binding = bind_entry(ENTRY_##name, a);                            \
        struct agent_fork *fork = has_free_slot() ? begin_fork(binding, FRAME, a, b) : NULL;   \
        if (!fork) {                                                                           \
            ((long_entry)binding.function)(a, b, LATER_WORDS);                                 \
            return;                                                                            \
        }                                                                                      \
        ((long_entry)binding.function)((word)ompdx_agent_run_region, (word)fork, LATER_WORDS); \
        begin_member(fork, OPENED_BY_PARALLEL_START, 0);                                       \
    }
#include "agent/each_wrapper.h"

EXPORTED void GOMP_parallel_end(void)
{
    struct scope_slot *slot = slot_opened_by(OPENED_BY_PARALLEL_START);
    struct agent_binding binding =
        bind_entry(ENTRY_GOMP_parallel_end, slot ? slot->scope.function : CALLER);
    if (!slot) {
        ((void (*)(void))binding.function)();
        return;
    }
    end_member(slot);
    struct agent_scope *forker = current_scope();
    forker->enter_frame = FRAME;
    ((void (*)(void))binding.function)();
    end_fork(forker);
}

static void run_microtask(const int *gtid, const int *thread_num, struct agent_fork *fork)
{
    struct scope_slot *slot = begin_member(fork, OPENED_BY_AGENT, FRAME);
    uint64_t unrecorded;
    uint64_t *exit_frame = slot ? &slot->scope.exit_frame : &unrecorded;
    invoke(fork, *gtid, *thread_num, exit_frame);
    *exit_frame = FRAME;
    end_member(slot);
}

EXPORTED void __kmpc_fork_call(word location, int count, word function, ...)
{
    struct agent_binding binding = bind_entry(ENTRY___kmpc_fork_call, function);
    COLLECT_WORDS(words, location, count, function);
    struct agent_fork *fork = NULL;
    if (can_invoke(binding))
        fork = begin_fork(binding, FRAME, function, (word)&words[FIRST_ARGUMENT]);
    if (!fork) {
        call_with_words(binding.function, words, FIRST_ARGUMENT + (size_t)count);
        return;
    }
    fork->argument_count = count;
    fork_through(binding, location, run_microtask, fork);
    end_fork(fork->forker);
}

/* The function gets the one argument, unless that is null. */
EXPORTED void __kmpc_fork_call_if(word location, word count, word function, word condition,
                                  word argument)
{
    struct agent_binding binding = bind_entry(ENTRY___kmpc_fork_call_if, function);
    void (*fork_call_if)(word, word, word, word, word) =
        (void (*)(word, word, word, word, word))binding.function;
    word arguments[REGISTER_WORDS] = {argument};
    struct agent_fork *fork = NULL;
    if (can_invoke(binding))
        fork = begin_fork(binding, FRAME, function, (word)arguments);
    if (!fork) {
        fork_call_if(location, count, function, condition, argument);
        return;
    }
    fork->argument_count = argument != 0;
    fork_call_if(location, 1, (word)run_microtask, condition, (word)fork);
    end_fork(fork->forker);
}

EXPORTED void __kmpc_serialized_parallel(word location, word gtid)
{
    struct agent_binding binding = bind_entry(ENTRY___kmpc_serialized_parallel, CALLER);
    bool is_recorded = is_programs_call(binding, CALLER) && has_free_slot();
    if (is_recorded && !this_thread.has_begun)
        begin_thread();
    ((void (*)(word, word))binding.function)(location, gtid);
    if (!is_recorded)
        return;
    announce(AGENT_PARALLEL_BEGIN);
    push_scope(OPENED_BY_SERIALIZED_PARALLEL,
               (struct agent_scope){.kind = AGENT_REGION,
                                    .runtime = binding.runtime->start,
                                    .level = binding.runtime->get_level()});
    ompd_bp_task_begin();
}

EXPORTED void __kmpc_end_serialized_parallel(word location, word gtid)
{
    struct agent_binding binding = bind_entry(ENTRY___kmpc_end_serialized_parallel, CALLER);
    struct scope_slot *slot = slot_opened_by(OPENED_BY_SERIALIZED_PARALLEL);
    if (slot) {
        ompd_bp_task_end();
        pop_scope(slot);
    }
    ((void (*)(word, word))binding.function)(location, gtid);
    if (slot) {
        this_thread.shared.ended_size = 1;
        announce(AGENT_PARALLEL_END);
    }
}
