/* The table of offsets: the one that libomp publishes, or its like, derived for one that does not.
 */
#ifndef LIBOMP_TABLE_H
#define LIBOMP_TABLE_H

#include "ompd/libomp/libomp.h"

enum {
#define PUBLISHED(name) SLOT_##name,
#include "ompd/libomp/fields.def"
    SLOT_COUNT
};

/* The table is the offsets, the sizes of the same members, masks of flags, then sizes of types. */
enum {
    MASKS = 2 * SLOT_COUNT,
    MASK_COUNT = 11,
    SIZES = MASKS + MASK_COUNT,
    TABLE_WORDS = SIZES + 26
};
enum {
    MASK_FINAL,
    MASK_EXPLICIT = 2,
    MASK_UNDEFERRED,
    MASK_STARTED = 6,
    MASK_EXECUTING,
    MASK_COMPLETE,
    MASK_FREED
};
enum { SIZE_THREAD, SIZE_TASK, SIZE_INT = 22, SIZE_CHAR };

/* Any sum with this in it is negative, and so is no offset. */
enum { NOT_DERIVED = -(1 << 24) };

/* derive.c */
/* `unavailable` while the runtime has no thread yet. Words that are not found are NOT_DERIVED. */
ompd_rc_t kmp_derive_table(struct loaded_runtime *runtime, int64_t table[TABLE_WORDS]);

/* accessors.c */
/* Fills in the offsets that the code of the exported functions shows. */
ompd_rc_t kmp_read_accessors(const struct loaded_runtime *runtime, int64_t table[TABLE_WORDS]);
/* Makes the fields that count a task's children and dependences unknown, unless the code agrees. */
void kmp_confirm_task_counts(const struct loaded_runtime *runtime, struct kmp_layout *layout);

#endif
