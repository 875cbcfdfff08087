/* Expands WRAP_X(name, state) for each entry point whose wrapper is of kind X. A file defines the
 * kinds that it writes, and then includes this one. */
#define WRAP_NONE(name, state)
#define WRAP_OWN(name, state)
#ifndef WRAP_FORK
#define WRAP_FORK(name, state)
#endif
#ifndef WRAP_START
#define WRAP_START(name, state)
#endif
#ifndef WRAP_TASK
#define WRAP_TASK(name, state)
#endif
#ifndef WRAP_WAIT
#define WRAP_WAIT(name, state)
#endif
#ifndef WRAP_DIMENSIONS
#define WRAP_DIMENSIONS(name, state)
#endif

#define ENTRY_POINT(name, construct, role, argument, wrapper, state) \
    WRAP_##wrapper(name, ompt_state_##state)
#include "abi/entry_points.def"
