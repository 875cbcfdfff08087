/* The function that a task runs. */
#include "ompd/libomp/libomp.h"

enum { FORK_FUNCTION_ARGUMENT = 4 };

/* What a frame pointer points to, on both processors. */
struct frame_record {
    uint64_t caller_frame, return_address;
};

static ompd_rc_t active_function(struct loaded_runtime *runtime,
                                 const struct runtime_region *region, uint64_t *entry)
{
    *entry = region->private_words[REGION_FUNCTION];
    if (!range_holds(runtime->module.extent, *entry))
        return ompd_rc_ok;
    /* GCC-compiled code goes through a wrapper, whose first argument is the function. Workers
     * are given the team before the arguments are stored, and the primary joins it after. */
    struct record team, primary;
    TRY(kmp_region_member(runtime, region, 0, &primary));
    TRY(KMP_READ(runtime, team, KMP_WORD(runtime, &primary, thread_team), &team));
    if (KMP_INT(runtime, &team, team_level) < region->level)
        return ompd_rc_unavailable;
    if (team.address != region->team)
        TRY(KMP_READ(runtime, team, region->team, &team));
    if (KMP_INT(runtime, &team, team_argument_count) < 2)
        return ompd_rc_unavailable;
    return target_read_word(&runtime->process->target, KMP_WORD(runtime, &team, team_arguments),
                            entry);
}

/* From 16, the part of the fork that serializes a region may be a function of its own, with the
 * same first arguments. */
static ompd_rc_t find_function_slot(struct loaded_runtime *runtime, uint64_t return_address)
{
    const struct target_process *process = runtime->process;
    struct kmp *kmp = kmp_of(runtime);
    struct code_facts facts;
    uint64_t fork;
    if (!range_holds(runtime->module.extent, return_address))
        return ompd_rc_unavailable;
    if (return_address != kmp->fork_return) {
        TRY(module_function(&process->target, &runtime->module, return_address, &fork));
        TRY(code_scan(&process->target, process->cpu, &runtime->module, (struct range){fork, fork},
                      &facts));
        kmp->fork_function_slot = facts.argument_slots[FORK_FUNCTION_ARGUMENT];
        kmp->fork_return = return_address;
    }
    return kmp->fork_function_slot ? ompd_rc_ok : ompd_rc_unavailable;
}

/* A serialized team's own function is that of the region forked last, even a finished one. But
 * each level's exit frame is called from the fork function, which has saved its arguments. */
static ompd_rc_t serialized_function(struct loaded_runtime *runtime,
                                     const struct runtime_task *task, uint64_t *entry)
{
    struct target_process *process = runtime->process;
    struct kmp *kmp = kmp_of(runtime);
    struct record info;
    struct frame_record frame;
    TRY(kmp_read_task_info(runtime, task, &info));
    uint64_t exit_frame = KMP_WORD(runtime, &info, info_exit_frame);
    if (!exit_frame)
        return ompd_rc_unavailable;
    TRY(target_read(&process->target, exit_frame + process->cpu->invoker_record, sizeof frame,
                    &frame));
    TRY(find_function_slot(runtime, frame.return_address));
    uint64_t start;
    const struct loaded_module *module;
    TRY(target_read_word(&process->target, frame.caller_frame + (uint64_t)kmp->fork_function_slot,
                         entry));
    /* A program without unwind tables allows no check. */
    TRY(loader_module(&process->target, &process->loader, *entry, &module));
    bool contradicted = range_holds(module->data, *entry) ||
                        (module_function(&process->target, module, *entry, &start) == ompd_rc_ok &&
                         start != *entry);
    return contradicted ? ompd_rc_unavailable : ompd_rc_ok;
}

/* Only the initial task of a team in a league has one, which its thread keeps. */
static ompd_rc_t initial_function(struct loaded_runtime *runtime,
                                  const struct runtime_region *region, uint64_t *entry)
{
    struct record thread;
    if (!region->private_words[REGION_PARENT])
        return ompd_rc_unavailable;
    TRY(kmp_region_member(runtime, region, 0, &thread));
    *entry = KMP_WORD(runtime, &thread, thread_teams_function);
    return ompd_rc_ok;
}

ompd_rc_t kmp_task_function(struct loaded_runtime *runtime, const struct runtime_task *task,
                            uint64_t *entry)
{
    if (task->kind == ompdx_task_explicit)
        *entry = task->fixed.function;
    else if (task->kind == ompdx_task_initial)
        TRY(initial_function(runtime, &task->region, entry));
    else if (task->region.private_words[REGION_FLAGS] & REGION_SERIALIZED)
        TRY(serialized_function(runtime, task, entry));
    else
        TRY(active_function(runtime, &task->region, entry));
    /* The runtime has tasks of its own, as those that split a taskloop. */
    return is_pointer(*entry, 1) && !range_holds(runtime->module.extent, *entry)
               ? ompd_rc_ok
               : ompd_rc_unavailable;
}
