#include "report/code/routines.h"

#include "base/arena.h"

#include <string.h>

const struct routine entry_points[] = {
#define ENTRY_POINT(name, construct, role, argument, wrapper, state) \
    {#name, CALL_##construct, ROLE_##role, ARGUMENT_##argument},
#include "abi/entry_points.def"
};

const size_t entry_point_count = COUNT_OF(entry_points);

const struct routine other_routine = {"", CALL_OTHER, ROLE_PLAIN, ARGUMENT_NONE};

static const struct routine system_routines[] = {
    {"pthread_mutex_lock", CALL_MUTEX, ROLE_PLAIN, ARGUMENT_FIRST},
    {"sched_yield", CALL_YIELD, ROLE_PLAIN, ARGUMENT_NONE},
    {"thrd_yield", CALL_YIELD, ROLE_PLAIN, ARGUMENT_NONE},
    {"abort", CALL_NO_RETURN, ROLE_PLAIN, ARGUMENT_NONE},
    {"exit", CALL_NO_RETURN, ROLE_PLAIN, ARGUMENT_NONE},
    {"_exit", CALL_NO_RETURN, ROLE_PLAIN, ARGUMENT_NONE},
    {"__assert_fail", CALL_NO_RETURN, ROLE_PLAIN, ARGUMENT_NONE},
    {"__stack_chk_fail", CALL_NO_RETURN, ROLE_PLAIN, ARGUMENT_NONE},
    {"__cxa_throw", CALL_NO_RETURN, ROLE_PLAIN, ARGUMENT_NONE},
    {"_Unwind_Resume", CALL_NO_RETURN, ROLE_PLAIN, ARGUMENT_NONE},
};

static const struct routine *find(const struct routine *routines, size_t count, const char *name)
{
    for (size_t i = 0; name && i < count; i++)
        if (strcmp(routines[i].name, name) == 0)
            return &routines[i];
    return NULL;
}

const struct routine *routine_named(const char *name)
{
    const struct routine *routine = find(entry_points, entry_point_count, name);
    if (!routine)
        routine = find(system_routines, COUNT_OF(system_routines), name);
    return routine ? routine : &other_routine;
}
