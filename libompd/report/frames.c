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

const struct frame *scope_frame(ompdr_t *report, const struct scope *scope)
{
    const struct stack *stack = scope->thread->stack;
    const struct frame *best = NULL;
    int best_rank = 0;
    /* A frame with a source line, else one of the executable, else any that is shown. */
    for (const struct frame *frame = stack->frames + scope->first;
         frame < stack->frames + scope->end && best_rank < 4; frame++) {
        const struct place *place = frame->place;
        int rank = frame->hidden                                             ? 0
                   : place->in_system                                        ? 1
                   : locate_place(report, place->address)->locations[0].file ? 4
                   : place->in_executable                                    ? 3
                                                                             : 2;
        if (rank > best_rank) {
            best = frame;
            best_rank = rank;
        }
    }
    return best;
}
