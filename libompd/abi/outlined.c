#include "abi/outlined.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

/* Clang names a target region "__omp_offloading_<device>_<file>_<function>_l<line>". */
const char *offloaded_from(const char *name, size_t *length)
{
    int start = 0;
    if (!name || sscanf(name, "__omp_offloading_%*[0-9a-f]_%*[0-9a-f]_%n", &start) != 0 || !start)
        return NULL;
    const char *function = name + start;
    for (*length = strcspn(function, "."); *length > 0; --*length)
        if (fnmatch("_l[0-9]*", function + *length, 0) == 0)
            return function;
    return NULL;
}

bool is_target_entry(const char *name)
{
    size_t length;
    return offloaded_from(name, &length) && !is_outlined_part(name) &&
           !strstr(name, "omp_outlined");
}

const char *outlined_mark(const char *name)
{
    size_t length;
    if (offloaded_from(name, &length))
        return name;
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
