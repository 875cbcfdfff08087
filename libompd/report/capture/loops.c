/* Each thread's worksharing loop. The code says whether a frame is in one, the source or the debug
 * information which variables are its indices, and the runtime how much of it is left. */
#include "report/capture/loops.h"

#include "report/source/source.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A loop is looked for in this many of a region's outermost frames. */
enum { MAX_FRAMES_SEARCHED = 16 };

/* A frame that may be in a loop. */
struct search {
    struct capture *capture;
    struct thread *thread;
    size_t index;
    const struct frame *frame;
    const struct place *place;
    const struct loop_code *code;
};

/* Null if the file cannot be read or trusted. */
static const struct source *source_of(struct capture *capture, const struct place *place,
                                      const char *file)
{
    static struct source unreadable;
    struct known_code *known = &capture->known;
    if (!file || !place->module)
        return NULL;
    uint64_t key = hash_text(place->module->base, file);
    const struct source *source = table_get(&known->sources, key);
    if (!source) {
        source = source_read(&known->arena, file, place->module->path);
        *table_at(&known->arena, &known->sources, key) = source ? (void *)source : &unreadable;
    }
    return source == &unreadable ? NULL : source;
}

/* Clang gives its private copy of an index no line. GCC gives it that of the original, and puts it
 * in a block, unless the whole function is made from the loop's directive. A variable that the
 * loop's body declares may have the same name. */
static ompdr_local_t *find_index(const struct search *search, local_list locals, int call,
                                 const struct source_loop *loop, const char *name)
{
    ompdr_local_t *innermost = NULL;
    int opening = opening_line(search->capture, search->place->function).line;
    bool is_combined = call == 0 && opening >= loop->directive && opening <= loop->header;
    EACH (local, locals) {
        bool is_copy = local->line == 0;
        if (search->code->is_from_gcc)
            is_copy = (is_combined || local->block > 0) && local->line <= loop->header;
        if (is_copy && local->call == call && !local->is_argument && strcmp(local->name, name) == 0)
            innermost = local;
    }
    return innermost;
}

/* A compiler may describe an index by a register that only has its first value. */
static bool stands_still(const struct search *search, const ompdr_local_t *index)
{
    uint32_t changing = search->code->changing;
    return index->registers && changing && !(index->registers & changing);
}

/* A constant is the index's first value. Clang's formulas may be a step behind, or lack a factor.
 */
static bool is_described_well(const struct search *search, const ompdr_local_t *index)
{
    if (index->place == ompdr_place_constant || stands_still(search, index))
        return false;
    return index->place == ompdr_place_stored || search->code->is_from_gcc;
}

/* Some of the indices would pass for all, so it takes either all or none. */
static void set_iteration(const struct search *search, local_list indices)
{
    value_list values = {0};
    EACH (index, indices) {
        if (!index)
            return;
        index->is_known &= is_described_well(search, index);
        /* An outer index of a collapsed loop is advanced only now and then. */
        if (search->code->is_from_gcc && indices.count == 1)
            recover_advanced_index(search->capture, search->thread, search->index, index);
        struct named_value *value = value_of(search->capture, index);
        if (!value)
            return;
        PUSH(ARENA(search->capture), values, value);
    }
    search->thread->iteration = values;
}

/* Optimized code is more to be trusted than its debug information. */
static bool set_derived_iteration(const struct search *search, const struct source_loop *loop,
                                  local_list indices)
{
    if (indices.count != 1)
        return false;
    /* The debug information may lack the index altogether. One that starts at a number is one. */
    ompdr_local_t assumed = {.name = loop->indices.items[0],
                             .kind = loop->knows_first ? ompdr_scalar_signed : ompdr_not_scalar,
                             .size = sizeof(int64_t)};
    ompdr_local_t *index = indices.items[0] ? indices.items[0] : &assumed;
    bool is_unoptimized = index->is_known && index->address && !index->moves;
    if (is_unoptimized ||
        !derive_index(search->capture, search->thread, search->index, loop, index))
        return false;
    PUSH(ARENA(search->capture), search->thread->iteration, value_of(search->capture, index));
    return true;
}

static void read_awaited(const struct search *search, const struct source *source, int line)
{
    struct arena *arena = ARENA(search->capture);
    struct thread *thread = search->thread;
    const struct routine *routine = captured_scope(thread->scopes.items[0])->call.routine;
    if (!routine || routine->kind != CALL_DOACROSS)
        return;
    EACH (own, thread->iteration)
        EACH (sink, source->sinks) {
            if (sink->line != line || strcmp(sink->name, own->name) != 0)
                continue;
            struct named_value *awaited = NEW(arena, struct named_value, 1);
            uint64_t value = strtoull(own->value, NULL, 10) + (uint64_t)sink->offset;
            *awaited =
                (struct named_value){own->name, arena_printf(arena, "%" PRId64, (int64_t)value)};
            PUSH(arena, thread->loop.awaited, awaited);
        }
}

/* A thread that is stopped in a loop's own lines may be between two iterations. */
static bool is_in_body(const struct search *search, int header, int line)
{
    return line > header || !search->frame->interrupted;
}

