/* Thread handles. */
#include "ompd/api/api.h"

static ompd_rc_t check_id(ompd_thread_id_t kind, ompd_size_t size, const void *id)
{
    if (kind != OMPD_THREAD_ID_PTHREAD && kind != OMPD_THREAD_ID_LWP)
        return ompd_rc_unsupported;
    bool fits = size == sizeof(uint64_t) || (kind == OMPD_THREAD_ID_LWP && size == sizeof(int32_t));
    return id && fits ? ompd_rc_ok : ompd_rc_bad_input;
}

static ompd_rc_t thread_handle_new(const ompd_thread_handle_t *value, ompd_thread_handle_t **handle)
{
    TRY(target_alloc(target_of(value->space), sizeof **handle, handle));
    **handle = *value;
    return ompd_rc_ok;
}

static ompd_rc_t pthread_of_lwp(struct process *process, uint64_t lwp, uint64_t *pthread)
{
    TRY(pthreads_locate(&process->target, &process->loader, &process->pthreads));
    return pthreads_from_lwp(&process->target, &process->pthreads, lwp, pthread);
}

ompd_rc_t thread_pick_runtime(ompd_thread_handle_t *thread)
{
    const ompd_address_space_handle_t *space = thread->space;
    ompd_rc_t result = ompd_rc_unavailable;
    enum activity best = ACTIVITY_DEFAULT;
    for (int i = 0; i < space->runtime_count; i++) {
        struct runtime *runtime = space->runtimes[i];
        struct thread found = {0};
        enum activity activity = ACTIVITY_DEFAULT;
        ompd_rc_t rc = runtime_attach(runtime);
        if (rc == ompd_rc_ok)
            rc = runtime->backend->find_thread(runtime, thread->thread.pthread, &found,
                                               space->runtime_count > 1 ? &activity : NULL);
        if (rc == ompd_rc_ok && (result != ompd_rc_ok || activity > best)) {
            thread->runtime = runtime;
            thread->thread = found;
            best = activity;
        }
        if (rc == ompd_rc_ok || result == ompd_rc_unavailable)
            result = rc;
    }
    return result;
}

ompd_rc_t thread_follow(ompd_thread_handle_t *thread)
{
    ompd_address_space_handle_t *space = thread->space;
    if (thread->pinned)
        return ompd_rc_ok;
    /* Asking on behalf of one thread is enough to notice a runtime that was loaded meanwhile. */
    if (thread->thread.pthread == space->process.pthreads.main)
        TRY(runtimes_refresh(space));
    return space->runtime_count == 1 && space->runtimes[0] == thread->runtime
               ? ompd_rc_ok
               : thread_pick_runtime(thread);
}

static ompd_rc_t find_thread(ompd_thread_handle_t *thread, ompd_thread_id_t kind, uint64_t id)
{
    struct process *process = &thread->space->process;
    thread->thread.pthread = id;
    if (kind == OMPD_THREAD_ID_LWP)
        TRY(thread->space->runtime_count ? pthread_of_lwp(process, id, &thread->thread.pthread)
                                         : ompd_rc_unavailable);
    process->confirmed_pthread = kind == OMPD_THREAD_ID_LWP ? thread->thread.pthread : 0;
    ompd_rc_t rc = thread_pick_runtime(thread);
    process->confirmed_pthread = 0;
    return rc;
}

ompd_rc_t ompd_get_thread_handle(ompd_address_space_handle_t *space, ompd_thread_id_t kind,
                                 ompd_size_t id_size, const void *id, ompd_thread_handle_t **thread)
{
    REQUIRE(space, thread);
    TRY(check_id(kind, id_size, id));
    ompd_thread_handle_t found = {.space = space};
    memcpy(&found.thread.pthread, id, id_size);
    uint64_t value = found.thread.pthread;
    /* A worker's own runtime has a true answer, whatever has been loaded since the last call. */
    if (find_thread(&found, kind, value) != ompd_rc_ok || !found.thread.is_worker) {
        TRY(runtimes_refresh(space));
        TRY(find_thread(&found, kind, value));
    }
    return thread_handle_new(&found, thread);
}

ompd_rc_t ompdx_get_thread_handle(ompd_address_space_handle_t *space, int runtime, int lwp,
                                  ompd_thread_handle_t **thread)
{
    REQUIRE(space, thread && runtime >= 0 && runtime < space->runtime_count);
    ompd_thread_handle_t found = {
        .space = space, .runtime = space->runtimes[runtime], .pinned = true};
    uint64_t pthread;
    TRY(runtime_attach(found.runtime));
    TRY(pthread_of_lwp(&space->process, (uint64_t)lwp, &pthread));
    TRY(found.runtime->backend->find_thread(found.runtime, pthread, &found.thread, NULL));
    return thread_handle_new(&found, thread);
}

ompd_rc_t ompd_get_thread_in_parallel(ompd_parallel_handle_t *parallel, int thread_num,
                                      ompd_thread_handle_t **thread)
{
    REQUIRE(parallel, thread && thread_num >= 0 && thread_num < region_of(parallel).size);
    ompd_thread_handle_t found = {
        .space = parallel->space, .runtime = parallel->runtime, .thread = parallel->ended.primary};
    if (!parallel->ended.size)
        TRY(found.runtime->backend->region_thread(found.runtime, &parallel->region, thread_num,
                                                  &found.thread));
    else if (thread_num != 0)
        return ompd_rc_unavailable;
    return thread_handle_new(&found, thread);
}

ompd_rc_t ompd_rel_thread_handle(ompd_thread_handle_t *thread)
{
    REQUIRE(thread, true);
    return library_free(thread);
}

ompd_rc_t ompd_thread_handle_compare(ompd_thread_handle_t *first, ompd_thread_handle_t *second,
                                     int *order)
{
    REQUIRE(first && second, order);
    *order = compare_words((uintptr_t)first->space, (uintptr_t)second->space);
    if (*order == 0)
        *order = compare_words(first->thread.pthread, second->thread.pthread);
    return ompd_rc_ok;
}

ompd_rc_t ompd_get_thread_id(ompd_thread_handle_t *thread, ompd_thread_id_t kind,
                             ompd_size_t id_size, void *id)
{
    REQUIRE(thread, true);
    TRY(check_id(kind, id_size, id));
    struct process *process = &thread->space->process;
    uint64_t value = thread->thread.pthread;
    if (kind == OMPD_THREAD_ID_LWP) {
        int32_t lwp;
        TRY(pthreads_locate(&process->target, &process->loader, &process->pthreads));
        TRY(pthreads_to_lwp(&process->target, &process->pthreads, value, &lwp));
        value = (uint64_t)lwp;
    }
    memcpy(id, &value, id_size);
    return ompd_rc_ok;
}

ompd_rc_t ompd_get_device_from_thread(ompd_thread_handle_t *thread,
                                      ompd_address_space_handle_t **space)
{
    REQUIRE(thread, space);
    *space = thread->space;
    return ompd_rc_ok;
}
