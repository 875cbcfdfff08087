/* A thread's worksharing loop, from its dispatch buffer and the one that its team shares. */
#include "ompd/libomp/libomp.h"

/* enum sched_type */
enum {
    KMP_STATIC_CHUNKED = 33,
    KMP_DYNAMIC_CHUNKED = 35,
    KMP_STATIC_GREEDY = 40,
    KMP_STATIC_BALANCED = 41,
    KMP_GUIDED_ITERATIVE = 42,
    KMP_GUIDED_ANALYTICAL = 43,
    KMP_STATIC_STEAL = 44
};

/* A buffer starts with these counters, each as wide as the loop's index. */
enum { NEXT_CHUNK, END_CHUNK, FIRST_INDEX, STEP, TRIP_COUNT };

/* The values of steal_flag from which on a buffer holds its thread's chunks. */
enum { STEAL_READY = 2 };

/* Every member's buffer is read for each thread that is asked about. */
enum { MAX_STEALING_TEAM = 512 };

static uint64_t counter_at(const struct record *buffer, size_t offset, size_t width)
{
    uint64_t value = 0;
    memcpy(&value, buffer->bytes + offset, width);
    return value;
}

static ompd_rc_t read_dispatch(struct loaded_runtime *runtime, const struct record *thread,
                               struct record *dispatch)
{
    return KMP_READ(runtime, dispatch, KMP_WORD(runtime, thread, thread_dispatch), dispatch);
}

/* A dynamic loop that need not be monotonic is dealt out at its start, and threads that run out
 * steal from the others. `slot` is the offset of the loop's buffer among those of a thread. */
static ompd_rc_t count_unstarted(struct loaded_runtime *runtime,
                                 const struct runtime_region *region, uint64_t slot, size_t width,
                                 ompdx_loop_info_t *loop)
{
    uint64_t count = 0;
    if (region->size > MAX_STEALING_TEAM)
        return ompd_rc_ok;
    for (int32_t number = 0; number < region->size; number++) {
        struct record member, dispatch, buffer;
        TRY(kmp_region_member(runtime, region, number, &member));
        /* A member that has forked an inner region has that region's buffers. */
        if (KMP_WORD(runtime, &member, thread_team) != region->team)
            return ompd_rc_ok;
        TRY(read_dispatch(runtime, &member, &dispatch));
        TRY(KMP_READ(runtime, loop, KMP_WORD(runtime, &dispatch, dispatch_buffers) + slot,
                     &buffer));
        if (KMP_INT(runtime, &buffer, loop_steal_state) < STEAL_READY ||
            counter_at(&buffer, TRIP_COUNT * width, width) != loop->iterations)
            return ompd_rc_ok;
        uint64_t first = counter_at(&buffer, NEXT_CHUNK * width, width) * loop->chunk;
        uint64_t end = counter_at(&buffer, END_CHUNK * width, width) * loop->chunk;
        if (end > loop->iterations)
            end = loop->iterations;
        if (end > first)
            count += end - first;
    }
    loop->knows_unassigned = true;
    loop->unassigned = count;
    return ompd_rc_ok;
}

/* The shared buffer starts with a count of what has been taken, in units of `unit` iterations. */
static ompd_rc_t count_untaken(struct loaded_runtime *runtime, uint64_t shared, size_t width,
                               uint64_t unit, ompdx_loop_info_t *loop)
{
    uint64_t taken = 0;
    TRY(target_read(&runtime->process->target, shared, width, &taken));
    taken *= unit;
    loop->knows_unassigned = true;
    loop->unassigned = taken < loop->iterations ? loop->iterations - taken : 0;
    return ompd_rc_ok;
}

ompd_rc_t kmp_thread_loop(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                          bool is_inside, ompdx_loop_info_t *loop)
{
    const struct kmp_layout *layout = kmp_layout_of(runtime);
    struct kmp_place place;
    struct record dispatch, buffer;
    bool idle;
    (void)is_inside;
    TRY(kmp_place_thread(runtime, thread, &place, &idle));
    if (place.region.size == 1)
        return ompd_rc_unavailable;
    TRY(read_dispatch(runtime, &place.thread, &dispatch));
    uint64_t own = KMP_WORD(runtime, &dispatch, dispatch_own);
    uint64_t shared = KMP_WORD(runtime, &dispatch, dispatch_shared);
    if (!own || !shared)
        return ompd_rc_unavailable;
    TRY(KMP_READ(runtime, loop, own, &buffer));
    size_t width = (size_t)KMP_INT(runtime, &buffer, loop_width);
    if (width != 4 && width != 8)
        return ompd_rc_unsupported;
    bool is_early = width == 4 && !kmp_is_since_18(runtime);
    uint64_t chunk =
        counter_at(&buffer, is_early ? layout->loop_chunk_32_until_17 : layout->loop_chunk, width);
    loop->iterations = counter_at(&buffer, TRIP_COUNT * width, width);
    switch (KMP_INT(runtime, &buffer, loop_schedule)) {
    case KMP_STATIC_CHUNKED:
        loop->chunk = chunk;
        /* fall through */
    case KMP_STATIC_GREEDY:
    case KMP_STATIC_BALANCED:
        loop->schedule = ompdx_schedule_static;
        return ompd_rc_ok;
    case KMP_DYNAMIC_CHUNKED:
        loop->schedule = ompdx_schedule_dynamic;
        loop->chunk = chunk;
        return count_untaken(runtime, shared, width, chunk, loop);
    case KMP_STATIC_STEAL:
        loop->schedule = ompdx_schedule_dynamic;
        loop->chunk = chunk;
        return count_unstarted(runtime, &place.region,
                               own - KMP_WORD(runtime, &dispatch, dispatch_buffers), width, loop);
    case KMP_GUIDED_ITERATIVE:
        loop->schedule = ompdx_schedule_guided;
        loop->chunk = chunk;
        return count_untaken(runtime, shared, width, 1, loop);
    case KMP_GUIDED_ANALYTICAL:
        loop->schedule = ompdx_schedule_guided;
        loop->chunk = chunk;
        return ompd_rc_ok;
    default:
        return ompd_rc_ok;
    }
}
