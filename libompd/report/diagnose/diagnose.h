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
    bool is_stalled;     /* no thread is seen that can go on */
};

/* After several looks, only a wait that has lasted through all of them counts. */
static inline bool is_passing(const struct thread *thread)
{
    return thread->progress == MOVING;
}

/* crash.c: returns whether the program has crashed. */
bool diagnose_crash(struct diagnosis *diagnosis);

/* deadlock.c */
void diagnose_deadlocks(struct diagnosis *diagnosis);

/* stall.c */
bool is_stalled(const struct snapshot *snapshot);
void diagnose_stall(struct diagnosis *diagnosis);

/* settings.c */
void diagnose_short_teams(struct diagnosis *diagnosis);
void diagnose_oversubscription(struct diagnosis *diagnosis);

/* teams.c */
void diagnose_team(struct diagnosis *diagnosis, struct region *region);
/* For the regions that only stacks show. */
void diagnose_unread_teams(struct diagnosis *diagnosis);

#endif
