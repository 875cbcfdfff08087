/* What parallel regions and leagues of teams have in common. */
#ifndef AGENT_FORKS_H
#define AGENT_FORKS_H

#include "agent/agent.h"

#include <sched.h>
#include <stdarg.h>

typedef int invoke_function(word function, int gtid, int thread_num, int count, word arguments,
                            uint64_t *exit_frame);
typedef void microtask(const int *gtid, const int *thread_num, struct agent_fork *fork);

/* A region exists only once its members run, so they wait for its event. In the end they sleep,
 * since yielding would never let a primary thread of lower priority run. */
static inline void await_begin(const struct agent_fork *fork)
{
    enum { SPINS = 256, YIELDS = 1024 };
    for (unsigned spins = 0; !atomic_load_explicit(&fork->has_begun, memory_order_acquire); spins++)
        if (spins > SPINS + YIELDS)
            nap();
        else if (spins > SPINS)
            sched_yield();
}

/* libomp's own routine spreads the arguments, and stores its frame, which is the one that calls
 * the program. */
static inline void invoke(const struct agent_fork *fork, int gtid, int thread_num,
                          uint64_t *exit_frame)
{
    ((invoke_function *)fork->runtime->invoke_microtask)(
        fork->function, gtid, thread_num, fork->argument_count, fork->data, exit_frame);
}

/* A call of libomp's that takes a function, and then any number of arguments for it. */
enum { LOCATION, COUNT, FUNCTION, FIRST_ARGUMENT };

#define COLLECT_WORDS(words, location, count, function) \
    word words[REGISTER_WORDS + (count)];               \
    words[LOCATION] = location;                         \
    words[COUNT] = (word)(count);                       \
    words[FUNCTION] = function;                         \
    va_list list;                                       \
    va_start(list, function);                           \
    for (int i = 0; i < (count); i++)                   \
        words[FIRST_ARGUMENT + i] = va_arg(list, word); \
    va_end(list)

static inline bool can_invoke(struct agent_binding binding)
{
    return binding.runtime && binding.runtime->invoke_microtask;
}

static inline void fork_through(struct agent_binding binding, word location, microtask *runner,
                                struct agent_fork *fork)
{
    ((void (*)(word, int, microtask *, ...))binding.function)(location, 1, runner, fork);
}

#endif
