/* Chooses a view, and frames it with what is inferred and what could not be read. */
#include "report/views.h"

#include <string.h>

enum { WIDTH = 100, MAX_FINDINGS = 4 };

static void say_wrapped(const struct output *output, const char *text)
{
    for (size_t indent = 0, length; *text; indent = 2) {
        length = strlen(text);
        const char *space = length + indent > WIDTH ? memrchr(text, ' ', WIDTH - indent + 1) : NULL;
        length = space                     ? (size_t)(space - text)
                 : length + indent > WIDTH ? strcspn(text, " ")
                                           : length;
        SAY(output, "%*s%.*s\n", (int)indent, "", (int)length, text);
        text += length + (text[length] != 0);
    }
}

static void view_findings(const struct output *output, bool all)
{
    ompdr_t *report = output->report;
    diagnose(report);
    size_t count = report->now.findings.count;
    for (size_t i = 0; i < count && (all || i < MAX_FINDINGS); i++) {
        const struct finding *finding = report->now.findings.items[i];
        SAY(output, "%s%s (%s)%s\n", output->options.colour ? "\033[1;31m" : "", finding->kind,
            certainty_name(finding->certainty), output->options.colour ? "\033[0m" : "");
        say_wrapped(output, arena_printf(ARENA(report), "  %s", finding->message));
    }
    if (!all && count > MAX_FINDINGS)
        SAY(output, "... and %zu more findings\n", count - MAX_FINDINGS);
    if (count == 0)
        SAY(output, "No deadlock, straggler or crash was found%s.\n",
            report->now.problems.count ? " in what could be read" : "");
}

static void say_heading(const struct output *output, const char *heading)
{
    SAY(output, output->options.colour ? "\n\033[1m%s\033[0m\n" : "\n%s\n", heading);
}

static void view_report(const struct output *output)
{
    ompdr_t *report = output->report;
    const struct snapshot *now = &report->now;
    ompdr_capture(report);
    SAY(output, "%s, pid %d", now->stop.executable ? now->stop.executable : "An unknown program",
        now->stop.pid);
    if (now->rank >= 0)
        SAY(output, ", rank %d", now->rank);
    SAY(output, ", %zu thread%s", now->threads.count, plural(now->threads.count));
    EACH (runtime, now->runtimes)
        SAY(output, ", %s", runtime->kind);
    SAY(output, "\n\n");
    view_findings(output, output->options.all);
    say_heading(output, "Regions and tasks");
    if (ompdr_obstacle(report))
        SAY(output, "%s\n", ompdr_obstacle(report));
    else
        view_tree(output);
    say_heading(output, "Backtraces");
    view_backtraces(output);
}

static void view_of_thread(const struct output *output, ompdr_view_t view)
{
    struct thread *thread = thread_by_lwp(output->report, output->options.selected_lwp);
    if (thread)
        walk_thread(output->report, thread);
    if (!thread)
        SAY(output, "No thread is selected.\n");
    else if (view == ompdr_view_backtrace)
        view_backtrace(output, thread);
    else if (!thread->view)
        SAY(output, "Thread %d is not an OpenMP thread. `ompd threads` lists those that are.\n",
            thread->number);
    else if (view == ompdr_view_parallel)
        view_parallel(output, thread);
    else
        view_icvs(output, thread);
}

static void view_why(const struct output *output)
{
    view_findings(output, true);
}

char *ompdr_render(ompdr_t *report, ompdr_view_t view, const ompdr_options_t *options)
{
    static void (*const views[])(const struct output *) = {view_report, view_json,  view_dot,
                                                           view_why,    view_tree,  view_threads,
                                                           view_tasks,  view_locks, view_env};
    char *text;
    size_t size;
    struct output output = {report, *options, allocated(open_memstream(&text, &size))};
    if ((size_t)view < COUNT_OF(views))
        views[view](&output);
    else
        view_of_thread(&output, view);
    if (view != ompdr_view_json && view != ompdr_view_dot) {
        fflush(output.file);
        if (memchr(text, '~', size))
            SAY(&output, "(~ inferred from stacks and code)\n");
        EACH (problem, report->now.problems)
            SAY(&output, "Incomplete: %s\n", problem);
    }
    fclose(output.file);
    return allocated(text);
}
