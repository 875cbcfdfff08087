/* What counters.c finds out about a function, for induction.c to read in a frame. */
#ifndef CODE_COUNTERS_H
#define CODE_COUNTERS_H

#include "report/code/blocks.h"
#include "report/code/formulas.h"
#include "report/code/induction.h"

struct counter {
    uint64_t origin;      /* of its value at the head of a turn */
    struct formula first; /* its value in the first turn */
    uint64_t stride;
};

struct counted_loop {
    VECTOR(struct counter *) counters;
    struct machine **entries; /* by the rank of a block; null outside the loop */
    /* What holds at the head of every turn, with the turn's iteration for the chunk's first. */
    struct machine at_head;
};

struct induction {
    step_list steps;
    struct arithmetic *arithmetic; /* by step */
    struct sharing_call *calls;    /* likewise */
    block_list blocks;
    VECTOR(struct counted_loop *) loops; /* outermost first */
    struct counted_loop **loop_at;       /* by the rank of its head */
};

/* Runs the machine from the step `first` up to `end`, within one block. */
void run_steps(const struct cpu *cpu, const struct induction *induction, struct machine *machine,
               size_t first, size_t end);

#endif
