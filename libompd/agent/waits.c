/* Barriers, taskwaits and the like: only their state is recorded. */
#include "agent/agent.h"

#define OWN(name)
#define FORK(name)
#define TASK(name, state)
#define WAIT(name, state)                                                        \
    EXPORTED word name(WORDS)                                                    \
    {                                                                            \
        const struct binding *binding = bind(ENTRY_##name, CALLER);              \
        struct agent_scope *scope = enter_runtime(FRAME, ompt_state_##state, 0); \
        word result = ((long_entry)binding->function)(a, b, LATER_WORDS);        \
        leave_runtime(scope);                                                    \
        return result;                                                           \
    }
#include "agent/entries.def"
