/* Deadlocks, from the graph of the waits that are proven. Any other thread counts as able to go on,
 * so a busy program raises no alarm. */
#include "report/graph.h"
#include "report/phrases.h"

struct waits {
    ompdr_t *report;
    struct graph graph;
    struct node **threads, **tasks, **barriers;
    struct node *any_holder; /* whoever may hold a lock whose owner is not recorded */
};

static struct node *node_of(const struct waits *waits, const struct thread *thread)
{
    return waits->threads[thread->index];
}

/* The caller adds the task's own edges. */
static struct node *task_node(struct waits *waits, const struct task *task)
{
    if (!waits->tasks[task->id])
        waits->tasks[task->id] = graph_node(&waits->graph, NULL);
    return waits->tasks[task->id];
}

bool is_held_at_barrier(const struct seat *seat)
{
    return seat->thread && thread_seat(seat->thread) == seat &&
           seat->thread->wait.kind == WAIT_BARRIER && seat->thread->wait.blocked;
}

/* A barrier needs every member that is not itself held there. */
static struct node *barrier_node(struct waits *waits, const struct seat *waiter)
{
    const struct region *region = waiter->region;
    struct node **node = &waits->barriers[region->id];
    if (*node)
        return *node;
    *node = graph_node(&waits->graph, NULL);
    for (const struct seat *seat = region->seats; seat < region->seats + region->size; seat++)
        if (seat->thread && !is_held_at_barrier(seat))
            graph_edge(&waits->graph, *node, node_of(waits, seat->thread));
    return *node;
}

static bool may_hold_a_lock(const struct thread *thread)
{
    const struct seat *seat = thread_seat(thread);
    if (thread->state == STATE_IDLE)
        return false;
    /* A thread that is on its way into or out of a region has no seat. */
    return (seat ? seat->region->level > 0 : thread->view != NULL) || thread->may_hold_unseen ||
           is_lock_wait(thread->wait.kind) || thread->state == STATE_RUNTIME || thread->holds.count;
}

static void add_wait(struct waits *waits, const struct thread *thread)
{
    const struct wait *wait = &thread->wait;
    struct graph *graph = &waits->graph;
    struct node *node = node_of(waits, thread);
    if (wait->kind == WAIT_BARRIER) {
        graph_edge(graph, node, barrier_node(waits, thread_seat(thread)));
    } else if (!is_lock_wait(wait->kind)) {
        EACH (task, wait->tasks)
            graph_edge(graph, node, task_node(waits, task));
    } else if (wait->abandoned ||
               (wait->owner && wait->owner->state == STATE_IDLE && wait->owner_certainty == EXACT &&
                thread_seat(thread) && !waits->report->now.has_several_roots)) {
        graph_edge(graph, node, node);
    } else if (wait->owner) {
        graph_edge(graph, node, node_of(waits, wait->owner));
    } else {
        node->is_choice = true;
        graph_edge(graph, node, waits->any_holder);
    }
}

static void build(struct waits *waits)
{
    struct snapshot *now = &waits->report->now;
    struct graph *graph = &waits->graph;
    waits->threads = NEW(&now->arena, struct node *, now->threads.count);
    waits->tasks = NEW(&now->arena, struct node *, now->tasks.count);
    waits->barriers = NEW(&now->arena, struct node *, now->regions.count);
    waits->any_holder = graph_node(graph, NULL);
    waits->any_holder->is_choice = true;
    EACH (thread, now->threads)
        waits->threads[thread->index] = graph_node(graph, thread);
    EACH (thread, now->threads) {
        if (thread->wait.blocked)
            add_wait(waits, thread);
        if (may_hold_a_lock(thread))
            graph_edge(graph, waits->any_holder, node_of(waits, thread));
    }
    /* A member that cannot be read may be the holder. */
    EACH (region, now->regions)
        for (int number = 0; number < region->size; number++)
            waits->any_holder->excused |=
                !region->seats[number].thread && !region->seats[number].lost;
    EACH (task, now->tasks) {
        if (task->kind == ompdx_task_explicit && task->thread)
            graph_edge(graph, task_node(waits, task), node_of(waits, task->thread));
        for (size_t i = 0; task->status == STATUS_BLOCKED && i < task->depends_on.count; i++)
            graph_edge(graph, task_node(waits, task), task_node(waits, task->depends_on.items[i]));
    }
}

static void report_cycle(ompdr_t *report, thread_list members, bool owners_known)
{
    enum certainty certainty = owners_known ? EXACT : INFERRED;
    thread_list for_locks = {0}, for_turns = {0};
    EACH (thread, members) {
        const struct wait *wait = &thread->wait;
        if (is_lock_wait(wait->kind) &&
            (wait->owner_certainty != EXACT || wait->owner->state == STATE_IDLE))
            certainty = INFERRED;
        if (wait->kind == WAIT_ORDERED)
            PUSH(ARENA(report), for_turns, thread);
        else if (is_lock_wait(wait->kind))
            PUSH(ARENA(report), for_locks, thread);
    }
    thread_list threads = owners_known ? members : for_locks.count ? for_locks : for_turns;
    const char *advice = report->now.agent_high
                             ? ""
                             : " For the exact cycle, run again with libompd-agent.so in "
                               "LD_PRELOAD (in GDB: `ompd agent on`).";
    add_finding(report, "deadlock", certainty, threads)->message =
        owners_known
            ? arena_printf(ARENA(report), "Deadlock: %s.", activities_text(report, threads))
            : arena_printf(ARENA(report),
                           "Deadlock: %s. The runtime records no owner, but no thread that could "
                           "be the owner can go on.%s",
                           activities_text(report, threads), advice);
}

static void find_cycles(struct waits *waits, bool through_choices)
{
    ompdr_t *report = waits->report;
    int count = graph_solve(&waits->graph, through_choices);
    thread_list *cycles = NEW(ARENA(report), thread_list, (size_t)count + 1);
    EACH (thread, report->now.threads) {
        struct node *node = node_of(waits, thread);
        thread->deadlocked |= node->stuck;
        if (node->cycle)
            PUSH(ARENA(report), cycles[node->cycle], thread);
        /* Those who may be waiting for this cycle make no second one. */
        node->excused |= node->cycle != 0;
    }
    for (int cycle = 1; cycle <= count; cycle++)
        if (cycles[cycle].count)
            report_cycle(report, cycles[cycle], !through_choices);
}

void diagnose_deadlocks(ompdr_t *report)
{
    struct waits waits = {.report = report, .graph.arena = ARENA(report)};
    bool any_blocked = false;
    size_t roots = 0;
    EACH (thread, report->now.threads) {
        const struct view *view = thread->view;
        any_blocked |= thread->wait.blocked;
        roots += view && view->seats.count &&
                 view->seats.items[view->seats.count - 1]->region->level == 0;
    }
    if (!any_blocked)
        return;
    report->now.has_several_roots = roots > 1;
    build(&waits);
    find_cycles(&waits, false);
    find_cycles(&waits, true);
}
