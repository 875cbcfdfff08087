/* Finds where each region and task begins on a stack: at a frame of the runtime that has called
 * through a pointer into the program. */
#include "report/stack.h"

#include <string.h>

enum { MAX_WRAPPERS = 2 };

static bool in_runtime(const struct frame *frame)
{
    return frame->place->runtime != NOT_RUNTIME;
}

static const struct instruction *pointer_call(ompdr_t *report, const struct frame *frame)
{
    const struct instruction *call =
        in_runtime(frame) && !frame->interrupted ? call_before(report, frame->pc) : NULL;
    return call && (call->operand.base != NO_REGISTER || !call->operand.known) ? call : NULL;
}

/* What the frame has called, if the registers that it used are among those that calls preserve. */
static uint64_t call_target(ompdr_t *report, const struct thread *thread, size_t index,
                            const struct instruction *call)
{
    struct constants constants = {0};
    uint64_t target;
    int base = call->operand.base;
    if (!call->operand.known ||
        !frame_register(report, thread, index, base, &constants.values[base]))
        return 0;
    constants.known = 1U << base;
    return evaluate(report, &constants, call->operand, &target) &&
                   place_at(report, target)->function == target
               ? target
               : 0;
}

/* The outermost seat of a worker is not its region's first. */
static bool was_started_by(const struct thread *thread, int runtime, bool *as_initial)
{
    EACH (view, thread->views)
        if (view->runtime == runtime && view->seats.count) {
            const struct seat *outermost = view->seats.items[view->seats.count - 1];
            *as_initial = outermost->region->level == 0;
            return !*as_initial && seat_number(outermost) != 0;
        }
    *as_initial = false;
    return false;
}

/* Whether all that this frame calls through a pointer is a region's code. */
static bool calls_regions(const struct thread *thread, size_t index, size_t outermost_in_runtime)
{
    const struct place *place = thread->stack->frames[index].place;
    bool as_initial;
    if (place->symbol && (strcmp(place->symbol, "__kmp_invoke_microtask") == 0 ||
                          routine_named(place->symbol)->kind == CALL_FORK))
        return true;
    return index == outermost_in_runtime && was_started_by(thread, place->runtime, &as_initial);
}

static struct scope *new_scope(ompdr_t *report, struct thread *thread, enum scope_kind kind,
                               size_t end)
{
    struct scope *scope = NEW(ARENA(report), struct scope, 1);
    *scope = (struct scope){.kind = kind, .thread = thread, .runtime = NOT_RUNTIME, .end = end};
    return scope;
}

static struct scope *new_boundary(ompdr_t *report, struct thread *thread, enum scope_kind kind,
                                  size_t index)
{
    const struct stack *stack = thread->stack;
    struct scope *scope = new_scope(report, thread, kind, index);
    while (index + 1 < stack->count && stack->frames[index].place->runtime == IN_AGENT)
        index++;
    scope->runtime = stack->frames[index].place->runtime;
    return scope;
}

/* The agent's other calls through pointers go to the runtime. */
static enum scope_kind called_by_agent(const struct place *place)
{
    const char *name = place->symbol ? place->symbol : "";
    return strcmp(name, "ompdx_agent_run_region") == 0 ? SCOPE_REGION
           : strcmp(name, "ompdx_agent_run_task") == 0 ? SCOPE_TASK
                                                       : SCOPE_BASE;
}

/* Outermost first, the base included. */
static scope_list find_boundaries(ompdr_t *report, struct thread *thread)
{
    const struct stack *stack = thread->stack;
    scope_list found = {0};
    PUSH(ARENA(report), found, new_scope(report, thread, SCOPE_BASE, stack->count));
    size_t outermost = stack->count;
    /* A region's code may be called through wrappers, which are counted down here. */
    int wrappers = 0;
    for (size_t index = stack->count; index-- > 1;) {
        const struct frame *frame = &stack->frames[index], *callee = frame - 1;
        if (in_runtime(frame) && outermost == stack->count)
            outermost = index;
        const struct instruction *call = pointer_call(report, frame);
        if (frame->place->runtime == IN_AGENT) {
            wrappers = 0;
            enum scope_kind kind = call ? called_by_agent(frame->place) : SCOPE_BASE;
            if (kind != SCOPE_BASE)
                PUSH(ARENA(report), found, new_boundary(report, thread, kind, index));
            continue;
        }
        bool is_caller = call && calls_regions(thread, index, outermost),
             is_region = is_caller || wrappers > 0;
        uint64_t target = call ? call_target(report, thread, index, call) : 0;
        bool enters_program = target && place_at(report, target)->runtime == NOT_RUNTIME;
        /* Tail calls can lead from a wrapper into the program, and from there back. */
        bool stays =
            in_runtime(callee) && !enters_program &&
            (!is_caller || callee->place->runtime == IN_AGENT || callee->place->function == target);
        wrappers = !call || !stays ? 0 : is_caller ? MAX_WRAPPERS : wrappers - (wrappers > 0);
        if (!call || stays ||
            (!is_region && (enters_program ? place_at(report, target) : callee->place)->in_system))
            continue;
        struct scope *scope =
            new_boundary(report, thread, is_region ? SCOPE_REGION : SCOPE_TASK, index);
        scope->entry_is_sure = enters_program;
        scope->entry = enters_program ? target : 0;
        PUSH(ARENA(report), found, scope);
    }
    return found;
}

