/* glibc's locks, as the kernel's futex call and their memory show them. */
#ifndef CAPTURE_FUTEXES_H
#define CAPTURE_FUTEXES_H

#include "report/capture/capture.h"

/* `called` is what the routines on the stack say that the wait is, or WAIT_NONE. */
void read_futex_wait(struct capture *capture, struct thread *thread, enum wait_kind called,
                     const uint64_t arguments[CPU_ARGUMENTS]);

#endif
