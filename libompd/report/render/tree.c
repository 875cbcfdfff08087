/* The regions, threads and tasks of the whole process. Members that look alike share a line, and so
 * do the teams that they have forked. */
#include "report/render/phrases.h"

#include <stdlib.h>

enum { MAX_GROUPS = 8, MAX_TASK_LINES = 6, MAX_DEPTH = 8, MAX_INDENT = 40, DEEPEST = 1000 };

struct tree {
    struct output *output;
    uint64_t *likenesses; /* by region id: a hash of all that is shown of it */
};

static const char *member_text(struct output *output, const struct member *member)
{
    if (!member->thread)
        return member->lost ? "no longer exists" : "not known";
    if (member->inner)
        return "forked";
    if (member != member->thread->member && is_in_target_region(member->thread))
        return TEXT(output, "in a target region, %s%s", state_text(output, member->thread),
                    where_text(output, member->thread));
    if (member != member->thread->member) {
        int runtime = member->thread->runtime;
        return runtime >= 0 && runtime != member->region->runtime ? "active in another runtime"
                                                                  : "not yet or no longer in it";
    }
    return TEXT(output, "%s%s%s", state_text(output, member->thread),
                where_text(output, member->thread), awaited_target_text(output, member->thread));
}

static const char *target_text(struct output *output, const struct scope *target)
{
    return TEXT(output, "%s, %s", scope_text(output, target), device_text(output, target));
}

/* libgomp gives a target region an initial task of its own. Null if the region is no such one. */
static const struct scope *target_behind(const struct region *region)
{
    const struct scope *scope = region->members[0].implicit->scope;
    return scope && scope->kind == SCOPE_TARGET ? scope : NULL;
}

/* The target region that a member has launched, if the runtime has no region for it. Or null. */
static const struct scope *launched_target(const struct member *member)
{
    const struct scope *target = target_launched_by(top_task(member));
    return target && !target->task ? target : NULL;
}

/* The helpers that have no task are listed with the other threads outside all regions. */
static bool is_resting_helper(const struct member *member)
{
    return member->region->is_helpers && (!member->thread || member->thread->state == STATE_IDLE);
}

static uint64_t member_likeness(const struct tree *tree, const struct member *member)
{
    uint64_t likeness = hash_text(member->inner ? tree->likenesses[member->inner->id] : 0,
                                  member_text(tree->output, member));
    EACH (task, member->tasks)
        likeness = hash_word(likeness, entry_of(task->construct));
    if (launched_target(member))
        likeness = hash_text(likeness, target_text(tree->output, launched_target(member)));
    return tree->output->all ? (uintptr_t)member : likeness;
}

static int deepest_first(const void *first, const void *second)
{
    return (*(struct region *const *)second)->level - (*(struct region *const *)first)->level;
}

static void find_likenesses(struct tree *tree)
{
    const struct snapshot *snapshot = tree->output->snapshot;
    struct region **regions = NEW(ARENA_OF(tree->output), struct region *, snapshot->regions.count);
    tree->likenesses = NEW(ARENA_OF(tree->output), uint64_t, snapshot->regions.count);
    EACH (region, snapshot->regions)
        regions[region->id] = region;
    qsort(regions, snapshot->regions.count, sizeof(struct region *), deepest_first);
    for (size_t i = 0; i < snapshot->regions.count; i++) {
        const struct region *region = regions[i];
        uint64_t likeness = hash_word(entry_of(region->construct), (uint64_t)region->runtime);
        for (int status = STATUS_QUEUED; status < STATUS_COMPLETED; status++)
            likeness = hash_word(likeness, region->task_counts[status]);
        for (int number = 0; number < region->size; number++)
            likeness += hash_word(0, member_likeness(tree, &region->members[number]));
        tree->likenesses[region->id] = likeness;
    }
}

static void indent(const struct tree *tree, int depth)
{
    SAY(tree->output, "%*s", 2 * (depth < MAX_INDENT ? depth : MAX_INDENT), "");
}

static void say_tasks(const struct tree *tree, const struct member *member, int depth)
{
    struct task *const *tasks = member->tasks.items;
    for (size_t left = member->tasks.count, run, lines = 0; left; left -= run) {
        indent(tree, depth);
        if (!tree->output->all && lines++ == MAX_TASK_LINES && left > 2) {
            run = left - 1;
            SAY(tree->output, "... %zu more tasks\n", run);
            continue;
        }
        for (run = 1; run < left && entry_of(tasks[left - 1 - run]->construct) ==
                                        entry_of(tasks[left - 1]->construct);)
            run++;
        SAY(tree->output, run > 1 ? "%s, %zu deep\n" : "%s\n",
            task_text(tree->output, tasks[left - 1]), run);
    }
}

static void say_regions(const struct tree *tree, region_list regions, int depth);

