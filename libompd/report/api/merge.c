/* The public functions on many processes. */
#include "report/api/report.h"
#include "report/compare/groups.h"
#include "report/diagnose/diagnose.h"
#include "report/model/stream.h"
#include "report/render/jobs.h"

#include <stdlib.h>

struct ompdr_merge_t {
    struct census census;
    struct report_stream stream;
};

static void add_snapshot(void *census, struct snapshot *snapshot)
{
    diagnose(snapshot);
    census_add(census, snapshot, trace_paths(snapshot));
}

ompdr_merge_t *ompdr_merge_open(void)
{
    ompdr_merge_t *merge = allocated(calloc(1, sizeof *merge));
    merge->stream = (struct report_stream){.take = add_snapshot, .data = &merge->census};
    return merge;
}

void ompdr_merge_close(ompdr_merge_t *merge)
{
    stream_end(&merge->stream, &merge->census.arena);
    census_clear(&merge->census);
    free(merge);
}

void ompdr_merge_feed(ompdr_merge_t *merge, const char *input_name, const char *bytes, size_t size)
{
    (void)input_name;
    stream_feed(&merge->stream, bytes, size);
}

void ompdr_merge_end_input(ompdr_merge_t *merge, const char *input_name, const char *problem)
{
    struct arena *arena = &merge->census.arena;
    const char *damage = stream_end(&merge->stream, arena);
    if (problem || damage)
        PUSH(arena, merge->census.problems,
             arena_text(arena,
                        arena_printf(arena, "%s: %s", input_name, problem ? problem : damage)));
}

size_t ompdr_merge_report_count(const ompdr_merge_t *merge)
{
    return merge->census.process_count;
}

bool ompdr_merge_is_complete(const ompdr_merge_t *merge)
{
    return merge->census.problems.count == 0 && merge->census.partial_count == 0;
}

bool ompdr_merge_is_fatal(ompdr_merge_t *merge)
{
    census_conclude(&merge->census);
    EACH (job, merge->census.jobs)
        if (job->finding && !job->finding->may_pass && !job->finding->rests_on_one_look)
            return true;
    EACH (group, merge->census.groups)
        EACH (finding, group->example.findings)
            if (is_fatal(finding))
                return true;
    return false;
}

struct example_views {
    const ompdr_view_t *views;
    size_t count;
    const ompdr_options_t *options;
};

static void say_example(struct job_output *output, struct snapshot *example)
{
    const struct example_views *wanted = output->data;
    ompdr_t report = {.snapshot = *example};
    for (size_t i = 0; i < wanted->count; i++) {
        char *text = ompdr_render(&report, wanted->views[i], wanted->options);
        SAY(output, "%s%s", i ? "\n" : "", text);
        ompdr_free(text);
    }
    /* Rendering has allocated in the copy's arena. */
    *example = report.snapshot;
}

char *ompdr_merge_render_views(ompdr_merge_t *merge, const ompdr_view_t *views, size_t count,
                               const ompdr_options_t *options)
{
    ompdr_view_t view = count ? views[0] : ompdr_view_report;
    char *text;
    size_t size;
    struct job_output output = {.census = &merge->census,
                                .file = allocated(open_memstream(&text, &size)),
                                .colour = options->colour,
                                .all = options->all,
                                .say_example = view == ompdr_view_report ? NULL : say_example,
                                .data = &(struct example_views){views, count, options}};
    census_conclude(&merge->census);
    if (view == ompdr_view_json)
        render_jobs_json(&output);
    else if (view == ompdr_view_dot)
        render_jobs_dot(&output);
    else if (view == ompdr_view_folded)
        render_jobs_folded(&output);
    else
        render_jobs(&output);
    fclose(output.file);
    return allocated(text);
}

char *ompdr_merge_render(ompdr_merge_t *merge, bool json)
{
    ompdr_view_t view = json ? ompdr_view_json : ompdr_view_report;
    return ompdr_merge_render_views(merge, &view, 1, &(ompdr_options_t){0});
}
