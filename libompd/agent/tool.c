/* libomp tracks frames, states and the order of tasks only for a tool. If the user has none, the
 * agent is one that does nothing. */
#include "agent/agent.h"

#include <stdlib.h>

/* These are the standard's ompt_callback_control_tool and omp_control_tool_notool. */
enum { CONTROL_TOOL_CALLBACK = 11, THERE_IS_NO_TOOL = -2 };

typedef void *lookup_function(const char *name);

/* The standard's ompt_start_tool_result_t. */
struct agent_tool {
    int (*initialize)(lookup_function *lookup, int device, void *data);
    void (*finalize)(void *data);
    uint64_t data;
};

typedef struct agent_tool *start_function(unsigned omp_version, const char *runtime_version);

static int answer_control_tool(uint64_t command, uint64_t modifier, void *argument, void *caller)
{
    (void)command, (void)modifier, (void)argument, (void)caller;
    return THERE_IS_NO_TOOL;
}

static int initialize(lookup_function *lookup, int device, void *data)
{
    (void)device, (void)data;
    int (*set_callback)(int, void *) = (int (*)(int, void *))lookup("ompt_set_callback");
    set_callback(CONTROL_TOOL_CALLBACK, (void *)answer_control_tool);
    begin_reading_modules();
    loaded_module module = module_at((uintptr_t)lookup);
    struct agent_runtime *runtime = module ? runtime_in(module) : NULL;
    end_reading_modules();
    if (runtime)
        runtime->get_task_info = (__typeof__(runtime->get_task_info))lookup("ompt_get_task_info");
    return 1;
}

static void finalize(void *data)
{
    (void)data;
}

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value;
}

/* The runtime goes on to the libraries that are listed, and under ThreadSanitizer to its own tool.
 * It can also be asked to print how its search went. */
static bool search_must_go_on(void)
{
    bool has_sanitizer = exported_by(first_module(), "__tsan_init", NULL) ||
                         next_definition(first_module(), "__tsan_init");
    return has_sanitizer || is_set("OMP_TOOL_LIBRARIES") || is_set("OMP_TOOL_VERBOSE_INIT");
}

EXPORTED struct agent_tool *ompt_start_tool(unsigned omp_version, const char *runtime_version)
{
    static struct agent_tool passive = {initialize, finalize, 0};
    begin_reading_modules();
    loaded_module caller = module_at(CALLER);
    start_function *next =
        (start_function *)next_definition(caller ? caller : first_module(), "ompt_start_tool");
    /* Anyone else who asks, such as a tool that looks for others, must not find the agent. */
    bool may_be_tool = caller && runtime_in(caller) && !search_must_go_on();
    end_reading_modules();
    struct agent_tool *users = next ? next(omp_version, runtime_version) : NULL;
    return users || !may_be_tool ? users : &passive;
}
