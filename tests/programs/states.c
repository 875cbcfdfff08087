/* One thread works, and the other waits for it. The first argument is the number of the waiter. */
#include "record.h"

static omp_lock_t plain_lock;
static omp_nest_lock_t nest_lock;
static int held, made, result;

static int is_waiter(void)
{
    return omp_get_thread_num() == argument(0, 1);
}

static void work(void)
{
    post(&held);
    say("\"state\":\"working\"");
    park();
}

SCENARIO(barrier)
{
    expect(2);
#pragma omp parallel num_threads(2)
    {
        if (!is_waiter())
            work();
        WAITS("barrier", _Pragma("omp barrier"));
        post(&result);
    }
}

/* At -O2 the function ends in a jump to the runtime. */
SCENARIO(last_barrier)
{
    expect(2);
#pragma omp parallel num_threads(2)
    {
        if (!is_waiter())
            work();
        WAITS("barrier", _Pragma("omp barrier"));
    }
}

SCENARIO(loop_end)
{
    expect(2);
#pragma omp parallel num_threads(2)
    {
#pragma omp for schedule(static)
        for (int i = 0; i < 2; i++) {
            if (!is_waiter())
                work();
            say("\"state\":\"barrier\"");
            arrive();
        }
        post(&result);
    }
}

SCENARIO(region_end)
{
    expect(2);
#pragma omp parallel num_threads(2)
    {
        if (!is_waiter())
            work();
        say("\"state\":\"barrier\"");
        arrive();
    }
}

SCENARIO(idle)
{
    expect(1);
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1)
        say("\"state\":\"idle\"");
    work();
}

/* libomp may not wake a thread that has gone to sleep before there was a task. */
static int makes_tasks(void)
{
    await(&made, !is_waiter());
    return is_waiter();
}

static void hand_over(void)
{
    post(&made);
    await(&held, 1);
}

SCENARIO(taskwait)
{
    expect(2);
#pragma omp parallel num_threads(2)
    if (makes_tasks()) {
#pragma omp task
        work();
        hand_over();
        WAITS("taskwait", _Pragma("omp taskwait"));
        post(&result);
    }
}

SCENARIO(taskgroup)
{
    expect(2);
#pragma omp parallel num_threads(2)
    if (makes_tasks()) {
#pragma omp taskgroup
        {
#pragma omp task
            work();
            hand_over();
            say("\"state\":\"taskgroup\"");
            arrive();
        }
        post(&result);
    }
}

SCENARIO(dependence)
{
    expect(2);
#pragma omp parallel num_threads(2)
    if (makes_tasks()) {
#pragma omp task depend(out : result)
        work();
        hand_over();
        say("\"state\":\"taskwait\"");
        arrive();
#pragma omp task depend(in : result) if (0)
        post(&result);
    }
}

SCENARIO(critical)
{
    expect(2);
#pragma omp parallel num_threads(2)
    if (is_waiter()) {
        await(&held, 1);
        WAITS("critical", _Pragma("omp critical") post(&result));
    } else {
#pragma omp critical
        work();
    }
}

SCENARIO(named_critical)
{
    expect(2);
#pragma omp parallel num_threads(2)
    if (is_waiter()) {
        await(&held, 1);
        WAITS("critical", _Pragma("omp critical(update)") post(&result));
    } else {
#pragma omp critical(update)
        work();
    }
}

SCENARIO(lock)
{
    expect(2);
    omp_init_lock(&plain_lock);
#pragma omp parallel num_threads(2)
    if (is_waiter()) {
        await(&held, 1);
        WAITS("lock", omp_set_lock(&plain_lock));
    } else {
        omp_set_lock(&plain_lock);
        work();
    }
}

SCENARIO(nested_lock)
{
    expect(2);
    omp_init_nest_lock(&nest_lock);
#pragma omp parallel num_threads(2)
    if (is_waiter()) {
        await(&held, 1);
        WAITS("lock", omp_set_nest_lock(&nest_lock));
        post(&result);
    } else {
        omp_set_nest_lock(&nest_lock);
        work();
    }
}

SCENARIO(ordered)
{
    expect(2);
#pragma omp parallel num_threads(2)
    {
        await(&held, is_waiter());
#pragma omp for ordered schedule(dynamic)
        for (int i = 0; i < 2; i++) {
            if (is_waiter()) {
                say("\"state\":\"ordered\"");
                arrive();
            }
#pragma omp ordered
            work();
        }
    }
}
