/* The hierarchy, the dependences and the waits, for Graphviz. */
#include "report/render/phrases.h"

#include <inttypes.h>

enum { MAX_SINGLE_TASKS = 200 };

struct drawing {
    struct output *output;
    const struct thread **stands_for; /* by thread index: the first of those that look alike */
    bool *is_cause;
    bool tasks_are_grouped;
};

void say_dot_label(struct output *output, const char *first, const char *second)
{
    const char *const lines[] = {first, second};
    SAY(output, "label=\"");
    for (size_t i = 0; i < COUNT_OF(lines) && lines[i]; i++) {
        SAY(output, i ? "\\n" : "");
        for (const char *letter = lines[i]; *letter; letter++)
            if (*letter == '&')
                SAY(output, "&amp;");
            else
                SAY(output, *letter == '"' || *letter == '\\' ? "\\%c" : "%c", *letter);
    }
    SAY(output, "\"");
}

static const char *thread_likeness(struct output *output, const struct thread *thread)
{
    const struct member *member = thread->member;
    const struct task *task = member && member->tasks.count ? member->tasks.items[0] : NULL;
    bool is_single = thread->wait.tasks.count || (member && thread_num_of(member) == 0);
    return TEXT(output, "%d %d %d %s", member ? member->region->id : -1, task ? task->id : -1,
                is_single ? thread->number : -1, activity_text(output, thread));
}

static int node_of(const struct drawing *drawing, const struct thread *thread)
{
    return drawing->stands_for[thread->index]->number;
}

static const char *task_node(const struct drawing *drawing, const struct task *task)
{
    if (task->kind != TASK_EXPLICIT)
        return TEXT(drawing->output, "region%d", task->region->id);
    return TEXT(drawing->output, "task%" PRIx64,
                drawing->tasks_are_grouped ? entry_of(task->construct) : (uint64_t)task->id);
}

static void draw_waits(const struct drawing *drawing, const struct thread *thread)
{
    struct output *output = drawing->output;
    const struct wait *wait = &thread->wait;
    const struct member *member = thread->member;
    EACH (task, wait->tasks)
        SAY(output, "  thread%d -> %s [color=red, constraint=false];\n", thread->number,
            task_node(drawing, task));
    if (wait->owner) {
        SAY(output, "  thread%d -> thread%d [color=red, fontcolor=red, constraint=false, ",
            thread->number, node_of(drawing, wait->owner));
        say_dot_label(output, wanted_text(drawing->output, wait), NULL);
        SAY(output, "];\n");
    }
    for (int number = 0; member && is_held_at_barrier(member) && number < member->region->size;
         number++) {
        const struct member *other = &member->region->members[number];
        if (other->thread && !is_held_at_barrier(other) &&
            drawing->stands_for[other->thread->index] == other->thread)
            SAY(output, "  thread%d -> thread%d [color=orange, style=dashed, constraint=false];\n",
                thread->number, other->thread->number);
    }
}

static void draw_threads(const struct drawing *drawing, group_list groups)
{
    struct output *output = drawing->output;
    EACH (group, groups) {
        const struct thread *thread = group->items[0];
        const struct member *member = thread->member;
        SAY(output, "  thread%d [style=\"rounded,filled\", fillcolor=%s, ", thread->number,
            drawing->is_cause[thread->index] ? "mistyrose" : "white");
        say_dot_label(
            output,
            TEXT(output, "%s: %s", threads_text(output, *group), state_text(output, thread)),
            where_text(output, thread));
        SAY(output, "];\n");
        if (member)
            SAY(output, "  %s -> thread%d [arrowhead=none];\n",
                task_node(drawing, top_task(member)), thread->number);
        draw_waits(drawing, thread);
    }
}

static void draw_task(const struct drawing *drawing, const struct task *task, const char *status)
{
    const struct task *generating = task->generating && task->generating->status != STATUS_COMPLETED
                                        ? task->generating
                                        : task->region->members[0].implicit;
    SAY(drawing->output, "  %s [shape=ellipse, ", task_node(drawing, task));
    say_dot_label(drawing->output, task_text(drawing->output, task), status);
    SAY(drawing->output, "];\n  %s -> %s;\n", task_node(drawing, generating),
        task_node(drawing, task));
}

static void draw_dependence(const struct drawing *drawing, const struct task *task,
                            const struct task *predecessor)
{
    SAY(drawing->output, "  %s -> %s [color=blue, style=dashed, constraint=false];\n",
        task_node(drawing, task), task_node(drawing, predecessor));
}

static void draw_tasks(const struct drawing *drawing)
{
    struct output *output = drawing->output;
    if (drawing->tasks_are_grouped) {
        task_group_list groups = group_tasks(output);
        EACH (group, groups) {
            draw_task(drawing, group->first, counts_text(output, group->counts, STATUS_RUNNING));
            EACH (predecessor, group->depends_on)
                draw_dependence(drawing, group->first, predecessor->first);
        }
        return;
    }
    EACH (task, output->snapshot->tasks) {
        if (task->kind == TASK_EXPLICIT && task->status != STATUS_COMPLETED)
            draw_task(drawing, task, status_names[task->status]);
        EACH (predecessor, task->depends_on)
            draw_dependence(drawing, task, predecessor);
    }
}

void render_dot(struct output *output)
{
    const struct snapshot *snapshot = output->snapshot;
    size_t explicit_tasks = 0;
    EACH (task, snapshot->tasks)
        explicit_tasks += task->kind == TASK_EXPLICIT;
    struct drawing drawing = {
        .output = output,
        .stands_for = NEW(ARENA_OF(output), const struct thread *, snapshot->threads.count),
        .is_cause = mark_causes(output->snapshot),
        .tasks_are_grouped = !output->all && explicit_tasks > MAX_SINGLE_TASKS};
    group_list groups = group_by_phrase(output, snapshot->threads, thread_likeness);
    EACH (group, groups)
        EACH (thread, *group)
            drawing.stands_for[thread->index] = group->items[0];
    EACH (thread, snapshot->threads)
        drawing.is_cause[drawing.stands_for[thread->index]->index] |=
            drawing.is_cause[thread->index];

    SAY(output, "strict digraph openmp {\n  nodesep=0.9;\n  node [shape=box, fontname=Helvetica, "
                "fontsize=11];\n  edge [fontname=Helvetica, fontsize=10];\n");
    EACH (region, snapshot->regions) {
        SAY(output, "  region%d [style=filled, fillcolor=aliceblue, ", region->id);
        say_dot_label(output, region_text(output, region),
                      region->level
                          ? TEXT(output, "level %d, team of %d", region->level, region->size)
                          : NULL);
        SAY(output, "];\n");
        if (region->generating || region->parent)
            SAY(output, "  %s -> region%d;\n",
                task_node(&drawing, region->generating ? region->generating
                                                       : region->parent->members[0].implicit),
                region->id);
    }
    draw_tasks(&drawing);
    draw_threads(&drawing, groups);
    SAY(output, "}\n");
}
