/* The regions, threads and tasks of the whole process. Members that look alike share a line, and so
 * do the teams that they have forked. */
#include "report/views.h"

#include <stdlib.h>

enum { MAX_GROUPS = 8, MAX_TASK_LINES = 6, MAX_DEPTH = 8, MAX_INDENT = 40, DEEPEST = 1000 };

struct tree {
    const struct output *output;
    ompdr_t *report;
    uint64_t *looks; /* of each region, by id */
};

static const char *member_text(ompdr_t *report, const struct seat *seat)
{
    if (!seat->thread)
        return seat->lost ? "no longer exists" : "not known";
    if (seat->inner)
        return "forked";
    if (seat != thread_seat(seat->thread))
        return seat->thread->view && seat->thread->view->runtime != seat->region->runtime
                   ? "active in another runtime"
                   : "not yet or no longer in it";
    return arena_printf(ARENA(report), "%s%s", state_text(report, seat->thread),
                        where_text(report, seat->thread));
}

static uint64_t seat_look(const struct tree *tree, const struct seat *seat)
{
    uint64_t look =
        hash_text(seat->inner ? tree->looks[seat->inner->id] : 0, member_text(tree->report, seat));
    EACH (task, seat->tasks)
        look = hash_word(look, task->entry.address);
    return tree->output->options.all ? (uintptr_t)seat : look;
}

static int deepest_first(const void *first, const void *second)
{
    return (*(struct region *const *)second)->level - (*(struct region *const *)first)->level;
}

static void find_looks(struct tree *tree)
{
    const struct snapshot *now = &tree->report->now;
    struct region **regions = NEW(ARENA(tree->report), struct region *, now->regions.count);
    tree->looks = NEW(ARENA(tree->report), uint64_t, now->regions.count);
    EACH (region, now->regions)
        regions[region->id] = region;
    qsort(regions, now->regions.count, sizeof(struct region *), deepest_first);
    for (size_t i = 0; i < now->regions.count; i++) {
        const struct region *region = regions[i];
        uint64_t look = hash_word(region->entry.address, (uint64_t)region->runtime);
        for (int status = STATUS_QUEUED; status < STATUS_COMPLETED; status++)
            look = hash_word(look, region->task_counts[status]);
        for (int number = 0; number < region->size; number++)
            look += hash_word(0, seat_look(tree, &region->seats[number]));
        tree->looks[region->id] = look;
    }
}

static void indent(const struct tree *tree, int depth)
{
    SAY(tree->output, "%*s", 2 * (depth < MAX_INDENT ? depth : MAX_INDENT), "");
}

static void say_tasks(const struct tree *tree, const struct seat *seat, int depth)
{
    struct task *const *tasks = seat->tasks.items;
    for (size_t left = seat->tasks.count, run, lines = 0; left; left -= run) {
        indent(tree, depth);
        if (!tree->output->options.all && lines++ == MAX_TASK_LINES && left > 2) {
            SAY(tree->output, "... %zu more tasks\n", run = left - 1);
            continue;
        }
        for (run = 1;
             run < left && tasks[left - 1 - run]->entry.address == tasks[left - 1]->entry.address;)
            run++;
        SAY(tree->output, run > 1 ? "%s, %zu deep\n" : "%s\n",
            task_text(tree->report, tasks[left - 1]), run);
    }
}

static void say_regions(const struct tree *tree, region_list regions, int depth);

static void say_members(const struct tree *tree, seat_list seats, int depth)
{
    ompdr_t *report = tree->report;
    const struct seat *first = seats.items[0];
    thread_list threads = {0};
    region_list inner = {0};
    number_list numbers = {0};
    EACH (seat, seats) {
        PUSH(ARENA(report), numbers, seat_number(seat));
        if (seat->thread)
            PUSH(ARENA(report), threads, seat->thread);
        if (seat->inner && seat->inner->level > seat->region->level)
            PUSH(ARENA(report), inner, seat->inner);
    }
    indent(tree, depth);
    SAY(tree->output, "%s", threads.count ? threads_text(report, threads) : "thread");
    if (first->region->level > 0)
        SAY(tree->output, " (num %s)", format_ranges(ARENA(report), &numbers, 4));
    SAY(tree->output, first->inner ? "\n" : ": %s\n", member_text(report, first));
    say_tasks(tree, first, depth + 1);
    if (inner.count)
        say_regions(tree, inner, depth + 1);
}

/* The regions look alike. */
static void say_regions(const struct tree *tree, region_list regions, int depth)
{
    ompdr_t *report = tree->report;
    const struct output *output = tree->output;
    const struct region *first = regions.items[0];
    indent(tree, depth);
    if (depth > 2 * (output->options.all ? DEEPEST : MAX_DEPTH)) {
        SAY(output, "... deeper levels\n");
        return;
    }
    SAY(output, "%s", task_text(report, first->seats[0].implicit));
    if (first->level == 0 && report->now.runtimes.count > 1)
        SAY(output, " of %s", base_name(report->now.runtimes.items[first->runtime]->path));
    if (first->level > 0)
        SAY(output, ": level %d, %s of %d", first->level,
            regions.count > 1 ? arena_printf(ARENA(report), "%zu teams", regions.count) : "team",
            first->size);
    const char *pending = counts_text(report, first->task_counts, STATUS_QUEUED);
    SAY(output, *pending ? "; tasks: %s\n" : "%s\n", pending);

    VECTOR(seat_list *) groups = {0};
    struct table by_look = {0};
    EACH (region, regions)
        for (struct seat *seat = region->seats; seat < region->seats + region->size; seat++) {
            seat_list **group =
                (seat_list **)table_at(ARENA(report), &by_look, seat_look(tree, seat));
            if (!*group)
                PUSH(ARENA(report), groups, *group = NEW(ARENA(report), seat_list, 1));
            PUSH(ARENA(report), **group, seat);
        }
    size_t unsaid = 0;
    for (size_t i = 0; i < groups.count; i++)
        if (output->options.all || i < MAX_GROUPS)
            say_members(tree, *groups.items[i], depth + 1);
        else
            unsaid += groups.items[i]->count;
    if (unsaid) {
        indent(tree, depth + 1);
        SAY(output, "... and %zu more threads\n", unsaid);
    }
}

void view_tree(const struct output *output)
{
    ompdr_t *report = output->report;
    struct tree tree = {output, report, NULL};
    ompdr_capture(report);
    find_looks(&tree);
    bool *is_forked = NEW(ARENA(report), bool, report->now.regions.count);
    EACH (region, report->now.regions)
        for (int number = 0; number < region->size; number++)
            if (region->seats[number].inner)
                is_forked[region->seats[number].inner->id] = true;
    VECTOR(region_list *) roots = {0};
    struct table by_look = {0};
    EACH (region, report->now.regions) {
        if (is_forked[region->id])
            continue;
        region_list **group =
            (region_list **)table_at(ARENA(report), &by_look, tree.looks[region->id]);
        if (!*group)
            PUSH(ARENA(report), roots, *group = NEW(ARENA(report), region_list, 1));
        PUSH(ARENA(report), **group, region);
    }
    EACH (regions, roots)
        say_regions(&tree, *regions, 0);

    thread_list outside = {0};
    EACH (thread, report->now.threads)
        if (!thread_seat(thread))
            PUSH(ARENA(report), outside, thread);
    group_list groups = group_threads(report, outside, state_text);
    EACH (group, groups)
        SAY(output, "%s: %s\n", threads_text(report, group->threads), group->text);
}
