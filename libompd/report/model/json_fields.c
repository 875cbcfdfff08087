#include "report/model/json_fields.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static struct arena *arena_of(struct fields fields)
{
    return &fields.document->snapshot->arena;
}

json_object *field_of(json_object *object, const char *key, json_type type)
{
    json_object *value;
    bool is_there = json_object_object_get_ex(object, key, &value);
    return is_there && json_object_is_type(value, type) ? value : NULL;
}

size_t length_of(json_object *list)
{
    return list ? json_object_array_length(list) : 0;
}

void put_field(struct fields fields, const char *key, json_object *value)
{
    if (value || !fields.omits_unknown)
        json_object_object_add_ex(fields.object, key, value,
                                  JSON_C_OBJECT_ADD_KEY_IS_NEW | JSON_C_OBJECT_KEY_IS_CONSTANT);
}

/* Null where an empty list is left out. */
static json_object *new_list(struct fields fields, size_t count)
{
    return count || !fields.omits_unknown ? json_object_new_array() : NULL;
}

static int whole_number(json_object *value, int unknown)
{
    if (!json_object_is_type(value, json_type_int))
        return unknown;
    int64_t number = json_object_get_int64(value);
    return number >= 0 && number <= INT_MAX ? (int)number : unknown;
}

void tie_number(struct fields fields, const char *key, int *number, int unknown)
{
    if (is_reading(fields))
        *number = whole_number(field_of(fields.object, key, json_type_int), unknown);
    else
        put_field(fields, key, *number == unknown ? NULL : json_object_new_int(*number));
}

void tie_numbers(struct fields fields, const char *key, number_list *numbers)
{
    if (!is_reading(fields)) {
        json_object *list = new_list(fields, numbers->count);
        for (size_t i = 0; i < numbers->count; i++)
            json_object_array_add(list, json_object_new_int(numbers->items[i]));
        put_field(fields, key, list);
        return;
    }
    json_object *list = field_of(fields.object, key, json_type_array);
    for (size_t i = 0; i < length_of(list); i++)
        PUSH(arena_of(fields), *numbers, json_object_get_int(json_object_array_get_idx(list, i)));
}

void tie_count(struct fields fields, const char *key, size_t *count)
{
    if (is_reading(fields)) {
        int64_t number = json_object_get_int64(field_of(fields.object, key, json_type_int));
        *count = number > 0 ? (size_t)number : 0;
    } else if (*count || !fields.omits_unknown) {
        put_field(fields, key, json_object_new_int64((int64_t)*count));
    }
}

void tie_flag(struct fields fields, const char *key, bool *flag)
{
    if (is_reading(fields))
        *flag = json_object_get_boolean(field_of(fields.object, key, json_type_boolean));
    else if (*flag || !fields.omits_unknown)
        put_field(fields, key, json_object_new_boolean(*flag));
}

void tie_answer(struct fields fields, const char *key, enum answer *answer)
{
    if (!is_reading(fields)) {
        put_field(fields, key, *answer ? json_object_new_boolean(*answer == YES) : NULL);
        return;
    }
    json_object *value = field_of(fields.object, key, json_type_boolean);
    if (value)
        *answer = json_object_get_boolean(value) ? YES : NO;
}

static const char *raw_text(struct fields fields, const char *key)
{
    return json_object_get_string(field_of(fields.object, key, json_type_string));
}

void tie_text(struct fields fields, const char *key, const char **text)
{
    if (is_reading(fields))
        *text = arena_text(arena_of(fields), raw_text(fields, key));
    else
        put_field(fields, key, *text ? json_object_new_string(*text) : NULL);
}

void tie_texts(struct fields fields, const char *key, text_list *texts)
{
    if (!is_reading(fields)) {
        json_object *list = new_list(fields, texts->count);
        EACH (text, *texts)
            json_object_array_add(list, json_object_new_string(text));
        put_field(fields, key, list);
        return;
    }
    json_object *list = field_of(fields.object, key, json_type_array);
    for (size_t i = 0; i < length_of(list); i++) {
        const char *text = json_object_get_string(json_object_array_get_idx(list, i));
        if (text)
            PUSH(arena_of(fields), *texts, arena_text(arena_of(fields), text));
    }
}

void tie_address(struct fields fields, const char *key, uint64_t *address)
{
    if (is_reading(fields)) {
        const char *text = raw_text(fields, key);
        *address = text ? strtoull(text, NULL, 16) : 0;
        return;
    }
    char text[sizeof "0x" + 16];
    snprintf(text, sizeof text, "0x%" PRIx64, *address);
    put_field(fields, key, *address ? json_object_new_string(text) : NULL);
}

