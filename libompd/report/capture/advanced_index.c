/* Recovers an index that GCC has advanced early.
 *
 * Optimized code often adds the step to an index as soon as the body has last used it, which can be
 * before a call. The debug information then ends at that addition, though the register still tells
 * the index. */
#include "report/capture/loops.h"

static int line_of(struct capture *capture, const struct instruction *instruction)
{
    return locate_place(capture, instruction->address)->locations.items->source.line;
}

/* In an unrolled loop, the addition may belong to the iteration before. */
static bool is_only_copy(struct capture *capture, step_list steps, const struct instruction *call)
{
    for (size_t i = 0; i < steps.count; i++) {
        const struct instruction *other = &steps.items[i].instruction;
        if (other != call && other->flow == FLOW_CALL &&
            other->operand.offset == call->operand.offset &&
            line_of(capture, other) == line_of(capture, call))
            return false;
    }
    return true;
}

void recover_advanced_index(struct capture *capture, const struct thread *thread,
                            size_t frame_index, ompdr_local_t *index)
{
    const struct frame *frame = &thread->frames.items[frame_index];
    int number = index->last_register;
    if (index->is_known || !index->left_register_at || frame->interrupted || number < 0 ||
        number >= CPU_REGISTERS || !index->size || index->size > sizeof index->bits)
        return;
    step_list steps = function_steps(&capture->code, frame->place->function);
    size_t call = step_holding(steps, frame->place->address);
    size_t addition = step_holding(steps, index->left_register_at - 1);
    if (call == steps.count || addition >= call)
        return;
    const struct instruction *sum = &steps.items[addition].instruction;
    if (!sum->addend || !(sum->written >> number & 1))
        return;
    for (size_t i = addition + 1; i <= call; i++)
        if (steps.items[i].starts_block || steps.items[i].instruction.written >> number & 1)
            return;
    if (!is_only_copy(capture, steps, &steps.items[call].instruction) ||
        !frame_register(capture, thread, frame_index, number, &index->bits))
        return;
    index->bits -= (uint64_t)sum->addend;
    index->is_known = true;
}
