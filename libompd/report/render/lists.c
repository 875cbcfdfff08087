/* Tables of threads, tasks, locks and settings. */
#include "report/render/phrases.h"

void render_threads(struct output *output)
{
    SAY(output, "  %-6s %-8s %-10s %-5s %s\n", "Thread", "LWP", "Thread num", "Level", "State");
    EACH (thread, output->snapshot->threads) {
        const struct member *member = thread->member;
        SAY(output, "%c %-6d %-8d ", thread == output->selected ? '*' : ' ', thread->number,
            thread->lwp);
        if (member)
            SAY(output, "%-10s %-5d ",
                TEXT(output, "%d of %d", thread_num_of(member), member->region->size),
                member->region->level);
        else
            SAY(output, "%-10s %-5s ", "-", "-");
        SAY(output, "%s%s\n", state_text(output, thread), where_text(output, thread));
    }
}

static struct task_group *group_of(struct output *output, struct table *by_entry,
                                   task_group_list *groups, const struct task *task)
{
    struct task_group **group =
        (struct task_group **)table_at(ARENA_OF(output), by_entry, entry_of(task->construct));
    if (!*group) {
        *group = NEW(ARENA_OF(output), struct task_group, 1);
        (*group)->first = task;
        PUSH(ARENA_OF(output), *groups, *group);
    }
    return *group;
}

task_group_list group_tasks(struct output *output)
{
    task_group_list groups = {0};
    struct table by_entry = {0}, edges = {0};
    EACH (task, output->snapshot->tasks) {
        if (task->kind != TASK_EXPLICIT || task->status == STATUS_COMPLETED)
            continue;
        struct task_group *group = group_of(output, &by_entry, &groups, task);
        group->counts[task->status]++;
        EACH (predecessor, task->depends_on) {
            void **edge =
                table_at(ARENA_OF(output), &edges,
                         hash_word(entry_of(task->construct), entry_of(predecessor->construct)));
            if (!*edge)
                PUSH(ARENA_OF(output), group->depends_on,
                     group_of(output, &by_entry, &groups, predecessor));
            *edge = group;
        }
    }
    return groups;
}

const char *counts_text(struct output *output, const size_t counts[STATUS_COUNT], enum status first)
{
    const char *text = "";
    for (enum status status = first; status < STATUS_COMPLETED; status++)
        if (counts[status])
            text = TEXT(output, "%s%s%zu %s", text, *text ? ", " : "", counts[status],
                        status_names[status]);
    return text;
}

void render_tasks(struct output *output)
{
    task_group_list groups = group_tasks(output);
    EACH (group, groups) {
        SAY(output, "%s: %s\n", task_text(output, group->first),
            counts_text(output, group->counts, STATUS_RUNNING));
        EACH (predecessor, group->depends_on)
            SAY(output, "  waits for %s\n", task_text(output, predecessor->first));
    }
    if (groups.count == 0)
        SAY(output, output->snapshot->problems.count ? "No explicit task was found.\n"
                                                     : "There are no explicit tasks.\n");
}

struct lock_entry {
    struct hold lock; /* its certainty is that of the holder */
    const struct thread *holder;
    thread_list waiters;
};

struct lock_table {
    VECTOR(struct lock_entry *) entries;
    struct table by_identity;
};

static struct lock_entry *entry_for(struct output *output, struct lock_table *table,
                                    struct hold lock)
{
    struct lock_entry *entry = lock.identity ? table_get(&table->by_identity, lock.identity) : NULL;
    if (entry)
        return entry;
    entry = NEW(ARENA_OF(output), struct lock_entry, 1);
    entry->lock = lock;
    PUSH(ARENA_OF(output), table->entries, entry);
    *table_at(ARENA_OF(output), &table->by_identity, lock.identity) = entry;
    return entry;
}

static struct lock_table collect_locks(struct output *output)
{
    struct lock_table table = {0};
    EACH (thread, output->snapshot->threads) {
        const struct wait *wait = &thread->wait;
        if (!is_lock_wait(wait->kind))
            continue;
        struct lock_entry *entry = entry_for(output, &table,
                                             (struct hold){.kind = wait->kind,
                                                           .object = wait->object,
                                                           .identity = wait->identity,
                                                           .name = wait->name,
                                                           .taken_at = wait->taken_at,
                                                           .certainty = wait->owner_certainty});
        PUSH(ARENA_OF(output), entry->waiters, thread);
        if (!entry->holder)
            entry->holder = wait->owner;
    }
    EACH (thread, output->snapshot->threads)
        EACH (hold, thread->holds) {
            struct lock_entry *entry = entry_for(output, &table, *hold);
            if (entry->holder)
                continue;
            entry->holder = thread;
            entry->lock.certainty = hold->certainty;
            entry->lock.taken_at = hold->taken_at;
        }
    return table;
}

void render_locks(struct output *output)
{
    struct lock_table table = collect_locks(output);
    EACH (entry, table.entries) {
        const struct hold *lock = &entry->lock;
        SAY(output, "%s\n",
            entry->waiters.count ? wanted_text(output, &entry->waiters.items[0]->wait)
                                 : object_text(output, lock->kind, lock->object, lock->name));
        if (entry->holder)
            SAY(output, "  held by thread %d%s%s%s\n", entry->holder->number,
                certainty_mark(lock->certainty), lock->taken_at.file ? ", taken" : "",
                at_line_text(output, lock->taken_at));
        else
            SAY(output, "  holder unknown\n");
        group_list groups = group_by_phrase(output, entry->waiters, where_text);
        EACH (group, groups)
            SAY(output, "  wanted by %s%s\n", threads_text(output, *group),
                where_text(output, group->items[0]));
    }
    if (table.entries.count == 0)
        SAY(output, "No thread is seen to wait for a lock, or known to hold one.\n");
}

void render_env(struct output *output)
{
    EACH (setting, output->snapshot->settings)
        SAY(output, "%s\n", setting);
    if (!output->snapshot->settings.count)
        SAY(output, "The control variables are not known.\n");
}
