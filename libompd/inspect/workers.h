/* Does tasks side by side, each in a process of its own. Most of the time that a live process takes
 * is spent in waiting between looks, so there are far more workers than processors. */
#ifndef INSPECT_WORKERS_H
#define INSPECT_WORKERS_H

#include <stddef.h>
#include <stdio.h>

struct tasks {
    size_t count;
    void *data;
    /* Writes the text of the result, and returns a status below 128. */
    int (*work)(void *data, size_t index, FILE *result);
    /* It is called in the first process, in the order of the tasks. A negative status is the signal
     * that has ended the worker. */
    void (*take)(void *data, size_t index, int status, const char *text);
};

void do_side_by_side(const struct tasks *tasks);

#endif
