/* The back end for GCC's libgomp, 9 to 16. */
#ifndef LIBGOMP_LIBGOMP_H
#define LIBGOMP_LIBGOMP_H

#include "ompd/backend.h"
#include "ompd/target/record.h"

enum gomp_generation { GOMP_9, GOMP_11, GOMP_13, GOMP_GENERATIONS };

struct gomp_layout {
    struct shape thread, pool, team, barrier, task, icvs, queue, branch, share;
#define FIELD(structure, name, width, offset) struct field structure##_##name;
#define OFFSET(name, offset) uint32_t name;
#include "ompd/libgomp/fields.def"
};

enum gomp_task_kind {
    GOMP_IMPLICIT,
    GOMP_UNDEFERRED,
    GOMP_WAITING,
    GOMP_TIED,
    GOMP_OFFLOADED,
    GOMP_DETACHED
};

struct gomp {
    struct gomp_layout layout;
    enum gomp_generation generation;
    uint64_t thread_offset;            /* from pthread_t to the runtime's record */
    uint64_t icv_variables[ICV_COUNT]; /* found on demand */
    struct icv_list nthreads_list, bind_list;
    bool pools_list_roots; /* version 8 leaves that entry uninitialised */
    uint64_t last_root;
    /* From each thread's record to the pool or the nested team that lists it. Made on demand. */
    struct map listers;
    uint64_t listers_generation; /* of glibc's lists; 0 if the map must be made again */
};

/* Region and task values keep these in their private words. The witness is the record of a thread
 * inside the region. A level-0 region has no team, so `team` is the record of its thread. */
enum { REGION_WITNESS, REGION_OUTER_TEAM, REGION_PRIMARY_NUMBER };
enum { TASK_SIBLING }; /* a task whose parent is the same, and sure to be current */

static inline struct gomp *gomp_of(const struct loaded_runtime *runtime)
{
    return runtime->state;
}

static inline const struct gomp_layout *gomp_layout_of(const struct loaded_runtime *runtime)
{
    return &gomp_of(runtime)->layout;
}

#define GOMP_READ(runtime, structure, address, record) \
    record_read(&(runtime)->process->target, address, gomp_layout_of(runtime)->structure, record)
#define GOMP_WORD(runtime, record, field) record_word(record, gomp_layout_of(runtime)->field)
#define GOMP_INT(runtime, record, field) record_int(record, gomp_layout_of(runtime)->field)

/* A team's array of pointers to its members' semaphores follows its implicit tasks. */
static inline uint64_t gomp_releases_of(const struct loaded_runtime *runtime,
                                        const struct runtime_region *region)
{
    const struct gomp_layout *layout = gomp_layout_of(runtime);
    return region->team + layout->team_implicit_tasks + (uint64_t)region->size * layout->task_size;
}

/* layout.c */
ompd_rc_t gomp_attach(struct loaded_runtime *runtime);

/* regions.c */
ompd_rc_t gomp_team_region(struct loaded_runtime *runtime, uint64_t team, uint64_t witness,
                           struct runtime_region *region);
ompd_rc_t gomp_pool_root(struct loaded_runtime *runtime, const struct record *pool, uint64_t *root);
ompd_rc_t gomp_root_region(struct loaded_runtime *runtime, uint64_t witness,
                           struct runtime_region *region);
/* The level-1 team of a thread that is the primary of all its teams; 0 if it is in none.
 * `unavailable` for a worker. */
ompd_rc_t gomp_outermost_team(struct loaded_runtime *runtime, const struct record *thread,
                              uint64_t *team);
ompd_rc_t gomp_enclosing_region(struct loaded_runtime *runtime, const struct runtime_region *region,
                                struct runtime_region *enclosing);
/* Whether the primary has left. A nested team's workers keep it, freed or not, until they end. */
ompd_rc_t gomp_has_ended(struct loaded_runtime *runtime, const struct runtime_region *region,
                         uint64_t pool, bool *has_ended);
ompd_rc_t gomp_region_thread(struct loaded_runtime *runtime, const struct runtime_region *region,
                             int32_t thread_num, struct runtime_thread *thread);

