#include "report/phrases.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_RANGES = 12, MAX_CLAUSES = 8, MAX_LEXICAL_DEPTH = 32 };

#define TEXT(...) arena_printf(ARENA(report), __VA_ARGS__)

const char *certainty_name(enum certainty certainty)
{
    return certainty == EXACT ? "exact" : certainty == INFERRED ? "inferred" : NULL;
}

const char *certainty_mark(enum certainty certainty)
{
    return certainty == INFERRED ? "~" : "";
}

const char *status_name(enum status status)
{
    static const char *const names[] = {"running", "suspended", "queued",
                                        "blocked", "detached",  "completed"};
    return names[status];
}

const char *wait_kind_name(enum wait_kind kind)
{
    static const char *const names[] = {NULL,         "barrier", "taskwait",  "taskgroup",
                                        "dependence", "lock",    "nest_lock", "critical",
                                        "atomic",     "ordered", "mutex"};
    return names[kind];
}

const char *threads_text(ompdr_t *report, thread_list threads)
{
    number_list numbers = {0};
    EACH (thread, threads)
        PUSH(ARENA(report), numbers, thread->number);
    return TEXT("thread%s %s", plural(threads.count),
                format_ranges(ARENA(report), &numbers, MAX_RANGES));
}

/* The call by which the scope around this one has started it. */
static uint64_t directive_site(const struct scope *scope)
{
    const struct stack *stack = scope->thread->stack;
    const struct callout *callout = scope->index + 1 < stack->scopes.count
                                        ? &stack->scopes.items[scope->index + 1]->callout
                                        : NULL;
    if (scope->bracketed)
        return scope->site - 1;
    return callout && callout->call && callout->routine->kind != CALL_OTHER ? callout->call->address
                                                                            : 0;
}

static const ompdr_location_t *best_location(const struct place *place)
{
    const ompdr_location_t *own = own_location(place);
    return own ? own : place->locations;
}

static const char *source_function(ompdr_t *report, const struct place *place)
{
    const char *inlined = best_location(place)->inlined;
    return inlined ? inlined : place->symbol ? function_text(report, place) : NULL;
}

static const struct scope *starting_scope(const struct task *task)
{
    return task->kind != ompdx_task_explicit ? task->region->seats[0].implicit->scope
           : task->undeferred                ? task->scope
                                             : NULL;
}

const char *task_origin(ompdr_t *report, const struct task *task)
{
    for (int depth = 0; task && depth < MAX_LEXICAL_DEPTH; depth++, task = task_generating(task)) {
        struct entry_point entry = task_entry(task);
        const char *name =
            entry.certainty ? outlined_from(report, place_at(report, entry.address)->symbol) : NULL;
        const struct scope *scope = starting_scope(task);
        if (name || !scope || !directive_site(scope))
            return name;
        name = source_function(report, locate_place(report, directive_site(scope)));
        if (!is_outlined(name))
            return name;
    }
    return NULL;
}

static const char *construct_text(ompdr_t *report, const char *construct, const char *origin,
                                  struct entry_point entry, const struct scope *scope)
{
    const char *line =
        entry.certainty ? line_text(report, opening_line(report, entry.address)) : NULL;
    if (!entry.certainty && scope && scope->bracketed) {
        line = line_text(report, locate_place(report, directive_site(scope))->locations);
        entry.certainty = line ? INFERRED : UNKNOWN;
    }
    const char *text = origin ? TEXT("%s in %s()", construct, origin) : construct;
    if (line)
        return TEXT("%s at %s%s", text, line, certainty_mark(entry.certainty));
    return entry.certainty
               ? TEXT("%s (%s)%s", text, function_text(report, place_at(report, entry.address)),
                      certainty_mark(entry.certainty))
               : text;
}

const char *task_text(ompdr_t *report, const struct task *task)
{
    if (task->kind == ompdx_task_initial)
        return "initial task";
    return construct_text(report, task->kind == ompdx_task_explicit ? "task" : "parallel region",
                          task_origin(report, task), task_entry(task), starting_scope(task));
}

