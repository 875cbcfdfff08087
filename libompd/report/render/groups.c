/* The report on many processes: the finding of each job, and its groups. */
#include "report/model/json.h"
#include "report/render/jobs.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_KINDS = 16, MAX_BACKTRACES = 4 };

static int compare_texts(const void *first, const void *second)
{
    return strcmp(*(const char *const *)first, *(const char *const *)second);
}

/* Sorts the texts, and leaves one of each, with its count if `counted`. */
static text_list tally(struct output *output, text_list texts, bool counted)
{
    text_list distinct = {0};
    if (texts.count)
        qsort(texts.items, texts.count, sizeof *texts.items, compare_texts);
    for (size_t first = 0, run; first < texts.count; first += run) {
        const char *text = texts.items[first];
        for (run = 1; first + run < texts.count && strcmp(text, texts.items[first + run]) == 0;)
            run++;
        PUSH(ARENA_OF(output), distinct,
             counted ? TEXT(output, "%zu thread%s: %s", run, plural(run), text) : text);
    }
    return distinct;
}

/* The ranks of a group differ in the exact places of the threads that move. */
static const char *moving_summary(struct output *output, const struct thread *thread)
{
    const char *function = function_text(output, thread->where.function);
    const char *text = function ? TEXT(output, "moving in %s", function) : "moving";
    return thread->wait.kind == WAIT_MPI && thread->wait.name
               ? TEXT(output, "%s, now in %s", text, thread->wait.name)
               : text;
}

static const char *thread_summary(struct output *output, const struct thread *thread)
{
    const struct whereabouts *where = &thread->where;
    const char *text = thread->state ? state_names[thread->state] : "in an unknown state";
    if (is_lock_wait(thread->wait.kind) && thread->wait.name && *thread->wait.name)
        text = TEXT(output, "%s %s", text, thread->wait.name);
    if (thread->wait.kind == WAIT_MPI)
        text = TEXT(output, "waiting in %s", thread->wait.name ? thread->wait.name : "MPI");
    if (moves_the_program(thread))
        return moving_summary(output, thread);
    if (where->function)
        text = TEXT(output, "%s in %s", text, function_text(output, where->function));
    if (where->at_call && !is_running(thread))
        text = TEXT(output, "%s%s", text, at_line_text(output, where->source));
    if (where->calls && where->at_call && !is_running(thread) && thread->wait.kind != WAIT_MPI)
        text = TEXT(output, "%s, inside %s", text, function_text(output, where->calls));
    return text;
}

struct group_summary {
    const char *findings; /* their kinds, or empty */
    text_list messages, threads;
};

static struct group_summary summarize(struct process_group *group)
{
    struct output output = {.snapshot = &group->example};
    const struct snapshot *snapshot = output.snapshot;
    struct group_summary summary = {.findings = ""};
    text_list kinds = {0}, states = {0};
    EACH (finding, snapshot->findings) {
        PUSH(ARENA_OF(&output), kinds, finding_kind_name(finding));
        PUSH(ARENA_OF(&output), summary.messages, finding_message(&output, finding));
    }
    if (snapshot->problems.count)
        PUSH(ARENA_OF(&output), kinds, "incomplete");
    kinds = tally(&output, kinds, false);
    for (size_t i = 0; i < kinds.count && i < MAX_KINDS; i++)
        summary.findings = TEXT(&output, "%s%s%s", summary.findings, i ? ", " : "", kinds.items[i]);
    EACH (thread, snapshot->threads)
        if (shows_programs_state(snapshot, thread))
            PUSH(ARENA_OF(&output), states, thread_summary(&output, thread));
    summary.threads = tally(&output, states, true);
    return summary;
}

static const char *const job_finding_names[JOB_FINDING_KIND_COUNT] = {
    [JOB_COLLECTIVE_MISMATCH] = "collective_mismatch", [JOB_LATE_RANK] = "late_rank"};

static const char *example_text(struct job_output *output, const struct process_group *group)
{
    const struct process *process = &group->example.process;
    return process->host ? JOB_TEXT(output, "pid %d on %s", process->pid, process->host)
                         : JOB_TEXT(output, "pid %d", process->pid);
}

static void say_group(struct job_output *output, struct process_group *group)
{
    struct group_summary summary = summarize(group);
    bool has_details = summary.messages.count || output->say_example;
    SAY(output, "\n%s: %s\n", processes_text(output, (process_group_list){&group, 1}),
        *summary.findings ? summary.findings : "no finding");
    if (has_details && (group->processes.count > 1 || group->example.process.rank >= 0))
        SAY(output, "  In %s:\n", example_text(output, group));
    if (output->say_example) {
        output->say_example(output, &group->example);
        return;
    }
    EACH (message, summary.messages)
        SAY(output, "  %s\n", message);
    EACH (line, summary.threads)
        SAY(output, "  %s\n", line);
    EACH (problem, group->example.problems)
        SAY(output, "  Incomplete: %s\n", problem);
}

static bool has_single_look(const struct job *job)
{
    EACH (group, job->groups)
        if (group->has_single_look)
            return true;
    return false;
}

static void say_conclusion(struct job_output *output, const struct job *job)
{
    if (job->finding) {
        text_list sentences = job_finding_sentences(output, job);
        SAY(output, "\n%s%s (inferred)%s\n", output->colour ? "\033[1;31m" : "",
            job_finding_names[job->finding->kind], output->colour ? "\033[0m" : "");
        EACH (sentence, sentences)
            SAY(output, "  %s\n", sentence);
        return;
    }
    if (job->all_wait_in_mpi)
        SAY(output, "Every rank that was read waits in MPI, %s.\n",
            has_single_look(job) ? "but one look cannot tell whether that lasts"
                                 : "and none was seen to move");
    if (job->missing.count)
        SAY(output, "%s\n", missing_text(output, job));
}

