/* One region or task of the snapshot for each distinct handle. */
#include "report/snapshot.h"

#include <search.h>

enum { MAX_SEATS = 1 << 20 };

/* tsearch passes its comparison no context. */
static _Thread_local const struct library *comparing;

static int compare_regions(const void *first, const void *second)
{
    int order = 0;
    comparing->ompd_parallel_handle_compare(((const struct region *)first)->handle,
                                            ((const struct region *)second)->handle, &order);
    return order;
}

static int compare_tasks(const void *first, const void *second)
{
    int order = 0;
    comparing->ompd_task_handle_compare(((const struct task *)first)->handle,
                                        ((const struct task *)second)->handle, &order);
    return order;
}

static struct region *find_region(ompdr_t *report, ompd_parallel_handle_t *handle)
{
    comparing = &report->library;
    struct region **found =
        tfind(&(struct region){.handle = handle}, &report->now.region_tree, compare_regions);
    return found ? *found : NULL;
}

struct task *find_task(ompdr_t *report, ompd_task_handle_t *handle)
{
    comparing = &report->library;
    struct task **found =
        tfind(&(struct task){.handle = handle}, &report->now.task_tree, compare_tasks);
    return found ? *found : NULL;
}

static struct task *new_task(ompdr_t *report, ompd_task_handle_t *handle, struct region *region,
                             ompdx_task_kind_t kind)
{
    struct snapshot *now = &report->now;
    struct task *task = NEW(&now->arena, struct task, 1);
    *task = (struct task){.handle = handle,
                          .id = (int)now->tasks.count,
                          .kind = kind,
                          .status = STATUS_SUSPENDED,
                          .region = region};
    PUSH(&now->arena, now->tasks, task);
    comparing = &report->library;
    if (handle)
        allocated(tsearch(task, &now->task_tree, compare_tasks));
    return task;
}

static int region_icv(const ompdr_t *report, ompd_parallel_handle_t *handle, ompd_icv_id_t id)
{
    ompd_word_t value;
    bool known = report->library.ompd_get_icv_from_scope(handle, ompd_scope_parallel, id, &value) ==
                 ompd_rc_ok;
    return known && value >= 0 && value <= MAX_SEATS ? (int)value : -1;
}

static struct region *new_region(ompdr_t *report, ompd_parallel_handle_t *handle, int runtime)
{
    struct snapshot *now = &report->now;
    int level = region_icv(report, handle, report->levels_icv),
        size = region_icv(report, handle, report->team_size_icv);
    if (level < 0 || size < 1 || now->seat_count + (size_t)size > MAX_SEATS) {
        add_problem(report,
                    level < 0 || size < 1 ? "a region's level or size cannot be read"
                                          : "the teams have more than %d members in all",
                    MAX_SEATS);
        report->library.ompd_rel_parallel_handle(handle);
        return NULL;
    }
    struct region *region = NEW(&now->arena, struct region, 1);
    *region = (struct region){.handle = handle,
                              .id = (int)now->regions.count,
                              .runtime = runtime,
                              .level = level,
                              .size = size,
                              .active_level = region_icv(report, handle, report->active_levels_icv),
                              .seats = NEW(&now->arena, struct seat, (size_t)size)};
    PUSH(&now->arena, now->regions, region);
    allocated(tsearch(region, &now->region_tree, compare_regions));
    now->seat_count += (size_t)size;
    for (int number = 0; number < size; number++) {
        ompd_task_handle_t *task;
        if (report->library.ompd_get_task_in_parallel(handle, number, &task) != ompd_rc_ok)
            task = NULL;
        region->seats[number] =
            (struct seat){.region = region,
                          .implicit = new_task(report, task, region,
                                               level ? ompdx_task_implicit : ompdx_task_initial)};
        region->seats[number].implicit->thread_num = number;
    }
    return region;
}

struct region *keep_region(ompdr_t *report, ompd_parallel_handle_t *handle, int runtime)
{
    struct region *first = NULL;
    for (struct region *inner = NULL, *region;; inner = region) {
        region = find_region(report, handle);
        bool is_new = !region;
        if (is_new)
            region = new_region(report, handle, runtime);
        else
            report->library.ompd_rel_parallel_handle(handle);
        if (!inner)
            first = region;
        else if (region && region->level < inner->level)
            inner->parent = region;
        if (!is_new || !region || region->level == 0)
            return first;
        ompd_rc_t rc = report->library.ompd_get_enclosing_parallel_handle(region->handle, &handle);
        if (rc != ompd_rc_ok) {
            add_problem(report, "the region around one at level %d cannot be read (%s)",
                        region->level, rc_name(rc));
            return first;
        }
    }
}

