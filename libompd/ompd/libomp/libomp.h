/* The back end for LLVM's libomp, and for runtimes that are built from its source. */
#ifndef LIBOMP_LIBOMP_H
#define LIBOMP_LIBOMP_H

#include "ompd/backend.h"
#include "ompd/target/record.h"

struct kmp_layout {
    struct shape thread, team, task, explicit_task, info, list, saved_icvs, deque, node, lock,
        ticket, drdpa, lock_table, lock_entry, dispatch, loop, gather, distributed;
#define FIELD(structure, name, width, offset) struct field structure##_##name;
#define OFFSET(name, offset) uint32_t name;
#include "ompd/libomp/fields.def"
    /* Masks of a task's flags. */
    uint32_t is_final, is_explicit, is_undeferred, is_started, is_executing, is_complete, is_freed;
};

/* Flags that compiled code passes in, so they cannot move. */
enum { KMP_TASK_PROXY = 1 << 4, KMP_TASK_DETACHABLE = 1 << 6 };

struct kmp {
    struct kmp_layout layout;
    bool is_derived; /* there is no table, and fields or offsets that are 0 may be unknown */

    /* Addresses of the runtime's variables. */
    uint64_t threads, capacity, debug_state, tool_enabled;
    uint64_t icv_variables[ICV_COUNT]; /* found on demand */
    uint64_t settings, lock_table;     /* likewise */
    uint64_t print_format;
    size_t setting_count;
    uint32_t allocator_offset, partition_offset;
    uint64_t last_late_member; /* where the last search of a distributed barrier ended */
    uint64_t proven_stack;     /* see task_order.c */
    uint64_t fork_return;
    int64_t fork_function_slot;

    bool tracks; /* states, frames and scheduling tasks. Once on, it stays on until shutdown. */

    struct icv_list nthreads_list, bind_list;
    struct runtime_region last_root; /* the last initial region that a chain of tasks led to */
    /* The task that a thread was last seen to run. */
    struct {
        uint64_t thread, task, exit_frame;
    } running;
    /* From the last reading of the thread array. */
    struct map by_pthread;
    uint64_t *slots;
    size_t slot_count;
    bool slots_settled;
    uint64_t indexed_pthreads; /* the generation of glibc's lists */
};

/* Region and task values keep these in their private words. */
enum {
    REGION_PARENT,
    REGION_THREADS,
    REGION_TASKS,
    REGION_FUNCTION,
    REGION_FLAGS,
    REGION_TOP_LEVEL
};
enum { REGION_SERIALIZED = 1, REGION_IN_TEAMS = 2, REGION_SHARES_TEAM = 4 };
enum { TASK_RECORD, TASK_INFO, TASK_SAVED_LEVELS, TASK_ORDER };

/* How the order of explicit tasks and serialized levels in one team is known. */
enum task_order { ORDER_UNRESOLVED, ORDER_PLAIN, ORDER_TRACKED, ORDER_GUESSED };

static inline struct kmp *kmp_of(const struct loaded_runtime *runtime)
{
    return runtime->state;
}

static inline const struct kmp_layout *kmp_layout_of(const struct loaded_runtime *runtime)
{
    return &kmp_of(runtime)->layout;
}

#define KMP_READ(runtime, structure, address, record) \
    record_read(&(runtime)->process->target, address, kmp_layout_of(runtime)->structure, record)
#define KMP_WORD(runtime, record, field) record_word(record, kmp_layout_of(runtime)->field)
#define KMP_INT(runtime, record, field) record_int(record, kmp_layout_of(runtime)->field)

/* layout.c */
ompd_rc_t kmp_attach(struct loaded_runtime *runtime);
ompd_rc_t kmp_require_tracking(struct loaded_runtime *runtime);
bool kmp_exports(const struct loaded_runtime *runtime, const char *name);

static inline bool kmp_is_since_18(const struct loaded_runtime *runtime)
{
    return kmp_exports(runtime, "__kmpc_set_thread_limit");
}

/* Whether an offset that code shows lies among a thread's members that the table leaves out. */
static inline bool kmp_is_unpublished_offset(const struct kmp_layout *layout, uint64_t offset)
{
    return offset > layout->thread_teams_function.offset && offset < layout->thread_tool_info;
}

/* derive.c */
/* The size of a structure or array that the runtime has allocated, or 0 if this is none. */
int64_t kmp_block_size(const struct loaded_runtime *runtime, uint64_t address);

