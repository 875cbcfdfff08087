/* The routines of MPI, whichever library and language binding they come from. */
#ifndef MODEL_MPI_H
#define MODEL_MPI_H

#include "report/model/threads.h"

enum mpi_role {
    MPI_ROLE_OTHER,
    MPI_ROLE_COLLECTIVE, /* every rank of a communicator must call it */
    MPI_ROLE_MESSAGE,    /* it waits for a message or a request */
    MPI_ROLE_POLL        /* it returns at once, so programs wait by calling it in a loop */
};

/* "MPI_Allreduce" for PMPI_Allreduce, mpi_allreduce_, MPI_Allreduce_f08 and the like. Null if the
 * symbol names no routine in which a rank can wait. */
const char *mpi_routine_named(const char *symbol);
enum mpi_role mpi_role_of(const char *routine);

/* One look cannot prove that the call is blocked, and only another process can end it. */
static inline struct wait mpi_wait(const char *routine, size_t inner_frames)
{
    return (struct wait){.kind = WAIT_MPI,
                         .certainty = INFERRED,
                         .is_shared = true,
                         .name = routine,
                         .mpi = {.inner_frames = inner_frames, .peer = -1, .tag = -1}};
}

/* Frames inside MPI differ from one instant to the next, and say nothing about the program. */
static inline size_t first_frame_outside_mpi(const struct thread *thread)
{
    return thread->wait.kind == WAIT_MPI ? thread->wait.mpi.inner_frames : 0;
}

/* A report of 0.1.0 has no MPI waits, but the names in its backtraces show them. */
void infer_mpi_wait_from_names(struct thread *thread);

#endif
