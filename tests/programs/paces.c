/* Healthy programs, at different paces. */
#include "record.h"

#include <sched.h>

static volatile double total;

__attribute__((noinline)) static void nap(int microseconds)
{
    usleep((useconds_t)microseconds);
    total += 1;
}

/* Thread 1 takes three times as long as thread 0, which thus waits for two thirds of the time. */
SCENARIO(imbalanced)
{
    expect(1);
    arrive();
    for (;;) {
#pragma omp parallel num_threads(2)
        nap(omp_get_thread_num() ? 9000 : 3000);
    }
}

__attribute__((noinline)) static void compute(int rounds)
{
    double value = total;
    for (int i = 0; i < rounds; i++)
        value = value * 0.999 + i;
    total = value > 0;
}

/* The same imbalance in computing, with the pace said often, so that a slowdown can be measured. */
SCENARIO(lopsided)
{
    int rounds = argument(0, 100000);
    expect(1);
    arrive();
    for (int steps = 0;; steps++) {
#pragma omp parallel num_threads(2)
        compute(omp_get_thread_num() ? 3 * rounds : rounds);
        if (steps % 20 == 0)
            say("\"steps\":%d,\"seconds\":%f", steps, omp_get_wtime());
    }
}

/* Its arguments are the threads, and the processors that they may use. */
SCENARIO(busy)
{
    cpu_set_t allowed, kept;
    sched_getaffinity(0, sizeof allowed, &allowed);
    CPU_ZERO(&kept);
    for (int cpu = 0; cpu < CPU_SETSIZE && CPU_COUNT(&kept) < argument(1, 1); cpu++)
        if (CPU_ISSET(cpu, &allowed))
            CPU_SET(cpu, &kept);
    expect(argument(0, 2));
#pragma omp parallel num_threads(argument(0, 2))
    {
        sched_setaffinity(0, sizeof kept, &kept);
        arrive();
        for (;;)
            total += 1;
    }
}
