/* Merges the call paths of a job's groups into one tree. */
#include "report/compare/groups.h"

#include <stdlib.h>

struct growth {
    struct arena *arena;
    struct table nodes_by_key;
    VECTOR(struct call_node *) nodes;
};

static struct call_node *child_for(struct growth *growth, struct call_node *parent,
                                   const struct path_step *step)
{
    uint64_t key = hash_word((uintptr_t)parent, step->key);
    struct call_node **child =
        (struct call_node **)table_at(growth->arena, &growth->nodes_by_key, key);
    if (!*child) {
        *child = NEW(growth->arena, struct call_node, 1);
        **child = (struct call_node){.step = *step, .order = growth->nodes.count};
        PUSH(growth->arena, parent->children, *child);
        PUSH(growth->arena, growth->nodes, *child);
    }
    return *child;
}

static void add_path(struct growth *growth, struct call_node *node, struct process_group *group,
                     const struct call_path *path)
{
    for (size_t i = 0; i < path->steps.count; i++) {
        node = child_for(growth, node, &path->steps.items[i]);
        /* The paths of one group come one after another. */
        if (node->groups.count && node->groups.items[node->groups.count - 1] == group)
            continue;
        PUSH(growth->arena, node->groups, group);
        node->process_count += group->processes.count;
    }
    node->thread_count += group->processes.count;
}

static int rarest_first(const void *first, const void *second)
{
    const struct call_node *one = *(struct call_node *const *)first,
                           *other = *(struct call_node *const *)second;
    if (one->process_count != other->process_count)
        return one->process_count < other->process_count ? -1 : 1;
    return one->order < other->order ? -1 : 1;
}

void grow_call_tree(struct arena *arena, struct job *job)
{
    struct growth growth = {.arena = arena};
    PUSH(arena, growth.nodes, &job->tree);
    EACH (group, job->groups)
        EACH (path, group->paths)
            if (path->steps.count)
                add_path(&growth, &job->tree, group, path);
    EACH (node, growth.nodes)
        if (node->children.count)
            qsort(node->children.items, node->children.count, sizeof(struct call_node *),
                  rarest_first);
}
