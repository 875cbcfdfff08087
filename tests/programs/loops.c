/* Threads that stop inside worksharing loops, and say in which iteration. It is also built as C++.
 */
#include "record.h"

enum { TEAM_SIZE = 2, STOPS_AT_VISIT = 3 };

static __thread int visits;
static volatile long sink;
static omp_nest_lock_t gate;

/* The indices get here as one number, so that the compiler need not keep them as they are. */
__attribute__((noinline)) static void visit(const char *form, const char *names, long code)
{
    sink = code;
    if (++visits == STOPS_AT_VISIT)
        park_in_iteration(form, names, (int)code);
}

#define VISIT(names, code) visit(__func__, names, code)

static void plain(int n)
{
#pragma omp parallel for
    for (int i = 0; i < n; i++)
        VISIT("i", i);
}

static void constant_bounds(int n)
{
    int twice, i;
#pragma omp parallel for private(twice, i) schedule(static, 2)
    for (i = 7; i < 900; i += 3) {
        twice = 2 * i + n;
        VISIT("i", (twice - n) / 2);
    }
}

static void downwards(int n)
{
    long sum = 0;
#pragma omp parallel for schedule(dynamic, 5) reduction(+ : sum)
    for (long row = n; row > -n; row -= 2) {
        VISIT("row", row);
        sum += row;
    }
    sink = sum;
}

static void guided(int n)
{
#pragma omp parallel for schedule(guided, 4)
    for (size_t cell = 10; cell < (size_t)n; cell++) {
        if (cell % 2)
            VISIT("cell", (long)cell);
        else
            sink = 0;
    }
}

static void monotonic(int n)
{
#pragma omp parallel for schedule(monotonic : dynamic, 4)
    for (int i = 0; i < n; i++)
        VISIT("i", i);
}

static void at_run_time(int n)
{
    omp_set_schedule(omp_sched_dynamic, 6);
#pragma omp parallel for schedule(runtime)
    for (int i = 0; i < n; i++)
        VISIT("i", i);
}

static void collapsed(int n)
{
#pragma omp parallel for collapse(2)
    for (int y = 1; y < n; y++)
        for (int x = 5; x < n / 100 + 6; x++)
            VISIT("y x", 1000L * y + x);
}

static void collapsed_dynamic(int n)
{
    int z, y;
#pragma omp parallel for collapse(3) schedule(dynamic, 7)
    for (z = 1; z < n; z++) {
        for (y = 2; y < n / 50; y++) {
            for (long x = 3; x < n / 40; x++)
                VISIT("z y x", 1000000L * z + 1000L * y + x);
        }
    }
}

static void second_in_region(int n)
{
    int i, last = 0;
#pragma omp parallel
    for (int step = 0; step < n; step++) {
#pragma omp for schedule(dynamic) nowait
        for (i = 0; i < n; i++)
            sink = i;
#pragma omp for lastprivate(last)
        for (i = 20; i < n; i++) {
            last = i;
            VISIT("i", last);
        }
    }
    sink = last;
}

__attribute__((noinline)) static void orphan(int n)
{
    int k;
#pragma omp for
    for (k = 1; k <= n; k++)
        for (int inner = 0; inner < n / 50; inner++)
            VISIT("k", k);
}

static void orphaned(int n)
{
#pragma omp parallel
    orphan(n);
}

static void shadowed(int n)
{
#pragma omp parallel for
    for (int i = 3; i < n; i++) {
        long outer = i;
        for (int i = 500; i < 500 + n / 50; i++)
            VISIT("i", outer);
    }
}

/* The body does not use the indices. A thread's third iteration follows from its number. */

static void unused(int n)
{
#pragma omp parallel for schedule(static, 1)
    for (int i = 30; i < n; i++)
        VISIT("i", 30 + 2 * TEAM_SIZE + omp_get_thread_num());
}

static void unused_collapsed(int n)
{
#pragma omp parallel for schedule(static, 1) collapse(2)
    for (int y = 30; y < n; y++)
        for (int x = 8; x < n / 100 + 8; x++)
            VISIT("y x", 32008 + omp_get_thread_num());
}

static void unrolled(int n)
{
#pragma omp parallel for schedule(static, 4)
    for (int i = 0; i < 400; i++)
        VISIT("i", i + n - 200);
}

/* In these two, no thread is in a worksharing loop. */