const char *scope_text(ompdr_t *report, const struct scope *scope)
{
    static const char *const constructs[] = {"initial task", "parallel region", "task",
                                             "teams region", "target region"};
    if (scope->task && scope->task->kind != ompdx_task_initial)
        return task_text(report, scope->task);
    const char *origin =
        scope->entry ? outlined_from(report, place_at(report, scope->entry)->symbol) : NULL;
    return construct_text(report, constructs[scope->kind], origin,
                          (struct entry_point){scope->entry, scope->entry ? INFERRED : UNKNOWN},
                          scope);
}

struct whereabouts thread_whereabouts(ompdr_t *report, const struct thread *thread)
{
    const struct scope *scope = thread->stack->scopes.items[0];
    const struct callout *callout = &scope->callout;
    const struct frame *frame = scope_frame(report, scope);
    /* A function that has jumped into the runtime has no frame left. */
    bool jumped = callout->call && callout->call->flow != FLOW_CALL;
    if (!frame && !jumped)
        return (struct whereabouts){0};
    if (!jumped && frame->place->in_system && scope->task && scope->kind != SCOPE_BASE) {
        static const ompdr_location_t nowhere;
        const char *origin = task_origin(report, scope->task);
        return (struct whereabouts){
            origin ? origin : "", &nowhere,
            function_text(report, scope->thread->stack->frames[scope->end - 1].place), true};
    }
    const struct place *place =
        locate_place(report, jumped ? callout->call->address : frame->place->address);
    struct whereabouts found = {source_function(report, place), best_location(place), NULL,
                                jumped || !frame->interrupted};
    if (is_outlined(found.function)) {
        const char *origin = scope->task ? task_origin(report, scope->task) : NULL;
        found.function = origin ? origin : outlined_from(report, found.function);
    }
    if (!found.function)
        found.function = is_outlined(place->symbol) ? "" : function_text(report, place);
    if (!jumped && frame > thread->stack->frames + scope->first && !frame[-1].hidden &&
        frame[-1].place->symbol)
        found.calls = function_text(report, frame[-1].place);
    return found;
}

const char *edge_name(const struct scope *absent)
{
    const struct thread *thread = absent->thread;
    return absent->index > 0 || thread->wait.kind == WAIT_BARRIER || thread->state == STATE_BARRIER
               ? "end"
               : "start or end";
}

const char *where_text(ompdr_t *report, const struct thread *thread)
{
    const struct scope *scope = thread->stack->scopes.items[0];
    struct whereabouts where = thread_whereabouts(report, thread);
    if (!where.function)
        return scope->absent ? TEXT(" at the %s of the region", edge_name(scope)) : "";
    const char *line = line_text(report, where.location);
    const char *function =
        *where.function ? TEXT(" in %s%s", where.function, strstr(where.function, "0x") ? "" : "()")
                        : "";
    return TEXT("%s%s%s", function, line ? " at " : "", line ? line : "");
}

const char *site_text(ompdr_t *report, uint64_t site)
{
    const char *line = site ? line_text(report, locate_place(report, site - 1)->locations) : NULL;
    return line ? TEXT(" at %s", line) : "";
}

const char *lock_name(ompdr_t *report, enum wait_kind kind, uint64_t object)
{
    static const char prefix[] = "gomp_critical_user_";
    uint64_t start;
    const char *symbol =
        object && object != UNKNOWN_OBJECT
            ? arena_text(ARENA(report), report->host.symbol(report->host.data, object, &start))
            : NULL;
    if (!symbol)
        return NULL;
    const char *name = kind == WAIT_CRITICAL ? strstr(symbol, prefix) : NULL;
    if (name)
        return TEXT("%.*s", (int)strcspn(name + strlen(prefix), "."), name + strlen(prefix));
    return start == object ? demangle(report, symbol)
                           : TEXT("%s+%" PRIu64, demangle(report, symbol), object - start);
}

