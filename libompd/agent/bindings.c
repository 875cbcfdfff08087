/* A runtime that was loaded later than the program, as by Python, serves only some modules, and
 * there may be several. So those bindings are kept for each calling module. */
#include "agent/agent.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MAX_CALLERS = 256, LOOKUP_ERROR_STATUS = 127 };

static const char *const entry_names[] = {
#define ENTRY_POINT(name, construct, role, argument, wrapper, state) #name,
#include "abi/entry_points.def"
};
static const char *const version_names[] = {
    [OMP_1_0] = "OMP_1.0", [OMP_3_0] = "OMP_3.0", [LIBOMP_VERSION] = "VERSION"};

typedef struct cached_binding binding_table[VERSION_COUNT][ENTRY_COUNT];

/* What a module's imports say of its runtime. */
struct openmp_use {
    bool imports_any;
    uintptr_t bound_import; /* The loader has bound one to this address in a runtime, or it is 0. */
};

struct caller_entry {
    struct module_entry module;
    struct openmp_use use;
};

struct wanted_symbol {
    enum agent_entry entry;
    enum agent_version version;
};

binding_table global_bindings;
static binding_table caller_bindings[MAX_CALLERS], bindings_of_unknown_callers;
static struct caller_entry callers[MAX_CALLERS];
static atomic_size_t initial_module_count;

void note_initial_modules(void)
{
    size_t unset = 0;
    atomic_compare_exchange_strong(&initial_module_count, &unset, global_module_count());
}

static size_t index_after_agent(loaded_module user)
{
    for (size_t index = 0; searched_module(user, index); index++)
        if (searched_module(user, index) == agent_module())
            return index + 1;
    return 0;
}

void *next_definition(loaded_module user, const char *name)
{
    for (size_t index = index_after_agent(user); searched_module(user, index); index++) {
        loaded_module module = searched_module(user, index);
        void *function = module == agent_module() ? NULL : exported_by(module, name, NULL);
        if (function)
            return function;
    }
    return NULL;
}

static struct agent_binding binding_in(loaded_module module, struct wanted_symbol wanted)
{
    if (module == agent_module())
        return (struct agent_binding){0};
    void *function = exported_by(module, entry_names[wanted.entry], version_names[wanted.version]);
    return (struct agent_binding){function, function ? runtime_in(module) : NULL};
}

