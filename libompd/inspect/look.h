/* One look at a core or a live process, from opening it to a report that has read all it needs. */
#ifndef INSPECT_LOOK_H
#define INSPECT_LOOK_H

#include "inspect/image.h"

/* Start from all zeroes, with `image.paths` and `wants_locks` filled in. */
struct look {
    struct image image;
    bool wants_locks; /* also the holders of locks that nobody waits for */
    bool wants_locals;
    ompdr_t *report;
    char *library_error;
    ompdr_history_t *history; /* of repeated looks, or null; the report refers to it */
    int cpu_quota;
};

/* Each returns why there is no report, or null. */
const char *look_at_core(struct look *look, const char *path);
const char *look_at_process(struct look *look, int pid);
/* At the same process. If it has ended, the report of the last look stays. */
const char *look_again(struct look *look);
void look_close(struct look *look);

#endif
