/* Walks a function's code as if running it, to see what it does with the stack. A function leaves
 * the stack the same whichever way it returns, so conditions do not matter, and any path will do.
 * This serves where there is no unwind table: in BLAS kernels, and in generated code. */
#include "arch/x86_64/registers.h"
#include "inspect/stack/stack.h"
#include "inspect/stack/x86_64_effects.h"

#include <string.h>

enum { MAX_INSTRUCTIONS = 1 << 16, MAX_ROWS = 256, WORD = 8 };

/* A word that a path has written. Each path has its own list, newest first. */
struct written_word {
    const struct written_word *earlier;
    uint64_t address, value;
    bool is_known;
};

struct path {
    struct registers registers;
    const struct written_word *written;
};

struct walk {
    struct image *image;
    uint64_t goal; /* an address, or 0 for a return */
    uint64_t first_sp;
    struct arena arena;
    VECTOR(struct path) untried;
    struct table visited;
};

static void set_if_known(struct path *path, int number, bool is_known, uint64_t value)
{
    if (number == CPU_NONE)
        return;
    if (is_known)
        register_set(&path->registers, number, value);
    else
        path->registers.known &= ~(1U << number);
}

/* Only the live part of the stack is read. A walk to an address has a made-up stack. */
static bool load(const struct walk *walk, const struct path *path, int base, uint64_t offset,
                 uint64_t *value)
{
    enum { RED_ZONE = 128, LARGEST_FRAME = 1 << 20 };
    uint64_t address = path->registers.values[base] + offset;
    if (walk->goal || !register_is_known(&path->registers, base) ||
        address - (walk->first_sp - LARGEST_FRAME) > 2 * LARGEST_FRAME)
        return false;
    for (const struct written_word *word = path->written; word; word = word->earlier) {
        if (word->address == address) {
            *value = word->value;
            return word->is_known;
        }
    }
    return address >= walk->first_sp - RED_ZONE &&
           image_read_cached(walk->image, address, WORD, value);
}

static void store(struct walk *walk, struct path *path, int base, uint64_t offset, int source)
{
    if (!register_is_known(&path->registers, base))
        return;
    struct written_word *word = NEW(&walk->arena, struct written_word, 1);
    word->earlier = path->written;
    word->address = path->registers.values[base] + offset;
    word->is_known = register_is_known(&path->registers, source);
    word->value = word->is_known ? path->registers.values[source] : 0;
    path->written = word;
}

static void pop(const struct walk *walk, struct path *path, int target)
{
    uint64_t value = 0;
    bool is_known = load(walk, path, RSP, 0, &value);
    path->registers.values[RSP] += WORD;
    set_if_known(path, target, is_known, value);
}

/* The way that leads further down the code is tried first, since the return is usually there. */
static void branch(struct walk *walk, struct path *path, uint64_t target)
{
    struct path other = *path;
    other.registers.pc = target;
    if (target > path->registers.pc) {
        other.registers.pc = path->registers.pc;
        path->registers.pc = target;
    }
    PUSH(&walk->arena, walk->untried, other);
}

static void apply(struct walk *walk, struct path *path, const struct effect *effect)
{
    struct registers *registers = &path->registers;
    uint64_t value = 0;
    registers->pc += effect->length;
    switch (effect->kind) {
    case OVERWRITES:
        set_if_known(path, effect->target, false, 0);
        break;
    case SETS:
        set_if_known(path, effect->target, register_is_known(registers, effect->base),
                     registers->values[effect->base] + effect->amount);
        break;
    case MASKS:
        /* How far a made-up stack pointer would be rounded down says nothing. */
        set_if_known(path, effect->target,
                     register_is_known(registers, effect->target) && !walk->goal,
                     registers->values[effect->target] & effect->amount);
        break;
    case LOADS: {
        bool is_known = load(walk, path, effect->base, effect->amount, &value);
        set_if_known(path, effect->target, is_known, value);
        break;
    }
    case STORES:
        store(walk, path, effect->base, effect->amount, effect->target);
        break;
    case PUSHES:
        store(walk, path, RSP, -(uint64_t)WORD, effect->target);
        registers->values[RSP] -= WORD;
        break;
    case LEAVES:
        set_if_known(path, RSP, register_is_known(registers, RBP), registers->values[RBP]);
        pop(walk, path, RBP);
        break;
    case POPS:
        pop(walk, path, effect->target);
        break;
    case CALLS:
        registers->known &= walk->image->cpu->preserved | 1U << RSP;
        break;
    case BRANCHES:
        branch(walk, path, effect->amount);
        break;
    case JUMPS:
        registers->pc = effect->amount;
        break;
    case RETURNS:
        break;
    }
}

