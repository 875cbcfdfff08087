/* Chooses the runtime that answers for a thread, when the process has several. */
#include "ompd/api/api.h"

/* What a thread does in one runtime. The highest wins. */
enum runtime_activity {
    ACTIVITY_NONE,
    ACTIVITY_SERIAL,
    ACTIVITY_IDLE,
    ACTIVITY_WORKER,
    /* A runtime adopts as a root any thread that forks in it, even a worker of another runtime. */
    ACTIVITY_ROOT_IN_REGION
};

static bool is_root(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                    struct runtime_region region)
{
    struct runtime_thread root = {0};
    for (int steps = 0; !region.is_initial && steps < MAX_LEVELS; steps++) {
        struct runtime_region inner = region;
        if (runtime->backend->enclosing_region(runtime, &inner, &region) != ompd_rc_ok)
            return false;
    }
    return runtime->backend->region_thread(runtime, &region, 0, &root) == ompd_rc_ok &&
           root.pthread == thread->pthread;
}

static enum runtime_activity activity_in(struct loaded_runtime *runtime,
                                         const struct runtime_thread *thread)
{
    struct runtime_region region;
    int32_t thread_num;
    ompd_word_t state;
    uint64_t wait_id;
    if (thread->is_unused)
        return ACTIVITY_NONE;
    if (runtime->backend->thread_region(runtime, thread, &region, &thread_num) != ompd_rc_ok) {
        bool is_idle =
            runtime->backend->thread_state(runtime, thread, &state, &wait_id) == ompd_rc_ok &&
            state == ompt_state_idle;
        return is_idle ? ACTIVITY_IDLE : ACTIVITY_SERIAL;
    }
    if (region.is_initial)
        return ACTIVITY_SERIAL;
    return thread_num == 0 && is_root(runtime, thread, region) ? ACTIVITY_ROOT_IN_REGION
                                                               : ACTIVITY_WORKER;
}

ompd_rc_t thread_pick_runtime(ompd_thread_handle_t *thread, bool is_listed)
{
    const ompd_address_space_handle_t *space = thread->space;
    ompd_rc_t result = ompd_rc_unavailable;
    enum runtime_activity best = ACTIVITY_NONE;
    for (int i = 0; i < space->runtime_count; i++) {
        struct loaded_runtime *runtime = space->runtimes[i];
        struct runtime_thread found = {0};
        ompd_rc_t rc = runtime_attach(runtime);
        if (rc == ompd_rc_ok)
            rc = runtime->backend->find_thread(runtime, thread->thread.pthread, is_listed, &found);
        if (rc != ompd_rc_ok) {
            /* A runtime that cannot be read may know the thread. */
            if (result == ompd_rc_unavailable)
                result = rc;
            continue;
        }
        enum runtime_activity activity =
            space->runtime_count > 1 ? activity_in(runtime, &found) : ACTIVITY_NONE;
        if (result != ompd_rc_ok || activity > best) {
            thread->runtime = runtime;
            thread->thread = found;
            best = activity;
            result = ompd_rc_ok;
        }
    }
    return result;
}

ompd_rc_t thread_follow(ompd_thread_handle_t *thread)
{
    ompd_address_space_handle_t *space = thread->space;
    if (thread->pinned)
        return ompd_rc_ok;
    /* Asking on behalf of one thread is enough to notice a runtime that was loaded meanwhile. */
    if (thread->thread.pthread == space->process.pthreads.main &&
        loader_may_have_grown(target_of(space), &space->process.loader))
        TRY(runtimes_refresh(space));
    if (space->runtime_count == 1 && space->runtimes[0] == thread->runtime)
        return ompd_rc_ok;
    return thread_pick_runtime(thread, false);
}
