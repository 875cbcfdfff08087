/* Questions about the registers and stack words that a tool has seen in a waiting thread. */
#ifndef HINT_H
#define HINT_H

#include "arch/cpu.h"
#include "ompd-ext.h"

static inline bool hint_holds(const ompdx_wait_hint_t *hint, uint64_t word)
{
    for (size_t i = 0; i < hint->word_count; i++)
        if (hint->words[i] == word)
            return true;
    return false;
}

/* Whether a 32-bit variable has one of the `count` values from `first`. They may wrap around.
 * A stack slot can hold two such variables. */
static inline bool hint_holds_int(const ompdx_wait_hint_t *hint, uint32_t first, uint32_t count)
{
    for (size_t i = 0; i < hint->word_count; i++)
        if ((uint32_t)hint->words[i] - first < count ||
            (i >= hint->register_count && (uint32_t)(hint->words[i] >> 32) - first < count))
            return true;
    return false;
}

/* The first argument register, or 0. */
static inline uint64_t hint_first_argument(const ompdx_wait_hint_t *hint)
{
    return hint->register_count ? hint->words[0] : 0;
}

/* An argument register after the first. Its place is known only if no register is left out. */
static inline bool hint_argument(const struct cpu *cpu, const ompdx_wait_hint_t *hint, int index,
                                 uint64_t *value)
{
    if (hint->register_count != (size_t)cpu->register_count)
        return false;
    int number = cpu->arguments[index];
    *value = hint->words[number < cpu->arguments[0] ? number + 1 : number];
    return true;
}

#endif
