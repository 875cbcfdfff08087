/* Many processes, grouped by their state. */
#ifndef COMPARE_GROUPS_H
#define COMPARE_GROUPS_H

#include "report/model/job.h"

/* The snapshot has been diagnosed. The job may take its contents, and leave it empty. */
void job_add(struct job *job, struct snapshot *snapshot);
/* Puts the odd group first. */
void job_sort(struct job *job);
void job_clear(struct job *job);

#endif
