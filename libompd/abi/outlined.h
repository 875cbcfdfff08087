/* A compiler "outlines" the body of a construct into a function, and marks that in its name. */
#ifndef ABI_OUTLINED_H
#define ABI_OUTLINED_H

#include <stdbool.h>

/* Where the mark begins, or null if the name is not that of an outlined function. What comes before
 * it, if anything, is the name of the function that holds the directive. */
const char *outlined_mark(const char *name);

/* Whether an outlined function is only a part of the one that the runtime calls. */
bool is_outlined_part(const char *name);

#endif
