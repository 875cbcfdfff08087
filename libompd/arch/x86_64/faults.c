#include "arch/faults.h"
#include "arch/x86_64/registers.h"

#include <signal.h>

/* The words of struct ucontext, whose struct sigcontext starts at the sixth. */
enum { RIP_WORD = 21, EFLAGS_WORD = 22, TRAPNO_WORD = 25, CR2_WORD = 27, SIGINFO_WORD = 38 };

enum { RESUME_FLAG = 1 << 16 };

enum exception {
    DIVIDE_ERROR = 0,
    INVALID_OPCODE = 6,
    STACK_SEGMENT = 12,
    GENERAL_PROTECTION = 13,
    PAGE_FAULT = 14,
    X87_ERROR = 16,
    ALIGNMENT_CHECK = 17,
    SIMD_ERROR = 19
};

/* `trapno` is that of the thread's last fault, however long ago. Only the resume flag tells that
 * this signal came at a faulting instruction. */
static struct hardware_fault read_fault(const uint64_t frame[SIGNAL_FRAME_WORDS])
{
    if (!(frame[EFLAGS_WORD] & RESUME_FLAG))
        return (struct hardware_fault){0};
    switch (frame[TRAPNO_WORD]) {
    case PAGE_FAULT:
        return (struct hardware_fault){SIGSEGV, true, frame[CR2_WORD]};
    case GENERAL_PROTECTION:
        return (struct hardware_fault){.signal = SIGSEGV};
    case STACK_SEGMENT:
    case ALIGNMENT_CHECK:
        return (struct hardware_fault){.signal = SIGBUS};
    case INVALID_OPCODE:
        return (struct hardware_fault){.signal = SIGILL};
    case DIVIDE_ERROR:
    case X87_ERROR:
    case SIMD_ERROR:
        return (struct hardware_fault){.signal = SIGFPE};
    default:
        return (struct hardware_fault){0};
    }
}

/* Past the prefixes for the sizes of operands and addresses, and past REX. */
static const uint8_t *opcode_of(const uint8_t *code)
{
    code += *code == 0x66 || *code == 0x67;
    return code + ((*code & 0xf0) == 0x40);
}

static bool is_trap(const uint8_t *code)
{
    enum { INT3 = 0xcc, TWO_BYTES = 0x0f, UD2 = 0x0b, UD1 = 0xb9 };
    const uint8_t *opcode = opcode_of(code);
    return code[0] == INT3 || (opcode[0] == TWO_BYTES && (opcode[1] == UD2 || opcode[1] == UD1));
}

/* div and idiv are operations 6 and 7 of the opcodes f6 and f7. */
static bool is_integer_division(const uint8_t *code)
{
    const uint8_t *opcode = opcode_of(code);
    return (opcode[0] & 0xfe) == 0xf6 && (opcode[1] >> 3 & 7) >= 6;
}

const struct fault_forms faults_x86_64 = {
    .frame_size = SIGINFO_WORD * sizeof(uint64_t) + sizeof(siginfo_t),
    .siginfo_word = SIGINFO_WORD,
    .pc_word = RIP_WORD,
    .register_words = {[R8] = 5,
                       [R9] = 6,
                       [R10] = 7,
                       [R11] = 8,
                       [R12] = 9,
                       [R13] = 10,
                       [R14] = 11,
                       [R15] = 12,
                       [RDI] = 13,
                       [RSI] = 14,
                       [RBP] = 15,
                       [RBX] = 16,
                       [RDX] = 17,
                       [RAX] = 18,
                       [RCX] = 19,
                       [RSP] = 20},
    .read_fault = read_fault,
    .notes_every_fault = true,
    .is_trap = is_trap,
    .is_integer_division = is_integer_division,
    .breakpoint_advance = 1,
    .second_argument_offset = 8,
};
