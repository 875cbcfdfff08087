/* A thread's physical frames and their registers. */
#include "report/capture/stack.h"

void read_stack(struct capture *capture, struct thread *thread)
{
    const ompdr_frame_t *found = NULL;
    size_t count = capture->host.frames(capture->host.data, thread->lwp, &found);
    thread->frames.count = count;
    thread->frames.items = NEW(ARENA(capture), struct frame, count);
    for (size_t i = 0; i < count; i++)
        thread->frames.items[i] =
            (struct frame){.pc = found[i].pc,
                           .sp = found[i].sp,
                           .interrupted = found[i].interrupted,
                           .inferred = capture->version >= 2 && found[i].inferred,
                           .follows_gap = capture->version >= 2 && found[i].follows_gap};
    /* What the host has returned lasts only until its next callback. */
    for (struct frame *frame = thread->frames.items; frame < thread->frames.items + count; frame++)
        frame->place = place_at(capture, frame->pc - !frame->interrupted);

    ask_thread_facts(capture, thread);
    const ompdr_thread_facts_t *facts = &captured_thread(thread)->facts;
    thread->is_asleep = facts->in_system_call ||
                        (count && is_in_system_call(&capture->code, thread->frames.items[0].pc));
    thread->progress = facts->is_stopped ? STOPPED : PROGRESS_UNKNOWN;
    thread->stack_is_cut = facts->stack_is_cut || count == 0;
    if (facts->stack_is_cut && thread->is_openmp == YES)
        PROBLEM(capture,
                "the stack of thread %d (LWP %d) cannot be followed to its end: it is damaged, or "
                "has code without unwind tables",
                thread->number, thread->lwp);
}

bool frame_register(struct capture *capture, const struct thread *thread, size_t frame, int number,
                    uint64_t *value)
{
    const struct cpu *cpu = capture->code.cpu;
    if (number == cpu->stack_pointer) {
        *value = thread->frames.items[frame].sp;
        return *value;
    }
    return (frame == 0 || cpu_preserves(cpu, number)) &&
           capture->host.frame_register(capture->host.data, thread->lwp, frame, number, value);
}

const struct frame *starting_frame(const struct thread *thread)
{
    for (size_t index = thread->frames.count; index-- > 0;)
        if (thread->frames.items[index].place->owner != SYSTEM_CODE)
            return &thread->frames.items[index];
    return NULL;
}

const struct flow_state *frame_flow(struct capture *capture, const struct frame *frame)
{
    if (frame->hidden || frame->place->owner != PROGRAM_CODE)
        return NULL;
    if (frame->interrupted)
        return flow_at(&capture->code, frame->pc);
    const struct instruction *call = call_before(&capture->code, frame->pc);
    return call ? flow_at(&capture->code, call->address) : NULL;
}
