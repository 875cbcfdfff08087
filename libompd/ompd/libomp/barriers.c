/* Whether a thread inside a barrier is held there. One that has been released, but has not left
 * yet, looks the same on its stack. */
#include "ompd/libomp/libomp.h"

/* There are counts for plain barriers, joins and reductions. Their two low bits are flags. */
enum { BARRIER_KINDS = 3, BARRIER_STEP = 4, FLAG_WORDS = 3, DISTRIBUTED_ROUNDS = 3 };

/* One kind of barrier, in any pattern but dist. */
struct gather {
    struct loaded_runtime *runtime;
    const struct kmp_place *place;
    const ompdx_wait_hint_t *hint;
    uint64_t offset;  /* of the count of arrivals in each thread */
    uint64_t awaited; /* the count of a thread that has arrived */
};

static bool has_not_arrived(const struct gather *gather, uint64_t thread)
{
    uint64_t count;
    return target_read_word(&gather->runtime->process->target, thread + gather->offset, &count) ==
               ompd_rc_ok &&
           (count & ~3ULL) != gather->awaited;
}

/* A waiter keeps a flag on its stack: an address, and close behind it the value that it awaits.
 * One that gathers awaits a teammate's count of arrivals. */
static bool awaits_teammate(const struct gather *gather)
{
    struct loaded_runtime *runtime = gather->runtime;
    const ompdx_wait_hint_t *hint = gather->hint;
    uint64_t root = KMP_WORD(runtime, &gather->place->thread, thread_root);
    for (size_t i = hint->register_count; i + FLAG_WORDS <= hint->word_count; i++) {
        const ompd_addr_t *flag = hint->words + i;
        struct record other;
        if ((flag[1] == gather->awaited || flag[2] == gather->awaited) && is_pointer(flag[0], 64) &&
            KMP_READ(runtime, thread, flag[0] - gather->offset, &other) == ompd_rc_ok &&
            KMP_WORD(runtime, &other, thread_root) == root &&
            has_not_arrived(gather, other.address))
            return true;
    }
    return false;
}

static bool has_leaf_flag(const ompdx_wait_hint_t *hint, uint64_t address, uint64_t mask)
{
    for (size_t i = hint->register_count; i + FLAG_WORDS <= hint->word_count; i++) {
        const ompd_addr_t *flag = hint->words + i;
        if (flag[0] == address && ((flag[1] & mask) == mask || (flag[2] & mask) == mask))
            return true;
    }
    return false;
}

/* In the hierarchical pattern with KMP_BLOCKTIME=infinite, the next few threads are a thread's
 * leaves. It waits until each has set a byte of its own count. */
static bool awaits_leaves(const struct gather *gather)
{
    struct loaded_runtime *runtime = gather->runtime;
    const struct kmp_place *place = gather->place;
    struct record own, leaf;
    if (KMP_READ(runtime, gather, place->thread.address + gather->offset, &own) != ompd_rc_ok)
        return false;
    uint64_t mask = KMP_WORD(runtime, &own, gather_leaf_mask);
    if (!mask || !has_leaf_flag(gather->hint, own.address, mask))
        return false;
    int32_t last = place->thread_num + KMP_INT(runtime, &own, gather_leaf_count);
    for (int32_t number = place->thread_num + 1; number <= last && number < place->region.size;
         number++)
        if (kmp_region_member(runtime, &place->region, number, &leaf) == ompd_rc_ok &&
            has_not_arrived(gather, leaf.address))
            return true;
    return false;
}

static ompd_rc_t judge_gather(struct loaded_runtime *runtime, const struct kmp_place *place,
                              const ompdx_wait_hint_t *hint, struct runtime_wait *wait)
{
    const struct kmp_layout *layout = kmp_layout_of(runtime);
    const struct target *target = &runtime->process->target;
    for (uint64_t kind = 0; kind < BARRIER_KINDS && wait->certainty != ompdx_exact; kind++) {
        struct gather gather = {runtime, place, hint,
                                layout->thread_arrivals + kind * layout->thread_arrivals_stride, 0};
        uint64_t own, team;
        TRY(target_read_word(target, place->thread.address + gather.offset, &own));
        TRY(target_read_word(target,
                             place->team.address + layout->team_arrivals +
                                 kind * layout->team_arrivals_stride,
                             &team));
        gather.awaited = (team & ~3ULL) + BARRIER_STEP;
        wait->identity = barrier_identity(place->team.address + kind, gather.awaited);
        bool has_arrived = place->thread_num != 0 && (own & ~3ULL) == gather.awaited;
        if (has_arrived || awaits_teammate(&gather))
            wait_decide(wait, true, ompdx_exact);
        else if (awaits_leaves(&gather)) /* its flag has no count, and so could be an old one */
            wait_decide(wait, true, hint->parked ? ompdx_exact : ompdx_inferred);
    }
    return ompd_rc_ok;
}

