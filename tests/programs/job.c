/* A hybrid job. One rank deadlocks, and the others wait for it. */
#include "record.h"

#include <mpi.h>

static omp_nest_lock_t locks[2];

SCENARIO(one_stuck_rank)
{
    int rank, level;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    omp_init_nest_lock(&locks[0]);
    omp_init_nest_lock(&locks[1]);
    expect(2);
#pragma omp parallel num_threads(2)
    {
        omp_set_nest_lock(&locks[omp_get_thread_num()]);
#pragma omp barrier
        arrive();
        if (rank == argument(0, 2))
            omp_set_nest_lock(&locks[1 - omp_get_thread_num()]);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}
