#include "report/diagnose/graph.h"

struct node *graph_node(struct graph *graph, void *subject)
{
    struct node *node = NEW(graph->arena, struct node, 1);
    node->subject = subject;
    PUSH(graph->arena, graph->nodes, node);
    return node;
}

void graph_edge(struct graph *graph, struct node *source, struct node *target)
{
    PUSH(graph->arena, source->targets, target);
    PUSH(graph->arena, target->sources, source);
}

static void find_stuck(struct graph *graph, bool through_choices, struct node **work)
{
    size_t count = 0;
    EACH (node, graph->nodes) {
        bool is_free =
            node->excused || node->targets.count == 0 || (node->is_choice && !through_choices);
        node->unmet = is_free ? 0 : node->is_choice ? 1 : node->targets.count;
        node->stuck = !is_free;
        node->visited = false;
        node->cursor = 0;
        node->cycle = 0;
        if (is_free)
            work[count++] = node;
    }
    while (count) {
        const struct node *freed = work[--count];
        EACH (source, freed->sources)
            if (source->stuck && --source->unmet == 0) {
                source->stuck = false;
                work[count++] = source;
            }
    }
}

/* The stuck nodes, in the order in which a depth-first search leaves them. */
static size_t order_stuck(struct graph *graph, struct node **work, struct node **order)
{
    size_t count = 0;
    EACH (root, graph->nodes) {
        size_t depth = 0;
        if (root->stuck && !root->visited)
            (work[depth++] = root)->visited = true;
        while (depth) {
            struct node *node = work[depth - 1];
            struct node *next =
                node->cursor < node->targets.count ? node->targets.items[node->cursor++] : NULL;
            if (!next)
                order[count++] = work[--depth];
            else if (next->stuck && !next->visited)
                (work[depth++] = next)->visited = true;
        }
    }
    return count;
}

/* Kosaraju's strongly connected components. */
int graph_solve(struct graph *graph, bool through_choices)
{
    struct node **work = NEW(graph->arena, struct node *, graph->nodes.count),
                **order = NEW(graph->arena, struct node *, graph->nodes.count);
    int cycles = 0;
    find_stuck(graph, through_choices, work);
    for (size_t left = order_stuck(graph, work, order); left-- > 0;) {
        size_t count = 0;
        bool closes = false;
        if (order[left]->visited)
            (work[count++] = order[left])->visited = false;
        for (size_t i = 0; i < count; i++)
            EACH (source, work[i]->sources) {
                closes |= source == work[0] || source->visited;
                if (source->visited)
                    (work[count++] = source)->visited = false;
            }
        cycles += closes;
        for (size_t i = 0; closes && i < count; i++)
            work[i]->cycle = cycles;
    }
    return cycles;
}
