/* Each thread's state, and what it waits for in the runtime. The stack suggests, and the runtime's
 * memory proves. */
#include "report/capture/stack.h"

enum { MAX_HINT_WORDS = 1024 };

static const struct wait_form {
    enum wait_kind kind;
    enum state state;
    ompd_word_t hint; /* 0 if the runtime's memory cannot be asked */
} forms[CALL_KIND_COUNT] = {
    [CALL_BARRIER] = {WAIT_BARRIER, STATE_BARRIER, ompt_state_wait_barrier},
    [CALL_TASKWAIT] = {WAIT_CHILDREN, STATE_TASKWAIT, ompt_state_wait_taskwait},
    [CALL_TASKGROUP] = {WAIT_TASKGROUP, STATE_TASKGROUP, ompt_state_wait_taskgroup},
    [CALL_DEPENDENCE] = {WAIT_DEPENDENCE, STATE_TASKWAIT, 0},
    [CALL_TASK] = {WAIT_DEPENDENCE, STATE_TASKWAIT, 0},
    [CALL_TARGET] = {WAIT_DEPENDENCE, STATE_TASKWAIT, 0},
    [CALL_DOACROSS] = {WAIT_ORDERED, STATE_ORDERED, ompt_state_wait_ordered},
    [CALL_ORDERED] = {WAIT_ORDERED, STATE_ORDERED, ompt_state_wait_ordered},
    [CALL_ATOMIC] = {WAIT_ATOMIC, STATE_ATOMIC, ompt_state_wait_atomic},
    [CALL_CRITICAL] = {WAIT_CRITICAL, STATE_CRITICAL, ompt_state_wait_critical},
    [CALL_LOCK] = {WAIT_LOCK, STATE_LOCK, ompt_state_wait_lock},
    [CALL_NEST_LOCK] = {WAIT_NEST_LOCK, STATE_LOCK, ompt_state_wait_lock},
};

static enum state state_of_ompt(ompd_word_t state)
{
    if (state < ompt_state_wait_barrier)
        return STATE_WORKING;
    if (state <= ompt_state_wait_barrier_teams)
        return STATE_BARRIER;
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
        return STATE_UNKNOWN;
    }
}

static enum certainty certainty_of(ompdx_certainty_t certainty)
{
    if (certainty == ompdx_exact)
        return EXACT;
    return certainty == ompdx_inferred ? INFERRED : UNKNOWN;
}

/* The first argument comes first. */
static size_t read_registers(struct capture *capture, const struct thread *thread,
                             ompd_addr_t *words)
{
    const struct cpu *cpu = capture->code.cpu;
    const ompdr_thread_facts_t *facts = &captured_thread(thread)->facts;
    size_t count = 1;
    if (facts->in_system_call)
        words[0] = facts->arguments[0];
    else if (!frame_register(capture, thread, 0, cpu->arguments[0], &words[0]))
        words[0] = 0;
    for (int number = 0; number < cpu->register_count; number++)
        if (number != cpu->arguments[0] &&
            frame_register(capture, thread, 0, number, &words[count]))
            count++;
    return count;
}

static size_t read_kept_registers(struct capture *capture, const struct thread *thread,
                                  size_t frame, ompd_addr_t *words)
{
    size_t count = 0;
    for (int number = 0; number < CPU_REGISTERS; number++)
        if (cpu_preserves(capture->code.cpu, number) &&
            frame_register(capture, thread, frame, number, &words[count]))
            count++;
    return count;
}

/* The slots of the frames inside the call. */
static size_t read_stack_words(struct capture *capture, const struct thread *thread, size_t caller,
                               ompd_addr_t *words)
{
    size_t last = caller < thread->frames.count ? caller : thread->frames.count - 1;
    uint64_t low = thread->frames.items[0].sp, high = thread->frames.items[last].sp;
    size_t count = high > low ? (high - low) / sizeof *words : 0;
    count = count < MAX_HINT_WORDS ? count : MAX_HINT_WORDS;
    return memory_read(capture, low, count * sizeof *words, words) ? count : 0;
}

