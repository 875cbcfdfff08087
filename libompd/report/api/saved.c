/* The public functions on saved reports. */
#include "report/api/report.h"
#include "report/model/stream.h"

#include <stdlib.h>
#include <string.h>

struct ompdr_reader_t {
    struct report_stream stream;
    ompdr_report_visitor_t visit;
    void *data;
};

static void visit_snapshot(void *data, struct snapshot *snapshot)
{
    const ompdr_reader_t *reader = data;
    ompdr_t report = {.snapshot = *snapshot};
    reader->visit(reader->data, &report);
    /* Rendering has allocated in the copy's arena. */
    *snapshot = report.snapshot;
}

ompdr_reader_t *ompdr_reader_open(ompdr_report_visitor_t visit, void *data)
{
    ompdr_reader_t *reader = allocated(malloc(sizeof *reader));
    *reader = (ompdr_reader_t){{.take = visit_snapshot, .data = reader}, visit, data};
    return reader;
}

void ompdr_reader_feed(ompdr_reader_t *reader, const char *bytes, size_t size)
{
    stream_feed(&reader->stream, bytes, size);
}

char *ompdr_reader_close(ompdr_reader_t *reader)
{
    struct arena scratch = {0};
    const char *problem = stream_end(&reader->stream, &scratch);
    char *kept = problem ? allocated(strdup(problem)) : NULL;
    arena_clear(&scratch);
    free(reader);
    return kept;
}
