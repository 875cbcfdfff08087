/* Who waits for whom. A node goes on once all its targets have, or for a choice once any has. */
#ifndef DIAGNOSE_GRAPH_H
#define DIAGNOSE_GRAPH_H

#include "base/arena.h"

typedef VECTOR(struct node *) node_list;

struct node {
    node_list targets, sources;
    bool is_choice;
    bool excused; /* counts as able to go on, whatever it waits for */
    void *subject;

    /* Results. */
    bool stuck;
    int cycle; /* numbers the cycles from 1; 0 if it is on none */

    size_t unmet, cursor;
    bool visited;
};

struct graph {
    struct arena *arena;
    node_list nodes;
};

struct node *graph_node(struct graph *graph, void *subject);
void graph_edge(struct graph *graph, struct node *source, struct node *target);

/* Marks the nodes that can never go on, and the cycles among them. Cycles that share a node are
 * one. Returns how many there are. */
int graph_solve(struct graph *graph, bool through_choices);

#endif
