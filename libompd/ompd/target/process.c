#include "ompd/target/process.h"

ompd_rc_t process_learn_cpu(struct target_process *process)
{
    uint16_t machine;
    if (process->cpu)
        return ompd_rc_ok;
    TRY(loader_machine(&process->target, &process->loader, &machine));
    process->cpu = cpu_for_machine(machine);
    return process->cpu ? ompd_rc_ok : ompd_rc_incompatible;
}

ompd_rc_t process_pthread_of(struct target_process *process, uint64_t lwp, uint64_t *pthread)
{
    TRY(pthreads_locate(&process->target, &process->loader, &process->pthreads));
    return pthreads_from_lwp(&process->target, &process->pthreads, lwp, pthread);
}

ompd_rc_t process_lwp_of(struct target_process *process, uint64_t pthread, int32_t *lwp)
{
    TRY(pthreads_locate(&process->target, &process->loader, &process->pthreads));
    return pthreads_to_lwp(&process->target, &process->pthreads, pthread, lwp);
}

ompd_rc_t process_thread_pointer_offset(struct target_process *process, uint64_t *offset)
{
    uint64_t address;
    int32_t size = 0;
    TRY(process_learn_cpu(process));
    if (process->cpu->thread_pointer_follows) {
        TRY(required(loader_symbol(&process->target, &process->loader, "_thread_db_sizeof_pthread",
                                   &address)));
        TRY(target_read_int(&process->target, address, &size));
    }
    *offset = (uint64_t)size;
    return ompd_rc_ok;
}
