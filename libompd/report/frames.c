/* A thread's physical frames and their registers. */
#include "report/stack.h"

struct stack *read_stack(ompdr_t *report, const struct thread *thread)
{
    const ompdr_frame_t *found = NULL;
    struct stack *stack = NEW(ARENA(report), struct stack, 1);
    stack->count = report->host.frames(report->host.data, thread->lwp, &found);
    stack->frames = NEW(ARENA(report), struct frame, stack->count);
    for (size_t i = 0; i < stack->count; i++)
        stack->frames[i] = (struct frame){
            .pc = found[i].pc, .sp = found[i].sp, .interrupted = found[i].interrupted};
    for (struct frame *frame = stack->frames; frame < stack->frames + stack->count; frame++)
        frame->place = place_at(report, frame->pc - !frame->interrupted);
    return stack;
}

bool frame_register(ompdr_t *report, const struct thread *thread, size_t frame, int number,
                    uint64_t *value)
{
    const struct processor *processor = processor_of(report);
    if (number == processor->stack_pointer) {
        *value = thread->stack->frames[frame].sp;
        return *value;
    }
    return (frame == 0 || processor->preserved >> number & 1) &&
           report->host.frame_register(report->host.data, thread->lwp, frame, number, value);
}

const struct flow_state *frame_flow(ompdr_t *report, const struct frame *frame)
{
    if (frame->hidden || frame->place->in_system)
        return NULL;
    if (frame->interrupted)
        return flow_at(report, frame->pc);
    const struct instruction *call = call_before(report, frame->pc);
    return call ? flow_at(report, call->address) : NULL;
}

enum frame_rank { HIDDEN, IN_SYSTEM, IN_LIBRARY, IN_EXECUTABLE, HAS_OWN_LINE };

static enum frame_rank rank_of(ompdr_t *report, const struct frame *frame)
{
    const struct place *place = frame->place;
    if (frame->hidden || place->in_system)
        return frame->hidden ? HIDDEN : IN_SYSTEM;
    const ompdr_location_t *location = own_location(locate_place(report, place->address));
    return location && location->file         ? HAS_OWN_LINE
           : location && place->in_executable ? IN_EXECUTABLE
                                              : IN_LIBRARY;
}

const struct frame *scope_frame(ompdr_t *report, const struct scope *scope)
{
    const struct frame *frames = scope->thread->stack->frames, *best = NULL;
    enum frame_rank best_rank = HIDDEN;
    for (size_t i = scope->first; i < scope->end && best_rank < HAS_OWN_LINE; i++) {
        enum frame_rank rank = rank_of(report, &frames[i]);
        if (rank > best_rank) {
            best = &frames[i];
            best_rank = rank;
        }
    }
    return best;
}
