#include "report/model/stream.h"

#include <ctype.h>
#include <string.h>

enum { MAX_CHUNK = 1 << 20, MAX_PREFIX = 256 };

static void complain(struct report_stream *stream, const char *problem, const char *detail)
{
    if (!*stream->problem)
        snprintf(stream->problem, sizeof stream->problem, detail ? "%s (%s)" : "%s", problem,
                 detail);
}

static void take_report(struct report_stream *stream, json_object *report)
{
    struct snapshot snapshot = {0};
    const char *problem = snapshot_read(&snapshot, report);
    if (problem) {
        complain(stream, problem, NULL);
    } else {
        stream->report_count++;
        stream->take(stream->data, &snapshot);
    }
    snapshot_clear(&snapshot);
}

static void take_value(struct report_stream *stream, json_object *value)
{
    /* `jq --slurp` wraps reports in an array. */
    if (json_object_is_type(value, json_type_array))
        for (size_t i = 0; i < length_of(value); i++)
            take_report(stream, json_object_array_get_idx(value, i));
    else
        take_report(stream, value);
    json_object_put(value);
}

/* A report that was cut short would take in the one on the next line. */
static const char *find_next_report(const struct report_stream *stream, const char *line,
                                    size_t size)
{
    static const char opening[] = "{\"schema\"";
    if (!stream->inside_report || stream->inside_list || !stream->at_line_start)
        return NULL;
    return memmem(line, size < MAX_PREFIX ? size : MAX_PREFIX, opening, strlen(opening));
}

/* Parses at most one line, and returns how many bytes it has used. */
static size_t parse(struct report_stream *stream, const char *bytes, size_t size)
{
    const char *newline = memchr(bytes, '\n', size);
    size = newline ? (size_t)(newline + 1 - bytes) : size;
    const char *next = find_next_report(stream, bytes, size);
    stream->at_line_start = newline;
    if (next) {
        complain(stream, "a report in it is cut short", NULL);
        json_tokener_reset(stream->tokener);
        stream->inside_report = false;
        return (size_t)(next - bytes);
    }
    if (!stream->inside_report)
        stream->inside_list = *bytes == '[';
    json_object *value = json_tokener_parse_ex(stream->tokener, bytes, (int)size);
    enum json_tokener_error error = json_tokener_get_error(stream->tokener);
    stream->inside_report = error == json_tokener_continue;
    if (stream->inside_report)
        return size;
    /* json-c 0.13 has no function for this. */
    size_t used = (size_t)stream->tokener->char_offset;
    json_tokener_reset(stream->tokener);
    if (value) {
        take_value(stream, value);
        return used;
    }
    complain(stream, "it is not valid JSON", json_tokener_error_desc(error));
    stream->skipping_line = !newline;
    return size;
}

/* Open MPI's prefix, "[1,0]<stdout>:", is no list. */
static bool opens_value(const char *bytes, size_t size)
{
    return *bytes == '{' || (*bytes == '[' && (size == 1 || !isdigit((unsigned char)bytes[1])));
}

void stream_feed(struct report_stream *stream, const char *bytes, size_t size)
{
    if (!stream->tokener)
        stream->tokener = allocated(json_tokener_new());
    for (size_t used; size; bytes += used, size -= used) {
        used = 1;
        if (stream->skipping_line)
            stream->skipping_line = *bytes != '\n';
        else if (stream->inside_report || opens_value(bytes, size))
            used = parse(stream, bytes, size < MAX_CHUNK ? size : MAX_CHUNK);
    }
}

const char *stream_end(struct report_stream *stream, struct arena *arena)
{
    if (stream->inside_report)
        complain(stream, "it ends in the middle of a report", NULL);
    else if (!stream->report_count)
        complain(stream, "it holds no report", NULL);
    const char *problem = *stream->problem ? arena_text(arena, stream->problem) : NULL;
    if (stream->tokener)
        json_tokener_free(stream->tokener);
    *stream = (struct report_stream){.take = stream->take, .data = stream->data};
    return problem;
}
