/* The public functions on many processes. */
#include "ompd-report.h"
#include "report/compare/groups.h"
#include "report/diagnose/diagnose.h"
#include "report/model/stream.h"
#include "report/render/render.h"

#include <stdlib.h>

struct ompdr_merge_t {
    struct job job;
    struct report_stream stream;
};

static void add_snapshot(void *job, struct snapshot *snapshot)
{
    diagnose(snapshot);
    job_add(job, snapshot);
}

ompdr_merge_t *ompdr_merge_open(void)
{
    ompdr_merge_t *merge = allocated(calloc(1, sizeof *merge));
    merge->stream = (struct report_stream){.take = add_snapshot, .data = &merge->job};
    return merge;
}

void ompdr_merge_close(ompdr_merge_t *merge)
{
    stream_end(&merge->stream, &merge->job.arena);
    job_clear(&merge->job);
    free(merge);
}

void ompdr_merge_feed(ompdr_merge_t *merge, const char *input_name, const char *bytes, size_t size)
{
    (void)input_name;
    stream_feed(&merge->stream, bytes, size);
}

void ompdr_merge_end_input(ompdr_merge_t *merge, const char *input_name, const char *problem)
{
    struct arena *arena = &merge->job.arena;
    const char *damage = stream_end(&merge->stream, arena);
    if (problem || damage)
        PUSH(arena, merge->job.problems,
             arena_text(arena,
                        arena_printf(arena, "%s: %s", input_name, problem ? problem : damage)));
}

size_t ompdr_merge_report_count(const ompdr_merge_t *merge)
{
    return merge->job.process_count;
}

bool ompdr_merge_is_complete(const ompdr_merge_t *merge)
{
    return merge->job.problems.count == 0 && merge->job.partial_count == 0;
}

char *ompdr_merge_render(ompdr_merge_t *merge, bool json)
{
    char *text;
    size_t size;
    FILE *file = allocated(open_memstream(&text, &size));
    job_sort(&merge->job);
    if (json)
        render_job_json(&merge->job, file);
    else
        render_job(&merge->job, file);
    fclose(file);
    return allocated(text);
}
