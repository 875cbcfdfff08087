/* Keeps the list of runtimes in step with the loader's list of modules. */
#include "ompd/api/api.h"

/* libomp also exports libgomp's functions, so it comes first. */
static const struct backend *const backends[] = {&libomp_backend, &libgomp_backend};

static ompd_rc_t keep_runtime(ompd_address_space_handle_t *space, const struct backend *backend,
                              const struct loaded_module *module)
{
    int index = space->runtime_count;
    for (; index < space->allocated_count; index++) {
        const struct loaded_runtime *known = space->runtimes[index];
        if (known->backend == backend && known->module.dynamic == module->dynamic &&
            known->module.symbols == module->symbols)
            break;
    }
    if (index == MAX_RUNTIMES)
        return ompd_rc_nomem;
    if (index == space->allocated_count) {
        struct loaded_runtime *fresh;
        TRY(target_alloc(target_of(space), sizeof *fresh + backend->state_size, &fresh));
        *fresh = (struct loaded_runtime){
            .backend = backend, .process = &space->process, .module = *module, .state = fresh + 1};
        space->runtimes[space->allocated_count++] = fresh;
    }
    struct loaded_runtime *kept = space->runtimes[index];
    space->runtimes[index] = space->runtimes[space->runtime_count];
    space->runtimes[space->runtime_count++] = kept;
    return ompd_rc_ok;
}

static ompd_rc_t examine_module(ompd_address_space_handle_t *space,
                                const struct loaded_module *module)
{
    const struct target *target = target_of(space);
    struct range symbol;
    /* Tools wrap the markers too, but have no cause to wrap this. */
    bool is_runtime = module_symbol(target, module, "omp_get_thread_num", &symbol) == ompd_rc_ok;
    for (size_t i = 0; is_runtime && i < COUNT_OF(backends); i++) {
        ompd_rc_t rc = module_symbol(target, module, backends[i]->marker, &symbol);
        if (rc != ompd_rc_unavailable)
            return rc == ompd_rc_ok ? keep_runtime(space, backends[i], module) : rc;
    }
    recorded_examine(space, module);
    return ompd_rc_ok;
}

static ompd_rc_t find_static_runtime(ompd_address_space_handle_t *space,
                                     const struct backend *backend)
{
    uint64_t address;
    if (!backend->static_marker ||
        target_lookup(target_of(space), backend->static_marker, &address) != ompd_rc_ok)
        return ompd_rc_ok;
    /* A shared runtime that is not stripped has the name too. */
    for (int i = 0; i < space->runtime_count; i++) {
        struct loaded_module *module = &space->runtimes[i]->module;
        if (runtime_is_static(space->runtimes[i]) ||
            module_map(target_of(space), module) != ompd_rc_ok ||
            range_holds(module->extent, address))
            return ompd_rc_ok;
    }
    return keep_runtime(space, backend, &(struct loaded_module){0});
}

ompd_rc_t runtimes_refresh(ompd_address_space_handle_t *space)
{
    struct loader *loader = &space->process.loader;
    bool changed;
    TRY(loader_refresh(target_of(space), loader, &changed));
    if (!changed && space->discovered)
        return ompd_rc_ok;
    space->discovered = false;
    space->discoveries++;
    space->runtime_count = 0;
    space->agent.address = 0;
    for (size_t i = 0; i < loader->count; i++)
        TRY(examine_module(space, &loader->modules[i]));
    for (size_t i = 0; i < COUNT_OF(backends) && (space->may_speculate || !space->runtime_count);
         i++)
        TRY(find_static_runtime(space, backends[i]));
    space->discovered = true;
    return ompd_rc_ok;
}

static ompd_rc_t learn_process(struct loaded_runtime *runtime)
{
    struct target_process *process = runtime->process;
    if (!runtime_is_static(runtime))
        TRY(module_map(&process->target, &runtime->module));
    ompd_rc_t rc = process_learn_cpu(process);
    if (rc == ompd_rc_incompatible)
        return runtime_refuse(runtime, rc, "the processor is not seen to be x86-64 or AArch64");
    TRY(rc);
    /* libomp can do without, for threads that are named by pthread_t. */
    rc = pthreads_locate(&process->target, &process->loader, &process->pthreads);
    return rc == ompd_rc_incompatible ? ompd_rc_ok : rc;
}