/* Looks among the threads from `first` up to `end`. All waiters ask in turn, so it starts with the
 * one that it found last. */
static ompd_rc_t find_late_member(struct loaded_runtime *runtime, uint64_t pending, uint64_t first,
                                  uint64_t end, bool *found)
{
    struct kmp *kmp = kmp_of(runtime);
    uint64_t number = kmp->last_late_member;
    int32_t is_pending = 0;
    for (uint64_t tried = first; tried < end && !is_pending; tried++, number++) {
        if (number < first || number >= end)
            number = first;
        TRY(target_read_int(&runtime->process->target,
                            pending + number * kmp->layout.distributed_stride, &is_pending));
        kmp->last_late_member = number;
    }
    *found = is_pending;
    return ompd_rc_ok;
}

/* In the dist pattern each round has an array of the threads that are still pending. The first
 * thread of each group stays pending until the rest of its group has arrived. */
static ompd_rc_t judge_distributed(struct loaded_runtime *runtime, const struct kmp_place *place,
                                   uint64_t address, struct runtime_wait *wait)
{
    const struct kmp_layout *layout = kmp_layout_of(runtime);
    const struct target *target = &runtime->process->target;
    uint64_t number = (uint64_t)place->thread_num, size = (uint64_t)place->region.size;
    uint64_t own = number * layout->distributed_stride, round, pending;
    struct record barrier;
    TRY(KMP_READ(runtime, distributed, address, &barrier));
    uint64_t group_size = KMP_WORD(runtime, &barrier, distributed_group_size);
    if (KMP_WORD(runtime, &barrier, distributed_size) < size || group_size == 0 ||
        group_size > MAX_THREADS)
        return ompd_rc_unsupported;
    TRY(target_read_word(target, KMP_WORD(runtime, &barrier, distributed_rounds) + own, &round));
    if (round >= DISTRIBUTED_ROUNDS)
        return ompd_rc_unsupported;
    TRY(target_read_word(target, address + layout->distributed_pending.offset + 8 * round,
                         &pending));

    wait->identity = barrier_identity(address, round);
    int32_t is_pending;
    bool is_held = false;
    TRY(target_read_int(target, pending + own, &is_pending));
    if (!is_pending)
        TRY(find_late_member(runtime, pending, 0, size, &is_held));
    else if (number % group_size == 0)
        TRY(find_late_member(runtime, pending, number + 1,
                             number + group_size < size ? number + group_size : size, &is_held));
    /* A thread that is still pending looks the same on its way out of the round before. */
    if (is_held)
        wait_decide(wait, true, is_pending ? ompdx_inferred : ompdx_exact);
    return ompd_rc_ok;
}

/* After the gather, the primary waits until no thread runs a task of the current task team. */
static bool tasks_hold_barrier(struct loaded_runtime *runtime, const struct kmp_place *place)
{
    uint64_t task_team = KMP_WORD(runtime, &place->thread, thread_task_team);
    for (int32_t number = 0; task_team && number < place->region.size; number++) {
        struct record member;
        struct runtime_task task;
        if (kmp_region_member(runtime, &place->region, number, &member) == ompd_rc_ok &&
            KMP_WORD(runtime, &member, thread_task_team) == task_team &&
            kmp_task_at(runtime, &place->region, KMP_WORD(runtime, &member, thread_task), &task) ==
                ompd_rc_ok)
            return true;
    }
    return false;
}

ompd_rc_t kmp_describe_barrier(struct loaded_runtime *runtime, const struct kmp_place *place,
                               const ompdx_wait_hint_t *hint, struct runtime_wait *wait)
{
    const struct kmp_layout *layout = kmp_layout_of(runtime);
    const struct target *target = &runtime->process->target;
    int32_t request;
    uint64_t distributed;
    TRY(target_read_int(target, place->team.address + layout->team_cancel_request, &request));
    TRY(target_read_word(target, place->team.address + layout->team_distributed_barrier,
                         &distributed));
    wait->cancelled = request != 0;
    if (distributed)
        TRY(judge_distributed(runtime, place, distributed, wait));
    else
        TRY(judge_gather(runtime, place, hint, wait));
    if (wait->blocked)
        return ompd_rc_ok;
    /* Past the gather, the counts no longer tell which barrier it is. */
    wait->identity = 0;
    if (hint->parked && tasks_hold_barrier(runtime, place))
        wait_decide(wait, true, ompdx_exact);
    return ompd_rc_ok;
}
