/* Hangs, and a healthy twin, that need no more of a runtime than regions, barriers and criticals.
 */
#include "record.h"

static pthread_mutex_t mutexes[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static int held, result;

static void *lock_both(void *first)
{
    int own = first ? 0 : 1;
    pthread_mutex_lock(&mutexes[own]);
    post(&held);
    await(&held, 2);
    CAUSES("deadlock");
    arrive();
    pthread_mutex_lock(&mutexes[1 - own]);
    post(&result);
    return NULL;
}

#ifndef _OPENMP
SCENARIO(mutexes_in_threads)
{
    pthread_t thread;
    expect(2);
    pthread_create(&thread, NULL, lock_both, NULL);
    lock_both(mutexes);
}
#else
__attribute__((noinline)) static void dawdle_if_late(void)
{
    if (omp_get_thread_num() == argument(0, 0)) {
        CAUSES("straggler");
        park();
    }
    arrive();
}

SCENARIO(late_at_barrier)
{
    expect(4);
#pragma omp parallel num_threads(4)
    {
        dawdle_if_late();
        say("\"waits\":\"barrier\"");
#pragma omp barrier
        post(&result);
    }
    post(&result);
}

SCENARIO(late_at_end)
{
    expect(4);
#pragma omp parallel num_threads(4)
    {
        dawdle_if_late();
        post(&result);
    }
    post(&result);
}

SCENARIO(mutexes_in_region)
{
    expect(2);
#pragma omp parallel num_threads(4)
    if (omp_get_thread_num() < 2)
        lock_both(omp_get_thread_num() ? NULL : mutexes);
    post(&result);
}

/* Half of the pool is idle, and that makes no stragglers of the others. */
SCENARIO(half_of_the_pool)
{
    expect(2);
#pragma omp parallel num_threads(4)
    post(&result);
#pragma omp parallel num_threads(2)
    park();
    post(&result);
}

SCENARIO(moving)
{
    expect(1);
    arrive();
    for (;;) {
#pragma omp parallel num_threads(3)
        {
            usleep(100);
#pragma omp barrier
#pragma omp critical
            result++;
        }
    }
}
#endif