static void say_members(const struct tree *tree, member_list members, int depth)
{
    struct output *output = tree->output;
    const struct member *first = members.items[0];
    thread_list threads = {0};
    region_list inner = {0};
    number_list numbers = {0};
    EACH (member, members) {
        PUSH(ARENA_OF(output), numbers, thread_num_of(member));
        if (member->thread)
            PUSH(ARENA_OF(output), threads, member->thread);
        if (member->inner && member->inner->level > member->region->level)
            PUSH(ARENA_OF(output), inner, member->inner);
    }
    indent(tree, depth);
    SAY(tree->output, "%s", threads.count ? threads_text(output, threads) : "thread");
    if (first->region->level > 0 && !first->region->is_helpers)
        SAY(tree->output, " (num %s)", format_ranges(ARENA_OF(output), &numbers, 4));
    SAY(tree->output, first->inner ? "\n" : ": %s\n", member_text(output, first));
    say_tasks(tree, first, depth + 1);
    if (launched_target(first)) {
        indent(tree, depth + 1);
        SAY(output, "%s\n", target_text(output, launched_target(first)));
    }
    if (inner.count)
        say_regions(tree, inner, depth + 1);
}

/* The regions look alike. */
static void say_regions(const struct tree *tree, region_list regions, int depth)
{
    struct output *output = tree->output;
    const struct region *first = regions.items[0];
    indent(tree, depth);
    if (depth > 2 * (output->all ? DEEPEST : MAX_DEPTH)) {
        SAY(output, "... deeper levels\n");
        return;
    }
    const struct scope *target = target_behind(first);
    SAY(output, "%s", target ? target_text(output, target) : region_text(output, first));
    if (first->level == 0 && first->runtime >= 0 && output->snapshot->runtimes.count > 1)
        SAY(output, " of %s", base_name(output->snapshot->runtimes.items[first->runtime]->path));
    if (first->level > 0 && !first->is_helpers)
        SAY(output, ": level %d, %s of %d", first->level,
            regions.count > 1 ? TEXT(output, "%zu teams", regions.count) : "team", first->size);
    const char *pending = counts_text(output, first->task_counts, STATUS_QUEUED);
    SAY(output, *pending ? "; tasks: %s\n" : "%s\n", pending);

    VECTOR(member_list *) groups = {0};
    struct table by_likeness = {0};
    EACH (region, regions)
        EACH_MEMBER (member, region) {
            if (is_resting_helper(member))
                continue;
            member_list **group = (member_list **)table_at(ARENA_OF(output), &by_likeness,
                                                           member_likeness(tree, member));
            if (!*group) {
                *group = NEW(ARENA_OF(output), member_list, 1);
                PUSH(ARENA_OF(output), groups, *group);
            }
            PUSH(ARENA_OF(output), **group, member);
        }
    size_t unsaid = 0;
    for (size_t i = 0; i < groups.count; i++)
        if (output->all || i < MAX_GROUPS)
            say_members(tree, *groups.items[i], depth + 1);
        else
            unsaid += groups.items[i]->count;
    if (unsaid) {
        indent(tree, depth + 1);
        SAY(output, "... and %zu more threads\n", unsaid);
    }
}

static const char *state_and_place(struct output *output, const struct thread *thread)
{
    return TEXT(output, "%s%s", state_text(output, thread), where_text(output, thread));
}

static const char *region_on_stack_text(struct output *output, const struct thread *thread)
{
    const struct scope *scope = region_on_stack(thread);
    if (!scope->forker)
        return scope_text(output, scope);
    return TEXT(output, "%s, forked by thread %d~", scope_text(output, scope),
                scope->forker->number);
}

/* Stacks do not tell levels or thread numbers, so each thread is under its innermost region. */
static void say_regions_on_stacks(struct output *output, thread_list threads)
{
    group_list regions = group_by_phrase(output, threads, region_on_stack_text);
    EACH (region, regions) {
        SAY(output, "%s\n", region_on_stack_text(output, region->items[0]));
        group_list groups = group_by_phrase(output, *region, state_and_place);
        EACH (group, groups)
            SAY(output, "  %s: %s\n", threads_text(output, *group),
                state_and_place(output, group->items[0]));
    }
}

void render_tree(struct output *output)
{
    struct tree tree = {output, NULL};
    find_likenesses(&tree);
    VECTOR(region_list *) roots = {0};
    struct table by_likeness = {0};
    EACH (region, output->snapshot->regions) {
        if (region->forker)
            continue;
        region_list **group =
            (region_list **)table_at(ARENA_OF(output), &by_likeness, tree.likenesses[region->id]);
        if (!*group) {
            *group = NEW(ARENA_OF(output), region_list, 1);
            PUSH(ARENA_OF(output), roots, *group);
        }
        PUSH(ARENA_OF(output), **group, region);
    }
    EACH (regions, roots)
        say_regions(&tree, *regions, 0);

    thread_list on_stacks = {0}, outside = {0};
    EACH (thread, output->snapshot->threads) {
        if (region_on_stack(thread))
            PUSH(ARENA_OF(output), on_stacks, thread);
        else if (!thread->member)
            PUSH(ARENA_OF(output), outside, thread);
    }
    say_regions_on_stacks(output, on_stacks);
    group_list groups = group_by_phrase(output, outside, state_text);
    EACH (group, groups)
        SAY(output, "%s: %s\n", threads_text(output, *group), state_text(output, group->items[0]));
}
