/* Finds the real entry points. RTLD_NEXT does not see a runtime that was loaded with RTLD_LOCAL,
 * as by Python, and then each calling module has a runtime of its own. */
#include "agent/agent.h"
#include "ompd/target/code.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

static const char *const names[] = {
#define OWN(name) #name,
#define FORK(name) #name,
#define TASK(name, state) #name,
#define WAIT(name, state) #name,
#include "agent/entries.def"
};

struct caller {
    struct caller *next;
    uintptr_t start, end;
    void *handle; /* null if the module has no runtime among its dependencies */
    struct binding bindings[ENTRY_COUNT];
};

struct binding global_bindings[ENTRY_COUNT];

/* These only grow, and take no lock, so that fork is safe at any moment. */
static struct runtime *_Atomic runtimes;
static struct caller *_Atomic callers;

static _Noreturn void fail(const char *problem, const char *name)
{
    fprintf(stderr, "libompd-agent: %s%s\n", problem, name);
    abort();
}

void *agent_alloc(size_t size)
{
    void *memory = calloc(1, size);
    if (!memory)
        fail("out of memory", "");
    return memory;
}

struct extent {
    uintptr_t address, start, end;
    const char *path;
};

static int find_extent(struct dl_phdr_info *module, size_t size, void *data)
{
    (void)size;
    struct extent *extent = data, found = {extent->address, UINTPTR_MAX, 0, module->dlpi_name};
    for (const ElfW(Phdr) *segment = module->dlpi_phdr;
         segment < module->dlpi_phdr + module->dlpi_phnum; segment++)
        if (segment->p_type == PT_LOAD) {
            found.start = found.end ? found.start : module->dlpi_addr + segment->p_vaddr;
            found.end = module->dlpi_addr + segment->p_vaddr + segment->p_memsz;
        }
    if (found.address < found.start || found.address >= found.end)
        return 0;
    *extent = found;
    return 1;
}

static struct extent extent_of(const void *address)
{
    struct extent extent = {(uintptr_t)address, (uintptr_t)address, (uintptr_t)address + 1, ""};
    dl_iterate_phdr(find_extent, &extent);
    return extent;
}

static ompd_rc_t read_own_memory(ompd_address_space_context_t *process,
                                 ompd_thread_context_t *thread, const ompd_address_t *address,
                                 ompd_size_t size, void *buffer)
{
    (void)process, (void)thread;
    memcpy(buffer, (const void *)address->address, size);
    return ompd_rc_ok;
}

static uintptr_t find_task_offset(const void *in_final)
{
    const struct target self = {.callbacks.read_memory = read_own_memory};
    const struct cpu *cpu =
        cpu_for_machine(((const ElfW(Ehdr) *)extent_of(in_final).start)->e_machine);
    struct code_facts facts;
    return cpu && code_scan(&self, cpu, &(struct module){0},
                            (struct range){(uintptr_t)in_final, (uintptr_t)in_final},
                            &facts) == ompd_rc_ok
               ? facts.tls_offset
               : 0;
}

static struct runtime *runtime_of(const void *function)
{
    for (struct runtime *known = runtimes; known; known = known->next)
        if (runtime_holds(known, function))
            return known;
    struct extent extent = extent_of(function);
    void *handle = dlopen(*extent.path ? extent.path : NULL, RTLD_LAZY | RTLD_NOLOAD);
    struct runtime *runtime = agent_alloc(sizeof *runtime);
    *runtime = (struct runtime){runtimes,
                                extent.start,
                                extent.end,
                                (int (*)(void))dlsym(handle, "omp_get_level"),
                                (int (*)(void))dlsym(handle, "omp_get_num_threads"),
                                (int (*)(int))dlsym(handle, "omp_pause_resource_all"),
                                dlsym(handle, "__kmp_invoke_microtask"),
                                0};
    const void *in_final = dlsym(handle, "omp_in_final");
    if (!runtime->get_level || !runtime->get_num_threads || !in_final)
        fail("the OpenMP runtime is not one that is known: ", extent.path);
    if (!runtime->invoke_microtask)
        runtime->task_offset = find_task_offset(in_final);
    while (!atomic_compare_exchange_weak(&runtimes, &runtime->next, runtime))
        continue;
    return runtime;
}

struct runtime *known_runtimes(void)
{
    return runtimes;
}

static void *find_symbol(void *handle, const char *name)
{
    /* The lock routines have an older version, with other types. */
    void *function = name[0] == 'o' ? dlvsym(handle, name, "OMP_3.0") : NULL;
    function = function ? function : dlsym(handle, name);
    return function && extent_of(function).start != extent_of(names).start ? function : NULL;
}

static const struct binding *fill(struct binding *binding, void *handle, enum entry entry)
{
    void *function = binding->function ? binding->function : find_symbol(handle, names[entry]);
    if (function && !binding->function) {
        binding->runtime = runtime_of(function);
        atomic_store_explicit(&binding->function, function, memory_order_release);
    }
    return function ? binding : NULL;
}

/* The handle is never closed, so the module's addresses stay its own. */
static struct caller *caller_at(const void *address)
{
    for (struct caller *known = callers; known; known = known->next)
        if ((uintptr_t)address >= known->start && (uintptr_t)address < known->end)
            return known;
    struct extent extent = extent_of(address);
    struct caller *caller = agent_alloc(sizeof *caller);
    caller->start = extent.start;
    caller->end = extent.end;
    caller->handle = *extent.path ? dlopen(extent.path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (caller->handle && !dlsym(caller->handle, "omp_in_final"))
        caller->handle = NULL;
    caller->next = callers;
    while (!atomic_compare_exchange_weak(&callers, &caller->next, caller))
        continue;
    return caller;
}

static const struct binding *bind_through(const void *address, enum entry entry)
{
    struct caller *caller = address ? caller_at(address) : NULL;
    if (!caller || !caller->handle)
        return NULL;
    return caller->bindings[entry].function ? &caller->bindings[entry]
                                            : fill(&caller->bindings[entry], caller->handle, entry);
}

static int note_runtime(struct dl_phdr_info *module, size_t size, void *data)
{
    (void)size;
    bool is_runtime = strstr(module->dlpi_name, "/libgomp") ||
                      strstr(module->dlpi_name, "/libomp.") ||
                      strstr(module->dlpi_name, "/libomp-");
    *(const void **)data = is_runtime ? module->dlpi_phdr : NULL;
    return is_runtime;
}

const struct binding *bind_slowly(enum entry entry, const void *caller)
{
    static atomic_bool is_local[ENTRY_COUNT];
    const struct binding *binding =
        is_local[entry] ? NULL : fill(&global_bindings[entry], RTLD_NEXT, entry);
    if (binding)
        return binding;
    /* After a tail call the return address is in some other module, which may have no runtime. */
    const void *loaded = NULL;
    if (!(binding = bind_through(caller, entry)) &&
        !(binding = bind_through((const void *)current_scope()->runtime, entry)) &&
        dl_iterate_phdr(note_runtime, &loaded))
        binding = bind_through(loaded, entry);
    if (binding) {
        if (!is_local[entry])
            is_local[entry] = true;
        return binding;
    }
    /* A linker drops the runtime if the agent has all that the program needs of it. */
    void *handle =
        dlopen(names[entry][0] == '_' ? "libomp.so.5" : "libgomp.so.1", RTLD_LAZY | RTLD_GLOBAL);
    if (!handle || !(binding = fill(&global_bindings[entry], handle, entry)))
        fail("no OpenMP runtime has ", names[entry]);
    return binding;
}
