/* Adds the rest of the standard, and the extension, to a walk. */
#include "walk.h"

#include <stdlib.h>

enum { MAX_MEMBERS = 8, MAX_VISITS = 64 };

static int visits;

static void read_texts(struct walk *walk, void *handle, ompd_scope_t scope)
{
    const char *text;
    ompd_word_t value;
    ompd_address_t pointer;
    for (size_t i = 0; i < walk->icv_count; i++)
        if (walk->icvs[i].scope == scope &&
            answered(walk, ompd_get_icv_string_from_scope(handle, scope, walk->icvs[i].id, &text)))
            tool_callbacks.free_memory((void *)text);
    answered(walk, ompd_get_tool_data(handle, scope, &value, &pointer));
}

static void on_task(struct walk *walk, ompd_task_handle_t *task);

static ompd_rc_t visit(ompd_task_handle_t *task, void *walk)
{
    bool goes_on = ++visits < MAX_VISITS;
    if (goes_on)
        on_task(walk, task);
    ompd_rel_task_handle(task);
    return goes_on ? ompd_rc_ok : ompd_rc_incomplete;
}

static void on_task(struct walk *walk, ompd_task_handle_t *task)
{
    ompd_frame_info_t exit_frame, enter_frame;
    ompd_task_handle_t *other;
    ompd_parallel_handle_t *region;
    ompd_address_t function;
    ompdx_task_info_t info;
    ompdx_code_info_t code;
    bool awaits;
    read_texts(walk, task, ompd_scope_task);
    answered(walk, ompdx_get_task_info(task, &info));
    answered(walk, ompd_get_task_frame(task, &exit_frame, &enter_frame));
    answered(walk, ompdx_visit_successors(task, visit, walk));
    if (answered(walk, ompd_get_task_function(task, &function))) {
        if (function.address == 0)
            abort();
        answered(walk, ompdx_describe_code(walk->space, function.address, &code));
    }
    if (answered(walk, ompd_get_task_parallel_handle(task, &region)))
        ompd_rel_parallel_handle(region);
    if (answered(walk, ompd_get_scheduling_task_handle(task, &other)))
        ompd_rel_task_handle(other);
    if (answered(walk, ompdx_get_generating_task_handle(task, &other))) {
        answered(walk, ompdx_task_awaits(other, ompdx_wait_taskgroup, task, &awaits));
        answered(walk, ompdx_task_awaits(other, ompdx_wait_dependence, task, &awaits));
        ompd_rel_task_handle(other);
    }
}

static void on_region(struct walk *walk, ompd_parallel_handle_t *region)
{
    ompd_thread_handle_t *thread;
    ompd_task_handle_t *task;
    int32_t lwp;
    read_texts(walk, region, ompd_scope_parallel);
    answered(walk, ompdx_visit_pending_tasks(region, visit, walk));
    for (int number = 0; number < MAX_MEMBERS; number++) {
        if (answered(walk, ompd_get_thread_in_parallel(region, number, &thread))) {
            answered(walk, ompd_get_thread_id(thread, OMPD_THREAD_ID_LWP, sizeof lwp, &lwp));
            ompd_rel_thread_handle(thread);
        }
        if (number < 2 && answered(walk, ompd_get_task_in_parallel(region, number, &task)))
            visit(task, walk);
    }
}

static void on_thread(struct walk *walk, ompd_thread_handle_t *thread)
{
    static const ompd_word_t states[] = {ompt_state_wait_barrier, ompt_state_wait_taskwait,
                                         ompt_state_wait_ordered, ompt_state_wait_lock,
                                         ompt_state_wait_critical};
    ompd_word_t state;
    ompd_addr_t words[4] = {0};
    ompdx_wait_info_t wait;
    ompdx_lock_t lock;
    visits = 0;
    read_texts(walk, thread, ompd_scope_thread);
    answered(walk, ompd_get_state(thread, &state, &words[0]));
    answered(walk, ompd_get_thread_id(thread, OMPD_THREAD_ID_PTHREAD, sizeof *words, &words[1]));
    answered(walk, ompdx_get_lwp(walk->space, words[1], &(int){0}));
    for (int i = 0; answered(walk, ompdx_get_held_lock(thread, i, &lock));)
        words[2 + i++ % 2] = lock.object;
    answered(walk, ompdx_get_loop(thread, true, &(ompdx_loop_info_t){0}));
    for (size_t i = 0; i < sizeof states / sizeof *states; i++) {
        ompdx_wait_hint_t hint = {.state = states[i],
                                  .nest_lock = true,
                                  .parked = true,
                                  .words = words,
                                  .register_count = 1,
                                  .word_count = 4};
        if (answered(walk, ompdx_describe_wait(thread, &hint, &wait)) && wait.owner_task)
            ompd_rel_task_handle(wait.owner_task);
    }
}

struct walk walk_every_call(struct subject *subject)
{
    struct walk walk = {
        .subject = subject, .on_thread = on_thread, .on_region = on_region, .on_task = on_task};
    const char *const *variables;
    const char *version;
    ompdx_runtime_info_t runtime;
    ompd_addr_t low, high;
    walk_open(&walk);
    if (!walk.space)
        return walk;
    for (int i = 0; answered(&walk, ompdx_get_runtime(walk.space, i, &runtime));)
        i++;
    answered(&walk, ompdx_use_version(walk.space, OMPDX_VERSION));
    if (answered(&walk, ompdx_get_runtime(walk.space, 0, &runtime)))
        answered(&walk, ompdx_get_export(walk.space, runtime.low, "omp_set_lock", 1, &low));
    for (size_t i = 0; i < subject->lwp_count; i++)
        answered(&walk, ompdx_get_active_runtime(walk.space, subject->lwps[i], &(int){0}));
    answered(&walk, ompdx_get_agent(walk.space, &low, &high));
    read_texts(&walk, walk.space, ompd_scope_address_space);
    if (answered(&walk, ompd_get_omp_version_string(walk.space, &version)))
        tool_callbacks.free_memory((void *)version);
    if (answered(&walk, ompd_get_display_control_vars(walk.space, &variables)))
        ompd_rel_display_control_vars(&variables);
    walk_threads(&walk);
    ompd_rel_address_space_handle(walk.space);
    return walk;
}
