/* One thread for each form of a loop that polls. All of them end once `released` has been copied
 * over `polled`. */
#include "record.h"

#include <sched.h>
#include <stdbool.h>

struct variables {
    signed char small;
    bool is_set;
    unsigned short count;
    int level, bits, first, second, word_lock, swap_lock;
    long *pointer;
};

static long target;
static volatile struct variables polled = {.small = -3,
                                           .count = 60000,
                                           .level = 7,
                                           .bits = 0x2f,
                                           .first = 1,
                                           .word_lock = 1,
                                           .swap_lock = 1};
static const struct variables released = {.small = 2,
                                          .is_set = true,
                                          .count = 5,
                                          .level = -9,
                                          .bits = 0x3f,
                                          .first = 1,
                                          .second = 1,
                                          .pointer = &target};

#define FORM(name, condition, body)                  \
    __attribute__((noinline)) static void name(void) \
    {                                                \
        say("\"form\":\"%s\"", #name);               \
        arrive();                                    \
        while (condition)                            \
            body;                                    \
        park();                                      \
    }

FORM(negative_byte, polled.small < 0, continue)
FORM(atomic_flag, !__atomic_load_n(&polled.is_set, __ATOMIC_ACQUIRE), continue)
FORM(unsigned_count, polled.count > 100, continue)
FORM(signed_level, polled.level >= -1, continue)
FORM(one_bit, !(polled.bits & 0x10), continue)
FORM(both_flags, !polled.first || !polled.second, continue)
FORM(null_pointer, !polled.pointer, sched_yield())
#ifdef __x86_64__
FORM(exchange, __sync_lock_test_and_set(&polled.word_lock, 1), continue)
FORM(compare_and_swap, !__sync_bool_compare_and_swap(&polled.swap_lock, 0, 1), continue)
#endif

SCENARIO(forms)
{
    static void (*const forms[])(void) = {negative_byte, atomic_flag,     unsigned_count,
                                          signed_level,  one_bit,         both_flags,
                                          null_pointer,
#ifdef __x86_64__
                                          exchange,      compare_and_swap
#endif
    };
    enum { COUNT = sizeof forms / sizeof *forms };
    say("\"polled\":%lu,\"released\":%lu,\"size\":%zu", (unsigned long)&polled,
        (unsigned long)&released, sizeof released);
    expect(COUNT);
#pragma omp parallel num_threads(COUNT)
    forms[omp_get_thread_num()]();
}
