/* What the kernel has counted of a process's time, and how many processors it allows. */
#ifndef INSPECT_TIMES_H
#define INSPECT_TIMES_H

#include "ompd-report.h"

void read_thread_times(void *unused, int lwp, ompdr_thread_times_t *times);
/* In thousandths of a processor: the least along its control groups. 0 if there is none. */
int read_cpu_quota(int pid);

#endif
