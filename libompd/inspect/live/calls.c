/* What a stop does to a system call. */
#include "inspect/live/live.h"

#include <errno.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/user.h>

/* Only calls that the kernel is known to resume, with their deadline, are not fragile. */
bool call_is_fragile(const struct system_call *call)
{
    switch (call->number) {
    case SYS_futex:
        return ((int)call->arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_REQUEUE_PI;
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_restart_syscall:
    case SYS_rt_sigsuspend:
    case SYS_wait4:
    case SYS_waitid:
#ifdef SYS_poll
    case SYS_poll:
    case SYS_pause:
#endif
        return false;
    /* The timeouts of these do not run during a stop. */
    case SYS_ppoll:
        return call->arguments[2] != 0;
    case SYS_pselect6:
#ifdef SYS_select
    case SYS_select:
#endif
        return call->arguments[4] != 0;
    default:
        return call->number >= 0;
    }
}

bool call_is_resumed(const struct system_call *call)
{
    return call->number == SYS_restart_syscall;
}

/* A running thread may enter a fragile call in the instant before it stops. If that call fails
 * with EINTR it has done nothing, and has used none of its timeout. Only close has done its work
 * by then. AArch64 has overwritten the first argument with the result, so it cannot start again. */
bool call_undo_interruption(uint64_t kernel_set[KERNEL_REGISTERS])
{
#ifdef __x86_64__
    enum { ERESTARTNOHAND = 514 }; /* the kernel's code for "again, unless a handler runs" */
    struct user_regs_struct registers;
    memcpy(&registers, kernel_set, sizeof registers);
    bool is_in_call = (int64_t)registers.orig_rax >= 0;
    if (!is_in_call || (int64_t)registers.rax != -EINTR || registers.orig_rax == SYS_close)
        return false;
    registers.rax = (uint64_t)-ERESTARTNOHAND;
    memcpy(kernel_set, &registers, sizeof registers);
    return true;
#else
    (void)kernel_set;
    return false;
#endif
}
