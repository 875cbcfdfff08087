/* Values that debug information gives, but that are not to be believed. */
#include "report/capture/loops.h"

#include "report/code/blocks.h"

static void note_slot(const struct code_frame *frame, const struct cpu *cpu, struct operand operand,
                      struct arena *arena, struct table *touched)
{
    if (operand.base == cpu->frame_pointer)
        *table_at(arena, touched, frame->frame_pointer + operand.offset) = touched;
    else if (operand.base == cpu->stack_pointer)
        *table_at(arena, touched, frame->sp + operand.offset) = touched;
}

/* The addresses in the frame that the function may have written, or have handed out, on some way to
 * where it is. False if the ways cannot be followed. */
static bool find_touched_slots(struct capture *capture, const struct code_frame *frame,
                               struct arena *arena, struct table *touched)
{
    step_list steps = function_steps(&capture->code, frame->place->function);
    size_t now = step_holding(steps, frame->place->address);
    block_list blocks = find_blocks(arena, steps), earlier = {0};
    bool *is_seen = NEW(arena, bool, blocks.count);
    EACH (block, blocks)
        if (now >= block->first && now < block->end)
            PUSH(arena, earlier, block);
    EACH (block, earlier) {
        size_t end = block_at == 0 ? now : block->end;
        for (size_t i = block->first; i < end; i++) {
            const struct instruction *instruction = &steps.items[i].instruction;
            if (instruction->stores)
                note_slot(frame, capture->code.cpu, instruction->accessed, arena, touched);
            else if (instruction->destination != CPU_NONE && !instruction->operand.memory)
                note_slot(frame, capture->code.cpu, instruction->operand, arena, touched);
        }
        EACH (predecessor, block->predecessors) {
            if (!is_seen[predecessor->rank])
                PUSH(arena, earlier, predecessor);
            is_seen[predecessor->rank] = true;
        }
    }
    return earlier.count;
}

/* Unoptimized code has a slot for every variable, which holds garbage until it is set. */
static void doubt_unset(struct capture *capture, const struct code_frame *frame, local_list locals)
{
    enum { RED_ZONE = 128, LARGEST_FRAME = 1 << 24 };
    struct arena scratch = {0};
    struct table touched = {0};
    /* Only x86-64 code says which slots it touches, and only a frame pointer stays as it is. */
    if (capture->code.cpu != &cpu_x86_64 || frame->frame_pointer - frame->sp > LARGEST_FRAME)
        return;
    bool is_followed = find_touched_slots(capture, frame, &scratch, &touched);
    EACH (local, locals) {
        bool is_own =
            local->address >= frame->sp - RED_ZONE && local->address < frame->frame_pointer;
        if (is_followed && is_own && !local->is_argument && !table_get(&touched, local->address))
            local->is_known = false;
    }
    arena_clear(&scratch);
}

void doubt_values(struct capture *capture, const struct code_frame *frame, local_list locals)
{
    /* Optimizers leave a variable's first value in force through a loop that changes it, and keep a
     * formula after its inputs have moved on. */
    EACH (local, locals)
        local->is_known &= local->place == ompdr_place_stored;
    doubt_unset(capture, frame, locals);
}
