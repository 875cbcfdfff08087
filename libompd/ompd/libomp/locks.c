/* Finds the lock that a thread waits for among the words of its stack. By default locks and
 * criticals are queuing locks, kept in a table: a lock variable holds an index, and a critical's
 * name a pointer to the entry. */
#include "ompd/libomp/libomp.h"

enum { ROW_LOCKS = 1024, ENTRY_SIZE = 16, FIRST_ROW_COUNT = 8, MAX_SEARCH = 1 << 20 };
enum { TAG_TAS = 3, TAG_FUTEX = 5, TAG_BITS = 8 };

static bool read_word(const struct runtime *runtime, uint64_t address, uint64_t *word)
{
    return is_pointer(address, 8) &&
           target_read_word(&runtime->process->target, address, word) == ompd_rc_ok;
}

static bool read_int(const struct runtime *runtime, uint64_t address, int32_t *value)
{
    return is_pointer(address, 4) &&
           target_read_int(&runtime->process->target, address, value) == ompd_rc_ok;
}

static void set_owner(struct runtime *runtime, int32_t gtid, struct wait *wait)
{
    struct record owner;
    if (kmp_thread_by_gtid(runtime, gtid, &owner) == ompd_rc_ok)
        wait->owner_pthread = KMP_WORD(runtime, &owner, thread_pthread);
}

static bool is_contended_lock(struct runtime *runtime, uint64_t address, struct record *lock)
{
    return is_pointer(address, 8) && KMP_READ(runtime, lock, address, lock) == ompd_rc_ok &&
           KMP_WORD(runtime, lock, lock_self) == address && KMP_INT(runtime, lock, lock_head) > 0 &&
           KMP_INT(runtime, lock, lock_head) <= MAX_THREADS &&
           KMP_INT(runtime, lock, lock_tail) > 0;
}

/* Queues hold thread numbers plus one. */
static bool is_queued(struct runtime *runtime, const struct record *lock, int32_t gtid)
{
    struct cycle_guard guard = {0};
    for (int32_t waiter = KMP_INT(runtime, lock, lock_head); waiter != gtid + 1;) {
        struct record thread;
        if (waiter <= 0 || !cycle_guard_step(&guard, (uint64_t)waiter, MAX_THREADS) ||
            kmp_thread_by_gtid(runtime, waiter - 1, &thread) != ompd_rc_ok ||
            !read_int(runtime, thread.address + kmp_layout_of(runtime)->thread_next_waiting,
                      &waiter))
            return false;
    }
    return true;
}

/* A thread with a successor or at the tail is on some queue. Walking each waiter's queue would be
 * quadratic, so that is done only when leftovers on the stack name a second lock. */
static bool find_queuing_lock(struct runtime *runtime, const struct record *thread,
                              const ompdx_wait_hint_t *hint, struct record *lock)
{
    int32_t gtid = KMP_INT(runtime, thread, thread_gtid), next;
    uint64_t found = 0;
    for (size_t i = 0; i < hint->word_count; i++)
        if (hint->words[i] != found && is_contended_lock(runtime, hint->words[i], lock) &&
            (!found || is_queued(runtime, lock, gtid)))
            found = hint->words[i];
    return found && is_contended_lock(runtime, found, lock) &&
           read_int(runtime, thread->address + kmp_layout_of(runtime)->thread_next_waiting,
                    &next) &&
           (next > 0 || KMP_INT(runtime, lock, lock_tail) == gtid + 1);
}

static bool table_entry(struct runtime *runtime, uint64_t table, uint32_t index, uint64_t *lock)
{
    struct cycle_guard guard = {0};
    for (struct record part; table && cycle_guard_step(&guard, table, 64);
         table = KMP_WORD(runtime, &part, lock_table_next)) {
        if (KMP_READ(runtime, lock_table, table, &part) != ompd_rc_ok)
            break;
        /* Version 13 has one table that grows, and counts locks instead of rows. */
        uint64_t capacity = (uint32_t)KMP_INT(runtime, &part, lock_table_row_count), row;
        if (table != kmp_of(runtime)->lock_table || capacity == FIRST_ROW_COUNT)
            capacity *= ROW_LOCKS;
        if (index < capacity)
            return index < (uint32_t)KMP_INT(runtime, &part, lock_table_used) &&
                   read_word(runtime,
                             KMP_WORD(runtime, &part, lock_table_rows) +
                                 8 * (uint64_t)(index / ROW_LOCKS),
                             &row) &&
                   read_word(runtime, row + (uint64_t)(index % ROW_LOCKS) * ENTRY_SIZE, lock);
        index -= (uint32_t)capacity;
    }
    return false;
}

