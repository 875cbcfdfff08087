/* Checks what a stack suggests against the runtime's ordered loops and counts of tasks. */
#include "ompd/libomp/libomp.h"

enum { LOOP_IS_ORDERED = 1 };

/* The iteration whose ordered section may run, and the first of the thread's chunk. */
struct ordered_turn {
    uint64_t current, own;
};

static struct field first_iteration_field(const struct loaded_runtime *runtime, bool is_narrow)
{
    const struct kmp_layout *layout = kmp_layout_of(runtime);
    if (kmp_is_since_18(runtime))
        return is_narrow ? layout->loop_first_32 : layout->loop_first_64;
    return is_narrow ? layout->loop_first_32_until_17 : layout->loop_first_64_until_17;
}

/* `unavailable` outside an ordered loop. */
static ompd_rc_t read_turn(struct loaded_runtime *runtime, const struct record *dispatch,
                           struct ordered_turn *turn)
{
    const struct kmp_layout *layout = kmp_layout_of(runtime);
    uint64_t own = KMP_WORD(runtime, dispatch, dispatch_own);
    uint64_t shared = KMP_WORD(runtime, dispatch, dispatch_shared);
    struct record loop;
    if (!own || !shared)
        return ompd_rc_unavailable;
    TRY(KMP_READ(runtime, loop, own, &loop));
    int32_t width = KMP_INT(runtime, &loop, loop_width);
    if (width == 0)
        width = KMP_INT(runtime, &loop, loop_width_until_12);
    if (width != 4 && width != 8)
        return ompd_rc_unsupported;
    if (!(KMP_INT(runtime, &loop, loop_flags) & LOOP_IS_ORDERED))
        return ompd_rc_unavailable;
    *turn = (struct ordered_turn){0};
    memcpy(&turn->own, loop.bytes + first_iteration_field(runtime, width == 4).offset,
           (size_t)width);
    return target_read(&runtime->process->target,
                       shared + (width == 4 ? layout->loop_turn_32 : layout->loop_turn_64),
                       (size_t)width, &turn->current);
}

bool kmp_may_await_iteration(struct loaded_runtime *runtime, const struct record *thread)
{
    uint64_t address = KMP_WORD(runtime, thread, thread_dispatch);
    struct record dispatch;
    struct ordered_turn turn;
    if (!address)
        return false;
    if (KMP_READ(runtime, dispatch, address, &dispatch) != ompd_rc_ok ||
        KMP_WORD(runtime, &dispatch, dispatch_doacross))
        return true;
    ompd_rc_t rc = read_turn(runtime, &dispatch, &turn);
    return rc == ompd_rc_ok ? turn.current < turn.own : rc != ompd_rc_unavailable;
}

static ompd_rc_t describe_ordered(struct loaded_runtime *runtime, const struct record *thread,
                                  const ompdx_wait_hint_t *hint, struct runtime_wait *wait)
{
    struct record dispatch;
    struct ordered_turn turn;
    TRY(KMP_READ(runtime, dispatch, KMP_WORD(runtime, thread, thread_dispatch), &dispatch));
    if (hint->doacross) {
        bool is_named = hint->object && KMP_WORD(runtime, &dispatch, dispatch_doacross);
        return is_named ? kmp_describe_doacross(runtime, &dispatch, hint->object, wait)
                        : ompd_rc_ok;
    }
    ompd_rc_t rc = read_turn(runtime, &dispatch, &turn);
    if (rc == ompd_rc_unavailable)
        return ompd_rc_ok;
    TRY(rc);
    /* The call that fetches a chunk does not wait for that chunk's turn, and a waiter has its own
     * iteration at hand. */
    if (turn.current >= turn.own)
        wait_decide(wait, false, ompdx_exact);
    else if (hint_holds(hint, turn.own))
        wait_decide(wait, true, ompdx_exact);
    return ompd_rc_ok;
}

static ompd_rc_t describe_task_wait(struct loaded_runtime *runtime, const struct record *thread,
                                    const ompdx_wait_hint_t *hint, struct runtime_wait *wait)
{
    struct record task;
    if (!field_is_known(kmp_layout_of(runtime)->task_waiting_gtid))
        return ompd_rc_unsupported;
    TRY(KMP_READ(runtime, task, KMP_WORD(runtime, thread, thread_task), &task));
    if (KMP_INT(runtime, &task, task_waiting_gtid) <= 0)
        return ompd_rc_ok;
    int32_t unfinished = KMP_INT(runtime, &task, task_incomplete_children);
    if (hint->state == ompt_state_wait_taskgroup)
        TRY(target_read_int(&runtime->process->target,
                            KMP_WORD(runtime, &task, task_taskgroup) +
                                kmp_layout_of(runtime)->taskgroup_count,
                            &unfinished));
    wait_decide(wait, unfinished > 0, ompdx_exact);
    return ompd_rc_ok;
}

ompd_rc_t kmp_describe_wait(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                            const ompdx_wait_hint_t *hint, struct runtime_wait *wait)
{
    struct kmp_place place;
    bool idle;
    TRY(kmp_place_thread(runtime, thread, &place, &idle));
    if (is_task_state(hint->state))
        return describe_task_wait(runtime, &place.thread, hint, wait);
    const struct kmp_layout *layout = kmp_layout_of(runtime);
    if (is_barrier_state(hint->state) && (!layout->team_cancel_request || !layout->thread_arrivals))
        return ompd_rc_unsupported;
    if (is_barrier_state(hint->state))
        return kmp_describe_barrier(runtime, &place, hint, wait);
    if (hint->state == ompt_state_overhead)
        return kmp_describe_buffer_wait(runtime, &place, wait);
    if (hint->state == ompt_state_wait_ordered)
        return describe_ordered(runtime, &place.thread, hint, wait);
    return kmp_describe_lock(runtime, &place.thread, hint, wait);
}

bool kmp_hides_wait(struct loaded_runtime *runtime, const struct runtime_thread *thread)
{
    struct record record;
    return kmp_read_thread(runtime, thread, &record) != ompd_rc_ok ||
           kmp_may_await_iteration(runtime, &record);
}
