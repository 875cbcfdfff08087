/* Deadlocks. Each thread that is to blame says so. */
#include "record.h"

omp_lock_t first_lock, second_lock;
omp_nest_lock_t nest_locks[3];
pthread_mutex_t first_mutex = PTHREAD_MUTEX_INITIALIZER, second_mutex = PTHREAD_MUTEX_INITIALIZER;
static int held, result;

static void start(int arrivals)
{
    expect(arrivals);
    omp_set_nested(1);
    omp_init_lock(&first_lock);
    omp_init_lock(&second_lock);
    for (int i = 0; i < 3; i++)
        omp_init_nest_lock(&nest_locks[i]);
}

/* Holds something, and goes on to wait for good once `holders` do. */
static void join_deadlock(int holders)
{
    post(&held);
    await(&held, holders);
    CAUSES("deadlock");
    arrive();
}

static void stand_by(int holders)
{
    await(&held, holders);
    arrive();
}

SCENARIO(lock_order)
{
    start(4);
#pragma omp parallel num_threads(4)
    if (omp_get_thread_num() == 1) {
        omp_set_lock(&first_lock);
        join_deadlock(2);
        omp_set_lock(&second_lock);
        post(&result);
    } else if (omp_get_thread_num() == 2) {
        omp_set_lock(&second_lock);
        join_deadlock(2);
        omp_set_lock(&first_lock);
    } else {
        stand_by(2);
    }
}

static void *spin(void *unused)
{
    for (volatile int turns = 0; turns >= 0; turns = 1)
        continue;
    return unused;
}

SCENARIO(beside_a_busy_thread)
{
    pthread_t thread;
    pthread_create(&thread, NULL, spin, NULL);
    lock_order();
}

SCENARIO(lock_twice)
{
    start(3);
#pragma omp parallel num_threads(3)
    if (omp_get_thread_num() == 0) {
        omp_set_lock(&first_lock);
        join_deadlock(1);
        omp_set_lock(&first_lock);
    } else {
        stand_by(1);
    }
}

SCENARIO(lock_twice_serial)
{
    start(1);
    omp_set_lock(&first_lock);
    join_deadlock(1);
    omp_set_lock(&first_lock);
    post(&result);
}

SCENARIO(heap_locks)
{
    omp_lock_t *locks = calloc(2, sizeof *locks);
    start(2);
    omp_init_lock(&locks[0]);
    omp_init_lock(&locks[1]);
#pragma omp parallel num_threads(2)
    {
        omp_set_lock(&locks[omp_get_thread_num()]);
        join_deadlock(2);
        omp_set_lock(&locks[1 - omp_get_thread_num()]);
        post(&result);
    }
    free(locks);
}

SCENARIO(nest_lock_ring)
{
    start(5);
#pragma omp parallel num_threads(5)
    if (omp_get_thread_num() < 3) {
        omp_set_nest_lock(&nest_locks[omp_get_thread_num()]);
        join_deadlock(3);
        omp_set_nest_lock(&nest_locks[(omp_get_thread_num() + 1) % 3]);
    } else {
        stand_by(3);
    }
}

/* Thread 2 waits for a lock of the cycle, but is no part of it. */
SCENARIO(nest_lock_victim)
{
    start(3);
#pragma omp parallel num_threads(3)
    {
        int number = omp_get_thread_num();
        if (number < 2) {
            omp_set_nest_lock(&nest_locks[number]);
            join_deadlock(2);
        } else {
            stand_by(2);
        }
        omp_set_nest_lock(&nest_locks[(number + 1) % 2]);
        post(&result);
    }
}

__attribute__((noinline)) static void enter_north(void)
{
#pragma omp critical(north)
    post(&result);
}

__attribute__((noinline)) static void enter_south(void)
{
#pragma omp critical(south)
    post(&result);
}

__attribute__((noinline)) static void enter_unnamed(void)
{
#pragma omp critical
    post(&result);
}

SCENARIO(critical_order)
{
    start(4);
#pragma omp parallel num_threads(4)
    if (omp_get_thread_num() == 0) {
#pragma omp critical(north)
        {
            join_deadlock(2);
            enter_south();
        }
    } else if (omp_get_thread_num() == 3) {
#pragma omp critical(south)
        {
            join_deadlock(2);
            enter_north();
        }
    } else {
        stand_by(2);
    }
}

SCENARIO(critical_reentry)
{
    start(3);
#pragma omp parallel num_threads(3)
    if (omp_get_thread_num() == 2) {
#pragma omp critical
        {
            join_deadlock(1);
            enter_unnamed();
        }
    } else {
        stand_by(1);
        enter_unnamed();
    }
}

