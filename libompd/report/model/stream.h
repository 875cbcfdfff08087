/* Takes saved reports from a stream, one at a time. Launchers put their own text between reports,
 * and mix the labelled output of several nodes. Damage costs only the report that it is in. */
#ifndef MODEL_STREAM_H
#define MODEL_STREAM_H

#include "report/model/json.h"

struct report_stream {
    /* It may keep the snapshot's contents, by copying the structure and zeroing the original. */
    void (*take)(void *data, struct snapshot *snapshot);
    void *data;

    /* Of the current input. */
    struct arena arena;
    VECTOR(struct report_source *) sources;
    struct table sources_by_label;
    struct report_source *source; /* of the text that came last */
    char *line;                   /* what has not been parsed yet */
    size_t length;
    size_t report_count;
    char problem[256]; /* the first, or empty */
    bool inside_line, has_tags;
};

void stream_feed(struct report_stream *stream, const char *bytes, size_t size);
/* Ends one input, and returns what was wrong with it, or null. */
const char *stream_end(struct report_stream *stream, struct arena *arena);

#endif
