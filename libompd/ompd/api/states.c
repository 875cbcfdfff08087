/* Thread states and their names. */
#include "ompd/api/api.h"

static const struct {
    ompd_word_t value;
    const char *name;
} states[] = {
#define STATE(name, value) {value, "ompt_state_" #name},
    STATE(undefined, ompt_state_undefined) OMPT_FOREACH_STATE(STATE)
#undef STATE
};

static size_t state_index(ompd_word_t state)
{
    size_t index = 0;
    while (index < COUNT_OF(states) && states[index].value != state)
        index++;
    return index;
}

ompd_rc_t ompd_enumerate_states(ompd_address_space_handle_t *space, ompd_word_t current,
                                ompd_word_t *next, const char **next_name, ompd_word_t *more)
{
    size_t index = state_index(current) + 1;
    REQUIRE(space, next && next_name && more && index < COUNT_OF(states));
    TRY(target_copy_string(target_of(space), states[index].name, next_name));
    *next = states[index].value;
    *more = index + 1 < COUNT_OF(states);
    return ompd_rc_ok;
}

ompd_rc_t ompd_get_state(ompd_thread_handle_t *thread, ompd_word_t *state, ompd_wait_id_t *wait_id)
{
    REQUIRE(thread, state);
    ompd_word_t found = ompt_state_undefined;
    uint64_t object = 0;
    TRY(thread_follow(thread));
    ompd_rc_t rc =
        thread->runtime->backend->thread_state(thread->runtime, &thread->thread, &found, &object);
    TRY(recorded_state(thread, rc, &found, &object));
    const struct backend *backend = thread->runtime->backend;
    if (rc != ompd_rc_ok && found == ompt_state_work_parallel && backend->hides_wait &&
        backend->hides_wait(thread->runtime, &thread->thread))
        return ompd_rc_needs_state_tracking;
    if (state_index(found) == COUNT_OF(states))
        return ompd_rc_error;
    *state = found;
    /* Outside a wait for a mutex, the id is that of the last one. */
    if (wait_id)
        *wait_id = found >= ompt_state_wait_mutex && found <= ompt_state_wait_ordered ? object : 0;
    return ompd_rc_ok;
}

ompd_rc_t ompdx_describe_wait(ompd_thread_handle_t *thread, const ompdx_wait_hint_t *hint,
                              ompdx_wait_info_t *wait)
{
    REQUIRE(thread, hint && wait && hint->register_count <= hint->word_count);
    struct target_process *process = &thread->space->process;
    struct runtime_wait found = {0};
    TRY(thread_follow(thread));
    bool has_version_2 = thread->space->extension_version >= 2;
    ompdx_wait_hint_t whole = {0};
    memcpy(&whole, hint, has_version_2 ? sizeof whole : offsetof(ompdx_wait_hint_t, doacross));
    TRY(thread->runtime->backend->describe_wait(thread->runtime, &thread->thread, &whole, &found));
    ompdx_wait_info_t info = {.blocked = found.blocked,
                              .object = found.object,
                              .identity = found.identity ? found.identity : found.object,
                              .certainty = found.certainty,
                              .cancelled = found.cancelled,
                              .not_begun = found.not_begun};
    int32_t lwp;
    if (found.owner_pthread && process_lwp_of(process, found.owner_pthread, &lwp) == ompd_rc_ok)
        info.owner_lwp = lwp;
    if (found.owner_task.address)
        TRY(task_handle_new(thread->space, thread->runtime, &found.owner_task, &info.owner_task));
    if (info.object)
        info.object_certainty = found.object_certainty;
    if (info.owner_lwp || info.owner_task)
        info.owner_certainty = found.owner_certainty;
    memcpy(wait, &info, has_version_2 ? sizeof info : offsetof(ompdx_wait_info_t, certainty));
    return ompd_rc_ok;
}
