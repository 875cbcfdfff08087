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

/* Each thread stops in its fourth iteration. */
SCENARIO(loop)
{
    int count = argument(0, 40), unused = 5; /* NOLINT(*DeadStores) */
    double weight[count], step = 0.5, mass = 7;
    expect(4);
#pragma omp parallel for num_threads(4) reduction(+ : mass)
    for (int k = 100; k < 100 + 2 * count; k += 2) {
        weight[k / 2 - 50] = k * step;
        mass += 1;
        if (k % 20 == 6)
            park();
    }
    sink = (int)mass + unused;
}

SCENARIO(collapsed)
{
    int rows = argument(0, 4), columns = argument(1, 10);
    expect(2);
#pragma omp parallel for num_threads(2) collapse(2) schedule(dynamic, 20)
    for (int row = 0; row < rows; row++)
        for (int column = 0; column < columns; column++)
            if (row % 2 && column == 7)
                park();
}

SCENARIO(task_loop)
{
    int count = argument(0, 10);
    expect(1);
#pragma omp parallel num_threads(1)
#pragma omp taskloop num_tasks(1)
    for (int k = 0; k < count; k++) /* NOLINT(*sign-compare): the compiler has its own counter */
        if (k == 7)
            park();
}

SCENARIO(simd_loop)
{
    int count = argument(0, 10);
    expect(1);
#pragma omp parallel num_threads(1)
#pragma omp simd
    for (int k = 0; k < count; k++)
        if (k == 7)
            park();
}

SCENARIO(nests)
{
    omp_set_max_active_levels(2);
    expect(6);
#pragma omp parallel num_threads(2)
    {
        int outer = omp_get_thread_num();
#pragma omp parallel num_threads(3)
        {
            int both = 10 * outer + omp_get_thread_num();
            park();
            sink = both;
        }
    }
}
