/* What libompd offers beyond the standard. Handles are released by the standard's functions. */
#ifndef LIBOMPD_OMPD_EXT_H
#define LIBOMPD_OMPD_EXT_H

#include "omp-tools.h"

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Structures grow at their ends. The library touches a member that is marked "since version N"
 * only after the tool has called ompdx_use_version with N or more. */
#define OMPDX_VERSION 2

/* Pass OMPDX_VERSION. `unsupported` if the library is older than that. */
ompd_rc_t ompdx_use_version(ompd_address_space_handle_t *space, int version);

typedef enum ompdx_certainty_t { ompdx_unknown, ompdx_inferred, ompdx_exact } ompdx_certainty_t;

/* Runtimes. */

typedef struct ompdx_runtime_info_t {
    const char *kind;      /* "libomp" or "libgomp" */
    const char *path;      /* as the loader has it; empty if linked into the executable */
    ompd_addr_t low, high; /* its addresses; both 0 if linked into the executable */
    ompd_rc_t status;      /* ok, unavailable (not started), or why it cannot be read */
    const char *problem;   /* a sentence, unless status is ok */
} ompdx_runtime_info_t;

/* Like ompd_process_initialize, but also succeeds when no runtime can be read. */
ompd_rc_t ompdx_process_initialize(ompd_address_space_context_t *context,
                                   ompd_address_space_handle_t **space);

/* Runtimes count from 0; past the last comes `unavailable`. The strings belong to `space`. */
ompd_rc_t ompdx_get_runtime(ompd_address_space_handle_t *space, int index,
                            ompdx_runtime_info_t *info);

/* `unavailable` without an agent, `incompatible` with one whose records have another version. */
ompd_rc_t ompdx_get_agent(ompd_address_space_handle_t *space, ompd_addr_t *low, ompd_addr_t *high);

/* Code. These need no symbols. */

typedef struct ompdx_code_info_t {
    ompd_addr_t function; /* its start, from the unwind tables; 0 if they do not say */
    ompd_addr_t module;   /* its lowest address */
    char path[256];       /* the end of the module's path; empty for the executable */
} ompdx_code_info_t;

ompd_rc_t ompdx_describe_code(ompd_address_space_handle_t *space, ompd_addr_t address,
                              ompdx_code_info_t *info);

/* The function that a PLT calls through `slot`, even if it has not been bound yet. */
ompd_rc_t ompdx_get_import(ompd_address_space_handle_t *space, ompd_addr_t slot, char *name,
                           size_t size);

/* The address of what the module that holds `module` exports as `name`. A name can have several
 * versions, which count from 0; past the last comes `unavailable`. */
ompd_rc_t ompdx_get_export(ompd_address_space_handle_t *space, ompd_addr_t module, const char *name,
                           int index, ompd_addr_t *address);

/* Threads. An LWP is the id that the process itself knows, which in a PID namespace is not the one
 * that a tool sees from outside. */

/* The LWP of the thread whose thread pointer (fs_base, or tpidr_el0) has this value. This
 * needs no runtime. `bad_input` if the C library lists no such thread. */
ompd_rc_t ompdx_get_lwp(ompd_address_space_handle_t *space, ompd_addr_t thread_pointer, int *lwp);

/* The thread as one runtime sees it. A thread can be active in several. `unavailable` means that
 * the runtime does not know the thread, and `bad_input` that the C library lists none with this
 * LWP, as while one starts or ends. */
ompd_rc_t ompdx_get_thread_handle(ompd_address_space_handle_t *space, int runtime, int lwp,
                                  ompd_thread_handle_t **thread);

/* The runtime that answers the standard calls for this thread. A thread that one runtime created,
 * and that has forked in another, is active in that other. Fails like ompdx_get_thread_handle. */
ompd_rc_t ompdx_get_active_runtime(ompd_address_space_handle_t *space, int lwp, int *runtime);

/* Whether it is one of libomp's hidden helpers, which run target tasks. The standard calls show
 * them as a team of the runtime's own, whose members are idle unless they run a task. */
ompd_rc_t ompdx_is_helper_thread(ompd_thread_handle_t *thread, bool *is_helper);

/* Tasks. */

typedef enum ompdx_task_kind_t {
    ompdx_task_initial,
    ompdx_task_implicit,
    ompdx_task_explicit
} ompdx_task_kind_t;

typedef enum ompdx_task_status_t {
    ompdx_task_started, /* on the stack of some thread */
    ompdx_task_queued,
    ompdx_task_blocked,  /* on dependences */
    ompdx_task_detached, /* has run, and waits for its event */
    ompdx_task_completed
} ompdx_task_status_t;

typedef struct ompdx_task_info_t {
    ompdx_task_kind_t kind;
    ompdx_task_status_t status;
    bool undeferred;
    /* The step that led to this handle may have skipped a one-thread region or an explicit task.
     * Only the two functions below return such handles. */
    bool guessed;
} ompdx_task_info_t;

ompd_rc_t ompdx_get_task_info(ompd_task_handle_t *task, ompdx_task_info_t *info);

/* Where the standard functions return `needs_state_tracking` because memory does not say how
 * explicit tasks and nested one-thread regions interleave, these put the tasks innermost. */
