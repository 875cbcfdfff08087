/* What libomp records only for a tool, or with OMP_DEBUG=enabled. Otherwise these fields hold
 * plausible leftovers. */
#include "ompd/libomp/libomp.h"

enum { LOCK_IS_CRITICAL = 1 };

/* Even with tracking, a thread stays "working" while it waits for tasks. The end of a taskgroup and
 * a taskyield leave the same mark as a taskwait, and a wait for dependences leaves none. */
static ompd_rc_t refine_work_state(struct loaded_runtime *runtime, const struct record *thread,
                                   const struct record *task, ompd_word_t *state)
{
    if (KMP_INT(runtime, task, task_waiting_gtid) > 0) {
        *state = ompt_state_wait_taskwait;
        /* A taskyield sets no enter frame. */
        bool is_taskwait = !KMP_WORD(runtime, task, task_taskgroup) &&
                           KMP_WORD(runtime, task, task_enter_frame) &&
                           !KMP_INT(runtime, thread, thread_yields);
        return is_taskwait ? ompd_rc_ok : ompd_rc_needs_state_tracking;
    }
    bool may_wait = KMP_WORD(runtime, task, task_dependence_table) &&
                    KMP_INT(runtime, task, task_incomplete_children);
    /* Nor is it recorded when an iteration that has no ordered section waits for its turn. */
    return may_wait || kmp_may_await_iteration(runtime, thread) ? ompd_rc_needs_state_tracking
                                                                : ompd_rc_ok;
}

/* Criticals and atomics are built on locks, and reported as locks. */
static ompd_rc_t refine_lock_state(struct loaded_runtime *runtime, uint64_t address,
                                   ompd_word_t *state)
{
    struct record lock;
    TRY(KMP_READ(runtime, lock, address, &lock));
    if (KMP_INT(runtime, &lock, lock_flags) & LOCK_IS_CRITICAL)
        *state = ompt_state_wait_critical;
    else if (range_holds(runtime->module.data, address))
        *state = ompt_state_wait_atomic;
    return ompd_rc_ok;
}

ompd_rc_t kmp_thread_state(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                           ompd_word_t *state, uint64_t *wait_id)
{
    struct kmp_place place;
    struct record task;
    bool idle;
    *state = ompt_state_work_parallel;
    *wait_id = 0;
    if (kmp_is_working(runtime, thread, &place.thread) &&
        kmp_read_running_task(runtime, thread, &place.thread, &task))
        return refine_work_state(runtime, &place.thread, &task, state);
    ompd_rc_t rc = kmp_place_thread(runtime, thread, &place, &idle);
    *state = ompt_state_idle;
    if (idle)
        return ompd_rc_ok;
    TRY(rc);
    TRY(kmp_require_tracking(runtime));
    *state = KMP_INT(runtime, &place.thread, thread_state);
    if (*state == ompt_state_work_serial || *state == ompt_state_work_parallel) {
        *state = place.region.is_initial ? ompt_state_work_serial : ompt_state_work_parallel;
        TRY(KMP_READ(runtime, task, KMP_WORD(runtime, &place.thread, thread_task), &task));
        return refine_work_state(runtime, &place.thread, &task, state);
    }
    /* A worker that has been given a region is still idle by its own account. */
    if (*state == ompt_state_idle || *state == ompt_state_undefined)
        *state = ompt_state_overhead;
    *wait_id = KMP_WORD(runtime, &place.thread, thread_wait_id);
    return *state == ompt_state_wait_lock ? refine_lock_state(runtime, *wait_id, state)
                                          : ompd_rc_ok;
}

ompd_rc_t kmp_read_task_info(struct loaded_runtime *runtime, const struct runtime_task *task,
                             struct record *info)
{
    struct runtime_task resolved;
    TRY(kmp_require_tracking(runtime));
    TRY(kmp_resolve_task(runtime, task, &resolved));
    if ((task->region.private_words[REGION_FLAGS] & REGION_SHARES_TEAM) &&
        resolved.private_words[TASK_ORDER] != ORDER_TRACKED)
        return ompd_rc_needs_state_tracking;
    return KMP_READ(runtime, info, resolved.private_words[TASK_INFO], info);
}

ompd_rc_t kmp_scheduling_task(struct loaded_runtime *runtime, const struct runtime_task *task,
                              struct runtime_task *scheduling)
{
    struct record info;
    TRY(kmp_read_task_info(runtime, task, &info));
    return kmp_record_task(runtime, &task->region, KMP_WORD(runtime, &info, info_scheduler),
                           scheduling);
}

/* libomp stores frame pointers, whatever its own flags say, and most versions leave those flags
 * uninitialised. Where Clang's code runs an if(0) construct itself, the address is that of a call
 * which has returned, and marks only a place in the application's stack. */
static ompd_frame_info_t frame_info(uint64_t address, bool in_runtime)
{
    ompd_word_t flag = in_runtime ? ompt_frame_runtime | ompt_frame_framepointer
                                  : ompt_frame_application | ompt_frame_stackaddress;
    return (ompd_frame_info_t){{ompd_segment_none, address}, address ? flag : 0};
}

ompd_rc_t kmp_task_frames(struct loaded_runtime *runtime, const struct runtime_task *task,
                          struct task_frames *frames)
{
    struct record info;
    TRY(kmp_read_task_info(runtime, task, &info));
    uint64_t exit = KMP_WORD(runtime, &info, info_exit_frame),
             enter = KMP_WORD(runtime, &info, info_enter_frame);
    /* A live exit frame was called by the runtime, or under GCC-compiled code is its entry point.
     */
    uint64_t caller = 0;
    if (exit)
        TRY(target_read_word(&runtime->process->target, exit + 8, &caller));
    frames->exit = frame_info(exit, range_holds(runtime->module.extent, caller));
    frames->enter = frame_info(enter, true);
    return ompd_rc_ok;
}

static ompd_rc_t region_tool_data(struct loaded_runtime *runtime,
                                  const struct runtime_region *region, uint64_t *data)
{
    const struct kmp_layout *layout = kmp_layout_of(runtime);
    const struct target *target = &runtime->process->target;
    struct record team;
    TRY(KMP_READ(runtime, team, region->team, &team));
    *data = record_word(&team, layout->team_tool_data);
    uint64_t saved = record_word(&team, layout->team_saved_levels);
    int32_t top = record_int(&team, layout->team_level);
    struct cycle_guard guard = {0};
    for (int32_t level = top; level > region->level; level--) {
        if (!saved || !cycle_guard_step(&guard, saved, MAX_LEVELS))
            return ompd_rc_unavailable;
        TRY(target_read_word(target, saved + layout->level_tool_data, data));
        TRY(target_read_word(target, saved + layout->level_parent, &saved));
    }
    return ompd_rc_ok;
}

ompd_rc_t kmp_tool_data(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                        const struct runtime_region *region, const struct runtime_task *task,
                        uint64_t *data)
{
    struct record record;
    TRY(kmp_require_tracking(runtime));
    if (region)
        return region_tool_data(runtime, region, data);
    if (task) {
        TRY(kmp_read_task_info(runtime, task, &record));
        *data = KMP_WORD(runtime, &record, info_tool_data);
    } else {
        TRY(KMP_READ(runtime, thread, thread->address, &record));
        *data = KMP_WORD(runtime, &record, thread_tool_data);
    }
    return ompd_rc_ok;
}
