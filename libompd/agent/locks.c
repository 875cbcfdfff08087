/* Locks and criticals. A thread lists a lock from just after it has it until just before it lets
 * go, so no two threads ever list the same. */
#include "agent/agent.h"

typedef int (*lock_entry)(word, word, word, word);

/* Stands for the critical that has no name, and under GCC no variable. */
static const char unnamed;

static inline void note_taken(word object, ompt_state_t state, const void *site)
{
    struct agent_thread *thread = &this_thread.shared;
    if (thread->held_count == AGENT_HELD_LOCKS) {
        thread->unlisted_count++;
        return;
    }
    thread->held[thread->held_count] = (struct agent_lock){object, (word)site, state};
    publish();
    thread->held_count++;
}

static inline void note_released(word object)
{
    struct agent_thread *thread = &this_thread.shared;
    for (uint32_t i = thread->held_count; i-- > 0;)
        if (thread->held[i].object == object) {
            thread->held[i] = thread->held[thread->held_count - 1];
            publish();
            thread->held_count--;
            return;
        }
    if (thread->unlisted_count)
        thread->unlisted_count--;
    else
        ompdx_agent_registry.lock_changed_hands = 1;
}

#define WRAP(name, state, object, before, after)                                      \
    EXPORTED int name(word a, word b, word c, word d)                                 \
    {                                                                                 \
        const struct binding *binding = bind(ENTRY_##name, CALLER);                   \
        struct agent_scope *scope = enter_runtime(FRAME, state, object);              \
        if (scope && (before))                                                        \
            note_released(object);                                                    \
        int result = ((lock_entry)binding->function)(a, b, c, d);                     \
        leave_runtime(scope);                                                         \
        if (scope && (after))                                                         \
            note_taken(object,                                                        \
                       (state) == ompt_state_wait_critical ? ompt_state_wait_critical \
                                                           : ompt_state_wait_lock,    \
                       CALLER);                                                       \
        return result;                                                                \
    }

#define TAKES(name, state, object) WRAP(name, ompt_state_##state, object, false, true)
#define TRIES(name) WRAP(name, ompt_state_overhead, a, false, result)
#define RELEASES(name, object) WRAP(name, ompt_state_overhead, object, true, false)

TAKES(GOMP_critical_start, wait_critical, (word)&unnamed)
RELEASES(GOMP_critical_end, (word)&unnamed)
TAKES(GOMP_critical_name_start, wait_critical, a)
RELEASES(GOMP_critical_name_end, a)
TAKES(__kmpc_critical, wait_critical, c)
TAKES(__kmpc_critical_with_hint, wait_critical, c)
RELEASES(__kmpc_end_critical, c)

/* Fortran's names have a trailing underscore. */
#define LOCK_ROUTINES(type)             \
    TAKES(omp_set_##type, wait_lock, a) \
    TRIES(omp_test_##type)              \
    RELEASES(omp_unset_##type, a)

LOCK_ROUTINES(lock)
LOCK_ROUTINES(lock_)
LOCK_ROUTINES(nest_lock)
LOCK_ROUTINES(nest_lock_)
