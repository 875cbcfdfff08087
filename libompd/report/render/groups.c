/* The groups of a job. */
#include "report/model/json.h"
#include "report/render/phrases.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_RANGES = 64, MAX_NAMED = 8, MAX_KINDS = 16 };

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

static const char *thread_summary(struct output *output, const struct thread *thread)
{
    const struct whereabouts *where = &thread->where;
    const char *text = thread->state ? state_names[thread->state] : "in an unknown state";
    if (is_lock_wait(thread->wait.kind) && thread->wait.name && *thread->wait.name)
        text = TEXT(output, "%s %s", text, thread->wait.name);
    if (where->function)
        text = TEXT(output, "%s in %s", text, function_text(output, where->function));
    if (where->at_call)
        text = TEXT(output, "%s%s", text, at_line_text(output, where->source));
    return where->calls ? TEXT(output, "%s, inside %s", text, function_text(output, where->calls))
                        : text;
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

static void say_pid(FILE *file, const struct process_id *id)
{
    fprintf(file, "%d%s%s", id->pid, id->host ? " on " : "", id->host ? id->host : "");
}

static void say_processes(struct arena *arena, FILE *file, const struct process_group *group)
{
    number_list ranks = {0};
    EACH (id, group->processes)
        if (id->rank >= 0)
            PUSH(arena, ranks, id->rank);
    size_t unranked = group->processes.count - ranks.count, named = 0;
    if (ranks.count)
        fprintf(file, "rank%s %s%s", plural(ranks.count), format_ranges(arena, &ranks, MAX_RANGES),
                unranked ? " and " : "");
    if (unranked)
        fprintf(file, "pid%s ", plural(unranked));
    EACH (id, group->processes)
        if (id->rank < 0 && named < MAX_NAMED) {
            fputs(named++ ? ", " : "", file);
            say_pid(file, id);
        }
    if (unranked > named)
        fprintf(file, " and %zu more", unranked - named);
}

static void say_group(struct job *job, FILE *file, struct process_group *group)
{
    const struct process_id *first = group->processes.items[0];
    struct group_summary summary = summarize(group);
    fputc('\n', file);
    say_processes(&job->arena, file, group);
    fprintf(file, ": %s\n", *summary.findings ? summary.findings : "no finding");
    if (summary.messages.count && (group->processes.count > 1 || first->rank >= 0)) {
        fputs("  In pid ", file);
        say_pid(file, first);
        fputs(":\n", file);
    }
    EACH (message, summary.messages)
        fprintf(file, "  %s\n", message);
    EACH (line, summary.threads)
        fprintf(file, "  %s\n", line);
}

void render_job(struct job *job, FILE *file)
{
    fprintf(file, "%zu process%s in %zu state%s\n", job->process_count,
            job->process_count == 1 ? "" : "es", job->groups.count, plural(job->groups.count));
    EACH (group, job->groups)
        say_group(job, file, group);
    EACH (problem, job->problems)
        fprintf(file, "Not read: %s\n", problem);
}

static void process_id_keys(struct fields fields, void *structure)
{
    struct process_id *id = structure;
    tie_number(fields, "rank", &id->rank, -1);
    tie_number(fields, "pid", &id->pid, 0);
    tie_text(fields, "host", &id->host);
}

static void group_keys(struct fields fields, void *structure)
{
    struct process_group *group = structure;
    struct group_summary summary = summarize(group);
    tie_list(fields, "processes", &group->processes, sizeof(struct process_id), process_id_keys);
    tie_text(fields, "findings", &summary.findings);
    tie_texts(fields, "messages", &summary.messages);
    tie_texts(fields, "threads", &summary.threads);
}

void render_job_json(struct job *job, FILE *file)
{
    struct fields fields = {&(struct document){0}, json_object_new_object(), false};
    tie_number(fields, "schema", &(int){SCHEMA_VERSION}, 0);
    tie_list(fields, "groups", &job->groups, sizeof(struct process_group), group_keys);
    tie_texts(fields, "problems", &job->problems);
    write_object(file, fields.object);
    fputc('\n', file);
}
