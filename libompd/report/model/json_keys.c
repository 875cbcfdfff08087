/* The keys of the JSON report. Those of 0.1.0 are always there; most later ones are left out when
 * they say nothing. */
#include "report/model/json.h"

void process_keys(struct fields fields, void *structure)
{
    struct snapshot *snapshot = structure;
    struct process *process = &snapshot->process;
    tie_number(fields, "pid", &process->pid, 0);
    tie_text(fields, "host", &process->host);
    tie_text(fields, "executable", &process->executable);
    tie_number(fields, "signal", &snapshot->signal.number, 0);
    tie_number(fields, "rank", &process->rank, -1);
    fields = optional(fields);
    tie_crash(fields, snapshot);
    tie_numbers(fields, "children", &process->children);
    tie_flag(fields, "agent", &process->has_agent);
    tie_text(fields, "library_error", &process->library_error);
    tie_flag(fields, "foreign_library", &process->uses_foreign_library);
    tie_texts(fields, "settings", &snapshot->settings);
}

void module_keys(struct fields fields, void *structure)
{
    struct module *module = structure;
    tie_text(fields, "name", &module->name);
    tie_text(fields, "path", &module->path);
    tie_address(fields, "base", &module->base);
    tie_text(fields, "build_id", &module->build_id);
    tie_address(optional(fields), "bias", &module->bias);
    tie_flag(optional(fields), "executable", &module->is_executable);
}

void runtime_keys(struct fields fields, void *structure)
{
    static const char *const names[] = {[RUNTIME_READABLE] = "readable",
                                        [RUNTIME_NOT_STARTED] = "not_started",
                                        [RUNTIME_UNREADABLE] = "unreadable"};
    struct runtime *runtime = structure;
    tie_text(fields, "kind", &runtime->kind);
    tie_text(fields, "path", &runtime->path);
    tie_text(fields, "problem", &runtime->problem);
    TIE_NAME(fields, "status", runtime->status, names);
    tie_flag(fields, "has_teams", &runtime->has_teams);
}

void finding_keys(struct fields fields, void *structure)
{
    struct finding *finding = structure;
    const char *kind = finding_kind_name(finding);
    if (is_reading(fields))
        TIE_NAME(fields, "kind", finding->kind, finding_kind_names);
    tie_text(fields, "kind", is_reading(fields) ? &finding->saved_kind : &kind);
    tie_threads(fields, "threads", &finding->threads);
    TIE_NAME(fields, "certainty", finding->certainty, certainty_names);
    tie_cause(fields, &finding->cause);
    fields = optional(fields);
    tie_threads(fields, "waiters", &finding->waiters);
    tie_region(fields, "region", &finding->region);
    tie_task(fields, "task", &finding->task);
    tie_flag(fields, "blames_runtime", &finding->blames_runtime);
}

void launch_keys(struct fields fields, void *structure)
{
    struct launch *launch = structure;
    tie_text(fields, "id", &launch->id);
    tie_number(fields, "size", &launch->size, 0);
}

static void mpi_call_keys(struct fields fields, struct mpi_call *call)
{
    tie_count(fields, "inner_frames", &call->inner_frames);
    tie_number(fields, "peer", &call->peer, -1);
    tie_number(fields, "tag", &call->tag, -1);
}

static void wait_keys(struct fields fields, void *structure)
{
    static const char *const known_locks[KNOWN_LOCK_COUNT] = {[LOADER_LOCK] = "loader",
                                                              [FORTRAN_UNIT_LOCK] = "fortran_unit",
                                                              [ALLOCATOR_LOCK] = "allocator"};
    struct wait *wait = structure;
    TIE_NAME(fields, "kind", wait->kind, wait_kind_names);
    tie_flag(fields, "blocked", &wait->blocked);
    tie_address(fields, "address", &wait->object);
    tie_text(fields, "name", &wait->name);
    tie_thread(fields, "owner", &wait->owner);
    TIE_NAME(fields, "owner_certainty", wait->owner_certainty, certainty_names);
    tie_tasks(fields, "tasks", &wait->tasks);
    TIE_NAME(fields, "certainty", wait->certainty, certainty_names);
    fields = optional(fields);
    tie_address(fields, "identity", &wait->identity);
    TIE_NAME(fields, "known_lock", wait->known_lock, known_locks);
    tie_text(fields, "file", &wait->file);
    tie_flag(fields, "never_ends", &wait->never_ends);
    tie_flag(fields, "timed", &wait->is_timed);
    tie_flag(fields, "shared", &wait->is_shared);
    tie_site(fields, "taken_at", &wait->taken_at);
    tie_flag(fields, "ends_region", &wait->ends_region);
    tie_site(fields, "barrier", &wait->barrier);
    if (wait->kind == WAIT_MPI)
        mpi_call_keys(fields, &wait->mpi);
}

