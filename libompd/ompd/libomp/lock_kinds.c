/* The kinds of lock that KMP_LOCK_KIND and hints choose, and what each says of its waiters. */
#include "ompd/libomp/libomp.h"

/* A one-word lock has one of these in its low byte. The rest is 0 while it is free. */
enum { TAG_TAS = 3, TAG_FUTEX = 5, TAG_HLE = 7, TAG_RTM_SPIN = 9, TAG_BITS = 8 };

static ompd_rc_t decode_word_lock(uint32_t word, struct kmp_lock *lock)
{
    uint32_t holder = word >> TAG_BITS;
    lock->is_held = holder != 0;
    switch (word & ((1 << TAG_BITS) - 1)) {
    case TAG_TAS:
        lock->kind = LOCK_TAS;
        lock->owner = (int32_t)holder - 1;
        return ompd_rc_ok;
    case TAG_FUTEX:
        lock->kind = LOCK_FUTEX;
        lock->has_waiters = holder & 1;
        lock->owner = (int32_t)(holder >> 1) - 1;
        return ompd_rc_ok;
    case TAG_HLE:
    case TAG_RTM_SPIN:
        lock->kind = LOCK_ELIDED;
        return holder <= 1 ? ompd_rc_ok : ompd_rc_unsupported;
    default:
        return ompd_rc_unsupported;
    }
}

static void set_tickets(struct kmp_lock *lock, uint32_t serving, uint32_t next)
{
    lock->serving = serving;
    lock->next = next;
    lock->is_held = next != serving;
    lock->has_waiters = next - serving > 1 && next - serving <= MAX_THREADS;
}

/* A holder writes the next ticket into that ticket's poll as it leaves. Only when the next holder
 * runs does it note that it is being served. */
static ompd_rc_t decode_drdpa_lock(struct loaded_runtime *runtime, const struct record *record,
                                   struct kmp_lock *lock)
{
    uint64_t serving = KMP_WORD(runtime, record, drdpa_serving), granted;
    uint64_t poll = (serving + 1) & KMP_WORD(runtime, record, drdpa_mask);
    TRY(target_read_word(&runtime->process->target,
                         KMP_WORD(runtime, record, drdpa_polls) + 8 * poll, &granted));
    lock->kind = LOCK_DRDPA;
    lock->owner = KMP_INT(runtime, record, drdpa_owner) - 1;
    lock->is_changing_hands = granted > serving;
    set_tickets(lock, (uint32_t)(granted > serving ? granted : serving),
                (uint32_t)KMP_WORD(runtime, record, drdpa_next));
    return ompd_rc_ok;
}

static bool is_drdpa_lock(struct loaded_runtime *runtime, uint64_t address, struct record *record)
{
    return KMP_READ(runtime, drdpa, address, record) == ompd_rc_ok &&
           is_pointer(KMP_WORD(runtime, record, drdpa_polls), 64) &&
           KMP_WORD(runtime, record, drdpa_mask) + 1 ==
               (uint64_t)KMP_INT(runtime, record, drdpa_poll_count);
}

ompd_rc_t kmp_read_lock(struct loaded_runtime *runtime, uint64_t address, struct kmp_lock *lock)
{
    int32_t word;
    struct record record, drdpa;
    *lock = (struct kmp_lock){.address = address, .owner = -1};
    if (!is_pointer(address, 4))
        return ompd_rc_unsupported;
    TRY(target_read_int(&runtime->process->target, address, &word));
    ompd_rc_t rc = decode_word_lock((uint32_t)word, lock);
    if (rc == ompd_rc_ok || !is_pointer(address, 64))
        return rc;
    /* The larger kinds point to themselves. A queuing lock's record covers a ticket lock's. */
    TRY(KMP_READ(runtime, lock, address, &record));
    if (KMP_WORD(runtime, &record, ticket_self) == address) {
        lock->kind = LOCK_TICKET;
        lock->owner = KMP_INT(runtime, &record, ticket_owner) - 1;
        set_tickets(lock, (uint32_t)KMP_INT(runtime, &record, ticket_serving),
                    (uint32_t)KMP_INT(runtime, &record, ticket_next));
        return ompd_rc_ok;
    }
    if (KMP_WORD(runtime, &record, lock_self) != address)
        return ompd_rc_unsupported;
    if (is_drdpa_lock(runtime, address, &drdpa))
        return decode_drdpa_lock(runtime, &drdpa, lock);
    lock->kind = LOCK_QUEUING;
    lock->owner = KMP_INT(runtime, &record, lock_owner) - 1;
    lock->head = KMP_INT(runtime, &record, lock_head);
    lock->tail = KMP_INT(runtime, &record, lock_tail);
    lock->is_held = lock->head != 0;
    lock->has_waiters = lock->head > 0 && lock->head <= MAX_THREADS && lock->tail > 0;
    return ompd_rc_ok;
}

