#include "ompd/target/loader.h"

#include <elf.h>

enum { R_DEBUG_MAP = 8 };

static ompd_rc_t append(const struct target *target, struct loader *loader,
                        const struct module *module)
{
    size_t count = loader->count;
    if ((count & (count - 1)) == 0) {
        struct module *larger;
        TRY(target_alloc(target, (count ? count * 2 : 1) * sizeof *larger, &larger));
        if (count)
            memcpy(larger, loader->modules, count * sizeof *larger);
        target_free(target, loader->modules);
        loader->modules = larger;
    }
    loader->modules[loader->count++] = *module;
    return ompd_rc_ok;
}

static ompd_rc_t read_list(const struct target *target, struct loader *loader)
{
    uint64_t address;
    TRY(target_read_word(target, loader->debug + R_DEBUG_MAP, &address));
    struct cycle_guard guard = {0};
    for (struct link_node node; address; address = node.next) {
        /* A damaged list still gives the modules before the damage. */
        if (!cycle_guard_step(&guard, address, MAX_MODULES) ||
            target_read(target, address, sizeof node, &node) != ompd_rc_ok) {
            loader->last_address = 0;
            return loader->count ? ompd_rc_ok : ompd_rc_device_read_error;
        }
        loader->last_address = address;
        loader->last = node;
        struct module module = {.bias = node.bias, .dynamic = node.dynamic, .name = node.name};
        if (!node.dynamic)
            continue;
        if (module_open(target, &module) == ompd_rc_ok)
            TRY(append(target, loader, &module));
    }
    return ompd_rc_ok;
}

ompd_rc_t loader_refresh(const struct target *target, struct loader *loader, bool *changed)
{
    struct link_node last;
    *changed = !loader->last_address ||
               target_read(target, loader->last_address, sizeof last, &last) != ompd_rc_ok ||
               memcmp(&last, &loader->last, sizeof last) != 0;
    if (!*changed)
        return ompd_rc_ok;
    struct loader fresh = {.debug = loader->debug};
    if (!fresh.debug && target_lookup(target, "_r_debug", &fresh.debug) != ompd_rc_ok) {
        *changed = false;
        return ompd_rc_ok;
    }
    ompd_rc_t rc = read_list(target, &fresh);
    if (rc != ompd_rc_ok) {
        loader_deinit(target, &fresh);
        return rc;
    }
    /* In a static link the list stays empty. */
    *changed = fresh.count || loader->count;
    loader_deinit(target, loader);
    *loader = fresh;
    return ompd_rc_ok;
}

void loader_deinit(const struct target *target, struct loader *loader)
{
    target_free(target, loader->modules);
    *loader = (struct loader){0};
}

ompd_rc_t loader_symbol(const struct target *target, const struct loader *loader, const char *name,
                        uint64_t *address)
{
    for (size_t i = 0; i < loader->count; i++) {
        struct range symbol;
        if (module_symbol(target, &loader->modules[i], name, &symbol) == ompd_rc_ok) {
            *address = symbol.low;
            return ompd_rc_ok;
        }
    }
    return target_lookup(target, name, address);
}

ompd_rc_t loader_module(const struct target *target, struct loader *loader, uint64_t address,
                        const struct module **found)
{
    struct module *nearest = NULL;
    for (struct module *module = loader->modules; module < loader->modules + loader->count;
         module++)
        if (module->bias <= address && (!nearest || module->bias > nearest->bias))
            nearest = module;
    if (!nearest || module_map(target, nearest) != ompd_rc_ok ||
        !range_holds(nearest->extent, address))
        return ompd_rc_unavailable;
    *found = nearest;
    return ompd_rc_ok;
}

ompd_rc_t loader_machine(const struct target *target, struct loader *loader, uint16_t *machine)
{
    for (size_t i = 0; i < loader->count; i++)
        if (module_map(target, &loader->modules[i]) == ompd_rc_ok) {
            *machine = loader->modules[i].machine;
            return ompd_rc_ok;
        }
    uint64_t header;
    TRY(required(target_lookup(target, "__ehdr_start", &header)));
    return target_read(target, header + offsetof(Elf64_Ehdr, e_machine), sizeof *machine, machine);
}
