/* The logical call path of each thread, in a form that can be compared between processes. */
#include "report/model/mpi.h"
#include "report/render/jobs.h"

#include <string.h>

/* A deeper path keeps this many steps at each end. */
enum { KEPT_STEPS = 48 };

struct tracing {
    struct output *output;
    struct call_path *path;
};

static void add_step(struct tracing *tracing, uint64_t key, const char *name, const char *site)
{
    PUSH(ARENA_OF(tracing->output), tracing->path->steps, (struct path_step){key, name, site});
}

static void add_named_step(struct tracing *tracing, const char *name)
{
    add_step(tracing, hash_text(0, name), name, "");
}

static uint64_t code_key(const struct module *module, uint64_t address)
{
    if (!module)
        return 0;
    uint64_t file = hash_text(0, module->build_id ? module->build_id : module->name);
    return hash_word(file, address ? offset_in(module, address) : 0);
}

static const char *site_text(struct output *output, const struct place *place,
                             const struct location *location)
{
    if (location->source.file)
        return at_line_text(output, location->source);
    if (!place->module || output->snapshot->is_from_first_release)
        return "";
    return TEXT(output, " (%s)", address_name(ARENA_OF(output), place->module, place->address));
}

/* Without `site_counts`, all the places in a function are one step, whatever was inlined there. */
static void add_frame(struct tracing *tracing, const struct logical_frame *logical,
                      bool site_counts)
{
    struct output *output = tracing->output;
    const struct place *place = logical->thread->frames.items[logical->frame].place;
    uint64_t key = code_key(place->module, site_counts ? place->address : place->function);
    for (size_t i = place->locations.count; i-- > 0;) {
        const struct location *location = &place->locations.items[i];
        bool is_physical = i + 1 == place->locations.count;
        if (!is_physical && (!site_counts || (logical->label && location->is_outlined)))
            continue;
        const char *name = is_physical && logical->label
                               ? logical->label
                               : function_text(output, location->function);
        const char *site = site_counts ? site_text(output, place, location) : "";
        if (!name) {
            uint64_t address = site_counts || !place->function ? place->address : place->function;
            name = address_name(ARENA_OF(output), place->module, address);
            site = site_counts ? at_line_text(output, location->source) : "";
        }
        if (is_physical && logical->label && site_counts && location->source.file)
            site = TEXT(output, ", now%s", site);
        /* A report of 0.1.0 has no offsets, so its words must do. */
        if (output->snapshot->is_from_first_release)
            key = hash_text(hash_text(0, name), site);
        add_step(tracing, hash_word(key, i * site_counts), name, site);
    }
}

/* MPI's progress engine, and the library routine that a running thread happens to be in, change
 * from one instant to the next. */
static size_t first_lasting_frame(const struct thread *thread)
{
    size_t first = first_frame_outside_mpi(thread);
    while (is_running(thread) && first + 1 < thread->frames.count &&
           thread->frames.items[first].place->owner != PROGRAM_CODE)
        first++;
    return first;
}

static void add_frames(struct tracing *tracing, const struct thread *thread)
{
    logical_trace trace = trace_logically(tracing->output, thread, true);
    size_t first = first_lasting_frame(thread);
    for (size_t i = trace.count; i-- > 0;) {
        const struct logical_frame *logical = &trace.items[i];
        bool is_own = logical->thread == thread;
        if (is_own && logical->frame < first)
            continue;
        bool is_passing =
            logical->frame == first && is_own && (is_running(thread) || thread->progress == MOVING);
        if (logical->thread)
            add_frame(tracing, logical, !is_passing);
        else if (logical->construct)
            add_named_step(tracing, logical->construct);
    }
}

/* The key of the step that stands for the middle still tells paths apart. */
static void shorten(struct output *output, struct call_path *path)
{
    struct path_step *steps = path->steps.items;
    if (path->steps.count <= 2 * KEPT_STEPS + 1)
        return;
    size_t tail = path->steps.count - KEPT_STEPS;
    uint64_t key = 0;
    for (size_t i = KEPT_STEPS; i < tail; i++)
        key = hash_word(key, steps[i].key);
    steps[KEPT_STEPS] =
        (struct path_step){key, TEXT(output, "[%zu more frames]", tail - KEPT_STEPS), ""};
    memmove(steps + KEPT_STEPS + 1, steps + tail, KEPT_STEPS * sizeof *steps);
    path->steps.count = 2 * KEPT_STEPS + 1;
}

static struct call_path *trace_path(struct output *output, const struct thread *thread)
{
    struct tracing tracing = {output, NEW(ARENA_OF(output), struct call_path, 1)};
    tracing.path->thread = thread;
    if (thread->state == STATE_IDLE)
        return tracing.path;
    add_frames(&tracing, thread);
    /* The frames of MPI and of the runtime are left out, so a last step stands for them. */
    if (thread->wait.kind == WAIT_MPI)
        add_named_step(&tracing, thread->wait.name ? thread->wait.name : "[MPI]");
    else if (thread->state > STATE_WORKING)
        add_named_step(&tracing, TEXT(output, "[%s]", state_names[thread->state]));
    shorten(output, tracing.path);
    return tracing.path;
}

path_list trace_paths(struct snapshot *snapshot)
{
    struct output output = {.snapshot = snapshot};
    path_list paths = {0};
    EACH (thread, snapshot->threads)
        if (shows_programs_state(snapshot, thread))
            PUSH(&snapshot->arena, paths, trace_path(&output, thread));
    return paths;
}
