/* The worksharing loop that a thread is in, and the variables of its frames. */
#ifndef CAPTURE_LOOPS_H
#define CAPTURE_LOOPS_H

#include "report/capture/stack.h"

typedef VECTOR(ompdr_local_t *) local_list;

/* As much of a frame as it takes to check its variables against its code. */
struct code_frame {
    const struct place *place;
    uint64_t sp, frame_pointer; /* the latter is 0 if it is not known */
};

/* locals.c */

/* Outermost first. Empty if the frame has no debug information, or is not certain. */
local_list frame_locals(struct capture *capture, const struct thread *thread, size_t frame);
/* Whether the author has named it, rather than the compiler. */
bool is_users_variable(const ompdr_local_t *local);
/* Null if the value is not known. */
struct named_value *value_of(struct capture *capture, const ompdr_local_t *local);

/* clang_counters.c */

/* The variables that Clang has made in the block of a loop, to which `mark` belongs. */
local_list private_copies(struct capture *capture, local_list locals, const ompdr_local_t *mark);
/* Those of them that are known to be the loop's counters, in the order of the loops. */
local_list first_copies(struct capture *capture, local_list locals, const ompdr_local_t *mark);
/* Gives those their true addresses and values, or else makes them unknown. */
void correct_counters(struct capture *capture, const struct code_frame *frame, local_list locals);

/* doubts.c */

/* Makes unknown the values that may be wrong. */
void doubt_values(struct capture *capture, const struct code_frame *frame, local_list locals);

/* advanced_index.c */

void recover_advanced_index(struct capture *capture, const struct thread *thread,
                            size_t frame_index, ompdr_local_t *index);

/* derived_index.c */

struct source_loop;
/* Sets the value of the loop's only index, if the code tells it. */
bool derive_index(struct capture *capture, const struct thread *thread, size_t frame_index,
                  const struct source_loop *loop, ompdr_local_t *index);

/* loop_code.c */

/* The name of the runtime's routine that an instruction calls, or null. */
const char *called_routine(struct capture *capture, const struct instruction *instruction);

/* What the code says of one place in a function. */
struct loop_code {
    /* The first call by which the function may share out a loop, or 0. */
    uint64_t sharing_call;
    bool is_from_gcc;
    /* What every path from the place comes to first: the call that asks for another chunk, or the
     * one that ends Clang's static loop. GCC's static loops make no such call. */
    bool takes_chunks, ends_static_loop;
    /* The registers that are written on some way from the place back to itself, or 0. */
    uint32_t changing;
};

const struct loop_code *loop_code_at(struct capture *capture, const struct frame *frame);
/* Whether the function may have a loop, sections or a single, and so an implicit barrier. */
bool has_gcc_worksharing(struct capture *capture, uint64_t function);

#endif
