/* Ties the members of a structure to the keys of a JSON object. One list of such ties both writes
 * the structure and reads it back, so the two ways cannot differ.
 *
 * What is read is untrusted: a key that is missing or has the wrong type leaves its member unknown,
 * and all text is made printable. */
#ifndef MODEL_JSON_FIELDS_H
#define MODEL_JSON_FIELDS_H

#include "report/model/snapshot.h"

#include <json-c/json.h>

/* What all the objects of one report have in common. */
struct document {
    struct snapshot *snapshot;
    bool is_reading;
    struct table modules, regions, tasks; /* by their ids in the report that is being read */
    struct table shared;                  /* objects that occur many times */
    json_object *keeper;                  /* keeps those alive while a report is written */
};

struct fields {
    struct document *document;
    json_object *object;
    bool omits_unknown; /* rather than writing null or false */
};

typedef void (*tie_function)(struct fields fields, void *structure);

/* The same object, for keys that are left out when they say nothing. */
static inline struct fields optional(struct fields fields)
{
    fields.omits_unknown = true;
    return fields;
}

static inline bool is_reading(struct fields fields)
{
    return fields.document->is_reading;
}

/* Null if the key is missing or has another type. */
json_object *field_of(json_object *object, const char *key, json_type type);
size_t length_of(json_object *list);
/* The key is a literal that the object does not have yet. */
void put_field(struct fields fields, const char *key, json_object *value);

/* `unknown` is the value that stands for null. */
void tie_number(struct fields fields, const char *key, int *number, int unknown);
void tie_numbers(struct fields fields, const char *key, number_list *numbers);
void tie_count(struct fields fields, const char *key, size_t *count);
void tie_flag(struct fields fields, const char *key, bool *flag);
void tie_answer(struct fields fields, const char *key, enum answer *answer);
void tie_text(struct fields fields, const char *key, const char **text);
void tie_texts(struct fields fields, const char *key, text_list *texts);
void tie_address(struct fields fields, const char *key, uint64_t *address);
/* The keys "file" and "line" of this object. */
void tie_line(struct fields fields, struct source_line *source);
/* The same, in an object of their own. */
void tie_site(struct fields fields, const char *key, struct source_line *source);

/* An enumeration, by the names of its values. A value that has no name is null. */
#define TIE_NAME(fields, key, value, names) \
    ((value) = tie_name(fields, key, value, names, COUNT_OF(names)))
unsigned tie_name(struct fields fields, const char *key, unsigned value, const char *const *names,
                  size_t count);

/* Threads go by their LWPs, and the others by their ids. */
void tie_thread(struct fields fields, const char *key, struct thread **thread);
void tie_threads(struct fields fields, const char *key, thread_list *threads);
void tie_task(struct fields fields, const char *key, struct task **task);
void tie_tasks(struct fields fields, const char *key, task_list *tasks);
void tie_region(struct fields fields, const char *key, struct region **region);
void tie_module(struct fields fields, const char *key, const struct module **module);

/* An inner object, which is written only if it `exists`. Returns whether there is one. */
bool tie_object(struct fields fields, const char *key, bool exists, tie_function tie,
                void *structure);

/* A vector of pointers, as a list of objects. Reading allocates `size` bytes for each. */
typedef VECTOR(void *) pointer_list;
void tie_list(struct fields fields, const char *key, void *vector, size_t size, tie_function tie);

/* Writes the object, and releases it. */
void write_object(FILE *file, json_object *object);

#endif
