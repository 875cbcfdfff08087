/* From a snapshot to its findings. Nothing here reads the process. */
#ifndef DIAGNOSE_DIAGNOSE_H
#define DIAGNOSE_DIAGNOSE_H

#include "report/model/snapshot.h"

/* Adds the findings, unless the snapshot has them already. */
void diagnose(struct snapshot *snapshot);

/* What one family of findings passes on to the next. */
struct diagnosis {
    struct snapshot *snapshot;
    struct arena *arena;
    bool *is_deadlocked; /* by thread index: on a cycle, or waiting for one */
};

/* crash.c: returns whether the program has crashed. */
bool diagnose_crash(struct diagnosis *diagnosis);

/* deadlock.c */
void diagnose_deadlocks(struct diagnosis *diagnosis);

/* teams.c */
void diagnose_team(struct diagnosis *diagnosis, struct region *region);

#endif