static bool read_by_source(const struct search *search, const struct source *source,
                           size_t location)
{
    struct source_line now = search->place->locations.items[location].source;
    const struct source_loop *loop = source_loop_at(source, now.line);
    int call = (int)(search->place->locations.count - 1 - location);
    if (!loop || now.line < loop->header)
        return false;
    /* The preprocessor can make a loop seem to go on into later functions. */
    if (call == 0 && opening_line(search->capture, search->place->function).line > loop->header)
        return false;
    struct thread *thread = search->thread;
    local_list locals = frame_locals(search->capture, thread, search->index), indices = {0};
    for (size_t i = 0; i < loop->indices.count; i++)
        PUSH(ARENA(search->capture), indices,
             find_index(search, locals, call, loop, loop->indices.items[i]));
    thread->loop =
        (struct loop){.directive = {now.file, loop->directive},
                      .schedule = loop->schedule,
                      .chunk = loop->chunk,
                      .has_one_chunk_each = loop->schedule == STATIC_SCHEDULE && !loop->has_chunk};
    if (!set_derived_iteration(search, loop, indices) && is_in_body(search, loop->header, now.line))
        set_iteration(search, indices);
    read_awaited(search, source, now.line);
    return true;
}

/* `.omp.lb` marks the block of a worksharing loop. An index is known by its first copy, or by being
 * the only private variable. */
static local_list clang_indices(const struct search *search, local_list locals)
{
    const ompdr_local_t *mark = NULL;
    EACH (local, locals)
        if (strcmp(local->name, ".omp.lb") == 0)
            mark = local;
    if (!mark)
        return (local_list){0};
    local_list copies = private_copies(search->capture, locals, mark);
    return copies.count == 1 ? copies : first_copies(search->capture, locals, mark);
}

/* The outermost block of a combined construct is its loop. The index is declared before the body,
 * as are variables of some clauses, so it is known only if it is alone. */
static local_list gcc_indices(const struct search *search, local_list locals, int directive)
{
    local_list indices = {0};
    EACH (local, locals)
        if (local->call == 0 && local->block == 1 && local->line <= directive + 1)
            PUSH(ARENA(search->capture), indices, local);
    return indices.count == 1 ? indices : (local_list){0};
}

static bool read_without_source(const struct search *search)
{
    static const char *const gcc_outlined[] = {"*._omp_fn.*", NULL};
    struct capture *capture = search->capture;
    const struct loop_code *code = search->code;
    const struct place *call = locate_place(capture, code->sharing_call);
    int line = call->locations.items->source.line;
    /* Only the compiler's own code is on the line of a region's directive. */
    bool is_combined = code->is_from_gcc && matches_any(search->place->symbol, gcc_outlined) &&
                       line && line == opening_line(capture, search->place->function).line;
    if (code->is_from_gcc ? !is_combined : !code->takes_chunks && !code->ends_static_loop)
        return false;
    local_list locals = frame_locals(capture, search->thread, search->index);
    local_list indices =
        is_combined ? gcc_indices(search, locals, line) : clang_indices(search, locals);
    if (is_in_body(search, line + 1, search->place->locations.items->source.line))
        set_iteration(search, indices);
    return search->thread->iteration.count;
}

static bool read_indices(const struct search *search)
{
    for (size_t i = search->place->locations.count; i-- > 0;) {
        const char *file = search->place->locations.items[i].source.file;
        const struct source *source = source_of(search->capture, search->place, file);
        if (source && read_by_source(search, source, i))
            return true;
    }
    return read_without_source(search);
}

static void ask_runtime(struct capture *capture, struct thread *thread)
{
    static const enum schedule schedules[] = {[ompdx_schedule_static] = STATIC_SCHEDULE,
                                              [ompdx_schedule_dynamic] = DYNAMIC_SCHEDULE,
                                              [ompdx_schedule_guided] = GUIDED_SCHEDULE};
    struct loop *loop = &thread->loop;
    ompdx_loop_info_t info;
    if (!has_extension(capture) || !view_of(thread) ||
        capture->library.ompdx_get_loop(view_of(thread)->handle, true, &info) != ompd_rc_ok)
        return;
    loop->iterations = info.iterations;
    loop->knows_unassigned = info.knows_unassigned;
    loop->unassigned = info.unassigned;
    /* libomp runs a short guided loop as a dynamic one, so the directive's own word goes first. */
    if (!loop->schedule)
        loop->schedule = schedules[info.schedule];
    if (!loop->chunk)
        loop->chunk = info.chunk;
}

static bool read_frame_loop(struct capture *capture, const struct scope *scope, size_t index)
{
    struct thread *thread = scope->thread;
    const struct frame *frame = &thread->frames.items[index];
    if (frame->hidden || frame->inferred || frame->place->owner != PROGRAM_CODE)
        return false;
    const struct loop_code *code = loop_code_at(capture, frame);
    if (!code->sharing_call)
        return false;
    struct search search = {
        capture, thread, index, frame, locate_place(capture, frame->place->address), code};
    if (!read_indices(&search) && !code->takes_chunks)
        return false;
    thread->loop.is_known = true;
    if (code->takes_chunks && scope->index == 0)
        ask_runtime(capture, thread);
    else if (code->ends_static_loop)
        thread->loop.schedule = STATIC_SCHEDULE;
    return true;
}

/* A barrier, or the call that fetches a chunk, has a line of the loop but is in no iteration. */
static bool may_be_in_iteration(const struct scope *scope)
{
    const struct routine *routine = captured_scope(scope)->call.routine;
    if (!routine)
        return true;
    bool fetches_chunk = routine->kind == CALL_ORDERED && routine->role == ROLE_SOMETIMES;
    return routine->kind != CALL_OTHER && routine->kind != CALL_BARRIER && !fetches_chunk;
}

static void read_loop(struct capture *capture, const struct thread *thread)
{
    EACH (scope, thread->scopes) {
        if (scope->kind != SCOPE_REGION || !may_be_in_iteration(scope))
            return;
        for (size_t i = scope->end; i > scope->first && scope->end - i < MAX_FRAMES_SEARCHED; i--)
            if (read_frame_loop(capture, scope, i - 1))
                return;
    }
}

void read_loops(struct capture *capture)
{
    EACH (thread, capture->snapshot->threads)
        read_loop(capture, thread);
}
