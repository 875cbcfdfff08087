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

/* Whether a register other than the one at `skipped` has at least this value, and is no address. */
static bool holds_number_from(const ompdx_wait_hint_t *hint, size_t skipped, uint64_t least,
                              uint64_t end)
{
    for (size_t i = 0; i < hint->register_count; i++)
        if (i != skipped && hint->words[i] >= least && hint->words[i] < end)
            return true;
    return false;
}

/* A waiter polls an entry that counts what has been posted, until that exceeds the number of the
 * awaited iteration. Only its registers have that number, and the count that it saw last. */
static bool polls_in_vain(const ompdx_wait_hint_t *hint, uint64_t posted, uint64_t end)
{
    for (size_t i = 0; i < hint->register_count; i++)
        if (hint->words[i] == posted && holds_number_from(hint, i, posted, end))
            return true;
    return false;
}

ompd_rc_t gomp_describe_doacross(struct loaded_runtime *runtime, const struct gomp_place *place,
                                 const ompdx_wait_hint_t *hint, struct runtime_wait *wait)
{
    struct record share, doacross;
    if (!hint->parked)
        return ompd_rc_ok;
    TRY(GOMP_READ(runtime, share, GOMP_WORD(runtime, &place->thread, thread_share), &share));
    TRY(GOMP_READ(runtime, doacross, GOMP_WORD(runtime, &share, share_doacross), &doacross));
    uint64_t entries = GOMP_WORD(runtime, &doacross, doacross_entries);
    uint64_t size = GOMP_WORD(runtime, &doacross, doacross_entry_size);
    uint64_t rows = GOMP_WORD(runtime, &share, share_end), count = (uint64_t)place->region.size;
    uint32_t shift = (uint32_t)GOMP_INT(runtime, &doacross, doacross_first_shift);
    if (!size || shift >= 64 || !GOMP_INT(runtime, &doacross, doacross_is_flat))
        return ompd_rc_ok;
    /* There is an entry for each thread, each chunk or each iteration of the outermost loop. */
    int32_t schedule = GOMP_INT(runtime, &share, share_schedule);
    uint64_t chunk = GOMP_WORD(runtime, &share, share_chunk);
    if (schedule != GOMP_STATIC)
        count = schedule == GOMP_DYNAMIC && chunk ? (rows - 1) / chunk + 1 : rows;
    bool polls = false;
    for (size_t i = 0; i < hint->register_count; i++) {
        uint64_t offset = hint->words[i] - entries, posted;
        if (offset % size || offset / size >= count)
            continue;
        TRY(target_read_word(&runtime->process->target, hint->words[i], &posted));
        if (!polls_in_vain(hint, posted, rows << shift))
            return ompd_rc_ok;
        polls = true;
    }
    if (polls)
        wait_decide(wait, true, ompdx_inferred);
    return ompd_rc_ok;
}
