/* The variables of frames. Values are read only when asked for, since reports get shared. */
#include "report/capture/loops.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Of a deeper stack, only this many frames at each end get their variables. */
enum { FRAMES_AT_EACH_END = 256 };

static struct code_frame code_frame_of(struct capture *capture, const struct thread *thread,
                                       size_t index)
{
    const struct cpu *cpu = capture->code.cpu;
    struct code_frame frame = {thread->frames.items[index].place, thread->frames.items[index].sp,
                               0};
    if (!cpu || !frame_register(capture, thread, index, cpu->frame_pointer, &frame.frame_pointer))
        frame.frame_pointer = 0;
    return frame;
}

local_list frame_locals(struct capture *capture, const struct thread *thread, size_t index)
{
    const struct frame *frame = &thread->frames.items[index];
    const ompdr_local_t *found = NULL;
    local_list locals = {0};
    if (!capture->host.locals || frame->inferred || frame->place->owner != PROGRAM_CODE ||
        !locate_place(capture, frame->place->address)->locations.items->source.file)
        return locals;
    size_t count = capture->host.locals(capture->host.data, thread->lwp, index, &found);
    for (size_t i = 0; i < count; i++) {
        ompdr_local_t *local = NEW(ARENA(capture), ompdr_local_t, 1);
        *local = found[i];
        local->name = arena_text(ARENA(capture), found[i].name);
        local->is_known &= local->size > 0 && local->size <= sizeof local->bits;
        PUSH(ARENA(capture), locals, local);
    }
    struct code_frame code_frame = code_frame_of(capture, thread, index);
    correct_counters(capture, &code_frame, locals);
    return locals;
}

void find_misplaced(struct capture *capture, uint64_t address, uint64_t frame_pointer,
                    ompdr_local_t *locals, size_t count)
{
    const struct code_frame frame = {place_at(capture, address), .frame_pointer = frame_pointer};
    local_list list = {0};
    for (size_t i = 0; i < count; i++)
        PUSH(ARENA(capture), list, &locals[i]);
    correct_counters(capture, &frame, list);
}

bool is_users_variable(const ompdr_local_t *local)
{
    static const char *const made_by_compilers[] = {"_*", "vla", "vla[0-9]*", NULL};
    return !strchr(local->name, '.') &&
           (local->line || !matches_any(local->name, made_by_compilers));
}

/* With the fewest digits that read back as the same number. */
static const char *real_text(struct arena *arena, const ompdr_local_t *local)
{
    enum { USUAL_DIGITS = 6, MOST_DIGITS = 17 };
    float narrow;
    double number;
    char text[32];
    memcpy(&narrow, &local->bits, sizeof narrow);
    memcpy(&number, &local->bits, sizeof number);
    bool is_narrow = local->size == sizeof narrow;
    if (is_narrow)
        number = narrow;
    else if (local->size != sizeof number)
        return NULL;
    for (int digits = USUAL_DIGITS; digits <= MOST_DIGITS; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, number);
        if (is_narrow ? strtof(text, NULL) == narrow : strtod(text, NULL) == number)
            break;
    }
    return arena_text(arena, text);
}

static const char *scalar_text(struct arena *arena, const ompdr_local_t *local)
{
    unsigned unused_bits = 64 - 8 * (unsigned)local->size;
    uint64_t bits = local->bits << unused_bits >> unused_bits;
    switch (local->kind) {
    case ompdr_scalar_signed:
        return arena_printf(arena, "%" PRId64, (int64_t)(bits << unused_bits) >> unused_bits);
    case ompdr_scalar_unsigned:
        return arena_printf(arena, "%" PRIu64, bits);
    case ompdr_scalar_pointer:
        return arena_printf(arena, "0x%" PRIx64, bits);
    case ompdr_scalar_boolean:
        return bits ? "true" : "false";
    case ompdr_scalar_real:
        return real_text(arena, local);
    default:
        return NULL;
    }
}

struct named_value *value_of(struct capture *capture, const ompdr_local_t *local)
{
    const char *text = local->is_known ? scalar_text(ARENA(capture), local) : NULL;
    if (!text)
        return NULL;
    struct named_value *value = NEW(ARENA(capture), struct named_value, 1);
    *value = (struct named_value){local->name, text};
    return value;
}

/* Clang passes the original of a private variable as an argument of the same name. */
static bool is_hidden(local_list locals, const ompdr_local_t *local)
{
    EACH (other, locals) {
        bool is_nearer = other->block > local->block || (local->is_argument && !other->is_argument);
        if (is_nearer && other->call == local->call && strcmp(other->name, local->name) == 0)
            return true;
    }
    return false;
}

/* Clang passes an array of variable length after its length, and describes it as one element. */
static bool is_shared_array(local_list locals, size_t index)
{
    const ompdr_local_t *before = index ? locals.items[index - 1] : NULL;
    return before && before->is_argument && !before->line && strncmp(before->name, "vla", 3) == 0;
}

/* Until a function has set up its frame, the places of its variables hold something else. */
static bool may_be_in_prologue(struct capture *capture, const struct frame *frame)
{
    const struct place *place = frame->place;
    return frame->interrupted && place->locations.items[place->locations.count - 1].source.line ==
                                     opening_line(capture, place->function).line;
}

static void read_frame_variables(struct capture *capture, struct thread *thread, size_t index)
{
    struct frame *frame = &thread->frames.items[index];
    local_list locals = frame_locals(capture, thread, index);
    size_t count = frame->place->locations.count;
    if (!locals.count || may_be_in_prologue(capture, frame))
        return;
    struct code_frame code_frame = code_frame_of(capture, thread, index);
    doubt_values(capture, &code_frame, locals);
    frame->variables = NEW(ARENA(capture), value_list, count);
    EACH (local, locals) {
        if ((size_t)local->call >= count || !is_users_variable(local) || is_hidden(locals, local) ||
            is_shared_array(locals, local_at))
            continue;
        size_t location = count - 1 - (size_t)local->call;
        /* Unoptimized code has a place for a variable before it has given it a value. */
        bool is_unset = local->address && !local->is_argument &&
                        local->line > frame->place->locations.items[location].source.line;
        struct named_value *value = is_unset ? NULL : value_of(capture, local);
        if (value)
            PUSH(ARENA(capture), frame->variables[location], value);
    }
}

void read_variables(struct capture *capture)
{
    EACH (thread, capture->snapshot->threads)
        for (size_t i = 0; i < thread->frames.count; i++)
            if (i < FRAMES_AT_EACH_END || thread->frames.count - i <= FRAMES_AT_EACH_END)
                read_frame_variables(capture, thread, i);
}
