/* What a processor leaves behind when a program fails: the kernel's record of a signal, and the
 * instructions that fail on purpose. Offsets are in bytes. */
#ifndef ARCH_FAULTS_H
#define ARCH_FAULTS_H

#include "arch/cpu.h"

enum { SIGNAL_FRAME_WORDS = 142, LONGEST_INSTRUCTION = 16 };

/* The kernel's own account of why it has interrupted a thread. */
struct hardware_fault {
    int signal; /* 0 if the thread had made no fault */
    bool has_address;
    uint64_t address;
};

/* A signal frame is what the kernel puts on a stack before it calls a handler. It starts at the
 * stack pointer with which the handler returns. */
struct fault_forms {
    size_t frame_size; /* of the part that is read */
    /* The two instructions that a handler returns to, if no unwind table describes them; else 0. */
    uint64_t signal_return_code;
    /* These are indices of the frame's words. */
    int siginfo_word, pc_word;
    uint8_t register_words[CPU_REGISTERS];
    struct hardware_fault (*read_fault)(const uint64_t frame[SIGNAL_FRAME_WORDS]);
    bool notes_every_fault; /* so a frame that shows none is that of a signal that was sent */

    /* These take the LONGEST_INSTRUCTION bytes that start at an instruction. */
    bool (*is_trap)(const uint8_t *code);
    bool (*is_integer_division)(const uint8_t *code);
    /* A thread that has run a breakpoint instruction stops this far past its start. */
    size_t breakpoint_advance;

    /* A va_list has the caller's stack pointer, and then a pointer to the saved registers. This is
     * the distance from the latter to the second argument. */
    int second_argument_offset;
};

extern const struct fault_forms faults_x86_64, faults_aarch64;

static inline const struct fault_forms *fault_forms_of(const struct cpu *cpu)
{
    return cpu == &cpu_x86_64 ? &faults_x86_64 : &faults_aarch64;
}

#endif
