/* What the agent has recorded. The runtime's own memory is asked first; these fill its gaps. */
#include "ompd/api/api.h"

enum { NEAR_SCOPES = 4 };

void recorded_examine(ompd_address_space_handle_t *space, const struct loaded_module *module)
{
    struct range symbol;
    struct loaded_module mapped = *module;
    if (module_symbol(target_of(space), module, "ompdx_agent_registry", &symbol) == ompd_rc_ok &&
        module_map(target_of(space), &mapped) == ompd_rc_ok)
        space->agent = (struct agent){
            .extent = mapped.extent, .address = symbol.low, .teams = space->agent.teams};
}

static ompd_rc_t read_registry(ompd_address_space_handle_t *space)
{
    struct agent *agent = &space->agent;
    if (!agent->address)
        return ompd_rc_needs_state_tracking;
    if (agent->registry.ready && agent->registry.version == AGENT_VERSION)
        return ompd_rc_ok;
    /* Another version's registry may be smaller. */
    TRY(target_read(target_of(space), agent->address, sizeof agent->registry.version,
                    &agent->registry.version));
    if (agent->registry.version != AGENT_VERSION)
        return ompd_rc_incompatible;
    TRY(target_read(target_of(space), agent->address, sizeof agent->registry, &agent->registry));
    return agent->registry.ready ? ompd_rc_ok : ompd_rc_needs_state_tracking;
}

/* Records that cannot be used are as good as none. */
static ompd_rc_t require_records(ompd_address_space_handle_t *space)
{
    return read_registry(space) == ompd_rc_ok ? ompd_rc_ok : ompd_rc_needs_state_tracking;
}

ompd_rc_t ompdx_get_agent(ompd_address_space_handle_t *space, ompd_addr_t *low, ompd_addr_t *high)
{
    REQUIRE(space, low && high);
    TRY(runtimes_refresh(space));
    *low = space->agent.extent.low;
    *high = space->agent.extent.high;
    ompd_rc_t rc = read_registry(space);
    return rc == ompd_rc_needs_state_tracking ? ompd_rc_unavailable : rc;
}

/* All but the list of locks. */
static ompd_rc_t read_thread(ompd_address_space_handle_t *space, uint64_t pthread,
                             struct agent_thread *thread)
{
    TRY(require_records(space));
    return target_read(target_of(space), pthread + space->agent.registry.thread_offset,
                       offsetof(struct agent_thread, held), thread);
}

/* Goes outwards through a thread's scopes, and last to its base. */
struct scope_walk {
    struct agent_thread thread;
    struct agent_scope scope;
    uint64_t address; /* of `scope`; 0 for the base */
    struct cycle_guard guard;
};

static ompd_rc_t move_to(const ompd_address_space_handle_t *space, struct scope_walk *walk,
                         uint64_t address)
{
    walk->address = address;
    walk->scope = walk->thread.base;
    if (address && !cycle_guard_step(&walk->guard, address, MAX_TASKS))
        return ompd_rc_error;
    return address ? target_read(target_of(space), address, sizeof walk->scope, &walk->scope)
                   : ompd_rc_ok;
}

static ompd_rc_t walk_thread(ompd_address_space_handle_t *space, uint64_t pthread,
                             struct scope_walk *walk)
{
    walk->guard = (struct cycle_guard){0};
    TRY(read_thread(space, pthread, &walk->thread));
    return move_to(space, walk, walk->thread.top);
}

static ompd_rc_t walk_outwards(const ompd_address_space_handle_t *space, struct scope_walk *walk)
{
    return walk->address ? move_to(space, walk, walk->scope.outer) : ompd_rc_unavailable;
}

static ompd_rc_t walk_member(const ompd_task_handle_t *task, int32_t thread_num,
                             struct scope_walk *walk, uint64_t *pthread)
{
    struct runtime_thread member;
    TRY(task->runtime->backend->region_thread(task->runtime, &task->task.region, thread_num,
                                              &member));
    *pthread = member.pthread;
    return walk_thread(task->space, member.pthread, walk);
}

static bool is_scope_of(const ompd_task_handle_t *task, const struct scope_walk *walk)
{
    const struct agent_scope *scope = &walk->scope;
    if (task->task.kind == ompdx_task_explicit)
        return scope->kind == AGENT_TASK &&
               scope->task == task->task.address + task->runtime->task_header;
    if (task->task.kind == ompdx_task_initial)
        return walk->address == 0;
    return scope->kind == AGENT_REGION && scope->level == task->task.region.level &&
           range_holds(task->runtime->module.extent, scope->runtime);
}

