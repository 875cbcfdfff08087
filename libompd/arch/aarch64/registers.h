/* DWARF's numbers for AArch64: x0 to x30, then the stack pointer. */
#ifndef ARCH_AARCH64_REGISTERS_H
#define ARCH_AARCH64_REGISTERS_H

enum { X19 = 19, FP = 29, LR, SP };

#endif
