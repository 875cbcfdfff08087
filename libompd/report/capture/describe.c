/* Gives names and lines to what has been captured. */
#include "report/capture/loops.h"
#include "report/model/mpi.h"

#include <stdlib.h>
#include <string.h>

/* A program whose `main` calls a library that goes this deep is only a driver. */
enum { DRIVEN_LIBRARY_DEPTH = 3 };

enum frame_rank {
    HIDDEN,
    IN_SYSTEM,
    IN_SUPPORT,
    IN_LIBRARY,
    IN_NAMED_LIBRARY,
    IN_EXECUTABLE,
    HAS_OWN_LINE
};

static enum frame_rank rank_of(struct capture *capture, const struct frame *frame)
{
    const struct place *place = frame->place;
    if (frame->hidden)
        return HIDDEN;
    if (place->owner != PROGRAM_CODE)
        return place->owner == SYSTEM_CODE ? IN_SYSTEM : IN_SUPPORT;
    const struct location *location = own_location(locate_place(capture, place->address));
    if (!location)
        return IN_LIBRARY;
    if (location->source.file)
        return HAS_OWN_LINE;
    if (in_executable(place))
        return IN_EXECUTABLE;
    return place->symbol ? IN_NAMED_LIBRARY : IN_LIBRARY;
}

static bool is_driver(const struct scope *scope, size_t index, size_t library_frames)
{
    const struct frame *frames = scope->thread->frames.items;
    bool is_outermost = index + 1 == scope->end || frames[index + 1].hidden;
    return scope->kind == SCOPE_BASE && is_outermost && in_executable(frames[index].place) &&
           library_frames >= DRIVEN_LIBRARY_DEPTH;
}

/* The frame that users think of as where a scope is, or null. */
static const struct frame *scope_frame(struct capture *capture, const struct scope *scope)
{
    const struct frame *frames = scope->thread->frames.items, *best = NULL;
    enum frame_rank best_rank = HIDDEN;
    size_t library_frames = 0;
    size_t outside_mpi = first_frame_outside_mpi(scope->thread);
    /* MPI calls libraries that are not known as its own. A body that has jumped into MPI has no
     * frame. */
    size_t first = outside_mpi > scope->first ? outside_mpi - 1 : scope->first;
    for (size_t i = first; i < scope->end && best_rank < HAS_OWN_LINE; i++) {
        enum frame_rank rank = rank_of(capture, &frames[i]);
        if (rank > best_rank && !is_driver(scope, i, library_frames)) {
            best = &frames[i];
            best_rank = rank;
        }
        library_frames += rank >= IN_LIBRARY && !in_executable(frames[i].place);
    }
    return best;
}

static const char *physical_name(struct capture *capture, const struct place *place)
{
    place = locate_place(capture, place->address);
    const char *name = place->locations.items[place->locations.count - 1].function;
    return name ? name : address_name(ARENA(capture), place->module, place->address);
}

static const char *scope_origin(const struct scope *scope)
{
    const struct construct *construct = scope->task ? task_construct(scope->task) : NULL;
    if (!construct)
        construct = scope->construct;
    return construct ? construct->written_in : NULL;
}

struct whereabouts whereabouts_at(struct capture *capture, const struct scope *scope,
                                  uint64_t address)
{
    const struct place *place = locate_place(capture, address);
    const struct location *own = own_location(place);
    const struct location *location = own ? own : place->locations.items;
    struct whereabouts where = {.is_known = true, .source = location->source};
    if (!location->is_outlined)
        where.function = location->function ? location->function : physical_name(capture, place);
    else if (scope_origin(scope))
        where.function = scope_origin(scope);
    else
        where.function = outlined_from(ARENA(capture), location->function, location->source.file);
    return where;
}

/* A function that has jumped into the runtime, or to a mutex, has no frame left. */
static const struct instruction *last_jump(struct capture *capture, const struct scope *scope,
                                           const struct frame *frame)
{
    const struct captured_scope *captured = captured_scope(scope);
    const struct instruction *call = captured->call.instruction;
    if (call)
        return call->flow == FLOW_CALL ? NULL : call;
    if (!frame || frame->place->owner != SYSTEM_CODE || scope->thread->wait.kind != WAIT_MUTEX)
        return NULL;
    return find_tail_call(&capture->code, captured->entry, CALL_MUTEX);
}

static void describe_whereabouts(struct capture *capture, const struct scope *scope,
                                 struct whereabouts *where)
{
    const struct thread *thread = scope->thread;
    const struct frame *frames = thread->frames.items, *frame = scope_frame(capture, scope);
    const struct instruction *jump = last_jump(capture, scope, frame);
    if (jump) {
        *where = whereabouts_at(capture, scope, jump->address);
        where->at_call = true;
    } else if (frame && frame->place->owner == SYSTEM_CODE && scope->kind != SCOPE_BASE) {
        *where = (struct whereabouts){.is_known = true,
                                      .function = scope_origin(scope),
                                      .calls = physical_name(capture, frames[scope->end - 1].place),
                                      .at_call = true};
    } else if (frame) {
        *where = whereabouts_at(capture, scope, frame->place->address);
        where->at_call = !frame->interrupted;
        if (frame > frames + scope->first && !frame[-1].hidden && frame[-1].place->symbol)
            where->calls = physical_name(capture, frame[-1].place);
    }
}

struct whereabouts whereabouts_from(struct capture *capture, const struct thread *thread,
                                    size_t first)
{
    const struct scope *scope = thread->scopes.items[0];
    struct whereabouts where = {0};
    while (first >= scope->end && outer_scope(scope))
        scope = outer_scope(scope);
    struct captured_scope part = *captured_scope(scope);
    part.scope.first = first;
    describe_whereabouts(capture, &part.scope, &where);
    return where;
}