/* linked_in.c */
/* Finds the array of threads, and gives the runtime's module its code and its data. */
ompd_rc_t kmp_locate_linked_in(struct loaded_runtime *runtime);

/* settings.c */
ompd_rc_t kmp_find_setting(struct loaded_runtime *runtime, const char *name, uint64_t *variable);

/* threads.c */
struct kmp_place {
    struct record thread, team;
    struct runtime_region region;
    int32_t thread_num;
};
ompd_rc_t kmp_read_thread_array(struct loaded_runtime *runtime, uint64_t *array, int32_t *capacity);
/* Where a thread is now. `unavailable` if it is in no region; `idle` then tells if that is why. */
ompd_rc_t kmp_place_thread(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                           struct kmp_place *place, bool *idle);
ompd_rc_t kmp_thread_by_gtid(struct loaded_runtime *runtime, int32_t gtid, struct record *thread);
ompd_rc_t kmp_read_thread(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                          struct record *record);
bool kmp_may_be_helper(const struct loaded_runtime *runtime, const struct record *thread);
bool kmp_is_helper(struct loaded_runtime *runtime, const struct runtime_thread *thread);
void kmp_detach(struct loaded_runtime *runtime);
ompd_rc_t kmp_find_thread(struct loaded_runtime *runtime, uint64_t pthread, bool is_listed,
                          struct runtime_thread *thread);
ompd_rc_t kmp_thread_region(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                            struct runtime_region *region, int32_t *thread_num);

/* running.c: each is false unless the thread is provably in a task's code, inside a region. */
bool kmp_is_working(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                    struct record *record);
/* `record` is the thread's, from kmp_is_working, or null. */
bool kmp_read_running_task(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                           const struct record *record, struct record *task);

/* regions.c */
/* The innermost region of a team, as its member `thread_num` sees it. */
ompd_rc_t kmp_team_region(struct loaded_runtime *runtime, const struct record *team,
                          int32_t thread_num, bool in_teams, struct runtime_region *region);
ompd_rc_t kmp_enclosing_region(struct loaded_runtime *runtime, const struct runtime_region *region,
                               struct runtime_region *enclosing);
ompd_rc_t kmp_region_member(struct loaded_runtime *runtime, const struct runtime_region *region,
                            int32_t thread_num, struct record *thread);
ompd_rc_t kmp_region_thread(struct loaded_runtime *runtime, const struct runtime_region *region,
                            int32_t thread_num, struct runtime_thread *thread);

/* tasks.c */
/* The task that a record of the region's team stands for, if the team has one level. */
ompd_rc_t kmp_record_task(struct loaded_runtime *runtime, const struct runtime_region *region,
                          uint64_t address, struct runtime_task *task);
/* Fills in the private words of a task that was not reached from its thread. */
ompd_rc_t kmp_resolve_task(struct loaded_runtime *runtime, const struct runtime_task *task,
                           struct runtime_task *resolved);
ompd_rc_t kmp_thread_task(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                          struct runtime_task *task);
ompd_rc_t kmp_region_task(struct loaded_runtime *runtime, const struct runtime_region *region,
                          int32_t thread_num, struct runtime_task *task);
ompd_rc_t kmp_generating_task(struct loaded_runtime *runtime, const struct runtime_task *task,
                              struct runtime_task *generating);

/* task_status.c */
ompd_rc_t kmp_task_info(struct loaded_runtime *runtime, const struct runtime_task *task,
                        ompdx_task_info_t *info);
ompd_rc_t kmp_task_at(struct loaded_runtime *runtime, const struct runtime_region *region,
                      uint64_t address, struct runtime_task *task);

/* task_order.c */
ompd_rc_t kmp_task_order(struct loaded_runtime *runtime, const struct runtime_region *region,
                         uint64_t innermost, enum task_order *order, uint64_t *saved_levels);

/* tracking.c */
ompd_rc_t kmp_read_task_info(struct loaded_runtime *runtime, const struct runtime_task *task,
                             struct record *info);
ompd_rc_t kmp_thread_state(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                           ompd_word_t *state, uint64_t *wait_id);
ompd_rc_t kmp_scheduling_task(struct loaded_runtime *runtime, const struct runtime_task *task,
                              struct runtime_task *scheduling);
ompd_rc_t kmp_task_frames(struct loaded_runtime *runtime, const struct runtime_task *task,
                          struct task_frames *frames);
ompd_rc_t kmp_tool_data(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                        const struct runtime_region *region, const struct runtime_task *task,
                        uint64_t *data);

