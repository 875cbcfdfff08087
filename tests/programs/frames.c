/* Stacks that are hard to unwind, and objects with parts, for a debugger's own unwinding. */
/* NOLINTBEGIN(bugprone-signal-handler): the signal is raised at a known place. */
#include "record.h"

#include <alloca.h>
#include <signal.h>
#include <stdint.h>
#include <ucontext.h>

enum { FIBER_STACK = 1 << 17 };

static volatile int sink;
omp_lock_t locks[4];
struct {
    int entries[5];
    omp_lock_t guards[2][3];
} table;

__attribute__((noinline)) static void rest(void)
{
    static omp_lock_t own[3];
    omp_init_lock(&own[1]);
    say("\"own\":%ju", (uintmax_t)(uintptr_t)&own[1]);
    park();
    sink++;
}

static void descend(int depth);

__attribute__((noinline)) static void with_variable_size(int depth)
{
    volatile char *room = alloca(16 + (size_t)(depth * 7 + omp_get_thread_num()) % 11 * 16);
    room[0] = 1;
    descend(depth - 1);
    sink += room[0];
}

/* GCC finds the caller of this one through a pointer that it has saved. */
__attribute__((noinline)) static void with_aligned_stack(int depth)
{
    _Alignas(128) volatile char aligned[128];
    volatile char *room = alloca((size_t)depth % 5 * 16 + 1);
    aligned[0] = room[0] = 1;
    descend(depth - 1);
    sink += aligned[0] + room[0];
}

static void on_signal(int number)
{
    descend(number);
    sink++;
}

static int is_aligned_too;

__attribute__((noinline)) static void descend(int depth)
{
    if (depth == 0)
        rest();
    else if (depth == 20 && omp_get_thread_num() % 2)
        raise(SIGUSR2);
    else if (depth % 3 == 0 && is_aligned_too)
        with_aligned_stack(depth);
    else
        with_variable_size(depth);
    sink += depth;
}

SCENARIO(varied)
{
    is_aligned_too = argument(0, 0);
    signal(SIGUSR2, on_signal);
    expect(8);
#pragma omp parallel num_threads(8)
    descend(40 + 9 * omp_get_thread_num());
}

__attribute__((noinline)) static void overwrite_return_address(void)
{
    ((volatile uintptr_t *)__builtin_frame_address(0))[1] = (uintptr_t)&table;
    rest();
    sink++;
}

SCENARIO(overwritten)
{
    expect(4);
#pragma omp parallel num_threads(4)
    if (omp_get_thread_num() == 3)
        overwrite_return_address();
    else
        rest();
}

SCENARIO(fiber)
{
    static ucontext_t fiber_context, caller;
    static char stack[FIBER_STACK];
    expect(2);
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1) {
        getcontext(&fiber_context);
        fiber_context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
        makecontext(&fiber_context, rest, 0);
        swapcontext(&caller, &fiber_context);
    } else {
        rest();
    }
}
/* NOLINTEND(bugprone-signal-handler) */