static void hold_keys(struct fields fields, void *structure)
{
    struct hold *hold = structure;
    TIE_NAME(fields, "kind", hold->kind, wait_kind_names);
    tie_address(fields, "address", &hold->object);
    tie_address(fields, "identity", &hold->identity);
    tie_text(fields, "name", &hold->name);
    tie_site(fields, "taken_at", &hold->taken_at);
    TIE_NAME(fields, "certainty", hold->certainty, certainty_names);
}

static void where_keys(struct fields fields, void *structure)
{
    struct whereabouts *where = structure;
    tie_text(fields, "function", &where->function);
    tie_line(fields, &where->source);
    tie_flag(fields, "at_call", &where->at_call);
    tie_text(fields, "calls", &where->calls);
}

void tie_whereabouts(struct fields fields, const char *key, struct whereabouts *where)
{
    where->is_known = tie_object(fields, key, where->is_known, where_keys, where);
}

static void scope_keys(struct fields fields, void *structure)
{
    static const char *const kinds[] = {[SCOPE_BASE] = "base",
                                        [SCOPE_REGION] = "region",
                                        [SCOPE_TASK] = "task",
                                        [SCOPE_TEAMS] = "teams",
                                        [SCOPE_TARGET] = "target"};
    static const char *const edges[] = {
        [AT_START] = "start", [AT_END] = "end", [AT_START_OR_END] = "start_or_end"};
    struct scope *scope = structure;
    TIE_NAME(fields, "kind", scope->kind, kinds);
    tie_count(fields, "first", &scope->first);
    /* The base ends where the stack does. */
    if (scope->kind != SCOPE_BASE)
        tie_count(fields, "end", &scope->end);
    fields = optional(fields);
    TIE_NAME(fields, "edge", scope->edge, edges);
    tie_construct(fields, &scope->construct);
    tie_thread(fields, "forked_by", &scope->forker);
    if (scope->kind == SCOPE_TARGET) {
        tie_flag(fields, "on_host", &scope->device.is_host);
        tie_number(fields, "device", &scope->device.number, -1);
    }
}

static void tie_membership(struct fields fields, struct thread *thread)
{
    struct region *region = thread->member ? thread->member->region : NULL;
    int number = thread->member ? thread_num_of(thread->member) : -1;
    tie_number(fields, "thread_num", &number, -1);
    tie_region(fields, "region", &region);
    if (region && number >= 0 && number < region->size)
        thread->member = &region->members[number];
}

void thread_keys(struct fields fields, void *structure)
{
    struct thread *thread = structure;
    struct wait *wait = &thread->wait;
    tie_number(fields, "number", &thread->number, -1);
    tie_answer(fields, "openmp", &thread->is_openmp);
    tie_membership(fields, thread);
    TIE_NAME(fields, "state", thread->state, state_names);
    TIE_NAME(fields, "state_certainty", thread->state_certainty, certainty_names);
    TIE_NAME(fields, "progress", thread->progress, progress_names);
    tie_task(fields, "task", &thread->task);
    /* Readers of 0.1.0 know only the kinds up to the mutex, so the others have a key of their own.
     */
    tie_object(fields, "waits_for", wait->kind && wait->kind <= WAIT_MUTEX, wait_keys, wait);
    tie_object(optional(fields), "other_wait", wait->kind > WAIT_MUTEX, wait_keys, wait);
    tie_whereabouts(fields, "where", &thread->where);
    tie_loop(fields, thread);
    tie_backtrace(fields, thread);
    fields = optional(fields);
    tie_number(fields, "runtime", &thread->runtime, -1);
    tie_flag(fields, "asleep", &thread->is_asleep);
    tie_flag(fields, "helper", &thread->is_helper);
    tie_flag(fields, "service", &thread->is_service);
    tie_flag(fields, "stack_is_cut", &thread->stack_is_cut);
    tie_flag(fields, "cannot_release_locks", &thread->cannot_release_locks);
    /* It follows from the other keys, so it is only written. */
    bool unexplained = !is_reading(fields) && is_unexplained(thread);
    tie_flag(fields, "unexplained", &unexplained);
    tie_list(fields, "holds", &thread->holds, sizeof(struct hold), hold_keys);
    tie_list(fields, "scopes", &thread->scopes, sizeof(struct scope), scope_keys);
}

static void write_members(struct fields fields, const struct region *region)
{
    json_object *lwps = json_object_new_array(), *lost = NULL;
    EACH_MEMBER (member, region) {
        json_object_array_add(lwps, member->lwp ? json_object_new_int(member->lwp) : NULL);
        if (member->lost && !lost)
            lost = json_object_new_array();
        if (member->lost)
            json_object_array_add(lost, json_object_new_int(thread_num_of(member)));
    }
    put_field(fields, "team_size", json_object_new_int(region->size));
    put_field(fields, "members", lwps);
    put_field(optional(fields), "lost", lost);
}

