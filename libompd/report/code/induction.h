/* Tells a thread's iteration from the counters that an optimizer has put in place of the index.
 *
 * Such a counter starts as a multiple of the chunk's first iteration plus an offset, and grows by a
 * constant in each turn of the loop. Taking off the offset and dividing gives the iteration. */
#ifndef CODE_INDUCTION_H
#define CODE_INDUCTION_H

#include "report/code/code.h"

/* What a call tells a thread about its part of a loop. */
struct sharing_call {
    enum { SHARES_NOTHING, GIVES_THREAD_NUM, GIVES_TEAM_SIZE, GIVES_CHUNK } gives;
    /* A chunk comes back through two pointers into the frame, after this many others. */
    int other_pointers;
    size_t bound_size;
    /* How often a compiler compares with the chunk's end before the first iteration. */
    int first_end_tests;
    bool has_schedule; /* as its third argument, in libomp's numbers */
};

struct induction_source {
    void *data;
    struct sharing_call (*classify)(void *data, const struct instruction *call);
    bool (*read_register)(void *data, int number, uint64_t *value);
};

/* The loops of one function, or null if it has none that can be followed. */
const struct induction *find_induction(struct code *code, struct arena *arena, uint64_t function,
                                       const struct induction_source *source);

/* For a frame that is about to run the instruction at `pc`, or is in the call before it. The number
 * is on the scale of the chunk's bounds, on which one iteration counts `step`. */
bool read_iteration(struct code *code, const struct induction *induction, uint64_t pc,
                    bool is_in_call, int64_t step, const struct induction_source *source,
                    int64_t *iteration);

#endif
