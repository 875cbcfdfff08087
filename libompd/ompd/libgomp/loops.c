/* A thread's worksharing loop, from the record that its team shares. */
#include "ompd/libgomp/libgomp.h"

/* enum gomp_schedule_type */
enum { GOMP_STATIC = 1, GOMP_DYNAMIC, GOMP_GUIDED };

static uint64_t magnitude(uint64_t number)
{
    return (int64_t)number < 0 ? -number : number;
}

ompd_rc_t gomp_thread_loop(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                           bool is_inside, ompdx_loop_info_t *loop)
{
    struct gomp_place place;
    struct record share;
    bool idle;
    TRY(gomp_place_thread(runtime, thread, &place, &idle));
    uint64_t address = GOMP_WORD(runtime, &place.thread, thread_share);
    if (!address)
        return ompd_rc_unavailable;
    /* A thread keeps the record after the loop, and at first has one that was never filled in. */
    if (!is_inside)
        return ompd_rc_needs_state_tracking;
    TRY(GOMP_READ(runtime, share, address, &share));
    int32_t schedule = GOMP_INT(runtime, &share, share_schedule);
    uint64_t step = GOMP_WORD(runtime, &share, share_step);
    if (schedule < GOMP_STATIC || schedule > GOMP_GUIDED || !step)
        return ompd_rc_error;

    /* Threads that find a dynamic loop empty still move `next`, so it can be past the end. */
    uint64_t distance =
        GOMP_WORD(runtime, &share, share_end) - GOMP_WORD(runtime, &share, share_next);
    bool has_more = distance && ((int64_t)distance < 0) == ((int64_t)step < 0);
    uint64_t count = has_more ? (magnitude(distance) - 1) / magnitude(step) + 1 : 0;
    loop->chunk = GOMP_WORD(runtime, &share, share_chunk);
    if (schedule == GOMP_STATIC) {
        /* Each thread works out its own part, so `next` stays at the start. */
        loop->schedule = ompdx_schedule_static;
        loop->iterations = count;
        return ompd_rc_ok;
    }
    loop->schedule = schedule == GOMP_DYNAMIC ? ompdx_schedule_dynamic : ompdx_schedule_guided;
    /* A dynamic loop keeps its chunk multiplied by its step. */
    if (schedule == GOMP_DYNAMIC)
        loop->chunk = magnitude(loop->chunk) / magnitude(step);
    loop->knows_unassigned = true;
    loop->unassigned = count;
    return ompd_rc_ok;
}