static bool take_return(const struct walk *walk, struct path *path)
{
    struct registers *registers = &path->registers;
    if (!load(walk, path, RSP, 0, &registers->pc) || registers->values[RSP] < walk->first_sp)
        return false;
    registers->values[RSP] += WORD;
    registers->known &= walk->image->cpu->preserved | 1U << RSP;
    return call_before(walk->image, registers->pc)->is_call;
}

/* True if the path reaches the goal. It ends where another has been. */
static bool follow_path(struct walk *walk, struct path *path)
{
    while (walk->visited.count < MAX_INSTRUCTIONS) {
        uint64_t pc = path->registers.pc;
        if (walk->goal && pc == walk->goal)
            return true;
        void **visit = table_at(&walk->arena, &walk->visited, pc);
        if (*visit)
            return false;
        *visit = walk;
        uint8_t code[CPU_MAX_INSTRUCTION];
        struct effect effect;
        if (!image_read_cached(walk->image, pc, sizeof code, code) ||
            !x86_64_effect(code, pc, &effect))
            return false;
        if (effect.kind == RETURNS)
            return take_return(walk, path);
        apply(walk, path, &effect);
    }
    return false;
}

/* Leaves the registers as they are at the goal. */
static bool walk_to(struct image *image, uint64_t goal, struct registers *registers)
{
    struct walk walk = {.image = image, .goal = goal, .first_sp = registers->values[RSP]};
    struct path path = {.registers = *registers};
    bool has_arrived = follow_path(&walk, &path);
    while (!has_arrived && walk.untried.count) {
        path = walk.untried.items[--walk.untried.count];
        has_arrived = follow_path(&walk, &path);
    }
    arena_clear(&walk.arena);
    if (has_arrived)
        *registers = path.registers;
    return has_arrived;
}

bool step_by_code(struct image *image, struct cursor *cursor)
{
    if (image->cpu != &cpu_x86_64 || !walk_to(image, 0, &cursor->registers))
        return false;
    cursor->interrupted = false;
    cursor->inferred = true;
    return true;
}

/* The address after the function's `mov %rsp, %rbp`, where a row of its table starts. Or 0. */
static uint64_t after_frame_setup(struct image *image, uint64_t address)
{
    static const uint8_t setup[] = {0x48, 0x89, 0xe5};
    const struct unwind_rule *rule = rule_at(image, address);
    for (int rows = 0; rule->exists && rows < MAX_ROWS; rows++) {
        uint8_t code[sizeof setup];
        uint64_t start = rule->range.start;
        if (rule->base == RBP && image_read_cached(image, start - sizeof code, sizeof code, code) &&
            memcmp(code, setup, sizeof code) == 0)
            return start;
        rule = rule_at(image, start - 1);
    }
    return 0;
}

bool recover_frame_pointer(struct image *image, struct cursor *cursor)
{
    const uint64_t made_up = (uint64_t)1 << 40;
    if (image->cpu != &cpu_x86_64)
        return false;
    struct registers registers = {.pc = after_frame_setup(image, cursor_address(cursor))};
    register_set(&registers, RSP, made_up);
    if (!registers.pc || !walk_to(image, cursor->registers.pc, &registers) ||
        !register_is_known(&registers, RSP))
        return false;
    uint64_t frame_size = made_up - registers.values[RSP];
    register_set(&cursor->registers, RBP, cursor_sp(image, cursor) + frame_size);
    cursor->inferred = true;
    return true;
}
