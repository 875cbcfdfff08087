/* ompd-inspect: explains cores and live processes, with no debugger. */
#include "inspect/core/core.h"
#include "inspect/options.h"
#include "inspect/watch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

struct run {
    struct options options;
    ompdr_merge_t *merge;    /* null if each process gets its own report */
    ompdr_reader_t *checker; /* for --check, while saved reports are merged */
    const struct input *input;
    size_t complete, partial, failed;
    bool has_fatal_finding;
    time_t last_progress;
};

static void complain(struct run *run, const char *problem)
{
    char *name = ompdr_printable(run->input->name), *text = ompdr_printable(problem);
    run->failed++;
    if (run->merge)
        ompdr_merge_end_input(run->merge, run->input->name, problem);
    else
        fprintf(stderr, "ompd-inspect: %s: %s\n", name, text);
    ompdr_free(name);
    ompdr_free(text);
}

static void check(void *data, ompdr_t *report)
{
    struct run *run = data;
    run->has_fatal_finding |= run->options.checks && ompdr_is_fatal(report);
}

static void feed(void *data, const char *bytes, size_t size)
{
    const struct run *run = data;
    ompdr_merge_feed(run->merge, run->input->name, bytes, size);
    if (run->checker)
        ompdr_reader_feed(run->checker, bytes, size);
}

static void print_other_views(const struct options *options, ompdr_t *report)
{
    for (size_t i = 1; i < options->shown.count; i++) {
        char *text = ompdr_render(report, options->shown.items[i], &options->display);
        printf("\n%s", text);
        ompdr_free(text);
    }
}

static void publish(void *data, ompdr_t *report)
{
    struct run *run = data;
    char *text = ompdr_render(report, run->merge ? ompdr_view_json : run->options.view,
                              &run->options.display);
    if (run->merge) {
        feed(run, text, strlen(text));
        ompdr_merge_end_input(run->merge, run->input->name, NULL);
    } else {
        char *name = ompdr_printable(run->input->name);
        if (run->options.inputs.count > 1 && run->options.view != ompdr_view_json &&
            run->options.view != ompdr_view_dot && run->options.view != ompdr_view_folded)
            printf("%s== %s\n", run->complete + run->partial ? "\n" : "", name);
        ompdr_free(name);
        fputs(text, stdout);
        print_other_views(&run->options, report);
        fflush(stdout);
    }
    ompdr_free(text);
    check(run, report);
    if (ompdr_problem_count(report))
        run->partial++;
    else
        run->complete++;
}

/* Saved reports go wherever a core does. */
static void publish_saved(struct run *run, int file)
{
    char bytes[1 << 16];
    size_t before = run->complete + run->partial;
    ompdr_reader_t *reader = ompdr_reader_open(publish, run);
    lseek(file, 0, SEEK_SET);
    for (ssize_t got = read(file, bytes, sizeof bytes); got > 0;
         got = read(file, bytes, sizeof bytes))
        ompdr_reader_feed(reader, bytes, (size_t)got);
    char *problem = ompdr_reader_close(reader);
    if (problem) {
        char text[512];
        bool has_none = run->complete + run->partial == before;
        snprintf(text, sizeof text, "%s%s", has_none ? "it is not a core file, and " : "", problem);
        complain(run, text);
    }
    ompdr_free(problem);
}

static void inspect(struct run *run)
{
    const struct input *input = run->input;
    struct look *look = allocated(calloc(1, sizeof *look));
    look->image.paths = run->options.paths;
    /* A JSON report holds every view. */
    look->wants_locks = run->merge || run->options.view == ompdr_view_json;
    EACH (view, run->options.shown)
        look->wants_locks |= view == ompdr_view_locks;
    const char *problem = input->pid ? watch_process(look, input->pid, run->options.watch_seconds)
                                     : look_at_core(look, input->name);
    if (look->image.core && look->image.core->is_text)
        publish_saved(run, look->image.core->file);
    else if (problem && is_number(input->name) && access(input->name, F_OK) != 0)
        complain(run,
                 arena_printf(&look->image.arena,
                              "there is no such file; for the process, say -p %s", input->name));
    else if (problem)
        complain(run, problem);
    else
        publish(run, look->report);
    look_close(look);
    free(look);
}

static void read_saved(struct run *run)
{
    struct arena scratch = {0};
    size_t before = ompdr_merge_report_count(run->merge);
    run->checker = run->options.checks ? ompdr_reader_open(check, run) : NULL;
    const char *problem = unpack(&scratch, run->input->name, feed, run);
    if (run->checker)
        ompdr_free(ompdr_reader_close(run->checker));
    ompdr_merge_end_input(run->merge, run->input->name, problem);
    run->complete += ompdr_merge_report_count(run->merge) - before;
    arena_clear(&scratch);
}

static void show_progress(struct run *run, size_t done)
{
    enum { QUIET_SECONDS = 2 };
    if (time(NULL) - run->last_progress < QUIET_SECONDS)
        return;
    run->last_progress = time(NULL);
    fprintf(stderr, "ompd-inspect: %zu of %zu read\n", done, run->options.inputs.count);
}

int main(int count, char **arguments)
{
    static struct arena arena;
    struct run run = {.options = parse_options(&arena, count, arguments),
                      .last_progress = time(NULL)};
    const struct options *options = &run.options;
    elf_version(EV_CURRENT);
    /* libdw would send build IDs to that server, perhaps while a process is paused. */
    unsetenv("DEBUGINFOD_URLS");
    if (options->merges_files || (options->inputs.count > 1 && options->view == ompdr_view_report &&
                                  !options->display.all && !options->display.raw))
        run.merge = ompdr_merge_open();
    EACH (input, options->inputs) {
        show_progress(&run, input_at);
        run.input = input;
        if (options->merges_files)
            read_saved(&run);
        else
            inspect(&run);
    }
    bool is_complete =
        run.merge ? ompdr_merge_is_complete(run.merge) : run.partial + run.failed == 0;
    bool has_failed = run.complete + run.partial == 0;
    if (run.merge) {
        char *text = ompdr_merge_render(run.merge, options->view == ompdr_view_json);
        fputs(text, has_failed ? stderr : stdout);
        ompdr_free(text);
        ompdr_merge_close(run.merge);
    }
    if (fflush(stdout) != 0 || ferror(stdout)) {
        fprintf(stderr, "ompd-inspect: cannot write the report: %s\n", strerror(errno));
        return EXIT_FAILED;
    }
    if (run.has_fatal_finding)
        return EXIT_FATAL_FINDING;
    if (has_failed)
        return EXIT_FAILED;
    return is_complete ? EXIT_COMPLETE : EXIT_PARTIAL;
}
