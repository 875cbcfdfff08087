/* Each thread's state, and what it waits for. The stack suggests, and the runtime's memory proves.
 */
#include "report/stack.h"

enum { MAX_HINT_WORDS = 1024, MUTEX_SHARED = 128, MUTEX_OWNER_MASK = 0x3fffffff };

static const struct wait_form {
    enum wait_kind kind;
    enum state state;
    ompd_word_t hint;
} forms[CALL_SERIAL_TASK + 1] = {
    [CALL_BARRIER] = {WAIT_BARRIER, STATE_BARRIER, ompt_state_wait_barrier},
    [CALL_TASKWAIT] = {WAIT_CHILDREN, STATE_TASKWAIT, ompt_state_wait_taskwait},
    [CALL_TASKGROUP] = {WAIT_TASKGROUP, STATE_TASKGROUP, ompt_state_wait_taskgroup},
    [CALL_DEPENDENCE] = {WAIT_DEPENDENCE, STATE_TASKWAIT, 0},
    [CALL_TASK] = {WAIT_DEPENDENCE, STATE_TASKWAIT, 0},
    [CALL_DOACROSS] = {WAIT_ORDERED, STATE_ORDERED, 0},
    [CALL_ORDERED] = {WAIT_ORDERED, STATE_ORDERED, ompt_state_wait_ordered},
    [CALL_ATOMIC] = {WAIT_ATOMIC, STATE_ATOMIC, ompt_state_wait_atomic},
    [CALL_CRITICAL] = {WAIT_CRITICAL, STATE_CRITICAL, ompt_state_wait_critical},
    [CALL_LOCK] = {WAIT_LOCK, STATE_LOCK, ompt_state_wait_lock},
    [CALL_NEST_LOCK] = {WAIT_NEST_LOCK, STATE_LOCK, ompt_state_wait_lock},
};

const char *state_name(enum state state)
{
    static const char *const names[] = {NULL,      "working",  "runtime",   "idle",
                                        "barrier", "taskwait", "taskgroup", "critical",
                                        "lock",    "atomic",   "ordered"};
    return names[state];
}

static enum state state_of_ompt(ompd_word_t state)
{
    switch (state) {
    case ompt_state_idle:
        return STATE_IDLE;
    case ompt_state_overhead:
        return STATE_RUNTIME;
    case ompt_state_wait_taskwait:
        return STATE_TASKWAIT;
    case ompt_state_wait_taskgroup:
        return STATE_TASKGROUP;
    case ompt_state_wait_mutex:
    case ompt_state_wait_lock:
        return STATE_LOCK;
    case ompt_state_wait_critical:
        return STATE_CRITICAL;
    case ompt_state_wait_atomic:
        return STATE_ATOMIC;
    case ompt_state_wait_ordered:
        return STATE_ORDERED;
    default:
        return state < ompt_state_wait_barrier          ? STATE_WORKING
               : state <= ompt_state_wait_barrier_teams ? STATE_BARRIER
                                                        : STATE_UNKNOWN;
    }
}

static size_t read_registers(ompdr_t *report, const struct thread *thread, ompd_addr_t *words)
{
    const struct processor *processor = processor_of(report);
    size_t count = 1;
    if (!frame_register(report, thread, 0, processor->arguments[0], &words[0]))
        words[0] = 0;
    for (int number = 0; number < processor->register_count; number++)
        count += number != processor->arguments[0] &&
                 frame_register(report, thread, 0, number, &words[count]);
    return count;
}

