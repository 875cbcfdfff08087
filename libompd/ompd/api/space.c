/* Address spaces. */
#include "ompd/api/api.h"

#include <stdio.h>

static ompd_rc_t open_space(ompd_address_space_context_t *context, bool may_speculate,
                            ompd_address_space_handle_t **space)
{
    if (!context || !space)
        return ompd_rc_bad_input;
    if (!library_callbacks())
        return ompd_rc_callback_error;
    struct target target = {*library_callbacks(), context};
    ompd_device_type_sizes_t sizes;
    TRY(target.callbacks.sizeof_type(context, &sizes));
    if (sizes.sizeof_pointer != sizeof(uint64_t))
        return ompd_rc_incompatible;
    ompd_address_space_handle_t *fresh;
    TRY(target_alloc(&target, sizeof *fresh, &fresh));
    fresh->process.target = target;
    fresh->may_speculate = may_speculate;
    ompd_rc_t rc = runtimes_refresh(fresh);
    if (rc == ompd_rc_ok)
        *space = fresh;
    else
        ompd_rel_address_space_handle(fresh);
    return rc;
}

ompd_rc_t ompdx_process_initialize(ompd_address_space_context_t *context,
                                   ompd_address_space_handle_t **space)
{
    return open_space(context, true, space);
}

ompd_rc_t ompdx_use_version(ompd_address_space_handle_t *space, int version)
{
    REQUIRE(space, version >= 1);
    if (version > OMPDX_VERSION)
        return ompd_rc_unsupported;
    space->extension_version = version;
    return ompd_rc_ok;
}

static void explain_refusal(const ompd_address_space_handle_t *space)
{
    ompd_callback_print_string_fn_t print = target_of(space)->callbacks.print_string;
    char text[256];
    if (print && !space->runtime_count)
        print("libompd: the process has no OpenMP runtime that is known\n", 0);
    for (int i = 0; print && i < space->runtime_count; i++) {
        snprintf(text, sizeof text, "libompd: cannot read %s: %s\n",
                 space->runtimes[i]->backend->kind, space->runtimes[i]->problem);
        print(text, 0);
    }
}

ompd_rc_t ompd_process_initialize(ompd_address_space_context_t *context,
                                  ompd_address_space_handle_t **space)
{
    ompd_address_space_handle_t *fresh;
    TRY(open_space(context, false, space ? &fresh : NULL));
    ompd_rc_t rc = ompd_rc_incompatible;
    for (int i = 0; i < fresh->runtime_count; i++) {
        rc = runtime_attach(fresh->runtimes[i]);
        /* A runtime that has not started is tried again at each query. */
        if (rc == ompd_rc_ok || rc == ompd_rc_unavailable) {
            *space = fresh;
            return ompd_rc_ok;
        }
    }
    explain_refusal(fresh);
    ompd_rel_address_space_handle(fresh);
    return rc;
}

ompd_rc_t ompd_device_initialize(ompd_address_space_handle_t *space,
                                 ompd_address_space_context_t *device_context, ompd_device_t kind,
                                 ompd_size_t id_size, void *id,
                                 ompd_address_space_handle_t **device)
{
    (void)kind, (void)id_size, (void)id;
    REQUIRE(space, device_context && device);
    return ompd_rc_unsupported;
}

ompd_rc_t ompd_rel_address_space_handle(ompd_address_space_handle_t *space)
{
    REQUIRE(space, true);
    struct target target = *target_of(space);
    runtimes_deinit(space);
    map_clear(&target, &space->agent.teams);
    pthreads_deinit(&target, &space->process.pthreads);
    loader_deinit(&target, &space->process.loader);
    target_free(&target, space);
    return ompd_rc_ok;
}

ompd_rc_t ompd_get_device_thread_id_kinds(ompd_address_space_handle_t *space,
                                          ompd_thread_id_t **kinds, ompd_size_t **id_sizes,
                                          int *count)
{
    static const ompd_thread_id_t known_kinds[] = {OMPD_THREAD_ID_PTHREAD, OMPD_THREAD_ID_LWP};
    static const ompd_size_t known_sizes[] = {sizeof(uint64_t), sizeof(int32_t)};
    REQUIRE(space, kinds && id_sizes && count);
    TRY(target_alloc(target_of(space), sizeof known_kinds, kinds));
    ompd_rc_t rc = target_alloc(target_of(space), sizeof known_sizes, id_sizes);
    if (rc != ompd_rc_ok) {
        target_free(target_of(space), *kinds);
        return rc;
    }
    memcpy(*kinds, known_kinds, sizeof known_kinds);
    memcpy(*id_sizes, known_sizes, sizeof known_sizes);
    *count = COUNT_OF(known_kinds);
    return ompd_rc_ok;
}

/* A runtime's version is known before it starts. */
static ompd_rc_t find_versioned_runtime(ompd_address_space_handle_t *space,
                                        struct loaded_runtime **runtime)
{
    ompd_rc_t rc = runtimes_primary(space, runtime);
    if (rc != ompd_rc_unavailable || !space->runtime_count)
        return rc;
    *runtime = space->runtimes[0];
    return ompd_rc_ok;
}

ompd_rc_t ompd_get_omp_version(ompd_address_space_handle_t *space, ompd_word_t *version)
{
    struct loaded_runtime *runtime;
    REQUIRE(space, version);
    TRY(find_versioned_runtime(space, &runtime));
    *version = runtime->backend->omp_version(runtime);
    return ompd_rc_ok;
}

ompd_rc_t ompd_get_omp_version_string(ompd_address_space_handle_t *space, const char **string)
{
    struct loaded_runtime *runtime;
    char text[64];
    REQUIRE(space, string);
    TRY(find_versioned_runtime(space, &runtime));
    snprintf(text, sizeof text, "%s, OpenMP %d", runtime->backend->kind,
             (int)runtime->backend->omp_version(runtime));
    return target_copy_string(target_of(space), text, string);
}

ompd_rc_t ompdx_describe_code(ompd_address_space_handle_t *space, ompd_addr_t address,
                              ompdx_code_info_t *info)
{
    REQUIRE(space, info);
    const struct loaded_module *module;
    char path[MAX_STRING];
    TRY(loader_module(target_of(space), &space->process.loader, address, &module));
    if (module_function(target_of(space), module, address, &info->function) != ompd_rc_ok)
        info->function = 0;
    info->module = module->extent.low;
    module_path(target_of(space), module, path);
    size_t size = strlen(path) + 1, kept = size < sizeof info->path ? size : sizeof info->path;
    memcpy(info->path, path + size - kept, kept);
    return ompd_rc_ok;
}

ompd_rc_t ompdx_get_import(ompd_address_space_handle_t *space, ompd_addr_t slot, char *name,
                           size_t size)
{
    REQUIRE(space, name && size);
    const struct loaded_module *module;
    TRY(loader_module(target_of(space), &space->process.loader, slot, &module));
    return module_import(target_of(space), module, slot, size, name);
}

ompd_rc_t ompdx_get_export(ompd_address_space_handle_t *space, ompd_addr_t module, const char *name,
                           int index, ompd_addr_t *address)
{
    REQUIRE(space, name && index >= 0 && address);
    const struct loaded_module *holder;
    struct range symbol;
    TRY(loader_module(target_of(space), &space->process.loader, module, &holder));
    TRY(module_symbol_version(target_of(space), holder, name, index, &symbol));
    *address = symbol.low;
    return ompd_rc_ok;
}
