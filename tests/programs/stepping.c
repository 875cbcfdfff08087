/* A program that runs to its end, for breakpoints and steps. Tests find lines by their comments. */
#include "record.h"

static volatile int sink;

__attribute__((noinline)) static void visit(int number)
{
    sink = number; /* in visit */
}

SCENARIO(steps)
{
    int shared[3] = {11, 22, 33}, size = argument(0, 1); /* NOLINT(*DeadStores) */
    sink = 0;                                            /* before */
#pragma omp parallel num_threads(size)
    {
        sink = 1; /* region begins */
#pragma omp task if (0)
        {
            sink = 2; /* in task */
        }
        sink = 3; /* after task */
    }
    sink = shared[0]; /* after */
}

SCENARIO(visits)
{
    int table[3] = {11, 22, 33};
    for (int round = 40; round < 41; round++) {
#pragma omp parallel num_threads(4)
        visit(omp_get_thread_num());
    }
    sink = table[0];
}

SCENARIO(forks)
{
    if (fork() == 0) {
#pragma omp parallel num_threads(3)
        visit(0);
        _exit(0);
    }
    sleep(20);
}