/* The first definition may be a profiler's wrapper, which goes on to the runtime's. */
static struct agent_binding search(loaded_module user, size_t limit, struct wanted_symbol wanted)
{
    struct agent_binding first = {0};
    for (size_t index = index_after_agent(user); index < limit && !first.runtime; index++) {
        loaded_module module = searched_module(user, index);
        if (!module)
            break;
        struct agent_binding found = binding_in(module, wanted);
        first =
            (struct agent_binding){first.function ? first.function : found.function, found.runtime};
    }
    return first;
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

struct import_search {
    loaded_module importer;
    struct openmp_use use;
};

static void note_import(const struct module_import *import, void *context)
{
    const char *name = import->name;
    struct import_search *search = context;
    if (!starts_with(name, "omp_") && !starts_with(name, "GOMP_") && !starts_with(name, "__kmpc_"))
        return;
    search->use.imports_any = true;
    loaded_module target = search->use.bound_import ? NULL : module_at(import->address);
    if (target && target != search->importer && runtime_in(target))
        search->use.bound_import = import->address;
}

static struct openmp_use openmp_use_of(loaded_module module)
{
    struct import_search search = {.importer = module};
    if (module != agent_module())
        each_import(module, note_import, &search);
    search.use.imports_any = search.use.imports_any || runtime_in(module);
    return search.use;
}

/* A module keeps the runtime that it was bound to, even if another is made global afterwards. */
static struct agent_binding search_for_caller(loaded_module module, struct openmp_use use,
                                              struct wanted_symbol wanted)
{
    struct agent_binding found = {0};
    if (use.imports_any)
        found = search(module, SIZE_MAX, wanted);
    loaded_module bound_runtime = use.bound_import ? module_at(use.bound_import) : NULL;
    if (!bound_runtime || found.runtime == runtime_in(bound_runtime))
        return found;
    struct agent_binding bound = binding_in(bound_runtime, wanted);
    return bound.function ? bound : found;
}

static struct agent_binding remember(binding_table table, struct wanted_symbol wanted,
                                     struct agent_binding binding)
{
    struct cached_binding *cache = &table[wanted.version][wanted.entry];
    if (binding.function) {
        cache->runtime = binding.runtime;
        cache->function = binding.function;
    }
    return binding;
}

static void forget(binding_table table)
{
    for (size_t version = 0; version < VERSION_COUNT; version++)
        for (size_t entry = 0; entry < ENTRY_COUNT; entry++) {
            void *function = table[version][entry].function;
            if (function && !module_at((uintptr_t)function))
                table[version][entry].function = NULL;
        }
}

/* Entries are taken from the front, so only this many need to be looked at. */
static atomic_size_t caller_count;

static struct caller_entry *known_caller(uintptr_t address)
{
    for (size_t index = 0, count = caller_count; index < count; index++)
        if (entry_holds(&callers[index].module, address))
            return &callers[index];
    return NULL;
}

/* Null if the table is full. */
static struct caller_entry *add_caller(loaded_module module, struct openmp_use use)
{
    for (size_t index = 0; index < MAX_CALLERS; index++) {
        struct caller_entry *caller = &callers[index];
        if (atomic_exchange(&caller->module.is_taken, true))
            continue;
        caller->use = use;
        caller->module.start = module->l_addr;
        caller->module.end = end_of_code(module);
        for (size_t count = caller_count; count <= index; count = caller_count)
            atomic_compare_exchange_strong(&caller_count, &count, index + 1);
        return caller;
    }
    return NULL;
}

void forget_unloaded_callers(void)
{
    forget(global_bindings);
    forget(bindings_of_unknown_callers);
    for (size_t index = 0; index < caller_count; index++) {
        struct caller_entry *caller = &callers[index];
        forget(caller_bindings[index]);
        if (is_unloaded(&caller->module)) {
            memset(caller_bindings[index], 0, sizeof caller_bindings[index]);
            release_entry(&caller->module);
        }
    }
}

static struct agent_binding resolve_for(uintptr_t address, struct wanted_symbol wanted)
{
    note_initial_modules();
    struct agent_binding global = search(first_module(), initial_module_count, wanted);
    if (global.runtime)
        return remember(global_bindings, wanted, global);
    loaded_module module = module_at(address);
    if (!module)
        return (struct agent_binding){0};
    struct caller_entry *caller = known_caller(address);
    struct openmp_use use = caller ? caller->use : openmp_use_of(module);
    if (!caller)
        caller = add_caller(module, use);
    struct agent_binding binding = search_for_caller(module, use, wanted);
    return caller ? remember(caller_bindings[caller - callers], wanted, binding) : binding;
}

static struct agent_binding bind_for(uintptr_t address, struct wanted_symbol wanted)
{
    const struct caller_entry *caller = known_caller(address);
    struct agent_binding binding = {0};
    if (caller)
        binding = cached(&caller_bindings[caller - callers][wanted.version][wanted.entry]);
    if (binding.function || !address || (caller && !caller->use.imports_any))
        return binding;
    begin_reading_modules();
    binding = resolve_for(address, wanted);
    end_reading_modules();
    return binding;
}

static struct agent_binding bind_to_any(struct wanted_symbol wanted)
{
    struct agent_binding binding =
        cached(&bindings_of_unknown_callers[wanted.version][wanted.entry]);
    if (binding.function)
        return binding;
    begin_reading_modules();
    binding = search(first_module(), initial_module_count, wanted);
    for (loaded_module module = first_module(); module && !binding.runtime;
         module = module->l_next) {
        struct agent_binding found = binding_in(module, wanted);
        if (found.runtime)
            binding = found;
    }
    end_reading_modules();
    return remember(bindings_of_unknown_callers, wanted, binding);
}

/* A linker drops the runtime if the agent, linked in, has all that the program needs of it. No
 * runtime is loaded then, so this thread is no worker. */
static struct agent_binding load_runtime(struct wanted_symbol wanted)
{
    const char *name = entry_names[wanted.entry];
    int saved_errno = errno;
    bool is_libomps = starts_with(name, "__kmpc_") || wanted.version == LIBOMP_VERSION;
    (void)dlopen(is_libomps ? "libomp.so.5" : "libgomp.so.1", RTLD_LAZY | RTLD_GLOBAL);
    errno = saved_errno;
    struct agent_binding binding = bind_to_any(wanted);
    if (!binding.function) {
        dprintf(STDERR_FILENO, "libompd-agent: no OpenMP runtime has %s\n", name);
        _exit(LOOKUP_ERROR_STATUS);
    }
    return binding;
}

struct agent_binding bind_by_caller(enum agent_entry entry, enum agent_version version,
                                    uintptr_t caller)
{
    const struct wanted_symbol wanted = {entry, version};
    /* After a tail call the return address lies in some other module, which may not use OpenMP. */
    const uintptr_t candidates[] = {caller, current_scope()->function, this_thread.last_caller};
    for (size_t i = 0; i < sizeof candidates / sizeof *candidates; i++) {
        struct agent_binding binding = bind_for(candidates[i], wanted);
        if (binding.function) {
            this_thread.last_caller = candidates[i];
            return binding;
        }
    }
    struct agent_binding binding = bind_to_any(wanted);
    return binding.function ? binding : load_runtime(wanted);
}
