/* Two threads deadlock on each kind of mutex. With an argument of 0, one only waits for the other.
 */
#include "record.h"

#include <threads.h>

pthread_mutex_t mutexes[2];
mtx_t standard_mutexes[2];
static pthread_mutexattr_t attributes;
static int held;

static void take_posix(int index)
{
    pthread_mutex_lock(&mutexes[index]);
}

static void take_standard(int index)
{
    mtx_lock(&standard_mutexes[index]);
}

static void cross(void (*take)(int index))
{
    int deadlocks = argument(0, 1);
    expect(3);
    for (int i = 0; i < 2; i++) {
        pthread_mutex_init(&mutexes[i], &attributes);
        mtx_init(&standard_mutexes[i], mtx_plain);
    }
#pragma omp parallel num_threads(3)
    {
        int own = omp_get_thread_num();
        if (own < 2) {
            take(own);
            post(&held);
            await(&held, 2);
        }
        if (own == 0 && !deadlocks) {
            CAUSES("contention");
            park();
        }
        if (own < 2 && deadlocks)
            CAUSES("deadlock");
        arrive();
        if (own < 2)
            take(1 - own);
    }
}

#define KIND(name, setter, value)            \
    SCENARIO(name)                           \
    {                                        \
        pthread_mutexattr_init(&attributes); \
        setter(&attributes, value);          \
        cross(take_posix);                   \
    }

KIND(robust, pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST)
KIND(inherits_priority, pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT)
KIND(recursive, pthread_mutexattr_settype, PTHREAD_MUTEX_RECURSIVE)
KIND(checks_errors, pthread_mutexattr_settype, PTHREAD_MUTEX_ERRORCHECK)
KIND(adaptive, pthread_mutexattr_settype, PTHREAD_MUTEX_ADAPTIVE_NP)
KIND(shared, pthread_mutexattr_setpshared, PTHREAD_PROCESS_SHARED)

SCENARIO(standard)
{
    cross(take_standard);
}
