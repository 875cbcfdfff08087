/* Finds the counters of a construct's loop in Clang's unoptimized code.
 *
 * When a loop's bounds are not constants, Clang makes two copies of each counter. The first serves
 * once, to test whether the loop is empty, and the debug information describes only that one. The
 * code sets the true copy from the iteration's number, `.omp.iv`, so the store that follows a load
 * of that number tells where it is. */
#include "report/capture/loops.h"

#include <stdlib.h>
#include <string.h>

/* The first copies lie within this many bytes. A task's private variables are elsewhere. */
enum { REACH = 256 };

static bool share_block(const ompdr_local_t *one, const ompdr_local_t *other)
{
    return one->call == other->call && one->block == other->block;
}

/* Of a variable in the mark's block; 0 if there is none, or if it is not in memory. */
static uint64_t address_beside(local_list locals, const ompdr_local_t *mark, const char *name)
{
    EACH (local, locals)
        if (share_block(local, mark) && strcmp(local->name, name) == 0)
            return local->address;
    return 0;
}

local_list private_copies(struct capture *capture, local_list locals, const ompdr_local_t *mark)
{
    local_list copies = {0};
    EACH (local, locals)
        if (share_block(local, mark) && !local->line && !local->is_argument &&
            is_users_variable(local))
            PUSH(ARENA(capture), copies, local);
    return copies;
}

static int highest_first(const void *one, const void *other)
{
    uint64_t first = (*(ompdr_local_t *const *)one)->address;
    uint64_t second = (*(ompdr_local_t *const *)other)->address;
    return (first < second) - (first > second);
}

/* Clang fills the frame downwards. It makes the first copies before the later of two variables of
 * its own, and all other private variables after it. Optimized code keeps `.omp.iv` out of memory,
 * and has one copy. */
local_list first_copies(struct capture *capture, local_list locals, const ompdr_local_t *mark)
{
    local_list copies = private_copies(capture, locals, mark), first = {0};
    uint64_t lowest = address_beside(locals, mark, ".omp.iv");
    uint64_t bound = address_beside(locals, mark, ".omp.lb");
    if (bound && bound < lowest)
        lowest = bound;
    EACH (copy, copies)
        if (lowest && copy->address > lowest && copy->address - lowest < REACH)
            PUSH(ARENA(capture), first, copy);
    if (first.count)
        qsort(first.items, first.count, sizeof(ompdr_local_t *), highest_first);
    return first;
}

/* The address in the frame that an instruction moves a value to or from, or 0. */
static uint64_t slot_of(const struct cpu *cpu, const struct instruction *instruction,
                        const struct code_frame *frame)
{
    struct operand operand = instruction->accessed;
    if (!(instruction->loads || instruction->stores) || operand.index != CPU_NONE)
        return 0;
    if (operand.base == cpu->frame_pointer)
        return frame->frame_pointer + operand.offset;
    /* On AArch64, Clang starts from whichever of the two is nearer. */
    return operand.base == cpu->stack_pointer && frame->sp ? frame->sp + operand.offset : 0;
}

/* They are stored after a load of the iteration's number, with no branch between. */
static bool find_slots(struct capture *capture, const struct code_frame *frame, uint64_t number,
                       uint64_t *slots, size_t count)
{
    step_list steps = function_steps(&capture->code, frame->place->function);
    bool has_loaded = false;
    size_t found = 0;
    for (size_t i = 1; i < steps.count && found < count; i++) {
        const struct instruction *instruction = &steps.items[i].instruction;
        uint64_t slot = slot_of(capture->code.cpu, instruction, frame);
        if (instruction->flow != FLOW_ON) {
            has_loaded = false;
            found = 0;
        } else if (slot == number) {
            has_loaded |= instruction->loads;
        } else if (has_loaded && slot && instruction->stores) {
            /* Collapsed loops also store temporaries. Their counters are sums, and neighbours. */
            bool is_sum = count == 1 || steps.items[i - 1].instruction.is_sum;
            if (is_sum && (!found || slots[found - 1] - slot - 1 < 2 * sizeof(uint64_t)))
                slots[found++] = slot;
        }
    }
    return found == count;
}

void correct_counters(struct capture *capture, const struct code_frame *frame, local_list locals)
{
    EACH (number, locals) {
        if (!number->address || strcmp(number->name, ".omp.iv") != 0)
            continue;
        local_list counters = first_copies(capture, locals, number);
        uint64_t *slots = NEW(ARENA(capture), uint64_t, counters.count);
        bool are_found = counters.count && capture->code.cpu && frame->frame_pointer &&
                         find_slots(capture, frame, number->address, slots, counters.count);
        EACH (counter, counters) {
            counter->true_address = are_found ? slots[counter_at] : 0;
            counter->is_misplaced = true;
            counter->is_known &= are_found && memory_read(capture, counter->true_address,
                                                          counter->size, &counter->bits);
        }
    }
}
