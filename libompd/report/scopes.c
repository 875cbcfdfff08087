/* Cuts a stack into scopes, and finds what each one is and what it has called. */
#include "report/stack.h"

#include <string.h>

enum { MAX_SCOPES_SEARCHED = 64 };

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
    const struct instruction *jump = flow_tail_call(report, callee.address);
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
    if (caller == scope->end || caller == scope->first + 4)
        return;
    const struct routine *routine = routine_named(frames[caller].place->symbol);
    const struct instruction *jump =
        caller + 1 == scope->end ? flow_tail_call(report, scope->entry) : NULL;
    scope->callout = (struct callout){
        routine, jump && callee_of(report, jump).routine == routine ? jump : NULL, caller + 1};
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
    /* In a static link, the unwind table cuts the outermost function in two, and hides its name. */
    if (first > base->first + 1 && !frames[first - 1].place->symbol &&
        is_start_up(frames[first - 2].place))
        first--;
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
    /* These are parts of one. Clang's names for inner regions begin with those of the outer ones.
     */
    static const char *const parts[] = {"*_debug__", "*_debug__.[0-9]*", "*.cold*"};
    bool is_part = matches_any(place->symbol, parts, COUNT_OF(parts));
    return is_outlined(place->symbol) && !is_part ? place->function : 0;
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

/* Tail calls may have erased every sign of a fork, but memory shows one more team than the stack.
 */
static bool has_unseen_team(const struct thread *thread, int runtime, scope_list scopes,
                            scope_list inner)
{
    size_t regions = 0;

    if (scopes.count > MAX_SCOPES_SEARCHED || inner.count > MAX_SCOPES_SEARCHED)
        return false;
    EACH (scope, scopes)
        regions += scope->kind == SCOPE_REGION && scope->runtime == runtime;
    for (size_t i = 0; i < inner.count; i++)
        if (inner.items[i]->kind != SCOPE_TASK)
            return false;
    EACH (view, thread->views)
        if (view->runtime == runtime && view->seats.count) {
            bool has_initial = view->seats.items[view->seats.count - 1]->region->level == 0;
            return seat_number(view->seats.items[0]) == 0 &&
                   view->seats.count - has_initial == regions + 1;
        }
    return false;
}

/* Between the end of its code and the end of the region, a thread can still run tasks. */
static struct scope *absent_region(ompdr_t *report, const struct scope *outer, scope_list scopes,
                                   scope_list inner)
{
    bool as_initial;
    /* A stack that ends inside the runtime has been cut short. */
    if (!outer->callout.routine || outer->callout.caller == outer->thread->stack->count ||
        (inner.count && inner.items[0]->kind != SCOPE_TASK))
        return NULL;
    int runtime = outer->thread->stack->frames[outer->callout.caller - 1].place->runtime;
    for (size_t i = outer->callout.caller - 1; runtime == IN_AGENT && i > outer->first; i--)
        runtime = outer->thread->stack->frames[i - 1].place->runtime;
    bool is_worker = outer->kind == SCOPE_BASE && is_runtime_thread(outer) &&
                     was_started_by(outer->thread, runtime, &as_initial);
    bool has_forked = callout_kind(outer) == CALL_FORK ||
                      (callout_kind(outer) == CALL_OTHER &&
                       has_unseen_team(outer->thread, runtime, scopes, inner));
    if (!has_forked && !is_worker)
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
        scope_list inner = {boundaries.items + i, boundaries.count - i};
        struct scope *absent = outer ? absent_region(report, outer, scopes, inner) : NULL;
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
