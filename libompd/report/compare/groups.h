/* Many processes, grouped by their state and by their job. */
#ifndef COMPARE_GROUPS_H
#define COMPARE_GROUPS_H

#include "report/model/job.h"

/* groups.c */

/* The snapshot has been diagnosed, and its arena holds the paths. The census may take its contents,
 * and leave it empty. */
void census_add(struct census *census, struct snapshot *snapshot, path_list paths);
/* Moves each process whose report is of 0.1.0 to the group of later reports that is in its state.
 */
void census_join_releases(struct census *census);
void census_clear(struct census *census);
/* The same for threads that are in one MPI call by one path. With `is_portable`, it can be compared
 * with one from a report of 0.1.0. */
uint64_t mpi_site_key(const struct process_group *group, const struct thread *thread,
                      bool is_portable);

/* jobs.c: fills in the census's jobs. */
void census_conclude(struct census *census);

/* blame.c: gives the job its finding, if it has one. */
void find_ranks_to_blame(struct arena *arena, struct job *job);

/* call_tree.c */
void grow_call_tree(struct arena *arena, struct job *job);

#endif
