/* Tables of threads, tasks and locks. */
#include "report/views.h"

void view_threads(const struct output *output)
{
    ompdr_t *report = output->report;
    ompdr_capture(report);
    SAY(output, "  %-6s %-8s %-10s %-5s %s\n", "Thread", "LWP", "Thread num", "Level", "State");
    EACH (thread, report->now.threads) {
        const struct seat *seat = thread_seat(thread);
        SAY(output, "%c %-6d %-8d ", thread->lwp == output->options.selected_lwp ? '*' : ' ',
            thread->number, thread->lwp);
        if (seat)
            SAY(output, "%-10s %-5d ",
                arena_printf(ARENA(report), "%d of %d", seat_number(seat), seat->region->size),
                seat->region->level);
        else
            SAY(output, "%-10s %-5s ", "-", "-");
        SAY(output, "%s%s\n", state_text(report, thread), where_text(report, thread));
    }
}

static struct task_group *group_of(ompdr_t *report, struct table *by_entry, task_group_list *groups,
                                   const struct task *task)
{
    struct task_group **group =
        (struct task_group **)table_at(ARENA(report), by_entry, task->entry.address);
    if (!*group) {
        *group = NEW(ARENA(report), struct task_group, 1);
        (*group)->first = task;
        PUSH(ARENA(report), *groups, *group);
    }
    return *group;
}

task_group_list group_tasks(ompdr_t *report)
{
    task_group_list groups = {0};
    struct table by_entry = {0}, edges = {0};
    EACH (task, report->now.tasks) {
        if (task->kind != ompdx_task_explicit || task->status == STATUS_COMPLETED)
            continue;
        struct task_group *group = group_of(report, &by_entry, &groups, task);
        group->counts[task->status]++;
        EACH (predecessor, task->depends_on) {
            void **edge = table_at(ARENA(report), &edges,
                                   hash_word(task->entry.address, predecessor->entry.address));
            if (!*edge)
                PUSH(ARENA(report), group->depends_on,
                     group_of(report, &by_entry, &groups, predecessor));
            *edge = group;
        }
    }
    return groups;
}

const char *counts_text(ompdr_t *report, const size_t counts[STATUS_COUNT], enum status first)
{
    const char *text = "";
    for (enum status status = first; status < STATUS_COMPLETED; status++)
        if (counts[status])
            text = arena_printf(ARENA(report), "%s%s%zu %s", text, *text ? ", " : "",
                                counts[status], status_name(status));
    return text;
}

void view_tasks(const struct output *output)
{
    ompdr_t *report = output->report;
    ompdr_capture(report);
    task_group_list groups = group_tasks(report);
    EACH (group, groups) {
        SAY(output, "%s: %s\n", task_text(report, group->first),
            counts_text(report, group->counts, STATUS_RUNNING));
        EACH (predecessor, group->depends_on)
            SAY(output, "  waits for %s\n", task_text(report, predecessor->first));
    }
    if (groups.count == 0)
        SAY(output, "There are no explicit tasks.\n");
}

struct lock_line {
    enum wait_kind kind;
    uint64_t object, site;
    const struct thread *holder;
    enum certainty certainty;
    thread_list waiters;
};

typedef VECTOR(struct lock_line *) lock_lines;

static struct lock_line *line_for(ompdr_t *report, struct table *table, lock_lines *lines,
                                  uint64_t key, enum wait_kind kind, uint64_t object)
{
    struct lock_line **line = (struct lock_line **)table_at(ARENA(report), table, key);
    if (!*line) {
        *line = NEW(ARENA(report), struct lock_line, 1);
        **line = (struct lock_line){.kind = kind, .object = object};
        PUSH(ARENA(report), *lines, *line);
    }
    return *line;
}

static lock_lines collect_locks(ompdr_t *report)
{
    lock_lines lines = {0};
    struct table table = {0};
    EACH (thread, report->now.threads) {
        const struct wait *wait = &thread->wait;
        if (!is_lock_wait(wait->kind))
            continue;
        uint64_t key = lock_key(thread, wait->kind, wait->object);
        struct lock_line *line =
            line_for(report, &table, &lines, key ? key : wait->identity, wait->kind, wait->object);
        PUSH(ARENA(report), line->waiters, thread);
        line->holder = wait->owner;
        line->certainty = wait->owner_certainty;
        line->site = wait->owner_site;
    }
    EACH (thread, report->now.threads) {

        EACH (hold, thread->holds) {
            uint64_t key = hold->object == UNKNOWN_OBJECT
                               ? (uintptr_t)hold
                               : lock_key(thread, hold->kind, hold->object);
            struct lock_line *line =
                line_for(report, &table, &lines, key, hold->kind, hold->object);
            if (!line->holder)
                *line = (struct lock_line){line->kind, line->object,    hold->site,
                                           thread,     hold->certainty, line->waiters};
        }
    }
    return lines;
}

void view_locks(const struct output *output)
{
    ompdr_t *report = output->report;
    ompdr_capture_locks(report);
    lock_lines lines = collect_locks(report);
    EACH (line, lines) {
        SAY(output, "%s\n", lock_text(report, line->kind, line->object));
        const char *site = site_text(report, line->site);
        if (line->holder)
            SAY(output, "  held by thread %d%s%s%s\n", line->holder->number,
                certainty_mark(line->certainty), *site ? ", taken" : "", site);
        else
            SAY(output, "  holder unknown\n");
        group_list groups = group_threads(report, line->waiters, where_text);
        EACH (group, groups)
            SAY(output, "  wanted by %s%s\n", threads_text(report, group->threads), group->text);
    }
    if (lines.count == 0)
        SAY(output, "No thread waits for a lock, and none is known to hold one.\n");
}
