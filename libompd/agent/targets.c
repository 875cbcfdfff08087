/* The events of target regions. A runtime finds a device's code by the address of the host's, so
 * the agent cannot put a function of its own in between. The events surround the launch instead. */
#include "agent/agent.h"

/* GOMP_TARGET_FLAG_NOWAIT, and libomptarget's OFFLOAD_FAIL. */
enum { GOMP_NOWAIT = 1, OFFLOAD_FAILED = -1 };

static void begin_target(void)
{
    if (!this_thread.has_begun)
        begin_thread();
    ompd_bp_target_begin();
}

/* With `nowait` the region may run at any later time, so it has no events. */
EXPORTED word GOMP_target_ext(WORDS)
{
    const word function = b, flags = g;
    struct agent_binding binding = bind_entry(ENTRY_GOMP_target_ext, function);
    bool has_events = !(flags & GOMP_NOWAIT);
    if (has_events)
        begin_target();
    word result = ((long_entry)binding.function)(a, b, LATER_WORDS);
    if (has_events)
        ompd_bp_target_end();
    return result;
}

/* libomptarget is no OpenMP runtime of its own, so the agent's bindings do not cover it. */
static void *find_launcher(const char *name, uintptr_t caller)
{
    begin_reading_modules();
    loaded_module module = module_at(caller);
    void *function = next_definition(module ? module : first_module(), name);
    end_reading_modules();
    return function;
}

/* The longest of these takes 16 arguments. Clang calls those for `nowait` from the target task. */
#define LAUNCH_WORDS WORDS, word m, word n, word o, word p
#define WRAP_LAUNCH(name)                                                                  \
    EXPORTED int name(LAUNCH_WORDS)                                                        \
    {                                                                                      \
        int (*launch)(LAUNCH_WORDS) = (int (*)(LAUNCH_WORDS))find_launcher(#name, CALLER); \
        if (!launch)                                                                       \
            return OFFLOAD_FAILED;                                                         \
        begin_target();                                                                    \
        int result = launch(a, b, LATER_WORDS, m, n, o, p);                                \
        ompd_bp_target_end();                                                              \
        return result;                                                                     \
    }

WRAP_LAUNCH(__tgt_target_kernel)
WRAP_LAUNCH(__tgt_target_kernel_nowait)
WRAP_LAUNCH(__tgt_target_mapper)
WRAP_LAUNCH(__tgt_target_nowait_mapper)
WRAP_LAUNCH(__tgt_target_teams_mapper)
WRAP_LAUNCH(__tgt_target_teams_nowait_mapper)
