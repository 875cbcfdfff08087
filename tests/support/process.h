/* A stopped process, read through the kernel. */
#ifndef SUPPORT_PROCESS_H
#define SUPPORT_PROCESS_H

#include "tool.h"

/* The standard input lists the symbols, as "NAME LWP ADDRESS", with LWP 0 unless it is
 * thread-local. The name "thread" lists a thread instead. */
struct subject *open_process(const char *pid);

#endif