static void find_table(struct runtime *runtime)
{
    struct kmp *kmp = kmp_of(runtime);
    uint64_t start = kmp->threads, *words;
    size_t count = (runtime->module.data.high - start) / 8;
    kmp->lock_table_sought = true;
    if (count > MAX_SEARCH ||
        target_read_copy(&runtime->process->target, start, count * 8, &words) != ompd_rc_ok)
        return;
    for (size_t i = 0; i + 2 < count && !kmp->lock_table; i++) {
        uint32_t size = (uint32_t)words[i + 1], used = (uint32_t)(words[i + 1] >> 32);
        uint64_t lock;
        if (!is_pointer(words[i], 64) || used == 0 ||
            (size != FIRST_ROW_COUNT && (size < ROW_LOCKS || (size & (size - 1)))))
            continue;
        kmp->lock_table = start + 8 * i;
        if (!table_entry(runtime, kmp->lock_table, used - 1, &lock) || !is_pointer(lock, 64))
            kmp->lock_table = 0;
    }
    target_free(&runtime->process->target, words);
}

static bool names_lock(struct runtime *runtime, uint64_t variable, ompd_word_t state, uint64_t lock)
{
    uint64_t entry, found;
    int32_t index;
    struct process *process = runtime->process;
    const struct module *module;
    /* A critical's name is a static variable, which Clang aligns to 4. */
    if (state != ompt_state_wait_lock)
        return is_pointer(variable, 4) &&
               target_read_word(&process->target, variable, &entry) == ompd_rc_ok &&
               read_word(runtime, entry, &found) && found == lock &&
               loader_module(&process->target, &process->loader, variable, &module) == ompd_rc_ok;
    return read_int(runtime, variable, &index) && index % 2 == 0 &&
           table_entry(runtime, kmp_of(runtime)->lock_table, (uint32_t)index / 2, &found) &&
           found == lock;
}

/* The runtime keeps the variable's address for its tool interface. But another variable can hold
 * the same small index, so only a single match counts. */
static uint64_t find_variable(struct runtime *runtime, ompd_word_t state, uint64_t lock,
                              const ompd_addr_t *words, size_t count)
{
    uint64_t found = 0;
    for (size_t i = 0; i < count; i++) {
        if (words[i] == found || range_holds(runtime->module.extent, words[i]) ||
            !names_lock(runtime, words[i], state, lock))
            continue;
        if (found)
            return 0;
        found = words[i];
    }
    return found;
}

/* With KMP_LOCK_KIND, the lock variable itself holds a tag and the owner. */
static bool read_direct_lock(struct runtime *runtime, uint64_t address, struct wait *wait)
{
    int32_t word;
    *wait = (struct wait){.object = address};
    if (!read_int(runtime, address, &word) || word >> TAG_BITS <= 0)
        return false;
    int tag = word & ((1 << TAG_BITS) - 1);
    if (tag == TAG_TAS || tag == TAG_FUTEX)
        set_owner(runtime, (word >> (TAG_BITS + (tag == TAG_FUTEX))) - 1, wait);
    return wait->owner_pthread;
}

static void describe_direct_lock(struct runtime *runtime, const struct record *thread,
                                 const ompdx_wait_hint_t *hint, struct wait *wait)
{
    struct wait found = {0}, candidate;
    for (size_t i = 0; i < (hint->object ? 1 : hint->word_count); i++) {
        if (!read_direct_lock(runtime, hint->object ? hint->object : hint->words[i], &candidate))
            continue;
        if (found.object && found.object != candidate.object)
            return;
        found = candidate;
    }
    *wait = found;
    /* One that is its own owner may only just have got the lock. */
    wait->blocked = found.object && (hint->parked || found.owner_pthread !=
                                                         KMP_WORD(runtime, thread, thread_pthread));
}

void kmp_describe_lock(struct runtime *runtime, const struct record *thread,
                       const ompdx_wait_hint_t *hint, struct wait *wait)
{
    struct record lock;
    if (!KMP_INT(runtime, thread, thread_spins_on_lock)) {
        describe_direct_lock(runtime, thread, hint, wait);
        return;
    }
    if (!find_queuing_lock(runtime, thread, hint, &lock))
        return;
    wait->blocked = true;
    wait->identity = lock.address;
    if (hint->nest_lock)
        set_owner(runtime, KMP_INT(runtime, &lock, lock_owner) - 1, wait);
    if ((wait->object = hint->object))
        return;
    if (!kmp_of(runtime)->lock_table_sought)
        find_table(runtime);
    wait->object = find_variable(runtime, hint->state, lock.address, hint->kept, hint->kept_count);
    if (!wait->object)
        wait->object =
            find_variable(runtime, hint->state, lock.address, hint->words, hint->word_count);
}
