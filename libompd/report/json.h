/* Shorthands for json-c. */
#ifndef REPORT_JSON_H
#define REPORT_JSON_H

#include <json-c/json.h>
#include <stdio.h>

/* The key is a literal that the object does not have yet. */
static inline void put(json_object *object, const char *key, json_object *value)
{
    json_object_object_add_ex(object, key, value,
                              JSON_C_OBJECT_ADD_KEY_IS_NEW | JSON_C_OBJECT_KEY_IS_CONSTANT);
}

static inline json_object *json_text(const char *text)
{
    return text ? json_object_new_string(text) : NULL;
}

/* Releases the object too. */
static inline void json_write(FILE *file, json_object *object)
{
    fputs(json_object_to_json_string_ext(object,
                                         JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE),
          file);
    json_object_put(object);
}

#endif
