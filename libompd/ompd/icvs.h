/* The ICVs that a back end can be asked for, and the form of its answer. */
#ifndef ICVS_H
#define ICVS_H

#include "ompd/target/target.h"

enum icv {
    /* Of the address space. */
    ICV_STACKSIZE,
    ICV_CANCEL,
    ICV_MAX_TASK_PRIORITY,
    ICV_DEBUG,
    ICV_DISPLAY_AFFINITY,
    ICV_AFFINITY_FORMAT,
    ICV_TOOL,
    ICV_TOOL_LIBRARIES,
    ICV_TOOL_VERBOSE_INIT,
    ICV_NUM_PROCS,
    ICV_NTEAMS,
    ICV_TEAMS_THREAD_LIMIT,
    ICV_TARGET_OFFLOAD,
    ICV_WAIT_POLICY,
    /* Of a thread. */
    ICV_DEF_ALLOCATOR,
    ICV_PLACE_PARTITION,
    /* Of a region, and so of each task in it. */
    ICV_TEAM_GENERATOR,
    ICV_LEAGUE_SIZE,
    ICV_TEAM_NUM,
    /* Of a task. */
    ICV_DYN,
    ICV_RUN_SCHED,
    ICV_NTHREADS,
    ICV_DEFAULT_DEVICE,
    ICV_THREAD_LIMIT,
    ICV_MAX_ACTIVE_LEVELS,
    ICV_BIND,
    ICV_FINAL,
    /* api/ answers these itself. */
    ICV_LEVELS,
    ICV_ACTIVE_LEVELS,
    ICV_TEAM_SIZE,
    ICV_THREAD_NUM,
    ICV_IMPLICIT,
    ICV_EXPLICIT,
    ICV_COUNT
};

#define ICV_BIT(icv) ((uint64_t)1 << (icv))
#define ICV_ALL (ICV_BIT(ICV_COUNT) - 1)

enum { ICV_MAX_ITEMS = 64 };

static inline bool icv_is_of_region(enum icv icv)
{
    return icv >= ICV_TEAM_GENERATOR && icv <= ICV_TEAM_NUM;
}

/* A place partition is a run of place numbers. */
enum { PARTITION_FIRST, PARTITION_LENGTH, PARTITION_ITEMS };

/* The kinds of omp_sched_t, two that only libomp has, and the modifiers. */
enum {
    SCHEDULE_STATIC = 1,
    SCHEDULE_DYNAMIC,
    SCHEDULE_GUIDED,
    SCHEDULE_AUTO,
    SCHEDULE_TRAPEZOIDAL,
    SCHEDULE_STATIC_STEAL,
};
enum { SCHEDULE_KIND, SCHEDULE_CHUNK, SCHEDULE_MODIFIER, SCHEDULE_ITEMS };
enum { SCHEDULE_UNMODIFIED, SCHEDULE_MONOTONIC, SCHEDULE_NONMONOTONIC };

/* One integer, a list, a schedule, a partition, or for a string the address of its text (0 if
 * unset). */
struct icv_value {
    size_t count;
    int64_t items[ICV_MAX_ITEMS];
};

static inline ompd_rc_t icv_set(struct icv_value *value, int64_t item)
{
    value->count = 1;
    value->items[0] = item;
    return ompd_rc_ok;
}

static inline ompd_rc_t icv_set_partition(struct icv_value *value, int64_t first, int64_t length)
{
    value->count = PARTITION_ITEMS;
    value->items[PARTITION_FIRST] = first;
    value->items[PARTITION_LENGTH] = length;
    return ompd_rc_ok;
}

/* The items that the environment gave for each level. */
struct icv_list {
    bool known; /* it can no longer change */
    uint64_t items;
    int64_t length;
};

/* A list ICV is the task's own item, then those that the environment gave for deeper levels. */
static inline ompd_rc_t icv_append_levels(const struct target *target, struct icv_value *value,
                                          const struct icv_list *list, size_t width, int32_t level)
{
    if (list->length - level > ICV_MAX_ITEMS)
        return ompd_rc_error;
    for (int64_t deeper = level + 1; deeper < list->length; deeper++) {
        value->items[value->count] = 0;
        TRY(target_read(target, list->items + (uint64_t)deeper * width, width,
                        &value->items[value->count++]));
    }
    return ompd_rc_ok;
}

#endif
