/* Where each region and task is written. */
#include "report/capture/stack.h"

enum { MAX_LEXICAL_DEPTH = 32 };

/* The call by which the scope around this one has started it, or 0. */
static uint64_t directive_site(const struct scope *scope)
{
    if (!scope)
        return 0;
    if (captured_scope(scope)->inline_site)
        return captured_scope(scope)->inline_site - 1;
    const struct scope *outer = outer_scope(scope);
    const struct runtime_call *call = outer ? &captured_scope(outer)->call : NULL;
    bool is_known = call && call->instruction && call->routine->kind != CALL_OTHER;
    return is_known ? call->instruction->address : 0;
}

/* The scope whose caller holds the directive. A deferred task has none. */
static const struct scope *starting_scope(const struct task *task)
{
    if (task->kind != TASK_EXPLICIT)
        return task->region->members[0].implicit->scope;
    return task->undeferred ? task->scope : NULL;
}

static const char *origin_by_name(struct capture *capture, uint64_t entry)
{
    return entry ? outlined_from(ARENA(capture), place_at(capture, entry)->symbol,
                                 opening_line(capture, entry).file)
                 : NULL;
}

/* Older versions of Clang do not name an outlined function after its origin. The call that starts
 * the construct is in that, though, or in another outlined function of it. */
static const char *task_origin(struct capture *capture, const struct task *task)
{
    for (int depth = 0; task && depth < MAX_LEXICAL_DEPTH; depth++, task = task_generating(task)) {
        const char *name = origin_by_name(capture, task_entry(task)->address);
        uint64_t site = directive_site(starting_scope(task));
        if (name || !site)
            return name;
        const struct place *place = locate_place(capture, site);
        const struct location *own = own_location(place);
        const struct location *location = own ? own : place->locations.items;
        if (!location->is_outlined)
            return location->function;
        name = outlined_from(ARENA(capture), location->function, location->source.file);
        if (name)
            return name;
    }
    return NULL;
}

/* All runs of one construct share a description. */
static struct construct *construct_at(struct capture *capture, struct entry_point entry)
{
    void **slot = table_at(ARENA(capture), &capture->stop.constructs,
                           hash_word(entry.address, entry.certainty));
    if (*slot)
        return *slot;
    const struct place *place = place_at(capture, entry.address);
    struct construct *construct = NEW(ARENA(capture), struct construct, 1);
    *construct = (struct construct){.entry = entry.address,
                                    .certainty = entry.certainty,
                                    .symbol = place->symbol,
                                    .module = place->module,
                                    .written_in = origin_by_name(capture, entry.address),
                                    .directive = opening_line(capture, entry.address)};
    *slot = construct;
    return construct;
}

/* The program runs such a construct itself, so the call that opens it has the directive's line. */
static struct construct *construct_without_entry(struct capture *capture, const struct scope *scope)
{
    struct construct *construct = NEW(ARENA(capture), struct construct, 1);
    if (scope && captured_scope(scope)->inline_site)
        construct->directive =
            locate_place(capture, directive_site(scope))->locations.items->source;
    return construct;
}

const struct construct *describe_task(struct capture *capture, const struct task *task)
{
    struct entry_point entry = *task_entry(task);
    if (task->kind == TASK_INITIAL)
        return NULL;
    struct construct *construct = entry.certainty
                                      ? construct_at(capture, entry)
                                      : construct_without_entry(capture, starting_scope(task));
    if (!construct->written_in)
        construct->written_in = task_origin(capture, task);
    if (!construct->entry && !construct->written_in && !construct->directive.file)
        construct = NULL;
    if (task->kind == TASK_EXPLICIT)
        captured_task(task)->task.construct = construct;
    else
        task->region->construct = construct;
    return construct;
}

static void describe_scope(struct capture *capture, struct scope *scope)
{
    const struct task *task = scope->task;
    uint64_t entry = captured_scope(scope)->entry;
    if (task && task->kind != TASK_INITIAL) {
        describe_task(capture, task);
        describe_task(capture, task->region->members[0].implicit);
        if (task->generating)
            describe_task(capture, task->generating);
    } else if (entry) {
        scope->construct = construct_at(capture, (struct entry_point){entry, INFERRED});
    } else if (captured_scope(scope)->inline_site) {
        scope->construct = construct_without_entry(capture, scope);
    }
}

void describe_scopes(struct capture *capture, struct thread *thread)
{
    EACH (scope, thread->scopes)
        describe_scope(capture, scope);
}
