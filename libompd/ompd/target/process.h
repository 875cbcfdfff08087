/* What the back ends share about one process. */
#ifndef TARGET_PROCESS_H
#define TARGET_PROCESS_H

#include "ompd/target/code.h"
#include "ompd/target/pthreads.h"

struct process {
    struct target target;
    struct loader loader;
    struct pthreads pthreads;
    uint64_t confirmed_pthread; /* during one call: it still has the LWP that `pthreads` gives it */
    const struct cpu *cpu;      /* null until a runtime has been found */
};

#endif
