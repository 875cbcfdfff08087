/* Mends the headers of old systems, back to glibc 2.17 and Linux 3.10. The build includes this
 * first in every source file, so the code can be written for today's. */
#ifndef BASE_OLD_SYSTEMS_H
#define BASE_OLD_SYSTEMS_H

#include <features.h>

#if !__GLIBC_PREREQ(2, 24)
/* These headers define BSD's `union wait`, whose tag our `struct wait` needs. */
#define wait bsd_wait
#include <stdlib.h>
#include <sys/wait.h>
#undef wait
#endif

#if !__GLIBC_PREREQ(2, 26)
#include <sys/ptrace.h>
#ifndef PTRACE_EVENT_STOP
#define PTRACE_EVENT_STOP 128
#endif
#endif

#if !__GLIBC_PREREQ(2, 18)
#include <elf.h>
#ifndef NT_FILE
#define NT_FILE 0x46494c45
#define NT_SIGINFO 0x53494749
#endif
#endif

#endif