/* The line of the call that returns to `site`. */
static struct source_line site_line(struct capture *capture, uint64_t site)
{
    return site ? locate_place(capture, site - 1)->locations.items->source
                : (struct source_line){0};
}

/* GCC gives an implicit barrier no line. Each copy of it then has that of the code before it. */
static bool has_own_line(struct capture *capture, const struct runtime_call *call)
{
    if (strncmp(call->routine->name, "GOMP_", strlen("GOMP_")) != 0)
        return true;
    uint64_t address = call->instruction->address;
    return site_line(capture, address + 1).line != site_line(capture, address).line;
}

static void describe_wait(struct capture *capture, struct thread *thread)
{
    struct wait *wait = &thread->wait;
    const struct runtime_call *call = &captured_scope(thread->scopes.items[0])->call;
    if (wait->kind == WAIT_BARRIER && !wait->ends_region && call->instruction) {
        /* An explicit barrier in a macro also shares its line, and that line is right. */
        if (has_own_line(capture, call))
            wait->barrier = thread->where.source;
        else if (thread->where.source.file &&
                 has_gcc_worksharing(capture,
                                     place_at(capture, call->instruction->address)->function))
            thread->where.source = (struct source_line){0};
    }
    if (wait->kind >= WAIT_LOCK && wait->kind <= WAIT_FUTEX && wait->kind != WAIT_JOIN &&
        wait->kind != WAIT_GIL && wait->kind != WAIT_ORDERED) {
        bool is_inside = wait->kind == WAIT_CONDITION || wait->kind == WAIT_PTHREAD_BARRIER;
        wait->name = variable_name(capture, wait->kind, is_inside ? wait->identity : wait->object);
    }
    if (wait->kind == WAIT_SPIN)
        wait->name = variable_name(capture, wait->kind, wait->object);
    wait->taken_at = site_line(capture, captured_thread(thread)->owner_site);
}

static void locate_frames(struct capture *capture, const struct thread *thread)
{
    for (size_t i = 0; i < thread->frames.count; i++)
        if (!thread->frames.items[i].place->locations.count)
            locate_place(capture, thread->frames.items[i].place->address);
}

void describe_regions_of(struct capture *capture, struct thread *thread)
{
    bool needs_stacks = false;
    walk_thread(capture, thread);
    /* Stacks are slow to read in a debugger, so they are left alone while memory has the answer. */
    struct region *innermost = thread->member ? thread->member->region : NULL;
    for (struct region *region = innermost; region && region->level > 0; region = region->parent) {
        read_region_entry(capture, region);
        needs_stacks |= !captured_region(region)->entry.certainty;
    }
    if (needs_stacks)
        describe_ancestors(capture, thread, false);
    innermost = thread->member ? thread->member->region : NULL;
    for (const struct region *region = innermost; region; region = region->parent)
        describe_task(capture, region->members[0].implicit);
}

void describe_ancestors(struct capture *capture, struct thread *thread, bool with_lines)
{
    thread_list chain = {0};
    analyse_thread(capture, thread);
    /* Only the other stacks can tell who has forked the region of such a worker. */
    if (captured_thread(thread)->unread_starter != NOT_RUNTIME)
        describe_backtraces(capture);
    /* Damaged teams could lead round in a circle. */
    while (thread && chain.count <= capture->snapshot->regions.count) {
        PUSH(ARENA(capture), chain, thread);
        thread = analyse_forker(capture, thread);
    }
    EACH (ancestor, chain) {
        describe_scopes(capture, ancestor);
        if (with_lines)
            locate_frames(capture, ancestor);
    }
}

void describe_process(struct capture *capture)
{
    const struct snapshot *snapshot = capture->snapshot;
    capture_process(capture);
    if (capture->stop.is_described)
        return;
    capture->stop.is_described = true;
    EACH (task, snapshot->tasks)
        if (task->kind == TASK_EXPLICIT || task->thread_num == 0)
            describe_task(capture, task);
    EACH (thread, snapshot->threads) {
        describe_scopes(capture, thread);
        describe_whereabouts(capture, thread->scopes.items[0], &thread->where);
        describe_wait(capture, thread);
    }
    describe_crash(capture);
}

static int lowest_first(const void *first, const void *second)
{
    uint64_t one = (*(struct module *const *)first)->base;
    uint64_t other = (*(struct module *const *)second)->base;
    return (one > other) - (one < other);
}

/* The snapshot lists the modules that it refers to, and those of the runtimes. */
static void list_modules(struct capture *capture)
{
    struct snapshot *snapshot = capture->snapshot;
    EACH (runtime, capture->stop.runtimes)
        module_at(capture, runtime->low);
    snapshot->modules.count = 0;
    EACH (known, capture->known.modules)
        PUSH(&snapshot->arena, snapshot->modules, known);
    if (snapshot->modules.count)
        qsort(snapshot->modules.items, snapshot->modules.count, sizeof(struct module *),
              lowest_first);
    EACH (listed, snapshot->modules)
        listed->id = (int)listed_at;
}

void describe_backtraces(struct capture *capture)
{
    describe_process(capture);
    EACH (thread, capture->snapshot->threads)
        locate_frames(capture, thread);
    list_modules(capture);
}

void describe_holds(struct capture *capture)
{
    describe_process(capture);
    read_all_holds(capture);
    EACH (thread, capture->snapshot->threads)
        EACH (hold, thread->holds) {
            hold->name = variable_name(capture, hold->kind, hold->object);
            hold->taken_at = site_line(capture, captured_hold(hold)->site);
        }
}
