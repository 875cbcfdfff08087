/* Programs that end by a signal. */
#include "record.h"

static int *volatile nowhere;
static int others, result;

static void crash_in_worker(void (*crash)(void))
{
    int size = argument(0, 4);
#pragma omp parallel num_threads(size)
    if (omp_get_thread_num() == 2) {
        await(&others, size - 1);
        usleep(100 * 1000);
        CAUSES("crash");
        crash();
    } else {
        post(&others);
    }
}

__attribute__((noinline)) static void store(void)
{
    say("\"line\":%d", __LINE__ + 1);
    *nowhere = 1;
}

SCENARIO(null_pointer)
{
    crash_in_worker(store);
}

SCENARIO(aborts)
{
    crash_in_worker(abort);
}

SCENARIO(null_function)
{
    crash_in_worker((void (*)(void))nowhere);
}

__attribute__((noinline)) static void recurse(void)
{
    volatile char buffer[512];
    buffer[0] = 1;
    if (!nowhere)
        recurse();
    result += buffer[0];
}

SCENARIO(deep_recursion)
{
    crash_in_worker(recurse);
}

__attribute__((noinline)) static void use_large_array(void)
{
    volatile char buffer[64 << 20];
    for (size_t i = sizeof buffer; i > 0; i -= 1024)
        buffer[i - 1] = 1;
}

SCENARIO(large_array)
{
    crash_in_worker(use_large_array);
}

/* Run with a stack size below 10 MB. Each worker's array lands in the stack of another. */
SCENARIO(scratch_array)
{
    size_t count = (size_t)argument(0, 10) << 17;
#pragma omp parallel num_threads(4)
    {
        volatile double scratch[count];
        for (size_t i = 0; i < count; i++)
            scratch[i] = (double)i;
    }
}

static void descend(int left)
{
    if (left == 0) {
        CAUSES("crash");
        store();
        return;
    }
#pragma omp task untied
    descend(left - 1);
#pragma omp taskwait
}

/* Run with a large OMP_STACKSIZE. */
SCENARIO(untied_tasks)
{
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1)
        descend(argument(0, 15000));
    else
        sleep(300);
}
