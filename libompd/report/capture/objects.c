/* One region or task of the snapshot for each distinct handle. */
#include "report/capture/capture.h"

#include <search.h>

enum { MAX_MEMBERS = 1 << 20 };

/* tsearch passes its comparison no context. */
static _Thread_local const struct library *comparing;

static int compare_regions(const void *first, const void *second)
{
    int order = 0;
    comparing->ompd_parallel_handle_compare(((const struct captured_region *)first)->handle,
                                            ((const struct captured_region *)second)->handle,
                                            &order);
    return order;
}

static int compare_tasks(const void *first, const void *second)
{
    int order = 0;
    comparing->ompd_task_handle_compare(((const struct captured_task *)first)->handle,
                                        ((const struct captured_task *)second)->handle, &order);
    return order;
}

static struct region *find_region(struct capture *capture, ompd_parallel_handle_t *handle)
{
    comparing = &capture->library;
    struct region **found = tfind(&(struct captured_region){.handle = handle},
                                  &capture->stop.region_tree, compare_regions);
    return found ? *found : NULL;
}

struct task *find_task(struct capture *capture, ompd_task_handle_t *handle)
{
    comparing = &capture->library;
    struct task **found =
        tfind(&(struct captured_task){.handle = handle}, &capture->stop.task_tree, compare_tasks);
    return found ? *found : NULL;
}

static struct task *new_task(struct capture *capture, ompd_task_handle_t *handle,
                             struct region *region, enum task_kind kind)
{
    struct snapshot *snapshot = capture->snapshot;
    struct task *task = &NEW(&snapshot->arena, struct captured_task, 1)->task;
    captured_task(task)->handle = handle;
    *task = (struct task){.id = (int)snapshot->tasks.count,
                          .kind = kind,
                          .status = STATUS_SUSPENDED,
                          .region = region};
    PUSH(&snapshot->arena, snapshot->tasks, task);
    comparing = &capture->library;
    if (handle)
        allocated(tsearch(task, &capture->stop.task_tree, compare_tasks));
    return task;
}

static int region_icv(const struct capture *capture, ompd_parallel_handle_t *handle,
                      ompd_icv_id_t id)
{
    ompd_word_t value;
    bool known = capture->library.ompd_get_icv_from_scope(handle, ompd_scope_parallel, id,
                                                          &value) == ompd_rc_ok;
    return known && value >= 0 && value <= MAX_MEMBERS ? (int)value : -1;
}

static struct region *new_region(struct capture *capture, ompd_parallel_handle_t *handle,
                                 int runtime)
{
    struct snapshot *snapshot = capture->snapshot;
    int level = region_icv(capture, handle, capture->levels_icv),
        size = region_icv(capture, handle, capture->team_size_icv);
    if (level < 0 || size < 1 || capture->stop.member_count + (size_t)size > MAX_MEMBERS) {
        PROBLEM(capture,
                level < 0 || size < 1 ? "a region's level or size cannot be read"
                                      : "the teams have more than %d members in all",
                MAX_MEMBERS);
        capture->library.ompd_rel_parallel_handle(handle);
        return NULL;
    }
    struct region *region = &NEW(&snapshot->arena, struct captured_region, 1)->region;
    captured_region(region)->handle = handle;
    *region =
        (struct region){.id = (int)snapshot->regions.count,
                        .runtime = runtime,
                        .level = level,
                        .size = size,
                        .active_level = region_icv(capture, handle, capture->active_levels_icv),
                        .members = NEW(&snapshot->arena, struct member, (size_t)size)};
    region->is_helpers = is_helpers_region(capture, region);
    PUSH(&snapshot->arena, snapshot->regions, region);
    allocated(tsearch(region, &capture->stop.region_tree, compare_regions));
    capture->stop.member_count += (size_t)size;
    for (int number = 0; number < size; number++) {
        ompd_task_handle_t *task;
        if (capture->library.ompd_get_task_in_parallel(handle, number, &task) != ompd_rc_ok)
            task = NULL;
        region->members[number] = (struct member){
            .region = region,
            .implicit = new_task(capture, task, region, level ? TASK_IMPLICIT : TASK_INITIAL)};
        region->members[number].implicit->thread_num = number;
    }
    return region;
}

struct region *keep_region(struct capture *capture, ompd_parallel_handle_t *handle, int runtime)
{
    struct region *first = NULL;
    for (struct region *inner = NULL, *region;; inner = region) {
        region = find_region(capture, handle);
        bool is_new = !region;
        if (is_new)
            region = new_region(capture, handle, runtime);
        else
            capture->library.ompd_rel_parallel_handle(handle);
        if (!inner)
            first = region;
        else if (region && region->level < inner->level)
            inner->parent = region;
        if (!is_new || !region || region->level == 0 || region->is_helpers)
            return first;
        ompd_rc_t rc = capture->library.ompd_get_enclosing_parallel_handle(
            captured_region(region)->handle, &handle);
        if (rc != ompd_rc_ok) {
            PROBLEM(capture, "the region around one at level %d cannot be read (%s)", region->level,
                    rc_name(rc));
            return first;
        }
    }
}

