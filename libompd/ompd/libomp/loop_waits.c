/* Waits of a loop for other threads: for an iteration of a doacross loop, or for a buffer. */
#include "ompd/libomp/libomp.h"

enum { MAX_DIMENSIONS = 64, FLAGS_PER_WORD = 32 };

/* th_doacross_info is an array of these. The first has the number of dimensions in a word before
 * it, and something else for its length. */
struct dimension {
    int64_t length, first, last, step;
};

ompd_rc_t kmp_describe_doacross(struct loaded_runtime *runtime, const struct record *dispatch,
                                uint64_t sink, struct runtime_wait *wait)
{
    const struct target *target = &runtime->process->target;
    uint64_t info = KMP_WORD(runtime, dispatch, dispatch_doacross), count, position = 0;
    TRY(target_read_word(target, info, &count));
    if (count > MAX_DIMENSIONS)
        return ompd_rc_error;
    for (uint64_t i = 0; i < count; i++) {
        struct dimension dimension;
        int64_t index;
        TRY(target_read(target, info + sizeof count + i * sizeof dimension, sizeof dimension,
                        &dimension));
        TRY(target_read(target, sink + i * sizeof index, sizeof index, &index));
        /* Clang numbers iterations upwards by one. Nobody waits for one outside the loop. */
        if (dimension.step != 1 || index < dimension.first || index > dimension.last)
            return ompd_rc_ok;
        position =
            position * (uint64_t)dimension.length + (uint64_t)index - (uint64_t)dimension.first;
    }
    int32_t posted;
    TRY(target_read_int(target,
                        KMP_WORD(runtime, dispatch, dispatch_posted) +
                            position / FLAGS_PER_WORD * sizeof posted,
                        &posted));
    wait_decide(wait, !((uint32_t)posted >> position % FLAGS_PER_WORD & 1), ompdx_exact);
    return ompd_rc_ok;
}

/* A team's loops take turns with a few buffers. A thread counts a loop as begun before it has the
 * buffer, which it gets once every member has finished the loop that had it last. */
ompd_rc_t kmp_describe_buffer_wait(struct loaded_runtime *runtime, const struct kmp_place *place,
                                   struct runtime_wait *wait)
{
    uint64_t stride = kmp_layout_of(runtime)->dispatch_stride;
    uint64_t first = KMP_WORD(runtime, &place->team, team_dispatches), variable;
    uint64_t own = KMP_WORD(runtime, &place->thread, thread_dispatch);
    struct record dispatch, member;
    int32_t buffers;
    if (place->region.size == 1 || own != first + (uint64_t)place->thread_num * stride)
        return ompd_rc_ok;
    TRY(KMP_READ(runtime, dispatch, own, &dispatch));
    int64_t begun = KMP_INT(runtime, &dispatch, dispatch_begun);
    if (begun <= 1 || KMP_WORD(runtime, &dispatch, dispatch_own) ||
        kmp_find_setting(runtime, "KMP_DISP_NUM_BUFFERS", &variable) != ompd_rc_ok)
        return ompd_rc_ok;
    TRY(target_read_int(&runtime->process->target, variable, &buffers));
    int64_t fewest = begun - buffers;
    for (int32_t number = 0; buffers > 0 && number < place->region.size; number++) {
        TRY(KMP_READ(runtime, dispatch, first + (uint64_t)number * stride, &dispatch));
        int64_t finished = KMP_INT(runtime, &dispatch, dispatch_begun);
        finished -= KMP_WORD(runtime, &dispatch, dispatch_own) != 0;
        if (finished >= fewest)
            continue;
        fewest = finished;
        TRY(kmp_region_member(runtime, &place->region, number, &member));
        wait_decide(wait, true, ompdx_exact);
        wait->owner_pthread = KMP_WORD(runtime, &member, thread_pthread);
        wait->owner_certainty = ompdx_exact;
    }
    return ompd_rc_ok;
}
