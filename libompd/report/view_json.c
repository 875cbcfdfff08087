/* The report for programs. docs/report.schema.json describes it. */
#include "report/json.h"
#include "report/views.h"

#include <inttypes.h>

struct writer {
    ompdr_t *report;
    struct table shared; /* the objects for frames and entries, which many have in common */
    json_object *owner;  /* keeps those alive */
};

static json_object *address(uint64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "0x%" PRIx64, value);
    return json_object_new_string(text);
}

static json_object *number_if(bool known, int64_t value)
{
    return known ? json_object_new_int64(value) : NULL;
}

#define ID_OF(object) number_if((object) != NULL, (object) ? (object)->id : 0)

static json_object *lwp_of(const struct thread *thread)
{
    return thread ? json_object_new_int(thread->lwp) : NULL;
}

static json_object *task_ids(task_list tasks)
{
    json_object *ids = json_object_new_array_ext((int)tasks.count + 1);
    EACH (task, tasks)
        json_object_array_add(ids, ID_OF(task));
    return ids;
}

static void put_location(json_object *object, const ompdr_location_t *location)
{
    put(object, "file", json_text(location->file));
    put(object, "line", number_if(location->file, location->line));
}

static json_object *share(struct writer *writer, uint64_t key, json_object *object)
{
    *table_at(ARENA(writer->report), &writer->shared, key) = object;
    json_object_array_add(writer->owner, object);
    return object;
}

static json_object *entry_object(struct writer *writer, const struct task *task)
{
    struct entry_point entry = task_entry(task);
    if (!entry.certainty)
        return NULL;
    uint64_t key = hash_word(entry.address, entry.certainty);
    json_object *object = table_get(&writer->shared, key);
    if (!object) {
        object = share(writer, key, json_object_new_object());
        put(object, "address", address(entry.address));
        put(object, "function", json_text(place_at(writer->report, entry.address)->symbol));
        put_location(object, opening_line(writer->report, entry.address));
        put(object, "certainty", json_text(certainty_name(entry.certainty)));
        put(object, "written_in", json_text(task_origin(writer->report, task)));
    }
    return json_object_get(object);
}

/* One object for each function at this address, the inlined ones first. */
static json_object *frame_objects(struct writer *writer, const struct frame *frame)
{
    uint64_t key = hash_word(frame->pc, EXACT + 1 + frame->interrupted);
    json_object *objects = table_get(&writer->shared, key);
    if (objects)
        return objects;
    objects = share(writer, key, json_object_new_array());
    const struct place *place = locate_place(writer->report, frame->place->address);
    for (const ompdr_location_t *location = place->locations;
         location < place->locations + place->location_count; location++) {
        json_object *object = json_object_new_object();
        put(object, "address", address(frame->pc));
        put(object, "function", json_text(location->inlined ? location->inlined : place->name));
        put_location(object, location);
        put(object, "module", json_text(place->module));
        put(object, "inlined", json_object_new_boolean(location->inlined != NULL));
        put(object, "runtime", json_object_new_boolean(place->runtime != NOT_RUNTIME));
        json_object_array_add(objects, object);
    }
    return objects;
}

static json_object *backtrace(struct writer *writer, const struct stack *stack)
{
    json_object *frames = json_object_new_array();
    for (size_t i = 0; i < stack->count; i++) {
        json_object *objects = frame_objects(writer, &stack->frames[i]);
        for (size_t k = 0; k < json_object_array_length(objects); k++)
            json_object_array_add(frames, json_object_get(json_object_array_get_idx(objects, k)));
    }
    return frames;
}

static json_object *wait_object(ompdr_t *report, const struct wait *wait)
{
    if (!wait->kind)
        return NULL;
    json_object *object = json_object_new_object();
    put(object, "kind", json_text(wait_kind_name(wait->kind)));
    put(object, "blocked", json_object_new_boolean(wait->blocked));
    put(object, "address", wait->object ? address(wait->object) : NULL);
    put(object, "name", json_text(lock_name(report, wait->kind, wait->object)));
    put(object, "owner", lwp_of(wait->owner));
    put(object, "owner_certainty", json_text(certainty_name(wait->owner_certainty)));
    put(object, "tasks", task_ids(wait->tasks));
    return object;
}

static json_object *where_object(ompdr_t *report, const struct thread *thread)
{
    struct whereabouts where = thread_whereabouts(report, thread);
    if (!where.function)
        return NULL;
    json_object *object = json_object_new_object();
    put(object, "function", json_text(*where.function ? where.function : NULL));
    put_location(object, where.location);
    put(object, "at_call", json_object_new_boolean(where.at_call));
    put(object, "calls", json_text(where.calls));
    return object;
}

