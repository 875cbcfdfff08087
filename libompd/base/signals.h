/* The names of Linux's signals, which glibc tells only from 2.32 on. */
#ifndef BASE_SIGNALS_H
#define BASE_SIGNALS_H

/* "SEGV" for SIGSEGV. A number that has no name gives "?", never null. */
const char *signal_name(int number);

#endif
