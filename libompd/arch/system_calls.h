#ifndef ARCH_SYSTEM_CALLS_H
#define ARCH_SYSTEM_CALLS_H

#include "arch/cpu.h"

/* Null unless it is one of those in system_calls.def. */
const char *system_call_name(const struct cpu *cpu, int number);

#endif
