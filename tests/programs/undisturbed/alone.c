/* Each scenario prints what the agent could change, and must print the same without it. */
#include "../record.h"

#include <dlfcn.h>
#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>

static int count, errno_at_start, allocations;
static omp_lock_t lock;

__attribute__((constructor(101))) static void note_errno(void)
{
    errno_at_start = errno;
}

/* glibc's own allocator has a second set of names. */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t items, size_t size);

void *malloc(size_t size)
{
    post(&allocations);
    return __libc_malloc(size);
}

void *calloc(size_t items, size_t size)
{
    post(&allocations);
    return __libc_calloc(items, size);
}

static void use_constructs(void)
{
#pragma omp parallel if (count < 0)
    {
#pragma omp task if (0)
#pragma omp critical
        count++;
        omp_set_lock(&lock);
        omp_unset_lock(&lock);
#pragma omp taskwait
#pragma omp barrier
    }
}

SCENARIO(keeps_errno_and_dlerror)
{
    omp_init_lock(&lock);
    printf("%d %p\n", errno_at_start, dlopen("/no/such/library", RTLD_NOW));
    errno = EDOM;
    use_constructs();
    printf("%d ", errno);
    const char *error = dlerror();
    puts(error ? error : "no error");
}

SCENARIO(allocates_no_more)
{
    omp_init_lock(&lock);
    int before = allocations;
    use_constructs();
    printf("%d\n", allocations - before);
}

SCENARIO(wide_doacross)
{
    int sums[40] = {0};
    /* clang-format off */
#pragma omp parallel for ordered(17) num_threads(2) schedule(static, 1)
    for (int row = 1; row < 40; row++)
    for (int a = 0; a < 1; a++) for (int b = 0; b < 1; b++) for (int c = 0; c < 1; c++)
    for (int d = 0; d < 1; d++) for (int e = 0; e < 1; e++) for (int f = 0; f < 1; f++)
    for (int g = 0; g < 1; g++) for (int h = 0; h < 1; h++) for (int i = 0; i < 1; i++)
    for (int j = 0; j < 1; j++) for (int k = 0; k < 1; k++) for (int l = 0; l < 1; l++)
    for (int m = 0; m < 1; m++) for (int n = 0; n < 1; n++) for (int o = 0; o < 1; o++)
    for (int p = 0; p < 1; p++) {
#pragma omp ordered depend(sink : row - 1, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
        sums[row] = sums[row - 1] + row;
#pragma omp ordered depend(source)
    }
    /* clang-format on */
    printf("%d\n", sums[39]);
}

static void announce_destructor(void *unused)
{
    (void)unused;
    puts("a thread's destructor has run");
}

SCENARIO(thread_destructors)
{
    pthread_key_t key;
    pthread_key_create(&key, announce_destructor);
#pragma omp parallel num_threads(3)
    pthread_setspecific(key, &key);
    puts("done");
}

static jmp_buf way_out;

/* The stack that the region had is used again, and must keep what is put there. */
__attribute__((noinline)) static void check_reused_stack(void)
{
    volatile char zeros[16384];
    int changed = 0;
    memset((char *)zeros, 0, sizeof zeros);
    omp_set_lock(&lock);
    omp_unset_lock(&lock);
    for (size_t i = 0; i < sizeof zeros; i++)
        changed += zeros[i] != 0;
    printf("%d bytes have changed\n", changed);
}

__attribute__((noinline)) static void jump_out(void)
{
    longjmp(way_out, 1);
}

/* Interpreters report errors like this, and with one thread it works. */
SCENARIO(jumps_out_of_a_region)
{
    omp_init_lock(&lock);
    if (!setjmp(way_out)) {
#pragma omp parallel num_threads(1)
        jump_out();
    }
    check_reused_stack();
    fflush(stdout);
    _exit(0);
}

static void take_lock_in_handler(int number)
{
    (void)number;
    if (omp_test_lock(&lock))
        omp_unset_lock(&lock);
    post(&count);
}

SCENARIO(signals)
{
    long started = 0, finished = 0;
    omp_init_lock(&lock);
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = take_lock_in_handler}, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    for (; __atomic_load_n(&count, __ATOMIC_SEQ_CST) < 10; started++) {
#pragma omp parallel num_threads(1)
#pragma omp task
#pragma omp critical
        finished++;
    }
    signal(SIGPROF, SIG_IGN);
    printf("%ld are missing\n", started - finished);
}

static void *pause_in_task(void *unused)
{
#pragma omp task if (0)
    {
        post(&count);
        pause();
    }
    return unused;
}

SCENARIO(cancels_a_thread)
{
    pthread_t thread;
    void *outcome;
    pthread_create(&thread, NULL, pause_in_task, NULL);
    await(&count, 1);
    pthread_cancel(thread);
    pthread_join(thread, &outcome);
    printf("%d\n", outcome == PTHREAD_CANCELED);
    fflush(stdout);
    _exit(0);
}

SCENARIO(looks_for_a_tool)
{
    void *(*start_tool)(unsigned, const char *) =
        (void *(*)(unsigned, const char *))dlsym(RTLD_DEFAULT, "ompt_start_tool");
    int (*control_tool)(int, int, void *) =
        (int (*)(int, int, void *))dlsym(RTLD_DEFAULT, "omp_control_tool");
#pragma omp parallel num_threads(2)
    post(&count);
    printf("%p %d\n", start_tool ? start_tool(0, "") : NULL,
           control_tool ? control_tool(1, 0, NULL) : 0);
}
