/* Reads the counters of a loop in one frame. */
#include "report/code/counters.h"

/* A frame in a loop: its formulas, and the way to its numbers. */
struct reading {
    struct code *code;
    const struct induction_source *source;
    struct machine machine;
};

/* The number that an opaque value has, by a register that is at an offset from it. */
static bool read_by_register(const struct reading *reading, uint64_t origin, uint64_t *number)
{
    for (int i = 0; i < CPU_REGISTERS; i++) {
        const struct formula *value = &reading->machine.cells[i].value;
        if (is_offset_from(value, origin) && !value->is_narrow &&
            reading->source->read_register(reading->source->data, i, number)) {
            *number -= value->constant;
            return true;
        }
    }
    return false;
}

/* The number that an opaque value has, by that cell. False unless it is at an offset from it. */
static bool read_by_cell(const struct reading *reading, size_t index, uint64_t origin,
                         uint64_t *number)
{
    const struct cell *cell = &reading->machine.cells[index];
    const struct code_source *memory = &reading->code->source;
    uint64_t base;
    *number = 0;
    if (!is_offset_from(&cell->value, origin))
        return false;
    bool is_read = index < CPU_REGISTERS
                       ? reading->source->read_register(reading->source->data, (int)index, number)
                       : cell->size && read_by_register(reading, cell->origin, &base) &&
                             memory->read(memory->data, base + cell->offset, cell->size, number);
    *number -= cell->value.constant;
    return is_read;
}

/* What the counter would be for iteration 0. */
static bool read_offset(const struct reading *reading, const struct formula *first,
                        uint64_t *offset)
{
    uint64_t base = 0;
    bool is_read = !first->origin;
    for (size_t i = 0; !is_read && i < MAX_CELLS; i++)
        is_read = !reading->machine.cells[i].value.is_narrow &&
                  read_by_cell(reading, i, first->origin, &base);
    *offset = first->constant + base * first->factors[OPAQUE];
    return is_read;
}

/* All that the counters say. They agree unless the code has been misread. */
struct votes {
    size_t count;
    bool disagree;
    int64_t iteration;
};

static void ask_counter(const struct reading *reading, const struct counter *counter, int64_t step,
                        struct votes *votes)
{
    int64_t factor = (int64_t)counter->first.factors[SKIPPED];
    uint64_t offset, number;
    /* One that grows faster belongs to a loop that does several iterations in a turn. */
    if (counter->stride != (uint64_t)factor * (uint64_t)step ||
        !read_offset(reading, &counter->first, &offset))
        return;
    for (size_t i = 0; i < MAX_CELLS; i++) {
        bool is_narrow = counter->first.is_narrow || reading->machine.cells[i].value.is_narrow;
        /* A narrow multiple may have wrapped round. */
        if ((is_narrow && factor != 1 && factor != -1) ||
            !read_by_cell(reading, i, counter->origin, &number))
            continue;
        int64_t distance = is_narrow ? (int32_t)(number - offset) : (int64_t)(number - offset);
        if (distance == INT64_MIN)
            continue;
        int64_t iteration = distance / factor;
        votes->disagree |= distance % factor || iteration != (int32_t)iteration;
        votes->disagree |= votes->count++ && iteration != votes->iteration;
        votes->iteration = iteration;
    }
}

bool read_iteration(struct code *code, const struct induction *induction, uint64_t pc,
                    bool is_in_call, int64_t step, const struct induction_source *source,
                    int64_t *iteration)
{
    size_t index = step_holding(induction->steps, pc - is_in_call);
    const struct block *holder = NULL;
    EACH (block, induction->blocks)
        if (index >= block->first && index < block->end)
            holder = block;
    EACH (loop, induction->loops) {
        if (!holder || !loop->entries[holder->rank])
            continue;
        struct reading reading = {code, source, *loop->entries[holder->rank]};
        struct votes votes = {0};
        run_steps(code->cpu, induction, &reading.machine, holder->first, index + is_in_call);
        /* Past the test for the chunk's end, it may already be in the next iteration. */
        if (reading.machine.most_end_tests)
            return false;
        EACH (counter, loop->counters)
            ask_counter(&reading, counter, step, &votes);
        *iteration = votes.iteration;
        return votes.count && !votes.disagree;
    }
    return false;
}
