/* Shapes of tasks. */
#include "record.h"

static int start(int arrivals)
{
    omp_set_nested(1);
    expect(arrivals);
    return INITIAL();
}

SCENARIO(deferred)
{
    int initial = start(3);
#pragma omp parallel num_threads(3)
    {
        int implicit = IMPLICIT(initial);
        if (omp_get_thread_num() == 1) {
            for (int i = 0; i < 2; i++) {
#pragma omp task
                {
                    EXPLICIT(implicit);
                    park();
                }
            }
            park();
        }
    }
}

SCENARIO(undeferred_in_nested)
{
    int initial = start(2 * argument(0, 2));
#pragma omp parallel num_threads(2)
    {
        int outer = IMPLICIT(initial);
#pragma omp parallel num_threads(argument(0, 2))
        {
            int inner = IMPLICIT(outer);
#pragma omp task if (0)
            {
                int first = EXPLICIT(inner);
#pragma omp task if (0)
                {
                    EXPLICIT(first);
                    park();
                }
            }
        }
    }
}

/* Run with OMP_NUM_THREADS=1. */
SCENARIO(undeferred_in_serial)
{
    int initial = start(1);
#pragma omp parallel
    {
        int outer = IMPLICIT(initial);
#pragma omp parallel
        {
            int inner = IMPLICIT(outer);
#pragma omp task if (0)
            {
                int first = EXPLICIT(inner);
#pragma omp task if (0)
                {
                    EXPLICIT(first);
                    park();
                }
            }
        }
    }
}

SCENARIO(between_serial_regions)
{
    int initial = start(1);
#pragma omp parallel num_threads(1)
    {
        int outer = IMPLICIT(initial);
#pragma omp task
        {
            int first = EXPLICIT(outer);
#pragma omp parallel num_threads(1)
            {
                int inner = IMPLICIT(first);
#pragma omp task
                {
                    EXPLICIT(inner);
                    park();
                }
#pragma omp taskwait
            }
        }
    }
}

/* The worker is kept busy, so the primary runs each task while it waits for it. */
SCENARIO(taskwait_chain)
{
    int initial = start(2);
#pragma omp parallel num_threads(2)
    {
        int implicit = IMPLICIT(initial);
        if (omp_get_thread_num() == 1)
            park();
#pragma omp task
        {
            int first = EXPLICIT(implicit);
#pragma omp task untied
            {
                int second = EXPLICIT(first);
#pragma omp task final(1)
                {
                    int third = EXPLICIT(second);
#pragma omp task
                    {
                        EXPLICIT(third);
                        park();
                    }
                }
#pragma omp taskwait
            }
#pragma omp taskwait
        }
#pragma omp taskwait
    }
}

SCENARIO(region_in_task)
{
    int initial = start(3);
#pragma omp parallel num_threads(2)
    {
        int implicit = IMPLICIT(initial);
        if (omp_get_thread_num() == 0) {
#pragma omp task
            {
                int task = EXPLICIT(implicit);
#pragma omp parallel num_threads(2)
                {
                    IMPLICIT(task);
                    park();
                }
            }
            park();
        }
    }
}

SCENARIO(taskloop)
{
    int initial = start(3);
#pragma omp parallel num_threads(3)
    {
        int implicit = IMPLICIT(initial);
        if (omp_get_thread_num() == 0) {
#pragma omp taskloop num_tasks(3)
            for (int i = 0; i < 3; i++) {
                EXPLICIT(implicit);
                park();
            }
        }
    }
}

SCENARIO(outside_regions)
{
    int initial = start(1);
#pragma omp task
    {
        EXPLICIT(initial);
        park();
    }
}

SCENARIO(orphan)
{
    int initial = start(2), made = 0;
#pragma omp parallel num_threads(2)
    {
        int implicit = IMPLICIT(initial);
        if (omp_get_thread_num() == 0) {
#pragma omp task
            {
                int parent = EXPLICIT(implicit);
#pragma omp task
                {
                    EXPLICIT(parent);
                    park();
                }
                end_task(parent);
            }
#pragma omp taskwait
            post(&made);
            park();
        }
        await(&made, 1);
    }
}

/* Under Clang, libomp gives this to a hidden helper thread. */
SCENARIO(helper)
{
    expect(2);
#pragma omp parallel num_threads(2)
#pragma omp master
    {
#pragma omp target nowait
        {
            park();
        }
        park();
    }
}

static void descend(int left)
{
    if (left == 0) {
        park();
        return;
    }
#pragma omp task
    descend(left - 1);
#pragma omp taskwait
}

SCENARIO(deep)
{
    expect(argument(1, 2));
#pragma omp parallel num_threads(argument(1, 2))
    descend(omp_get_thread_num() == 1 ? argument(0, 100) : 0);
}
