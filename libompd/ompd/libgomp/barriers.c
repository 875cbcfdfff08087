/* Whether a thread inside a barrier is held there. One that has been released, but has not left
 * yet, looks the same on its stack.
 *
 * The workers of a team at level 1 wait for it to begin at their pool's barrier, the dock. Those of
 * a nested team wait at the team's own. */
#include "ompd/libgomp/libgomp.h"

/* A barrier's generation counts its releases, above three flags. */
enum { WAITS_FOR_TASKS = 2, CANCELLED = 4, GENERATION_STEP = 8, TASK_FLAGS = 3 };
enum { FUTEX_WAIT_PRIVATE = 128 };

struct barrier {
    uint64_t address;
    int64_t total, awaited, awaited_final;
    uint32_t generation;
};

static ompd_rc_t read_barrier(struct loaded_runtime *runtime, uint64_t address,
                              struct barrier *barrier)
{
    struct record record;
    TRY(GOMP_READ(runtime, barrier, address, &record));
    *barrier =
        (struct barrier){.address = address,
                         .total = GOMP_INT(runtime, &record, barrier_total),
                         .awaited = GOMP_INT(runtime, &record, barrier_awaited),
                         .awaited_final = GOMP_INT(runtime, &record, barrier_awaited_final),
                         .generation = (uint32_t)GOMP_INT(runtime, &record, barrier_generation)};
    return ompd_rc_ok;
}

bool gomp_nested_team_has_begun(struct loaded_runtime *runtime, uint64_t team)
{
    struct barrier barrier;
    return read_barrier(runtime, team + gomp_layout_of(runtime)->team_barrier, &barrier) ==
               ompd_rc_ok &&
           barrier.generation >= GENERATION_STEP;
}

bool gomp_pool_is_at_work(struct loaded_runtime *runtime, uint64_t pool)
{
    struct barrier dock;
    return read_barrier(runtime, pool + gomp_layout_of(runtime)->pool_dock, &dock) == ompd_rc_ok &&
           dock.generation >= GENERATION_STEP && dock.awaited == dock.total;
}

/* A waiter's first argument register points to the barrier or to its generation. */
static bool watches(const struct loaded_runtime *runtime, const ompdx_wait_hint_t *hint,
                    uint64_t barrier)
{
    uint64_t argument = hint_first_argument(hint);
    return argument == barrier ||
           argument == barrier + gomp_layout_of(runtime)->barrier_generation.offset;
}

/* A sleeper has told the kernel the generation at which it arrived. */
static bool read_sleepers_generation(const struct loaded_runtime *runtime,
                                     const ompdx_wait_hint_t *hint, const struct barrier *barrier,
                                     uint32_t *generation)
{
    const struct cpu *cpu = runtime->process->cpu;
    uint64_t futex = barrier->address + gomp_layout_of(runtime)->barrier_generation.offset;
    uint64_t operation, value;
    if (!hint->parked || hint_first_argument(hint) != futex)
        return false;
    if (!hint_argument(cpu, hint, 1, &operation) || (uint32_t)operation != FUTEX_WAIT_PRIVATE ||
        !hint_argument(cpu, hint, 2, &value))
        return false;
    *generation = (uint32_t)value;
    return true;
}

static ompd_rc_t describe_dock(struct loaded_runtime *runtime, const struct gomp_place *place,
                               uint64_t address, const struct barrier *team,
                               struct runtime_wait *wait)
{
    struct barrier dock;
    TRY(read_barrier(runtime, address, &dock));
    /* A worker that has finished the region docks too, a moment before the primary leaves it. */
    wait->not_begun = place->thread_num == 0 || team->generation < GENERATION_STEP ||
                      GOMP_WORD(runtime, &place->thread, thread_next_function);
    if (wait->not_begun)
        wait_decide(wait, dock.awaited > 0 && dock.awaited < dock.total, ompdx_exact);
    return ompd_rc_ok;
}

/* Without a sleeper's generation, all who are inside the barrier must be among its arrivals. */
static bool arrivals_match(const struct barrier *barrier, int peers)
{
    int64_t at_end = barrier->total - barrier->awaited_final;
    /* Those who leave a cancelled barrier stay in its count. */
    if (barrier->generation & CANCELLED)
        return at_end == peers;
    return barrier->total - barrier->awaited + at_end == peers;
}

static ompd_rc_t describe_team_barrier(struct loaded_runtime *runtime,
                                       const struct runtime_region *region,
                                       const ompdx_wait_hint_t *hint, const struct barrier *barrier,
                                       struct runtime_wait *wait)
{
    bool is_first = barrier->generation < GENERATION_STEP;
    bool is_nested = region->level > 1 && region->size > 1;
    uint32_t arrived_at = barrier->generation;
    bool sleeps = read_sleepers_generation(runtime, hint, barrier, &arrived_at);
    wait->not_begun = is_nested && arrived_at < GENERATION_STEP;
    if (arrived_at / GENERATION_STEP != barrier->generation / GENERATION_STEP) {
        wait_decide(wait, false, ompdx_exact);
        return ompd_rc_ok;
    }
    wait->identity = barrier_identity(region->team, barrier->generation / GENERATION_STEP);
    if (barrier->generation & WAITS_FOR_TASKS) {
        int32_t tasks;
        TRY(target_read_int(&runtime->process->target,
                            region->team + gomp_layout_of(runtime)->team_task_count, &tasks));
        wait_decide(wait, tasks > 0, ompdx_exact);
        return ompd_rc_ok;
    }
    bool is_complete = barrier->awaited <= 0 || barrier->awaited_final <= 0;
    bool sleeps_on = sleeps && (arrived_at | TASK_FLAGS) == (barrier->generation | TASK_FLAGS);
    /* Nobody can be on the way out of a barrier that has never released anyone. */
    bool waits_for_first =
        is_first && !wait->cancelled && hint->parked && watches(runtime, hint, barrier->address);
    if (!is_complete && (sleeps_on || waits_for_first || arrivals_match(barrier, hint->peers)))
        wait_decide(wait, true, ompdx_exact);
    return ompd_rc_ok;
}

ompd_rc_t gomp_describe_barrier(struct loaded_runtime *runtime, const struct gomp_place *place,
                                const ompdx_wait_hint_t *hint, struct runtime_wait *wait)
{
    const struct gomp_layout *layout = gomp_layout_of(runtime);
    struct barrier barrier;
    TRY(read_barrier(runtime, place->region.team + layout->team_barrier, &barrier));
    wait->cancelled = barrier.generation & CANCELLED;
    uint64_t dock = GOMP_WORD(runtime, &place->thread, thread_pool) + layout->pool_dock;
    if (place->region.level == 1 && watches(runtime, hint, dock))
        return describe_dock(runtime, place, dock, &barrier, wait);
    return describe_team_barrier(runtime, &place->region, hint, &barrier, wait);
}
