/* Reads a saved report. It may have been edited or damaged, so the links that views rely on are
 * checked, and those that follow from others are made anew. */
#include "report/model/json.h"
#include "report/model/mpi.h"

#include <stdlib.h>
#include <string.h>

#define EACH_OBJECT(object, report, key)                                              \
    for (size_t at = 0; at < length_of(field_of(report, key, json_type_array)); at++) \
        for (json_object *object = item_of(report, key, at); object; object = NULL)

/* Null if the item is no object. */
static json_object *item_of(json_object *report, const char *key, size_t index)
{
    json_object *item = json_object_array_get_idx(field_of(report, key, json_type_array), index);
    return json_object_is_type(item, json_type_object) ? item : NULL;
}

static int id_of(struct document *document, json_object *object, const char *key)
{
    int id;
    tie_number((struct fields){document, object, false}, key, &id, -1);
    return id;
}

static const char *check_schema(struct document *document, json_object *report)
{
    int schema = id_of(document, report, "schema");
    if (schema > SCHEMA_VERSION)
        return arena_printf(
            &document->snapshot->arena,
            "it has schema %d, and this release reads up to %d; use a newer ompd-inspect", schema,
            SCHEMA_VERSION);
    if (schema < 1 && json_object_object_get_ex(report, "schema", NULL))
        return "its \"schema\" is not a positive whole number";
    if (schema < 1 || !field_of(report, "process", json_type_object) ||
        !field_of(report, "threads", json_type_array))
        return "it holds JSON that is not a report of `ompd-inspect --json`";
    return NULL;
}

/* An object of the report, and the structure that it fills. */
struct pending {
    json_object *object;
    tie_function keys;
    void *structure;
};

typedef VECTOR(struct pending) pending_list;

/* Makes a structure that others can refer to by `id`. */
static void *declare(struct arena *arena, struct table *by_id, int id, size_t size)
{
    void *structure = arena_alloc(arena, size);
    if (id >= 0)
        *table_at(arena, by_id, (uint64_t)id) = structure;
    return structure;
}

static struct region *declare_region(struct document *document, json_object *object)
{
    struct snapshot *snapshot = document->snapshot;
    struct arena *arena = &snapshot->arena;
    struct region *region =
        declare(arena, &document->regions, id_of(document, object, "id"), sizeof *region);
    size_t size = length_of(field_of(object, "members", json_type_array));
    region->id = (int)snapshot->regions.count;
    region->size = size ? (int)size : 1;
    region->members = NEW(arena, struct member, (size_t)region->size);
    EACH_MEMBER (member, region)
        member->region = region;
    PUSH(arena, snapshot->regions, region);
    return region;
}

/* All are made before any is read, since they refer to each other. */
static pending_list declare_all(struct document *document, json_object *report)
{
    struct snapshot *snapshot = document->snapshot;
    struct arena *arena = &snapshot->arena;
    pending_list pending = {0};
    EACH_OBJECT (object, report, "modules") {
        struct module *module =
            declare(arena, &document->modules, id_of(document, object, "id"), sizeof *module);
        module->id = (int)snapshot->modules.count;
        PUSH(arena, snapshot->modules, module);
        PUSH(arena, pending, (struct pending){object, module_keys, module});
    }
    EACH_OBJECT (object, report, "threads") {
        struct thread *thread = NEW(arena, struct thread, 1);
        snapshot_add_thread(snapshot, thread, id_of(document, object, "lwp"));
        PUSH(arena, pending, (struct pending){object, thread_keys, thread});
    }
    EACH_OBJECT (object, report, "regions")
        PUSH(arena, pending,
             (struct pending){object, region_keys, declare_region(document, object)});
    /* Every task needs a region. */
    if (!snapshot->regions.count)
        return pending;
    EACH_OBJECT (object, report, "tasks") {
        struct task *task =
            declare(arena, &document->tasks, id_of(document, object, "id"), sizeof *task);
        task->id = (int)snapshot->tasks.count;
        PUSH(arena, snapshot->tasks, task);
        PUSH(arena, pending, (struct pending){object, task_keys, task});
    }
    return pending;
}

static uint64_t member_key(const struct region *region, int lwp)
{
    return (uint64_t)region->id << 32 | (uint32_t)lwp;
}

static void link_region(const struct snapshot *snapshot, const struct table *members,
                        struct region *region)
{
    if (region->runtime >= (int)snapshot->runtimes.count)
        region->runtime = -1;
    if (region->parent && region->parent->level >= region->level) {
        region->parent = NULL;
        region->forker = NULL;
    }
    if (region->parent && snapshot->is_from_first_release)
        region->forker = table_get(members, member_key(region->parent, region->members[0].lwp));
    if (region->forker)
        region->forker->inner = region;
}

static void link_task(struct snapshot *snapshot, const struct table *members, struct task *task)
{
    if (!task->region) {
        const struct member *member = task->thread ? task->thread->member : NULL;
        task->region = member ? member->region : snapshot->regions.items[0];
    }
    struct region *region = task->region;
    if (task->kind != TASK_EXPLICIT) {
        if (task->thread_num >= 0 && task->thread_num < region->size)
            region->members[task->thread_num].implicit = task;
        return;
    }
    region->task_counts[task->status]++;
    struct member *member =
        task->thread ? table_get(members, member_key(region, task->thread->lwp)) : NULL;
    if (member)
        PUSH(&snapshot->arena, member->tasks, task);
}

