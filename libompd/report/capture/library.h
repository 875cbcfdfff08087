/* An OMPD library, loaded by path. The extension's functions are null in a vendor's. */
#ifndef CAPTURE_LIBRARY_H
#define CAPTURE_LIBRARY_H

#include "ompd-ext.h"

#define STANDARD_FUNCTIONS(X)             \
    X(ompd_initialize)                    \
    X(ompd_process_initialize)            \
    X(ompd_rel_address_space_handle)      \
    X(ompd_get_thread_handle)             \
    X(ompd_get_thread_in_parallel)        \
    X(ompd_rel_thread_handle)             \
    X(ompd_thread_handle_compare)         \
    X(ompd_get_thread_id)                 \
    X(ompd_get_state)                     \
    X(ompd_get_curr_parallel_handle)      \
    X(ompd_get_enclosing_parallel_handle) \
    X(ompd_get_task_parallel_handle)      \
    X(ompd_rel_parallel_handle)           \
    X(ompd_parallel_handle_compare)       \
    X(ompd_get_curr_task_handle)          \
    X(ompd_get_generating_task_handle)    \
    X(ompd_get_scheduling_task_handle)    \
    X(ompd_get_task_in_parallel)          \
    X(ompd_rel_task_handle)               \
    X(ompd_task_handle_compare)           \
    X(ompd_get_task_function)             \
    X(ompd_get_display_control_vars)      \
    X(ompd_rel_display_control_vars)      \
    X(ompd_enumerate_icvs)                \
    X(ompd_get_icv_from_scope)            \
    X(ompd_get_icv_string_from_scope)

#define EXTENSION_FUNCTIONS(X)          \
    X(ompdx_process_initialize)         \
    X(ompdx_use_version)                \
    X(ompdx_get_export)                 \
    X(ompdx_get_lwp)                    \
    X(ompdx_get_active_runtime)         \
    X(ompdx_get_runtime)                \
    X(ompdx_get_agent)                  \
    X(ompdx_describe_code)              \
    X(ompdx_get_import)                 \
    X(ompdx_get_thread_handle)          \
    X(ompdx_is_helper_thread)           \
    X(ompdx_get_task_info)              \
    X(ompdx_get_curr_task_handle)       \
    X(ompdx_get_generating_task_handle) \
    X(ompdx_get_task_at)                \
    X(ompdx_visit_pending_tasks)        \
    X(ompdx_visit_successors)           \
    X(ompdx_task_awaits)                \
    X(ompdx_get_loop)                   \
    X(ompdx_describe_wait)              \
    X(ompdx_get_held_lock)

struct library {
    void *module;
    bool extended;
#define MEMBER(name) __typeof__(name) *(name);
    STANDARD_FUNCTIONS(MEMBER)
    EXTENSION_FUNCTIONS(MEMBER)
#undef MEMBER
};

/* Returns null, or the reason that the library cannot be used, which the caller frees. */
char *library_load(struct library *library, const char *path);
const char *rc_name(ompd_rc_t rc);

#endif