static struct entry_point exact_entry(const struct capture *capture, ompd_task_handle_t *handle)
{
    ompd_address_t function;
    bool known = handle &&
                 capture->library.ompd_get_task_function(handle, &function) == ompd_rc_ok &&
                 function.address;
    return known ? (struct entry_point){function.address, EXACT} : (struct entry_point){0};
}

void read_region_entry(struct capture *capture, struct region *region)
{
    struct captured_region *captured = captured_region(region);
    if (!captured->entry_read && region->level)
        captured->entry = exact_entry(capture, captured_task(region->members[0].implicit)->handle);
    captured->entry_read = true;
}

struct task *keep_task(struct capture *capture, ompd_task_handle_t *handle, int runtime)
{
    static const enum status statuses[] = {[ompdx_task_started] = STATUS_SUSPENDED,
                                           [ompdx_task_queued] = STATUS_QUEUED,
                                           [ompdx_task_blocked] = STATUS_BLOCKED,
                                           [ompdx_task_detached] = STATUS_DETACHED,
                                           [ompdx_task_completed] = STATUS_COMPLETED};
    const struct library *library = &capture->library;
    ompdx_task_info_t info = {.kind = ompdx_task_explicit};
    ompd_parallel_handle_t *parallel;
    struct region *region = NULL;
    struct task *task = find_task(capture, handle);
    if (!task && library->ompd_get_task_parallel_handle(handle, &parallel) == ompd_rc_ok) {
        region = keep_region(capture, parallel, runtime);
        task = find_task(capture, handle);
    }
    /* A handle that a chain has led to knows its place, which one from a region must search for. */
    if (task && task->kind != TASK_EXPLICIT) {
        library->ompd_rel_task_handle(captured_task(task)->handle);
        captured_task(task)->handle = handle;
        return task;
    }
    if (task || !region ||
        (library->extended && library->ompdx_get_task_info(handle, &info) != ompd_rc_ok) ||
        info.kind != ompdx_task_explicit) {
        if (!task)
            PROBLEM(capture, "a task cannot be read");
        library->ompd_rel_task_handle(handle);
        return task;
    }
    task = new_task(capture, handle, region, TASK_EXPLICIT);
    task->status = statuses[info.status];
    task->undeferred = info.undeferred;
    task->region_is_guessed = info.guessed;
    captured_task(task)->entry = exact_entry(capture, handle);
    return task;
}

/* All the implicit tasks of a region have one generating task, so the region keeps their mark. */
static int *walk_mark(const struct task *task)
{
    return task->kind == TASK_EXPLICIT ? &captured_task(task)->walk
                                       : &captured_region(task->region)->walk;
}

static ompd_rc_t read_generator(struct capture *capture, const struct task *task,
                                struct task **generating)
{
    const struct library *library = &capture->library;
    ompd_task_handle_t *own = captured_task(task)->handle, *handle;
    if (!own)
        return ompd_rc_error;
    ompd_rc_t rc = library->extended ? library->ompdx_get_generating_task_handle(own, &handle)
                                     : library->ompd_get_generating_task_handle(own, &handle);
    if (rc != ompd_rc_ok)
        return rc;
    struct task *found = keep_task(capture, handle, task->region->runtime);
    /* Damage can close a chain into a ring. */
    if (found && *walk_mark(found) == *walk_mark(task))
        return ompd_rc_error;
    *generating = found;
    return ompd_rc_ok;
}

void follow_generators(struct capture *capture, struct task *task)
{
    int walk = ++capture->stop.walk_count;
    while (task && task->kind != TASK_INITIAL && !*walk_mark(task)) {
        bool is_explicit = task->kind == TASK_EXPLICIT;
        if (!is_explicit && task->region->is_helpers)
            return;
        struct task **generating = is_explicit ? &task->generating : &task->region->generating;
        *walk_mark(task) = walk;
        ompd_rc_t rc = read_generator(capture, task, generating);
        if (rc != ompd_rc_ok && rc != ompd_rc_unavailable)
            PROBLEM(capture, "a generating task cannot be read (%s)", rc_name(rc));
        task->orphaned = is_explicit && rc == ompd_rc_unavailable;
        /* Past a gap in the chain, the region still leads on. */
        const struct region *region = is_explicit ? task->region : task->region->parent;
        task = *generating;
        if (!task && region)
            task = region->members[0].implicit;
    }
}

static void leave(void *object)
{
    (void)object;
}

void release_objects(struct capture *capture)
{
    struct snapshot *snapshot = capture->snapshot;
    EACH (task, snapshot->tasks)
        if (captured_task(task)->handle)
            capture->library.ompd_rel_task_handle(captured_task(task)->handle);
    EACH (region, snapshot->regions)
        capture->library.ompd_rel_parallel_handle(captured_region(region)->handle);
    EACH (thread, snapshot->threads)
        EACH (view, captured_thread(thread)->views)
            capture->library.ompd_rel_thread_handle(view->handle);
    tdestroy(capture->stop.task_tree, leave);
    tdestroy(capture->stop.region_tree, leave);
}
