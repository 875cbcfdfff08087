/* Whether a place is inside a worksharing loop, from the calls to the runtime that follow it. This
 * needs no debug information. */
#include "report/capture/loops.h"

/* Bits, so that those which several paths come to can be joined. */
enum landmark { NO_LANDMARK = 0, NEXT_CHUNK = 1, STATIC_END = 2, OUTSIDE = 4 };

const char *called_routine(struct capture *capture, const struct instruction *instruction)
{
    if (instruction->flow != FLOW_CALL || !is_fixed(instruction->operand))
        return NULL;
    struct callee callee = callee_of(&capture->code, instruction);
    if (callee.import || !callee.address)
        return callee.import;
    const struct place *place = place_at(capture, callee.address);
    return is_openmp_code(place) ? place->symbol : NULL;
}

static enum landmark landmark_of(struct capture *capture, const struct instruction *instruction)
{
    static const char *const next_chunk[] = {"GOMP_loop_*_next", "__kmpc_dispatch_next_*", NULL};
    static const char *const static_end[] = {"__kmpc_for_static_fini", NULL};
    static const char *const outside[] = {"GOMP_loop_*",
                                          "GOMP_barrier*",
                                          "__kmpc_barrier",
                                          "__kmpc_dispatch_init_*",
                                          "__kmpc_for_static_init_*",
                                          NULL};
    const char *name = called_routine(capture, instruction);
    if (matches_any(name, next_chunk))
        return NEXT_CHUNK;
    if (matches_any(name, static_end))
        return STATIC_END;
    return matches_any(name, outside) || instruction->flow == FLOW_END ? OUTSIDE : NO_LANDMARK;
}

static bool goes_on(struct capture *capture, const struct instruction *instruction)
{
    if (instruction->flow == FLOW_CALL && is_fixed(instruction->operand))
        return callee_of(&capture->code, instruction).routine->kind != CALL_NO_RETURN;
    return instruction->flow != FLOW_JUMP;
}

/* The first landmark of each path. A path that cannot be followed has none. */
static unsigned landmarks_after(struct capture *capture, step_list steps, uint64_t address)
{
    struct arena scratch = {0};
    bool *is_seen = NEW(&scratch, bool, steps.count);
    VECTOR(size_t) starts = {0};
    unsigned landmarks = NO_LANDMARK;
    PUSH(&scratch, starts, step_holding(steps, address));
    for (size_t path = 0; path < starts.count; path++)
        for (size_t i = starts.items[path]; i < steps.count && !is_seen[i]; i++) {
            const struct instruction *instruction = &steps.items[i].instruction;
            enum landmark landmark = landmark_of(capture, instruction);
            is_seen[i] = true;
            landmarks |= landmark;
            if (is_jump(instruction) && is_direct(instruction->operand))
                PUSH(&scratch, starts, step_holding(steps, instruction->operand.offset));
            if (landmark || !goes_on(capture, instruction))
                break;
        }
    arena_clear(&scratch);
    return landmarks;
}

/* The steps that can come after one. Each is past the end if there is none. */
struct successors {
    size_t next, target;
};

static struct successors successors_of(step_list steps, size_t index)
{
    const struct instruction *instruction = &steps.items[index].instruction;
    struct successors successors = {index + 1, steps.count};
    if (instruction->flow == FLOW_JUMP || instruction->flow == FLOW_END)
        successors.next = steps.count;
    if (is_jump(instruction) && is_direct(instruction->operand))
        successors.target = step_holding(steps, instruction->operand.offset);
    return successors;
}

static uint32_t written_in_cycles(step_list steps, size_t place)
{
    struct arena scratch = {0};
    bool *follows = NEW(&scratch, bool, steps.count + 1),
         *leads_back = NEW(&scratch, bool, steps.count + 1);
    follows[place] = leads_back[place] = place < steps.count;
    size_t marked = 0, before;
    /* Each round follows the paths through at least one more jump. */
    do {
        before = marked;
        marked = 0;
        for (size_t i = 0, back = steps.count - 1; i < steps.count; i++, back--) {
            struct successors ahead = successors_of(steps, i), behind = successors_of(steps, back);
            follows[ahead.next] |= follows[i];
            follows[ahead.target] |= follows[i];
            leads_back[back] |= leads_back[behind.next] || leads_back[behind.target];
            marked += follows[i] + leads_back[back];
        }
    } while (marked != before);
    uint32_t written = 0;
    for (size_t i = 0; i < steps.count; i++)
        if (i != place && follows[i] && leads_back[i])
            written |= steps.items[i].instruction.written;
    arena_clear(&scratch);
    return written;
}

const struct loop_code *loop_code_at(struct capture *capture, const struct frame *frame)
{
    static const char *const gcc_calls[] = {"GOMP_loop_*", "omp_get_num_threads", NULL};
    static const char *const clang_calls[] = {"__kmpc_dispatch_*", "__kmpc_for_static_*", NULL};
    struct known_code *known = &capture->known;
    const struct place *place = frame->place;
    struct loop_code *code = table_get(&known->loop_code, place->address);
    if (code)
        return code;
    code = NEW(&known->arena, struct loop_code, 1);
    *table_at(&known->arena, &known->loop_code, place->address) = code;
    step_list steps = function_steps(&capture->code, place->function);
    for (size_t i = 0; i < steps.count; i++) {
        const struct instruction *call = &steps.items[i].instruction;
        const char *name = called_routine(capture, call);
        if (matches_any(name, clang_calls)) {
            *code = (struct loop_code){.sharing_call = call->address};
            break;
        }
        if (!code->sharing_call && matches_any(name, gcc_calls))
            *code = (struct loop_code){.sharing_call = call->address, .is_from_gcc = true};
    }
    if (code->sharing_call) {
        unsigned landmarks = landmarks_after(capture, steps, place->address);
        code->takes_chunks = landmarks == NEXT_CHUNK;
        code->ends_static_loop = landmarks == STATIC_END;
        code->changing = written_in_cycles(steps, step_holding(steps, place->address));
    }
    return code;
}

bool has_gcc_worksharing(struct capture *capture, uint64_t function)
{
    static const char *const calls[] = {"GOMP_loop_*", "GOMP_sections*", "GOMP_single_*",
                                        "omp_get_num_threads", NULL};
    step_list steps = function_steps(&capture->code, function);
    for (size_t i = 0; i < steps.count; i++)
        if (matches_any(called_routine(capture, &steps.items[i].instruction), calls))
            return true;
    return false;
}
