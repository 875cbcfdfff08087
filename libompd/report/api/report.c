/* The public functions on one process. Each has the snapshot filled as far as it needs. */
#include "report/api/report.h"

#include "abi/outlined.h"
#include "report/diagnose/diagnose.h"
#include "report/render/render.h"

#include <stdlib.h>
#include <string.h>

ompdr_t *ompdr_open_version(int version, const ompdr_host_t *host, const char *library,
                            char **error)
{
    if (version < 1 || version > OMPDR_VERSION) {
        *error =
            allocated(strdup("libompd-report.so " LIBOMPD_VERSION " is older than its caller"));
        return NULL;
    }
    ompdr_t *report = allocated(calloc(1, sizeof *report));
    report->capture = allocated(calloc(1, sizeof *report->capture));
    *error = capture_open(report->capture, host, version, library, &report->snapshot);
    if (!*error)
        return report;
    free(report->capture);
    free(report);
    return NULL;
}

ompdr_t *ompdr_open(const ompdr_host_t *host, const char *library, char **error)
{
    return ompdr_open_version(1, host, library, error);
}

void ompdr_close(ompdr_t *report)
{
    capture_close(report->capture);
    free(report->capture);
    free(report);
}

void ompdr_begin(ompdr_t *report, const ompdr_stop_t *stop)
{
    capture_begin(report->capture, stop, false);
}

void ompdr_begin_again(ompdr_t *report, const ompdr_stop_t *stop)
{
    capture_begin(report->capture, stop, true);
}

void ompdr_capture(ompdr_t *report)
{
    capture_process(report->capture);
    read_settings(report->capture);
}

void ompdr_capture_locks(ompdr_t *report)
{
    ompdr_capture(report);
    read_all_holds(report->capture);
}

void ompdr_capture_locals(ompdr_t *report)
{
    ompdr_capture(report);
    read_variables(report->capture);
}

void ompdr_find_misplaced(ompdr_t *report, uint64_t address, uint64_t frame_pointer,
                          ompdr_local_t *locals, size_t count)
{
    find_misplaced(report->capture, address, frame_pointer, locals, count);
}

void ompdr_add_problem(ompdr_t *report, const char *problem)
{
    snapshot_add_problem(&report->snapshot, "%s", problem);
}

void ompdr_set_family(ompdr_t *report, const int *children, size_t count, const char *launcher)
{
    struct snapshot *snapshot = &report->snapshot;
    snapshot->process.children = (number_list){0};
    for (size_t i = 0; i < count; i++)
        PUSH(&snapshot->arena, snapshot->process.children, children[i]);
    if (launcher && snapshot->process.rank >= 0)
        snapshot->launch.id = launch_id(&snapshot->arena, hash_text(0, launcher));
}

size_t ompdr_problem_count(const ompdr_t *report)
{
    return report->snapshot.problems.count;
}

bool ompdr_is_fatal(ompdr_t *report)
{
    if (report->capture)
        describe_process(report->capture);
    diagnose(&report->snapshot);
    EACH (finding, report->snapshot.findings)
        if (is_fatal(finding))
            return true;
    return false;
}

bool ompdr_relies_on_stacks(ompdr_t *report)
{
    if (report->capture)
        capture_process(report->capture);
    return has_unreadable_runtime(&report->snapshot);
}

const char *ompdr_obstacle(ompdr_t *report)
{
    if (report->capture)
        read_runtimes(report->capture);
    return obstacle_text(&(struct output){.snapshot = &report->snapshot});
}

static void describe_everything(struct capture *capture)
{
    describe_holds(capture);
    describe_backtraces(capture);
    read_settings(capture);
}

static void describe_backtrace(struct capture *capture, struct thread *thread)
{
    describe_ancestors(capture, thread, true);
}

