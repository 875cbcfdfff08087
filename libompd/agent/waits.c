/* Barriers, taskwaits and the like: only their state is recorded. */
#include "agent/agent.h"

#include <stdarg.h>

/* A doacross wait has one argument for each dimension of its loop, and nothing in the call says
 * how many. So the agent passes on as many as the widest loop so far has had. */
static atomic_uint most_dimensions;

static void note_dimensions(unsigned count)
{
    for (unsigned most = most_dimensions; most < count; most = most_dimensions)
        atomic_compare_exchange_strong(&most_dimensions, &most, count);
}

#define WRAP_WAIT(name, state)                                           \
    EXPORTED word name(WORDS)                                            \
    {                                                                    \
        struct agent_binding binding = bind_entry(ENTRY_##name, CALLER); \
        struct agent_scope *scope = enter_runtime(FRAME, state, 0);      \
        word result = ((long_entry)binding.function)(a, b, LATER_WORDS); \
        leave_runtime(scope);                                            \
        return result;                                                   \
    }
#define WRAP_DIMENSIONS(name, state)                                                       \
    EXPORTED word name(WORDS)                                                              \
    {                                                                                      \
        note_dimensions((unsigned)a);                                                      \
        return ((long_entry)bind_entry(ENTRY_##name, CALLER).function)(a, b, LATER_WORDS); \
    }
#include "agent/each_wrapper.h"

#define WRAP_DOACROSS_WAIT(name)                                                      \
    EXPORTED void name(word first, ...)                                               \
    {                                                                                 \
        struct agent_binding binding = bind_entry(ENTRY_##name, CALLER);              \
        size_t count = most_dimensions + (size_t)REGISTER_WORDS;                      \
        word indices[count];                                                          \
        va_list list;                                                                 \
        va_start(list, first);                                                        \
        indices[0] = first;                                                           \
        for (size_t i = 1; i < count; i++)                                            \
            indices[i] = va_arg(list, word);                                          \
        va_end(list);                                                                 \
        struct agent_scope *scope = enter_runtime(FRAME, ompt_state_wait_ordered, 0); \
        call_with_words(binding.function, indices, count);                            \
        leave_runtime(scope);                                                         \
    }

WRAP_DOACROSS_WAIT(GOMP_doacross_wait)
WRAP_DOACROSS_WAIT(GOMP_doacross_ull_wait)
