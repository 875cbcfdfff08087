/* Who is inside which lock, critical or ordered section. */
#include "report/stack.h"

static void add_hold(ompdr_t *report, struct thread *thread, struct hold hold)
{
    struct hold *kept = NEW(ARENA(report), struct hold, 1);
    *kept = hold;
    PUSH(ARENA(report), thread->holds, kept);
}

static void read_holds(ompdr_t *report, struct thread *thread)
{
    static const enum wait_kind kinds[CALL_SERIAL_TASK + 1] = {[CALL_CRITICAL] = WAIT_CRITICAL,
                                                               [CALL_ORDERED] = WAIT_ORDERED,
                                                               [CALL_LOCK] = WAIT_LOCK,
                                                               [CALL_NEST_LOCK] = WAIT_NEST_LOCK};
    if (thread->holds_read || !report->library.extended)
        return;
    thread->holds_read = true;
    ompdx_lock_t lock;
    ompd_rc_t rc = ompd_rc_needs_state_tracking;
    for (int i = 0;
         thread->view &&
         (rc = report->library.ompdx_get_held_lock(thread->view->handle, i, &lock)) == ompd_rc_ok;
         i++)
        add_hold(report, thread,
                 (struct hold){lock.state == ompt_state_wait_critical ? WAIT_CRITICAL : WAIT_LOCK,
                               lock.object, lock.site, EXACT});
    bool is_recorded = rc == ompd_rc_unavailable;
    report->now.holds_are_recorded |= is_recorded;

    struct table seen = {0};
    for (const struct frame *frame = thread->stack->frames;
         frame < thread->stack->frames + thread->stack->count; frame++) {
        void **mark = table_at(ARENA(report), &seen, frame->pc);
        const struct flow_state *state = *mark ? NULL : frame_flow(report, frame);
        *mark = thread;
        for (size_t i = 0; state && i < state->depth; i++) {
            const struct bracket *bracket = &state->brackets[i];
            if (kinds[bracket->kind] && (!is_recorded || bracket->kind == CALL_ORDERED))
                add_hold(
                    report, thread,
                    (struct hold){kinds[bracket->kind], bracket->object, bracket->site, INFERRED});
        }
    }
}

void ompdr_capture_locks(ompdr_t *report)
{
    ompdr_capture(report);
    EACH (thread, report->now.threads)
        read_holds(report, thread);
}

/* GCC's unnamed critical and each team's ordered section have no variable. */
uint64_t lock_key(const struct thread *thread, enum wait_kind kind, uint64_t object)
{
    const struct seat *seat = thread_seat(thread);
    if (kind == WAIT_ORDERED)
        return seat ? (uintptr_t)seat->region : 0;
    return object                                  ? object
           : kind == WAIT_CRITICAL && thread->view ? (uint64_t)thread->view->runtime + 1
                                                   : 0;
}

struct owner {
    struct thread *thread; /* null if two threads seem to hold it */
    const struct hold *hold;
};

static void note_owner(ompdr_t *report, struct table *owners, struct thread *thread,
                       const struct hold *hold)
{
    /* A function may take a lock and have a callee release it, so code alone names no owner. */
    bool is_lock = hold->kind == WAIT_LOCK || hold->kind == WAIT_NEST_LOCK;
    uint64_t key = lock_key(thread, hold->kind, hold->object);
    if (!key || key == UNKNOWN_OBJECT || (is_lock && hold->certainty != EXACT))
        return;
    struct owner **owner = (struct owner **)table_at(ARENA(report), owners, key);
    if (!*owner) {
        *owner = NEW(ARENA(report), struct owner, 1);
        **owner = (struct owner){thread, hold};
    } else if ((*owner)->thread != thread) {
        (*owner)->thread = NULL;
    }
}

/* A thread outside all teams can hold a lock that a helper function has taken for it. That is
 * assumed of one that is running in the same modules as the waiters, and not of an MPI library's
 * own threads. */
static bool may_hold_unseen(ompdr_t *report, const struct thread *thread,
                            const struct table *lock_users)
{
    const struct stack *stack = thread->stack;
    if (stack->count && is_in_system_call(report, stack->frames[0].pc))
        return false;
    for (const struct frame *frame = stack->frames; frame < stack->frames + stack->count; frame++)
        if (!frame->place->in_system && table_get(lock_users, frame->place->module_base) &&
            flow_calls_elsewhere(report, frame->place->function, frame->pc))
            return true;
    return stack->count == 0;
}

void find_owners(ompdr_t *report)
{
    bool is_needed = report->now.agent_high;
    EACH (thread, report->now.threads)
        is_needed |= is_lock_wait(thread->wait.kind) && thread->wait.kind != WAIT_MUTEX;
    if (!is_needed)
        return;
    struct table owners = {0}, lock_users = {0};
    EACH (thread, report->now.threads)
        for (size_t i = 0; is_lock_wait(thread->wait.kind) && i < thread->stack->count; i++)
            *table_at(ARENA(report), &lock_users, thread->stack->frames[i].place->module_base) =
                thread;
    EACH (thread, report->now.threads) {
        read_holds(report, thread);
        EACH (hold, thread->holds)
            note_owner(report, &owners, thread, hold);
    }
    EACH (thread, report->now.threads) {
        const struct seat *seat = thread_seat(thread);
        /* A lock that the agent's records give to no OpenMP thread is held by another. */
        bool is_outside = !thread->view || (seat && seat->region->level == 0);
        thread->may_hold_unseen = (!thread->view && report->now.holds_are_recorded) ||
                                  (is_outside && may_hold_unseen(report, thread, &lock_users));
        struct wait *wait = &thread->wait;
        const struct owner *owner =
            is_lock_wait(wait->kind)
                ? table_get(&owners, lock_key(thread, wait->kind, wait->object))
                : NULL;
        if (!owner || !owner->thread || (wait->owner && wait->owner != owner->thread) ||
            (wait->kind == WAIT_ORDERED && owner->thread == thread))
            continue;
        wait->owner_certainty = wait->owner ? EXACT : owner->hold->certainty;
        wait->owner = owner->thread;
        wait->owner_site = owner->hold->site;
    }
}
