/* Hybrid jobs that hang, and their healthy twins. The first number names the odd rank. */
#include "record.h"

#include <fcntl.h>
#include <mpi.h>
#include <sys/stat.h>

static omp_nest_lock_t locks[2];
static int rank;
static volatile double sum;

/* Returns whether this is the odd rank. */
static int join_job(void)
{
    int level;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
#pragma omp parallel num_threads(2)
    sum = 1;
    expect(1);
    return rank == argument(0, 2);
}

/* Programs often reach all their collectives through one function. */
__attribute__((noinline)) static void add_up(MPI_Comm communicator)
{
    double value = 1;
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, communicator);
    sum = value;
}

__attribute__((noinline)) static void compute(long steps)
{
    for (long step = 0; step != steps; step++)
        sum = sum / 2 + (double)step;
}

SCENARIO(one_stuck_rank)
{
    int is_odd = join_job();
    omp_init_nest_lock(&locks[0]);
    omp_init_nest_lock(&locks[1]);
    expect(2);
#pragma omp parallel num_threads(2)
    {
        omp_set_nest_lock(&locks[omp_get_thread_num()]);
#pragma omp barrier
        arrive();
        if (is_odd)
            omp_set_nest_lock(&locks[1 - omp_get_thread_num()]);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

SCENARIO(two_sites)
{
    MPI_Comm other;
    int is_odd = join_job();
    double value = 0;
    MPI_Comm_dup(MPI_COMM_WORLD, &other);
    arrive();
    if (is_odd)
        MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_MAX, other);
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    MPI_Finalize();
}

SCENARIO(skips_a_sum)
{
    int is_odd = join_job();
    add_up(MPI_COMM_WORLD);
    arrive();
    if (!is_odd)
        add_up(MPI_COMM_WORLD);
    MPI_Finalize();
}

SCENARIO(wrong_tag)
{
    int is_odd = join_job();
    double halo;
#pragma omp parallel num_threads(2)
    {
#pragma omp master
        {
            arrive();
            if (is_odd)
                MPI_Recv(&halo, 1, MPI_DOUBLE, 0, 99, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            add_up(MPI_COMM_WORLD);
        }
#pragma omp barrier
    }
}

SCENARIO(computes)
{
    int is_odd = join_job();
    arrive();
    if (is_odd)
        compute(-1);
    add_up(MPI_COMM_WORLD);
}

SCENARIO(opens_a_pipe)
{
    int is_odd = join_job();
    arrive();
    if (is_odd && mkfifo("results", 0600) == 0)
        close(open("results", O_WRONLY));
    add_up(MPI_COMM_WORLD);
}

SCENARIO(keeps_summing)
{
    join_job();
    arrive();
    for (volatile long round = 0;; round++)
        add_up(MPI_COMM_WORLD);
}

SCENARIO(halves_differ)
{
    MPI_Comm half;
    join_job();
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
    arrive();
    for (volatile long round = 0;; round++) {
        if (rank % 2)
            add_up(half);
        else
            MPI_Barrier(half);
    }
}

SCENARIO(awaits_results)
{
    double result;
    int is_odd = join_job();
    arrive();
    if (is_odd)
        MPI_Recv(&result, 1, MPI_DOUBLE, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    compute(-1);
}

/* Nothing in the program's own memory changes from one round to the next. */
SCENARIO(loops_without_variables)
{
    MPI_Comm half;
    join_job();
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
    arrive();
    while (rank % 2)
        add_up(half);
    for (;;)
        MPI_Barrier(half);
}

SCENARIO(one_crashing_rank)
{
    static int *volatile nowhere;
    int is_odd = join_job();
#pragma omp parallel num_threads(2)
    if (is_odd && omp_get_thread_num() == 1)
        *nowhere = 1;
    MPI_Barrier(MPI_COMM_WORLD);
}
