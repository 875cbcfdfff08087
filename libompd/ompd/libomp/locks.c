/* Finds the lock that a thread waits for: from the variable that its code passes, from the queue
 * that it is on, or else among the words of its registers and stack. */
#include "ompd/libomp/libomp.h"

/* Each waiter's walk along its queue is cut short, or all of them would take quadratic time. */
enum { SHORT_QUEUE = 32, CACHE_LINE = 64 };

struct lock_search {
    struct loaded_runtime *runtime;
    const struct record *thread;
    const ompdx_wait_hint_t *hint;
    int32_t gtid;
    bool is_critical;
    /* The result. */
    struct kmp_lock lock;
    ompdx_certainty_t certainty;
};

static bool read_next_waiting(struct loaded_runtime *runtime, uint64_t thread, int32_t *next)
{
    return target_read_int(&runtime->process->target,
                           thread + kmp_layout_of(runtime)->thread_next_waiting,
                           next) == ompd_rc_ok;
}

static bool is_queued(const struct lock_search *search, const struct kmp_lock *lock, int limit)
{
    struct cycle_guard guard = {0};
    if (lock->tail == search->gtid + 1)
        return true;
    for (int32_t waiter = lock->head; waiter != search->gtid + 1;) {
        struct record thread;
        if (waiter <= 0 || !cycle_guard_step(&guard, (uint64_t)waiter, (uint64_t)limit) ||
            kmp_thread_by_gtid(search->runtime, waiter - 1, &thread) != ompd_rc_ok ||
            !read_next_waiting(search->runtime, thread.address, &waiter))
            return false;
    }
    return true;
}

/* A thread that is at the tail of this queue, or has a successor, is on some queue. */
static bool is_on_a_queue(const struct lock_search *search)
{
    int32_t next;
    return search->lock.tail == search->gtid + 1 ||
           (read_next_waiting(search->runtime, search->thread->address, &next) && next > 0);
}

static void search_queues(struct lock_search *search)
{
    const ompdx_wait_hint_t *hint = search->hint;
    for (size_t i = 0; i < hint->word_count && search->certainty != ompdx_exact; i++) {
        struct kmp_lock lock;
        if (hint->words[i] == search->lock.address || !is_pointer(hint->words[i], CACHE_LINE) ||
            kmp_read_lock(search->runtime, hint->words[i], &lock) != ompd_rc_ok ||
            lock.kind != LOCK_QUEUING || !lock.has_waiters)
            continue;
        /* The whole queue is walked only if leftovers on the stack name a second lock. */
        bool is_first = search->certainty == ompdx_unknown;
        bool is_proven = is_queued(search, &lock, is_first ? SHORT_QUEUE : MAX_THREADS);
        if (is_proven || is_first) {
            search->lock = lock;
            search->certainty = is_proven ? ompdx_exact : ompdx_inferred;
        }
    }
}

/* The word may point to a one-word lock, or into the first cache line of a larger one. */
static bool read_candidate(const struct lock_search *search, uint64_t word, struct kmp_lock *lock)
{
    struct loaded_runtime *runtime = search->runtime;
    struct record owner;
    if (kmp_read_lock(runtime, word, lock) != ompd_rc_ok || !lock->is_held) {
        uint64_t line = word - word % CACHE_LINE;
        if (line == word || kmp_read_lock(runtime, line, lock) != ompd_rc_ok ||
            lock->kind < LOCK_QUEUING)
            return false;
    }
    /* The runtime guards its own data with ticket locks. */
    if (lock->kind == LOCK_TICKET && range_holds(runtime->module.extent, lock->address))
        return false;
    return kmp_shows_acquiring(lock, search->gtid, search->hint) &&
           (lock->owner < 0 || kmp_thread_by_gtid(runtime, lock->owner, &owner) == ompd_rc_ok);
}

static size_t count_copies(const ompd_addr_t *words, size_t count, uint64_t word)
{
    size_t copies = 0;
    for (size_t i = 0; i < count; i++)
        copies += words[i] == word;
    return copies;
}

/* With some registers missing, the awaited lock may be in one of those, and this one a leftover. */
static bool can_trust_words(const struct lock_search *search, const struct kmp_lock *lock)
{
    const ompdx_wait_hint_t *hint = search->hint;
    return hint->register_count == (size_t)search->runtime->process->cpu->register_count ||
           hint_first_argument(hint) == lock->address || lock->kind > LOCK_QUEUING;
}

/* The program's registers, saved on the stack, can name other locks: above all those that the
 * thread holds, and will release later. The awaited one is passed down the runtime's frames, which
 * each keep a copy. */
static size_t rank_candidate(const struct lock_search *search, const struct kmp_lock *lock)
{
    const ompdx_wait_hint_t *hint = search->hint;
    if (lock->owner == search->gtid)
        return 1;
    size_t rank = 2 + count_copies(hint->words, hint->word_count, lock->address) +
                  count_copies(hint->kept, hint->kept_count, lock->address);
    /* A loop that calls nothing makes no copies, but still has its argument. */
    return hint_first_argument(hint) == lock->address ? rank + hint->word_count : rank;
}

