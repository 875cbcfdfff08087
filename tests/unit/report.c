/* Properties of the report layer's own algorithms, against slow and obvious versions. */
#include "report/diagnose/graph.h"
#include "unit.h"

#include <stdlib.h>

enum { NODES = 7 };

struct model {
    bool edges[NODES][NODES], is_choice[NODES], stuck[NODES];
};

static void solve_slowly(struct model *model)
{
    memset(model->stuck, true, sizeof model->stuck);
    for (int pass = 0; pass < NODES * NODES; pass++) {
        int node = pass % NODES, targets = 0, stuck = 0;
        for (int other = 0; other < NODES; other++) {
            targets += model->edges[node][other];
            stuck += model->edges[node][other] && model->stuck[other];
        }
        model->stuck[node] = model->is_choice[node] ? targets && stuck == targets : stuck;
    }
    /* The edges become the paths through stuck nodes. */
    for (int via = 0; via < NODES; via++)
        for (int pair = 0; model->stuck[via] && pair < NODES * NODES; pair++)
            model->edges[pair / NODES][pair % NODES] |=
                model->edges[pair / NODES][via] && model->edges[via][pair % NODES];
}

TEST(the_wait_graph_finds_exactly_the_stuck_and_their_cycles)
{
    for (int round = 0; round < 3000; round++) {
        struct arena arena = {0};
        struct graph graph = {.arena = &arena};
        struct model model = {0};
        for (int i = 0; i < NODES; i++)
            graph_node(&graph, NULL)->is_choice = model.is_choice[i] = random_below(3) == 0;
        struct node **nodes = graph.nodes.items;
        for (int pair = 0; pair < NODES * NODES; pair++)
            if ((model.edges[pair / NODES][pair % NODES] = random_below(5) == 0))
                graph_edge(&graph, nodes[pair / NODES], nodes[pair % NODES]);
        graph_solve(&graph, true);
        solve_slowly(&model);
        for (int pair = 0; pair < NODES * NODES; pair++) {
            int one = pair / NODES, other = pair % NODES;
            bool together = model.stuck[one] && model.stuck[other] && model.edges[one][other] &&
                            model.edges[other][one];
            CU_ASSERT(nodes[one]->stuck == model.stuck[one]);
            CU_ASSERT((nodes[one]->cycle && nodes[one]->cycle == nodes[other]->cycle) == together);
        }
        arena_clear(&arena);
    }
}

TEST(ranges_name_exactly_their_numbers)
{
    for (int round = 0; round < 1000; round++) {
        struct arena arena = {0};
        number_list numbers = {0};
        uint64_t given = 0, named = 0;
        for (uint64_t left = random_below(60); left--;) {
            PUSH(&arena, numbers, (int)random_below(64));
            given |= 1ULL << numbers.items[numbers.count - 1];
        }
        for (char *text = (char *)format_ranges(&arena, &numbers, 64); *text;
             text += *text == ',') {
            long first = strtol(text, &text, 10),
                 last = *text == '-' ? strtol(text + 1, &text, 10) : first;
            CU_ASSERT(first == 0 || !(named >> (first - 1) & 1));
            while (first <= last)
                named |= 1ULL << first++;
        }
        CU_ASSERT(named == given);
        arena_clear(&arena);
    }
}
