/* Deadlocks, from the graph of the waits that are proven. Any other thread counts as able to go on,
 * so a busy program raises no alarm. */
#include "report/diagnose/diagnose.h"
#include "report/diagnose/graph.h"

struct wait_graph {
    struct diagnosis *diagnosis;
    struct graph graph;
    struct node **threads, **tasks, **barriers;
    /* Each of these goes on as soon as one of its threads does. */
    struct node *any_holder; /* those that could release an OpenMP lock */
    struct node *any_thread; /* all but idle workers */
    struct node *any_root;   /* those that could give an idle worker a region */
    bool rules_out_holders;  /* some thread is not among the possible holders */
};

static struct node *node_of(const struct wait_graph *waits, const struct thread *thread)
{
    return waits->threads[thread->index];
}

static struct node *new_choice(struct graph *graph)
{
    struct node *node = graph_node(graph, NULL);
    node->is_choice = true;
    return node;
}

/* The caller adds the task's own edges. */
static struct node *task_node(struct wait_graph *waits, const struct task *task)
{
    if (!waits->tasks[task->id])
        waits->tasks[task->id] = graph_node(&waits->graph, NULL);
    return waits->tasks[task->id];
}

/* A barrier needs every member that is not itself held there. */
static struct node *barrier_node(struct wait_graph *waits, const struct region *region)
{
    struct node **node = &waits->barriers[region->id];
    if (*node)
        return *node;
    *node = graph_node(&waits->graph, NULL);
    EACH_MEMBER (member, region)
        if (member->thread && !is_held_at_barrier(member))
            graph_edge(&waits->graph, *node, node_of(waits, member->thread));
    return *node;
}

/* Whoever can end a wait that is for another thread. Null if that is not known. */
static struct node *releaser_of(const struct wait_graph *waits, const struct thread *thread)
{
    const struct wait *wait = &thread->wait;
    /* Programs use a plain lock as a signal: one thread sets it twice, and another unsets it. */
    if (wait->kind == WAIT_LOCK && wait->owner == thread)
        return waits->any_holder;
    if (wait->owner)
        return wait->owner->state == STATE_IDLE ? waits->any_root : node_of(waits, wait->owner);
    if (is_openmp_lock_wait(wait->kind))
        return waits->any_holder;
    /* Its owner has ended, or is the thread that called fork() in the parent. */
    return wait->kind == WAIT_MUTEX && !wait->is_shared ? waits->any_thread : NULL;
}

static void add_wait(struct wait_graph *waits, const struct thread *thread)
{
    const struct wait *wait = &thread->wait;
    struct node *node = node_of(waits, thread);
    bool has_team = wait->kind == WAIT_BARRIER && thread->member;
    struct node *target =
        has_team ? barrier_node(waits, thread->member->region) : releaser_of(waits, thread);
    if (target)
        graph_edge(&waits->graph, node, target);
    EACH (task, wait->tasks)
        graph_edge(&waits->graph, node, task_node(waits, task));
}

/* An idle worker goes on only after a root has, so it adds no way out. */
static void add_choices(struct wait_graph *waits, const struct thread *thread)
{
    struct node *node = node_of(waits, thread);
    if (thread->state == STATE_IDLE)
        return;
    graph_edge(&waits->graph, waits->any_thread, node);
    if (thread->is_openmp != NO && !is_worker(thread))
        graph_edge(&waits->graph, waits->any_root, node);
    if (thread->cannot_release_locks)
        waits->rules_out_holders = true;
    else
        graph_edge(&waits->graph, waits->any_holder, node);
}

static void add_task(struct wait_graph *waits, const struct task *task)
{
    if (task->kind == TASK_EXPLICIT && task->thread)
        graph_edge(&waits->graph, task_node(waits, task), node_of(waits, task->thread));
    for (size_t i = 0; task->status == STATUS_BLOCKED && i < task->depends_on.count; i++)
        graph_edge(&waits->graph, task_node(waits, task),
                   task_node(waits, task->depends_on.items[i]));
}

static void build(struct wait_graph *waits)
{
    const struct snapshot *snapshot = waits->diagnosis->snapshot;
    struct graph *graph = &waits->graph;
    waits->threads = NEW(graph->arena, struct node *, snapshot->threads.count);
    waits->tasks = NEW(graph->arena, struct node *, snapshot->tasks.count);
    waits->barriers = NEW(graph->arena, struct node *, snapshot->regions.count);
    waits->any_holder = new_choice(graph);
    waits->any_thread = new_choice(graph);
    waits->any_root = new_choice(graph);
    EACH (thread, snapshot->threads)
        waits->threads[thread->index] = graph_node(graph, thread);
    EACH (thread, snapshot->threads) {
        if (thread->wait.blocked)
            add_wait(waits, thread);
        add_choices(waits, thread);
    }
    EACH (task, snapshot->tasks)
        add_task(waits, task);
}

/* A cycle is as certain as its weakest wait and its weakest owner. */
static enum certainty certainty_of(const struct wait_graph *waits, thread_list cycle)
{
    enum certainty certainty = EXACT;
    EACH (thread, cycle) {
        const struct wait *wait = &thread->wait;
        certainty = weakest(certainty, wait->certainty);
        if (is_lock_wait(wait->kind) || wait->kind == WAIT_JOIN)
            certainty = weakest(certainty, wait->owner_certainty);
        if (waits->rules_out_holders && releaser_of(waits, thread) == waits->any_holder)
            certainty = weakest(certainty, INFERRED);
    }
    return certainty == EXACT ? EXACT : INFERRED;
}

/* A cycle through a choice takes in bystanders. Its cause is among those that wait for locks. */
static thread_list lock_waiters(struct arena *arena, thread_list cycle)
{
    thread_list for_locks = {0}, for_turns = {0};
    EACH (thread, cycle) {
        if (thread->wait.kind == WAIT_ORDERED)
            PUSH(arena, for_turns, thread);
        else if (is_lock_wait(thread->wait.kind))
            PUSH(arena, for_locks, thread);
    }
    return for_locks.count ? for_locks : for_turns;
}

static void find_cycles(struct wait_graph *waits, bool through_choices)
{
    struct diagnosis *diagnosis = waits->diagnosis;
    int count = graph_solve(&waits->graph, through_choices);
    thread_list *cycles = NEW(diagnosis->arena, thread_list, (size_t)count + 1);
    EACH (thread, diagnosis->snapshot->threads) {
        struct node *node = node_of(waits, thread);
        diagnosis->is_deadlocked[thread->index] |= node->stuck;
        if (node->cycle)
            PUSH(diagnosis->arena, cycles[node->cycle], thread);
        /* Those who may be waiting for this cycle make no second one. */
        node->excused |= node->cycle != 0;
    }
    for (int cycle = 1; cycle <= count; cycle++) {
        thread_list causes =
            through_choices ? lock_waiters(diagnosis->arena, cycles[cycle]) : cycles[cycle];
        if (causes.count)
            snapshot_add_finding(diagnosis->snapshot, FINDING_DEADLOCK,
                                 certainty_of(waits, cycles[cycle]))
                ->threads = causes;
    }
}

void diagnose_deadlocks(struct diagnosis *diagnosis)
{
    struct wait_graph waits = {.diagnosis = diagnosis, .graph.arena = diagnosis->arena};
    bool any_blocked = false;
    EACH (thread, diagnosis->snapshot->threads)
        any_blocked |= thread->wait.blocked;
    if (!any_blocked)
        return;
    build(&waits);
    find_cycles(&waits, false);
    find_cycles(&waits, true);
}
