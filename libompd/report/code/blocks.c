#include "report/code/blocks.h"

static void connect(struct arena *arena, struct block *from, struct block *to)
{
    if (to)
        PUSH(arena, from->successors, to);
}

/* By the index of its first step, each block with its successors. Null if those are not known. */
static struct block **cut_into_blocks(struct arena *arena, step_list steps)
{
    struct block **starting = NEW(arena, struct block *, steps.count + 1);
    for (size_t i = steps.count, end = steps.count; i-- > 0;) {
        if (!steps.items[i].starts_block)
            continue;
        starting[i] = NEW(arena, struct block, 1);
        *starting[i] = (struct block){.first = i, .end = end};
        end = i;
    }
    for (struct block *block = starting[0]; block; block = starting[block->end]) {
        const struct instruction *last = &steps.items[block->end - 1].instruction;
        if (is_jump(last) && !is_fixed(last->operand))
            return NULL;
        if (is_jump(last) && is_direct(last->operand))
            connect(arena, block, starting[step_holding(steps, last->operand.offset)]);
        if (last->flow != FLOW_JUMP && last->flow != FLOW_END)
            connect(arena, block, starting[block->end]);
    }
    return starting;
}

/* Each block comes after all that it leads to, except for those that lead back to it. */
static block_list search_depth_first(struct arena *arena, struct block *start, size_t step_count)
{
    size_t *successors_tried = NEW(arena, size_t, step_count);
    bool *is_seen = NEW(arena, bool, step_count);
    struct block **path = NEW(arena, struct block *, step_count);
    block_list finished = {0};
    path[0] = start;
    is_seen[start->first] = true;
    for (size_t depth = 1; depth > 0;) {
        struct block *block = path[depth - 1];
        size_t tried = successors_tried[block->first]++;
        if (tried == block->successors.count) {
            PUSH(arena, finished, block);
            depth--;
        } else if (!is_seen[block->successors.items[tried]->first]) {
            is_seen[block->successors.items[tried]->first] = true;
            path[depth++] = block->successors.items[tried];
        }
    }
    return finished;
}

block_list find_blocks(struct arena *arena, step_list steps)
{
    struct block **starting = steps.count ? cut_into_blocks(arena, steps) : NULL;
    block_list blocks = {0};
    if (!starting)
        return blocks;
    block_list finished = search_depth_first(arena, starting[0], steps.count);
    for (size_t i = finished.count; i-- > 0;) {
        struct block *block = finished.items[i];
        block->rank = blocks.count;
        PUSH(arena, blocks, block);
        EACH (successor, block->successors)
            PUSH(arena, successor->predecessors, block);
    }
    return blocks;
}

bool *find_loop(struct arena *arena, block_list blocks, struct block *head)
{
    block_list reached = {0};
    EACH (predecessor, head->predecessors)
        if (closes_loop(predecessor, head))
            PUSH(arena, reached, predecessor);
    if (!reached.count)
        return NULL;
    bool *is_inside = NEW(arena, bool, blocks.count);
    is_inside[head->rank] = true;
    EACH (block, reached) {
        if (block->rank < head->rank)
            return NULL;
        if (is_inside[block->rank])
            continue;
        is_inside[block->rank] = true;
        EACH (predecessor, block->predecessors)
            PUSH(arena, reached, predecessor);
    }
    return is_inside;
}
