/* libomp tracks frames, states and the order of tasks only for a tool. If the user has none, the
 * agent is one that asks for no callbacks. */
#include "agent/agent.h"

#include <dlfcn.h>
#include <stdlib.h>

struct tool {
    int (*initialize)(void *lookup, int device, void *data);
    void (*finalize)(void *data);
    uint64_t data;
};

typedef struct tool *(*start_function)(unsigned omp_version, const char *runtime_version);

static int initialize(void *lookup, int device, void *data)
{
    (void)lookup, (void)device, (void)data;
    return 1;
}

static void finalize(void *data)
{
    (void)data;
}

EXPORTED struct tool *ompt_start_tool(unsigned omp_version, const char *runtime_version)
{
    static struct tool passive = {initialize, finalize, 0};
    start_function next = (start_function)dlsym(RTLD_NEXT, "ompt_start_tool");
    struct tool *users = next ? next(omp_version, runtime_version) : NULL;
    /* The runtime goes on to these, and under ThreadSanitizer to its own tool. */
    const char *libraries = getenv("OMP_TOOL_LIBRARIES");
    return users || (libraries && *libraries) || dlsym(RTLD_DEFAULT, "__tsan_init") ? users
                                                                                    : &passive;
}
