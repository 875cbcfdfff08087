/* Replays a loop that polls, on the registers and the memory that a thread has now. A thread that
 * has lost its processor stays in such a loop long after what it waits for has come. */
#include "report/code/code.h"

enum { MAX_STEPS = 256, MAX_STORES = 16 };

struct number {
    bool is_known;
    uint64_t bits;
};

struct store {
    uint64_t address;
    size_t size;
    struct number number;
};

struct flags {
    bool are_known, is_zero, is_negative, is_less, is_below;
};

struct replay {
    struct code *code;
    const struct instruction *instruction;
    struct constants registers;
    /* A byte that is written to an unknown register is known, though the register is not. */
    uint32_t known_low_bytes;
    struct flags flags;
    struct store stores[MAX_STORES]; /* to the loop's own frame, the latest last */
    size_t store_count;
    bool has_lost_store;
};

static uint64_t mask_of(size_t size)
{
    return size >= sizeof(uint64_t) ? UINT64_MAX : (1ULL << 8 * size) - 1;
}

static int64_t signed_value(uint64_t bits, size_t size)
{
    uint64_t sign = (mask_of(size) >> 1) + 1;
    return (int64_t)(((bits & mask_of(size)) ^ sign) - sign);
}

static bool find_address(struct replay *replay, uint64_t *address)
{
    return evaluate(replay->code, &replay->registers, replay->instruction->accessed, address);
}

static struct number load(struct replay *replay, size_t size)
{
    const struct code_source *source = &replay->code->source;
    struct number number = {0};
    uint64_t address;
    if (size > sizeof number.bits || replay->has_lost_store || !find_address(replay, &address))
        return number;
    for (size_t i = replay->store_count; i-- > 0;) {
        const struct store *store = &replay->stores[i];
        if (address < store->address + store->size && store->address < address + size)
            return store->address == address && store->size == size ? store->number : number;
    }
    number.is_known = source->read(source->data, address, size, &number.bits);
    return number;
}

static struct number get(struct replay *replay, struct value_place place)
{
    if (place.kind == VALUE_IN_MEMORY)
        return load(replay, place.size);
    if (place.kind != VALUE_IN_REGISTER)
        return (struct number){place.kind == VALUE_CONSTANT, place.constant};
    uint32_t known = replay->registers.known | (place.size == 1 ? replay->known_low_bytes : 0);
    return (struct number){known >> place.number & 1,
                           replay->registers.values[place.number] & mask_of(place.size)};
}

static void store(struct replay *replay, size_t size, struct number number)
{
    uint64_t address;
    if (replay->store_count == MAX_STORES || !find_address(replay, &address))
        replay->has_lost_store = true;
    else
        replay->stores[replay->store_count++] = (struct store){address, size, number};
}

static void forget(struct replay *replay, uint32_t registers)
{
    replay->registers.known &= ~registers;
    replay->known_low_bytes &= ~registers;
}

/* A write of four bytes clears the rest of its register. A narrower one leaves the rest. */
static void set_register(struct replay *replay, struct value_place place, struct number number)
{
    uint32_t bit = 1U << place.number;
    uint64_t *value = &replay->registers.values[place.number];
    bool is_whole = place.size >= sizeof(uint32_t);
    *value = number.bits | (is_whole ? 0 : *value & ~mask_of(place.size));
    replay->known_low_bytes |= bit;
    replay->registers.known |= is_whole ? bit : 0;
    if (!number.is_known)
        forget(replay, bit);
}

static void set(struct replay *replay, struct value_place place, struct number number)
{
    number.bits &= mask_of(place.size);
    if (place.kind == VALUE_IN_MEMORY)
        store(replay, place.size, number);
    else if (place.kind == VALUE_IN_REGISTER)
        set_register(replay, place, number);
    else
        forget(replay, replay->instruction->written);
}

static struct number test(struct flags flags, enum condition condition)
{
    const bool holds[CONDITION_COUNT] = {[IF_EQUAL] = flags.is_zero,
                                         [IF_LESS] = flags.is_less,
                                         [IF_GREATER] = !flags.is_less && !flags.is_zero,
                                         [IF_BELOW] = flags.is_below,
                                         [IF_ABOVE] = !flags.is_below && !flags.is_zero,
                                         [IF_NEGATIVE] = flags.is_negative};
    if (condition == NO_CONDITION)
        return (struct number){0};
    bool is_opposite = condition % 2;
    return (struct number){flags.are_known, holds[condition - is_opposite] != is_opposite};
}

