/* What the back ends share about one process. */
#ifndef TARGET_PROCESS_H
#define TARGET_PROCESS_H

#include "ompd/target/code.h"
#include "ompd/target/pthreads.h"

struct target_process {
    struct target target;
    struct loader loader;
    struct pthreads pthreads;
    const struct cpu *cpu; /* null until process_learn_cpu */
};

/* `incompatible` if the processor is not supported. */
ompd_rc_t process_learn_cpu(struct target_process *process);

/* These find glibc's lists first, and otherwise act like their namesakes in pthreads.h. */
ompd_rc_t process_pthread_of(struct target_process *process, uint64_t lwp, uint64_t *pthread);
ompd_rc_t process_lwp_of(struct target_process *process, uint64_t pthread, int32_t *lwp);

/* How far a thread's thread pointer lies past its pthread_t. */
ompd_rc_t process_thread_pointer_offset(struct target_process *process, uint64_t *offset);

#endif
