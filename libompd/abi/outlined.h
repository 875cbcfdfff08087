/* A compiler "outlines" the body of a construct into a function, and marks that in its name. */
#ifndef ABI_OUTLINED_H
#define ABI_OUTLINED_H

#include <stdbool.h>
#include <stddef.h>

/* Where the mark begins, or null if the name is not that of an outlined function. What comes before
 * it, if anything, is the name of the function that holds the directive. */
const char *outlined_mark(const char *name);

/* Clang's functions for a target region have the name of the function that holds the directive in
 * their middle. Returns its start and length, or null for any other name. */
const char *offloaded_from(const char *name, size_t *length);
/* Whether it is the one among those at which the target region begins. */
bool is_target_entry(const char *name);

/* Whether an outlined function is only a part of the one that the runtime calls. */
bool is_outlined_part(const char *name);

#endif
