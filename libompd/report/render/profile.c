/* Where the time goes: folded stacks for flame graphs, and a table for each region. */
#include "report/render/phrases.h"

#include <stdlib.h>

enum { MAX_REGIONS = 8, MAX_ROWS = 16 };

/* A semicolon would end the frame. */
static void write_frame(FILE *file, const char *name)
{
    if (ftell(file) > 0)
        fputc(';', file);
    for (; *name; name++)
        fputc(*name == ';' ? ',' : *name, file);
}

/* Outermost first. All the addresses in a function that has no name count as its start. */
static void write_place(struct output *output, FILE *file, const struct place *place,
                        const char *label)
{
    for (size_t i = place->locations.count; i-- > 0;) {
        const struct location *location = &place->locations.items[i];
        uint64_t start = place->function ? place->function : place->address;
        if (label && i + 1 == place->locations.count)
            write_frame(file, label);
        else if (!location->function)
            write_frame(file, address_name(ARENA_OF(output), place->module, start));
        else if (!label || !location->is_outlined)
            write_frame(file, function_text(output, location->function));
    }
}

const char *folded_stack(struct output *output, const struct thread *thread)
{
    char *text;
    size_t size;
    if (thread->state == STATE_IDLE)
        return NULL;
    FILE *file = allocated(open_memstream(&text, &size));
    logical_trace trace = trace_logically(output, thread, true);
    for (size_t i = trace.count; i-- > 0;) {
        const struct logical_frame *frame = &trace.items[i];
        if (frame->thread)
            write_place(output, file, frame->thread->frames.items[frame->frame].place,
                        frame->label);
        else if (frame->construct)
            write_frame(file, frame->construct);
    }
    /* The runtime's frames are hidden, so this stands for them. */
    if (thread->state > STATE_WORKING)
        write_frame(file, TEXT(output, "[%s]",
                               thread->wait.ends_region ? "barrier" : state_names[thread->state]));
    fclose(file);
    const char *kept = size ? TEXT(output, "%s", text) : NULL;
    free(text);
    return kept;
}

static const char *stack_or_nothing(struct output *output, const struct thread *thread)
{
    const char *frames = folded_stack(output, thread);
    return frames ? frames : "";
}

void render_folded(struct output *output)
{
    const struct snapshot *snapshot = output->snapshot;
    EACH (stack, snapshot->observation.stacks)
        SAY(output, "%s %zu\n", stack->frames, stack->count);
    if (snapshot->observation.stacks.count)
        return;
    group_list groups = group_by_phrase(output, snapshot->threads, stack_or_nothing);
    EACH (group, groups) {
        const char *frames = folded_stack(output, group->items[0]);
        if (frames)
            SAY(output, "%s %zu\n", frames, group->count);
    }
}

static double percent(size_t part, size_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

static void say_row(struct output *output, const char *name, const struct member_profile *counts)
{
    size_t looks = counts->working + counts->at_barriers + counts->at_locks;
    SAY(output, "  %-10s %5.0f%% %8.0f%% %5.0f%% %5.0f%%\n", name, percent(counts->working, looks),
        percent(counts->at_barriers, looks), percent(counts->at_locks, looks),
        percent(counts->late, looks));
}

struct numbered_member {
    size_t number;
    const struct member_profile *counts;
};

static int latest_first(const void *first, const void *second)
{
    const struct numbered_member *one = first, *other = second;
    if (one->counts->late != other->counts->late)
        return one->counts->late > other->counts->late ? -1 : 1;
    return one->number < other->number ? -1 : 1;
}

static void say_region(struct output *output, const struct region_profile *region)
{
    size_t count = region->members.count,
           shown = output->all || count < MAX_ROWS ? count : MAX_ROWS;
    struct numbered_member *members = NEW(ARENA_OF(output), struct numbered_member, count);
    struct member_profile all = {0};
    EACH (counts, region->members) {
        members[counts_at] = (struct numbered_member){counts_at, counts};
        all.working += counts->working;
        all.at_barriers += counts->at_barriers;
        all.at_locks += counts->at_locks;
        all.late += counts->late;
    }
    if (shown < count)
        qsort(members, count, sizeof *members, latest_first);
    SAY(output, "%s: seen %zu times in %zu looks\n",
        construct_text(output, "parallel region", region->construct), region->looks,
        output->snapshot->observation.looks);
    SAY(output, "  %-10s %6s %9s %6s %6s\n", "Thread num", "Work", "Barriers", "Locks", "Late");
    for (size_t i = 0; i < shown; i++)
        say_row(output, TEXT(output, "%zu", members[i].number), members[i].counts);
    say_row(output, "all", &all);
}

static int most_seen_first(const void *first, const void *second)
{
    const struct region_profile *one = *(struct region_profile *const *)first;
    const struct region_profile *other = *(struct region_profile *const *)second;
    if (one->looks != other->looks)
        return one->looks > other->looks ? -1 : 1;
    return entry_of(one->construct) < entry_of(other->construct) ? -1 : 1;
}

void render_profile(struct output *output)
{
    const struct observation *observation = &output->snapshot->observation;
    if (observation->regions.count)
        qsort(observation->regions.items, observation->regions.count,
              sizeof(struct region_profile *), most_seen_first);
    EACH (region, observation->regions) {
        if (region_at == MAX_REGIONS && !output->all) {
            SAY(output, "... and %zu more regions\n", observation->regions.count - MAX_REGIONS);
            return;
        }
        say_region(output, region);
    }
}
