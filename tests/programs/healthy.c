/* Busy and contended, but never stuck. */
#include "record.h"

#include <sched.h>

static omp_lock_t locks[2];
static omp_nest_lock_t nest_lock;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static volatile long total;

__attribute__((noinline)) static void work(int amount)
{
    for (int i = 0; i < amount; i++)
        total++;
    if (amount % 7 == 0)
        sched_yield();
}

static void contend(int round)
{
    omp_set_lock(&locks[0]);
    omp_set_lock(&locks[1]);
    work(round % 300);
    omp_unset_lock(&locks[0]);
    omp_unset_lock(&locks[1]);
#pragma omp critical(outer)
    {
#pragma omp critical
        work(round % 200);
    }
#pragma omp critical
    work(round % 100);
    omp_set_nest_lock(&nest_lock);
    omp_set_nest_lock(&nest_lock);
    pthread_mutex_lock(&mutex);
    omp_unset_nest_lock(&nest_lock);
    omp_unset_nest_lock(&nest_lock);
    work(round % 150);
    pthread_mutex_unlock(&mutex);
}

static void start(void)
{
    omp_set_nested(1);
    omp_init_lock(&locks[0]);
    omp_init_lock(&locks[1]);
    omp_init_nest_lock(&nest_lock);
    expect(1);
    arrive();
}

SCENARIO(locks_and_barriers)
{
    start();
#pragma omp parallel num_threads(4)
    for (int round = 0;; round++) {
        contend(round);
        if (round % 4 == 0) {
#pragma omp barrier
        }
#pragma omp for ordered schedule(dynamic) nowait
        for (int i = 0; i < 4; i++) {
#pragma omp ordered
            contend(round + i);
        }
    }
}

static void spawn(int depth, int round)
{
    int cell = 0;
    if (depth == 0) {
        contend(round);
        return;
    }
#pragma omp task depend(out : cell)
    spawn(depth - 1, round + 1);
#pragma omp task depend(in : cell) if (round % 3)
    spawn(depth - 1, round + 2);
#pragma omp taskgroup
    {
#pragma omp task
        spawn(depth - 1, round + 3);
    }
#pragma omp taskwait
    (void)cell;
}

SCENARIO(tasks)
{
    start();
#pragma omp parallel num_threads(3)
    for (int round = 0;; round++) {
#pragma omp single
        spawn(3, round);
    }
}

/* Each directive has one level and one size, which any consistent answer must show. */
static void fork_and_join(int round)
{
#pragma omp parallel num_threads(3) /* level 1 */
    {
        work(round % 50);
#pragma omp parallel num_threads(1) /* level 2 */
        {
#pragma omp parallel num_threads(2) /* level 3 */
            {
#pragma omp task /* level 3 */
                work(round % 30);
            }
        }
    }
#pragma omp parallel num_threads(2) /* level 1 */
    {
#pragma omp task /* level 1 */
        contend(round);
    }
#pragma omp parallel num_threads(1) /* level 1 */
    work(round % 20);
}

SCENARIO(forks)
{
    start();
    for (int round = 0; round != argument(0, -1); round++)
        fork_and_join(round);
}

__attribute__((noinline)) static void take(omp_lock_t *lock)
{
    omp_set_lock(lock);
    total++;
}

static void *hold_lock(void *unused)
{
    for (;;) {
        take(&locks[0]);
        for (int i = 0; i < 100000; i++)
            total++;
        omp_unset_lock(&locks[0]);
    }
    return unused;
}

/* The whole team waits, for a thread that is not in it. */
SCENARIO(outside_holder)
{
    pthread_t thread;
    start();
    pthread_create(&thread, NULL, hold_lock, NULL);
#pragma omp parallel num_threads(2)
    for (;;) {
        omp_set_lock(&locks[0]);
        omp_unset_lock(&locks[0]);
    }
}

static void *short_lived(void *unused)
{
    return unused;
}

SCENARIO(churn)
{
    start();
#pragma omp parallel num_threads(2)
    for (;;) {
        pthread_t thread;
        pthread_create(&thread, NULL, short_lived, NULL);
        pthread_join(thread, NULL);
    }
}

SCENARIO(doacross)
{
    start();
    for (int round = 0;; round++) {
#pragma omp parallel for ordered(1) schedule(static, 1) num_threads(2 + round % 3)
        for (int i = 1; i < 12; i++) {
#pragma omp ordered depend(sink : i - 1)
            work(round % 300);
#pragma omp ordered depend(source)
        }
    }
}

static void *work_in_a_team(void *unused)
{
#pragma omp parallel num_threads(2)
    work(100);
    return unused;
}

/* The thread that is joined is often just starting or ending. */
SCENARIO(joins)
{
    start();
    for (;;) {
        pthread_t thread;
        pthread_create(&thread, NULL, work_in_a_team, NULL);
        pthread_join(thread, NULL);
    }
}
