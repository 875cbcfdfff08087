/* Supplies what old systems lack, back to glibc 2.17, Linux 3.10 and GCC 8. The build includes this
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

#if !__GLIBC_PREREQ(2, 28)
#include <sys/syscall.h>
#define RENAME_NOREPLACE 1
#define renameat2(...) syscall(__NR_renameat2, __VA_ARGS__)
#endif

/* On x86-64, GCC has this only from 11 on. */
#if defined(__x86_64__) && !defined(__clang__) && __GNUC__ < 11
static inline void *read_thread_pointer(void)
{
    void *pointer;
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}
#define __builtin_thread_pointer read_thread_pointer
#endif

#endif
