/* Locks that do not fit in one word are kept in a table. A lock variable then holds twice the index
 * of its entry, and a critical's name holds a pointer to the entry. */
#include "ompd/libomp/libomp.h"

enum {
    ROW_LOCKS = 1024,
    ENTRY_SIZE = 16,
    FIRST_ROW_COUNT = 8,
    MAX_PARTS = 64,
    MAX_SEARCH = 1 << 20
};
/* Values of kmp_indirect_locktag_t on x86-64, the only processor that has these kinds. */
enum { TYPE_ADAPTIVE = 2, TYPE_RTM_QUEUING = 4 };

static ompd_rc_t read_entry(struct loaded_runtime *runtime, uint64_t address,
                            struct kmp_lock_entry *entry)
{
    struct record record;
    TRY(KMP_READ(runtime, lock_entry, address, &record));
    int32_t type = KMP_INT(runtime, &record, lock_entry_type);
    entry->lock = KMP_WORD(runtime, &record, lock_entry_lock);
    entry->speculates =
        runtime->process->cpu == &cpu_x86_64 && (type == TYPE_ADAPTIVE || type == TYPE_RTM_QUEUING);
    return is_pointer(entry->lock, 64) ? ompd_rc_ok : ompd_rc_unavailable;
}

static ompd_rc_t read_indexed_entry(struct loaded_runtime *runtime, uint64_t table, uint32_t index,
                                    struct kmp_lock_entry *entry)
{
    for (int parts = 0; table && parts < MAX_PARTS; parts++) {
        struct record part;
        TRY(KMP_READ(runtime, lock_table, table, &part));
        /* Version 13 has one table that grows, and counts locks instead of rows. */
        uint64_t capacity = (uint32_t)KMP_INT(runtime, &part, lock_table_row_count);
        if (parts > 0 || capacity == FIRST_ROW_COUNT)
            capacity *= ROW_LOCKS;
        if (index >= capacity) {
            index -= (uint32_t)capacity;
            table = KMP_WORD(runtime, &part, lock_table_next);
            continue;
        }
        if (index >= (uint32_t)KMP_INT(runtime, &part, lock_table_used))
            break;
        uint64_t rows = KMP_WORD(runtime, &part, lock_table_rows), row;
        TRY(target_read_word(&runtime->process->target, rows + 8 * (uint64_t)(index / ROW_LOCKS),
                             &row));
        return read_entry(runtime, row + (uint64_t)(index % ROW_LOCKS) * ENTRY_SIZE, entry);
    }
    return ompd_rc_unavailable;
}

static bool is_table(struct loaded_runtime *runtime, uint64_t address, const uint64_t words[2])
{
    uint32_t size = (uint32_t)words[1], used = (uint32_t)(words[1] >> 32);
    bool is_power_of_two = (size & (size - 1)) == 0;
    struct kmp_lock_entry last;
    return is_pointer(words[0], 64) && used > 0 &&
           (size == FIRST_ROW_COUNT || (size >= ROW_LOCKS && is_power_of_two)) &&
           read_indexed_entry(runtime, address, used - 1, &last) == ompd_rc_ok;
}

/* The table is empty, and so cannot be found, until the program has made a lock that needs it. */
static ompd_rc_t find_table(struct loaded_runtime *runtime)
{
    struct kmp *kmp = kmp_of(runtime);
    uint64_t start = kmp->threads, *words;
    size_t count = (runtime->module.data.high - start) / 8;
    if (count > MAX_SEARCH)
        return ompd_rc_unsupported;
    TRY(target_read_copy(&runtime->process->target, start, count * 8, &words));
    for (size_t i = 0; i + 2 < count && !kmp->lock_table; i++)
        if (is_table(runtime, start + 8 * i, words + i))
            kmp->lock_table = start + 8 * i;
    target_free(&runtime->process->target, words);
    return kmp->lock_table ? ompd_rc_ok : ompd_rc_unsupported;
}

ompd_rc_t kmp_find_lock_entry(struct loaded_runtime *runtime, uint64_t variable, bool is_critical,
                              struct kmp_lock_entry *entry)
{
    const struct target *target = &runtime->process->target;
    uint64_t contents = 0;
    /* Clang aligns a critical's name to 4. */
    if (!is_pointer(variable, 4))
        return ompd_rc_unavailable;
    TRY(target_read(target, variable, is_critical ? 8 : 4, &contents));
    if (is_critical)
        return is_pointer(contents, ENTRY_SIZE) ? read_entry(runtime, contents, entry)
                                                : ompd_rc_unavailable;
    if (contents % 2 != 0)
        return ompd_rc_unavailable;
    if (!kmp_of(runtime)->lock_table)
        TRY(find_table(runtime));
    return read_indexed_entry(runtime, kmp_of(runtime)->lock_table, (uint32_t)contents / 2, entry);
}