SCENARIO(critical_and_nest_lock)
{
    start(2);
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 0) {
#pragma omp critical(north)
        {
            join_deadlock(2);
            omp_set_nest_lock(&nest_locks[0]);
        }
    } else {
        omp_set_nest_lock(&nest_locks[0]);
        join_deadlock(2);
        enter_north();
    }
}

__attribute__((noinline)) static void synchronize(void)
{
#pragma omp barrier
    post(&result);
}

SCENARIO(barrier_in_critical)
{
    start(2);
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1) {
#pragma omp critical(north)
        {
            join_deadlock(1);
            synchronize();
        }
    } else {
        await(&held, 1);
        join_deadlock(1);
        enter_north();
        synchronize();
    }
}

SCENARIO(barrier_with_nest_lock)
{
    start(3);
#pragma omp parallel num_threads(3)
    {
        if (omp_get_thread_num() == 0) {
            omp_set_nest_lock(&nest_locks[0]);
            join_deadlock(1);
        } else if (omp_get_thread_num() == 1) {
            await(&held, 1);
            join_deadlock(1);
            omp_set_nest_lock(&nest_locks[0]);
        } else {
            stand_by(1);
        }
        synchronize();
    }
}

SCENARIO(mutex_order)
{
    start(3);
#pragma omp parallel num_threads(3)
    if (omp_get_thread_num() < 2) {
        pthread_mutex_lock(omp_get_thread_num() ? &first_mutex : &second_mutex);
        join_deadlock(2);
        pthread_mutex_lock(omp_get_thread_num() ? &second_mutex : &first_mutex);
    } else {
        stand_by(2);
    }
}

SCENARIO(mutex_and_critical)
{
    start(2);
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 0) {
        pthread_mutex_lock(&first_mutex);
        join_deadlock(2);
        enter_south();
    } else {
#pragma omp critical(south)
        {
            join_deadlock(2);
            pthread_mutex_lock(&first_mutex);
        }
    }
}

SCENARIO(mutex_across_region)
{
    start(3);
    pthread_mutex_lock(&first_mutex);
#pragma omp parallel num_threads(3)
    if (omp_get_thread_num() < 2) {
        join_deadlock(2);
        if (omp_get_thread_num() == 1)
            pthread_mutex_lock(&first_mutex);
    } else {
        stand_by(2);
    }
}

/* libomp may not wake a thread that has gone to sleep before there was a task. */
static int makes_tasks(void)
{
    await(&held, omp_get_thread_num());
    return omp_get_thread_num() == 0;
}

static void want_nest_lock(void)
{
    join_deadlock(2);
    omp_set_nest_lock(&nest_locks[0]);
}

SCENARIO(taskwait_with_lock)
{
    start(2);
#pragma omp parallel num_threads(2)
    if (makes_tasks()) {
        omp_set_nest_lock(&nest_locks[0]);
#pragma omp task
        want_nest_lock();
        join_deadlock(2);
#pragma omp taskwait
    }
}

SCENARIO(taskgroup_with_lock)
{
    start(2);
#pragma omp parallel num_threads(2)
    if (makes_tasks()) {
        omp_set_nest_lock(&nest_locks[0]);
#pragma omp taskgroup
        {
#pragma omp task
            {
#pragma omp task
                want_nest_lock();
            }
            join_deadlock(2);
        }
    }
}

SCENARIO(dependence_with_lock)
{
    start(2);
#pragma omp parallel num_threads(2)
    if (makes_tasks()) {
        omp_set_nest_lock(&nest_locks[0]);
#pragma omp task depend(out : result)
        want_nest_lock();
        join_deadlock(2);
#pragma omp task depend(in : result) if (0)
        post(&result);
    }
}

SCENARIO(ordered_with_lock)
{
    start(2);
#pragma omp parallel for ordered schedule(static, 1) num_threads(2)
    for (int i = 0; i < 2; i++) {
        if (i == 1) {
            omp_set_nest_lock(&nest_locks[0]);
            join_deadlock(2);
        }
#pragma omp ordered
        want_nest_lock();
    }
}

SCENARIO(across_teams)
{
    start(4);
#pragma omp parallel num_threads(2)
    {
        int team = omp_get_thread_num();
#pragma omp parallel num_threads(2)
        if (omp_get_thread_num() == 1) {
            omp_set_nest_lock(&nest_locks[team]);
            join_deadlock(2);
            omp_set_nest_lock(&nest_locks[1 - team]);
        } else {
            stand_by(2);
        }
    }
}