static void read_members(struct fields fields, struct region *region)
{
    json_object *lwps = field_of(fields.object, "members", json_type_array);
    json_object *lost = field_of(fields.object, "lost", json_type_array);
    for (size_t number = 0; number < length_of(lwps); number++) {
        struct member *member = &region->members[number];
        member->lwp = json_object_get_int(json_object_array_get_idx(lwps, number));
        member->thread = thread_by_lwp(fields.document->snapshot, member->lwp);
    }
    for (size_t i = 0; i < length_of(lost); i++) {
        int number = json_object_get_int(json_object_array_get_idx(lost, i));
        if (number >= 0 && number < region->size)
            region->members[number].lost = true;
    }
}

static void request_keys(struct fields fields, void *structure)
{
    static const char *const limits[TEAM_LIMIT_COUNT] = {[MAX_ACTIVE_LEVELS] =
                                                             "max-active-levels-var",
                                                         [THREAD_LIMIT] = "thread-limit-var",
                                                         [DYNAMIC_TEAMS] = "dyn-var"};
    struct team_request *request = structure;
    tie_number(fields, "threads", &request->threads, 0);
    TIE_NAME(fields, "limit", request->limit, limits);
    tie_number(fields, "limit_value", &request->limit_value, -1);
}

void region_keys(struct fields fields, void *structure)
{
    struct region *region = structure;
    int forker = region->forker ? thread_num_of(region->forker) : -1;
    tie_region(fields, "parent", &region->parent);
    tie_number(fields, "runtime", &region->runtime, -1);
    tie_number(fields, "level", &region->level, -1);
    tie_number(fields, "active_level", &region->active_level, -1);
    tie_construct(fields, &region->construct);
    if (is_reading(fields))
        read_members(fields, region);
    else
        write_members(fields, region);
    fields = optional(fields);
    tie_number(fields, "forked_by", &forker, -1);
    if (region->parent && forker >= 0 && forker < region->parent->size)
        region->forker = &region->parent->members[forker];
    tie_flag(fields, "cancelled", &region->cancelled);
    tie_flag(fields, "helpers", &region->is_helpers);
    tie_object(fields, "request", region->request.threads || region->request.limit, request_keys,
               &region->request);
}

/* A region that is only guessed has a key of its own. */
static void tie_task_region(struct fields fields, struct task *task)
{
    struct region *known = task->region_is_guessed ? NULL : task->region;
    struct region *guessed = task->region_is_guessed ? task->region : NULL;
    tie_region(fields, "region", &known);
    tie_region(optional(fields), "guessed_region", &guessed);
    task->region = known ? known : guessed;
    task->region_is_guessed = !known;
}

static void task_scope_keys(struct fields fields, void *structure)
{
    struct task *task = structure;
    struct thread *thread = task->scope ? task->scope->thread : NULL;
    size_t index = task->scope ? task->scope->index : 0;
    tie_thread(fields, "lwp", &thread);
    tie_count(fields, "index", &index);
    if (thread && index < thread->scopes.count)
        thread->scopes.items[index]->task = task;
}

void task_keys(struct fields fields, void *structure)
{
    static const char *const kinds[] = {
        [TASK_INITIAL] = "initial", [TASK_IMPLICIT] = "implicit", [TASK_EXPLICIT] = "explicit"};
    struct task *task = structure;
    TIE_NAME(fields, "kind", task->kind, kinds);
    TIE_NAME(fields, "status", task->status, status_names);
    tie_task_region(fields, task);
    /* The implicit tasks of a region repeat what belongs to the region. */
    bool is_regions = task->kind != TASK_EXPLICIT && task->region;
    tie_task(fields, "generating", is_regions ? &task->region->generating : &task->generating);
    if (!is_regions || !is_reading(fields))
        tie_construct(fields, is_regions ? &task->region->construct : &task->construct);
    tie_tasks(fields, "depends_on", &task->depends_on);
    fields = optional(fields);
    tie_thread(fields, "lwp", &task->thread);
    if (task->kind != TASK_EXPLICIT)
        tie_number(fields, "thread_num", &task->thread_num, -1);
    tie_task(fields, "scheduling", &task->scheduling);
    if (task->scheduling)
        TIE_NAME(fields, "scheduling_certainty", task->scheduling_certainty, certainty_names);
    tie_object(fields, "scope", task->scope, task_scope_keys, task);
    tie_number(fields, "depth", &task->depth, 0);
    tie_flag(fields, "undeferred", &task->undeferred);
    tie_flag(fields, "orphaned", &task->orphaned);
}
