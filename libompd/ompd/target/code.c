#include "ompd/target/code.h"

enum { WINDOW = 384 };

struct value {
    enum {
        UNKNOWN,
        CONSTANT,
        CONTENTS,       /* of the word at `number` */
        THREAD_POINTER, /* plus `number` */
        ARGUMENT,       /* the one numbered `number` */
        MEMBER,         /* the word at offset `number` behind some pointer */
        FRAME,          /* the stack pointer at the frame's set-up, plus `number` */
    } kind;
    uint64_t number;
};

struct scan {
    const struct target *target;
    const struct cpu *cpu;
    const struct loaded_module *module;
    struct code_facts *facts;
    struct value registers[CPU_REGISTERS];
    uint64_t last_int; /* the offset in the last load through an unknown pointer, if of an int */
    struct value kept_members[CPU_REGISTERS]; /* the last that each preserved register held */
    struct range function;
    int returns;
    ompd_rc_t rc;
};

static struct value register_value(const struct scan *scan, int index)
{
    return index == CPU_NONE ? (struct value){CONSTANT, 0} : scan->registers[index];
}

static struct value resolve(struct scan *scan, struct value value)
{
    if (value.kind != CONTENTS)
        return value;
    ompd_rc_t rc = target_read_word(scan->target, value.number, &value.number);
    if (rc != ompd_rc_ok)
        scan->rc = rc;
    value.kind = CONSTANT;
    return value;
}

static void note_global(struct scan *scan, uint64_t address)
{
    struct code_facts *facts = scan->facts;
    if (!range_holds(scan->module->data, address))
        return;
    if (!facts->returns)
        facts->last_global = address;
    for (size_t i = 0; i < facts->global_count; i++)
        if (facts->globals[i] == address)
            return;
    if (facts->global_count < CODE_MAX_GLOBALS)
        facts->globals[facts->global_count++] = address;
}

static void note_member(struct scan *scan, struct value base, uint64_t offset)
{
    struct code_facts *facts = scan->facts;
    if (base.kind == MEMBER && facts->member_count < CODE_MAX_MEMBERS)
        facts->members[facts->member_count++] =
            (struct member_use){(int64_t)base.number, (int64_t)offset, scan->returns};
}

static void note_tls(struct scan *scan, struct value variable, uint64_t field)
{
    variable = resolve(scan, variable);
    if (!scan->facts->tls_offset && (variable.kind == CONSTANT || variable.kind == THREAD_POINTER))
        scan->facts->tls_offset = variable.number + field;
}

static void note_field(struct scan *scan, const struct machine_step *load)
{
    struct code_facts *facts = scan->facts;
    bool is_int = load->width == sizeof(int32_t);
    if (!facts->returns)
        facts->last_field = load->offset;
    if (!facts->int_pair && is_int && load->offset == scan->last_int + sizeof(int32_t))
        facts->int_pair = scan->last_int;
    scan->last_int = is_int ? load->offset : 0;
}

static struct value run_load(struct scan *scan, const struct machine_step *load, struct value base)
{
    uint64_t address = base.number + load->offset;
    if (base.kind != CONSTANT) {
        if (base.kind != FRAME)
            note_field(scan, load);
        /* An offset of 0 is more often that of an array's element. */
        bool is_member = load->width == 8 && load->offset && base.kind != FRAME;
        return (struct value){is_member ? MEMBER : UNKNOWN, load->offset};
    }
    struct value contents = {load->width == 8 ? CONTENTS : UNKNOWN, address};
    if (!range_holds(scan->module->relro, address))
        return contents;
    /* The GOT, which holds the addresses of variables. */
    contents = resolve(scan, contents);
    if (contents.kind == CONSTANT)
        note_global(scan, contents.number);
    return contents;
}

static void run_store(struct scan *scan, const struct machine_step *store, struct value base)
{
    struct value frame = scan->registers[scan->cpu->frame_pointer];
    const int sources[] = {store->source, store->source2};
    if (base.kind != FRAME || frame.kind != FRAME || store->width != 8)
        return;
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        struct value value = register_value(scan, sources[i]);
        if (value.kind == ARGUMENT && !scan->facts->argument_slots[value.number])
            scan->facts->argument_slots[value.number] =
                (int64_t)(base.number + store->offset + 8 * i - frame.number);
    }
}

