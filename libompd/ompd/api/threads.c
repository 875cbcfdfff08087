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

static ompd_rc_t find_thread(ompd_thread_handle_t *thread, ompd_thread_id_t kind, uint64_t id)
{
    ompd_address_space_handle_t *space = thread->space;
    bool by_lwp = kind == OMPD_THREAD_ID_LWP;
    if (!space->runtime_count)
        TRY(runtimes_refresh(space));
    if (!space->runtime_count)
        return ompd_rc_unavailable;
    thread->thread.pthread = id;
    if (by_lwp)
        TRY(process_pthread_of(&space->process, id, &thread->thread.pthread));
    ompd_rc_t rc = thread_pick_runtime(thread, by_lwp);
    /* A worker's own runtime has a true answer, whatever has been loaded since the last call. */
    if (rc == ompd_rc_ok && thread->thread.is_worker)
        return ompd_rc_ok;
    uint64_t discoveries = space->discoveries;
    TRY(runtimes_refresh(space));
    return space->discoveries == discoveries ? rc : thread_pick_runtime(thread, by_lwp);
}

ompd_rc_t ompd_get_thread_handle(ompd_address_space_handle_t *space, ompd_thread_id_t kind,
                                 ompd_size_t id_size, const void *id, ompd_thread_handle_t **thread)
{
    REQUIRE(space, thread);
    TRY(check_id(kind, id_size, id));
    ompd_thread_handle_t found = {.space = space};
    uint64_t value = 0;
    memcpy(&value, id, id_size);
    TRY(find_thread(&found, kind, value));
    return thread_handle_new(&found, thread);
}

/* The extensions tell a thread that the C library does not list from one that is not OpenMP's. */
static ompd_rc_t unlisted_is_bad_input(ompd_rc_t rc)
{
    return rc == ompd_rc_unavailable ? ompd_rc_bad_input : rc;
}

ompd_rc_t ompdx_get_thread_handle(ompd_address_space_handle_t *space, int runtime, int lwp,
                                  ompd_thread_handle_t **thread)
{
    REQUIRE(space, thread && runtime >= 0 && runtime < space->runtime_count);
    ompd_thread_handle_t found = {
        .space = space, .runtime = space->runtimes[runtime], .pinned = true};
    uint64_t pthread;
    TRY(runtime_attach(found.runtime));
    TRY(unlisted_is_bad_input(process_pthread_of(&space->process, (uint64_t)lwp, &pthread)));
    TRY(found.runtime->backend->find_thread(found.runtime, pthread, true, &found.thread));
    return thread_handle_new(&found, thread);
}

ompd_rc_t ompdx_get_active_runtime(ompd_address_space_handle_t *space, int lwp, int *runtime)
{
    REQUIRE(space, runtime);
    ompd_thread_handle_t found = {.space = space};
    if (!space->runtime_count)
        return ompd_rc_unavailable;
    TRY(unlisted_is_bad_input(
        process_pthread_of(&space->process, (uint64_t)lwp, &found.thread.pthread)));
    TRY(thread_pick_runtime(&found, true));
    *runtime = 0;
    while (space->runtimes[*runtime] != found.runtime)
        ++*runtime;
    return ompd_rc_ok;
}

ompd_rc_t ompdx_get_lwp(ompd_address_space_handle_t *space, ompd_addr_t thread_pointer, int *lwp)
{
    REQUIRE(space, lwp);
    uint64_t offset;
    struct target_process *process = &space->process;
    TRY(process_thread_pointer_offset(process, &offset));
    TRY(pthreads_locate(&process->target, &process->loader, &process->pthreads));
    ompd_rc_t rc =
        pthreads_read_lwp(&process->target, &process->pthreads, thread_pointer - offset, lwp);
    return rc == ompd_rc_ok ? rc : ompd_rc_bad_input;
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
    struct target_process *process = &thread->space->process;
    uint64_t value = thread->thread.pthread;
    if (kind == OMPD_THREAD_ID_LWP) {
        int32_t lwp;
        TRY(process_lwp_of(process, value, &lwp));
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

ompd_rc_t ompdx_is_helper_thread(ompd_thread_handle_t *thread, bool *is_helper)
{
    REQUIRE(thread, is_helper);
    const struct backend *backend = thread->runtime->backend;
    *is_helper = backend->is_helper && backend->is_helper(thread->runtime, &thread->thread);
    return ompd_rc_ok;
}
