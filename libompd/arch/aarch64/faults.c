#include "arch/faults.h"

#include <signal.h>
#include <string.h>

/* The frame has a siginfo and then a struct ucontext, whose struct sigcontext starts at the fault's
 * address. After the vector registers comes the syndrome: the processor's account of the fault. */
enum { FAULT_ADDRESS_WORD = 38, PC_WORD = 71, SYNDROME_TAG_WORD = 140, SYNDROME_WORD };
_Static_assert((int)SYNDROME_WORD < (int)SIGNAL_FRAME_WORDS, "the syndrome must be read");

enum { SYNDROME_TAG = 0x45535201, CLASS_SHIFT = 26, CLASS_MASK = 0x3f };
enum { STATUS_MASK = 0x3f, UNALIGNED_ACCESS = 0x21 };

enum exception_class {
    INSTRUCTION_ABORT = 0x20,
    UNALIGNED_PC = 0x22,
    DATA_ABORT = 0x24,
    UNALIGNED_SP = 0x26,
};

/* The syndrome is that of the last fault for which the thread got a signal, however long ago. */
static struct hardware_fault read_fault(const uint64_t frame[SIGNAL_FRAME_WORDS])
{
    uint64_t address = frame[FAULT_ADDRESS_WORD], syndrome = frame[SYNDROME_WORD];
    if ((uint32_t)frame[SYNDROME_TAG_WORD] != SYNDROME_TAG)
        return (struct hardware_fault){0};
    switch (syndrome >> CLASS_SHIFT & CLASS_MASK) {
    case INSTRUCTION_ABORT:
        if (address != frame[PC_WORD])
            return (struct hardware_fault){0};
        return (struct hardware_fault){SIGSEGV, true, address};
    case DATA_ABORT:
        if ((syndrome & STATUS_MASK) == UNALIGNED_ACCESS)
            return (struct hardware_fault){SIGBUS, true, address};
        return (struct hardware_fault){SIGSEGV, true, address};
    case UNALIGNED_PC:
    case UNALIGNED_SP:
        return (struct hardware_fault){.signal = SIGBUS};
    default:
        return (struct hardware_fault){0};
    }
}

static bool is_trap(const uint8_t *code)
{
    const uint32_t brk = 0xd4200000, without_operand = 0xffe0001f;
    uint32_t word;
    memcpy(&word, code, sizeof word);
    return (word & without_operand) == brk;
}

/* A division by zero gives zero on this processor. */
static bool is_integer_division(const uint8_t *code)
{
    (void)code;
    return false;
}

const struct fault_forms faults_aarch64 = {
    .frame_size = (SYNDROME_WORD + 1) * sizeof(uint64_t),
    .signal_return_code = 0xd4000001d2801168, /* mov x8, #__NR_rt_sigreturn; svc #0 */
    .siginfo_word = 0,
    .pc_word = PC_WORD,
    .register_words = {39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49, 50, 51, 52, 53, 54,
                       55, 56, 57, 58, 59, 60, 61, 62, 63, 64, 65, 66, 67, 68, 69, 70},
    .read_fault = read_fault,
    .is_trap = is_trap,
    .is_integer_division = is_integer_division,
    .breakpoint_advance = 0,
    .second_argument_offset = -56,
};