ompd_rc_t runtime_attach(struct loaded_runtime *runtime)
{
    if (runtime->attached)
        return ompd_rc_ok;
    runtime->problem = NULL;
    ompd_rc_t rc = learn_process(runtime);
    if (rc == ompd_rc_ok)
        rc = runtime->backend->attach(runtime);
    runtime->attached = rc == ompd_rc_ok;
    if (!runtime->attached && !runtime->problem)
        runtime->problem = rc == ompd_rc_unavailable ? "it has not started"
                                                     : "its code or its variables cannot be read";
    return rc;
}

void runtimes_deinit(ompd_address_space_handle_t *space)
{
    for (int i = 0; i < space->allocated_count; i++) {
        struct loaded_runtime *runtime = space->runtimes[i];
        if (runtime->backend->detach)
            runtime->backend->detach(runtime);
        target_free(target_of(space), runtime->path);
        target_free(target_of(space), runtime);
    }
}

ompd_rc_t runtimes_primary(ompd_address_space_handle_t *space, struct loaded_runtime **runtime)
{
    struct pthreads *pthreads = &space->process.pthreads;
    ompd_rc_t rc = ompd_rc_unavailable;
    if (space->runtime_count != 1 || !space->runtimes[0]->attached)
        TRY(runtimes_refresh(space));
    for (int i = 0; i < space->runtime_count && rc != ompd_rc_ok; i++) {
        *runtime = space->runtimes[i];
        rc = runtime_attach(*runtime);
    }
    if (rc == ompd_rc_ok && space->runtime_count > 1 && pthreads->located &&
        pthreads_refresh(target_of(space), pthreads) == ompd_rc_ok) {
        ompd_thread_handle_t main_thread = {.space = space, .thread.pthread = pthreads->main};
        if (thread_pick_runtime(&main_thread, false) == ompd_rc_ok)
            *runtime = main_thread.runtime;
    }
    return rc;
}

static ompd_rc_t read_path(struct loaded_runtime *runtime)
{
    const struct target *target = &runtime->process->target;
    char path[MAX_STRING];
    if (runtime->path)
        return ompd_rc_ok;
    module_path(target, &runtime->module, path);
    return target_copy_string(target, path, &runtime->path);
}

/* Other makers' runtimes have the entry points of ours, and tell themselves by their files. */
static const char *name_maker(const char *path, const char *problem)
{
    static const struct {
        const char *file, *problem;
    } makers[] = {
        {"libiomp5", "its file is named as Intel's runtime, and its layout cannot be confirmed"},
        {"libnvomp", "it is NVIDIA's runtime, whose layout is not known"},
        {"libcraymp", "it is Cray's runtime, whose layout is not known"},
    };
    const char *slash = strrchr(path, '/'), *file = slash ? slash + 1 : path;
    for (size_t i = 0; i < COUNT_OF(makers); i++)
        if (strncmp(file, makers[i].file, strlen(makers[i].file)) == 0)
            return makers[i].problem;
    return problem;
}

ompd_rc_t ompdx_get_runtime(ompd_address_space_handle_t *space, int index,
                            ompdx_runtime_info_t *info)
{
    REQUIRE(space, info && index >= 0);
    TRY(runtimes_refresh(space));
    if (index >= space->runtime_count)
        return ompd_rc_unavailable;
    struct loaded_runtime *runtime = space->runtimes[index];
    TRY(read_path(runtime));
    *info = (ompdx_runtime_info_t){
        .kind = runtime->backend->kind, .path = runtime->path, .status = runtime_attach(runtime)};
    if (!runtime_is_static(runtime)) {
        info->low = runtime->module.extent.low;
        info->high = runtime->module.extent.high;
    }
    info->problem = runtime->problem;
    if (info->status == ompd_rc_incompatible)
        info->problem = name_maker(runtime->path, runtime->problem);
    /* Users of the extensions name threads by LWP. */
    if (info->status == ompd_rc_ok && !space->process.pthreads.located) {
        info->status = ompd_rc_incompatible;
        info->problem = PTHREADS_PROBLEM;
    }
    return ompd_rc_ok;
}
