/* The runtimes that calls have gone to, and what the agent needs of each. */
#include "agent/bindings.h"
#include "ompd/target/code.h"

#include <string.h>

enum { MAX_RUNTIMES = 64 };

static struct runtime_entry {
    struct module_entry module;
    struct agent_runtime runtime;
} runtimes[MAX_RUNTIMES];

static ompd_rc_t read_own_memory(ompd_address_space_context_t *process,
                                 ompd_thread_context_t *thread, const ompd_address_t *address,
                                 ompd_size_t size, void *buffer)
{
    (void)process, (void)thread;
    memcpy(buffer, (const void *)address->address, size);
    return ompd_rc_ok;
}

/* The first thread-local word that libgomp's omp_in_final reads is the current task. */
static uintptr_t find_task_offset(uintptr_t in_final)
{
    const struct target self = {.callbacks.read_memory = read_own_memory};
    const ElfW(Ehdr) *own_header = (const ElfW(Ehdr) *)agent_module()->l_addr;
    const struct cpu *cpu = cpu_for_machine(own_header->e_machine);
    struct code_facts facts;
    if (!cpu || code_scan(&self, cpu, &(struct loaded_module){0},
                          (struct range){in_final, in_final}, &facts) != ompd_rc_ok)
        return 0;
    return facts.tls_offset;
}

struct agent_runtime *runtime_in(loaded_module module)
{
    for (struct runtime_entry *known = runtimes; known < runtimes + MAX_RUNTIMES; known++)
        if (known->module.end == end_of_code(module))
            return &known->runtime;
    struct agent_runtime runtime = {
        .start = module->l_addr,
        .end = end_of_code(module),
        .get_level = (int (*)(void))exported_by(module, "omp_get_level", NULL),
        .get_num_threads = (int (*)(void))exported_by(module, "omp_get_num_threads", NULL),
        .invoke_microtask = exported_by(module, "__kmp_invoke_microtask", NULL)};
    uintptr_t in_final = (uintptr_t)exported_by(module, "omp_in_final", NULL);
    if (!runtime.get_level || !runtime.get_num_threads || !in_final)
        return NULL;
    if (!runtime.invoke_microtask)
        runtime.task_offset = find_task_offset(in_final);
    for (struct runtime_entry *entry = runtimes; entry < runtimes + MAX_RUNTIMES; entry++)
        if (!atomic_exchange(&entry->module.is_taken, true)) {
            entry->runtime = runtime;
            entry->module.start = runtime.start;
            entry->module.end = runtime.end;
            return &entry->runtime;
        }
    return NULL;
}

void forget_unloaded_runtimes(void)
{
    for (struct runtime_entry *entry = runtimes; entry < runtimes + MAX_RUNTIMES; entry++)
        if (is_unloaded(&entry->module))
            release_entry(&entry->module);
}