static void note_wait(struct capture *capture, struct thread *thread, const ompdx_wait_info_t *info)
{
    struct wait *wait = &thread->wait;
    wait->blocked = info->blocked;
    wait->certainty = certainty_of(info->certainty);
    wait->object = info->object;
    wait->identity = info->identity;
    wait->owner = info->owner_lwp ? thread_by_own_lwp(capture, info->owner_lwp) : NULL;
    if (info->owner_task) {
        const struct task *owner = find_task(capture, info->owner_task);
        wait->owner = owner ? owner->thread : NULL;
        capture->library.ompd_rel_task_handle(info->owner_task);
    }
    wait->owner_certainty = wait->owner ? certainty_of(info->owner_certainty) : UNKNOWN;
    thread->member->region->cancelled |= info->cancelled;
    captured_thread(thread)->has_not_begun = info->not_begun;
}

static void ask_runtime(struct capture *capture, struct thread *thread,
                        const struct runtime_call *call, ompdx_wait_hint_t hint)
{
    ompd_addr_t words[CPU_REGISTERS + MAX_HINT_WORDS], kept[CPU_REGISTERS];
    ompdx_wait_info_t info;
    hint.kept = kept;
    if (is_lock_wait(thread->wait.kind) && !hint.object)
        hint.kept_count = read_kept_registers(capture, thread, call->caller - 1, kept);
    hint.words = words;
    hint.register_count = read_registers(capture, thread, words);
    hint.word_count = hint.register_count +
                      read_stack_words(capture, thread, call->caller, words + hint.register_count);
    ompd_rc_t rc = capture->library.ompdx_describe_wait(view_of(thread)->handle, &hint, &info);
    if (rc == ompd_rc_ok)
        note_wait(capture, thread, &info);
    else if (rc == ompd_rc_unsupported)
        PROBLEM(capture, "the runtime uses a kind of %s that cannot be read",
                wait_kind_names[thread->wait.kind]);
}

/* A member whose stack is not understood may be inside a barrier too. */
static int count_peers(const struct region *region)
{
    return region->size - captured_region(region)->absentees;
}

/* Whether the call waits only now and then, so that the stack alone shows no wait. */
static bool may_be_working(const struct routine *routine)
{
    return routine->role == ROLE_SOMETIMES || routine->kind == CALL_TASK ||
           routine->kind == CALL_TARGET;
}

/* A thread that backs off or yields between two tries for a lock has surely not got it yet. */
static bool is_between_tries(struct capture *capture, const struct thread *thread, size_t caller)
{
    for (size_t i = 0; i < caller && i < thread->frames.count; i++) {
        const struct frame *frame = &thread->frames.items[i];
        if (frame->place->owner == RUNTIME_CODE && must_try_again(&capture->code, frame->pc))
            return true;
    }
    return false;
}

/* A lock that is no constant may still be in a register or a slot of the caller's own. */
static uint64_t lock_argument(struct capture *capture, const struct thread *thread,
                              const struct runtime_call *call)
{
    uint64_t object = call_argument(capture, call);
    if (object || !call->instruction || call->routine->argument == ARGUMENT_NONE)
        return object;
    struct argument_source source = find_argument_source(
        &capture->code, call->instruction, capture->code.cpu->arguments[call->routine->argument],
        call->instruction->address);
    bool is_callers_own =
        source.place == ARGUMENT_IN_REGISTER ||
        (source.place == ARGUMENT_IN_SLOT && is_stack_slot(&capture->code, source.operand));
    return is_callers_own && kept_argument(capture, thread, call, call->instruction,
                                           call->routine->argument, sizeof object, &object)
               ? object
               : 0;
}

/* The awaited iteration is in an array in the frame that has called Clang's routine, so that call
 * is never a tail call, even if its target is not known. For GCC's code, that frame is libomp's. */
static uint64_t sink_in_frames(struct capture *capture, const struct thread *thread, size_t caller)
{
    const struct frame *frames = thread->frames.items;
    for (size_t outer = 1; outer <= caller && outer < thread->frames.count; outer++) {
        const struct routine *routine = routine_at(capture, frames[outer - 1].place);
        if (!routine || routine->kind != CALL_DOACROSS || routine->argument == ARGUMENT_NONE)
            continue;
        struct runtime_call inner = {routine, call_before(&capture->code, frames[outer].pc), outer};
        return lock_argument(capture, thread, &inner);
    }
    return 0;
}

/* libgomp has one slow path for locks and criticals, so a call that has no name may be either. */
static bool is_really_critical(struct capture *capture, const struct runtime_call *call,
                               const struct wait *wait)
{
    if (call->instruction || wait->kind != WAIT_LOCK || !wait->blocked)
        return false;
    return wait->object ? critical_name(capture, wait->object) != NULL
                        : wait->identity && runtime_of(place_at(capture, wait->identity)) >= 0;
}