static json_object *thread_object(struct writer *writer, const struct thread *thread)
{
    const struct seat *seat = thread_seat(thread);
    const struct task *task = thread->view ? thread->view->task : NULL;
    json_object *object = json_object_new_object();
    put(object, "lwp", lwp_of(thread));
    put(object, "number", json_object_new_int(thread->number));
    put(object, "openmp",
        !thread->view && thread->unreadable ? NULL : json_object_new_boolean(thread->view != NULL));
    put(object, "thread_num", seat ? json_object_new_int(seat_number(seat)) : NULL);
    put(object, "state", json_text(state_name(thread->state)));
    put(object, "state_certainty", json_text(certainty_name(thread->state_certainty)));
    put(object, "region", seat ? ID_OF(seat->region) : NULL);
    put(object, "task", ID_OF(task));
    put(object, "waits_for", wait_object(writer->report, &thread->wait));
    put(object, "where", where_object(writer->report, thread));
    put(object, "backtrace", backtrace(writer, thread->stack));
    return object;
}

static json_object *region_object(struct writer *writer, const struct region *region)
{
    json_object *object = json_object_new_object(),
                *members = json_object_new_array_ext(region->size);
    for (int number = 0; number < region->size; number++)
        json_object_array_add(members,
                              number_if(region->seats[number].lwp, region->seats[number].lwp));
    put(object, "id", ID_OF(region));
    put(object, "parent", ID_OF(region->parent));
    put(object, "runtime", number_if(writer->report->library.extended, region->runtime));
    put(object, "level", json_object_new_int(region->level));
    put(object, "active_level", number_if(region->active_level >= 0, region->active_level));
    put(object, "team_size", json_object_new_int(region->size));
    put(object, "entry", entry_object(writer, region->seats[0].implicit));
    put(object, "members", members);
    return object;
}

static json_object *task_object(struct writer *writer, const struct task *task)
{
    static const char *const kinds[] = {"initial", "implicit", "explicit"};
    json_object *object = json_object_new_object();
    put(object, "id", ID_OF(task));
    put(object, "kind", json_text(kinds[task->kind]));
    put(object, "status", json_text(status_name(task->status)));
    put(object, "generating", ID_OF(task_generating(task)));
    put(object, "region", task->guessed ? NULL : ID_OF(task->region));
    put(object, "entry", entry_object(writer, task));
    put(object, "depends_on", task_ids(task->depends_on));
    if (task->thread)
        put(object, "lwp", lwp_of(task->thread));
    if (task->kind != ompdx_task_explicit)
        put(object, "thread_num", json_object_new_int(task->thread_num));
    if (task->scheduling) {
        put(object, "scheduling", ID_OF(task->scheduling));
        put(object, "scheduling_certainty", json_text(certainty_name(task->scheduling_certainty)));
    }
    return object;
}

static json_object *finding_object(struct writer *writer, const struct finding *finding)
{
    (void)writer;
    json_object *object = json_object_new_object(), *threads = json_object_new_array();
    EACH (thread, finding->threads)
        json_object_array_add(threads, lwp_of(thread));
    put(object, "kind", json_text(finding->kind));
    put(object, "threads", threads);
    put(object, "certainty", json_text(certainty_name(finding->certainty)));
    put(object, "message", json_text(finding->message));
    return object;
}

static json_object *runtime_object(struct writer *writer, const ompdx_runtime_info_t *runtime)
{
    (void)writer;
    json_object *object = json_object_new_object();
    put(object, "kind", json_text(runtime->kind));
    put(object, "path", json_text(runtime->path));
    put(object, "problem", json_text(runtime->problem));
    return object;
}

static json_object *problem_object(struct writer *writer, const char *problem)
{
    (void)writer;
    return json_text(problem);
}

static json_object *process_object(const struct snapshot *now)
{
    json_object *object = json_object_new_object();
    put(object, "pid", number_if(now->stop.pid, now->stop.pid));
    put(object, "host", json_text(now->stop.host));
    put(object, "executable", json_text(now->stop.executable));
    put(object, "signal", number_if(now->stop.signal, now->stop.signal));
    put(object, "rank", number_if(now->rank >= 0, now->rank));
    return object;
}

void view_json(const struct output *output)
{
    const struct snapshot *now = &output->report->now;
    struct writer writer = {output->report, {0}, json_object_new_array()};
    diagnose(output->report);
    /* An item at a time, since the objects for a whole report take ten times the room of its text.
     */
    SAY(output, "{\"schema\":%d,\"process\":", SCHEMA_VERSION);
    json_write(output->file, process_object(now));
#define WRITE_LIST(key, convert)                          \
    SAY(output, ",\"" #key "\":[");                       \
    EACH (item, now->key) {                               \
        fputs(item_at ? "," : "", output->file);          \
        json_write(output->file, convert(&writer, item)); \
    }                                                     \
    SAY(output, "]")
    WRITE_LIST(runtimes, runtime_object);
    WRITE_LIST(findings, finding_object);
    WRITE_LIST(threads, thread_object);
    WRITE_LIST(regions, region_object);
    WRITE_LIST(tasks, task_object);
    WRITE_LIST(problems, problem_object);
    SAY(output, "}\n");
    json_object_put(writer.owner);
}