/* threads.c */
struct gomp_place {
    struct record thread;
    struct runtime_region region;
    int32_t thread_num;
};
/* Where a thread is now. `unavailable` if it is in no region; `idle` then tells if that is why. */
ompd_rc_t gomp_place_thread(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                            struct gomp_place *place, bool *idle);
ompd_rc_t gomp_find_thread(struct loaded_runtime *runtime, uint64_t pthread, bool is_listed,
                           struct runtime_thread *thread);
ompd_rc_t gomp_thread_region(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                             struct runtime_region *region, int32_t *thread_num);
ompd_rc_t gomp_thread_state(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                            ompd_word_t *state, uint64_t *wait_id);

/* tasks.c */
/* The task that a record stands for. `unavailable` if it is another team's implicit task. */
ompd_rc_t gomp_record_task(struct loaded_runtime *runtime, const struct runtime_region *region,
                           uint64_t address, struct runtime_task *task);
/* The record of any task; 0 for an initial task that libgomp has not allocated. */
ompd_rc_t gomp_task_record(struct loaded_runtime *runtime, const struct runtime_task *task,
                           uint64_t *address);
ompd_rc_t gomp_thread_task(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                           struct runtime_task *task);
ompd_rc_t gomp_region_task(struct loaded_runtime *runtime, const struct runtime_region *region,
                           int32_t thread_num, struct runtime_task *task);
ompd_rc_t gomp_generating_task(struct loaded_runtime *runtime, const struct runtime_task *task,
                               struct runtime_task *generating);
ompd_rc_t gomp_task_function(struct loaded_runtime *runtime, const struct runtime_task *task,
                             uint64_t *entry);
ompd_rc_t gomp_task_info(struct loaded_runtime *runtime, const struct runtime_task *task,
                         ompdx_task_info_t *info);
ompd_rc_t gomp_task_at(struct loaded_runtime *runtime, const struct runtime_region *region,
                       uint64_t address, struct runtime_task *task);

/* icv_lists.c */
/* The items that the environment gave for ICV_NTHREADS or ICV_BIND, whose default is `first`. */
ompd_rc_t gomp_find_list(struct loaded_runtime *runtime, enum icv icv, uint64_t first,
                         struct icv_list *list);

/* icvs.c */
ompd_rc_t gomp_icv(struct loaded_runtime *runtime, enum icv icv, struct icv_owner owner,
                   struct icv_value *value);

/* placement.c */
ompd_rc_t gomp_league_icv(struct loaded_runtime *runtime, enum icv icv,
                          const struct runtime_region *region, struct icv_value *value);
ompd_rc_t gomp_place_partition(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                               struct icv_value *value);
ompd_rc_t gomp_processor_count(struct loaded_runtime *runtime, struct icv_value *value);

/* pending.c */
ompd_rc_t gomp_visit_pending(struct loaded_runtime *runtime, const struct runtime_region *region,
                             const struct task_visitor *visitor);
ompd_rc_t gomp_visit_successors(struct loaded_runtime *runtime, const struct runtime_task *task,
                                const struct task_visitor *visitor);
ompd_rc_t gomp_task_awaits(struct loaded_runtime *runtime, const struct runtime_task *waiter,
                           ompdx_task_wait_t wait, const struct runtime_task *task, bool *awaits);

/* set_aside.c */
void gomp_detach(struct loaded_runtime *runtime);
/* Whether a thread whose record is empty belongs to a team nonetheless. */
ompd_rc_t gomp_is_set_aside(struct loaded_runtime *runtime, uint64_t thread, bool *is_set_aside);
/* Whether the record that a region lists for a worker is that worker's, put aside. */
bool gomp_is_set_aside_member(struct loaded_runtime *runtime, const struct runtime_region *region,
                              const struct record *worker);

/* barriers.c */
/* Whether all its members have begun, which for a team at level 1 is told by its pool. */
bool gomp_nested_team_has_begun(struct loaded_runtime *runtime, uint64_t team);
bool gomp_pool_is_at_work(struct loaded_runtime *runtime, uint64_t pool);
ompd_rc_t gomp_describe_barrier(struct loaded_runtime *runtime, const struct gomp_place *place,
                                const ompdx_wait_hint_t *hint, struct runtime_wait *wait);

/* loops.c */
ompd_rc_t gomp_thread_loop(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                           bool is_inside, ompdx_loop_info_t *loop);

/* waits.c */
ompd_rc_t gomp_describe_wait(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                             const ompdx_wait_hint_t *hint, struct runtime_wait *wait);

#endif
