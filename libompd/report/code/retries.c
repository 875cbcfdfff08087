/* Loops that try an atomic instruction again and again, as those that acquire a lock do. */
#include "report/code/code.h"

enum { MAX_REACHED = 192 };

/* The instructions that can follow a first one. */
struct walk {
    uint64_t reached[MAX_REACHED];
    size_t count;
    bool may_leave, comes_back;
};

static void go_to(struct walk *walk, uint64_t address)
{
    size_t known = 0;
    while (known < walk->count && walk->reached[known] != address)
        known++;
    walk->comes_back |= known == 0;
    if (known == MAX_REACHED)
        walk->may_leave = true;
    else if (known == walk->count)
        walk->reached[walk->count++] = address;
}

static struct walk walk_from(struct code *code, uint64_t pc, bool passes_atomics)
{
    struct walk walk = {.reached = {pc}, .count = 1};
    for (size_t done = 0; done < walk.count; done++) {
        struct instruction step;
        if (!decode(code, walk.reached[done], &step) || step.flow == FLOW_END ||
            (is_jump(&step) && !is_direct(step.operand))) {
            walk.may_leave = true;
            continue;
        }
        if (is_jump(&step))
            go_to(&walk, step.operand.offset);
        if (step.flow != FLOW_JUMP && (passes_atomics || step.flow != FLOW_ATOMIC))
            go_to(&walk, step.address + step.size);
    }
    return walk;
}

bool must_try_again(struct code *code, uint64_t pc)
{
    return !walk_from(code, pc, false).may_leave && walk_from(code, pc, true).comes_back;
}