ompd_rc_t ompdx_get_curr_task_handle(ompd_thread_handle_t *thread, ompd_task_handle_t **task);
ompd_rc_t ompdx_get_generating_task_handle(ompd_task_handle_t *task,
                                           ompd_task_handle_t **generating);

/* The started explicit task of `parallel` that `address` points to, else `unavailable`.
 * For values found in the runtime's frames. */
ompd_rc_t ompdx_get_task_at(ompd_parallel_handle_t *parallel, ompd_addr_t address,
                            ompd_task_handle_t **task);

/* Takes over the handle. Any result but `ok` ends the walk and is passed on. */
typedef ompd_rc_t (*ompdx_task_visitor_t)(ompd_task_handle_t *task, void *data);

/* Queued and detached tasks. Blocked ones are reached by ompdx_visit_successors. */
ompd_rc_t ompdx_visit_pending_tasks(ompd_parallel_handle_t *parallel, ompdx_task_visitor_t visit,
                                    void *data);

/* The tasks that depend directly on `task`. */
ompd_rc_t ompdx_visit_successors(ompd_task_handle_t *task, ompdx_task_visitor_t visit, void *data);

typedef enum ompdx_task_wait_t { ompdx_wait_taskgroup, ompdx_wait_dependence } ompdx_task_wait_t;

/* Whether `waiter`, which is at the end of a taskgroup or waits for dependences, needs `task`. */
ompd_rc_t ompdx_task_awaits(ompd_task_handle_t *waiter, ompdx_task_wait_t wait,
                            ompd_task_handle_t *task, bool *awaits);

/* Worksharing loops. */

typedef enum ompdx_schedule_t {
    ompdx_schedule_other,
    ompdx_schedule_static,
    ompdx_schedule_dynamic,
    ompdx_schedule_guided
} ompdx_schedule_t;

typedef struct ompdx_loop_info_t {
    ompdx_schedule_t schedule; /* as the runtime runs it */
    uint64_t chunk;            /* 0 if there is none */
    uint64_t iterations;       /* of the whole loop; 0 if the runtime does not keep the number */
    bool knows_unassigned;
    uint64_t unassigned; /* the iterations that no thread has taken yet */
} ompdx_loop_info_t;

/* The loop of its innermost region from which the thread takes chunks. `unavailable` if the runtime
 * has no record of one, as for most static loops, which compiled code divides by itself.
 * libgomp does not record that a thread has left a loop. There the result is
 * `needs_state_tracking`, unless the caller has seen that the thread `is_inside` one that takes
 * chunks. */
ompd_rc_t ompdx_get_loop(ompd_thread_handle_t *thread, bool is_inside, ompdx_loop_info_t *loop);

/* Waits. */

/* What the caller saw on a thread's stack. */
typedef struct ompdx_wait_hint_t {
    /* Any state of waiting. `ompt_state_overhead` asks whether it must wait to begin a loop, until
     * the `owner` has finished an earlier one. */
    ompd_word_t state;
    bool nest_lock;
    ompd_addr_t object; /* the lock variable or critical name that the code passes, or 0 */
    bool parked;        /* in a system call, or in a loop that cannot acquire anything */
    int peers;          /* members of its team that may be inside a barrier */
    /* The first argument register, the other registers in DWARF's order, then the runtime's live
     * stack slots. Registers that are not known are left out. */
    const ompd_addr_t *words;
    size_t register_count, word_count;
    /* The registers that the function which the program has called is keeping across its own call.
     */
    const ompd_addr_t *kept;
    size_t kept_count;

    /* Since version 2. It waits for an iteration of a doacross loop; `object` is then the vector
     * that the code passes to name it, or 0. */
    bool doacross;
} ompdx_wait_hint_t;

typedef struct ompdx_wait_info_t {
    bool blocked;       /* proven unable to go on until another thread acts */
    ompd_addr_t object; /* the program's lock variable or critical name, or 0 */
    ompd_addr_t
        identity;  /* the same for all who wait for one lock, or one passing of a barrier; or 0 */
    int owner_lwp; /* or 0 */
    ompd_task_handle_t *owner_task; /* or null; the caller releases it */

    /* Since version 2. */
    ompdx_certainty_t certainty; /* of `blocked`, be it true or false */
    ompdx_certainty_t object_certainty, owner_certainty;
    bool cancelled; /* the region has been cancelled, so its members may skip barriers */
    bool not_begun; /* at a barrier: it waits to begin the region, rather than at its end */
} ompdx_wait_info_t;

/* Checks the hint against the runtime's memory. `unsupported` for a kind of lock or barrier that
 * cannot be read. */
ompd_rc_t ompdx_describe_wait(ompd_thread_handle_t *thread, const ompdx_wait_hint_t *hint,
                              ompdx_wait_info_t *wait);

typedef struct ompdx_lock_t {
    ompd_addr_t object;
    ompd_word_t state; /* the state of those who wait for it */
    ompd_addr_t site;  /* the return address of the call that took it */
} ompdx_lock_t;

/* The locks and criticals that a thread holds, from 0 up to `unavailable`. Needs the agent. */
ompd_rc_t ompdx_get_held_lock(ompd_thread_handle_t *thread, int index, ompdx_lock_t *lock);

#ifdef __cplusplus
}
#endif

#endif
