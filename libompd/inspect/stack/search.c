/* The last resort: looks up the stack for a return address that unwinds to the thread's start.
 *
 * That alone proves little. The unused parts of a frame hold the return addresses of calls that
 * have ended, and those often lead neatly into the frames that are still there. So the calls along
 * the way must also agree with the functions that they are said to have called. */
#include "inspect/stack/stack.h"

enum { SEARCHED_BYTES = 256 << 10, CONVINCING_DEPTH = 512, MAX_STEPS = 1 << 14 };

enum agreement { CONTRADICTS, CANNOT_TELL, CONFIRMS };

static enum agreement check_call(struct image *image, const struct cursor *callee,
                                 const struct cursor *caller)
{
    uint64_t target = call_before(image, caller->registers.pc)->target, start, other;
    if (!target || caller->interrupted)
        return CANNOT_TELL;
    target = function_behind(image, target);
    if (!symbols_name(image, cursor_address(callee), &start)) {
        /* Code with no table is not in a function that has one. */
        bool differ =
            rule_at(image, target)->exists != rule_at(image, cursor_address(callee))->exists;
        return differ ? CONTRADICTS : CANNOT_TELL;
    }
    if (target == start)
        return CONFIRMS;
    /* A target with no name may be a stub. */
    return symbols_name(image, target, &other) ? CONTRADICTS : CANNOT_TELL;
}

/* A stale frame hangs on a live call that went elsewhere. Calls are checked up to the first that
 * cannot be, since further out a tail call is the likelier cause of a disagreement. */
static bool leads_to_start(struct image *image, struct cursor cursor, size_t *steps)
{
    bool checks_calls = true;
    for (size_t depth = 0; depth < CONVINCING_DEPTH; depth++) {
        struct cursor callee = cursor;
        ++*steps;
        enum step step = step_to_caller(image, &cursor);
        if (step != STEPPED)
            return step == AT_START;
        enum agreement agreement = checks_calls ? check_call(image, &callee, &cursor) : CANNOT_TELL;
        if (agreement == CONTRADICTS)
            return false;
        checks_calls = agreement == CONFIRMS;
    }
    return true;
}

/* If nothing shows that its caller has called it, that caller may as well have called the code
 * that we are stuck in, and this frame be stale. */
static void skip_if_doubtful(struct image *image, struct cursor *found)
{
    struct cursor caller = *found;
    if (step_to_caller(image, &caller) == STEPPED && check_call(image, found, &caller) != CONFIRMS)
        *found = caller;
}

/* The frame that the word at `slot` would return to. */
static bool frame_above(struct image *image, uint64_t slot, uint64_t word, struct cursor *frame)
{
    const struct cpu *cpu = image->cpu;
    *frame = (struct cursor){.registers.pc = word, .inferred = true};
    if (cpu->link_register == CPU_NONE) {
        register_set(&frame->registers, cpu->stack_pointer, slot + sizeof word);
        return true;
    }
    /* The word is part of a frame record, which may lie anywhere in its frame. The caller's
     * frame pointer is beside it, and compilers leave their stack pointer there too. */
    uint64_t frame_pointer;
    if (!image_read_cached(image, slot - sizeof word, sizeof word, &frame_pointer) ||
        frame_pointer <= slot)
        return false;
    register_set(&frame->registers, cpu->frame_pointer, frame_pointer);
    register_set(&frame->registers, cpu->stack_pointer, frame_pointer);
    return true;
}

bool step_by_search(struct image *image, struct cursor *cursor)
{
    uint64_t low = cursor_sp(image, cursor), word;
    low -= low % sizeof word;
    /* Beyond its mapping lies the stack of another thread. */
    uint64_t high = smaller(low + SEARCHED_BYTES, image_mapping_end(image, low));
    size_t steps = 0;
    for (uint64_t slot = low; slot < high && steps < MAX_STEPS; slot += sizeof word) {
        struct cursor found;
        if (!image_read_cached(image, slot, sizeof word, &word))
            return false;
        word = without_signature(image->cpu, word);
        if (!call_before(image, word)->is_call || !frame_above(image, slot, word, &found))
            continue;
        enum agreement agreement = check_call(image, cursor, &found);
        if (agreement == CONTRADICTS || !leads_to_start(image, found, &steps))
            continue;
        if (agreement != CONFIRMS)
            skip_if_doubtful(image, &found);
        found.follows_gap = agreement != CONFIRMS;
        *cursor = found;
        return true;
    }
    return false;
}
