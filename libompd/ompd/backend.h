/* What api/ asks of a runtime. Threads, regions and tasks are plain values: they hold what
 * cannot change while the object lives, and everything else is read afresh. */
#ifndef BACKEND_H
#define BACKEND_H

#include "ompd-ext.h"
#include "ompd/hint.h"
#include "ompd/icvs.h"
#include "ompd/target/process.h"

struct runtime_thread {
    uint64_t address; /* of the runtime's record */
    uint64_t pthread;
    bool is_worker; /* known to have been created by the runtime */
    bool is_unused; /* the main thread, which counts as an initial thread before it uses OpenMP */
};

/* Two regions are the same if `team`, `level` and `slot` are. */
struct runtime_region {
    uint64_t team;
    int32_t level, slot;
    int32_t active_level, size;
    bool is_initial; /* of the program, of a root thread, or of one team of a league */
    uint64_t private_words[6];
};

/* Two tasks are the same if `address` is, and for implicit tasks the level too. */
struct runtime_task {
    uint64_t address;
    struct runtime_region region;
    ompdx_task_kind_t kind;
    int32_t thread_num;       /* implicit tasks only */
    bool guessed;             /* see ompdx_task_info_t */
    struct cycle_guard chain; /* of the generating tasks that led here */
    uint64_t private_words[4];
    /* What the back end has read along with the task, if it has. */
    struct {
        bool has_icvs;
        int32_t thread_limit, bind;
        uint64_t parent, function; /* explicit tasks only */
    } fixed;
};

struct task_frames {
    ompd_frame_info_t exit, enter;
};

/* See ompdx_wait_info_t. */
struct runtime_wait {
    bool blocked, cancelled, not_begun;
    uint64_t object, identity;
    uint64_t owner_pthread;
    struct runtime_task owner_task; /* if its address is set */
    ompdx_certainty_t certainty, object_certainty, owner_certainty;
};

/* The handle for an ICV's scope. */
struct icv_owner {
    const struct runtime_thread *thread;
    const struct runtime_task *task;
    const struct runtime_region *region;
};

struct task_visitor {
    ompd_rc_t (*visit)(const struct task_visitor *visitor, const struct runtime_task *task);
};

struct loaded_runtime {
    const struct backend *backend;
    struct target_process *process;
    struct loaded_module module; /* has no `dynamic` if the runtime is linked into the executable */
    bool attached;
    uint32_t task_header; /* from a task's record to the pointer that compiled code has */
    const char *problem;  /* why it is not attached */
    const char *path;     /* read on demand */
    void *state;          /* the back end's, `state_size` zeroed bytes */
};

struct backend {
    const char *kind;
    size_t state_size;
    const char *marker; /* a function that only this runtime, or a later one in the list, has */
    const char *static_marker; /* a name that the tool finds if it is linked in, or null */
    uint64_t icvs;             /* ICV_BIT of those that it can hold */
    uint64_t unsure_icvs;      /* those among them that cannot be read in some builds */
    const char *own_variables; /* how the names of its own environment variables begin */

    /* `detach`, `hides_wait`, `scheduling_task`, `task_frames`, `quick_icv` and `tool_data` may be
     * null. */

    /* Learns the layout. `unavailable` means not yet, and it is tried again. */
    ompd_rc_t (*attach)(struct loaded_runtime *runtime);
    void (*detach)(struct loaded_runtime *runtime);
    ompd_word_t (*omp_version)(struct loaded_runtime *runtime);

    /* `is_listed` says that the caller has just found the thread in the C library's lists. */
    ompd_rc_t (*find_thread)(struct loaded_runtime *runtime, uint64_t pthread, bool is_listed,
                             struct runtime_thread *thread);
    ompd_rc_t (*thread_state)(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                              ompd_word_t *state, uint64_t *wait_id);
    /* Whether the runtime keeps the thread for running target tasks. It may be null. */
    bool (*is_helper)(struct loaded_runtime *runtime, const struct runtime_thread *thread);
    /* Whether the thread may be in a wait that the agent does not see either. */
    bool (*hides_wait)(struct loaded_runtime *runtime, const struct runtime_thread *thread);
    ompd_rc_t (*thread_region)(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                               struct runtime_region *region, int32_t *thread_num);
    ompd_rc_t (*thread_task)(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                             struct runtime_task *task);

