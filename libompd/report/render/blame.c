/* The words for ranks, and for the finding of a job. */
#include "report/render/jobs.h"

#include <ctype.h>
#include <string.h>

enum { MAX_RANGES = 64, MAX_PIDS = 8, MAX_CLAUSES = 4 };

static const char *ranks_text(struct job_output *output, number_list *ranks)
{
    struct arena scratch = {0};
    const char *text = JOB_TEXT(output, "rank%s %s", plural(ranks->count),
                                format_ranges(&scratch, ranks, MAX_RANGES));
    arena_clear(&scratch);
    return text;
}

const char *processes_text(struct job_output *output, process_group_list groups)
{
    struct arena scratch = {0};
    number_list ranks = {0};
    const char *pids = "";
    size_t unranked = 0;
    EACH (group, groups)
        EACH (id, group->processes) {
            if (id->rank >= 0)
                PUSH(&scratch, ranks, id->rank);
            else if (unranked++ < MAX_PIDS)
                pids = JOB_TEXT(output, "%s%s%d%s%s", pids, *pids ? ", " : "", id->pid,
                                id->host ? " on " : "", id->host ? id->host : "");
        }
    const char *text = ranks.count ? ranks_text(output, &ranks) : "";
    arena_clear(&scratch);
    if (unranked)
        text = JOB_TEXT(output, "%s%spid%s %s", text, *text ? " and " : "", plural(unranked), pids);
    return unranked > MAX_PIDS ? JOB_TEXT(output, "%s and %zu more", text, unranked - MAX_PIDS)
                               : text;
}

const char *verdict_text(struct job_output *output, const struct job_finding *finding)
{
    number_list ranks = finding->ranks;
    const char *subject = ranks_text(output, &ranks);
    if (finding->kind == JOB_COLLECTIVE_MISMATCH && !finding->waiters.count)
        return JOB_TEXT(output, "%s are in different MPI calls", subject);
    if (finding->kind == JOB_COLLECTIVE_MISMATCH)
        return JOB_TEXT(output, "%s %s in another MPI call than the rest", subject,
                        ranks.count == 1 ? "is" : "are");
    return JOB_TEXT(output, "%s hold%s up the job", subject, ranks.count == 1 ? "s" : "");
}

static const char *capitalized(char *text)
{
    *text = (char)toupper((unsigned char)*text);
    return text;
}

const char *missing_text(struct job_output *output, const struct job *job)
{
    const char *ranges = "";
    if (!job->missing.count)
        return NULL;
    for (size_t i = 0; i < job->missing.count && i < MAX_RANGES; i++) {
        const struct rank_range *range = job->missing.items[i];
        ranges = JOB_TEXT(output, "%s%s%d", ranges, i ? ", " : "", range->first);
        if (range->last > range->first)
            ranges = JOB_TEXT(output, "%s-%d", ranges, range->last);
    }
    bool is_one =
        job->missing.count == 1 && job->missing.items[0]->first == job->missing.items[0]->last;
    return JOB_TEXT(output, "Missing from the input: rank%s %s%s.%s", is_one ? "" : "s", ranges,
                    job->missing.count > MAX_RANGES ? " and more" : "",
                    job->finding || job->all_wait_in_mpi ? " The cause may lie there." : "");
}

/* The step at which a path leaves the paths of other ranks. Null if it does not. */
static const struct path_step *
parting_step(const struct job *job, const struct process_group *group, const struct thread *thread)
{
    const struct call_node *node = &job->tree;
    const struct path_step *parting = NULL;
    EACH (path, group->paths)
        for (size_t i = 0; path->thread == thread && i < path->steps.count; i++) {
            const struct call_node *parent = node;
            EACH (child, parent->children)
                if (child->step.key == path->steps.items[i].key)
                    node = child;
            if (node->process_count < parent->process_count)
                parting = &node->step;
        }
    return parting;
}

/* The finding of a process is put in the words of its own report. */
static const char *group_sentence(struct job_output *output, const struct job *job,
                                  struct process_group *group)
{
    struct output own = {.snapshot = &group->example};
    const struct finding *halting = halting_finding(own.snapshot);
    const struct thread *leader = leading_thread(own.snapshot);
    const char *subject = processes_text(output, (process_group_list){&group, 1});
    bool is_one = group->processes.count == 1;
    if (halting && halting->kind == FINDING_STOPPED)
        return capitalized(JOB_TEXT(output, "%s %s been stopped by a signal%s.", subject,
                                    is_one ? "has" : "have",
                                    leader ? where_text(&own, leader) : ""));
    if (halting)
        return capitalized(JOB_TEXT(output, "%s cannot go on (%s): %s", subject,
                                    finding_kind_name(halting), finding_message(&own, halting)));
    /* The ranks of a group each have a peer of their own. */
    struct thread shown = *leader;
    if (!is_one)
        shown.wait.mpi.peer = shown.wait.mpi.tag = -1;
    if (!is_one && shown.wait.kind == WAIT_IO)
        shown.wait.file = NULL;
    const char *path = "";
    const struct path_step *parting =
        job->finding->kind == JOB_COLLECTIVE_MISMATCH ? parting_step(job, group, leader) : NULL;
    if (parting && *parting->site && !strstr(where_text(&own, leader), parting->site))
        path = JOB_TEXT(output, ", by way of %s%s", parting->name, parting->site);
    return capitalized(JOB_TEXT(output, "%s %s %s%s.", subject, is_one ? "is" : "are",
                                activity_text(&own, &shown), path));
}

static void add_sentences(struct job_output *output, text_list *sentences, const struct job *job,
                          process_group_list groups)
{
    size_t shown = output->all || groups.count <= MAX_CLAUSES ? groups.count : MAX_CLAUSES - 1;
    for (size_t i = 0; i < shown; i++)
        PUSH(JOB_ARENA(output), *sentences, group_sentence(output, job, groups.items[i]));
    process_group_list rest = {groups.items + shown, groups.count - shown};
    if (rest.count)
        PUSH(JOB_ARENA(output), *sentences,
             capitalized(JOB_TEXT(output, "%s %s.", processes_text(output, rest),
                                  rest.items[0]->is_cause ? "are in yet other places"
                                                          : "wait in other MPI calls")));
}

text_list job_finding_sentences(struct job_output *output, const struct job *job)
{
    const struct job_finding *finding = job->finding;
    text_list sentences = {0};
    add_sentences(output, &sentences, job, finding->causes);
    if (finding->waiters.count)
        add_sentences(output, &sentences, job, finding->waiters);
    if (finding->rests_on_one_look)
        PUSH(JOB_ARENA(output), sentences,
             "One look cannot tell a lasting wait from a passing one, so the job may be going on.");
    else if (finding->may_pass)
        PUSH(JOB_ARENA(output), sentences,
             "What holds up the job is not blocked for good, so it may only be slow.");
    if (job->missing.count)
        PUSH(JOB_ARENA(output), sentences, missing_text(output, job));
    return sentences;
}