static void name_callout(ompdr_t *report, const struct scope *scope, size_t caller,
                         struct callout *callout)
{
    const struct stack *stack = scope->thread->stack;
    const struct frame *frame = caller < scope->end ? &stack->frames[caller] : NULL;
    const struct instruction *call =
        frame && !frame->interrupted ? call_before(report, frame->pc) : NULL;
    struct callee callee = call ? callee_of(report, call)
                                : (struct callee){routine_named(NULL), frame ? 0 : scope->entry};
    *callout = (struct callout){callee.routine, call, caller};
    if (callee.routine->kind != CALL_OTHER)
        return;
    /* The function that was called may have ended in a jump to the runtime. */
    const struct routine *own = routine_named(stack->frames[caller - 1].place->symbol);
    const struct place *called = callee.address ? place_at(report, callee.address) : NULL;
    const struct instruction *jump = called && called->runtime == NOT_RUNTIME && !called->in_system
                                         ? flow_tail_call(report, callee.address)
                                         : NULL;
    const struct routine *tail = jump ? callee_of(report, jump).routine : NULL;
    if (tail && (own->kind == CALL_OTHER || own->kind == tail->kind))
        *callout = (struct callout){tail, jump, caller};
    else if (own->kind != CALL_OTHER)
        *callout = (struct callout){own, NULL, caller};
}

/* Within a scope, whatever lies inside a frame of the runtime was called by it directly. */
static void find_callout(ompdr_t *report, struct scope *scope)
{
    struct frame *frames = scope->thread->stack->frames;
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
        name_callout(report, scope, caller, &scope->callout);
    if (caller > scope->first)
        return;
    while (caller < scope->end && caller < scope->first + 4 &&
           routine_named(frames[caller].place->symbol)->kind != CALL_MUTEX)
        caller++;
    if (caller < scope->end && caller < scope->first + 4)
        scope->callout =
            (struct callout){routine_named(frames[caller].place->symbol), NULL, caller + 1};
}

uint64_t callout_argument(ompdr_t *report, const struct callout *callout)
{
    if (!callout->routine || !callout->call || callout->routine->argument < 0)
        return 0;
    uint64_t value =
        flow_argument(report, flow_at(report, callout->call->address), callout->routine);
    return value == UNKNOWN_OBJECT ? 0 : value;
}

/* The names are for a C library that is linked in. */
static bool is_start_up(const struct place *place)
{
    static const char *const names[] = {"_start", "__libc_start_*", "start_thread",
                                        "*clone", "*clone3",        "thread_start"};
    return place->in_system || matches_any(place->symbol, names, COUNT_OF(names));
}

static void hide_start_up(const struct scope *base)
{
    enum { MAX_START_UP = 3 };
    struct frame *frames = base->thread->stack->frames;
    size_t first = base->end;
    while (first > base->first && base->end - first < MAX_START_UP &&
           is_start_up(frames[first - 1].place))
        first--;
    for (size_t i = first; first > 0 && i < base->end; i++)
        frames[i].hidden = true;
}

/* Whether the base is only the C library's start of a thread, and the runtime. */
static bool is_runtime_thread(const struct scope *base)
{
    for (size_t i = base->first; i < base->end; i++)
        if (!base->thread->stack->frames[i].hidden)
            return false;
    return base->callout.routine && base->callout.routine->kind == CALL_OTHER;
}

static enum call_kind callout_kind(const struct scope *scope)
{
    return scope->callout.routine ? scope->callout.routine->kind : CALL_OTHER;
}

static uint64_t outlined_function(const struct place *place)
{
    return is_outlined(place->symbol) && !strstr(place->symbol, "_debug__") &&
                   !strstr(place->symbol, ".cold")
               ? place->function
               : 0;
}

