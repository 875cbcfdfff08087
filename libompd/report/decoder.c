/* Instructions, by Capstone, reduced to control flow and constants. */
#include "report/code.h"

#include <stdlib.h>

enum { LONGEST = 16, RUN_UP = 64, MAX_LOOP = 64 };

struct decoder {
    csh capstone;
    cs_insn *decoded;
};

const struct processor *processor_of(const ompdr_t *report)
{
    int machine = report->host.machine;
    return machine == processor_x86_64.machine    ? &processor_x86_64
           : machine == processor_aarch64.machine ? &processor_aarch64
                                                  : NULL;
}

static struct decoder *decoder_of(ompdr_t *report)
{
    const struct processor *processor = processor_of(report);
    csh capstone;
    if (!report->decoder && processor &&
        cs_open(processor->architecture, processor->mode, &capstone) == CS_ERR_OK) {
        cs_option(capstone, CS_OPT_DETAIL, CS_OPT_ON);
        report->decoder = allocated(malloc(sizeof *report->decoder));
        *report->decoder = (struct decoder){capstone, allocated(cs_malloc(capstone))};
    }
    return report->decoder;
}

void decoder_close(struct decoder *decoder)
{
    if (!decoder)
        return;
    cs_free(decoder->decoded, 1);
    cs_close(&decoder->capstone);
    free(decoder);
}

bool decode(ompdr_t *report, uint64_t address, struct instruction *instruction)
{
    struct decoder *decoder = decoder_of(report);
    uint8_t bytes[LONGEST];
    size_t size = sizeof bytes;
    while (size && !memory_read(report, address, size, bytes))
        size--;
    const uint8_t *code = bytes;
    *instruction = (struct instruction){.address = address, .destination = NO_REGISTER};
    if (!decoder || !cs_disasm_iter(decoder->capstone, &code, &size, &address, decoder->decoded))
        return false;
    instruction->size = (uint8_t)decoder->decoded->size;
    processor_of(report)->simplify(decoder->decoded, instruction);

    cs_regs read, written;
    uint8_t read_count, written_count = 0;
    cs_regs_access(decoder->capstone, decoder->decoded, read, &read_count, written, &written_count);
    for (size_t i = 0; i < written_count; i++) {
        int number = processor_of(report)->register_number(written[i]);
        instruction->written |= number == NO_REGISTER ? 0 : 1U << number;
    }
    return true;
}

/* Decoding that starts amid an instruction falls into step within a few. */
bool decode_before(ompdr_t *report, uint64_t address, struct instruction *instruction)
{
    const struct processor *processor = processor_of(report);
    if (!processor)
        return false;
    for (uint64_t start = address - (processor->alignment > 1 ? processor->alignment : RUN_UP);
         start < address; start++) {
        uint64_t at = start;
        while (at < address && decode(report, at, instruction))
            at += instruction->size;
        if (at == address)
            return true;
    }
    return false;
}

bool evaluate(ompdr_t *report, const struct constants *constants, struct operand operand,
              uint64_t *value)
{
    if (!operand.known || (operand.base != NO_REGISTER && !(constants->known >> operand.base & 1)))
        return false;
    *value = operand.offset + (operand.base == NO_REGISTER ? 0 : constants->values[operand.base]);
    return !operand.memory || memory_word(report, *value, value);
}

void execute(ompdr_t *report, const struct instruction *instruction, struct constants *constants)
{
    uint64_t value;
    bool sets = instruction->destination != NO_REGISTER &&
                evaluate(report, constants, instruction->operand, &value);
    constants->known &= ~instruction->written;
    if (instruction->destination != NO_REGISTER)
        constants->known &= ~(1U << instruction->destination);
    if (instruction->flow == FLOW_CALL || instruction->flow == FLOW_SYSCALL)
        constants->known &= processor_of(report)->preserved;
    if (sets) {
        constants->known |= 1U << instruction->destination;
        constants->values[instruction->destination] = value;
    }
}

/* The kernel leaves a thread behind the instruction, or on it if the call is to start again. */
bool is_in_system_call(ompdr_t *report, uint64_t pc)
{
    const struct processor *processor = processor_of(report);
    struct instruction instruction;
    if (!processor)
        return false;
    size_t length = processor->alignment > 1 ? processor->alignment : 2;
    return (decode(report, pc - length, &instruction) && instruction.flow == FLOW_SYSCALL) ||
           (decode(report, pc, &instruction) && instruction.flow == FLOW_SYSCALL);
}

bool is_in_passive_loop(ompdr_t *report, uint64_t pc)
{
    uint64_t reached[MAX_LOOP + 2] = {pc};
    size_t count = 1;
    for (size_t done = 0; done < count && count <= MAX_LOOP; done++) {
        struct instruction instruction;
        if (!decode(report, reached[done], &instruction) || instruction.flow == FLOW_CALL ||
            instruction.flow == FLOW_ATOMIC || instruction.flow == FLOW_END)
            continue;
        bool jumps = (instruction.flow == FLOW_JUMP || instruction.flow == FLOW_BRANCH) &&
                     is_direct(instruction.operand);
        const uint64_t next[] = {
            instruction.flow == FLOW_JUMP ? 0 : instruction.address + instruction.size,
            jumps ? instruction.operand.offset : 0};
        for (size_t i = 0; i < COUNT_OF(next); i++) {
            size_t seen = 0;
            while (seen < count && reached[seen] != next[i])
                seen++;
            if (next[i] == pc)
                return true;
            if (next[i] && seen == count)
                reached[count++] = next[i];
        }
    }
    return false;
}
