/* ompd-inspect: explains cores and live processes, with no debugger. */
#include "inspect/core/core.h"
#include "inspect/family.h"
#include "inspect/options.h"
#include "inspect/run/run.h"
#include "inspect/watch.h"
#include "inspect/workers.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* The bits of what came of one process. They fit in the exit status of a worker, whose lowest
 * two bits stay free for failures of its own, such as a lack of memory. */
enum outcome { IS_PARTIAL = 4, IS_FATAL = 8, HAS_FAILED = 16 };

struct run {
    struct options options;
    ompdr_merge_t *merge; /* null if each process gets its own report */
    const struct input *input;
    size_t done; /* how many inputs have been dealt with */
    size_t complete, partial, failed;
    bool has_fatal_finding;
    struct families families;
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

static void feed(void *data, const char *bytes, size_t size)
{
    const struct run *run = data;
    ompdr_merge_feed(run->merge, run->input->name, bytes, size);
}

/* Returns the outcome. A report that is to be merged is written as JSON. */
static int write_report(const struct run *run, ompdr_t *report, FILE *file)
{
    const struct options *options = &run->options;
    for (size_t i = 0; i < (run->merge ? 1 : options->shown.count); i++) {
        char *text = ompdr_render(report, run->merge ? ompdr_view_json : options->shown.items[i],
                                  &options->display);
        fprintf(file, "%s%s", i ? "\n" : "", text);
        ompdr_free(text);
    }
    int outcome = ompdr_problem_count(report) ? IS_PARTIAL : 0;
    return options->checks && ompdr_is_fatal(report) ? outcome | IS_FATAL : outcome;
}

static void publish_text(struct run *run, const char *text, int outcome)
{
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
        fflush(stdout);
    }
    run->has_fatal_finding |= outcome & IS_FATAL;
    if (outcome & IS_PARTIAL)
        run->partial++;
    else
        run->complete++;
}

static void publish(void *data, ompdr_t *report)
{
    char *text;
    size_t size;
    FILE *file = allocated(open_memstream(&text, &size));
    int outcome = write_report(data, report, file);
    fclose(file);
    publish_text(data, allocated(text), outcome);
    free(text);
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

static struct look *new_look(const struct run *run)
{
    struct look *look = allocated(calloc(1, sizeof *look));
    look->image.paths = run->options.paths;
    look->wants_locals = run->options.wants_locals;
    /* A JSON report holds every view. */
    look->wants_locks = run->merge || run->options.view == ompdr_view_json;
    EACH (view, run->options.shown)
        look->wants_locks |= view == ompdr_view_locks;
    return look;
}

static void inspect_file(struct run *run)
{
    struct look *look = new_look(run);
    const struct input *input = run->input;
    const char *problem = look_at_core(look, input->name);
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
    const char *problem = unpack(&scratch, run->input->name, feed, run);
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

/* It may run in a worker, so it only writes the report, or why there is none. */
static int inspect_process(void *data, size_t index, FILE *result)
{
    struct run *run = data;
    struct look *look = new_look(run);
    const char *problem = watch_process(look, run->options.inputs.items[run->done + index]->pid,
                                        run->options.watch_seconds);
    int outcome = HAS_FAILED;
    if (problem) {
        fputs(problem, result);
    } else {
        describe_family(&run->families, look->image.stop.pid, look->report);
        outcome = write_report(run, look->report, result);
    }
    look_close(look);
    free(look);
    return outcome;
}

static void take_process(void *data, size_t index, int outcome, const char *text)
{
    struct run *run = data;
    run->input = run->options.inputs.items[run->done + index];
    if (outcome < 0 || outcome % IS_PARTIAL != 0)
        complain(run, "the inspector was killed or has failed while reading it");
    else if (outcome == HAS_FAILED)
        complain(run, text);
    else
        publish_text(run, text, outcome);
}

static bool has_pid(const struct options *options, size_t first, size_t end, int pid)
{
    for (size_t i = first; i < end; i++)
        if (options->inputs.items[i]->pid == pid)
            return true;
    return false;
}

/* Takes the live processes that come next, and returns how many they are. It stops at one that is
 * named again, since two looks at one process would be in each other's way. */
static size_t inspect_processes(struct run *run)
{
    struct tasks tasks = {.data = run, .work = inspect_process, .take = take_process};
    for (size_t i = run->done; i < run->options.inputs.count; i++, tasks.count++) {
        int pid = run->options.inputs.items[i]->pid;
        if (!pid || has_pid(&run->options, run->done, i, pid))
            break;
    }
    /* The workers inherit it. */
    families_read(&run->families);
    do_side_by_side(&tasks);
    return tasks.count;
}

static void read_inputs(struct run *run)
{
    while (run->done < run->options.inputs.count) {
        size_t count = 1;
        show_progress(run, run->done);
        run->input = run->options.inputs.items[run->done];
        if (run->options.merges_files)
            read_saved(run);
        else if (run->input->pid)
            count = inspect_processes(run);
        else
            inspect_file(run);
        run->done += count;
    }
}

static void add_descendants(struct arena *arena, struct run *run)
{
    for (size_t i = 0, given = run->options.inputs.count; i < given; i++) {
        int pid = run->options.inputs.items[i]->pid;
        number_list descendants = pid ? openmp_descendants(&run->families, pid) : (number_list){0};
        for (size_t k = 0; k < descendants.count; k++)
            if (!has_pid(&run->options, 0, run->options.inputs.count, descendants.items[k]))
                add_input(arena, &run->options, NULL, descendants.items[k]);
    }
}

static bool wants_groups(const struct options *options)
{
    bool wants_each =
        options->view == ompdr_view_json || options->display.all || options->display.raw;
    return options->merges_files || (options->inputs.count > 1 && !wants_each);
}

int main(int count, char **arguments)
{
    if (count > 1 && strcmp(arguments[1], "run") == 0)
        return run_program(count - 1, arguments + 1);
    static struct arena arena;
    struct run run = {.options = parse_options(&arena, count, arguments),
                      .last_progress = time(NULL)};
    const struct options *options = &run.options;
    elf_version(EV_CURRENT);
    /* libdw would send build IDs to that server, perhaps while a process is paused. */
    unsetenv("DEBUGINFOD_URLS");
    if (options->is_recursive)
        add_descendants(&arena, &run);
    if (wants_groups(options))
        run.merge = ompdr_merge_open();
    read_inputs(&run);
    arena_clear(&run.families.arena);
    bool is_complete =
        run.merge ? ompdr_merge_is_complete(run.merge) : run.partial + run.failed == 0;
    bool has_failed = run.complete + run.partial == 0;
    if (run.merge) {
        run.has_fatal_finding |= options->checks && ompdr_merge_is_fatal(run.merge);
        char *text = ompdr_merge_render_views(run.merge, options->shown.items, options->shown.count,
                                              &options->display);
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
