/* Programs that crash. HANDLER in the environment chooses a handler for their signals. */
#include "record.h"

#include <assert.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

static int *volatile nowhere;
static int others, result;

static void raise_again(int number)
{
    signal(number, SIG_DFL);
    raise(number);
}

static void call_abort(int number)
{
    (void)number;
    signal(SIGABRT, SIG_DFL);
    abort();
}

static void block(int number)
{
    (void)number;
    park();
}

/* A handler that raises a signal again has returned when that comes, unless it has SA_NODEFER. */
static void install_handler(void)
{
    static const struct {
        const char *name;
        void (*run)(int);
        int flags;
    } handlers[] = {{"returns", raise_again, 0},
                    {"returns_with_info", raise_again, SA_SIGINFO},
                    {"stays", raise_again, SA_NODEFER},
                    {"stays_on_own_stack", raise_again, SA_NODEFER | SA_SIGINFO | SA_ONSTACK},
                    {"returns_from_own_stack", raise_again, SA_ONSTACK},
                    {"aborts", call_abort, 0},
                    {"blocks", block, 0}};
    static const int signals[] = {SIGSEGV, SIGABRT, SIGFPE, SIGILL, SIGTRAP};
    static __thread char stack[1 << 16];
    const char *name = getenv("HANDLER");
    for (size_t i = 0; name && i < sizeof handlers / sizeof *handlers; i++) {
        struct sigaction action = {.sa_handler = handlers[i].run, .sa_flags = handlers[i].flags};
        if (strcmp(name, handlers[i].name) != 0)
            continue;
        sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
        for (size_t k = 0; k < sizeof signals / sizeof *signals; k++)
            sigaction(signals[k], &action, NULL);
    }
}

static void crash_in_worker(void (*crash)(void))
{
    int size = argument(0, 4);
#pragma omp parallel num_threads(size)
    if (omp_get_thread_num() == 2) {
        await(&others, size - 1);
        usleep(100 * 1000);
        install_handler();
        expect(1);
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

SCENARIO(main_array)
{
    CAUSES("crash");
    use_large_array();
}

static void reduce_array(void)
{
    enum { COUNT = 3 << 20 };
    static double sums[COUNT];
    /* Only the worker's private copy is too large, under the usual limit or none. */
    size_t count = COUNT / 4;
#pragma omp parallel num_threads(2) reduction(+ : sums[:count])
    {
        sums[omp_get_thread_num()]++;
        usleep(100 * 1000);
    }
}

SCENARIO(array_reduction)
{
    reduce_array();
}

static void divide(void)
{
    static volatile int zero, seven = 7;
    result = seven / zero; /* NOLINT(clang-analyzer-core.DivideZero) */
}

SCENARIO(division)
{
    crash_in_worker(divide);
}

static void trap(void)
{
    __builtin_trap();
}

SCENARIO(traps)
{
    crash_in_worker(trap);
}

static void break_here(void)
{
#ifdef __x86_64__
    __asm__ volatile("int3");
#else
    __asm__ volatile("brk #0xf000");
#endif
    result++;
}

SCENARIO(breakpoint)
{
    crash_in_worker(break_here);
}

static void check_result(void)
{
    assert(result == 42);
}

SCENARIO(assertion)
{
    crash_in_worker(check_result);
}

static void free_twice(void)
{
    void *volatile block = malloc(32);
    free(block);
    free(block); /* NOLINT(clang-analyzer-unix.Malloc) */
    result++;
}

SCENARIO(double_free)
{
    crash_in_worker(free_twice);
}

static void copy_to_nowhere(void)
{
    static volatile size_t size = 64;
    static char source[64];
    memcpy(nowhere, source, size);
    result++;
}

SCENARIO(fault_in_libc)
{
    crash_in_worker(copy_to_nowhere);
}

static void set_wild_lock(void)
{
    omp_set_lock((omp_lock_t *)(nowhere + 16));
    result++;
}

SCENARIO(fault_in_runtime)
{
    crash_in_worker(set_wild_lock);
}

/* Run with KMP_CONSISTENCY_CHECK=all, so that libomp notices. */
static void unset_free_lock(void)
{
    omp_lock_t lock;
    omp_init_lock(&lock);
    omp_unset_lock(&lock);
    result++;
}

SCENARIO(misused_lock)
{
    crash_in_worker(unset_free_lock);
}

/* Run with OMP_STACKSIZE=64M. */
SCENARIO(thread_creation)
{
    setrlimit(RLIMIT_AS, &(struct rlimit){1 << 30, 1 << 30});
    CAUSES("crash");
#pragma omp parallel num_threads(32)
    post(&others);
}

/* It waits for a signal from outside. */
SCENARIO(late_thread)
{
    install_handler();
    expect(1);
#pragma omp parallel num_threads(3)
    if (omp_get_thread_num() == 2) {
        CAUSES("straggler");
        park();
    }
}

static char *page;

static void allow_access(int number)
{
    (void)number;
    mprotect(page, 1, PROT_READ | PROT_WRITE); /* NOLINT(bugprone-signal-handler) */
}

/* A healthy program, whose faults bring its pages in. */
SCENARIO(paging)
{
    page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, allow_access);
    expect(1);
    arrive();
#pragma omp parallel num_threads(1)
    for (;;) {
        ++*(volatile char *)page;
        mprotect(page, 1, PROT_NONE);
    }
}
