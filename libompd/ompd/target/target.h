/* One process, as the tool's callbacks show it: checked reads and the tool's heap. */
#ifndef TARGET_TARGET_H
#define TARGET_TARGET_H

#include "omp-tools.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "the supported targets are little-endian, and their structures are read in place"
#endif

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Passes a failure on to the caller. */
#define TRY(call)                    \
    do {                             \
        ompd_rc_t failure_ = (call); \
        if (failure_ != ompd_rc_ok)  \
            return failure_;         \
    } while (0)

/* For a search that must succeed. Its `unavailable` would reach the tool as a "no". */
static inline ompd_rc_t required(ompd_rc_t rc)
{
    return rc == ompd_rc_unavailable ? ompd_rc_incompatible : rc;
}

/* Target memory is untrusted, so every walk ends at one of these. docs/limits.md lists them. */
enum {
    MAX_THREADS = 1 << 16,
    MAX_LEVELS = 1 << 16,
    MAX_TASKS = 1 << 24,
    MAX_MODULES = 1 << 14,
    MAX_STRING = 4096,
    TARGET_PAGE = 4096,
};

struct target {
    ompd_callbacks_t callbacks;
    ompd_address_space_context_t *context;
};

struct range {
    uint64_t low, high;
};

static inline bool range_holds(struct range range, uint64_t address)
{
    return address >= range.low && address < range.high;
}

/* Whether a word could point to an object with this alignment in user space. */
static inline bool is_pointer(uint64_t word, uint64_t alignment)
{
    return word >= TARGET_PAGE && word >> 52 == 0 && word % alignment == 0;
}

/* The memory is zeroed. */
ompd_rc_t target_alloc(const struct target *target, size_t size, void *memory);
void target_free(const struct target *target, const void *memory);
ompd_rc_t target_copy_string(const struct target *target, const char *string, const char **copy);

ompd_rc_t target_read(const struct target *target, uint64_t address, size_t size, void *buffer);
ompd_rc_t target_read_word(const struct target *target, uint64_t address, uint64_t *word);
ompd_rc_t target_read_int(const struct target *target, uint64_t address, int32_t *value);
/* The caller frees `*copy`. */
ompd_rc_t target_read_copy(const struct target *target, uint64_t address, size_t size, void *copy);
/* For data of unknown length: reads up to `*size` bytes, at least one, and says how many. */
ompd_rc_t target_read_some(const struct target *target, uint64_t address, size_t *size,
                           void *buffer);
/* Cuts a longer string short, and then returns `incomplete`. */
ompd_rc_t target_read_string(const struct target *target, uint64_t address, size_t size,
                             char *buffer);

/* Asks the tool. Some tools do not survive a failed lookup, so this is the last resort. */
ompd_rc_t target_lookup(const struct target *target, const char *name, uint64_t *address);

/* Whether a list, whose nodes have their link at `link_offset`, holds `wanted`. */
ompd_rc_t list_holds(const struct target *target, uint64_t first, uint32_t link_offset,
                     uint64_t wanted, bool *holds);

/* Brent's cycle detection, for lists in the target. Start from all zeroes. */
struct cycle_guard {
    uint64_t mark, steps;
};

/* False once the list has come back to a node, or is longer than `limit`. */
static inline bool cycle_guard_step(struct cycle_guard *guard, uint64_t node, uint64_t limit)
{
    if (node == guard->mark || ++guard->steps > limit)
        return false;
    if ((guard->steps & (guard->steps - 1)) == 0)
        guard->mark = node;
    return true;
}

#endif
