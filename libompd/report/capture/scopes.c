/* Cuts a stack into scopes, and finds what each one is. */
#include "abi/outlined.h"
#include "report/capture/stack.h"

enum { MAX_SCOPES_SEARCHED = 64, MAX_START_UP = 5 };

static enum call_kind call_kind_of(const struct scope *scope)
{
    const struct routine *routine = captured_scope(scope)->call.routine;
    return routine ? routine->kind : CALL_OTHER;
}

int entered_runtime(const struct scope *scope)
{
    const struct frame *frames = scope->thread->frames.items;
    size_t index = captured_scope(scope)->call.caller - 1;
    while (index > scope->first && frames[index].place->owner == AGENT_CODE)
        index--;
    return runtime_of(frames[index].place);
}

/* Memory tells whether the runtime has created the thread, whatever wraps its start. */
static bool is_workers_base(const struct scope *scope)
{
    if (scope->kind != SCOPE_BASE || !captured_scope(scope)->call.routine ||
        call_kind_of(scope) != CALL_OTHER)
        return false;
    int runtime = entered_runtime(scope);
    EACH (view, captured_thread(scope->thread)->views)
        if (view->runtime == runtime && view->idle)
            return true;
    return works_for(scope->thread, runtime);
}

static size_t count_start_up(const struct scope *base)
{
    const struct frame *frames = base->thread->frames.items;
    size_t first = base->end;
    /* In a static link, the unwind table cuts the outermost function in two, and hides its name. */
    if (first > base->first + 1 && !frames[first - 1].place->symbol &&
        frames[first - 2].place->owner == SYSTEM_CODE)
        first--;
    while (first > base->first && base->end - first < MAX_START_UP &&
           frames[first - 1].place->owner == SYSTEM_CODE)
        first--;
    return first > 0 ? base->end - first : 0;
}

static void hide_start_up(const struct scope *base)
{
    size_t count = is_workers_base(base) ? base->end - captured_scope(base)->call.caller
                                         : count_start_up(base);
    for (size_t i = base->end - count; i < base->end; i++)
        base->thread->frames.items[i].hidden = true;
}

/* The initial thread of a team in a league is started by the runtime, but is no worker. */
static bool is_base_of_team(const struct scope *scope, int runtime)
{
    const struct member *outermost = outermost_of_runtime(scope->thread, runtime);
    if (scope->kind != SCOPE_BASE || !outermost || outermost->region->level != 0)
        return false;
    for (size_t i = scope->first; i < scope->end; i++)
        if (!scope->thread->frames.items[i].hidden)
            return false;
    return captured_scope(scope)->call.routine && call_kind_of(scope) == CALL_OTHER;
}

static uint64_t outlined_function(const struct place *place)
{
    return place->is_outlined && !is_outlined_part(place->symbol) ? place->function : 0;
}

/* What a scope is, and which function it runs, from the call by which the outer one led to it. */
static void interpret(struct capture *capture, scope_list inner, const struct scope *outer)
{
    struct scope *scope = inner.items[0];
    scope_list deeper = {inner.items + 1, inner.count - 1};
    struct captured_scope *captured = captured_scope(scope);
    enum call_kind kind = call_kind_of(outer);
    if (kind == CALL_TARGET || (kind != CALL_TASK && is_deferred_target(scope, deeper))) {
        scope->kind = SCOPE_TARGET;
        scope->device = (struct device){.is_host = true, .number = -1};
    } else if (kind == CALL_TEAMS ||
               (scope->kind == SCOPE_REGION && is_base_of_team(outer, captured->runtime))) {
        scope->kind = SCOPE_TEAMS;
    }
    if (kind == CALL_FORK && is_unread(capture, captured->runtime) &&
        runs_function(capture, scope, call_argument(capture, &captured_scope(outer)->call)))
        scope->kind = SCOPE_REGION;
    bool call_names_it = kind == CALL_FORK ? scope->kind == SCOPE_REGION : kind == CALL_TEAMS;
    if (!captured->entry && call_names_it)
        captured->entry = call_argument(capture, &captured_scope(outer)->call);
    if (!captured->entry)
        captured->entry = outlined_function(scope->thread->frames.items[scope->end - 1].place);
}

/* Tail calls may have erased every sign of a fork, but memory shows one more team than the stack.
 */
static bool has_unseen_team(const struct thread *thread, int runtime, scope_list outer,
                            scope_list inner)
{
    size_t regions = 0;
    if (outer.count > MAX_SCOPES_SEARCHED || inner.count > MAX_SCOPES_SEARCHED)
        return false;
    EACH (scope, outer)
        regions += scope->kind == SCOPE_REGION && captured_scope(scope)->runtime == runtime;
    EACH (scope, inner)
        if (scope->kind != SCOPE_TASK)
            return false;
    EACH (view, captured_thread(thread)->views)
        if (view->runtime == runtime && view->members.count) {
            bool has_initial = outermost_in(view)->region->level == 0;
            return thread_num_of(view->members.items[0]) == 0 &&
                   view->members.count - has_initial == regions + 1;
        }
    return false;
}

