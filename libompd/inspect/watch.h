/* Repeated looks at a live process, which tell what is stuck from what is slow. */
#ifndef INSPECT_WATCH_H
#define INSPECT_WATCH_H

#include "inspect/look.h"

/* For `seconds`: look again only while what has been found may pass. */
#define WATCH_AS_NEEDED (-1.0)

/* Leaves the last look's report, with what all of them have shown. Returns why there is no report,
 * or null. With 0 seconds it looks once. */
const char *watch_process(struct look *look, int pid, double seconds);

/* Adds the look that has just been taken. */
ompdr_verdict_t watch_add(ompdr_history_t *history, struct look *look);

#endif