    ompd_rc_t (*enclosing_region)(struct loaded_runtime *runtime,
                                  const struct runtime_region *region,
                                  struct runtime_region *enclosing);
    ompd_rc_t (*region_thread)(struct loaded_runtime *runtime, const struct runtime_region *region,
                               int32_t thread_num, struct runtime_thread *thread);
    ompd_rc_t (*region_task)(struct loaded_runtime *runtime, const struct runtime_region *region,
                             int32_t thread_num, struct runtime_task *task);

    ompd_rc_t (*generating_task)(struct loaded_runtime *runtime, const struct runtime_task *task,
                                 struct runtime_task *generating);
    /* Asked of deferred tasks only. */
    ompd_rc_t (*scheduling_task)(struct loaded_runtime *runtime, const struct runtime_task *task,
                                 struct runtime_task *scheduling);
    ompd_rc_t (*task_function)(struct loaded_runtime *runtime, const struct runtime_task *task,
                               uint64_t *entry);
    ompd_rc_t (*task_frames)(struct loaded_runtime *runtime, const struct runtime_task *task,
                             struct task_frames *frames);
    ompd_rc_t (*task_info)(struct loaded_runtime *runtime, const struct runtime_task *task,
                           ompdx_task_info_t *info);
    ompd_rc_t (*task_at)(struct loaded_runtime *runtime, const struct runtime_region *region,
                         uint64_t address, struct runtime_task *task);

    /* The ICVs that a region or a task's kind does not already answer. */
    ompd_rc_t (*icv)(struct loaded_runtime *runtime, enum icv icv, struct icv_owner owner,
                     struct icv_value *value);
    /* The thread's number, or an ICV of its current task, if that takes fewer reads than finding
     * the region or the task. */
    bool (*quick_icv)(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                      enum icv icv, struct icv_value *value);
    /* For the one of `thread`, `region` and `task` that is not null. */
    ompd_rc_t (*tool_data)(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                           const struct runtime_region *region, const struct runtime_task *task,
                           uint64_t *data);

    ompd_rc_t (*visit_pending)(struct loaded_runtime *runtime, const struct runtime_region *region,
                               const struct task_visitor *visitor);
    ompd_rc_t (*visit_successors)(struct loaded_runtime *runtime, const struct runtime_task *task,
                                  const struct task_visitor *visitor);
    ompd_rc_t (*task_awaits)(struct loaded_runtime *runtime, const struct runtime_task *waiter,
                             ompdx_task_wait_t wait, const struct runtime_task *task, bool *awaits);
    ompd_rc_t (*thread_loop)(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                             bool is_inside, ompdx_loop_info_t *loop);
    ompd_rc_t (*describe_wait)(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                               const ompdx_wait_hint_t *hint, struct runtime_wait *wait);
};

extern const struct backend libomp_backend, libgomp_backend;

/* Helpers for back ends. */

static inline bool runtime_is_static(const struct loaded_runtime *runtime)
{
    return runtime->module.dynamic == 0;
}

/* Records why the runtime cannot be read, and returns `rc`. */
static inline ompd_rc_t runtime_refuse(struct loaded_runtime *runtime, ompd_rc_t rc,
                                       const char *problem)
{
    runtime->problem = problem;
    return rc;
}

static inline ompd_rc_t runtime_symbol(const struct loaded_runtime *runtime, const char *name,
                                       struct range *symbol)
{
    const struct target *target = &runtime->process->target;
    if (!runtime_is_static(runtime))
        return module_symbol(target, &runtime->module, name, symbol);
    TRY(target_lookup(target, name, &symbol->low));
    symbol->high = symbol->low;
    return ompd_rc_ok;
}

static inline ompd_rc_t runtime_scan(const struct loaded_runtime *runtime, const char *function,
                                     struct code_facts *facts)
{
    struct range symbol;
    TRY(required(runtime_symbol(runtime, function, &symbol)));
    return code_scan(&runtime->process->target, runtime->process->cpu, &runtime->module, symbol,
                     facts);
}

static inline void wait_decide(struct runtime_wait *wait, bool blocked, ompdx_certainty_t certainty)
{
    wait->blocked = blocked;
    wait->certainty = certainty;
}

/* The same for one passing of a barrier, and different for the next. */
static inline uint64_t barrier_identity(uint64_t barrier, uint64_t count)
{
    return barrier ^ count << 40;
}

static inline bool is_task_state(ompd_word_t state)
{
    return state == ompt_state_wait_taskwait || state == ompt_state_wait_taskgroup;
}

static inline bool is_barrier_state(ompd_word_t state)
{
    return state >= ompt_state_wait_barrier && state <= ompt_state_wait_barrier_teams;
}

#endif