static bool is_parked(struct capture *capture, const struct thread *thread)
{
    return thread->is_asleep || is_in_passive_loop(&capture->code, thread->frames.items[0].pc);
}

static enum state read_runtime_wait(struct capture *capture, struct thread *thread,
                                    const struct runtime_call *call, bool is_at_end)
{
    const struct wait_form *form = &forms[is_at_end ? CALL_BARRIER : call->routine->kind];
    struct wait *wait = &thread->wait;
    bool parked = is_parked(capture, thread);
    if (!parked && is_lock_wait(form->kind))
        parked = is_between_tries(capture, thread, call->caller);
    uint64_t object = is_lock_wait(form->kind) ? lock_argument(capture, thread, call) : 0;
    wait->kind = form->kind;
    wait->ends_region = is_at_end;
    bool is_doacross = form == &forms[CALL_DOACROSS];
    if (is_doacross && !object)
        object = sink_in_frames(capture, thread, call->caller);
    if (form->hint && thread->member)
        ask_runtime(capture, thread, call,
                    (ompdx_wait_hint_t){.state = form->hint,
                                        .nest_lock = form->kind == WAIT_NEST_LOCK,
                                        .object = object,
                                        .doacross = is_doacross,
                                        .parked = parked,
                                        .peers = count_peers(thread->member->region)});
    bool is_unnamed = call->instruction && call->routine->argument == ARGUMENT_NONE;
    if ((object && !wait->object) || is_unnamed)
        wait->object = object;
    if (is_doacross && wait->certainty == UNKNOWN)
        judge_by_spin(capture, thread);
    if (is_doacross) {
        wait->object = 0;
        wait->name = "depend(sink)";
    }
    bool is_working = is_at_end ? !parked : may_be_working(call->routine);
    if (captured_thread(thread)->has_not_begun || (is_working && !wait->blocked)) {
        /* Whether an undeferred task waits for others is settled once all tasks are known. */
        bool may_depend = form->kind == WAIT_DEPENDENCE;
        *wait = (struct wait){.kind = may_depend ? WAIT_DEPENDENCE : WAIT_NONE};
        return STATE_RUNTIME;
    }
    if (!is_really_critical(capture, call, wait))
        return form->state;
    wait->kind = WAIT_CRITICAL;
    return STATE_CRITICAL;
}

/* The calls that begin a loop are many, and the runtime's memory alone shows this wait. */
static void read_buffer_wait(struct capture *capture, struct thread *thread)
{
    const ompdx_wait_hint_t hint = {.state = ompt_state_overhead};
    ompdx_wait_info_t info;
    if (capture->library.ompdx_describe_wait(view_of(thread)->handle, &hint, &info) != ompd_rc_ok ||
        !info.blocked)
        return;
    thread->wait.kind = WAIT_LOOP_BUFFER;
    note_wait(capture, thread, &info);
}

static bool never_waits(const struct routine *routine)
{
    return routine->role == ROLE_CLOSES || routine->role == ROLE_TRIES;
}

/* A primary that has left its region's code, and sleeps or spins, waits for the others to end. */
static enum state infer_unread_state(struct capture *capture, struct thread *thread,
                                     const struct runtime_call *call, bool is_at_edge)
{
    const struct wait_form *form = &forms[is_at_edge ? CALL_BARRIER : call->routine->kind];
    if (!form->kind || never_waits(call->routine))
        return STATE_RUNTIME;
    if (may_be_working(call->routine) && !thread->is_asleep)
        return STATE_RUNTIME;
    /* The call may have run a task, which has jumped back into the runtime for another wait. */
    if (is_task_wait(form->kind) && calls_through_pointer(capture, thread, call->caller))
        return STATE_RUNTIME;
    read_unread_wait(capture, thread, form->kind);
    thread->wait.ends_region = is_at_edge;
    if (is_lock_wait(form->kind) && form != &forms[CALL_DOACROSS])
        thread->wait.object = lock_argument(capture, thread, call);
    return form->state;
}

/* For a region that has left no frame, only the runtime's memory can show the wait at its end. */
static bool read_erased_barrier(struct capture *capture, struct thread *thread,
                                const struct runtime_call *call)
{
    struct wait before = thread->wait;
    if (!is_parked(capture, thread) || thread->member->region->level == 0)
        return false;
    thread->wait = (struct wait){0};
    read_runtime_wait(capture, thread, call, true);
    if (thread->wait.blocked && thread->wait.certainty == EXACT)
        return true;
    thread->wait = before;
    return false;
}

