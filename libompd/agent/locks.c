/* Locks and criticals. A thread lists a lock from just after it has it until just before it lets
 * go, so no two threads ever list the same. */
#include "agent/agent.h"

typedef int (*lock_entry)(word, word, word, word);

/* Stands for the critical that has no name, and under GCC no variable. */
static const char unnamed;

static inline void note_taken(word object, ompt_state_t state, uintptr_t site)
{
    struct agent_thread *thread = &this_thread.shared;
    if (thread->held_count == AGENT_HELD_LOCKS) {
        thread->unlisted_count++;
        return;
    }
    thread->held[thread->held_count] = (struct agent_lock){object, site, state};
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

enum lock_action { TAKES, TRIES, RELEASES };

struct lock_call {
    enum lock_action action;
    ompt_state_t held_state; /* It tells a critical from a lock. */
    word object;
    uintptr_t frame, caller;
};

static inline __attribute__((always_inline)) int
call_lock_routine(struct lock_call call, void *function, word a, word b, word c, word d)
{
    ompt_state_t state = call.action == TAKES ? call.held_state : ompt_state_overhead;
    struct agent_scope *scope = enter_runtime(call.frame, state, call.object);
    if (scope && call.action == RELEASES)
        note_released(call.object);
    int result = ((lock_entry)function)(a, b, c, d);
    leave_runtime(scope);
    if (scope && (call.action == TAKES || (call.action == TRIES && result)))
        note_taken(call.object, call.held_state, call.caller);
    return result;
}

#define WRAPPER(wrapper, name, version, action, held_state, object)                                \
    EXPORTED int wrapper(word a, word b, word c, word d)                                           \
    {                                                                                              \
        const struct lock_call call = {action, held_state, object, FRAME, CALLER};                 \
        return call_lock_routine(call, bind_version(ENTRY_##name, version, CALLER).function, a, b, \
                                 c, d);                                                            \
    }

#define CRITICAL_ROUTINE(name, action, object) \
    WRAPPER(name, name, DEFAULT_VERSION, action, ompt_state_wait_critical, object)

CRITICAL_ROUTINE(GOMP_critical_start, TAKES, (word)&unnamed)
CRITICAL_ROUTINE(GOMP_critical_end, RELEASES, (word)&unnamed)
CRITICAL_ROUTINE(GOMP_critical_name_start, TAKES, a)
CRITICAL_ROUTINE(GOMP_critical_name_end, RELEASES, a)
CRITICAL_ROUTINE(__kmpc_critical, TAKES, c)
CRITICAL_ROUTINE(__kmpc_critical_with_hint, TAKES, c)
CRITICAL_ROUTINE(__kmpc_end_critical, RELEASES, c)

/* There is a wrapper for each symbol version, so the loader chooses among them as it would among
 * the runtime's. A reference with no version gets the oldest. See also exports.map. */
#define LOCK_ROUTINE(name, action)                                                 \
    WRAPPER(name, name, OMP_3_0, action, ompt_state_wait_lock, a)                  \
    WRAPPER(oldest_##name, name, OMP_1_0, action, ompt_state_wait_lock, a)         \
    WRAPPER(libomps_##name, name, LIBOMP_VERSION, action, ompt_state_wait_lock, a) \
    __asm__(".symver oldest_" #name ", " #name "@OMP_1.0\n"                        \
            ".symver libomps_" #name ", " #name "@VERSION");

#define LOCK_ROUTINES(type)              \
    LOCK_ROUTINE(omp_set_##type, TAKES)  \
    LOCK_ROUTINE(omp_test_##type, TRIES) \
    LOCK_ROUTINE(omp_unset_##type, RELEASES)

/* Fortran's names have a trailing underscore. */
LOCK_ROUTINES(lock)
LOCK_ROUTINES(lock_)
LOCK_ROUTINES(nest_lock)
LOCK_ROUTINES(nest_lock_)
