/* Loops and values in JSON. */
#include "report/model/json.h"

const char *const schedule_names[] = {
    [STATIC_SCHEDULE] = "static", [DYNAMIC_SCHEDULE] = "dynamic", [GUIDED_SCHEDULE] = "guided"};

static void value_keys(struct fields fields, void *structure)
{
    struct named_value *value = structure;
    tie_text(fields, "name", &value->name);
    tie_text(fields, "value", &value->value);
}

void tie_values(struct fields fields, const char *key, value_list *values)
{
    tie_list(fields, key, values, sizeof(struct named_value), value_keys);
}

static void loop_keys(struct fields fields, void *structure)
{
    struct loop *loop = structure;
    tie_line(fields, &loop->directive);
    TIE_NAME(fields, "schedule", loop->schedule, schedule_names);
    if (is_reading(fields))
        loop->knows_unassigned = field_of(fields.object, "unassigned", json_type_int);
    if (loop->knows_unassigned)
        tie_count(fields, "unassigned", &loop->unassigned);
    fields = optional(fields);
    tie_count(fields, "chunk", &loop->chunk);
    tie_flag(fields, "one_chunk_each", &loop->has_one_chunk_each);
    tie_count(fields, "iterations", &loop->iterations);
    tie_values(fields, "awaited", &loop->awaited);
}

void tie_loop(struct fields fields, struct thread *thread)
{
    struct loop *loop = &thread->loop;
    tie_values(fields, "iteration", &thread->iteration);
    loop->is_known = tie_object(optional(fields), "loop", loop->is_known, loop_keys, loop);
}
