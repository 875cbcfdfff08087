/* Checks what a stack suggests against the runtime's barriers and ordered loops. */
#include "ompd/libomp/libomp.h"

enum { BARRIER_KINDS = 3, BARRIER_STEP = 4, FLAG_WORDS = 3 };

static bool read_word(const struct runtime *runtime, uint64_t address, uint64_t *word)
{
    return target_read_word(&runtime->process->target, address, word) == ompd_rc_ok;
}

/* A waiter keeps a flag on its stack: an address, and close behind it the value that it awaits.
 * One that gathers awaits a teammate's count of arrivals. */
static bool gathers(struct runtime *runtime, const ompdx_wait_hint_t *hint,
                    const struct kmp_place *place, uint64_t offset, uint64_t awaited)
{
    for (size_t i = hint->register_count; i + FLAG_WORDS <= hint->word_count; i++) {
        struct record other;
        uint64_t count;
        if ((hint->words[i + 1] == awaited || hint->words[i + 2] == awaited) &&
            is_pointer(hint->words[i], 64) &&
            KMP_READ(runtime, thread, hint->words[i] - offset, &other) == ompd_rc_ok &&
            KMP_WORD(runtime, &other, thread_root) ==
                KMP_WORD(runtime, &place->thread, thread_root) &&
            read_word(runtime, hint->words[i], &count) && (count & ~3ULL) != awaited)
            return true;
    }
    return false;
}

/* After the gather, the primary waits until no thread runs a task of the current task team. */
static bool tasks_hold_barrier(struct runtime *runtime, const struct kmp_place *place)
{
    uint64_t task_team = KMP_WORD(runtime, &place->thread, thread_task_team);
    for (int32_t number = 0; task_team && number < place->region.size; number++) {
        struct record member;
        struct task task;
        if (kmp_region_member(runtime, &place->region, number, &member) == ompd_rc_ok &&
            KMP_WORD(runtime, &member, thread_task_team) == task_team &&
            kmp_task_at(runtime, &place->region, KMP_WORD(runtime, &member, thread_task), &task) ==
                ompd_rc_ok)
            return true;
    }
    return false;
}

/* A thread that has been released, but has not left yet, looks the same on its stack. */
static bool is_held_at_barrier(struct runtime *runtime, const ompdx_wait_hint_t *hint,
                               const struct kmp_place *place)
{
    const struct kmp_layout *layout = kmp_layout_of(runtime);
    for (uint32_t kind = 0; kind < BARRIER_KINDS; kind++) {
        uint64_t offset = layout->thread_arrivals + kind * layout->thread_arrivals_stride, own,
                 team;
        if (!read_word(runtime, place->thread.address + offset, &own) ||
            !read_word(runtime,
                       place->team.address + layout->team_arrivals +
                           kind * layout->team_arrivals_stride,
                       &team))
            return false;
        uint64_t awaited = (team & ~3ULL) + BARRIER_STEP;
        if ((place->thread_num != 0 && (own & ~3ULL) == awaited) ||
            gathers(runtime, hint, place, offset, awaited))
            return true;
    }
    return hint->parked && tasks_hold_barrier(runtime, place);
}

static bool awaits_ordered_turn(struct runtime *runtime, const ompdx_wait_hint_t *hint,
                                const struct kmp_place *place)
{
    const struct kmp_layout *layout = kmp_layout_of(runtime);
    const struct target *target = &runtime->process->target;
    struct record dispatch;
    if (KMP_READ(runtime, dispatch, KMP_WORD(runtime, &place->thread, thread_dispatch),
                 &dispatch) != ompd_rc_ok)
        return false;
    /* The loop's width shows in which counter the thread is watching. */
    uint64_t shared = KMP_WORD(runtime, &dispatch, dispatch_shared), turn = 0, first = 0;
    bool narrow = hint_holds(hint, shared + layout->loop_turn_32);
    uint64_t counter = shared + (narrow ? layout->loop_turn_32 : layout->loop_turn_64);
    uint32_t offset = narrow ? layout->loop_first_32 : layout->loop_first_64;
    if (!kmp_exports(runtime, "__kmpc_set_thread_limit"))
        offset = narrow ? layout->loop_first_32_until_17 : layout->loop_first_64_until_17;
    size_t width = narrow ? 4 : 8;
    return target_read(target, counter, width, &turn) == ompd_rc_ok &&
           target_read(target, KMP_WORD(runtime, &dispatch, dispatch_own) + offset, width,
                       &first) == ompd_rc_ok &&
           hint_holds(hint, first) && turn < first;
}

ompd_rc_t kmp_describe_wait(struct runtime *runtime, const struct thread *thread,
                            const ompdx_wait_hint_t *hint, struct wait *wait)
{
    struct kmp_place place;
    bool idle;
    TRY(kmp_place_thread(runtime, thread, &place, &idle));
    if (is_task_state(hint->state)) {
        struct record task;
        TRY(KMP_READ(runtime, task, KMP_WORD(runtime, &place.thread, thread_task), &task));
        wait->blocked = KMP_INT(runtime, &task, task_waiting_gtid) > 0;
    } else if (is_barrier_state(hint->state))
        wait->blocked = is_held_at_barrier(runtime, hint, &place);
    else if (hint->state == ompt_state_wait_ordered)
        wait->blocked = awaits_ordered_turn(runtime, hint, &place);
    else
        kmp_describe_lock(runtime, &place.thread, hint, wait);
    wait->certainty = wait->blocked ? ompdx_exact : ompdx_unknown;
    wait->object_certainty = wait->object == hint->object ? ompdx_exact : ompdx_inferred;
    wait->owner_certainty = wait->identity ? ompdx_exact : wait->object_certainty;
    return ompd_rc_ok;
}