void tie_line(struct fields fields, struct source_line *source)
{
    int line = source->file ? source->line : 0;
    tie_text(fields, "file", &source->file);
    tie_number(fields, "line", &line, 0);
    if (is_reading(fields))
        source->line = line;
}

static void tie_line_of(struct fields fields, void *source)
{
    tie_line(fields, source);
}

void tie_site(struct fields fields, const char *key, struct source_line *source)
{
    tie_object(fields, key, source->file, tie_line_of, source);
}

unsigned tie_name(struct fields fields, const char *key, unsigned value, const char *const *names,
                  size_t count)
{
    if (!is_reading(fields)) {
        put_field(fields, key, names[value] ? json_object_new_string(names[value]) : NULL);
        return value;
    }
    const char *text = raw_text(fields, key);
    for (unsigned candidate = 0; text && candidate < count; candidate++)
        if (names[candidate] && strcmp(names[candidate], text) == 0)
            return candidate;
    return 0;
}

/* Writes `id`, or reads one and returns what `known` has for it. */
static void *tie_reference(struct fields fields, const char *key, const struct table *known,
                           const void *target, int id)
{
    tie_number(fields, key, &id, -1);
    return is_reading(fields) ? table_get(known, (uint64_t)id) : (void *)target;
}

void tie_thread(struct fields fields, const char *key, struct thread **thread)
{
    *thread = tie_reference(fields, key, &fields.document->snapshot->threads_by_lwp, *thread,
                            *thread ? (*thread)->lwp : -1);
}

void tie_task(struct fields fields, const char *key, struct task **task)
{
    *task = tie_reference(fields, key, &fields.document->tasks, *task, *task ? (*task)->id : -1);
}

void tie_region(struct fields fields, const char *key, struct region **region)
{
    *region = tie_reference(fields, key, &fields.document->regions, *region,
                            *region ? (*region)->id : -1);
}

void tie_module(struct fields fields, const char *key, const struct module **module)
{
    *module = tie_reference(fields, key, &fields.document->modules, *module,
                            *module ? (*module)->id : -1);
}

static void tie_references(struct fields fields, const char *key, const struct table *known,
                           void *vector, int (*id_of)(const void *target))
{
    pointer_list targets;
    memcpy(&targets, vector, sizeof targets);
    if (!is_reading(fields)) {
        json_object *list = new_list(fields, targets.count);
        EACH (target, targets)
            json_object_array_add(list, json_object_new_int(id_of(target)));
        put_field(fields, key, list);
        return;
    }
    json_object *list = field_of(fields.object, key, json_type_array);
    for (size_t i = 0; i < length_of(list); i++) {
        int id = whole_number(json_object_array_get_idx(list, i), -1);
        void *target = table_get(known, (uint64_t)id);
        if (target)
            PUSH(arena_of(fields), targets, target);
    }
    memcpy(vector, &targets, sizeof targets);
}

static int thread_id(const void *thread)
{
    return ((const struct thread *)thread)->lwp;
}

static int task_id(const void *task)
{
    return ((const struct task *)task)->id;
}

void tie_threads(struct fields fields, const char *key, thread_list *threads)
{
    tie_references(fields, key, &fields.document->snapshot->threads_by_lwp, threads, thread_id);
}

void tie_tasks(struct fields fields, const char *key, task_list *tasks)
{
    tie_references(fields, key, &fields.document->tasks, tasks, task_id);
}

bool tie_object(struct fields fields, const char *key, bool exists, tie_function tie,
                void *structure)
{
    struct fields inner = {.document = fields.document};
    if (is_reading(fields))
        inner.object = field_of(fields.object, key, json_type_object);
    else if (exists)
        inner.object = json_object_new_object();
    if (inner.object)
        tie(inner, structure);
    if (!is_reading(fields))
        put_field(fields, key, inner.object);
    return inner.object;
}

void tie_list(struct fields fields, const char *key, void *vector, size_t size, tie_function tie)
{
    pointer_list items;
    memcpy(&items, vector, sizeof items);
    if (!is_reading(fields)) {
        json_object *list = new_list(fields, items.count);
        EACH (item, items) {
            json_object *object = json_object_new_object();
            tie((struct fields){fields.document, object, false}, item);
            json_object_array_add(list, object);
        }
        put_field(fields, key, list);
        return;
    }
    json_object *list = field_of(fields.object, key, json_type_array);
    for (size_t i = 0; i < length_of(list); i++) {
        void *item = arena_alloc(arena_of(fields), size);
        PUSH(arena_of(fields), items, item);
        tie((struct fields){fields.document, json_object_array_get_idx(list, i), false}, item);
    }
    memcpy(vector, &items, sizeof items);
}

void write_object(FILE *file, json_object *object)
{
    int flags = JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE;
    fputs(json_object_to_json_string_ext(object, flags), file);
    json_object_put(object);
}
