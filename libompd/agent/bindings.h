/* Finds the function that a call would have reached without the agent. */
#ifndef AGENT_BINDINGS_H
#define AGENT_BINDINGS_H

#include "agent/loader.h"

#include <stdatomic.h>

enum agent_entry {
#define ENTRY_POINT(name, construct, role, argument, wrapper, state) ENTRY_##name,
#include "abi/entry_points.def"
    ENTRY_COUNT
};

/* The lock routines have several symbol versions, and libgomp's differ in the type of a lock. */
enum agent_version { DEFAULT_VERSION, OMP_1_0, OMP_3_0, LIBOMP_VERSION, VERSION_COUNT };

struct agent_runtime {
    uintptr_t start, end; /* of its code */
    int (*get_level)(void);
    int (*get_num_threads)(void);
    void *invoke_microtask; /* libomp only */
    uintptr_t task_offset;  /* libgomp only: of the current task, from the thread pointer */
    /* libomp's ompt_get_task_info, if the agent is its tool. */
    int (*get_task_info)(int ancestor, int *flags, void **data, uintptr_t **frames, void **region,
                         int *thread_num);
};

struct agent_binding {
    void *function;
    const struct agent_runtime *runtime; /* Null if the function is not a known runtime's. */
};

struct cached_binding {
    void *_Atomic function;
    const struct agent_runtime *_Atomic runtime;
};

/* A runtime that the program started with serves every caller. */
extern struct cached_binding global_bindings[VERSION_COUNT][ENTRY_COUNT];

struct agent_binding bind_by_caller(enum agent_entry entry, enum agent_version version,
                                    uintptr_t caller);

static inline struct agent_binding cached(const struct cached_binding *cache)
{
    void *function = atomic_load_explicit(&cache->function, memory_order_acquire);
    return (struct agent_binding){function,
                                  atomic_load_explicit(&cache->runtime, memory_order_relaxed)};
}

/* `caller` is any address in the calling module's code. */
static inline struct agent_binding bind_version(enum agent_entry entry, enum agent_version version,
                                                uintptr_t caller)
{
    struct agent_binding binding = cached(&global_bindings[version][entry]);
    return binding.function ? binding : bind_by_caller(entry, version, caller);
}

static inline struct agent_binding bind_entry(enum agent_entry entry, uintptr_t caller)
{
    return bind_version(entry, DEFAULT_VERSION, caller);
}

static inline bool runtime_holds(const struct agent_runtime *runtime, uintptr_t address)
{
    return address >= runtime->start && address < runtime->end;
}

/* The next definition after the agent's, among the modules that `user` searches, or null. */
void *next_definition(loaded_module user, const char *name);

/* To be called before the program can have loaded a module of its own accord. */
void note_initial_modules(void);

/* runtimes.c. Null if the module is no OpenMP runtime, or if there are too many. */
struct agent_runtime *runtime_in(loaded_module module);

/* unloading.c. Between these two calls, dlclose() does not take a module away. */
void begin_reading_modules(void);
void end_reading_modules(void);

/* For dlclose(), once it has taken some away. The list of modules must hold still. */
void forget_unloaded_callers(void);
void forget_unloaded_runtimes(void);

/* An entry of a table that describes a module. Threads fill entries without a lock, so that fork()
 * is safe at any moment. Two may describe the same module. */
struct module_entry {
    atomic_bool is_taken;
    _Atomic uintptr_t start, end; /* The end is stored last, and is 0 until then. */
};

static inline bool entry_holds(const struct module_entry *entry, uintptr_t address)
{
    return address < entry->end && address >= entry->start;
}

static inline void release_entry(struct module_entry *entry)
{
    entry->end = 0;
    entry->is_taken = false;
}

static inline bool is_unloaded(const struct module_entry *entry)
{
    uintptr_t end = entry->end;
    loaded_module module = end ? module_at(end - 1) : NULL;
    return end && (!module || module->l_addr != entry->start || end_of_code(module) != end);
}

#endif
