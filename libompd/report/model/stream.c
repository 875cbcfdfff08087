#include "report/model/stream.h"

#include "report/model/labels.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { LINE_CAPACITY = 1 << 16, MAX_PREFIX = 256 };

/* The output of one node, which a launcher may have mixed with that of others. */
struct report_source {
    json_tokener *tokener; /* or null */
    bool inside_report, inside_list, at_line_start, skipping_line;
};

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
static const char *find_next_report(const struct report_source *source, const char *line,
                                    size_t size)
{
    static const char opening[] = "{\"schema\"";
    if (!source->inside_report || source->inside_list || !source->at_line_start)
        return NULL;
    return memmem(line, size < MAX_PREFIX ? size : MAX_PREFIX, opening, strlen(opening));
}

/* Parses at most one line, and returns how many bytes it has used. */
static size_t parse(struct report_stream *stream, struct report_source *source, const char *bytes,
                    size_t size)
{
    const char *next = find_next_report(source, bytes, size);
    source->at_line_start = false;
    if (next) {
        complain(stream, "a report in it is cut short", NULL);
        json_tokener_reset(source->tokener);
        source->inside_report = false;
        return (size_t)(next - bytes);
    }
    if (!source->inside_report)
        source->inside_list = *bytes == '[';
    if (!source->tokener)
        source->tokener = allocated(json_tokener_new());
    json_object *value = json_tokener_parse_ex(source->tokener, bytes, (int)size);
    enum json_tokener_error error = json_tokener_get_error(source->tokener);
    source->inside_report = error == json_tokener_continue;
    if (source->inside_report)
        return size;
    /* json-c 0.13 has no function for this. */
    size_t used = (size_t)source->tokener->char_offset;
    json_tokener_reset(source->tokener);
    if (value) {
        take_value(stream, value);
        return used;
    }
    complain(stream, "it is not valid JSON", json_tokener_error_desc(error));
    source->skipping_line = true;
    return size;
}

/* A launcher's message that starts "[node1:4711]" is no list. */
static bool opens_value(const char *bytes, size_t size)
{
    return *bytes == '{' || (*bytes == '[' && (size == 1 || !isalnum((unsigned char)bytes[1])));
}

static void feed_source(struct report_stream *stream, struct report_source *source,
                        const char *bytes, size_t size)
{
    for (size_t used; size && !source->skipping_line; bytes += used, size -= used) {
        used = 1;
        if (source->inside_report || opens_value(bytes, size))
            used = parse(stream, source, bytes, size);
    }
}

static void choose_source(struct report_stream *stream, const char *label, size_t length)
{
    uint64_t key = 0;
    for (size_t i = 0; i < length; i++)
        key = hash_word(key, (unsigned char)label[i]);
    struct report_source **source =
        (struct report_source **)table_at(&stream->arena, &stream->sources_by_label, key);
    if (!*source) {
        *source = NEW(&stream->arena, struct report_source, 1);
        PUSH(&stream->arena, stream->sources, *source);
    }
    stream->source = *source;
}

/* mpirun forwards output in pieces as it comes, so its tags also turn up within lines. Returns how
 * much has been used, which is all but a possible start of a tag. */
static size_t feed_pieces(struct report_stream *stream, const char *text, size_t size,
                          bool is_whole)
{
    const char *rest = text, *end = text + size;
    for (size_t length; stream->has_tags;) {
        const char *tag = find_launcher_tag(rest, (size_t)(end - rest), &length);
        if (!tag)
            break;
        feed_source(stream, stream->source, rest, (size_t)(tag - rest));
        choose_source(stream, tag, length);
        rest = tag + length;
    }
    if (!is_whole && end - rest > MAX_LABEL)
        end -= MAX_LABEL;
    else if (!is_whole)
        end = rest;
    feed_source(stream, stream->source, rest, (size_t)(end - rest));
    return (size_t)(end - text);
}

/* Takes the text that has gathered: a line without its newline, or the next part of a long one. */
static void feed_line(struct report_stream *stream, bool is_whole)
{
    size_t label = 0, tag_length;
    if (!stream->inside_line) {
        stream->has_tags |=
            find_launcher_tag(stream->line, stream->length, &tag_length) == stream->line;
        label = line_label_length(stream->line, stream->length);
        choose_source(stream, stream->line, label);
    }
    size_t used =
        label + feed_pieces(stream, stream->line + label, stream->length - label, is_whole);
    stream->length -= used;
    memmove(stream->line, stream->line + used, stream->length);
    stream->inside_line = !is_whole;
    /* srun breaks a long line anywhere, even within a string, so the newline is not passed on. */
    if (is_whole) {
        stream->source->skipping_line = false;
        stream->source->at_line_start = true;
    }
}

void stream_feed(struct report_stream *stream, const char *bytes, size_t size)
{
    if (!stream->line)
        stream->line = allocated(malloc(LINE_CAPACITY));
    for (size_t used; size; bytes += used, size -= used) {
        size_t room = LINE_CAPACITY - stream->length;
        used = size < room ? size : room;
        const char *newline = memchr(bytes, '\n', used);
        size_t length = newline ? (size_t)(newline - bytes) : used;
        memcpy(stream->line + stream->length, bytes, length);
        stream->length += length;
        used = length + (newline != NULL);
        if (newline || stream->length == LINE_CAPACITY)
            feed_line(stream, newline);
    }
}

const char *stream_end(struct report_stream *stream, struct arena *arena)
{
    if (stream->length)
        feed_line(stream, true);
    EACH (source, stream->sources) {
        if (source->inside_report)
            complain(stream, "it ends in the middle of a report", NULL);
        if (source->tokener)
            json_tokener_free(source->tokener);
    }
    if (!stream->report_count)
        complain(stream, "it holds no report", NULL);
    const char *problem = *stream->problem ? arena_text(arena, stream->problem) : NULL;
    free(stream->line);
    arena_clear(&stream->arena);
    *stream = (struct report_stream){.take = stream->take, .data = stream->data};
    return problem;
}
