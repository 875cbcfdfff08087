/* Reads a saved report. Its keys may be missing, null or of any type, and its text is untrusted. */
#include "report/merge.h"
#include "report/views.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

static json_object *member_of(json_object *object, const char *key, json_type type)
{
    json_object *value;
    return json_object_object_get_ex(object, key, &value) && json_object_is_type(value, type)
               ? value
               : NULL;
}

static const char *text_of(struct arena *arena, json_object *object, const char *key)
{
    return arena_text(arena, json_object_get_string(member_of(object, key, json_type_string)));
}

static int number_of(json_object *object, const char *key)
{
    json_object *value = member_of(object, key, json_type_int);
    return value && json_object_get_int64(value) >= 0 && json_object_get_int64(value) <= INT_MAX
               ? json_object_get_int(value)
               : -1;
}

static size_t length_of(json_object *list)
{
    return list ? json_object_array_length(list) : 0;
}

const char *check_report(struct arena *arena, json_object *report)
{
    int schema = number_of(report, "schema");
    if (schema > SCHEMA_VERSION)
        return arena_printf(
            arena, "it has schema %d, and this release reads up to %d; use a newer ompd-inspect",
            schema, SCHEMA_VERSION);
    if (schema < 1 && json_object_object_get_ex(report, "schema", NULL))
        return "its \"schema\" is not a positive whole number";
    if (schema < 1 || !member_of(report, "process", json_type_object) ||
        !member_of(report, "threads", json_type_array))
        return "it holds JSON that is not a report of `ompd-inspect --json`";
    return NULL;
}

bool is_partial(json_object *report)
{
    return length_of(member_of(report, "problems", json_type_array));
}

struct member identify(struct arena *arena, json_object *report)
{
    json_object *process = member_of(report, "process", json_type_object);
    return (struct member){number_of(process, "rank"), number_of(process, "pid"),
                           text_of(arena, process, "host")};
}

static const char *describe_thread(struct arena *arena, json_object *thread)
{
    json_object *where = member_of(thread, "where", json_type_object);
    const char *state = text_of(arena, thread, "state"),
               *function = text_of(arena, where, "function"),
               *file = base_name(text_of(arena, where, "file"));
    const char *calls = text_of(arena, where, "calls"),
               *lock = text_of(arena, member_of(thread, "waits_for", json_type_object), "name");
    const char *text = arena_printf(arena, "%s%s%s", state ? state : "in an unknown state",
                                    lock && *lock ? " " : "", lock ? lock : "");
    if (function)
        text = arena_printf(arena, "%s in %s", text, function);
    /* A thread that computes is on another line each time. */
    if (file && json_object_get_boolean(member_of(where, "at_call", json_type_boolean)))
        text = arena_printf(arena, "%s at %s:%d", text, file, number_of(where, "line"));
    return calls ? arena_printf(arena, "%s, inside %s", text, calls) : text;
}

static int compare_texts(const void *first, const void *second)
{
    return strcmp(*(const char *const *)first, *(const char *const *)second);
}

/* Sorts the texts, and leaves one of each, with its count if `counted`. */
static text_list tally(struct arena *arena, text_list texts, bool counted)
{
    text_list distinct = {0};
    if (texts.count)
        qsort(texts.items, texts.count, sizeof *texts.items, compare_texts);
    for (size_t first = 0, run; first < texts.count; first += run) {
        for (run = 1; first + run < texts.count &&
                      strcmp(texts.items[first], texts.items[first + run]) == 0;)
            run++;
        PUSH(arena, distinct,
             counted ? arena_printf(arena, "%zu thread%s: %s", run, plural(run), texts.items[first])
                     : texts.items[first]);
    }
    return distinct;
}

static int severity_of(const char *kind)
{
    static const char *const fatal[] = {"crash", "deadlock", "lost_team", "barrier_mismatch"};
    for (size_t i = 0; i < COUNT_OF(fatal); i++)
        if (strcmp(kind, fatal[i]) == 0)
            return 1;
    return 0;
}

struct summary summarize(struct arena *arena, json_object *report)
{
    json_object *threads = member_of(report, "threads", json_type_array),
                *findings = member_of(report, "findings", json_type_array);
    struct summary summary = {.findings = ""};
    text_list kinds = {0}, states = {0};
    for (size_t i = 0; i < length_of(findings); i++) {
        json_object *finding = json_object_array_get_idx(findings, i);
        const char *kind = text_of(arena, finding, "kind"),
                   *message = text_of(arena, finding, "message");
        PUSH(arena, kinds, kind ? kind : "unknown");
        if (message)
            PUSH(arena, summary.messages, message);
    }
    if (is_partial(report))
        PUSH(arena, kinds, "incomplete");
    kinds = tally(arena, kinds, false);
    for (size_t i = 0; i < kinds.count && i < 16; i++) {
        summary.findings =
            arena_printf(arena, "%s%s%s", summary.findings, i ? ", " : "", kinds.items[i]);
        summary.severity |= severity_of(kinds.items[i]);
    }
    /* The helper threads of an MPI library say nothing about the program. */
    for (size_t i = 0; i < length_of(threads); i++) {
        json_object *thread = json_object_array_get_idx(threads, i);
        if (json_object_get_boolean(member_of(thread, "openmp", json_type_boolean)) ||
            number_of(thread, "lwp") == identify(arena, report).pid)
            PUSH(arena, states, describe_thread(arena, thread));
    }
    summary.threads = tally(arena, states, true);
    return summary;
}
