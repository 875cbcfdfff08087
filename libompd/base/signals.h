/* Linux's signals. glibc tells their names only from 2.32 on. */
#ifndef BASE_SIGNALS_H
#define BASE_SIGNALS_H

#include <stdbool.h>

/* "SEGV" for SIGSEGV. A number that has no name gives "?", never null. */
const char *signal_name(int number);
/* Whether it means a crash, unless a handler puts things right or it was sent from outside. */
bool is_failure_signal(int signal);

#endif
