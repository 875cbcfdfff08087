/* Who is inside which lock, critical or ordered section, and who could be. */
#include "report/capture/stack.h"

/* GCC's unnamed critical and each team's ordered section have no variable, so they get numbers that
 * no variable can have for its address. */
uint64_t lock_identity(const struct thread *thread, enum wait_kind kind, uint64_t object)
{
    const uint64_t ordered = 1ULL << 62, unnamed = 1ULL << 63;
    const struct region *region = thread->member ? thread->member->region : NULL;
    if (kind == WAIT_ORDERED)
        return region ? ordered + ((uint64_t)region->members[0].lwp << 24) + (uint64_t)region->level
                      : 0;
    if (!object && kind == WAIT_CRITICAL && view_of(thread))
        return unnamed + (uint64_t)thread->runtime;
    return object;
}

static void add_hold(struct capture *capture, struct thread *thread, enum wait_kind kind,
                     uint64_t object, uint64_t site, enum certainty certainty)
{
    struct captured_hold *kept = NEW(ARENA(capture), struct captured_hold, 1);
    kept->hold = (struct hold){.kind = kind,
                               .object = object,
                               .identity = lock_identity(thread, kind, object),
                               .certainty = certainty};
    kept->site = site;
    PUSH(ARENA(capture), thread->holds, &kept->hold);
}

/* Returns whether the agent has recorded all of them. */
static bool read_recorded_holds(struct capture *capture, struct thread *thread)
{
    ompdx_lock_t lock;
    if (!view_of(thread))
        return false;
    for (int index = 0;; index++) {
        ompd_rc_t rc = capture->library.ompdx_get_held_lock(view_of(thread)->handle, index, &lock);
        if (rc != ompd_rc_ok)
            return rc == ompd_rc_unavailable;
        add_hold(capture, thread,
                 lock.state == ompt_state_wait_critical ? WAIT_CRITICAL : WAIT_LOCK, lock.object,
                 lock.site, EXACT);
    }
}

static void read_holds(struct capture *capture, struct thread *thread)
{
    static const enum wait_kind kinds[CALL_KIND_COUNT] = {[CALL_CRITICAL] = WAIT_CRITICAL,
                                                          [CALL_ORDERED] = WAIT_ORDERED,
                                                          [CALL_LOCK] = WAIT_LOCK,
                                                          [CALL_NEST_LOCK] = WAIT_NEST_LOCK};
    if (captured_thread(thread)->holds_read || !capture->stop.runtimes.count)
        return;
    captured_thread(thread)->holds_read = true;
    bool is_recorded = read_recorded_holds(capture, thread);
    struct table seen = {0};
    for (size_t index = 0; index < thread->frames.count; index++) {
        const struct frame *frame = &thread->frames.items[index];
        void **mark = table_at(ARENA(capture), &seen, frame->pc);
        const struct flow_state *state = *mark ? NULL : frame_flow(capture, frame);
        *mark = thread;
        for (size_t i = 0; state && i < state->depth; i++) {
            const struct open_construct *open = &state->open[i];
            /* A lock that the code does not name cannot be told from any other. */
            if (kinds[open->kind] && open->object != UNKNOWN_OBJECT &&
                (!is_recorded || open->kind == CALL_ORDERED))
                add_hold(capture, thread, kinds[open->kind], open->object, open->site, INFERRED);
        }
    }
}

void read_all_holds(struct capture *capture)
{
    EACH (thread, capture->snapshot->threads)
        read_holds(capture, thread);
}

struct holder {
    struct thread *thread; /* null if two threads seem to hold it */
    const struct hold *hold;
};

static void note_holder(struct capture *capture, struct table *holders, struct thread *thread,
                        const struct hold *hold)
{
    /* A function may take a lock and have a callee release it, so code alone names no owner. */
    bool is_lock = hold->kind == WAIT_LOCK || hold->kind == WAIT_NEST_LOCK;
    if (!hold->identity || (is_lock && hold->certainty != EXACT))
        return;
    struct holder **holder = (struct holder **)table_at(ARENA(capture), holders, hold->identity);
    if (!*holder) {
        *holder = NEW(ARENA(capture), struct holder, 1);
        **holder = (struct holder){thread, hold};
    } else if ((*holder)->thread != thread) {
        (*holder)->thread = NULL;
    }
}

static void set_owner(struct thread *thread, const struct holder *holder)
{
    struct wait *wait = &thread->wait;
    if (!holder || !holder->thread || (wait->owner && wait->owner != holder->thread) ||
        (wait->kind == WAIT_ORDERED && holder->thread == thread))
        return;
    wait->owner = holder->thread;
    if (holder->hold->certainty > wait->owner_certainty)
        wait->owner_certainty = holder->hold->certainty;
    captured_thread(thread)->owner_site = captured_hold(holder->hold)->site;
}

static bool is_service_thread(const struct capture *capture, const struct thread *thread)
{
    if (thread->is_openmp == YES || thread->stack_is_cut ||
        thread->lwp == capture->snapshot->process.pid)
        return false;
    const struct frame *start = starting_frame(thread);
    /* A thread that is starting or ending has only the system's frames too, but does not wait. */
    return start ? keeps_own_threads(start->place) : thread->wait.kind != WAIT_NONE;
}

void find_service_threads(struct capture *capture)
{
    EACH (thread, capture->snapshot->threads)
        thread->is_service = is_service_thread(capture, thread);
    EACH (thread, capture->snapshot->threads)
        if (thread->wait.kind == WAIT_JOIN && thread->wait.owner)
            thread->wait.owner->is_service = false;
}

/* Any thread can have taken a lock in a function that has returned. So it takes evidence to rule
 * one out: it runs none of the program, or no code on its stack can lead to a release. */
static bool cannot_release_locks(struct capture *capture, const struct thread *thread)
{
    if (thread->is_service)
        return true;
    if (thread->stack_is_cut || thread->holds.count || !starting_frame(thread))
        return false;
    for (size_t index = 0; index < thread->frames.count; index++) {
        const struct place *place = thread->frames.items[index].place;
        if (place->owner == SYSTEM_CODE)
            continue;
        if (place->owner != PROGRAM_CODE || may_release_lock(&capture->code, place->function))
            return false;
    }
    return true;
}

void find_owners(struct capture *capture)
{
    const struct snapshot *snapshot = capture->snapshot;
    struct table holders = {0};
    bool is_needed = false;
    EACH (thread, snapshot->threads)
        is_needed |= is_openmp_lock_wait(thread->wait.kind);
    if (!is_needed)
        return;
    read_all_holds(capture);
    EACH (thread, snapshot->threads)
        EACH (hold, thread->holds)
            note_holder(capture, &holders, thread, hold);
    EACH (thread, snapshot->threads) {
        if (is_openmp_lock_wait(thread->wait.kind))
            set_owner(thread, table_get(&holders, thread->wait.identity));
        if (!thread->member || thread->member->region->level == 0)
            thread->cannot_release_locks = cannot_release_locks(capture, thread);
    }
}
