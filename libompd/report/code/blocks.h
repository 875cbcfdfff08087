/* A function as a graph of blocks, each a run of instructions with no jump into or out of it. */
#ifndef CODE_BLOCKS_H
#define CODE_BLOCKS_H

#include "report/code/code.h"

typedef VECTOR(struct block *) block_list;

struct block {
    size_t first, end; /* indices of steps */
    size_t rank;       /* its place in the function's list */
    block_list successors, predecessors;
};

/* The blocks that the function's start leads to. Each comes before its successors, except where it
 * closes a loop. Empty if the function jumps through a table, which could lead anywhere. */
block_list find_blocks(struct arena *arena, step_list steps);

static inline bool closes_loop(const struct block *from, const struct block *to)
{
    return to->rank <= from->rank;
}

/* By rank, whether each block is in the loop that begins with `head`. Null if no loop does, or if
 * it can also be entered elsewhere. */
bool *find_loop(struct arena *arena, block_list blocks, struct block *head);

#endif
