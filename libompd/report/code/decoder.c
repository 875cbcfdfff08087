/* Single instructions, by Capstone. */
#include "report/code/code.h"

#include <stdlib.h>

enum { LONGEST = 16, RUN_UP = 64 };

struct decoder {
    csh capstone;
    cs_insn *decoded;
};

static struct decoder *decoder_of(struct code *code)
{
    if (code->decoder || !code->cpu)
        return code->decoder;
    const struct instruction_set *set = instruction_set_of(code->cpu);
    csh capstone;
    if (cs_open(set->architecture, set->mode, &capstone) != CS_ERR_OK)
        return NULL;
    cs_option(capstone, CS_OPT_DETAIL, CS_OPT_ON);
    code->decoder = allocated(malloc(sizeof *code->decoder));
    *code->decoder = (struct decoder){capstone, allocated(cs_malloc(capstone))};
    return code->decoder;
}

void code_forget_data(struct code *code)
{
    arena_clear(&code->stop_arena);
    code->callees = (struct table){0};
    code->stop_count++;
}

void code_clear(struct code *code)
{
    if (code->decoder) {
        cs_free(code->decoder->decoded, 1);
        cs_close(&code->decoder->capstone);
        free(code->decoder);
    }
    arena_clear(&code->arena);
    arena_clear(&code->stop_arena);
    *code = (struct code){.cpu = code->cpu, .source = code->source};
}

static uint32_t register_mask(const struct instruction_set *set, const uint16_t *names,
                              size_t count)
{
    uint32_t mask = 0;
    for (size_t i = 0; i < count; i++) {
        int number = set->register_number(names[i]);
        mask |= number == CPU_NONE ? 0 : 1U << number;
    }
    return mask;
}

bool decode(struct code *code, uint64_t address, struct instruction *instruction)
{
    struct decoder *decoder = decoder_of(code);
    uint8_t bytes[LONGEST];
    size_t size = sizeof bytes;
    while (size && !code->source.read(code->source.data, address, size, bytes))
        size--;
    const uint8_t *next = bytes;
    *instruction = (struct instruction){.address = address, .destination = CPU_NONE};
    if (!decoder || !cs_disasm_iter(decoder->capstone, &next, &size, &address, decoder->decoded))
        return false;
    const struct instruction_set *set = instruction_set_of(code->cpu);
    instruction->size = (uint8_t)decoder->decoded->size;
    cs_regs read, written;
    uint8_t read_count = 0, written_count = 0;
    cs_regs_access(decoder->capstone, decoder->decoded, read, &read_count, written, &written_count);
    instruction->read = register_mask(set, read, read_count);
    instruction->written = register_mask(set, written, written_count);
    for (size_t i = 0; i < written_count; i++)
        instruction->computes |= set->is_vector_register(written[i]);
    set->simplify(decoder->decoded, instruction);
    return true;
}

bool decode_effect(struct code *code, uint64_t address, struct instruction *instruction,
                   struct effect *effect)
{
    if (!decode(code, address, instruction))
        return false;
    *effect = instruction_set_of(code->cpu)->describe_effect(code->decoder->decoded);
    return true;
}

bool decode_arithmetic(struct code *code, uint64_t address, struct arithmetic *arithmetic)
{
    const struct instruction_set *set = instruction_set_of(code->cpu);
    struct instruction instruction;
    if (!set->describe_arithmetic || !decode(code, address, &instruction))
        return false;
    set->describe_arithmetic(code->decoder->decoded, arithmetic);
    return true;
}

/* Decoding that starts amid an instruction falls into step within a few. */
static bool decode_before(struct code *code, uint64_t address, struct instruction *instruction)
{
    size_t alignment = code->cpu->instruction_alignment;
    for (uint64_t start = address - (alignment > 1 ? alignment : RUN_UP); start < address;
         start++) {
        uint64_t at = start;
        while (at < address && decode(code, at, instruction))
            at += instruction->size;
        if (at == address)
            return true;
    }
    return false;
}

const struct instruction *call_before(struct code *code, uint64_t address)
{
    struct instruction *call = table_get(&code->calls, address);
    if (!call) {
        call = NEW(&code->arena, struct instruction, 1);
        if (!code->cpu || !decode_before(code, address, call))
            call->flow = FLOW_ON;
        *table_at(&code->arena, &code->calls, address) = call;
    }
    return call->flow == FLOW_CALL ? call : NULL;
}

static bool add_register(const struct constants *constants, int number, uint64_t *sum)
{
    if (number == CPU_NONE)
        return true;
    *sum += constants->values[number];
    return constants->known >> number & 1;
}

bool evaluate(struct code *code, const struct constants *constants, struct operand operand,
              uint64_t *value)
{
    *value = operand.offset;
    if (!operand.known || !add_register(constants, operand.base, value) ||
        !add_register(constants, operand.index, value))
        return false;
    return !operand.memory || code->source.read(code->source.data, *value, sizeof *value, value);
}

void execute(struct code *code, const struct instruction *instruction, struct constants *constants)
{
    uint64_t value;
    bool sets = instruction->destination != CPU_NONE &&
                evaluate(code, constants, instruction->operand, &value);
    constants->known &= ~instruction->written;
    if (instruction->destination != CPU_NONE)
        constants->known &= ~(1U << instruction->destination);
    if (instruction->flow == FLOW_CALL || instruction->flow == FLOW_SYSCALL)
        constants->known &= code->cpu->preserved;
    if (sets) {
        constants->known |= 1U << instruction->destination;
        constants->values[instruction->destination] = value;
    }
}

static bool is_system_call(struct code *code, uint64_t address)
{
    struct instruction instruction;
    return decode(code, address, &instruction) && instruction.flow == FLOW_SYSCALL;
}

/* The kernel leaves a thread behind the instruction, or on it if the call is to start again. */
bool is_in_system_call(struct code *code, uint64_t pc)
{
    return code->cpu &&
           (is_system_call(code, pc - code->cpu->system_call_size) || is_system_call(code, pc));
}