static void search_words(struct lock_search *search)
{
    const ompdx_wait_hint_t *hint = search->hint;
    size_t best = 0;
    for (size_t i = 0; i < hint->word_count; i++) {
        struct kmp_lock lock;
        if (count_copies(hint->words, i, hint->words[i]) ||
            !read_candidate(search, hint->words[i], &lock) ||
            lock.address == search->lock.address || !can_trust_words(search, &lock))
            continue;
        size_t rank = rank_candidate(search, &lock);
        if (rank == best)
            search->certainty = ompdx_unknown;
        if (rank > best) {
            best = rank;
            search->lock = lock;
            search->certainty = ompdx_inferred;
        }
    }
}

static bool names_lock(const struct lock_search *search, uint64_t variable)
{
    struct loaded_runtime *runtime = search->runtime;
    struct target_process *process = runtime->process;
    struct kmp_lock_entry entry;
    const struct loaded_module *module;
    if (range_holds(runtime->module.extent, variable) ||
        kmp_find_lock_entry(runtime, variable, search->is_critical, &entry) != ompd_rc_ok ||
        entry.lock != search->lock.address)
        return false;
    /* A critical's name is a static variable. */
    return !search->is_critical ||
           loader_module(&process->target, &process->loader, variable, &module) == ompd_rc_ok;
}

/* The runtime keeps the variable's address for its tool interface. But another variable can hold
 * the same small index, so only a single match counts. */
static uint64_t find_variable_in(const struct lock_search *search, const ompd_addr_t *words,
                                 size_t count)
{
    uint64_t found = 0;
    for (size_t i = 0; i < count; i++) {
        if (words[i] == found || !names_lock(search, words[i]))
            continue;
        if (found)
            return 0;
        found = words[i];
    }
    return found;
}

static uint64_t find_variable(const struct lock_search *search)
{
    const ompdx_wait_hint_t *hint = search->hint;
    uint64_t address = search->lock.address;
    /* A one-word lock is its own variable, but a nest lock is always in the table. */
    if (search->lock.kind < LOCK_QUEUING && !hint->nest_lock)
        return range_holds(search->runtime->module.extent, address) ? 0 : address;
    if (hint->state == ompt_state_wait_atomic)
        return 0;
    uint64_t variable = find_variable_in(search, hint->kept, hint->kept_count);
    return variable ? variable : find_variable_in(search, hint->words, hint->word_count);
}

static ompd_rc_t follow_variable(struct lock_search *search, bool spins_on_queue)
{
    struct kmp_lock_entry entry = {.lock = search->hint->object};
    int32_t word;
    TRY(target_read_int(&search->runtime->process->target, entry.lock, &word));
    /* A critical gets its lock when it is first entered. */
    if (search->is_critical && word == 0)
        return ompd_rc_ok;
    if (word % 2 == 0) {
        ompd_rc_t rc =
            kmp_find_lock_entry(search->runtime, search->hint->object, search->is_critical, &entry);
        TRY(rc == ompd_rc_unavailable ? ompd_rc_unsupported : rc);
    }
    TRY(kmp_read_lock(search->runtime, entry.lock, &search->lock));
    if (entry.speculates && search->lock.is_held && !spins_on_queue)
        return ompd_rc_unsupported;
    search->certainty = ompdx_exact;
    return ompd_rc_ok;
}

static ompd_rc_t find_lock(struct lock_search *search, bool spins_on_queue)
{
    ompd_rc_t rc = search->hint->object ? follow_variable(search, spins_on_queue) : ompd_rc_ok;
    /* The queue still tells if the variable has been overwritten. */
    if (spins_on_queue && search->certainty == ompdx_unknown) {
        search->lock.address = 0;
        search_queues(search);
    } else if (!search->hint->object) {
        search_words(search);
    }
    return search->certainty == ompdx_unknown ? rc : ompd_rc_ok;
}

ompd_rc_t kmp_describe_lock(struct loaded_runtime *runtime, const struct record *thread,
                            const ompdx_wait_hint_t *hint, struct runtime_wait *wait)
{
    struct lock_search search = {.runtime = runtime,
                                 .thread = thread,
                                 .hint = hint,
                                 .gtid = KMP_INT(runtime, thread, thread_gtid),
                                 .is_critical = hint->state != ompt_state_wait_lock};
    const struct kmp_layout *layout = kmp_layout_of(runtime);
    if (!field_is_known(layout->thread_spins_on_lock) || !layout->thread_next_waiting)
        return ompd_rc_unsupported;
    bool spins_on_queue = KMP_INT(runtime, thread, thread_spins_on_lock);
    TRY(find_lock(&search, spins_on_queue));
    if (search.certainty == ompdx_unknown)
        return ompd_rc_ok;
    if (!spins_on_queue)
        kmp_judge_lock(runtime, &search.lock, search.gtid, hint, wait);
    else if (is_on_a_queue(&search))
        wait_decide(wait, true, ompdx_exact);
    /* Only a queue proves a wait whichever lock it is for. */
    if (!spins_on_queue && wait->certainty > search.certainty)
        wait->certainty = search.certainty;
    if (!wait->blocked && !hint->object)
        return ompd_rc_ok;

    wait->identity = search.lock.address;
    wait->object = hint->object ? hint->object : find_variable(&search);
    wait->object_certainty = hint->object ? ompdx_exact : ompdx_inferred;
    struct record owner;
    if (wait->blocked && kmp_thread_by_gtid(runtime, search.lock.owner, &owner) == ompd_rc_ok) {
        wait->owner_pthread = KMP_WORD(runtime, &owner, thread_pthread);
        wait->owner_certainty = search.certainty;
    }
    return ompd_rc_ok;
}
