/* Programs that look deadlocked and are not. Each would go on if it were left alone. */
#include "record.h"

#include <time.h>

omp_lock_t lock;
pthread_mutex_t mutexes[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static volatile int needs_lock = 1;
static int held, result;

static void *hold_after_test(void *unused)
{
    if (omp_test_lock(&lock)) {
        post(&held);
        park();
        omp_unset_lock(&lock);
    }
    return unused;
}

static void *hold_on_condition(void *unused)
{
    if (needs_lock)
        omp_set_lock(&lock);
    post(&held);
    park();
    if (needs_lock)
        omp_unset_lock(&lock);
    return unused;
}

__attribute__((noinline)) static void take_lock(void)
{
    omp_set_lock(&lock);
    post(&held);
}

static void (*volatile release_lock)(omp_lock_t *) = omp_unset_lock;

static void *hold_through_helpers(void *unused)
{
    take_lock();
    park();
    release_lock(&lock);
    return unused;
}

/* The whole team waits, for a plain thread that will wake. */
static void wait_for_helper(void *(*helper)(void *))
{
    pthread_t thread;
    expect(4);
    omp_init_lock(&lock);
    pthread_create(&thread, NULL, helper, NULL);
    await(&held, 1);
#pragma omp parallel num_threads(3)
    {
        arrive();
        omp_set_lock(&lock);
        omp_unset_lock(&lock);
    }
}

SCENARIO(helper_tests)
{
    wait_for_helper(hold_after_test);
}

SCENARIO(helper_decides)
{
    wait_for_helper(hold_on_condition);
}

SCENARIO(helper_delegates)
{
    wait_for_helper(hold_through_helpers);
}

SCENARIO(lock_as_signal)
{
    expect(3);
    omp_init_lock(&lock);
#pragma omp parallel num_threads(3)
    if (omp_get_thread_num() == 1) {
        take_lock();
        arrive();
        omp_set_lock(&lock);
        post(&result);
    } else if (omp_get_thread_num() == 2) {
        await(&held, 1);
        park();
        omp_unset_lock(&lock);
    } else {
        arrive();
    }
}

/* The mutex names the parent's thread as its owner. */
SCENARIO(held_across_fork)
{
    expect(2);
    pthread_mutex_lock(&mutexes[0]);
    if (fork() != 0) {
        sleep(300);
        return;
    }
    alarm(300);
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 0) {
        park();
        pthread_mutex_unlock(&mutexes[0]);
    } else {
        arrive();
        pthread_mutex_lock(&mutexes[0]);
    }
}

/* Its name ends like that of the routine which waits for ever. */
__attribute__((noinline)) int timed_pthread_mutex_lock(pthread_mutex_t *mutex)
{
    struct timespec deadline = {.tv_sec = time(NULL) + 300};
    return pthread_mutex_timedlock(mutex, &deadline);
}

SCENARIO(timed_cycle)
{
    expect(2);
#pragma omp parallel num_threads(2)
    {
        int own = omp_get_thread_num();
        pthread_mutex_lock(&mutexes[own]);
#pragma omp barrier
        arrive();
        if (timed_pthread_mutex_lock(&mutexes[1 - own]) != 0)
            post(&result);
    }
}

/* Run with OMP_CANCELLATION=true. */
SCENARIO(cancelled)
{
    expect(4);
#pragma omp parallel num_threads(4)
    {
        if (omp_get_thread_num() == 2)
            park();
        arrive();
        if (omp_get_thread_num() == 1) {
#pragma omp cancel parallel
        }
#pragma omp barrier
        post(&result);
    }
}

SCENARIO(late_in_target)
{
    expect(4);
#pragma omp parallel num_threads(4)
    {
        if (omp_get_thread_num() == argument(0, 2))
            CAUSES("straggler");
        arrive();
        if (omp_get_thread_num() == argument(0, 2)) {
#pragma omp target
            sleep(300);
        }
#pragma omp barrier
        post(&result);
    }
}

/* Its inner loop is short and polls memory, but each turn gets something done. */
SCENARIO(atomic_updates)
{
    expect(2);
#pragma omp parallel num_threads(2)
    {
        arrive();
        while (omp_get_thread_num() == 1) {
            int old = __atomic_load_n(&result, __ATOMIC_RELAXED);
            while (!__sync_bool_compare_and_swap(&result, old, old ^ 1))
                old = __atomic_load_n(&result, __ATOMIC_RELAXED);
        }
    }
}

static volatile int workers_linger;

/* libgomp's workers call this after their last barrier, and before they clear their records. */
int pthread_detach(pthread_t thread)
{
    (void)thread;
    if (workers_linger) {
        say("\"lingers\":true");
        park();
    }
    return 0;
}

/* The inner teams are freed, or their memory is used again, while their workers are still there. */
SCENARIO(worker_outlives_team)
{
    enum { ROUNDS = 32 };
    expect(ROUNDS + 1);
    workers_linger = 1;
    omp_set_max_active_levels(2);
#pragma omp parallel num_threads(1)
    for (int round = 0; round < ROUNDS; round++) {
#pragma omp parallel num_threads(2)
        if (round == ROUNDS - 1) {
            say("\"number\":%d", omp_get_thread_num());
            park();
        }
    }
}
