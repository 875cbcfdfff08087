/* Writes a report an item at a time, since the objects for a whole one take ten times the room of
 * its text. */
#include "report/model/json.h"

struct writer {
    struct document document;
    FILE *file;
};

static struct fields new_item(struct writer *writer, size_t index)
{
    fputs(index ? "," : "", writer->file);
    return (struct fields){&writer->document, json_object_new_object(), false};
}

/* `id_key` is the key for the member `id`. */
#define WRITE_LIST(writer, list, id_key, id, keys)                     \
    do {                                                               \
        fputs(",\"" #list "\":[", (writer)->file);                     \
        EACH (item, (writer)->document.snapshot->list) {               \
            struct fields fields = new_item(writer, item_at);          \
            put_field(fields, id_key, json_object_new_int((int)(id))); \
            keys(fields, item);                                        \
            write_object((writer)->file, fields.object);               \
        }                                                              \
        fputs("]", (writer)->file);                                    \
    } while (0)

static void write_findings(struct writer *writer, text_list messages)
{
    fputs(",\"findings\":[", writer->file);
    EACH (finding, writer->document.snapshot->findings) {
        struct fields fields = new_item(writer, finding_at);
        finding_keys(fields, finding);
        tie_text(fields, "message", &messages.items[finding_at]);
        write_object(writer->file, fields.object);
    }
    fputs("]", writer->file);
}

static void write_problems(struct writer *writer)
{
    fputs(",\"problems\":[", writer->file);
    EACH (problem, writer->document.snapshot->problems) {
        fputs(problem_at ? "," : "", writer->file);
        write_object(writer->file, json_object_new_string(problem));
    }
    fputs("]", writer->file);
}

void snapshot_write(struct snapshot *snapshot, text_list messages, FILE *file)
{
    struct writer writer = {{.snapshot = snapshot, .keeper = json_object_new_array()}, file};
    fprintf(file, "{\"schema\":%d,\"process\":", SCHEMA_VERSION);
    struct fields process = new_item(&writer, 0);
    process_keys(process, snapshot);
    write_object(file, process.object);
    WRITE_LIST(&writer, runtimes, "id", item_at, runtime_keys);
    write_findings(&writer, messages);
    WRITE_LIST(&writer, threads, "lwp", item->lwp, thread_keys);
    WRITE_LIST(&writer, regions, "id", item->id, region_keys);
    WRITE_LIST(&writer, tasks, "id", item->id, task_keys);
    if (!snapshot->is_from_first_release)
        WRITE_LIST(&writer, modules, "id", item->id, module_keys);
    if (snapshot->launch.id || snapshot->launch.size) {
        fputs(",\"job\":", file);
        struct fields launch = new_item(&writer, 0);
        launch_keys(launch, &snapshot->launch);
        write_object(file, launch.object);
    }
    if (snapshot->observation.looks) {
        fputs(",\"observation\":", file);
        struct fields observation = new_item(&writer, 0);
        observation_keys(observation, &snapshot->observation);
        write_object(file, observation.object);
    }
    write_problems(&writer);
    fputs("}\n", file);
    json_object_put(writer.document.keeper);
}
