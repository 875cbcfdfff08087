/* The call tree of a job: as text, for Graphviz, and for flame graphs. */
#include "report/render/jobs.h"

#include <string.h>

enum { MAX_BRANCHES = 12 };

struct visit {
    const struct call_node *node;
    const struct visit *parent; /* null for the root */
    size_t index;               /* among its parent's children */
    int forks;                  /* how many branchings lie on the way to it */
    size_t number;
};

typedef VECTOR(struct visit *) visit_list;

/* Each node comes before its children. Only the first `limit` children of a node are entered. */
static visit_list walk(struct arena *arena, const struct call_node *root, size_t limit)
{
    visit_list visits = {0}, pending = {0};
    PUSH(arena, pending, NEW(arena, struct visit, 1));
    pending.items[0]->node = root;
    /* The list only grows, so `top` marks how much of it is still to be done. */
    for (size_t top = 1; top > 0;) {
        struct visit *visit = pending.items[--top];
        size_t count = visit->node->children.count;
        visit->number = visits.count;
        PUSH(arena, visits, visit);
        for (size_t i = count < limit ? count : limit; i-- > 0; top++) {
            if (top == pending.count)
                PUSH(arena, pending, NULL);
            pending.items[top] = NEW(arena, struct visit, 1);
            *pending.items[top] = (struct visit){visit->node->children.items[i], visit, i,
                                                 visit->forks + (count > 1), 0};
        }
    }
    return visits;
}

static bool starts_branch(const struct visit *visit)
{
    const struct call_node *parent = visit->parent->node;
    return parent->children.count > 1 || parent->process_count != visit->node->process_count;
}

void say_call_tree(struct job_output *output, const struct job *job)
{
    size_t limit = output->all ? SIZE_MAX : MAX_BRANCHES;
    visit_list visits = walk(JOB_ARENA(output), &job->tree, limit);
    EACH (visit, visits) {
        const struct call_node *node = visit->node;
        if (visit->parent) {
            bool is_fork = visit->parent->node->children.count > 1;
            SAY(output, "%*s%s%s%s", 2 * visit->forks, "", is_fork ? "+ " : "  ", node->step.name,
                node->step.site);
            if (starts_branch(visit))
                SAY(output, "  <%s>", processes_text(output, node->groups));
            SAY(output, "\n");
        }
        if (node->children.count > limit)
            SAY(output, "%*s  (the %zu rarest of %zu branches follow)\n", 2 * visit->forks, "",
                limit, node->children.count);
    }
}

static bool holds_only_causes(const struct call_node *node)
{
    EACH (group, node->groups)
        if (!group->is_cause)
            return false;
    return true;
}

static void say_dot_nodes(struct job_output *output, const struct job *job, size_t job_number)
{
    struct output plain = {.file = output->file};
    visit_list visits = walk(JOB_ARENA(output), &job->tree, SIZE_MAX);
    EACH (visit, visits) {
        const struct call_node *node = visit->node;
        SAY(output, "  call%zu_%zu [", job_number, visit->number);
        if (!visit->parent) {
            say_dot_label(&plain, processes_text(output, job->groups),
                          job->finding ? verdict_text(output, job->finding) : NULL);
            SAY(output, " shape=plaintext];\n");
            continue;
        }
        say_dot_label(&plain, JOB_TEXT(output, "%s%s", node->step.name, node->step.site), NULL);
        SAY(output, "%s];\n", holds_only_causes(node) ? " color=red" : "");
        SAY(output, "  call%zu_%zu -> call%zu_%zu [", job_number, visit->parent->number, job_number,
            visit->number);
        if (starts_branch(visit))
            say_dot_label(&plain, processes_text(output, node->groups), NULL);
        SAY(output, "];\n");
    }
}

void render_jobs_dot(struct job_output *output)
{
    SAY(output, "digraph job {\n  node [shape=box];\n");
    EACH (job, output->census->jobs)
        say_dot_nodes(output, job, job_at);
    SAY(output, "}\n");
}

/* Flame graphs merge frames by name, so calls from two places in one function need their sites. */
static const char *folded_name(struct job_output *output, const struct visit *visit,
                               struct table *name_counts)
{
    const struct path_step *step = &visit->node->step;
    bool is_ambiguous =
        (uintptr_t)table_get(name_counts, hash_text(visit->parent->number, step->name)) > 1;
    char *name = JOB_TEXT(output, "%s%s", step->name, is_ambiguous ? step->site : "");
    /* A semicolon would end the frame. */
    for (char *semicolon = strchr(name, ';'); semicolon; semicolon = strchr(semicolon, ';'))
        *semicolon = ',';
    return name;
}

static void say_folded(struct job_output *output, const struct job *job, const char *root)
{
    struct arena *arena = JOB_ARENA(output);
    visit_list visits = walk(arena, &job->tree, SIZE_MAX);
    const char **stacks = NEW(arena, const char *, visits.count);
    struct table name_counts = {0};
    stacks[0] = root;
    for (size_t i = 1; i < visits.count; i++) {
        const struct visit *visit = visits.items[i];
        void **count =
            table_at(arena, &name_counts, hash_text(visit->parent->number, visit->node->step.name));
        *count = (void *)((uintptr_t)*count + 1);
    }
    for (size_t i = 1; i < visits.count; i++) {
        const struct visit *visit = visits.items[i];
        const char *outer = stacks[visit->parent->number];
        stacks[i] = JOB_TEXT(output, "%s%s%s", outer, *outer ? ";" : "",
                             folded_name(output, visit, &name_counts));
        if (visit->node->thread_count)
            SAY(output, "%s %zu\n", stacks[i], visit->node->thread_count);
    }
}

void render_jobs_folded(struct job_output *output)
{
    EACH (job, output->census->jobs)
        say_folded(output, job,
                   output->census->jobs.count > 1 ? JOB_TEXT(output, "job %zu", job_at + 1) : "");
}
