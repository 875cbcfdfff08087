/* Shapes of regions. */
#include "record.h"

static int start(int arrivals)
{
    omp_set_nested(1);
    expect(arrivals);
    return INITIAL();
}

SCENARIO(flat)
{
    int initial = start(argument(0, 4));
#pragma omp parallel num_threads(argument(0, 4))
    {
        IMPLICIT(initial);
        park();
    }
}

SCENARIO(nested)
{
    int initial = start(argument(0, 2) * argument(1, 3));
#pragma omp parallel num_threads(argument(0, 2))
    {
        int outer = IMPLICIT(initial);
#pragma omp parallel num_threads(argument(1, 3))
        {
            IMPLICIT(outer);
            park();
        }
    }
}

/* Run with OMP_NUM_THREADS=1. */
SCENARIO(one_thread)
{
    int initial = start(1);
#pragma omp parallel
    {
        IMPLICIT(initial);
        park();
    }
}

SCENARIO(three_serial)
{
    int initial = start(1);
#pragma omp parallel num_threads(1)
    {
        int first = IMPLICIT(initial);
#pragma omp parallel num_threads(1)
        {
            int second = IMPLICIT(first);
#pragma omp parallel num_threads(1)
            {
                IMPLICIT(second);
                park();
            }
        }
    }
}

SCENARIO(after_serial)
{
    int initial = start(1);
#pragma omp parallel num_threads(1)
    {
        int outer = IMPLICIT(initial);
#pragma omp parallel num_threads(1)
        {
            end_task(IMPLICIT(outer));
        }
        park();
    }
}

SCENARIO(mixed_sizes)
{
    int initial = start(4);
#pragma omp parallel num_threads(2)
    {
        int first = IMPLICIT(initial);
#pragma omp parallel num_threads(1)
        {
            int second = IMPLICIT(first);
#pragma omp parallel num_threads(1)
            {
                int third = IMPLICIT(second);
#pragma omp parallel num_threads(2)
                {
                    IMPLICIT(third);
                    park();
                }
            }
        }
    }
}

SCENARIO(if_false)
{
    int initial = start(2);
#pragma omp parallel if (0)
    {
        int first = IMPLICIT(initial);
#pragma omp parallel num_threads(2)
        {
            int second = IMPLICIT(first);
#pragma omp parallel if (argument(0, 0))
            {
                IMPLICIT(second);
                park();
            }
        }
    }
}

/* Past the limit on active levels, the runtime serializes a region by itself. */
SCENARIO(too_deep)
{
    omp_set_max_active_levels(1);
    expect(3);
    int initial = INITIAL();
#pragma omp parallel num_threads(3)
    {
        int outer = IMPLICIT(initial);
#pragma omp parallel num_threads(4)
        {
            IMPLICIT(outer);
            park();
        }
    }
}

SCENARIO(idle_pool)
{
    int initial = start(1);
#pragma omp parallel num_threads(4)
    {
        end_task(IMPLICIT(initial));
    }
    park();
}

SCENARIO(smaller_team)
{
    int initial = start(2);
#pragma omp parallel num_threads(5)
    {
        int outer = IMPLICIT(initial);
#pragma omp parallel num_threads(2)
        {
            end_task(IMPLICIT(outer));
        }
        end_task(outer);
    }
#pragma omp parallel num_threads(2)
    {
        IMPLICIT(initial);
        park();
    }
}

SCENARIO(serial_after_team)
{
    int initial = start(1);
#pragma omp parallel num_threads(3)
    {
        end_task(IMPLICIT(initial));
    }
#pragma omp parallel num_threads(1)
    {
        IMPLICIT(initial);
        park();
    }
}

SCENARIO(combined_loop)
{
    int initial = start(3);
#pragma omp parallel for schedule(dynamic) num_threads(3)
    for (int i = 0; i < 100; i++) {
        IMPLICIT(initial);
        park();
    }
}

static void *root(void *unused)
{
    omp_set_nested(1);
    int initial = INITIAL();
#pragma omp parallel num_threads(2)
    {
        IMPLICIT(initial);
        park();
    }
    return unused;
}

static void *plain(void *unused)
{
    say("\"plain\":true");
    park();
    return unused;
}

SCENARIO(roots)
{
    pthread_t thread;
    start(6);
    pthread_create(&thread, NULL, root, NULL);
    pthread_create(&thread, NULL, root, NULL);
    pthread_create(&thread, NULL, plain, NULL);
    park();
}

static void in_team(int team)
{
#pragma omp parallel num_threads(2)
    {
        IMPLICIT(team);
        park();
    }
}

/* libgomp runs the teams in turn, and libomp caps their number, so only the first is waited for. */
SCENARIO(teams)
{
    expect(1);
#pragma omp teams num_teams(2)
    {
        TEAM();
        park();
    }
}

SCENARIO(teams_parallel)
{
    expect(1);
#pragma omp teams num_teams(2) thread_limit(2)
    {
        in_team(TEAM());
    }
}

SCENARIO(changed_icvs)
{
    omp_set_num_threads(7);
    omp_set_schedule(omp_sched_dynamic, 5);
    int initial = start(2);
#pragma omp parallel num_threads(2)
    {
        int outer = IMPLICIT(initial);
        omp_set_num_threads(10 + omp_get_thread_num());
        note_icvs(outer);
#pragma omp parallel num_threads(1)
        {
            int middle = IMPLICIT(outer);
            omp_set_schedule(omp_sched_guided, 9);
            note_icvs(middle);
#pragma omp parallel num_threads(1)
            {
                int inner = IMPLICIT(middle);
                omp_set_num_threads(21);
                omp_set_dynamic(1);
                note_icvs(inner);
                park();
            }
        }
    }
}

/* SIGUSR1 moves it from one region to the next. */
SCENARIO(two_phases)
{
    int initial = start(2);
#pragma omp parallel num_threads(2)
    {
        int first = IMPLICIT(initial);
        park();
        end_task(first);
    }
    expect(4);
#pragma omp parallel num_threads(2)
    {
        int outer = IMPLICIT(initial);
#pragma omp parallel num_threads(2)
        {
            IMPLICIT(outer);
            park();
        }
    }
}

static void nest(int left)
{
#pragma omp parallel num_threads(1)
    if (left > 1)
        nest(left - 1);
    else
        park();
}

SCENARIO(deep)
{
    expect(1);
    nest(argument(0, 100));
}

SCENARIO(not_started)
{
    expect(1);
    park();
}