static ompd_rc_t seek(const ompd_task_handle_t *task, struct scope_walk *walk, uint64_t steps)
{
    while (!is_scope_of(task, walk))
        TRY(steps-- ? walk_outwards(task->space, walk) : ompd_rc_unavailable);
    return ompd_rc_ok;
}

static ompd_rc_t find_scope(ompd_task_handle_t *task, struct scope_walk *walk)
{
    struct scope_bookmark *bookmark = &task->bookmark;
    const struct runtime_task *value = &task->task;
    bool is_explicit = value->kind == ompdx_task_explicit;
    TRY(require_records(task->space));
    /* A tool that follows a chain asks next for a scope close to the last. */
    ompd_rc_t rc = is_explicit && bookmark->pthread
                       ? walk_thread(task->space, bookmark->pthread, walk)
                       : ompd_rc_unavailable;
    if (rc == ompd_rc_ok && bookmark->scope) {
        struct scope_walk near = {.thread = walk->thread};
        if (move_to(task->space, &near, bookmark->scope) == ompd_rc_ok &&
            near.scope.kind != AGENT_ENDED && seek(task, &near, NEAR_SCOPES) == ompd_rc_ok)
            *walk = near;
    }
    if (rc == ompd_rc_ok)
        rc = seek(task, walk, MAX_TASKS);
    /* Any member may be running an explicit task. */
    int32_t first = is_explicit ? 0 : value->thread_num;
    int32_t end = is_explicit ? value->region.size : first + 1;
    for (int32_t number = first; rc != ompd_rc_ok && number < end; number++) {
        rc = walk_member(task, number, walk, &bookmark->pthread);
        if (rc == ompd_rc_ok)
            rc = seek(task, walk, MAX_TASKS);
    }
    bookmark->scope = rc == ompd_rc_ok ? walk->address : 0;
    return rc;
}

static ompd_rc_t seek_forker(const ompd_task_handle_t *task, struct scope_walk *walk,
                             uint64_t steps)
{
    while (!walk->scope.forked_function || walk->scope.forked_level != task->task.region.level ||
           !range_holds(task->runtime->module.extent, walk->scope.forked_runtime))
        TRY(steps-- ? walk_outwards(task->space, walk) : ompd_rc_unavailable);
    return ompd_rc_ok;
}

static ompd_rc_t region_function(const ompd_task_handle_t *task, uint64_t *function)
{
    ompd_address_space_handle_t *space = task->space;
    struct scope_bookmark *last = &space->agent.last_forker;
    struct scope_walk walk = {0};
    TRY(require_records(space));
    /* A tool that goes outwards through one thread's regions asks next for one close to the last.
     */
    bool is_near = last->scope && last->pthread == task->bookmark.pthread &&
                   read_thread(space, last->pthread, &walk.thread) == ompd_rc_ok &&
                   move_to(space, &walk, last->scope) == ompd_rc_ok &&
                   walk.scope.kind != AGENT_ENDED &&
                   seek_forker(task, &walk, NEAR_SCOPES) == ompd_rc_ok;
    if (!is_near) {
        last->scope = 0;
        TRY(walk_member(task, 0, &walk, &last->pthread));
        TRY(seek_forker(task, &walk, MAX_TASKS));
    }
    last->scope = walk.address;
    *function = walk.scope.forked_function;
    return ompd_rc_ok;
}

ompd_rc_t recorded_function(ompd_task_handle_t *task, ompd_rc_t found, uint64_t *function)
{
    const struct agent *agent = &task->space->agent;
    struct scope_walk walk;
    if (!agent->address || (found == ompd_rc_ok && !range_holds(agent->extent, *function)))
        return found;
    if (task->task.kind != ompdx_task_explicit)
        return region_function(task, function);
    if (found == ompd_rc_ok) {
        TRY(read_registry(task->space));
        uint64_t stub = (*function - agent->registry.stubs) / AGENT_STUB_SIZE;
        TRY(stub < AGENT_STUBS ? target_read_word(target_of(task->space),
                                                  agent->registry.functions + 8 * stub, function)
                               : ompd_rc_error);
    } else {
        TRY(found == ompd_rc_needs_state_tracking ? find_scope(task, &walk) : found);
        *function = walk.scope.function;
    }
    return *function ? ompd_rc_ok : ompd_rc_unavailable;
}

static ompd_frame_info_t frame_pointer(uint64_t address)
{
    return (ompd_frame_info_t){{ompd_segment_none, address},
                               address ? ompt_frame_runtime | ompt_frame_framepointer : 0};
}