static const struct view_steps {
    void (*render)(struct output *output);
    void (*prepare_process)(struct capture *capture);
    void (*prepare_thread)(struct capture *capture, struct thread *thread);
    bool needs_findings;
} views[] = {
    [ompdr_view_report] = {render_report, .prepare_process = describe_backtraces,
                           .needs_findings = true},
    [ompdr_view_json] = {render_json, .prepare_process = describe_everything,
                         .needs_findings = true},
    [ompdr_view_dot] = {render_dot, .prepare_process = describe_process, .needs_findings = true},
    [ompdr_view_why] = {render_why, .prepare_process = describe_process, .needs_findings = true},
    [ompdr_view_tree] = {render_tree, .prepare_process = describe_process},
    [ompdr_view_threads] = {render_threads, .prepare_process = describe_process},
    [ompdr_view_tasks] = {render_tasks, .prepare_process = describe_process},
    [ompdr_view_locks] = {render_locks, .prepare_process = describe_holds},
    [ompdr_view_loops] = {render_loops, .prepare_process = describe_process},
    [ompdr_view_env] = {render_env, .prepare_process = read_settings},
    [ompdr_view_folded] = {render_folded, .prepare_process = describe_backtraces},
    [ompdr_view_parallel] = {render_parallel, .prepare_thread = describe_teams_of},
    [ompdr_view_icvs] = {render_icvs, .prepare_thread = read_icvs},
    [ompdr_view_backtrace] = {render_backtrace, .prepare_thread = describe_backtrace},
};

char *ompdr_render(ompdr_t *report, ompdr_view_t view, const ompdr_options_t *options)
{
    char *text;
    size_t size;
    if ((size_t)view >= COUNT_OF(views))
        return allocated(strdup("There is no such view.\n"));
    const struct view_steps *steps = &views[view];
    struct output output = {.snapshot = &report->snapshot,
                            .file = allocated(open_memstream(&text, &size)),
                            .selected = thread_by_lwp(&report->snapshot, options->selected_lwp),
                            .colour = options->colour,
                            .all = options->all,
                            .raw = options->raw};
    if (report->capture && steps->prepare_process)
        steps->prepare_process(report->capture);
    if (report->capture && steps->prepare_thread && output.selected)
        steps->prepare_thread(report->capture, output.selected);
    if (steps->needs_findings)
        diagnose(&report->snapshot);
    steps->render(&output);
    if (view != ompdr_view_json && view != ompdr_view_dot && view != ompdr_view_folded) {
        fflush(output.file);
        render_notes(&output, memchr(text, '~', size));
    }
    fclose(output.file);
    return allocated(text);
}

const char *ompdr_register_name(int machine, int number)
{
    const struct cpu *cpu = cpu_for_machine(machine);
    return cpu && number >= 0 && number < cpu->register_count ? cpu->register_names[number] : NULL;
}

bool ompdr_is_outlined(const char *name)
{
    return outlined_mark(name);
}

bool ompdr_position(ompdr_t *report, int lwp, int *thread_num, int *level)
{
    struct thread *thread = thread_by_lwp(&report->snapshot, lwp);
    if (thread && report->capture)
        walk_thread(report->capture, thread);
    if (!thread || !thread->member)
        return false;
    *thread_num = thread_num_of(thread->member);
    *level = thread->member->region->level;
    return true;
}

uint64_t ompdr_task_entry(ompdr_t *report, int lwp)
{
    struct thread *thread = thread_by_lwp(&report->snapshot, lwp);
    if (thread)
        describe_ancestors(report->capture, thread, false);
    if (!thread || !thread->task)
        return 0;
    read_region_entry(report->capture, thread->task->region);
    return task_entry(thread->task)->address;
}

bool ompdr_runtime_code(ompdr_t *report, size_t index, uint64_t *low, uint64_t *high)
{
    const struct stop *stop = &report->capture->stop;
    read_runtimes(report->capture);
    if (index >= stop->runtimes.count)
        return false;
    *low = stop->runtimes.items[index]->low;
    *high = stop->runtimes.items[index]->high;
    return true;
}

bool ompdr_agent_code(ompdr_t *report, uint64_t *low, uint64_t *high)
{
    read_runtimes(report->capture);
    *low = report->capture->stop.agent_low;
    *high = report->capture->stop.agent_high;
    return *high;
}

size_t ompdr_logical_frames(ompdr_t *report, int lwp, bool continued,
                            const ompdr_logical_frame_t **frames)
{
    struct output output = {.snapshot = &report->snapshot};
    struct thread *thread = thread_by_lwp(&report->snapshot, lwp);
    *frames = NULL;
    if (!thread)
        return 0;
    if (report->capture)
        describe_ancestors(report->capture, thread, false);
    logical_trace trace = trace_logically(&output, thread, continued);
    ompdr_logical_frame_t *converted =
        NEW(&report->snapshot.arena, ompdr_logical_frame_t, trace.count);
    for (size_t i = 0; i < trace.count; i++) {
        const struct logical_frame *frame = &trace.items[i];
        converted[i] = (ompdr_logical_frame_t){frame->thread ? frame->thread->lwp : 0, frame->frame,
                                               frame->label};
    }
    *frames = converted;
    return trace.count;
}