static struct entry_point exact_entry(const ompdr_t *report, ompd_task_handle_t *handle)
{
    ompd_address_t function;
    bool known = handle &&
                 report->library.ompd_get_task_function(handle, &function) == ompd_rc_ok &&
                 function.address;
    return known ? (struct entry_point){function.address, EXACT} : (struct entry_point){0};
}

void read_region_entry(ompdr_t *report, struct region *region)
{
    if (!region->entry_read && region->level)
        region->entry = exact_entry(report, region->seats[0].implicit->handle);
    region->entry_read = true;
}

struct task *keep_task(ompdr_t *report, ompd_task_handle_t *handle, int runtime)
{
    static const enum status statuses[] = {[ompdx_task_started] = STATUS_SUSPENDED,
                                           [ompdx_task_queued] = STATUS_QUEUED,
                                           [ompdx_task_blocked] = STATUS_BLOCKED,
                                           [ompdx_task_detached] = STATUS_DETACHED,
                                           [ompdx_task_completed] = STATUS_COMPLETED};
    const struct library *library = &report->library;
    ompdx_task_info_t info = {.kind = ompdx_task_explicit};
    ompd_parallel_handle_t *parallel;
    struct region *region = NULL;
    struct task *task = find_task(report, handle);
    if (!task && library->ompd_get_task_parallel_handle(handle, &parallel) == ompd_rc_ok) {
        region = keep_region(report, parallel, runtime);
        task = find_task(report, handle);
    }
    /* A handle that a chain has led to knows its place, which one from a region must search for. */
    if (task && task->kind != ompdx_task_explicit) {
        library->ompd_rel_task_handle(task->handle);
        task->handle = handle;
        return task;
    }
    if (task || !region ||
        (library->extended && library->ompdx_get_task_info(handle, &info) != ompd_rc_ok) ||
        info.kind != ompdx_task_explicit) {
        if (!task)
            add_problem(report, "a task cannot be read");
        library->ompd_rel_task_handle(handle);
        return task;
    }
    task = new_task(report, handle, region, ompdx_task_explicit);
    task->status = statuses[info.status];
    task->undeferred = info.undeferred;
    task->guessed = info.guessed;
    task->entry = exact_entry(report, handle);
    return task;
}

void follow_generators(ompdr_t *report, struct task *task)
{
    const struct library *library = &report->library;
    int walk = ++report->now.walk_count;
    while (task) {
        /* All the implicit tasks of a region have one generating task. */
        bool is_explicit = task->kind == ompdx_task_explicit;
        int *mark = is_explicit ? &task->walk : &task->region->walk;
        if (*mark || task->kind == ompdx_task_initial)
            return;
        *mark = walk;
        ompd_task_handle_t *handle;
        ompd_rc_t rc = task->handle
                           ? (library->extended
                                  ? library->ompdx_get_generating_task_handle
                                  : library->ompd_get_generating_task_handle)(task->handle, &handle)
                           : ompd_rc_error;
        struct task *generating =
            rc == ompd_rc_ok ? keep_task(report, handle, task->region->runtime) : NULL;
        if (generating &&
            (generating->kind == ompdx_task_explicit ? generating->walk
                                                     : generating->region->walk) == walk) {
            generating = NULL;
            rc = ompd_rc_error;
        }
        if (rc != ompd_rc_ok && rc != ompd_rc_unavailable)
            add_problem(report, "a generating task cannot be read (%s)", rc_name(rc));
        task->orphaned = is_explicit && rc == ompd_rc_unavailable;
        *(is_explicit ? &task->generating : &task->region->generating) = generating;
        /* Past a gap in the chain, the region still leads on. */
        struct region *region = is_explicit ? task->region : task->region->parent;
        task = generating ? generating : region ? region->seats[0].implicit : NULL;
    }
}

static void leave(void *object)
{
    (void)object;
}

void release_objects(ompdr_t *report)
{
    struct snapshot *now = &report->now;
    EACH (task, now->tasks)
        if (task->handle)
            report->library.ompd_rel_task_handle(task->handle);
    EACH (region, now->regions)
        report->library.ompd_rel_parallel_handle(region->handle);
    EACH (thread, now->threads)
        EACH (view, thread->views)
            report->library.ompd_rel_thread_handle(view->handle);
    tdestroy(now->task_tree, leave);
    tdestroy(now->region_tree, leave);
}