ompd_rc_t recorded_frames(ompd_task_handle_t *task, struct task_frames *frames)
{
    struct scope_walk walk;
    TRY(find_scope(task, &walk));
    *frames = (struct task_frames){frame_pointer(walk.scope.exit_frame),
                                   frame_pointer(walk.scope.enter_frame)};
    return walk.address && !walk.scope.exit_frame ? ompd_rc_unavailable : ompd_rc_ok;
}

ompd_rc_t recorded_scheduler(ompd_task_handle_t *task, struct runtime_task *scheduling)
{
    const struct backend *backend = task->runtime->backend;
    const struct runtime_region *region = &task->task.region;
    struct scope_walk walk;
    TRY(find_scope(task, &walk));
    TRY(walk_outwards(task->space, &walk));
    /* A scope that is forking is outside this region, whose own code has returned. */
    if (walk.scope.kind == AGENT_TASK && !walk.scope.forked_function)
        return backend->task_at(task->runtime, region, walk.scope.task - task->runtime->task_header,
                                scheduling);
    for (int32_t number = 0; number < region->size; number++) {
        struct runtime_thread member;
        if (backend->region_thread(task->runtime, region, number, &member) == ompd_rc_ok &&
            member.pthread == task->bookmark.pthread)
            return backend->region_task(task->runtime, region, number, scheduling);
    }
    return ompd_rc_unavailable;
}

ompd_rc_t recorded_state(const ompd_thread_handle_t *thread, ompd_rc_t found, ompd_word_t *state,
                         uint64_t *wait_id)
{
    struct scope_walk walk;
    struct runtime_region region;
    int32_t thread_num;
    if ((found != ompd_rc_ok && found != ompd_rc_needs_state_tracking) ||
        (found == ompd_rc_ok && *state == ompt_state_idle) ||
        walk_thread(thread->space, thread->thread.pthread, &walk) != ompd_rc_ok)
        return found;
    /* The runtime tells barriers apart better, and sees waits inside other calls. */
    bool waits = walk.scope.state && walk.scope.state != ompt_state_overhead && !walk.thread.event;
    if (found == ompd_rc_ok &&
        (!waits || (is_barrier_state(walk.scope.state) && is_barrier_state(*state))))
        return found;
    TRY(thread->runtime->backend->thread_region(thread->runtime, &thread->thread, &region,
                                                &thread_num));
    /* A region that did not come through the agent has waits that do not either. */
    if (!walk.address && !walk.scope.state && !region.is_initial) {
        const ompd_task_handle_t member = {
            .space = thread->space, .runtime = thread->runtime, .task.region = region};
        uint64_t function;
        if (region_function(&member, &function) != ompd_rc_ok)
            return found;
        walk.scope.state = ompt_state_overhead;
    }
    *state = region.is_initial ? ompt_state_work_serial : ompt_state_work_parallel;
    if (walk.scope.state)
        *state = walk.scope.state;
    *wait_id = walk.scope.wait_id;
    return ompd_rc_ok;
}

enum agent_event recorded_event(const ompd_thread_handle_t *thread, int32_t *ended_size)
{
    struct agent_thread record;
    if (thread->pinned || read_thread(thread->space, thread->thread.pthread, &record) != ompd_rc_ok)
        return AGENT_NO_EVENT;
    if (ended_size)
        *ended_size = record.ended_size;
    return record.event == AGENT_PARALLEL_END &&
                   (record.ended_size < 1 || record.ended_size > MAX_THREADS)
               ? AGENT_NO_EVENT
               : (enum agent_event)record.event;
}

ompd_rc_t ompdx_get_held_lock(ompd_thread_handle_t *thread, int index, ompdx_lock_t *lock)
{
    REQUIRE(thread, lock && index >= 0);
    const struct agent *agent = &thread->space->agent;
    const struct target *target = target_of(thread->space);
    struct agent_thread record;
    struct agent_lock held;
    int32_t changed_hands;
    TRY(read_thread(thread->space, thread->thread.pthread, &record));
    TRY(target_read_int(target,
                        agent->address + offsetof(struct agent_registry, lock_changed_hands),
                        &changed_hands));
    if (changed_hands || record.held_count > AGENT_HELD_LOCKS)
        return ompd_rc_needs_state_tracking;
    if ((uint32_t)index >= record.held_count)
        return record.unlisted_count ? ompd_rc_incomplete : ompd_rc_unavailable;
    TRY(target_read(target,
                    thread->thread.pthread + agent->registry.thread_offset +
                        offsetof(struct agent_thread, held) + (size_t)index * sizeof held,
                    sizeof held, &held));
    *lock = (ompdx_lock_t){range_holds(agent->extent, held.object) ? 0 : held.object, held.state,
                           held.site};
    return ompd_rc_ok;
}
