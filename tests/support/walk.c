#include "walk.h"

bool answered(struct walk *walk, ompd_rc_t rc)
{
    ++*(rc == ompd_rc_ok ? &walk->answers : &walk->refusals);
    return rc == ompd_rc_ok;
}

void walk_open(struct walk *walk)
{
    if (!answered(walk, ompd_process_initialize(context_of(walk->subject), &walk->space)))
        return;
    const char *name;
    ompd_icv_id_t id = ompd_icv_undefined;
    for (int more = 1;
         more && (!walk->last_icv || id < walk->last_icv) &&
         answered(walk, ompd_enumerate_icvs(walk->space, id, &id, &name,
                                            &walk->icvs[walk->icv_count].scope, &more));) {
        walk->icvs[walk->icv_count++].id = id;
        tool_callbacks.free_memory((void *)name);
    }
}

static void read_icvs(struct walk *walk, void *handle, ompd_scope_t scope)
{
    ompd_word_t value;
    for (size_t i = 0; i < walk->icv_count; i++)
        if (walk->icvs[i].scope == scope)
            answered(walk, ompd_get_icv_from_scope(handle, scope, walk->icvs[i].id, &value));
}

static void walk_regions(struct walk *walk, ompd_thread_handle_t *thread)
{
    ompd_parallel_handle_t *region, *enclosing = NULL;
    for (ompd_rc_t rc = ompd_get_curr_parallel_handle(thread, &region); answered(walk, rc);
         region = enclosing) {
        walk->regions++;
        read_icvs(walk, region, ompd_scope_parallel);
        if (walk->on_region)
            walk->on_region(walk, region);
        rc = ompd_get_enclosing_parallel_handle(region, &enclosing);
        ompd_rel_parallel_handle(region);
    }
}

static void walk_tasks(struct walk *walk, ompd_thread_handle_t *thread)
{
    ompd_task_handle_t *task, *generating = NULL;
    ompd_rc_t rc = ompd_get_curr_task_handle(thread, &task);
    if (rc == ompd_rc_ok)
        read_icvs(walk, task, ompd_scope_task);
    for (; answered(walk, rc); task = generating) {
        ompd_address_t function;
        walk->tasks++;
        answered(walk, ompd_get_task_function(task, &function));
        if (walk->on_task)
            walk->on_task(walk, task);
        rc = ompd_get_generating_task_handle(task, &generating);
        ompd_rel_task_handle(task);
    }
}

void walk_threads(struct walk *walk)
{
    read_icvs(walk, walk->space, ompd_scope_address_space);
    for (size_t i = 0; i < walk->subject->lwp_count; i++) {
        ompd_thread_handle_t *thread;
        ompd_word_t state;
        ompd_wait_id_t wait_id;
        uint64_t lwp = (uint64_t)walk->subject->lwps[i];
        if (!answered(walk, ompd_get_thread_handle(walk->space, OMPD_THREAD_ID_LWP, sizeof lwp,
                                                   &lwp, &thread)))
            continue;
        answered(walk, ompd_get_state(thread, &state, &wait_id));
        read_icvs(walk, thread, ompd_scope_thread);
        if (walk->on_thread)
            walk->on_thread(walk, thread);
        walk_regions(walk, thread);
        walk_tasks(walk, thread);
        ompd_rel_thread_handle(thread);
    }
}
