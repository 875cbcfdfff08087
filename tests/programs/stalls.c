/* Programs that are stuck without a deadlock. Each thread that is to blame says so. */
#include "record.h"

#include <sys/wait.h>

static int held, result;

__attribute__((noinline)) static void synchronize(void)
{
#pragma omp barrier
    post(&result);
}

__attribute__((noinline)) static void dawdle(void)
{
    CAUSES("straggler");
    park();
    post(&result);
}

SCENARIO(straggler)
{
    expect(argument(0, 6));
#pragma omp parallel num_threads(argument(0, 6))
    if (omp_get_thread_num() == 3)
        dawdle();
    else
        arrive();
}

SCENARIO(primary_straggles)
{
    expect(4);
#pragma omp parallel num_threads(4)
    {
        if (omp_get_thread_num() == 0)
            dawdle();
        arrive();
        synchronize();
    }
}

/* From five threads on, libomp gathers a reduction in a barrier of its own. */
SCENARIO(in_reduction)
{
    int sum = 0;
    expect(8);
#pragma omp parallel for reduction(+ : sum) schedule(static) num_threads(8)
    for (int i = 0; i < 8; i++) {
        (i == 5 ? dawdle : arrive)();
        sum += i;
    }
    result = sum;
}

/* GCC makes several copies of the loop's one barrier. */
SCENARIO(copied_barrier)
{
    expect(4);
#pragma omp parallel num_threads(4)
    {
        int number = omp_get_thread_num();
        if (number == 3)
            dawdle();
        arrive();
        if (number == 0)
            post(&held);
#pragma omp for schedule(dynamic)
        for (int i = 0; i < 1; i++)
            post(&result);
        if (number == 0)
            say("\"done\":true");
    }
}

SCENARIO(two_barriers)
{
    expect(4);
#pragma omp parallel num_threads(4)
    if (omp_get_thread_num() == 3) {
        park();
    } else if (omp_get_thread_num() == 1) {
        CAUSES("barrier_mismatch");
        arrive();
#pragma omp barrier
        post(&result);
    } else {
        arrive();
        synchronize();
    }
}

SCENARIO(skipped_barrier)
{
    expect(4);
#pragma omp parallel num_threads(4)
    {
        if (omp_get_thread_num() == 2)
            CAUSES("barrier_mismatch");
        arrive();
        if (omp_get_thread_num() != 2)
            synchronize();
    }
}

SCENARIO(forked_child)
{
    expect(1);
#pragma omp parallel num_threads(3)
    post(&result);
    if (fork() != 0) {
        wait(NULL);
        return;
    }
    alarm(300);
    CAUSES("lost_team");
    arrive();
#pragma omp parallel num_threads(3)
    post(&result);
}

SCENARIO(fork_in_region)
{
    expect(1);
#pragma omp parallel num_threads(3)
    {
        if (omp_get_thread_num() == 0 && fork() == 0) {
            alarm(300);
            CAUSES("lost_team");
            arrive();
        } else {
            sleep(300);
        }
    }
}

static void approach(const char *name, int line)
{
    int holds = omp_get_thread_num() >= 2;
    await(&held, holds ? 0 : 2);
    say("\"critical\":\"%s\",\"holds\":%d,\"line\":%d", name, holds, line);
    arrive();
}

__attribute__((noinline)) static void stay_north(void)
{
    approach("north", __LINE__ + 1);
#pragma omp critical(north)
    {
        post(&held);
        sleep(300);
    }
}

__attribute__((noinline)) static void stay_south(void)
{
    approach("south", __LINE__ + 1);
#pragma omp critical(south)
    {
        post(&held);
        sleep(300);
    }
}

/* Four threads, two criticals: two are inside, and one waits for each. */
SCENARIO(two_criticals)
{
    expect(4);
#pragma omp parallel num_threads(4)
    (omp_get_thread_num() % 2 ? stay_north : stay_south)();
}

static omp_lock_t lock;

__attribute__((noinline)) static void take_lock(void)
{
    omp_set_lock(&lock);
    post(&held);
}

static void *sleep_with_lock(void *unused)
{
    take_lock();
    park();
    omp_unset_lock(&lock);
    return unused;
}

/* The whole team waits, for a plain thread that will wake. */
SCENARIO(sleeping_holder)
{
    pthread_t thread;
    expect(3);
    omp_init_lock(&lock);
    pthread_create(&thread, NULL, sleep_with_lock, NULL);
    await(&held, 1);
#pragma omp parallel num_threads(2)
    {
        arrive();
        omp_set_lock(&lock);
    }
}