const char *lock_text(ompdr_t *report, enum wait_kind kind, uint64_t object)
{
    const char *noun = kind == WAIT_NEST_LOCK ? "nest lock"
                       : kind == WAIT_MUTEX   ? "pthread mutex"
                                              : wait_kind_name(kind);
    const char *name = lock_name(report, kind, object);
    if (name && *name)
        return TEXT(kind == WAIT_CRITICAL ? "%s (%s)" : "%s %s", noun, name);
    return name || !object || object == UNKNOWN_OBJECT ? noun : TEXT("%s 0x%" PRIx64, noun, object);
}

const char *state_text(ompdr_t *report, const struct thread *thread)
{
    const struct wait *wait = &thread->wait;
    if (is_lock_wait(wait->kind))
        return TEXT("waits for %s%s", lock_text(report, wait->kind, wait->object),
                    certainty_mark(wait->kind == WAIT_MUTEX ? INFERRED : thread->state_certainty));
    if (thread->state)
        return TEXT("%s%s", state_name(thread->state), certainty_mark(thread->state_certainty));
    return thread->view || thread->unreadable ? "state unknown" : "not OpenMP";
}

static const char *holder_text(ompdr_t *report, const struct thread *thread)
{
    const struct wait *wait = &thread->wait;
    if (wait->abandoned)
        return ", whose owner has exited";
    if (!wait->owner)
        return "";
    const char *site = site_text(report, wait->owner_site),
               *holder = wait->owner == thread ? "it" : TEXT("thread %d", wait->owner->number);
    return TEXT(", which %s %s%s%s", holder, *site ? "took" : "holds", site,
                wait->owner->state == STATE_IDLE ? " and never released" : "");
}

const char *activity_text(ompdr_t *report, const struct thread *thread)
{
    const struct wait *wait = &thread->wait;
    const char *where = where_text(report, thread),
               *calls = thread_whereabouts(report, thread).calls;
    if (is_lock_wait(wait->kind))
        return TEXT("waiting for %s%s%s", lock_text(report, wait->kind, wait->object), where,
                    holder_text(report, thread));
    if (wait->kind == WAIT_BARRIER)
        return TEXT("waiting at the barrier%s", where);
    if (wait->kind)
        return TEXT("waiting in a %s%s",
                    wait->kind == WAIT_TASKGROUP    ? "taskgroup"
                    : wait->kind == WAIT_DEPENDENCE ? "dependence"
                                                    : "taskwait",
                    where);
    return TEXT("%s%s%s%s", thread->state == STATE_IDLE ? "idle" : "running", where,
                calls ? ", inside " : "", calls ? calls : "");
}

group_list group_threads(ompdr_t *report, thread_list threads,
                         const char *(*describe)(ompdr_t *, const struct thread *))
{
    group_list groups = {0};
    struct table by_text = {0};
    EACH (thread, threads) {
        const char *text = describe(report, thread);
        struct thread_group **group =
            (struct thread_group **)table_at(ARENA(report), &by_text, hash_text(0, text));
        if (!*group) {
            *group = NEW(ARENA(report), struct thread_group, 1);
            (*group)->text = text;
            PUSH(ARENA(report), groups, *group);
        }
        PUSH(ARENA(report), (*group)->threads, thread);
    }
    return groups;
}

const char *activities_text(ompdr_t *report, thread_list threads)
{
    group_list groups = group_threads(report, threads, activity_text);
    const char *text = "";
    for (size_t i = 0; i < groups.count && i < MAX_CLAUSES; i++) {
        const struct thread_group *group = groups.items[i];
        text = TEXT("%s%s%s %s %s", text, i ? "; " : "", threads_text(report, group->threads),
                    group->threads.count == 1 ? "is" : "are", group->text);
    }
    return groups.count > MAX_CLAUSES
               ? TEXT("%s; and so on for %zu more", text, groups.count - MAX_CLAUSES)
               : text;
}
