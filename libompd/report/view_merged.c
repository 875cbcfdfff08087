/* The groups of a merge, the odd one first. */
#include "report/merge.h"
#include "report/views.h"

#include <stdlib.h>

enum { MAX_RANGES = 64, MAX_NAMED = 8 };

static int oddest_first(const void *first, const void *second)
{
    const struct process_group *one = *(struct process_group *const *)first,
                               *other = *(struct process_group *const *)second;
    if (one->summary.severity != other->summary.severity)
        return other->summary.severity - one->summary.severity;
    if (one->members.count != other->members.count)
        return one->members.count < other->members.count ? -1 : 1;
    return one->order < other->order ? -1 : 1;
}

static void say_members(struct arena *arena, FILE *file, const struct process_group *group)
{
    number_list ranks = {0};
    EACH (member, group->members)
        if (member->rank >= 0)
            PUSH(arena, ranks, member->rank);
    size_t unranked = group->members.count - ranks.count, named = 0;
    if (ranks.count)
        fprintf(file, "rank%s %s%s", plural(ranks.count), format_ranges(arena, &ranks, MAX_RANGES),
                unranked ? " and " : "");
    if (unranked)
        fprintf(file, "pid%s ", plural(unranked));
    EACH (member, group->members)
        if (member->rank < 0 && named < MAX_NAMED)
            fprintf(file, "%s%d%s%s", named++ ? ", " : "", member->pid, member->host ? " on " : "",
                    member->host ? member->host : "");
    if (unranked > named)
        fprintf(file, " and %zu more", unranked - named);
}

static void say_groups(ompdr_merge_t *merge, FILE *file)
{
    fprintf(file, "%zu process%s in %zu state%s\n", merge->report_count,
            merge->report_count == 1 ? "" : "es", merge->groups.count, plural(merge->groups.count));
    EACH (group, merge->groups) {
        const struct member *first = group->members.items[0];
        fputc('\n', file);
        say_members(&merge->arena, file, group);
        fprintf(file, ": %s\n", *group->summary.findings ? group->summary.findings : "no finding");
        if (group->summary.messages.count && (group->members.count > 1 || first->rank >= 0))
            fprintf(file, "  In pid %d%s%s:\n", first->pid, first->host ? " on " : "",
                    first->host ? first->host : "");
        EACH (message, group->summary.messages)
            fprintf(file, "  %s\n", message);
        EACH (line, group->summary.threads)
            fprintf(file, "  %s\n", line);
    }
    EACH (problem, merge->problems)
        fprintf(file, "Not read: %s\n", problem);
}

static json_object *texts(text_list list)
{
    json_object *array = json_object_new_array();
    EACH (text, list)
        json_object_array_add(array, json_text(text));
    return array;
}

static json_object *group_object(const struct process_group *group)
{
    json_object *object = json_object_new_object(), *processes = json_object_new_array();
    EACH (member, group->members) {
        json_object *process = json_object_new_object();
        put(process, "rank", member->rank < 0 ? NULL : json_object_new_int(member->rank));
        put(process, "pid", member->pid < 0 ? NULL : json_object_new_int(member->pid));
        put(process, "host", json_text(member->host));
        json_object_array_add(processes, process);
    }
    put(object, "processes", processes);
    put(object, "findings", json_text(group->summary.findings));
    put(object, "messages", texts(group->summary.messages));
    put(object, "threads", texts(group->summary.threads));
    return object;
}

static void write_groups(const ompdr_merge_t *merge, FILE *file)
{
    json_object *root = json_object_new_object(), *groups = json_object_new_array();
    EACH (group, merge->groups)
        json_object_array_add(groups, group_object(group));
    put(root, "schema", json_object_new_int(SCHEMA_VERSION));
    put(root, "groups", groups);
    put(root, "problems", texts(merge->problems));
    json_write(file, root);
    fputc('\n', file);
}

char *ompdr_merge_render(ompdr_merge_t *merge, bool json)
{
    char *text;
    size_t size;
    FILE *file = allocated(open_memstream(&text, &size));
    if (merge->groups.count)
        qsort(merge->groups.items, merge->groups.count, sizeof(struct process_group *),
              oddest_first);
    if (json)
        write_groups(merge, file);
    else
        say_groups(merge, file);
    fclose(file);
    return allocated(text);
}