static void ask_runtime(ompdr_t *report, struct thread *thread, const struct callout *callout,
                        ompdx_wait_hint_t hint)
{
    const struct stack *stack = thread->stack;
    ompd_addr_t words[REGISTER_COUNT + MAX_HINT_WORDS];
    ompdx_wait_info_t info;
    ompd_addr_t kept[REGISTER_COUNT];
    hint.kept = kept;
    for (int number = 0; is_lock_wait(thread->wait.kind) && !hint.object && number < REGISTER_COUNT;
         number++)
        hint.kept_count +=
            processor_of(report)->preserved >> number & 1 &&
            frame_register(report, thread, callout->caller - 1, number, &kept[hint.kept_count]);
    hint.words = words;
    hint.word_count = hint.register_count = read_registers(report, thread, words);
    uint64_t low = stack->frames[0].sp,
             high =
                 stack->frames[callout->caller < stack->count ? callout->caller : stack->count - 1]
                     .sp;
    size_t count = high > low ? (high - low) / sizeof *words : 0;
    count = count < MAX_HINT_WORDS ? count : MAX_HINT_WORDS;
    if (memory_read(report, low, count * sizeof *words, words + hint.word_count))
        hint.word_count += count;
    if (report->library.ompdx_describe_wait(thread->view->handle, &hint, &info) != ompd_rc_ok)
        return;
    struct wait *wait = &thread->wait;
    wait->blocked = info.blocked;
    wait->object = info.object;
    wait->identity = info.identity;
    wait->owner = thread_by_lwp(report, info.owner_lwp);
    if (info.owner_task) {
        const struct task *owner = find_task(report, info.owner_task);
        wait->owner = owner ? owner->thread : NULL;
        report->library.ompd_rel_task_handle(info.owner_task);
    }
    wait->owner_certainty = wait->owner ? EXACT : UNKNOWN;
}

/* A sleeping thread's first argument to the kernel is the mutex, which names its owner. */
static void read_mutex_wait(ompdr_t *report, struct thread *thread)
{
    struct {
        int32_t lock, count, owner, users, kind;
    } mutex;
    uint64_t address;
    if (!is_in_system_call(report, thread->stack->frames[0].pc) ||
        !frame_register(report, thread, 0, processor_of(report)->arguments[0], &address) ||
        !memory_read(report, address, sizeof mutex, &mutex))
        return;
    struct wait *wait = &thread->wait;
    *wait = (struct wait){.kind = WAIT_MUTEX, .object = address, .identity = address};
    wait->owner = mutex.lock ? thread_by_lwp(report, mutex.owner & MUTEX_OWNER_MASK) : NULL;
    wait->owner_certainty = wait->owner ? EXACT : UNKNOWN;
    /* A shared mutex may be held by another process. */
    wait->abandoned = mutex.lock && mutex.owner > 0 && !wait->owner && !(mutex.kind & MUTEX_SHARED);
    wait->blocked = wait->owner || wait->abandoned;
}

static enum state infer_state(ompdr_t *report, struct thread *thread)
{
    const struct stack *stack = thread->stack;
    const struct scope *innermost = stack->scopes.items[0];
    const struct callout *callout = &stack->scopes.items[innermost->absent]->callout;
    const struct routine *routine = callout->routine;
    const struct seat *seat = thread_seat(thread);
    if (!stack->count || !processor_of(report))
        return STATE_UNKNOWN;
    if (routine && routine->kind == CALL_MUTEX)
        read_mutex_wait(report, thread);
    if (!report->library.extended || !thread->view)
        return STATE_UNKNOWN;
    if (!routine || routine->kind == CALL_MUTEX)
        return seat ? STATE_WORKING : STATE_UNKNOWN;

    bool at_end = seat && innermost->absent && seat->arrival == AT_FINAL_BARRIER;
    const struct wait_form *form = &forms[at_end ? CALL_BARRIER : routine->kind];
    /* Its current task may be one that is only just beginning or ending. */
    if (!seat || !form->kind || routine->role == ROLE_CLOSES ||
        (form->kind == WAIT_BARRIER && thread->view->task != seat->implicit))
        return STATE_RUNTIME;
    bool parked = is_in_system_call(report, stack->frames[0].pc) ||
                  is_in_passive_loop(report, stack->frames[0].pc);
    thread->wait.kind = form->kind;
    uint64_t object = is_lock_wait(form->kind) ? callout_argument(report, callout) : 0;
    if (form->hint)
        ask_runtime(report, thread, callout,
                    (ompdx_wait_hint_t){.state = form->hint,
                                        .nest_lock = form->kind == WAIT_NEST_LOCK,
                                        .object = object,
                                        .parked = parked,
                                        .peers = seat->region->arrivals});
    bool is_unnamed = callout->call && routine->argument < 0;
    if (object || is_unnamed)
        thread->wait.object = object;
    if ((at_end ? !parked : routine->role == ROLE_SOMETIMES || routine->kind == CALL_TASK) &&
        !thread->wait.blocked) {
        thread->wait.kind = routine->kind == CALL_TASK && !at_end ? WAIT_DEPENDENCE : WAIT_NONE;
        return STATE_RUNTIME;
    }
    return form->state;
}

