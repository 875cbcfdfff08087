/* Takes reports from a stream one at a time, and keeps only a summary of each. */
#include "report/merge.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CHUNK = 1 << 20, MAX_PREFIX = 256 };

ompdr_merge_t *ompdr_merge_open(void)
{
    ompdr_merge_t *merge = allocated(calloc(1, sizeof *merge));
    merge->tokener = allocated(json_tokener_new());
    return merge;
}

void ompdr_merge_close(ompdr_merge_t *merge)
{
    json_tokener_free(merge->tokener);
    arena_clear(&merge->arena);
    free(merge);
}

size_t ompdr_merge_report_count(const ompdr_merge_t *merge)
{
    return merge->report_count;
}

bool ompdr_merge_is_complete(const ompdr_merge_t *merge)
{
    return merge->problems.count == 0 && merge->partial_count == 0;
}

static void complain(ompdr_merge_t *merge, const char *input_name, const char *problem)
{
    struct arena *arena = &merge->arena;
    if (!merge->complained)
        PUSH(arena, merge->problems,
             arena_text(arena, arena_printf(arena, "%s: %s", input_name, problem)));
    merge->complained = true;
}

static void keep_report(ompdr_merge_t *merge, struct arena *scratch, json_object *report)
{
    struct arena *arena = &merge->arena;
    struct summary summary = summarize(scratch, report);
    uint64_t look = hash_text(0, summary.findings);
    EACH (line, summary.threads)
        look = hash_text(look, line);
    struct process_group **group =
        (struct process_group **)table_at(arena, &merge->by_summary, look);
    if (!*group) {
        *group = NEW(arena, struct process_group, 1);
        **group = (struct process_group){.summary = summarize(arena, report),
                                         .order = merge->groups.count};
        PUSH(arena, merge->groups, *group);
    }
    struct member *member = NEW(arena, struct member, 1);
    *member = identify(arena, report);
    PUSH(arena, (*group)->members, member);
    merge->report_count++;
    merge->partial_count += is_partial(report);
}

static void take_value(ompdr_merge_t *merge, const char *input_name, json_object *value)
{
    struct arena scratch = {0};
    /* `jq --slurp` wraps reports in an array. */
    bool is_list = json_object_is_type(value, json_type_array);
    for (size_t i = 0; i < (is_list ? json_object_array_length(value) : 1); i++) {
        json_object *report = is_list ? json_object_array_get_idx(value, i) : value;
        const char *problem = check_report(&scratch, report);
        if (problem)
            complain(merge, input_name, problem);
        else
            keep_report(merge, &scratch, report);
        arena_clear(&scratch);
    }
    json_object_put(value);
}

void ompdr_merge_end_input(ompdr_merge_t *merge, const char *input_name, const char *problem)
{
    if (problem)
        complain(merge, input_name, problem);
    else if (merge->inside_report)
        complain(merge, input_name, "it ends in the middle of a report");
    else if (merge->report_count == merge->reports_before)
        complain(merge, input_name, "it holds no report");
    json_tokener_reset(merge->tokener);
    merge->inside_report = merge->skipping_line = merge->complained = false;
    merge->reports_before = merge->report_count;
}

/* Returns how many bytes it has used. */
static size_t parse(ompdr_merge_t *merge, const char *input_name, const char *bytes, size_t size)
{
    /* A line at a time, so that damage costs no more than the report it is in. */
    const char *newline = memchr(bytes, '\n', size);
    size = newline ? (size_t)(newline + 1 - bytes) : size;
    /* A report that was cut short would take in the one on the next line. */
    static const char opening[] = "{\"schema\"";
    const char *next =
        merge->inside_report && !merge->inside_list && merge->at_line_start
            ? memmem(bytes, size < MAX_PREFIX ? size : MAX_PREFIX, opening, strlen(opening))
            : NULL;
    merge->at_line_start = newline;
    if (next) {
        complain(merge, input_name, "a report in it is cut short");
        json_tokener_reset(merge->tokener);
        merge->inside_report = false;
        return (size_t)(next - bytes);
    }
    merge->inside_list = merge->inside_report ? merge->inside_list : *bytes == '[';
    json_object *value = json_tokener_parse_ex(merge->tokener, bytes, (int)size);
    enum json_tokener_error error = json_tokener_get_error(merge->tokener);
    merge->inside_report = error == json_tokener_continue;
    if (merge->inside_report)
        return size;
    size_t used = json_tokener_get_parse_end(merge->tokener);
    json_tokener_reset(merge->tokener);
    if (value) {
        take_value(merge, input_name, value);
        return used;
    }
    complain(
        merge, input_name,
        arena_printf(&merge->arena, "it is not valid JSON (%s)", json_tokener_error_desc(error)));
    merge->skipping_line = !newline;
    return size;
}

void ompdr_merge_feed(ompdr_merge_t *merge, const char *input_name, const char *bytes, size_t size)
{

    for (size_t used; size; bytes += used, size -= used) {
        used = 1;
        /* Between reports, launchers put their own prefixes, and editors a byte order mark. */
        if (merge->skipping_line)
            merge->skipping_line = *bytes != '\n';
        else if (merge->inside_report || *bytes == '{' ||
                 (*bytes == '[' && (size == 1 || !isdigit((unsigned char)bytes[1]))))
            used = parse(merge, input_name, bytes, size < MAX_CHUNK ? size : MAX_CHUNK);
    }
}