static void after_a_loop(int n)
{
#pragma omp parallel
    {
#pragma omp for schedule(dynamic)
        for (int i = 0; i < n; i++)
            sink = i;
        for (int i = 0; i < n; i++)
            VISIT("", i);
    }
}

static void divided_by_hand(int n)
{
#pragma omp parallel
    for (int i = omp_get_thread_num(); i < n; i += omp_get_num_threads())
        VISIT("", i);
}

typedef void (*form_t)(int n);

static void *run_form(void *form)
{
    omp_set_num_threads(TEAM_SIZE);
    (*(form_t *)form)(argument(0, 200));
    return NULL;
}

SCENARIO(forms)
{
    static form_t all[] = {
        plain,          constant_bounds, downwards,         guided,           monotonic,
        at_run_time,    collapsed,       collapsed_dynamic, second_in_region, orphaned,
        shadowed,       unused,          unused_collapsed,  unrolled,         after_a_loop,
        divided_by_hand};
    const int count = sizeof all / sizeof *all;
    pthread_t thread;
    expect(TEAM_SIZE * count);
    for (int i = 0; i < count; i++)
        pthread_create(&thread, NULL, run_form, &all[i]);
    pthread_join(thread, NULL);
}

__attribute__((noinline)) static double solve(int row, double tolerance, const char *secret)
{
    float ratio = 0.1F * (float)argument(0, 1);
    unsigned char byte = (unsigned char)argument(0, 200);
    short offset = (short)-row;
    if (row == 61)
        park();
    long later = row + 1L;
    return tolerance * ratio + byte + offset + *secret + (double)later;
}

SCENARIO(one_stuck)
{
    int count = argument(0, 100);
    double results[100];
    expect(1);
#pragma omp parallel for num_threads(3) schedule(dynamic)
    for (int i = 0; i < count; i++)
        results[i] = solve(i, 1e-9, "x");
    sink = (long)results[0];
}

/* With 40 as its argument, that iteration never posts. */
SCENARIO(doacross)
{
    int silent = argument(0, 0);
    expect(1);
    arrive();
    for (;;) {
#pragma omp parallel for ordered(1) schedule(static, 1) num_threads(2)
        for (int i = 1; i < 100; i++) {
#pragma omp ordered depend(sink : i - 1)
            sink = i;
            if (i == silent) {
                say("\"skipped\":%d", i);
                continue;
            }
#pragma omp ordered depend(source)
        }
    }
}

/* One thread holds a lock through many loops. With 1 as the argument, the other needs it first. */
SCENARIO(far_ahead)
{
    static int is_held;
    omp_init_nest_lock(&gate);
    expect(1);
#pragma omp parallel num_threads(2)
    {
        if (omp_get_thread_num() == 0) {
            omp_set_nest_lock(&gate);
            post(&is_held);
        } else {
            await(&is_held, 1);
            arrive();
            if (argument(0, 0))
                omp_set_nest_lock(&gate);
        }
        for (;;) {
#pragma omp for schedule(dynamic) nowait
            for (int i = 0; i < 4; i++)
                sink = i;
            usleep(100);
        }
    }
}

/* With 1 as the argument, the task needs a lock that is held while the target region waits for it.
 */
SCENARIO(target_depends)
{
    static int has_begun;
    int value = 0;
    omp_init_nest_lock(&gate);
    expect(1);
#pragma omp parallel num_threads(2)
#pragma omp single
    {
        omp_set_nest_lock(&gate);
#pragma omp task depend(out : value)
        {
            post(&has_begun);
            if (!argument(0, 0))
                park();
            arrive();
            omp_set_nest_lock(&gate);
        }
        await(&has_begun, 1);
#pragma omp target depend(in : value) map(value)
        value++;
    }
}

__attribute__((noinline)) static void share_work(int n)
{
#pragma omp for
    for (int i = 0; i < n; i++)
        sink = i;
    sink = n;
}

SCENARIO(loop_in_single)
{
    expect(1);
#pragma omp parallel num_threads(3)
    {
#pragma omp single
        {
            say("\"single_line\":%d", __LINE__ - 2);
            arrive();
            share_work(argument(0, 9));
        }
        sink = 0;
    }
}

SCENARIO(loop_after_single)
{
    expect(1);
#pragma omp parallel num_threads(3)
    {
#pragma omp single nowait
        park();
        share_work(argument(0, 9));
        sink = 0;
    }
}