/* entry.c */
ompd_rc_t kmp_task_function(struct loaded_runtime *runtime, const struct runtime_task *task,
                            uint64_t *entry);

/* icvs.c */
ompd_rc_t kmp_icv(struct loaded_runtime *runtime, enum icv icv, struct icv_owner owner,
                  struct icv_value *value);

bool kmp_quick_icv(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                   enum icv icv, struct icv_value *value);

/* placement.c */
ompd_rc_t kmp_league_icv(struct loaded_runtime *runtime, enum icv icv,
                         const struct runtime_region *region, struct icv_value *value);
ompd_rc_t kmp_place_partition(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                              struct icv_value *value);

/* pending.c */
ompd_rc_t kmp_visit_pending(struct loaded_runtime *runtime, const struct runtime_region *region,
                            const struct task_visitor *visitor);
ompd_rc_t kmp_visit_successors(struct loaded_runtime *runtime, const struct runtime_task *task,
                               const struct task_visitor *visitor);
ompd_rc_t kmp_task_awaits(struct loaded_runtime *runtime, const struct runtime_task *waiter,
                          ompdx_task_wait_t wait, const struct runtime_task *task, bool *awaits);

/* detached.c */
ompd_rc_t kmp_visit_detached(struct loaded_runtime *runtime, const struct runtime_region *region,
                             const struct task_visitor *visitor);

/* lock_table.c */
struct kmp_lock_entry {
    uint64_t lock;
    bool speculates; /* its waiters may poll it without joining its queue */
};
/* The entry that a lock variable or a critical's name stands for. `unavailable` if it has none. */
ompd_rc_t kmp_find_lock_entry(struct loaded_runtime *runtime, uint64_t variable, bool is_critical,
                              struct kmp_lock_entry *entry);

/* lock_kinds.c */
/* The kinds before LOCK_QUEUING are one word. LOCK_ELIDED is hle or rtm_spin. */
enum kmp_lock_kind { LOCK_TAS, LOCK_FUTEX, LOCK_ELIDED, LOCK_QUEUING, LOCK_TICKET, LOCK_DRDPA };
struct kmp_lock {
    uint64_t address;
    enum kmp_lock_kind kind;
    bool is_held, has_waiters;
    int32_t owner;          /* a gtid, or -1 */
    int32_t head, tail;     /* of a queuing lock, as gtids plus one */
    uint32_t serving, next; /* tickets */
    bool is_changing_hands; /* of a drdpa lock: the thread that is served has not noticed yet */
};
/* Tells a lock's kind from its contents. `unsupported` if they are those of no known kind. */
ompd_rc_t kmp_read_lock(struct loaded_runtime *runtime, uint64_t address, struct kmp_lock *lock);
/* Whether a thread's registers and stack show that it is in the loop that acquires this lock. */
bool kmp_shows_acquiring(const struct kmp_lock *lock, int32_t gtid, const ompdx_wait_hint_t *hint);
/* Sets `blocked` and its certainty, for a thread that wants this lock and is on no queue. */
void kmp_judge_lock(const struct loaded_runtime *runtime, const struct kmp_lock *lock, int32_t gtid,
                    const ompdx_wait_hint_t *hint, struct runtime_wait *wait);

/* locks.c */
ompd_rc_t kmp_describe_lock(struct loaded_runtime *runtime, const struct record *thread,
                            const ompdx_wait_hint_t *hint, struct runtime_wait *wait);

/* barriers.c */
ompd_rc_t kmp_describe_barrier(struct loaded_runtime *runtime, const struct kmp_place *place,
                               const ompdx_wait_hint_t *hint, struct runtime_wait *wait);

/* loops.c */
ompd_rc_t kmp_thread_loop(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                          bool is_inside, ompdx_loop_info_t *loop);

/* loop_waits.c */
ompd_rc_t kmp_describe_doacross(struct loaded_runtime *runtime, const struct record *dispatch,
                                uint64_t sink, struct runtime_wait *wait);
ompd_rc_t kmp_describe_buffer_wait(struct loaded_runtime *runtime, const struct kmp_place *place,
                                   struct runtime_wait *wait);

/* waits.c */
/* Whether the thread is in a loop in which it may be waiting for another iteration. */
bool kmp_may_await_iteration(struct loaded_runtime *runtime, const struct record *thread);
bool kmp_hides_wait(struct loaded_runtime *runtime, const struct runtime_thread *thread);
ompd_rc_t kmp_describe_wait(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                            const ompdx_wait_hint_t *hint, struct runtime_wait *wait);

#endif
