/* Loops whose variables optimizers describe wrongly. Saying a value would make the compiler keep
 * it, so a build with -DTELLS records the truth, and an optimized one stops at the same visits. */
#include "record.h"

enum { TEAM_SIZE = 2, STOPS_AT_VISIT = 3, SIZE = 400 };

static __thread int visits;
static volatile long sink;
double field[SIZE][9], source[SIZE];
int table[SIZE];

__attribute__((noinline)) static void visit(const char *form)
{
    if (++visits < STOPS_AT_VISIT)
        return;
    say("\"stop\":\"%s %d\"", form, omp_get_thread_num());
    park();
}

#ifdef TELLS
#define TELL(name)                    \
    if (visits == STOPS_AT_VISIT - 1) \
    say("\"variable\":\"%s\",\"value\":%ld", #name, (long)(name))
#else
#define TELL(name)
#endif

/* Only pointers and offsets are left of the index. */
static void strided(int n, int width)
{
#pragma omp parallel for
    for (int i = 1; i < n; i++) {
        field[i][width] = source[i - 1];
        TELL(i);
        TELL(width);
        visit("strided");
    }
}

static void backwards(int n, int width)
{
#pragma omp parallel for
    for (long i = 300; i > n; i -= 2) {
        TELL(i);
        visit("backwards");
        field[i][width] += 1;
    }
}

static void in_chunks(int n, int width)
{
#pragma omp parallel for num_threads(width / 3) schedule(dynamic, 50)
    for (int i = 4; i < n; i++) {
        source[i] = field[i][0];
        TELL(i);
        visit("in_chunks");
    }
}

/* Clang keeps the first value of `i` in force through the loop. */
static void nest(int n, int width)
{
#pragma omp parallel
    {
        int i, j, m;
#pragma omp for
        for (i = 0; i < n; i++) {
            for (j = 0; j < table[0] + width; j++)
                for (m = 0; m < 3; m++)
                    field[i + j][m] = 0;
            TELL(i);
            TELL(j);
            TELL(m);
            visit("nest");
        }
    }
}

/* GCC gives `ahead` as a formula of `step`, which it has already advanced. */
static void in_steps(int n, int width)
{
#pragma omp parallel
    for (int step = 1; step < width; step++) {
        int next = step + 1, ahead = step + 2;
        sink = next;
        int scale = table[ahead];
#pragma omp for
        for (int i = 0; i < n; i++) {
            field[i][1] = scale;
            TELL(i);
            TELL(step);
            TELL(next);
            TELL(ahead);
            TELL(scale);
            visit("in_steps");
        }
    }
}

/* The compiler makes a copy of the loop for a width of zero. */
static void copied(int n, int width)
{
#pragma omp parallel for
    for (int i = 2; i < n; i++)
        for (int j = 0; j < width; j++) {
            field[i][j] = 1;
            TELL(i);
            TELL(j);
            visit("copied");
        }
}

/* The first iteration differs, so a compiler may run it apart. */
static void lagging(int n, int width)
{
#pragma omp parallel
    {
        int previous = 0, phase = 1;
        table[1] = phase;
        phase = 2;
#pragma omp for
        for (int i = 0; i < n; i++) {
            field[i][phase] = previous;
            TELL(i);
            TELL(previous);
            TELL(phase);
            visit("lagging");
            previous = width;
        }
    }
}

/* Nothing has been stored in `result` or `spare`, so they have no value to record. */
static void not_yet_set(int n, int width)
{
#pragma omp parallel
    {
        long result, spare;
#pragma omp for
        for (int i = 0; i < n; i++) {
            TELL(i);
            visit("not_yet_set");
        }
        result = width;
        spare = result;
        sink = spare;
    }
}

/* Both branches of the preprocessor open the loop's block. */
static void two_heads(int n, int width)
{
#pragma omp parallel for
#ifndef _OPENMP
    for (int i = 50; i < n; i++) {
#else
    for (int i = 5; i < n; i++) {
#endif
        field[i][2] = width;
        TELL(i);
        visit("two_heads");
    }
}

__attribute__((noinline)) static void share_out(int n)
{
#pragma omp for
    for (int i = 7; i < n; i++) {
        source[i] = 1;
        TELL(i);
        visit("after_two_heads");
    }
}

static void after_two_heads(int n, int width)
{
#pragma omp parallel
    {
        omp_get_num_threads() > 1 ? share_out(n) : abort();
#pragma omp for
        for (int i = 0; i < width; i++)
            sink = i;
    }
}

typedef void (*form_t)(int n, int width);

static void *run_form(void *form)
{
    omp_set_num_threads(TEAM_SIZE);
    (*(form_t *)form)(argument(0, 200), argument(1, 3));
    return NULL;
}

SCENARIO(forms)
{
    static form_t all[] = {strided, backwards, in_chunks,   nest,      in_steps,
                           copied,  lagging,   not_yet_set, two_heads, after_two_heads};
    const int count = sizeof all / sizeof *all;
    pthread_t thread;
    /* The team of in_chunks has one thread, so that the same chunk comes first in every run. */
    expect(TEAM_SIZE * count - 1);
    for (int i = 0; i < count; i++)
        pthread_create(&thread, NULL, run_form, &all[i]);
    pthread_join(thread, NULL);
}
