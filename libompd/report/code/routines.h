/* The routines that compilers call, and what each means. */
#ifndef CODE_ROUTINES_H
#define CODE_ROUTINES_H

#include <stddef.h>

/* These and the roles are the columns of abi/entry_points.def. */
enum call_kind {
    CALL_OTHER,
    CALL_NO_RETURN,
    CALL_MUTEX,
    CALL_YIELD,
    CALL_TEAM_SIZE,
    CALL_FORK,
    CALL_TEAMS,
    CALL_TARGET,
    CALL_TASK,
    CALL_BARRIER,
    CALL_TASKWAIT,
    CALL_TASKGROUP,
    CALL_DEPENDENCE,
    CALL_DOACROSS,
    CALL_ATOMIC,
    CALL_CRITICAL,
    CALL_ORDERED,
    CALL_LOCK,
    CALL_NEST_LOCK,
    CALL_SERIAL_REGION,
    CALL_SERIAL_TASK,
    CALL_KIND_COUNT
};

enum call_role { ROLE_PLAIN, ROLE_SOMETIMES, ROLE_OPENS, ROLE_TRIES, ROLE_CLOSES };

enum naming_argument { ARGUMENT_NONE = -1, ARGUMENT_FIRST, ARGUMENT_SECOND, ARGUMENT_THIRD };

struct routine {
    const char *name;
    enum call_kind kind;
    enum call_role role;
    enum naming_argument argument;
};

extern const struct routine entry_points[], other_routine;
extern const size_t entry_point_count;

/* By its exact name. Any other, or null, gives `other_routine`. */
const struct routine *routine_named(const char *name);

#endif
