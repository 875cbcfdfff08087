/* Which routine of the runtime a scope has called. */
#include "report/capture/stack.h"

static bool thread_was_started_by_program(const struct thread *thread)
{
    const struct view *view = view_of(thread);
    if (captured_thread(thread)->unread_starter != NOT_RUNTIME)
        return false;
    return !view || (!view->idle && !works_for(thread, view->runtime));
}

static struct runtime_call name_call(struct capture *capture, const struct scope *scope,
                                     size_t caller)
{
    struct code *code = &capture->code;
    const struct frame *frames = scope->thread->frames.items;
    bool has_frame = caller < scope->end;
    const struct instruction *call =
        has_frame && !frames[caller].interrupted ? call_before(code, frames[caller].pc) : NULL;
    struct callee callee = {.routine = &other_routine};
    if (call)
        callee = callee_of(code, call);
    else if (!has_frame)
        callee.address = captured_scope(scope)->entry;
    if (callee.routine->kind != CALL_OTHER)
        return (struct runtime_call){callee.routine, call, caller};

    /* The function that was called may have ended in a jump to the runtime. */
    const struct place *entered = frames[caller - 1].place;
    const struct routine *own = routine_at(capture, entered);
    const struct instruction *jump =
        find_tail_call(code, callee.address, own ? own->kind : CALL_OTHER);
    if (!own && (scope->kind != SCOPE_BASE || thread_was_started_by_program(scope->thread)))
        own = routine_leading_to(capture, entered);
    if (!jump && own)
        jump = find_tail_call(code, callee.address, own->kind);
    const struct routine *tail = jump ? callee_of(code, jump).routine : NULL;
    if (tail && tail->kind != CALL_MUTEX)
        return (struct runtime_call){tail, jump, caller};
    if (own && own->kind != CALL_OTHER)
        return (struct runtime_call){own, NULL, caller};
    return (struct runtime_call){&other_routine, call, caller};
}

/* Within a scope, whatever lies inside a frame of the runtime was called by it directly. */
void find_runtime_call(struct capture *capture, struct scope *scope)
{
    struct frame *frames = scope->thread->frames.items;
    size_t caller = scope->end, first = scope->first;
    while (caller > scope->first && !in_runtime(&frames[caller - 1]))
        caller--;
    /* A signal handler runs on top of all that. */
    for (size_t i = scope->first + 1; i < caller; i++)
        if (frames[i].interrupted)
            first = i;
    for (size_t i = first; i < caller; i++)
        frames[i].hidden = true;
    if (caller > scope->first && first == scope->first)
        captured_scope(scope)->call = name_call(capture, scope, caller);
}

uint64_t call_argument(struct capture *capture, const struct runtime_call *call)
{
    if (!call->routine || !call->instruction || call->routine->argument == ARGUMENT_NONE)
        return 0;
    struct code *code = &capture->code;
    uint64_t value = flow_argument(code, flow_at(code, call->instruction->address), call->routine);
    /* A pointer into the heap has come from a variable, which may have changed since the call. */
    bool is_static =
        value != UNKNOWN_OBJECT && (!capture->known.modules.count || module_at(capture, value));
    return is_static ? value : 0;
}

bool kept_argument(struct capture *capture, const struct thread *thread,
                   const struct runtime_call *call, const struct instruction *earlier,
                   enum naming_argument argument, size_t size, uint64_t *value)
{
    struct argument_source source =
        find_argument_source(&capture->code, earlier, capture->code.cpu->arguments[argument],
                             call->instruction->address);
    *value = source.operand.offset;
    if (source.place == ARGUMENT_CONSTANT)
        return true;
    /* A function that has jumped into the runtime has no frame left. */
    uint64_t base;
    if (source.place == ARGUMENT_LOST || call->instruction->flow != FLOW_CALL ||
        !frame_register(capture, thread, call->caller, source.operand.base, &base))
        return false;
    *value += base;
    return source.place == ARGUMENT_IN_REGISTER || memory_read(capture, *value, size, value);
}
