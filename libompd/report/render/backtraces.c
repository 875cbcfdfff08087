/* Backtraces as text, with repeats folded and threads that look alike merged. */
#include "report/model/mpi.h"
#include "report/render/phrases.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MAX_PERIOD = 32, MIN_REPEATS = 3, MAX_LINES = 14, KEPT_AT_END = 4 };
enum { MAX_GROUPS = 4, MAX_SLEEPERS = 8 };

struct line {
    const char *text;
    uint64_t hash;
    bool is_frame;
};

typedef VECTOR(struct line *) line_list;

static struct line *new_line(struct output *output, const char *text, bool is_frame)
{
    struct line *line = NEW(ARENA_OF(output), struct line, 1);
    *line = (struct line){text, hash_text(0, text), is_frame};
    return line;
}

static const char *location_text(struct output *output, const struct place *place,
                                 const struct location *location)
{
    const struct module *module = place->module;
    const char *name = function_text(output, location->function);
    if (!name)
        return TEXT(output, "%s%s", address_name(ARENA_OF(output), module, place->address),
                    at_line_text(output, location->source));
    if (!location->source.file && module && module->name && !module->is_executable)
        return TEXT(output, "%s from %s", name, module->name);
    return TEXT(output, "%s%s", name, at_line_text(output, location->source));
}

static line_list describe_frame(struct output *output, const struct frame *frame, const char *label)
{
    const struct place *place = frame->place;
    line_list lines = {0};
    for (size_t i = 0; i < place->locations.count; i++) {
        const struct location *location = &place->locations.items[i];
        bool is_body = label && (i + 1 == place->locations.count || location->is_outlined);
        const char *text = is_body ? label : location_text(output, place, location);
        if (is_body && location->source.file)
            text = TEXT(output, "%s, now%s", label, at_line_text(output, location->source));
        if (output->raw)
            text = TEXT(output, "0x%016" PRIx64 " %s", frame->pc, text);
        if (frame->inferred)
            text = TEXT(output, "%s~", text);
        if (frame->variables && frame->variables[i].count)
            text = TEXT(output, "%s\n         %s", text, values_text(output, frame->variables[i]));
        PUSH(ARENA_OF(output), lines, new_line(output, text, true));
        if (is_body)
            break;
    }
    return lines;
}

static void add_frame(struct output *output, line_list *lines, const struct frame *frame,
                      const char *label)
{
    uint64_t key = hash_text(hash_word(frame->place->address, frame->inferred), label);
    key = hash_word(key, (uintptr_t)frame->variables);
    line_list *known = table_get(&output->frame_lines, key);
    if (!known) {
        known = NEW(ARENA_OF(output), line_list, 1);
        *known = describe_frame(output, frame, label);
        *table_at(ARENA_OF(output), &output->frame_lines, key) = known;
    }
    EACH (line, *known)
        PUSH(ARENA_OF(output), *lines, line);
}

static void add_label(struct output *output, line_list *lines, const char *label)
{
    PUSH(ARENA_OF(output), *lines, new_line(output, label, false));
}

static line_list physical_lines(struct output *output, const struct thread *thread)
{
    line_list lines = {0};
    for (size_t i = 0; i < thread->frames.count; i++) {
        if (thread->frames.items[i].follows_gap)
            add_label(output, &lines, "frames may be missing here");
        add_frame(output, &lines, &thread->frames.items[i], NULL);
    }
    if (thread->stack_is_cut)
        add_label(output, &lines, "frames are missing here");
    return lines;
}

static const struct frame *frame_of(const struct logical_frame *logical)
{
    return logical->thread ? &logical->thread->frames.items[logical->frame] : NULL;
}

static size_t count_interpreter_frames(logical_trace trace, size_t first)
{
    size_t end = first;
    while (end < trace.count && frame_of(&trace.items[end]) &&
           frame_of(&trace.items[end])->place->owner == INTERPRETER_CODE)
        end++;
    return end - first;
}

/* The frames that an MPI call has below it matter only where they have crashed. */
static bool is_mpi_detail(const struct output *output, const struct logical_frame *logical)
{
    const struct thread *thread = logical->thread;
    if (output->all || !thread || thread == output->snapshot->signal.thread)
        return false;
    return logical->frame + 1 < first_frame_outside_mpi(thread);
}

static line_list trace_lines(struct output *output, const struct thread *thread)
{
    if (output->raw)
        return physical_lines(output, thread);
    logical_trace trace = trace_logically(output, thread, true);
    line_list lines = {0};
    for (size_t i = 0; i < trace.count; i++) {
        const struct logical_frame *logical = &trace.items[i];
        if (is_mpi_detail(output, logical))
            continue;
        size_t folded = output->all ? 0 : count_interpreter_frames(trace, i);
        if (folded > 1) {
            add_label(output, &lines, TEXT(output, "%zu frames of the Python interpreter", folded));
            i += folded - 1;
        } else if (frame_of(logical)) {
            add_frame(output, &lines, frame_of(logical), logical->label);
        } else {
            add_label(output, &lines, logical->label);
        }
    }
    return lines;
}

