#include "arch/faults.h"

#include <signal.h>
#include <string.h>

/* The frame has a siginfo and then a struct ucontext, whose struct sigcontext starts here. */
enum { FAULT_ADDRESS_WORD = 38, PC_WORD = 71 };

/* The kernel keeps the address of the last fault only. A fault at address 0 cannot be told from no
 * fault at all. */
static struct hardware_fault read_fault(const uint64_t frame[SIGNAL_FRAME_WORDS])
{
    uint64_t address = frame[FAULT_ADDRESS_WORD];
    return (struct hardware_fault){address ? SIGSEGV : 0, address != 0, address};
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
