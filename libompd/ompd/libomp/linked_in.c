/* A libomp that is linked into the executable. Only the tool knows its names, and its code is one
 * stretch of the program's. */
#include "ompd/libomp/libomp.h"

/* Each function of the runtime that a team or a task can run, and others that lie around those. */
static const char *const landmarks[] = {
    "__kmpc_fork_call",       "__kmp_get_global_thread_id",
    "__kmp_teams_master",     "__kmp_hidden_helper_threads_initz_routine",
    "__kmp_invoke_microtask", "__kmpc_omp_task_alloc",
    "__kmpc_taskloop",        "_Z19__kmp_taskloop_taskiPv",
    "GOMP_barrier",           "GOMP_task",
    "GOMP_taskwait"};

/* The linker puts the members of an archive side by side. */
static struct range find_code(const struct target *target)
{
    struct range code = {UINT64_MAX, 0};
    for (size_t i = 0; i < COUNT_OF(landmarks); i++) {
        uint64_t address;
        if (target_lookup(target, landmarks[i], &address) != ompd_rc_ok)
            continue;
        if (address < code.low)
            code.low = address;
        if (address >= code.high)
            code.high = address + 1;
    }
    return code;
}

ompd_rc_t kmp_locate_linked_in(struct loaded_runtime *runtime)
{
    struct target_process *process = runtime->process;
    struct loaded_module *module = &runtime->module;
    const struct loaded_module *executable;
    TRY(required(target_lookup(&process->target, "__kmp_threads", &kmp_of(runtime)->threads)));
    module->extent = find_code(&process->target);
    /* A program without a dynamic loader has no list of modules, and then its variables are not
     * searched. */
    if (loader_module(&process->target, &process->loader, module->extent.low, &executable) ==
        ompd_rc_ok) {
        module->data = executable->data;
        module->relro = executable->relro;
    }
    return ompd_rc_ok;
}
