/* The threads of a runtime whose memory cannot be read. Their stacks still show which regions they
 * run and which routines they wait in, but not their teams, their numbers or their levels. */
#include "report/capture/stack.h"

bool is_unread(const struct capture *capture, int runtime)
{
    return runtime >= 0 && capture->snapshot->runtimes.items[runtime]->status == RUNTIME_UNREADABLE;
}

void find_unread_starter(struct capture *capture, struct thread *thread)
{
    const struct frame *start = starting_frame(thread);
    if (!start || thread->stack_is_cut)
        return;
    const struct place *first = start->place;
    /* A thread of the program's own may have jumped to an entry point. */
    if (is_unread(capture, runtime_of(first)) && !routine_at(capture, first))
        captured_thread(thread)->unread_starter = runtime_of(first);
}

static bool has_forked(const struct scope *scope)
{
    const struct routine *routine = captured_scope(outer_scope(scope))->call.routine;
    return scope->kind == SCOPE_REGION && routine && routine->kind == CALL_FORK;
}

bool runs_function(struct capture *capture, const struct scope *scope, uint64_t function)
{
    uint64_t first = scope->thread->frames.items[scope->end - 1].place->function;
    if (captured_scope(scope)->entry)
        return function == captured_scope(scope)->entry;
    return function && (function == first || jumps_to(&capture->code, function, first));
}

/* All the runs of one region's code. */
struct fork {
    struct captured_scope *scope; /* of the first forker; its entry may be unknown */
    struct thread *forker;        /* null if there are several */
};

typedef VECTOR(struct fork *) fork_list;

static void note_fork(struct capture *capture, fork_list *forks, struct scope *scope)
{
    scope->forker = scope->thread;
    EACH (known, *forks)
        if (known->scope->entry == captured_scope(scope)->entry) {
            known->forker = NULL;
            return;
        }
    struct fork *fork = NEW(ARENA(capture), struct fork, 1);
    *fork = (struct fork){captured_scope(scope), scope->thread};
    PUSH(ARENA(capture), *forks, fork);
}

static const struct fork *fork_of(struct capture *capture, fork_list forks,
                                  const struct scope *scope)
{
    EACH (fork, forks)
        if (runs_function(capture, scope, fork->scope->entry))
            return fork;
    if (forks.count != 1 || scope->kind != SCOPE_REGION)
        return NULL;
    /* Jumps can erase every trace of the region's code, on either stack. */
    return !captured_scope(scope)->entry || !forks.items[0]->scope->entry ? forks.items[0] : NULL;
}

static void join_fork(struct capture *capture, fork_list forks, struct scope *scope)
{
    const struct fork *fork = fork_of(capture, forks, scope);
    if (!fork)
        return;
    if (!fork->scope->entry)
        fork->scope->entry = captured_scope(scope)->entry;
    scope->kind = SCOPE_REGION;
    scope->forker = fork->forker;
    captured_scope(scope)->entry = fork->scope->entry;
}

void join_unread_regions(struct capture *capture)
{
    fork_list forks = {0};
    EACH (thread, capture->snapshot->threads)
        EACH (scope, thread->scopes)
            if (is_unread(capture, captured_scope(scope)->runtime) && has_forked(scope))
                note_fork(capture, &forks, scope);
    EACH (thread, capture->snapshot->threads) {
        size_t count = thread->scopes.count;
        if (count > 1 && captured_thread(thread)->unread_starter != NOT_RUNTIME)
            join_fork(capture, forks, thread->scopes.items[count - 2]);
    }
}

bool calls_through_pointer(struct capture *capture, const struct thread *thread, size_t caller)
{
    for (size_t i = 1; i < caller; i++) {
        const struct instruction *call = call_before(&capture->code, thread->frames.items[i].pc);
        if (call && !is_fixed(call->operand))
            return true;
    }
    return false;
}

void read_unread_wait(struct capture *capture, struct thread *thread, enum wait_kind kind)
{
    read_system_wait(capture, thread);
    bool is_blocked = thread->wait.blocked && !thread->wait.is_shared;
    thread->wait = (struct wait){
        .kind = kind, .blocked = is_blocked, .certainty = is_blocked ? INFERRED : UNKNOWN};
}