static bool clears_register(const struct effect *effect)
{
    return effect->computation == XORS && effect->left.kind == VALUE_IN_REGISTER &&
           effect->right.kind == VALUE_IN_REGISTER && effect->left.number == effect->right.number;
}

/* For the computations that have two operands. */
static struct number combine(struct replay *replay, const struct effect *effect,
                             struct flags *flags)
{
    size_t size = effect->left.size;
    struct number left = get(replay, effect->left), right = get(replay, effect->right);
    struct number result = {(left.is_known && right.is_known) || clears_register(effect), 0};
    left.bits &= mask_of(size);
    right.bits &= mask_of(size);
    if (effect->computation == SUBTRACTS)
        result.bits = (left.bits - right.bits) & mask_of(size);
    else
        result.bits = effect->computation == ANDS ? left.bits & right.bits : left.bits ^ right.bits;
    bool is_negative = signed_value(result.bits, size) < 0;
    *flags = (struct flags){result.is_known, result.bits == 0, is_negative, is_negative, false};
    if (effect->computation == SUBTRACTS) {
        flags->is_less = signed_value(left.bits, size) < signed_value(right.bits, size);
        flags->is_below = left.bits < right.bits;
    }
    return result;
}

/* Only an address that the instruction makes is followed. */
static void pass_over(struct replay *replay)
{
    const struct instruction *instruction = replay->instruction;
    bool is_call = instruction->flow == FLOW_CALL;
    replay->has_lost_store |= instruction->stores && !is_call;
    replay->known_low_bytes &= is_call ? 0 : ~instruction->written;
    uint32_t stack_pointer = replay->registers.known & 1U << replay->code->cpu->stack_pointer;
    execute(replay->code, instruction, &replay->registers);
    if (is_call)
        replay->registers.known |= stack_pointer;
    replay->flags.are_known = false;
}

/* Returns the flags that the instruction would branch on. */
static struct flags apply(struct replay *replay, const struct effect *effect)
{
    struct flags flags = replay->flags;
    struct number result = {0};
    switch (effect->computation) {
    case NOT_DESCRIBED:
        pass_over(replay);
        return replay->flags;
    case COMPUTES_NOTHING:
        return flags;
    case COPIES:
        result = get(replay, effect->right);
        break;
    case EXTENDS_SIGN:
        result = get(replay, effect->right);
        result.bits = (uint64_t)signed_value(result.bits, effect->right.size);
        break;
    case TELLS_CONDITION:
        result = test(flags, effect->condition);
        break;
    default:
        result = combine(replay, effect, &flags);
    }
    set(replay, effect->target, result);
    if (effect->sets_flags)
        replay->flags = flags;
    return flags;
}

/* The address that follows `address` on the loop's shortest way round, or 0. */
static uint64_t next_on(const struct cycle *cycle, uint64_t address)
{
    for (size_t i = 0; i < cycle->length; i++)
        if (cycle->instructions[i].address == address)
            return cycle->instructions[(i + 1) % cycle->length].address;
    return 0;
}

/* The thread's flags are not known, so on its first turn it is taken to stay at such a branch. */
enum spin_outlook replay_spin(struct code *code, const struct cycle *cycle,
                              const struct constants *registers)
{
    struct instruction instruction;
    struct effect effect;
    struct replay replay = {.code = code, .instruction = &instruction, .registers = *registers};
    uint64_t start = cycle->instructions[0].address, pc = start;
    for (int steps = 0, turns = 0; steps < MAX_STEPS; steps++) {
        if (!decode_effect(code, pc, &instruction, &effect))
            return MAY_STAY;
        if (instruction.flow == FLOW_END || !does_no_work(code, &instruction))
            return LEAVES;
        struct number is_taken = test(apply(&replay, &effect), effect.condition);
        uint64_t target = is_direct(instruction.operand) ? instruction.operand.offset : 0;
        if (instruction.flow == FLOW_BRANCH && !is_taken.is_known)
            pc = turns == 0 ? next_on(cycle, pc) : 0;
        else if (instruction.flow == FLOW_JUMP ||
                 (instruction.flow == FLOW_BRANCH && is_taken.bits))
            pc = target;
        else
            pc += instruction.size;
        turns += pc == start;
        if (turns == 2)
            return STAYS;
    }
    return MAY_STAY;
}