static struct value run_address(struct scan *scan, const struct machine_step *instruction,
                                struct value base)
{
    if (instruction->offset)
        note_member(scan, base, instruction->offset);
    if (instruction->offset &&
        (base.kind == CONTENTS || base.kind == ARGUMENT || base.kind == MEMBER))
        return (struct value){UNKNOWN, 0};
    base.number += instruction->offset;
    bool is_first = scan->facts->global_count == 0;
    if (base.kind == CONSTANT)
        note_global(scan, base.number);
    scan->facts->takes_first_address |= is_first && scan->facts->global_count;
    return base;
}

static struct value run_add(struct scan *scan, struct value first, struct value second)
{
    if (first.kind != THREAD_POINTER && second.kind != THREAD_POINTER)
        return (struct value){UNKNOWN, 0};
    struct value offset = resolve(scan, first.kind == THREAD_POINTER ? second : first);
    return (struct value){offset.kind == CONSTANT ? THREAD_POINTER : UNKNOWN, offset.number};
}

/* The code behind a return is reached by a branch, from before the registers were restored. */
static void run_return(struct scan *scan)
{
    scan->facts->returns = true;
    scan->returns++;
    for (int i = 0; i < CPU_REGISTERS; i++)
        if (scan->kept_members[i].kind == MEMBER && scan->registers[i].kind == UNKNOWN)
            scan->registers[i] = scan->kept_members[i];
}

static struct value run(struct scan *scan, const struct machine_step *instruction)
{
    struct value base = register_value(scan, instruction->base);
    if (instruction->has_memory && instruction->operation != OP_ADDRESS) {
        if (instruction->thread_relative || base.kind == THREAD_POINTER) {
            /* A small absolute offset is the stack protector's canary. */
            if (instruction->base != CPU_NONE || (int64_t)instruction->offset < 0)
                note_tls(scan, base, instruction->offset);
            return (struct value){UNKNOWN, 0};
        }
        if (base.kind == CONSTANT)
            note_global(scan, base.number + instruction->offset);
        note_member(scan, base, instruction->offset);
    }
    switch (instruction->operation) {
    case OP_CONSTANT:
        return (struct value){CONSTANT, instruction->offset};
    case OP_ADDRESS:
        return run_address(scan, instruction, base);
    case OP_ADD:
        return run_add(scan, base, register_value(scan, instruction->source));
    case OP_THREAD_POINTER:
        return (struct value){THREAD_POINTER, 0};
    case OP_LOAD:
        return run_load(scan, instruction, base);
    case OP_STORE:
        run_store(scan, instruction, base);
        break;
    case OP_CALL:
        if (!scan->facts->returns && !scan->facts->first_callee && !instruction->has_memory)
            scan->facts->first_callee = instruction->offset;
        for (int i = 0; i < CPU_REGISTERS; i++)
            if (!cpu_preserves(scan->cpu, i) && i != scan->cpu->stack_pointer)
                scan->registers[i].kind = UNKNOWN;
        break;
    case OP_RETURN:
        run_return(scan);
        break;
    case OP_JUMP:
        if (!scan->facts->tail_callee && !instruction->has_memory &&
            !range_holds(scan->function, instruction->offset))
            scan->facts->tail_callee = instruction->offset;
        break;
    case OP_OTHER:
        break;
    }
    return (struct value){UNKNOWN, 0};
}

ompd_rc_t code_scan(const struct target *target, const struct cpu *cpu,
                    const struct loaded_module *module, struct range function,
                    struct code_facts *facts)
{
    uint8_t code[WINDOW];
    uint64_t length = function.high - function.low;
    size_t wanted = length && length < sizeof code ? length : sizeof code, size = wanted;
    TRY(target_read_some(target, function.low, &size, code));
    size_t rest = wanted - size;
    if (rest && target_read_some(target, function.low + size, &rest, code + size) == ompd_rc_ok)
        size += rest;

    *facts = (struct code_facts){.is_bounded = length != 0};
    struct scan scan = {
        .target = target, .cpu = cpu, .module = module, .facts = facts, .function = function};
    for (size_t i = 0; i < COUNT_OF(cpu->arguments); i++)
        scan.registers[cpu->arguments[i]] = (struct value){ARGUMENT, i};
    scan.registers[cpu->stack_pointer].kind = FRAME;

    struct machine_step instruction;
    for (size_t at = 0; cpu->decode(code + at, size - at, function.low + at, &instruction);
         at += instruction.length) {
        struct value result = run(&scan, &instruction);
        if (instruction.destination == CPU_NONE)
            continue;
        scan.registers[instruction.destination] = result;
        if (result.kind == MEMBER && cpu_preserves(cpu, instruction.destination))
            scan.kept_members[instruction.destination] = result;
    }
    return scan.rc;
}
