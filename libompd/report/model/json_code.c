/* Constructs and backtraces in JSON. Wide teams and deep stacks repeat few distinct ones, so each
 * is converted once. */
#include "report/model/json.h"

#include <string.h>

static const char *const owner_names[] = {[SYSTEM_CODE] = "system",
                                          [AGENT_CODE] = "agent",
                                          [MPI_CODE] = "mpi",
                                          [INTERPRETER_CODE] = "interpreter"};

static json_object *share(struct document *document, uint64_t key, json_object *object)
{
    *table_at(&document->snapshot->arena, &document->shared, key) = object;
    json_object_array_add(document->keeper, object);
    return object;
}

static void directive_keys(struct fields fields, void *structure)
{
    struct construct *construct = structure;
    tie_line(fields, &construct->directive);
    tie_text(fields, "written_in", &construct->written_in);
}

static void entry_keys(struct fields fields, void *structure)
{
    struct construct *construct = structure;
    tie_address(fields, "address", &construct->entry);
    tie_text(fields, "function", &construct->symbol);
    TIE_NAME(fields, "certainty", construct->certainty, certainty_names);
    directive_keys(fields, construct);
    tie_module(optional(fields), "module_id", &construct->module);
}

/* A construct whose function is not known has no "entry", but may have a "directive". */
void tie_construct(struct fields fields, const struct construct **construct)
{
    struct document *document = fields.document;
    struct construct copy = *construct ? **construct : (struct construct){0};
    if (is_reading(fields)) {
        if (tie_object(fields, "entry", true, entry_keys, &copy) ||
            tie_object(fields, "directive", true, directive_keys, &copy))
            *construct =
                memcpy(NEW(&document->snapshot->arena, struct construct, 1), &copy, sizeof copy);
        return;
    }
    if (!copy.entry) {
        put_field(fields, "entry", NULL);
        tie_object(optional(fields), "directive", *construct, directive_keys, &copy);
        return;
    }
    json_object *object = table_get(&document->shared, (uintptr_t)*construct);
    if (!object) {
        object = share(document, (uintptr_t)*construct, json_object_new_object());
        entry_keys((struct fields){document, object, false}, &copy);
    }
    put_field(fields, "entry", json_object_get(object));
}

/* One item of a backtrace: a physical frame, or a function that was inlined into the next one. */
struct row {
    struct frame frame;
    struct place place;
    struct location location;
    value_list variables;
    const char *module_name;
    bool is_inlined, is_runtime;
};

static void row_keys(struct fields fields, struct row *row)
{
    uint64_t offset = row->place.module ? offset_in(row->place.module, row->place.address) : 0;
    tie_address(fields, "address", &row->frame.pc);
    tie_text(fields, "function", &row->location.function);
    tie_line(fields, &row->location.source);
    tie_text(fields, "module", &row->module_name);
    tie_flag(fields, "inlined", &row->is_inlined);
    tie_flag(fields, "runtime", &row->is_runtime);
    tie_address(fields, "offset", &offset);
    fields = optional(fields);
    tie_module(fields, "module_id", &row->place.module);
    tie_flag(fields, "outlined", &row->location.is_outlined);
    tie_values(fields, "variables", &row->variables);
    if (row->is_inlined)
        return;
    tie_text(fields, "symbol", &row->place.symbol);
    tie_address(fields, "function_address", &row->place.function);
    TIE_NAME(fields, "code", row->place.owner, owner_names);
    tie_flag(fields, "interrupted", &row->frame.interrupted);
    tie_flag(fields, "hidden", &row->frame.hidden);
    tie_flag(fields, "inferred", &row->frame.inferred);
    tie_flag(fields, "follows_gap", &row->frame.follows_gap);
}

static uint64_t frame_key(const struct frame *frame)
{
    uint64_t flags =
        frame->interrupted | frame->hidden << 1 | frame->inferred << 2 | frame->follows_gap << 3;
    uint64_t key = hash_word(hash_word(frame->pc, flags), (uintptr_t)frame->place);
    return hash_word(key, (uintptr_t)frame->variables);
}

static json_object *rows_of(struct document *document, const struct frame *frame)
{
    const struct place *place = frame->place;
    json_object *rows = table_get(&document->shared, frame_key(frame));
    if (rows)
        return rows;
    rows = share(document, frame_key(frame), json_object_new_array());
    for (size_t i = 0; i < place->locations.count; i++) {
        struct row row = {.frame = *frame,
                          .place = *place,
                          .location = place->locations.items[i],
                          .module_name = place->module ? place->module->name : NULL,
                          .is_inlined = i + 1 < place->locations.count,
                          .is_runtime = is_openmp_code(place)};
        if (frame->variables)
            row.variables = frame->variables[i];
        json_object *object = json_object_new_object();
        row_keys((struct fields){document, object, false}, &row);
        json_object_array_add(rows, object);
    }
    return rows;
}

static void write_backtrace(struct fields fields, const struct thread *thread)
{
    json_object *list = json_object_new_array();
    for (size_t i = 0; i < thread->frames.count; i++) {
        json_object *rows = rows_of(fields.document, &thread->frames.items[i]);
        for (size_t k = 0; k < length_of(rows); k++)
            json_object_array_add(list, json_object_get(json_object_array_get_idx(rows, k)));
    }
    put_field(fields, "backtrace", list);
}

/* Reports of 0.1.0 have only the names of modules. */
static const struct module *module_named(struct document *document, const char *name)
{
    struct arena *arena = &document->snapshot->arena;
    void **known = table_at(arena, &document->shared, hash_text(0, name));
    if (!*known) {
        struct module *module = NEW(arena, struct module, 1);
        const char *program = base_name(document->snapshot->process.executable);
        *module = (struct module){
            .id = -1, .name = name, .is_executable = program && strcmp(name, program) == 0};
        *known = module;
    }
    return *known;
}

static void add_frame(struct document *document, struct thread *thread, struct row *row,
                      struct place *place)
{
    row->place.locations = place->locations;
    *place = row->place;
    place->address = row->frame.pc - !row->frame.interrupted;
    place->is_outlined = row->location.is_outlined;
    if (!place->module && row->module_name)
        place->module = module_named(document, row->module_name);
    if (row->is_runtime && place->owner != AGENT_CODE)
        place->owner = RUNTIME_CODE;
    row->frame.place = place;
    PUSH(&document->snapshot->arena, thread->frames, row->frame);
}

static void read_backtrace(struct fields fields, struct thread *thread)
{
    struct arena *arena = &fields.document->snapshot->arena;
    json_object *list = field_of(fields.object, "backtrace", json_type_array);
    struct place *place = NULL;
    VECTOR(value_list) variables = {0};
    bool has_variables = false;
    for (size_t i = 0; i < length_of(list); i++) {
        struct row row = {0};
        row_keys((struct fields){fields.document, json_object_array_get_idx(list, i), false}, &row);
        if (!place)
            place = NEW(arena, struct place, 1);
        PUSH(arena, place->locations, row.location);
        PUSH(arena, variables, row.variables);
        has_variables |= row.variables.count > 0;
        if (row.is_inlined)
            continue;
        row.frame.variables = has_variables ? variables.items : NULL;
        add_frame(fields.document, thread, &row, place);
        variables.items = NULL;
        variables.count = 0;
        has_variables = false;
        place = NULL;
    }
}

void tie_backtrace(struct fields fields, struct thread *thread)
{
    if (is_reading(fields))
        read_backtrace(fields, thread);
    else
        write_backtrace(fields, thread);
}
