/* Short loops, in which a thread may be waiting. */
#include "report/code/code.h"

enum { MAX_SLOTS = 16, TURNS_TO_SETTLE = 4 };

typedef bool (*instruction_test)(struct code *code, const struct instruction *instruction);

/* A search that goes breadth first, and so finds the shortest way round. */
struct search {
    struct instruction reached[MAX_LOOP];
    size_t came_from[MAX_LOOP], count;
};

static void reach(struct search *search, uint64_t address, size_t from)
{
    for (size_t i = 0; i < search->count; i++)
        if (search->reached[i].address == address)
            return;
    if (search->count == MAX_LOOP)
        return;
    search->came_from[search->count] = from;
    search->reached[search->count++].address = address;
}

static void trace_back(const struct search *search, size_t last, struct cycle *cycle)
{
    cycle->length = 1;
    for (size_t at = last; at != 0; at = search->came_from[at])
        cycle->length++;
    for (size_t at = last, index = cycle->length; index-- > 0; at = search->came_from[at])
        cycle->instructions[index] = search->reached[at];
}

static bool find_cycle(struct code *code, uint64_t pc, instruction_test may_pass,
                       struct cycle *cycle)
{
    struct search search;
    search.count = 0;
    reach(&search, pc, 0);
    for (size_t done = 0; done < search.count; done++) {
        struct instruction *instruction = &search.reached[done];
        if (!decode(code, instruction->address, instruction) || instruction->flow == FLOW_END ||
            !may_pass(code, instruction))
            continue;
        bool has_target = is_jump(instruction) && is_direct(instruction->operand);
        const uint64_t next[] = {
            instruction->flow == FLOW_JUMP ? 0 : instruction->address + instruction->size,
            has_target ? instruction->operand.offset : 0};
        for (size_t i = 0; i < COUNT_OF(next); i++) {
            if (next[i] == pc) {
                trace_back(&search, done, cycle);
                return true;
            }
            if (next[i])
                reach(&search, next[i], done);
        }
    }
    return false;
}

static bool acquires_nothing(struct code *code, const struct instruction *instruction)
{
    (void)code;
    return instruction->flow != FLOW_CALL && instruction->flow != FLOW_ATOMIC;
}

bool is_in_passive_loop(struct code *code, uint64_t pc)
{
    struct cycle cycle;
    return find_cycle(code, pc, acquires_nothing, &cycle);
}

bool is_stack_slot(const struct code *code, struct operand operand)
{
    return operand.known && operand.index == CPU_NONE &&
           (operand.base == code->cpu->stack_pointer || operand.base == code->cpu->frame_pointer);
}

bool does_no_work(struct code *code, const struct instruction *instruction)
{
    if (instruction->flow == FLOW_CALL)
        return is_fixed(instruction->operand) &&
               callee_of(code, instruction).routine->kind == CALL_YIELD;
    bool stores_result = instruction->stores && instruction->flow != FLOW_ATOMIC &&
                         !is_stack_slot(code, instruction->accessed);
    return !stores_result && !instruction->computes && instruction->flow != FLOW_SYSCALL;
}

/* What a loop writes: a bit for each register, and above those one for each slot of its frame. */
struct variables {
    uint64_t slots[MAX_SLOTS];
    size_t slot_count;
    uint64_t written;
};

static uint64_t slot_bit(const struct code *code, struct variables *variables,
                         struct operand operand)
{
    if (!is_stack_slot(code, operand))
        return 0;
    size_t index = 0;
    while (index < variables->slot_count && variables->slots[index] != operand.offset)
        index++;
    if (index == variables->slot_count && index < MAX_SLOTS)
        variables->slots[variables->slot_count++] = operand.offset;
    return 1ULL << (CPU_REGISTERS + index);
}

static uint64_t sources_of(const struct code *code, struct variables *variables,
                           const struct instruction *instruction)
{
    if (instruction->flow == FLOW_CALL)
        return 0;
    return instruction->read |
           (instruction->loads ? slot_bit(code, variables, instruction->accessed) : 0);
}

