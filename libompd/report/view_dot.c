/* The hierarchy, the dependences and the waits, for Graphviz. */
#include "report/views.h"

#include <inttypes.h>

enum { MAX_SINGLE_TASKS = 200 };

struct drawing {
    const struct output *output;
    ompdr_t *report;
    const struct thread **stands_for; /* by thread index: the first of those that look alike */
    bool *is_cause;
    bool tasks_are_grouped;
};

static void say_label(const struct output *output, const char *first, const char *second)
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

static const char *thread_look(ompdr_t *report, const struct thread *thread)
{
    const struct seat *seat = thread_seat(thread);
    const struct task *task = seat && seat->tasks.count ? seat->tasks.items[0] : NULL;
    bool is_single = thread->holds.count || thread->wait.tasks.count ||
                     (thread->view && thread->view->seats.count > 1);
    return arena_printf(ARENA(report), "%d %d %d %s", seat ? seat->region->id : -1,
                        task ? task->id : -1, is_single ? thread->number : -1,
                        activity_text(report, thread));
}

static int node_of(const struct drawing *drawing, const struct thread *thread)
{
    return drawing->stands_for[thread->index]->number;
}

static const char *task_node(const struct drawing *drawing, const struct task *task)
{
    if (task->kind != ompdx_task_explicit)
        return arena_printf(ARENA(drawing->report), "region%d", task->region->id);
    return arena_printf(ARENA(drawing->report), "task%" PRIx64,
                        drawing->tasks_are_grouped ? task->entry.address : (uint64_t)task->id);
}

static void draw_waits(const struct drawing *drawing, const struct thread *thread)
{
    const struct output *output = drawing->output;
    const struct wait *wait = &thread->wait;
    const struct seat *seat = thread_seat(thread);
    EACH (task, wait->tasks)
        SAY(output, "  thread%d -> %s [color=red, constraint=false];\n", thread->number,
            task_node(drawing, task));
    if (is_lock_wait(wait->kind) && wait->owner) {
        SAY(output, "  thread%d -> thread%d [color=red, fontcolor=red, constraint=false, ",
            thread->number, node_of(drawing, wait->owner));
        say_label(output, lock_text(drawing->report, wait->kind, wait->object), NULL);
        SAY(output, "];\n");
    }
    for (int number = 0; seat && is_held_at_barrier(seat) && number < seat->region->size;
         number++) {
        const struct seat *other = &seat->region->seats[number];
        if (other->thread && !is_held_at_barrier(other) &&
            drawing->stands_for[other->thread->index] == other->thread)
            SAY(output, "  thread%d -> thread%d [color=orange, style=dashed, constraint=false];\n",
                thread->number, other->thread->number);
    }
}

static void draw_threads(const struct drawing *drawing, group_list groups)
{
    const struct output *output = drawing->output;
    ompdr_t *report = drawing->report;
    EACH (group, groups) {
        const struct thread *thread = group->threads.items[0];
        const struct seat *seat = thread_seat(thread);
        SAY(output, "  thread%d [style=\"rounded,filled\", fillcolor=%s, ", thread->number,
            drawing->is_cause[thread->index] ? "mistyrose" : "white");
        say_label(output,
                  arena_printf(ARENA(report), "%s: %s", threads_text(report, group->threads),
                               state_text(report, thread)),
                  where_text(report, thread));
        SAY(output, "];\n");
        if (seat)
            SAY(output, "  %s -> thread%d [arrowhead=none];\n", task_node(drawing, seat_top(seat)),
                thread->number);
        draw_waits(drawing, thread);
    }
}

static void draw_task(const struct drawing *drawing, const struct task *task, const char *status)
{
    const struct task *generating = task->generating && task->generating->status != STATUS_COMPLETED
                                        ? task->generating
                                        : task->region->seats[0].implicit;
    SAY(drawing->output, "  %s [shape=ellipse, ", task_node(drawing, task));
    say_label(drawing->output, task_text(drawing->report, task), status);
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
    ompdr_t *report = drawing->report;
    if (drawing->tasks_are_grouped) {
        task_group_list groups = group_tasks(report);
        EACH (group, groups) {
            draw_task(drawing, group->first, counts_text(report, group->counts, STATUS_RUNNING));
            EACH (predecessor, group->depends_on)
                draw_dependence(drawing, group->first, predecessor->first);
        }
        return;
    }
    EACH (task, report->now.tasks) {
        if (task->kind == ompdx_task_explicit && task->status != STATUS_COMPLETED)
            draw_task(drawing, task, status_name(task->status));
        EACH (predecessor, task->depends_on)
            draw_dependence(drawing, task, predecessor);
    }
}

void view_dot(const struct output *output)
{
    ompdr_t *report = output->report;
    const struct snapshot *now = &report->now;
    diagnose(report);
    struct drawing drawing = {
        output, report, NEW(ARENA(report), const struct thread *, now->threads.count),
        NEW(ARENA(report), bool, now->threads.count),
        !output->options.all && now->tasks.count - now->seat_count > MAX_SINGLE_TASKS};
    group_list groups = group_threads(report, now->threads, thread_look);
    EACH (group, groups)
        EACH (thread, group->threads)
            drawing.stands_for[thread->index] = group->threads.items[0];
    EACH (finding, now->findings)
        EACH (thread, finding->threads)
            drawing.is_cause[drawing.stands_for[thread->index]->index] = true;

    SAY(output, "strict digraph openmp {\n  nodesep=0.9;\n  node [shape=box, fontname=Helvetica, "
                "fontsize=11];\n  edge [fontname=Helvetica, fontsize=10];\n");
    EACH (region, now->regions) {
        SAY(output, "  region%d [style=filled, fillcolor=aliceblue, ", region->id);
        say_label(output, task_text(report, region->seats[0].implicit),
                  region->level ? arena_printf(ARENA(report), "level %d, team of %d", region->level,
                                               region->size)
                                : NULL);
        SAY(output, "];\n");
        if (region->generating || region->parent)
            SAY(output, "  %s -> region%d;\n",
                task_node(&drawing, region->generating ? region->generating
                                                       : region->parent->seats[0].implicit),
                region->id);
    }
    draw_tasks(&drawing);
    draw_threads(&drawing, groups);
    SAY(output, "}\n");
}