static int innermost_first(const void *first, const void *second)
{
    const struct task *one = *(struct task *const *)first, *other = *(struct task *const *)second;
    return one->depth != other->depth ? one->depth - other->depth : one->id - other->id;
}

static void link_member(struct snapshot *snapshot, struct member *member)
{
    if (member->tasks.count)
        qsort(member->tasks.items, member->tasks.count, sizeof(struct task *), innermost_first);
    if (member->implicit)
        return;
    member->implicit = NEW(&snapshot->arena, struct task, 1);
    *member->implicit = (struct task){.id = (int)snapshot->tasks.count,
                                      .kind = member->region->level ? TASK_IMPLICIT : TASK_INITIAL,
                                      .region = member->region,
                                      .thread_num = thread_num_of(member)};
    PUSH(&snapshot->arena, snapshot->tasks, member->implicit);
}

/* Without scopes, the whole stack is the base, and only the runtime's own frames can be hidden. */
static void add_base_scope(struct snapshot *snapshot, struct thread *thread)
{
    struct scope *base = NEW(&snapshot->arena, struct scope, 1);
    PUSH(&snapshot->arena, thread->scopes, base);
    for (size_t i = 0; i < thread->frames.count; i++)
        thread->frames.items[i].hidden = is_openmp_code(thread->frames.items[i].place);
}

static void link_thread(struct snapshot *snapshot, struct thread *thread)
{
    if (!thread->scopes.count)
        add_base_scope(snapshot, thread);
    size_t unclaimed = 0;
    EACH (scope, thread->scopes) {
        scope->thread = thread;
        scope->index = scope_at;
        if (scope->kind == SCOPE_BASE || scope->end > thread->frames.count)
            scope->end = thread->frames.count;
        if (scope->first < unclaimed)
            scope->first = unclaimed;
        if (scope->end > unclaimed)
            unclaimed = scope->end;
        if (scope->task)
            scope->task->scope = scope;
    }
    EACH (hold, thread->holds)
        if (!hold->kind)
            hold->kind = WAIT_LOCK;
    if (!thread->wait.kind)
        thread->wait = (struct wait){0};
    if (thread->runtime >= (int)snapshot->runtimes.count)
        thread->runtime = -1;
    if (snapshot->is_from_first_release) {
        thread->wait.certainty = INFERRED;
        thread->wait.identity = thread->wait.object;
        infer_mpi_wait_from_names(thread);
    }
    if (thread->wait.mpi.inner_frames > thread->frames.count)
        thread->wait.mpi.inner_frames = thread->frames.count;
}

static void link_all(struct snapshot *snapshot)
{
    struct table members = {0};
    EACH (region, snapshot->regions)
        EACH_MEMBER (member, region)
            if (member->lwp)
                *table_at(&snapshot->arena, &members, member_key(region, member->lwp)) = member;
    EACH (region, snapshot->regions)
        link_region(snapshot, &members, region);
    EACH (task, snapshot->tasks)
        link_task(snapshot, &members, task);
    EACH (region, snapshot->regions)
        EACH_MEMBER (member, region)
            link_member(snapshot, member);
    EACH (thread, snapshot->threads)
        link_thread(snapshot, thread);
    EACH (runtime, snapshot->runtimes) {
        runtime->kind = runtime->kind ? runtime->kind : "an unknown runtime";
        runtime->path = runtime->path ? runtime->path : "";
        if (runtime->problem && runtime->status == RUNTIME_READABLE)
            runtime->status = RUNTIME_UNREADABLE;
        if (!runtime->problem)
            runtime->status = RUNTIME_READABLE;
    }
}

static void saved_finding_keys(struct fields fields, void *structure)
{
    struct finding *finding = structure;
    finding_keys(fields, finding);
    tie_text(fields, "message", &finding->saved_message);
    if (!finding->saved_message)
        finding->saved_message = "";
}

const char *snapshot_read(struct snapshot *snapshot, json_object *report)
{
    struct document document = {.snapshot = snapshot, .is_reading = true};
    struct fields fields = {&document, report, false};
    const char *problem = check_schema(&document, report);
    if (problem)
        return problem;
    snapshot->is_from_first_release = !field_of(report, "modules", json_type_array);
    pending_list pending = declare_all(&document, report);
    tie_object(fields, "process", true, process_keys, snapshot);
    tie_object(fields, "job", true, launch_keys, &snapshot->launch);
    tie_list(fields, "runtimes", &snapshot->runtimes, sizeof(struct runtime), runtime_keys);
    tie_texts(fields, "problems", &snapshot->problems);
    for (const struct pending *item = pending.items; item && item < pending.items + pending.count;
         item++)
        item->keys((struct fields){&document, item->object, false}, item->structure);
    tie_object(fields, "observation", true, observation_keys, &snapshot->observation);
    link_all(snapshot);
    /* Other reports are diagnosed anew, from their facts. */
    if (snapshot->is_from_first_release) {
        tie_list(fields, "findings", &snapshot->findings, sizeof(struct finding),
                 saved_finding_keys);
        snapshot->is_diagnosed = true;
    }
    return NULL;
}