/* The shortest stretch from `first` that comes several times in a row; 0 if there is none. */
static size_t find_period(line_list lines, size_t first, size_t *repeats)
{
    for (size_t period = 1; period <= MAX_PERIOD; period++) {
        size_t same = 0;
        while (first + period + same < lines.count &&
               lines.items[first + same]->hash == lines.items[first + period + same]->hash)
            same++;
        *repeats = same / period;
        if (*repeats >= MIN_REPEATS)
            return period;
    }
    return 0;
}

static const char *repeat_text(struct output *output, size_t period, size_t repeats)
{
    if (period == 1)
        return TEXT(output, "     ... the last line repeats %zu more times", repeats);
    return TEXT(output, "     ... the last %zu lines repeat %zu more times", period, repeats);
}

static text_list number_and_fold(struct output *output, line_list lines)
{
    text_list rows = {0};
    for (size_t at = 0, number = 0; at < lines.count;) {
        size_t repeats, period = find_period(lines, at, &repeats), before = number;
        for (size_t end = at + (period ? period : 1); at < end; at++) {
            const struct line *line = lines.items[at];
            PUSH(ARENA_OF(output), rows,
                 line->is_frame ? TEXT(output, "#%-3zu %s", number++, line->text)
                                : TEXT(output, "     [%s]", line->text));
        }
        if (period) {
            PUSH(ARENA_OF(output), rows, repeat_text(output, period, repeats));
            at += repeats * period;
            number += repeats * (number - before);
        }
    }
    return rows;
}

static void say_lines(struct output *output, line_list lines, bool shorten)
{
    text_list rows = number_and_fold(output, lines);
    for (size_t i = 0; i < rows.count; i++) {
        if (shorten && rows.count > MAX_LINES + 1 && i == MAX_LINES - KEPT_AT_END) {
            SAY(output, "       ... %zu more lines\n", rows.count - MAX_LINES);
            i = rows.count - KEPT_AT_END;
        }
        SAY(output, "  %s\n", rows.items[i]);
    }
}

bool say_backtrace(struct output *output, const struct thread *thread)
{
    line_list lines = trace_lines(output, thread);
    say_lines(output, lines, false);
    return lines.count;
}

struct trace_group {
    thread_list threads;
    line_list lines;
    const char *state;
    bool is_cause; /* of a finding */
};

typedef VECTOR(struct trace_group *) trace_group_list;

static int causes_first(const void *first, const void *second)
{
    const struct trace_group *one = *(struct trace_group *const *)first;
    const struct trace_group *other = *(struct trace_group *const *)second;
    if (one->is_cause != other->is_cause)
        return one->is_cause ? -1 : 1;
    return (int)one->threads.items[0]->index - (int)other->threads.items[0]->index;
}

static trace_group_list group_traces(struct output *output)
{
    struct arena *arena = ARENA_OF(output);
    trace_group_list groups = {0};
    struct table by_hash = {0};
    const bool *is_cause = mark_causes(output->snapshot);
    EACH (thread, output->snapshot->threads) {
        line_list lines = trace_lines(output, thread);
        const char *state = state_text(output, thread);
        uint64_t hash = hash_text(output->all ? thread->index : 0, state);
        EACH (line, lines)
            hash = hash_word(hash, line->hash);
        struct trace_group **group = (struct trace_group **)table_at(arena, &by_hash, hash);
        if (!*group) {
            *group = NEW(arena, struct trace_group, 1);
            **group = (struct trace_group){.lines = lines, .state = state};
            PUSH(arena, groups, *group);
        }
        PUSH(arena, (*group)->threads, thread);
        (*group)->is_cause |= is_cause[thread->index];
    }
    if (groups.count)
        qsort(groups.items, groups.count, sizeof(struct trace_group *), causes_first);
    return groups;
}

/* Libraries keep threads that sleep all day, and their stacks would bury the program's. */
static bool only_sleeps(const struct output *output, const struct trace_group *group)
{
    const struct thread *first = group->threads.items[0];
    return !group->is_cause && first->is_openmp == NO && first->is_asleep &&
           !is_lock_wait(first->wait.kind) && first->lwp != output->snapshot->process.pid;
}

static void say_group_heading(struct output *output, const struct trace_group *group,
                              const char *end)
{
    SAY(output, "%s", threads_text(output, group->threads));
    if (group->threads.count == 1)
        SAY(output, " (LWP %d)", group->threads.items[0]->lwp);
    SAY(output, ": %s%s\n", group->state, end);
}

void render_backtraces(struct output *output)
{
    trace_group_list groups = group_traces(output);
    bool shorten = !output->all && !output->raw;
    size_t traces = 0, sleepers = 0;
    thread_list unsaid = {0};
    EACH (group, groups) {
        bool is_sleeper = shorten && only_sleeps(output, group);
        if (is_sleeper && sleepers++ < MAX_SLEEPERS) {
            say_group_heading(output, group, where_text(output, group->threads.items[0]));
        } else if (!is_sleeper && (!shorten || !group->lines.count || traces++ < MAX_GROUPS)) {
            say_group_heading(output, group, "");
            say_lines(output, group->lines, shorten);
        } else {
            EACH (thread, group->threads)
                PUSH(ARENA_OF(output), unsaid, thread);
        }
    }
    if (unsaid.count)
        SAY(output, "%s: not shown; --all shows every thread\n", threads_text(output, unsaid));
}
