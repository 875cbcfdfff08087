/* The handles behind the standard's opaque types. */
#ifndef API_API_H
#define API_API_H

#include "abi/agent_records.h"
#include "ompd/backend.h"

enum { MAX_RUNTIMES = 64 };

/* Where one of the agent's records was last seen, on a thread's stack. The next search starts
 * there. */
struct scope_bookmark {
    uint64_t pthread, scope;
};

struct agent {
    uint64_t address; /* of its registry; 0 if there is no agent */
    struct range extent;
    struct agent_registry registry;
    struct scope_bookmark last_forker;
    struct map teams; /* the last that each thread was seen to fork at each level */
};

struct _ompd_aspace_handle {
    struct target_process process;
    /* Those that have been unloaded follow the `runtime_count` loaded ones, for handles name them.
     */
    struct loaded_runtime *runtimes[MAX_RUNTIMES];
    int runtime_count, allocated_count;
    bool may_speculate; /* the tool survives a lookup that fails */
    bool discovered;
    uint64_t discoveries;  /* counts the times that the list of runtimes was made */
    int extension_version; /* of the structures that the tool passes; 0 counts as 1 */
    struct agent agent;
};

struct _ompd_thread_handle {
    ompd_address_space_handle_t *space;
    struct loaded_runtime *runtime;
    struct runtime_thread thread;
    bool pinned; /* to its runtime, rather than following the thread into another */
};

struct _ompd_parallel_handle {
    ompd_address_space_handle_t *space;
    struct loaded_runtime *runtime;
    struct runtime_region region;
    /* At ompd_bp_parallel_end the runtime has left the region. `region` is then the enclosing one.
     */
    struct ended {
        int32_t size; /* 0 for a region that exists */
        uint64_t team;
        struct runtime_thread primary;
    } ended;
};

struct _ompd_task_handle {
    ompd_address_space_handle_t *space;
    struct loaded_runtime *runtime;
    struct runtime_task task;
    /* Where the agent's record of it, or of the task that led to it, was last seen. */
    struct scope_bookmark bookmark;
};

/* Opens a function that takes a handle and gives a result. */
#define REQUIRE(handle, result)          \
    do {                                 \
        if (!(handle))                   \
            return ompd_rc_stale_handle; \
        if (!(result))                   \
            return ompd_rc_bad_input;    \
    } while (0)

static inline const struct target *target_of(const ompd_address_space_handle_t *space)
{
    return &space->process.target;
}

static inline int compare_words(uint64_t first, uint64_t second)
{
    return (first > second) - (first < second);
}

/* library.c: null before ompd_initialize. */
const ompd_callbacks_t *library_callbacks(void);
/* Whether the tool has asked for the interface of OpenMP 5.0. */
bool library_tool_is_oldest(void);
/* Needs no address space, since a tool may release that before its other handles. */
ompd_rc_t library_free(const void *memory);

/* runtimes.c */
ompd_rc_t runtimes_refresh(ompd_address_space_handle_t *space);
ompd_rc_t runtime_attach(struct loaded_runtime *runtime);
void runtimes_deinit(ompd_address_space_handle_t *space);
/* The runtime that answers for the whole process: that of the main thread, if it has one. */
ompd_rc_t runtimes_primary(ompd_address_space_handle_t *space, struct loaded_runtime **runtime);

/* active_runtime.c */
/* Finds `thread->thread.pthread` in the runtime where it is active. backend.h has `is_listed`. */
ompd_rc_t thread_pick_runtime(ompd_thread_handle_t *thread, bool is_listed);
/* Moves the handle to the runtime in which its thread is active now. */
ompd_rc_t thread_follow(ompd_thread_handle_t *thread);

/* regions.c */
/* Of a region that has ended, only the team, the levels and the size. */
struct runtime_region region_of(const ompd_parallel_handle_t *parallel);

/* tasks.c */
ompd_rc_t task_handle_new(ompd_address_space_handle_t *space, struct loaded_runtime *runtime,
                          const struct runtime_task *task, ompd_task_handle_t **handle);

/* recorded.c: those that take `found` improve on the back end's answer. */
void recorded_examine(ompd_address_space_handle_t *space, const struct loaded_module *module);
ompd_rc_t recorded_function(ompd_task_handle_t *task, ompd_rc_t found, uint64_t *function);
ompd_rc_t recorded_frames(ompd_task_handle_t *task, struct task_frames *frames);
ompd_rc_t recorded_scheduler(ompd_task_handle_t *task, struct runtime_task *scheduling);
ompd_rc_t recorded_state(const ompd_thread_handle_t *thread, ompd_rc_t found, ompd_word_t *state,
                         uint64_t *wait_id);
enum agent_event recorded_event(const ompd_thread_handle_t *thread, int32_t *ended_size);

/* given_variables.c */
enum { MAX_GIVEN_VARIABLES = 128 };
/* Appends the OpenMP settings that the process was started with to `lines`, which ends in a null,
 * unless it has their names already. It must have room for MAX_GIVEN_VARIABLES more. */
ompd_rc_t append_given_variables(const struct loaded_runtime *runtime, const char **lines);

/* icv_text.c */
enum { ICV_TEXT_SIZE = MAX_STRING };
bool icv_is_integer(enum icv icv);
ompd_rc_t icv_format(const struct target *target, enum icv icv, const struct icv_value *value,
                     char text[ICV_TEXT_SIZE]);

#endif