static uint64_t results_of(const struct code *code, struct variables *variables,
                           const struct instruction *instruction)
{
    if (instruction->flow == FLOW_CALL)
        return 0;
    return instruction->written |
           (instruction->stores ? slot_bit(code, variables, instruction->accessed) : 0);
}

/* A value has settled once it follows from nothing that the loop changes. A counter never does. */
static bool settles(const struct code *code, const struct cycle *cycle, struct variables *variables)
{
    for (size_t i = 0; i < cycle->length; i++)
        variables->written |= results_of(code, variables, &cycle->instructions[i]);
    uint64_t unsettled = variables->written;
    bool reads_unsettled = true;
    for (int turn = 0; turn < TURNS_TO_SETTLE && reads_unsettled; turn++) {
        reads_unsettled = false;
        for (size_t i = 0; i < cycle->length; i++) {
            uint64_t results = results_of(code, variables, &cycle->instructions[i]);
            bool changes = sources_of(code, variables, &cycle->instructions[i]) & unsettled;
            unsettled = changes ? unsettled | results : unsettled & ~results;
            reads_unsettled |= changes;
        }
    }
    return !reads_unsettled;
}

static uint64_t address_registers(struct operand operand)
{
    return (operand.base == CPU_NONE ? 0 : 1ULL << operand.base) |
           (operand.index == CPU_NONE ? 0 : 1ULL << operand.index);
}

/* A loop that builds its atomic step on what it has just loaded is an update. It goes round again
 * only if another thread has got ahead. A spin lock tries the same step each time. */
static bool retries_update(const struct code *code, const struct cycle *cycle)
{
    struct variables variables = {0};
    uint64_t loaded = 0;
    for (size_t i = 0; i < 2 * cycle->length; i++) {
        const struct instruction *instruction = &cycle->instructions[i % cycle->length];
        uint64_t sources = sources_of(code, &variables, instruction);
        uint64_t results = results_of(code, &variables, instruction);
        bool is_atomic = instruction->flow == FLOW_ATOMIC;
        if (is_atomic && sources & loaded & ~address_registers(instruction->accessed))
            return true;
        bool loads_shared = instruction->loads && !is_stack_slot(code, instruction->accessed);
        bool passes_on = !is_atomic && (loads_shared || sources & loaded);
        loaded = passes_on ? loaded | results : loaded & ~results;
    }
    return false;
}

/* The loads of pointers and of the frame's own slots only lead to the one that matters. */
static uint64_t find_polled(struct code *code, const struct cycle *cycle,
                            struct constants constants)
{
    uint64_t polled = 0, slot = 0, address;
    for (size_t i = 0; i < 2 * cycle->length; i++) {
        const struct instruction *instruction = &cycle->instructions[i % cycle->length];
        if (instruction->loads && evaluate(code, &constants, instruction->accessed, &address)) {
            if (is_stack_slot(code, instruction->accessed))
                slot = address;
            else if (!polled || !instruction->operand.known)
                polled = address;
        }
        execute(code, instruction, &constants);
    }
    return polled ? polled : slot;
}

bool find_spin_loop(struct code *code, uint64_t pc, const struct constants *registers,
                    struct spin_loop *spin)
{
    struct cycle cycle;
    struct variables variables = {0};
    if (!find_cycle(code, pc, does_no_work, &cycle) || !settles(code, &cycle, &variables) ||
        retries_update(code, &cycle))
        return false;
    bool loads = false, branches = false;
    for (size_t i = 0; i < cycle.length; i++) {
        loads |= cycle.instructions[i].loads;
        branches |= cycle.instructions[i].flow == FLOW_BRANCH;
    }
    spin->never_ends = !loads || !branches;
    spin->polled = registers && !spin->never_ends ? find_polled(code, &cycle, *registers) : 0;
    spin->outlook = registers ? replay_spin(code, &cycle, registers) : MAY_STAY;
    return true;
}
