/* Target regions that stay, on libomptarget's device for the host's processor or on the host. A
 * device's code cannot call the program's, so a region stays by sleeping. */
#include "record.h"

enum { LONG_ENOUGH = 60 };

/* These devices share the memory of the host, so a region can set a flag by its address. */
static void *arrive_when_begun(void *flag)
{
    await(flag, 1);
    arrive();
    return NULL;
}

static long watch_flag(int arrivals)
{
    static int flag;
    pthread_t watcher;
    expect(arrivals);
    pthread_create(&watcher, NULL, arrive_when_begun, &flag);
    pthread_detach(watcher);
    return (long)&flag;
}

SCENARIO(awaited)
{
    long flag = watch_flag(2);
#pragma omp target nowait firstprivate(flag) /* awaited */
    {
        *(volatile int *)flag = 1;
        sleep(LONG_ENOUGH);
    }
    arrive();
#pragma omp taskwait
}

SCENARIO(launched)
{
    long flag = watch_flag(2);
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1) {
#pragma omp target device(2) firstprivate(flag) /* launched */
        {
            *(volatile int *)flag = 1;
            sleep(LONG_ENOUGH);
        }
    } else {
        park();
    }
}

SCENARIO(forking)
{
    long flag = watch_flag(2);
#pragma omp target nowait firstprivate(flag) /* forking */
    {
#pragma omp parallel num_threads(2)
        {
#pragma omp barrier
            *(volatile int *)flag = 1;
            sleep(LONG_ENOUGH);
        }
    }
    arrive();
#pragma omp taskwait
}

SCENARIO(finishing)
{
    int sum = 0;
    for (int round = 0; round < 3; round++) {
#pragma omp target map(sum)
        sum += round;
    }
    say("\"sum\":%d", sum);
}