static enum state infer_state(struct capture *capture, struct thread *thread)
{
    const struct scope *innermost = thread->scopes.items[0];
    bool is_at_edge = innermost->edge != NO_EDGE;
    const struct scope *caller = is_at_edge ? outer_scope(innermost) : innermost;
    const struct runtime_call *call = &captured_scope(caller)->call;
    const struct member *member = thread->member;
    if (!thread->frames.count || !capture->code.cpu)
        return STATE_UNKNOWN;
    if (!call->routine) {
        if (!read_mpi_wait(capture, thread))
            read_system_wait(capture, thread);
        if (!thread->wait.kind)
            read_spin(capture, thread);
        bool is_in_construct = member || is_unread(capture, captured_scope(innermost)->runtime);
        return is_in_construct && capture->library.extended ? STATE_WORKING : STATE_UNKNOWN;
    }
    if (is_unread(capture, entered_runtime(caller)))
        return infer_unread_state(capture, thread, call, is_at_edge);
    bool is_at_end = member && is_at_edge && view_of(thread)->arrival == AT_FINAL_BARRIER;
    enum wait_kind kind = is_at_end ? WAIT_BARRIER : forms[call->routine->kind].kind;
    /* libgomp does not know a thread that only takes locks. */
    bool needs_region = !is_lock_wait(kind) || kind == WAIT_ORDERED;
    if (!kind && member && capture->library.extended)
        read_buffer_wait(capture, thread);
    if (!kind || never_waits(call->routine) || (needs_region && !member))
        return view_of(thread) ? STATE_RUNTIME : STATE_UNKNOWN;
    /* Its current task may be one that is only just beginning or ending. */
    if (kind == WAIT_BARRIER && thread->task != member->implicit)
        return STATE_RUNTIME;
    enum state state = read_runtime_wait(capture, thread, call, is_at_end);
    /* Tail calls can erase a task that the call has run, and a region in that task. The thread
     * then waits in that region. So where stack and memory disagree, an awaited task must show. */
    bool is_elsewhere = member && thread->task == member->implicit && caller->task != thread->task;
    if (!is_task_wait(kind) || !is_elsewhere)
        return state;
    return read_erased_barrier(capture, thread, call) ? STATE_BARRIER : STATE_RUNTIME;
}

/* The agent names a lock by the program's variable, and a critical that has none by its own. */
static void name_lock_by_agent(const struct stop *stop, struct wait *wait, uint64_t wait_id)
{
    if (!stop->agent_high || !wait_id || wait->kind < WAIT_LOCK || wait->kind > WAIT_CRITICAL)
        return;
    wait->object = wait_id >= stop->agent_low && wait_id < stop->agent_high ? 0 : wait_id;
}

static void read_state(struct capture *capture, struct thread *thread)
{
    enum state inferred = infer_state(capture, thread);
    enum state recorded = STATE_UNKNOWN;
    ompd_word_t ompt_state;
    ompd_wait_id_t wait_id = 0;
    if (view_of(thread) && capture->library.ompd_get_state(view_of(thread)->handle, &ompt_state,
                                                           &wait_id) == ompd_rc_ok)
        recorded = state_of_ompt(ompt_state);
    /* libomp does not record every wait, such as that of an iteration with no ordered section. */
    if (recorded == STATE_WORKING && thread->wait.blocked && is_openmp_wait(thread->wait.kind))
        recorded = STATE_UNKNOWN;
    thread->state = recorded ? recorded : inferred;
    if (thread->state)
        thread->state_certainty = recorded ? EXACT : INFERRED;
    name_lock_by_agent(&capture->stop, &thread->wait, wait_id);
}

static void find_edge(struct thread *thread)
{
    struct scope *innermost = thread->scopes.items[0];
    if (innermost->edge == NO_EDGE)
        return;
    if (captured_thread(thread)->has_not_begun)
        innermost->edge = AT_START;
    else if ((thread->wait.blocked && thread->member) ||
             (thread->state == STATE_BARRIER && thread->state_certainty == EXACT))
        innermost->edge = AT_END;
}

void read_waits(struct capture *capture)
{
    EACH (thread, capture->snapshot->threads) {
        struct wait *wait = &thread->wait;
        read_state(capture, thread);
        find_edge(thread);
        uint64_t identity =
            is_lock_wait(wait->kind) ? lock_identity(thread, wait->kind, wait->object) : 0;
        if (identity)
            wait->identity = identity;
    }
}