/* What a scope is, and which function it runs, from the call by which the outer one led to it. */
static void interpret(ompdr_t *report, struct scope *scope, const struct scope *outer)
{
    enum call_kind kind = callout_kind(outer);
    bool as_initial = false;
    if (outer->kind == SCOPE_BASE && is_runtime_thread(outer))
        was_started_by(scope->thread, scope->runtime, &as_initial);
    if (kind == CALL_TARGET)
        scope->kind = SCOPE_TARGET;
    else if (kind == CALL_TEAMS || (as_initial && scope->kind == SCOPE_REGION))
        scope->kind = SCOPE_TEAMS;
    if (!scope->entry && (kind == CALL_FORK ? scope->kind == SCOPE_REGION : kind == CALL_TEAMS))
        scope->entry = callout_argument(report, &outer->callout);
    if (!scope->entry)
        scope->entry = outlined_function(scope->thread->stack->frames[scope->end - 1].place);
}

/* Between the end of its code and the end of the region, a thread can still run tasks. */
static struct scope *absent_region(ompdr_t *report, const struct scope *outer,
                                   const struct scope *inner)
{
    bool as_initial;
    if (!outer->callout.routine || (inner && inner->kind != SCOPE_TASK))
        return NULL;
    int runtime = outer->thread->stack->frames[outer->callout.caller - 1].place->runtime;
    for (size_t i = outer->callout.caller - 1; runtime == IN_AGENT && i > outer->first; i--)
        runtime = outer->thread->stack->frames[i - 1].place->runtime;
    bool is_worker = outer->kind == SCOPE_BASE && is_runtime_thread(outer) &&
                     was_started_by(outer->thread, runtime, &as_initial);
    if (callout_kind(outer) != CALL_FORK && !is_worker)
        return NULL;
    struct scope *scope = new_scope(report, outer->thread, SCOPE_REGION, outer->first);
    scope->first = outer->first;
    scope->runtime = runtime;
    scope->absent = true;
    scope->entry = callout_argument(report, &outer->callout);
    return scope;
}

/* Clang runs an if(0) construct itself. Its scopes take the inner frames of `scope`. */
static struct scope *split_at_brackets(ompdr_t *report, struct scope *scope, scope_list *scopes)
{
    const struct frame *frames = scope->thread->stack->frames;
    for (size_t index = scope->end, first = scope->first; index-- > first;) {
        const struct flow_state *state = frame_flow(report, &frames[index]);
        struct scope *outer = scope;
        for (size_t i = 0; state && i < state->depth; i++) {
            const struct bracket *bracket = &state->brackets[i];
            const struct instruction *opener = call_before(report, bracket->site);
            if (bracket->kind < CALL_SERIAL_REGION || !opener)
                continue;
            struct scope *inner = new_scope(
                report, scope->thread,
                bracket->kind == CALL_SERIAL_REGION ? SCOPE_REGION : SCOPE_TASK, index + 1);
            inner->first = first;
            inner->bracketed = true;
            inner->site = bracket->site;
            inner->runtime = place_at(report, callee_of(report, opener).address)->runtime;
            inner->callout = scope->callout;
            scope->callout = (struct callout){0};
            scope->first = index + 1;
            PUSH(ARENA(report), *scopes, inner);
            scope = inner;
        }
        /* Unless it was inlined, the innermost has a function of its own. */
        uint64_t function =
            scope != outer && index > first ? outlined_function(frames[index - 1].place) : 0;
        if (function) {
            scope->entry = function;
            scope->end = scopes->items[scopes->count - 2]->first = index;
        }
    }
    return scope;
}

/* Reading the program's code is worth it only where memory shows that it may matter. */
static bool may_have_brackets(const struct thread *thread)
{
    EACH (view, thread->views)
        EACH (seat, view->seats)
            if ((seat->region->level > 0 && seat->region->size == 1) || seat->tasks.count)
                return true;
    return false;
}

void find_scopes(ompdr_t *report, struct thread *thread)
{
    struct stack *stack = thread->stack;
    scope_list boundaries = find_boundaries(report, thread), scopes = {0};
    bool has_brackets = may_have_brackets(thread);
    struct scope *outer = NULL;
    for (size_t i = 0; i <= boundaries.count; i++) {
        struct scope *scope = i < boundaries.count ? boundaries.items[i] : NULL;
        if (outer && scope)
            interpret(report, scope, outer);
        struct scope *absent = outer ? absent_region(report, outer, scope) : NULL;
        if (absent)
            PUSH(ARENA(report), scopes, absent);
        if (!scope)
            break;
        scope->first = i + 1 < boundaries.count ? boundaries.items[i + 1]->end : 0;
        find_callout(report, scope);
        if (scope->kind == SCOPE_BASE)
            hide_start_up(scope);
        PUSH(ARENA(report), scopes, scope);
        outer = has_brackets ? split_at_brackets(report, scope, &scopes) : scope;
    }
    for (size_t i = scopes.count; i-- > 0;) {
        scopes.items[i]->index = stack->scopes.count;
        PUSH(ARENA(report), stack->scopes, scopes.items[i]);
    }
}