static bool holds_waiting_ticket(const struct kmp_lock *lock, const ompdx_wait_hint_t *hint)
{
    return lock->has_waiters &&
           hint_holds_int(hint, lock->serving + 1, lock->next - lock->serving - 1);
}

/* Any integer can look like a one-word lock, so those need a sign of their own. */
bool kmp_shows_acquiring(const struct kmp_lock *lock, int32_t gtid, const ompdx_wait_hint_t *hint)
{
    bool is_argument = hint_first_argument(hint) == lock->address;
    switch (lock->kind) {
    case LOCK_TAS:
        /* The loop keeps the word that it means to store. */
        return lock->is_held && hint_holds_int(hint, (uint32_t)(gtid + 1) << TAG_BITS | TAG_TAS, 1);
    case LOCK_FUTEX:
        return lock->has_waiters && is_argument;
    case LOCK_ELIDED:
        return lock->is_held && (is_argument || hint->parked);
    case LOCK_QUEUING:
        return false; /* its queue says so instead */
    default:
        return lock->has_waiters;
    }
}

/* A waiter whose turn has come may not have run since, so only its ticket tells. */
static void judge_ticket_lock(const struct loaded_runtime *runtime, const struct kmp_lock *lock,
                              const ompdx_wait_hint_t *hint, struct runtime_wait *wait)
{
    /* The loop passes the counter and the ticket to the function that compares them. */
    uint64_t counter = lock->address + kmp_layout_of(runtime)->ticket_serving.offset, ticket;
    if (hint_first_argument(hint) == counter &&
        hint_argument(runtime->process->cpu, hint, 1, &ticket) &&
        (uint32_t)ticket - lock->serving < lock->next - lock->serving) {
        wait_decide(wait, (uint32_t)ticket != lock->serving, ompdx_exact);
        return;
    }
    /* The first ticket of all has not had to wait. */
    bool may_be_served = lock->serving != 0 && hint_holds_int(hint, lock->serving, 1);
    if (holds_waiting_ticket(lock, hint) && !may_be_served)
        wait_decide(wait, true, hint->parked ? ompdx_exact : ompdx_inferred);
}

static void judge_drdpa_lock(const struct kmp_lock *lock, const ompdx_wait_hint_t *hint,
                             struct runtime_wait *wait)
{
    bool may_be_served = lock->is_changing_hands && hint_holds_int(hint, lock->serving, 1);
    if (holds_waiting_ticket(lock, hint) && !may_be_served)
        wait_decide(wait, true, hint->parked ? ompdx_exact : ompdx_inferred);
}

void kmp_judge_lock(const struct loaded_runtime *runtime, const struct kmp_lock *lock, int32_t gtid,
                    const ompdx_wait_hint_t *hint, struct runtime_wait *wait)
{
    bool is_own = lock->owner == gtid, is_anothers = lock->owner >= 0 && !is_own;
    if (!lock->is_held || (is_own && hint->nest_lock) || lock->kind == LOCK_QUEUING)
        wait_decide(wait, false, ompdx_exact);
    else if (lock->kind == LOCK_TICKET && !is_anothers)
        judge_ticket_lock(runtime, lock, hint, wait);
    else if (lock->kind == LOCK_DRDPA && !is_anothers)
        judge_drdpa_lock(lock, hint, wait);
    else if (is_anothers || hint->parked) /* otherwise it may only just have got the lock */
        wait_decide(wait, true, ompdx_exact);
}
