/* The report as a whole: findings first, and last what is inferred and what could not be read. */
#include "report/model/json.h"
#include "report/render/phrases.h"

#include <string.h>

enum { WIDTH = 100, MAX_FINDINGS = 4, MAX_CHILDREN = 16 };

/* A word that is longer than a line gets one of its own. */
static size_t line_length(const char *text, size_t room)
{
    if (strnlen(text, room + 1) <= room)
        return strlen(text);
    const char *space = memrchr(text, ' ', room + 1);
    return space ? (size_t)(space - text) : strcspn(text, " ");
}

static void say_wrapped(struct output *output, const char *text)
{
    while (*text) {
        size_t length = line_length(text, WIDTH - 2);
        SAY(output, "  %.*s\n", (int)length, text);
        text += length + (text[length] != 0);
    }
}

static void say_finding(struct output *output, const struct finding *finding)
{
    const char *certainty = certainty_names[finding->certainty];
    SAY(output, "%s%s (%s)%s\n", output->colour ? "\033[1;31m" : "", finding_kind_name(finding),
        certainty ? certainty : "unknown", output->colour ? "\033[0m" : "");
    say_wrapped(output, finding_message(output, finding));
    const char *lwps = lwps_text(output, finding);
    if (lwps)
        say_wrapped(output, lwps);
}

static thread_list threads_that(struct output *output, bool (*test)(const struct thread *thread))
{
    thread_list threads = {0};
    EACH (thread, output->snapshot->threads)
        if (test(thread))
            PUSH(ARENA_OF(output), threads, thread);
    return threads;
}

static bool works_for_the_program(const struct thread *thread)
{
    return is_part_of_the_program(thread) && !thread->wait.kind;
}

/* For a process that has no finding. */
static void say_headline(struct output *output)
{
    thread_list moving = threads_that(output, moves_the_program);
    thread_list all = threads_that(output, is_part_of_the_program);
    if (output->snapshot->problems.count && !moving.count) {
        SAY(output, "Not all could be read, so a hang or a crash is not ruled out.\n");
    } else if (moving.count) {
        SAY(output, "It is making progress.\n");
        say_wrapped(output, TEXT(output, "Now %s.", activities_text(output, moving)));
    } else if (output->snapshot->observation.looks > 1) {
        SAY(output, "It has not moved in %s, but what it waits for may still come.\n",
            observed_time_text(output));
        say_wrapped(output, TEXT(output, "Now %s.", activities_text(output, all)));
    } else if (all.count && !threads_that(output, works_for_the_program).count) {
        SAY(output, "Every thread waits, but what it waits for may still come.\n");
        say_wrapped(output, TEXT(output, "Now %s.", activities_text(output, all)));
    } else {
        SAY(output, "No deadlock, straggler or crash was found.\n");
    }
}

static void say_children(struct output *output)
{
    struct process *process = &output->snapshot->process;
    size_t count = process->children.count;
    if (!count)
        return;
    SAY(output, "Descendants with an OpenMP runtime, which -r inspects too: pid%s", plural(count));
    for (size_t i = 0; i < count && (output->all || i < MAX_CHILDREN); i++)
        SAY(output, "%s %d", i ? "," : "", process->children.items[i]);
    if (count > MAX_CHILDREN && !output->all)
        SAY(output, " and %zu more", count - MAX_CHILDREN);
    SAY(output, "\n");
}

static void say_findings(struct output *output, bool all)
{
    const struct snapshot *snapshot = output->snapshot;
    size_t count = snapshot->findings.count;
    for (size_t i = 0; i < count && (all || i < MAX_FINDINGS); i++)
        say_finding(output, snapshot->findings.items[i]);
    if (!all && count > MAX_FINDINGS)
        SAY(output, "... and %zu more findings\n", count - MAX_FINDINGS);
    const struct finding *worst = count ? snapshot->findings.items[0] : NULL;
    if (worst && (is_proven_at_once(worst) || worst->kind == FINDING_STOPPED))
        return;
    thread_list unexplained = threads_that(output, is_unexplained);
    if (unexplained.count && !(worst && is_fatal(worst))) {
        SAY(output, "Not explained, so a hang is not ruled out:\n");
        say_wrapped(output, activities_text(output, unexplained));
    } else if (!worst) {
        say_headline(output);
    }
    if (snapshot->observation.looks <= 1)
        SAY(output, "One look cannot tell a stuck thread from a slow one, or a lasting wait from a "
                    "passing one.\n");
}

static const char *runtime_obstacle(struct output *output, const struct runtime *runtime)
{
    if (runtime->status == RUNTIME_NOT_STARTED)
        return TEXT(output,
                    "%s has not started yet. Run the program to its first OpenMP construct.",
                    runtime->kind);
    return TEXT(output,
                "%s (%s) cannot be read: %s. Supported are libomp 8 to 23 and libgomp 9 to 16.",
                runtime->kind, runtime->path, runtime->problem);
}

const char *obstacle_text(struct output *output)
{
    const struct snapshot *snapshot = output->snapshot;
    const struct process *process = &snapshot->process;
    if (process->library_error)
        return TEXT(output, "The OMPD library cannot open this process (%s). %s",
                    process->library_error,
                    process->uses_foreign_library
                        ? "Use our own library: `ompd init`."
                        : "Check that the executable and its libraries are those that ran.");
    if (process->uses_foreign_library)
        return NULL;
    const char *obstacle =
        "The search found no OpenMP runtime in this process. If it loads one later, "
        "run it until then; if it is linked statically, keep its symbol table.";
    EACH (runtime, snapshot->runtimes) {
        if (runtime->status == RUNTIME_READABLE)
            return NULL;
        obstacle = runtime_obstacle(output, runtime);
    }
    return obstacle;
}

static void say_heading(struct output *output, const char *heading)
{
    SAY(output, output->colour ? "\n\033[1m%s\033[0m\n" : "\n%s\n", heading);
}

void render_report(struct output *output)
{
    const struct snapshot *snapshot = output->snapshot;
    const struct process *process = &snapshot->process;
    SAY(output, "%s, pid %d", process->executable ? process->executable : "An unknown program",
        process->pid);
    if (process->rank >= 0)
        SAY(output, ", rank %d", process->rank);
    SAY(output, ", %zu thread%s", snapshot->threads.count, plural(snapshot->threads.count));
    EACH (runtime, snapshot->runtimes)
        SAY(output, ", %s", runtime->kind);
    SAY(output, "\n\n");
    say_findings(output, output->all);
    say_children(output);
    if (snapshot->observation.regions.count) {
        say_heading(output, "Time in each region");
        render_profile(output);
    }
    say_heading(output, "Regions and tasks");
    const char *obstacle = obstacle_text(output);
    if (obstacle && !has_unreadable_runtime(snapshot))
        SAY(output, "%s\n", obstacle);
    else
        render_tree(output);
    say_heading(output, "Backtraces");
    render_backtraces(output);
}

void render_why(struct output *output)
{
    say_findings(output, true);
    say_children(output);
    render_profile(output);
}

void render_json(struct output *output)
{
    text_list messages = {0};
    EACH (finding, output->snapshot->findings)
        PUSH(ARENA_OF(output), messages, finding_message(output, finding));
    snapshot_write(output->snapshot, messages, output->file);
}

void render_notes(struct output *output, bool has_inferences)
{
    if (has_inferences)
        SAY(output, "(~ inferred from stacks and code)\n");
    EACH (problem, output->snapshot->problems)
        SAY(output, "Incomplete: %s\n", problem);
}