/* A region whose code has not been called yet, or has returned. The thread can still run tasks. */
static struct scope *region_without_frames(struct capture *capture, const struct scope *outer,
                                           scope_list scopes, scope_list inner)
{
    struct thread *thread = outer->thread;
    const struct runtime_call *call = &captured_scope(outer)->call;
    /* A stack that ends inside the runtime has been cut short. */
    if (!call->routine || call->caller == thread->frames.count ||
        (inner.count && inner.items[0]->kind != SCOPE_TASK))
        return NULL;
    int runtime = entered_runtime(outer);
    /* Only memory tells an idle worker from one at the end of a region. */
    bool is_member =
        is_workers_base(outer) && works_for(thread, runtime) && !is_unread(capture, runtime);
    bool has_forked =
        call_kind_of(outer) == CALL_FORK ||
        (call_kind_of(outer) == CALL_OTHER && has_unseen_team(thread, runtime, scopes, inner));
    if (!has_forked && !is_member)
        return NULL;
    struct scope *scope = new_scope(capture, thread, SCOPE_REGION, outer->first);
    scope->first = outer->first;
    scope->edge = inner.count ? AT_END : AT_START_OR_END;
    captured_scope(scope)->runtime = runtime;
    captured_scope(scope)->entry = call_argument(capture, call);
    return scope;
}

/* The new scope takes the frames of `scope` up to `index`, and its call into the runtime. */
static struct scope *split_off(struct capture *capture, struct scope *scope, size_t index,
                               const struct open_construct *open, const struct instruction *opener)
{
    enum scope_kind kind = open->kind == CALL_SERIAL_REGION ? SCOPE_REGION : SCOPE_TASK;
    struct scope *inner = new_scope(capture, scope->thread, kind, index + 1);
    struct captured_scope *captured = captured_scope(inner);
    inner->first = scope->first;
    captured->inline_site = open->site;
    captured->runtime = runtime_of(place_at(capture, callee_of(&capture->code, opener).address));
    captured->call = captured_scope(scope)->call;
    captured_scope(scope)->call = (struct runtime_call){0};
    scope->first = index + 1;
    return inner;
}

/* Clang runs an if(0) construct itself, between two calls. Returns the innermost scope. */
static struct scope *split_inline_constructs(struct capture *capture, struct scope *scope,
                                             scope_list *scopes)
{
    const struct frame *frames = scope->thread->frames.items;
    for (size_t index = scope->end, first = scope->first; index-- > first;) {
        const struct flow_state *state = frame_flow(capture, &frames[index]);
        const struct scope *outer = scope;
        for (size_t i = 0; state && i < state->depth; i++) {
            const struct open_construct *open = &state->open[i];
            const struct instruction *opener = call_before(&capture->code, open->site);
            if (open->kind < CALL_SERIAL_REGION || !opener)
                continue;
            scope = split_off(capture, scope, index, open, opener);
            PUSH(ARENA(capture), *scopes, scope);
        }
        /* Unless it was inlined, the innermost has a function of its own. */
        uint64_t function =
            scope != outer && index > first ? outlined_function(frames[index - 1].place) : 0;
        if (function) {
            captured_scope(scope)->entry = function;
            scope->end = scopes->items[scopes->count - 2]->first = index;
        }
    }
    return scope;
}

/* Reading the program's code is worth it only where memory shows that it may matter. */
static bool may_have_inline_constructs(const struct thread *thread)
{
    EACH (view, captured_thread(thread)->views)
        EACH (member, view->members)
            if ((member->region->level > 0 && member->region->size == 1) || member->tasks.count)
                return true;
    return false;
}

void find_scopes(struct capture *capture, struct thread *thread)
{
    scope_list boundaries = find_boundaries(capture, thread), scopes = {0};
    bool reads_code = may_have_inline_constructs(thread);
    EACH (scope, boundaries) {
        scope_list inner = {boundaries.items + scope_at + 1, boundaries.count - scope_at - 1};
        scope->first = inner.count ? inner.items[0]->end : 0;
        find_runtime_call(capture, scope);
        if (scope->kind == SCOPE_BASE)
            hide_start_up(scope);
        PUSH(ARENA(capture), scopes, scope);
        struct scope *outer = reads_code ? split_inline_constructs(capture, scope, &scopes) : scope;
        if (inner.count)
            interpret(capture, inner, outer);
        struct scope *region = region_without_frames(capture, outer, scopes, inner);
        if (region)
            PUSH(ARENA(capture), scopes, region);
    }
    for (size_t i = scopes.count; i-- > 0;) {
        scopes.items[i]->index = thread->scopes.count;
        PUSH(ARENA(capture), thread->scopes, scopes.items[i]);
    }
}
