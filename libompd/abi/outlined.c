#include "abi/outlined.h"

#include <fnmatch.h>
#include <string.h>

const char *outlined_mark(const char *name)
{
    /* GCC's, Clang's two, and flang's. */
    static const char *const marks[] = {"._omp_fn.", ".omp_outlined", ".omp_task_entry.",
                                        "..omp_par", NULL};
    const char *first = NULL;
    for (const char *const *mark = marks; name && *mark; mark++) {
        const char *found = strstr(name, *mark);
        if (found && (!first || found < first))
            first = found;
    }
    return first;
}

/* Clang's names for inner regions begin with those of the outer ones, so only the end counts. */
bool is_outlined_part(const char *name)
{
    return fnmatch("*_debug__", name, 0) == 0 || fnmatch("*_debug__.[0-9]*", name, 0) == 0 ||
           strstr(name, ".cold");
}