static bool is_odd(const struct job *job, const struct process_group *group)
{
    if (job->groups.count < 2)
        return false;
    if (job->finding)
        return group->is_cause;
    const struct thread *leader = leading_thread(&group->example);
    if (leader && leader->progress == MOVING)
        return false;
    const struct process_group *commonest = job->groups.items[job->groups.count - 1];
    return halting_finding(&group->example) || group->processes.count < commonest->processes.count;
}

static void say_odd_backtraces(struct job_output *output, const struct job *job)
{
    size_t shown = 0;
    EACH (group, job->groups) {
        struct output own = {.snapshot = &group->example, .file = output->file, .all = output->all};
        const struct thread *leader = leading_thread(own.snapshot);
        if (!leader || !is_odd(job, group) || (shown++ >= MAX_BACKTRACES && !output->all))
            continue;
        int rank = group->example.process.rank;
        SAY(output, "\nBacktrace of %s%s, thread %d\n",
            rank >= 0 ? JOB_TEXT(output, "rank %d, ", rank) : "", example_text(output, group),
            leader->number);
        say_backtrace(&own, leader);
    }
}

static void say_job(struct job_output *output, const struct job *job)
{
    size_t count = job->process_count;
    SAY(output, "%zu process%s in %zu state%s", count, count == 1 ? "" : "es", job->groups.count,
        plural(job->groups.count));
    if (job->finding)
        SAY(output, ": %s", verdict_text(output, job->finding));
    SAY(output, "\n");
    say_conclusion(output, job);
    EACH (group, job->groups)
        say_group(output, group);
    if (output->say_example || !job->tree.children.count)
        return;
    SAY(output, "\nCall tree\n");
    say_call_tree(output, job);
    say_odd_backtraces(output, job);
}

static void say_job_count(struct job_output *output)
{
    const struct census *census = output->census;
    const struct job_finding *first = census->jobs.items[0]->finding;
    SAY(output, "%zu processes in %zu jobs", census->process_count, census->jobs.count);
    if (first)
        SAY(output, ": in job 1, %s", verdict_text(output, first));
    SAY(output, "\n");
}

void render_jobs(struct job_output *output)
{
    const struct census *census = output->census;
    if (census->jobs.count == 0)
        SAY(output, "0 processes in 0 states\n");
    if (census->jobs.count > 1)
        say_job_count(output);
    EACH (job, census->jobs) {
        if (census->jobs.count > 1)
            SAY(output, "\n== Job %zu, with %s\n", job_at + 1,
                example_text(output, job->groups.items[0]));
        say_job(output, job);
    }
    EACH (problem, census->problems)
        SAY(output, "Not read: %s\n", problem);
}

static void process_id_keys(struct fields fields, void *structure)
{
    struct process_id *id = structure;
    tie_number(fields, "rank", &id->rank, -1);
    tie_number(fields, "pid", &id->pid, 0);
    tie_text(fields, "host", &id->host);
}

static void range_keys(struct fields fields, void *structure)
{
    struct rank_range *range = structure;
    tie_number(fields, "first", &range->first, -1);
    tie_number(fields, "last", &range->last, -1);
}

static void job_keys(struct fields fields, void *structure)
{
    struct job *job = structure;
    launch_keys(fields, &job->launch);
    tie_list(fields, "missing_ranks", &job->missing, sizeof(struct rank_range), range_keys);
}

static struct fields add_object(struct fields parent, json_object *list)
{
    json_object *object = json_object_new_object();
    json_object_array_add(list, object);
    return (struct fields){parent.document, object, false};
}

static void write_group(struct fields fields, struct job *job, struct process_group *group)
{
    struct group_summary summary = summarize(group);
    tie_list(fields, "processes", &group->processes, sizeof(struct process_id), process_id_keys);
    tie_text(fields, "findings", &summary.findings);
    tie_texts(fields, "messages", &summary.messages);
    tie_texts(fields, "threads", &summary.threads);
    tie_text(fields, "job", &job->launch.id);
}

static void write_finding(struct job_output *output, struct fields fields, struct job *job)
{
    const char *message = "";
    text_list sentences = job_finding_sentences(output, job);
    EACH (sentence, sentences)
        message = JOB_TEXT(output, "%s%s%s", message, sentence_at ? " " : "", sentence);
    TIE_NAME(fields, "kind", job->finding->kind, job_finding_names);
    tie_numbers(fields, "ranks", &job->finding->ranks);
    tie_name(fields, "certainty", INFERRED, certainty_names, EXACT + 1);
    tie_text(fields, "message", &message);
    tie_text(fields, "job", &job->launch.id);
}

void render_jobs_json(struct job_output *output)
{
    struct census *census = output->census;
    struct fields fields = {&(struct document){0}, json_object_new_object(), false};
    json_object *groups = json_object_new_array(), *findings = json_object_new_array();
    EACH (job, census->jobs) {
        if (job->finding)
            write_finding(output, add_object(fields, findings), job);
        EACH (group, job->groups)
            write_group(add_object(fields, groups), job, group);
    }
    tie_number(fields, "schema", &(int){SCHEMA_VERSION}, 0);
    put_field(fields, "findings", findings);
    put_field(fields, "groups", groups);
    tie_list(fields, "jobs", &census->jobs, sizeof(struct job), job_keys);
    tie_texts(fields, "problems", &census->problems);
    write_object(output->file, fields.object);
    SAY(output, "\n");
}
