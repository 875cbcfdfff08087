/* Where a call goes. Tail calls erase most frames of a runtime's entry points, so those are named
 * from the caller's side. */
#include "report/code/code.h"

enum { MAX_STUB = 6, MAX_NAME = 64 };

/* The address of the operand's word in memory. */
static bool slot_of(struct code *code, const struct constants *constants, struct operand operand,
                    uint64_t *slot)
{
    operand.memory = false;
    return evaluate(code, constants, operand, slot);
}

/* The slot of the GOT that a PLT stub jumps through, or 0. */
static uint64_t stub_slot(struct code *code, uint64_t address)
{
    struct constants constants = {0};
    struct instruction instruction;
    uint64_t slot = 0;
    for (int i = 0; i < MAX_STUB && decode(code, address, &instruction); i++) {
        if (instruction.operand.memory && !slot_of(code, &constants, instruction.operand, &slot))
            return 0;
        if (instruction.flow != FLOW_ON && instruction.flow != FLOW_PADDING)
            return instruction.flow == FLOW_JUMP && !is_direct(instruction.operand) ? slot : 0;
        /* No stub has a frame, and nearly every function begins by making one. */
        if (instruction.written >> code->cpu->stack_pointer & 1)
            return 0;
        execute(code, &instruction, &constants);
        address += instruction.size;
    }
    return 0;
}

/* What the code alone says of a call's target. The slot's content may change. */
struct link {
    uint64_t slot; /* or 0 */
    const char *import;
    const struct routine *routine; /* of the import */
};

static uint64_t target_key(uint64_t target, bool is_slot)
{
    return target << 1 | is_slot;
}

static const struct link *link_of(struct code *code, uint64_t target, bool is_slot)
{
    struct link *link = table_get(&code->links, target_key(target, is_slot));
    char name[MAX_NAME];
    if (link)
        return link;
    link = NEW(&code->arena, struct link, 1);
    *table_at(&code->arena, &code->links, target_key(target, is_slot)) = link;
    link->slot = is_slot ? target : stub_slot(code, target);
    if (link->slot && code->source.import_name(code->source.data, link->slot, name, sizeof name))
        link->import = arena_printf(&code->arena, "%s", name);
    link->routine = routine_named(link->import);
    return link;
}

static struct callee resolve(struct code *code, uint64_t target, bool is_slot)
{
    const struct code_source *source = &code->source;
    const struct link *link = link_of(code, target, is_slot);
    struct callee callee = {.address = target, .import = link->import};
    if (link->slot &&
        !source->read(source->data, link->slot, sizeof callee.address, &callee.address))
        callee.address = 0;
    if (!link->import && callee.address)
        callee.routine = source->routine_at(source->data, callee.address);
    if (!callee.routine)
        callee.routine = link->routine;
    return callee;
}

struct callee callee_with(struct code *code, const struct instruction *call,
                          const struct constants *constants)
{
    uint64_t target;
    if (!slot_of(code, constants, call->operand, &target))
        return (struct callee){.routine = &other_routine};
    uint64_t key = target_key(target, call->operand.memory);
    struct callee *callee = table_get(&code->callees, key);
    if (!callee) {
        callee = NEW(&code->stop_arena, struct callee, 1);
        *callee = resolve(code, target, call->operand.memory);
        *table_at(&code->stop_arena, &code->callees, key) = callee;
    }
    return *callee;
}

struct callee callee_of(struct code *code, const struct instruction *call)
{
    static const struct constants none;
    bool needs_registers = call->operand.known && !is_fixed(call->operand);
    const struct flow_state *state = needs_registers ? flow_at(code, call->address) : NULL;
    return callee_with(code, call, state ? &state->constants : &none);
}
