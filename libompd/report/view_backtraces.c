/* Backtraces as text, with repeats folded and threads that look alike merged. */
#include "report/views.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PERIOD = 32, MIN_REPEATS = 3, MAX_LINES = 14, KEPT_AT_END = 4, MAX_GROUPS = 4 };

struct line {
    const char *text;
    uint64_t look;
    bool is_frame;
};

typedef VECTOR(struct line *) line_list;

static struct line *new_line(ompdr_t *report, const char *text, bool is_frame)
{
    struct line *line = NEW(ARENA(report), struct line, 1);
    *line = (struct line){text, hash_text(0, text), is_frame};
    return line;
}

static line_list describe_frame(ompdr_t *report, const struct frame *frame, const char *label,
                                bool raw)
{
    const struct place *place = locate_place(report, frame->place->address);
    struct arena *arena = ARENA(report);
    line_list lines = {0};
    for (size_t i = 0; i < place->location_count; i++) {
        const ompdr_location_t *location = &place->locations[i];
        const char *name = location->inlined ? location->inlined : function_text(report, place),
                   *line = line_text(report, location), *text;
        bool is_body = label && (!location->inlined || is_outlined(name));
        if (is_body)
            text = line ? arena_printf(arena, "%s, now at %s", label, line) : label;
        else if (line || (place->symbol && place->module && !place->in_executable))
            text = arena_printf(arena, "%s %s %s", name, line ? "at" : "from",
                                line ? line : place->module);
        else
            text = name;
        PUSH(arena, lines,
             new_line(report,
                      raw ? arena_printf(arena, "0x%016" PRIx64 " %s", frame->pc, text) : text,
                      true));
        if (is_body)
            break;
    }
    return lines;
}

/* Deep stacks and wide teams have few distinct frames. */
static void add_frame(ompdr_t *report, line_list *lines, const struct frame *frame,
                      const char *label, bool raw)
{
    uint64_t key = hash_text(hash_word(frame->place->address, raw), label);
    line_list *known = table_get(&report->now.frame_lines, key);
    if (!known) {
        known = NEW(ARENA(report), line_list, 1);
        *known = describe_frame(report, frame, label, raw);
        *table_at(ARENA(report), &report->now.frame_lines, key) = known;
    }
    EACH (line, *known)
        PUSH(ARENA(report), *lines, line);
}

static line_list trace_lines(const struct output *output, const struct thread *thread)
{
    ompdr_t *report = output->report;
    const ompdr_logical_frame_t *frames;
    line_list lines = {0};
    for (size_t i = 0; output->options.raw && i < thread->stack->count; i++)
        add_frame(report, &lines, &thread->stack->frames[i], NULL, true);
    for (size_t i = 0, count = output->options.raw
                                   ? 0
                                   : ompdr_logical_frames(report, thread->lwp, true, &frames);
         i < count; i++)
        if (frames[i].lwp)
            add_frame(report, &lines,
                      &thread_by_lwp(report, frames[i].lwp)->stack->frames[frames[i].frame],
                      frames[i].label, false);
        else
            PUSH(ARENA(report), lines, new_line(report, frames[i].label, false));
    return lines;
}

/* The shortest stretch from `first` that comes several times in a row; 0 if there is none. */
static size_t find_period(line_list lines, size_t first, size_t *repeats)
{
    for (size_t period = 1; period <= MAX_PERIOD; period++) {
        size_t same = 0;
        while (first + period + same < lines.count &&
               lines.items[first + same]->look == lines.items[first + period + same]->look)
            same++;
        *repeats = same / period;
        if (*repeats >= MIN_REPEATS)
            return period;
    }
    return 0;
}

static void say_lines(const struct output *output, line_list lines, bool shorten)
{
    struct arena *arena = ARENA(output->report);
    VECTOR(const char *) rows = {0};
    for (size_t at = 0, number = 0; at < lines.count;) {
        size_t repeats, period = find_period(lines, at, &repeats), before = number;
        for (size_t end = at + (period ? period : 1); at < end; at++) {
            const struct line *line = lines.items[at];
            PUSH(arena, rows,
                 line->is_frame ? arena_printf(arena, "#%-3zu %s", number++, line->text)
                                : arena_printf(arena, "     [%s]", line->text));
        }
        if (period) {
            PUSH(arena, rows,
                 arena_printf(arena, "     ... the last %s repeat%s %zu more times",
                              period == 1 ? "line" : arena_printf(arena, "%zu lines", period),
                              period == 1 ? "s" : "", repeats));
            at += repeats * period;
            number += repeats * (number - before);
        }
    }
    for (size_t i = 0; i < rows.count; i++) {
        if (shorten && rows.count > MAX_LINES + 1 && i == MAX_LINES - KEPT_AT_END) {
            SAY(output, "       ... %zu more lines\n", rows.count - MAX_LINES);
            i = rows.count - KEPT_AT_END;
        }
        SAY(output, "  %s\n", rows.items[i]);
    }
}

void view_backtrace(const struct output *output, const struct thread *thread)
{
    analyse_thread(output->report, thread_by_lwp(output->report, thread->lwp));
    line_list lines = trace_lines(output, thread);
    if (lines.count)
        say_lines(output, lines, false);
    else
        SAY(output, "Thread %d has no frame outside the runtime.\n", thread->number);
}

struct trace_group {
    thread_list threads;
    line_list lines;
    const char *state;
    bool is_cause; /* of a finding */
};

static int causes_first(const void *first, const void *second)
{
    const struct trace_group *one = *(struct trace_group *const *)first,
                             *other = *(struct trace_group *const *)second;
    return one->is_cause != other->is_cause
               ? other->is_cause - one->is_cause
               : (int)one->threads.items[0]->index - (int)other->threads.items[0]->index;
}

void view_backtraces(const struct output *output)
{
    ompdr_t *report = output->report;
    struct arena *arena = ARENA(report);
    VECTOR(struct trace_group *) groups = {0};
    struct table by_look = {0};
    bool *is_cause = NEW(arena, bool, report->now.threads.count);
    EACH (finding, report->now.findings)
        EACH (thread, finding->threads)
            is_cause[thread->index] = true;
    EACH (thread, report->now.threads) {
        line_list lines = trace_lines(output, thread);
        const char *state = state_text(report, thread);
        uint64_t look = hash_text(output->options.all ? thread->index : 0, state);
        EACH (line, lines)
            look = hash_word(look, line->look);
        struct trace_group **group = (struct trace_group **)table_at(arena, &by_look, look);
        if (!*group) {
            PUSH(arena, groups, *group = NEW(arena, struct trace_group, 1));
            **group = (struct trace_group){.lines = lines, .state = state};
        }
        PUSH(arena, (*group)->threads, thread);
        (*group)->is_cause |= is_cause[thread->index];
    }
    if (groups.count)
        qsort(groups.items, groups.count, sizeof(struct trace_group *), causes_first);
    bool shorten = !output->options.all && !output->options.raw;
    thread_list unsaid = {0};
    EACH (group, groups) {
        const struct thread *first = group->threads.items[0];
        if (shorten && group_at >= MAX_GROUPS && group->lines.count) {
            EACH (thread, group->threads)
                PUSH(arena, unsaid, thread);
            continue;
        }
        SAY(output, "%s%s: %s\n", threads_text(report, group->threads),
            group->threads.count == 1 ? arena_printf(arena, " (LWP %d)", first->lwp) : "",
            group->state);
        say_lines(output, group->lines, shorten);
    }
    if (unsaid.count)
        SAY(output, "%s: not shown; --all shows every thread\n", threads_text(report, unsaid));
}