static void read_state(ompdr_t *report, struct thread *thread)
{
    enum state inferred = infer_state(report, thread);
    ompd_word_t recorded;
    ompd_wait_id_t wait_id = 0;
    if (thread->view &&
        report->library.ompd_get_state(thread->view->handle, &recorded, &wait_id) == ompd_rc_ok)
        thread->state = state_of_ompt(recorded);
    /* libomp does not record every wait, such as that of an iteration with no ordered section. */
    if (thread->state == STATE_WORKING && thread->wait.blocked && inferred != STATE_RUNTIME &&
        thread->wait.kind != WAIT_MUTEX)
        thread->state = STATE_UNKNOWN;
    thread->state_certainty = thread->state ? EXACT : inferred ? INFERRED : UNKNOWN;
    thread->state = thread->state ? thread->state : inferred;
    /* The agent names a lock by the program's variable, and a critical that has none by its own. */
    const struct snapshot *now = &report->now;
    if (now->agent_high && wait_id && is_lock_wait(thread->wait.kind) &&
        thread->wait.kind <= WAIT_CRITICAL)
        thread->wait.object = wait_id >= now->agent_low && wait_id < now->agent_high ? 0 : wait_id;
}

static bool awaits(ompdr_t *report, const struct thread *thread, const struct task *task)
{
    bool result = true;
    if (thread->wait.kind != WAIT_CHILDREN &&
        report->library.ompdx_task_awaits(
            thread->view->task->handle,
            thread->wait.kind == WAIT_TASKGROUP ? ompdx_wait_taskgroup : ompdx_wait_dependence,
            task->handle, &result) != ompd_rc_ok)
        return false;
    return result;
}

static bool waits_for_tasks(const struct thread *thread)
{
    return thread->wait.kind >= WAIT_CHILDREN && thread->wait.kind <= WAIT_DEPENDENCE &&
           thread->view->task && thread->view->task->handle;
}

static void find_awaited_tasks(ompdr_t *report)
{
    thread_list in_taskgroups = {0};
    EACH (thread, report->now.threads)
        if (waits_for_tasks(thread) && thread->wait.kind == WAIT_TASKGROUP)
            PUSH(ARENA(report), in_taskgroups, thread);
    EACH (task, report->now.tasks) {
        if (task->kind != ompdx_task_explicit || task->status == STATUS_COMPLETED)
            continue;
        struct thread *parent = task->generating ? task->generating->thread : NULL;
        if (parent && waits_for_tasks(parent) && parent->view->task == task->generating) {
            if (awaits(report, parent, task))
                PUSH(ARENA(report), parent->wait.tasks, task);
        } else {
            parent = NULL;
        }
        /* Of a group's deeper descendants, only those that have begun can be stuck. */
        for (size_t i = 0;
             (task->thread || task->status == STATUS_DETACHED) && i < in_taskgroups.count; i++) {
            struct thread *thread = in_taskgroups.items[i];
            if (thread != parent && thread != task->thread &&
                thread->view->task->region == task->region && awaits(report, thread, task))
                PUSH(ARENA(report), thread->wait.tasks, task);
        }
    }
}

void read_waits(ompdr_t *report)
{
    EACH (thread, report->now.threads)
        read_state(report, thread);
    find_awaited_tasks(report);
    EACH (thread, report->now.threads) {
        struct wait *wait = &thread->wait;
        if (!waits_for_tasks(thread))
            continue;
        /* A task that has a waiter among its successors is proof enough. */
        wait->blocked = wait->tasks.count && (wait->blocked || wait->kind == WAIT_DEPENDENCE);
        if (thread->state == STATE_RUNTIME && wait->blocked)
            thread->state = STATE_TASKWAIT;
        else if (thread->state == STATE_RUNTIME)
            wait->kind = WAIT_NONE;
    }
}
