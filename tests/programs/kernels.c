/* What the benchmarks time. Each says how many seconds one unit took, at its best. */
#include "record.h"

enum { ROUNDS = 7, CELLS = 1 << 16 };

static double cells[CELLS];
static omp_lock_t lock;

static void time_units(void (*run)(int units), int units)
{
    double best = 1e9;
    omp_init_lock(&lock);
    for (int round = 0; round < ROUNDS; round++) {
        double start = omp_get_wtime();
        run(units);
        double took = (omp_get_wtime() - start) / units;
        best = took < best ? took : best;
    }
    say("\"seconds\":%g", best);
}

#define KERNEL(name, count)            \
    static void run_##name(int units); \
    SCENARIO(name)                     \
    {                                  \
        time_units(run_##name, count); \
    }                                  \
    static void run_##name(int units)

KERNEL(loop, 300)
{
    while (units--) {
#pragma omp parallel for num_threads(2)
        for (int i = 0; i < CELLS; i++)
            cells[i] = cells[i] / (i + 2.0) + 1;
    }
}

KERNEL(tasks, 4000)
{
#pragma omp parallel num_threads(2)
#pragma omp single
    for (int i = 0; i < units; i++) {
#pragma omp task
        for (double end = omp_get_wtime() + 10e-6; omp_get_wtime() < end;)
            continue;
    }
}

#define NOTHING __asm__ volatile("")

KERNEL(region, 10000)
{
    while (units--) {
#pragma omp parallel num_threads(2)
        NOTHING;
    }
}

KERNEL(barrier, 20000)
{
#pragma omp parallel num_threads(2)
    for (int i = 0; i < units; i++) {
#pragma omp barrier
    }
}

KERNEL(task, 200000)
{
#pragma omp parallel num_threads(1)
    for (int i = 0; i < units; i++) {
#pragma omp task
        NOTHING;
    }
}

KERNEL(critical, 500000)
{
    while (units--) {
#pragma omp critical
        NOTHING;
    }
}

KERNEL(set_lock, 500000)
{
    while (units--) {
        omp_set_lock(&lock);
        omp_unset_lock(&lock);
    }
}

SCENARIO(long_job)
{
    run_tasks(600000);
    exit(0);
}

/* One thread of a team says how long each pause was. */
SCENARIO(pauses)
{
    expect(argument(0, 256));
#pragma omp parallel num_threads(argument(0, 256))
    {
        arrive();
        if (omp_get_thread_num() != 0)
            sleep(300);
        for (double before = omp_get_wtime();;) {
            double now = omp_get_wtime();
            if (now - before > 1e-3)
                say("\"seconds\":%g", now - before);
            before = now;
        }
    }
}
