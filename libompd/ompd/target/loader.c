#include "ompd/target/loader.h"

#include <elf.h>

/* glibc's struct r_debug_extended. `next` exists from version 2 on, which has several namespaces.
 */
struct debug_record {
    int32_t version, padding;
    uint64_t first, breakpoint, state, base;
    uint64_t next;
};

/* _rtld_global begins with the first namespace's _ns_loaded and _ns_nloaded. */
enum { STATE_LENGTH = 8 };
enum { FIRST_CAPACITY = 16 };

static ompd_rc_t append(const struct target *target, struct loader *loader,
                        const struct loaded_module *module)
{
    size_t count = loader->count;
    if (count == 0 || (count >= FIRST_CAPACITY && (count & (count - 1)) == 0)) {
        struct loaded_module *larger;
        TRY(target_alloc(target, (count ? count * 2 : FIRST_CAPACITY) * sizeof *larger, &larger));
        if (count)
            memcpy(larger, loader->modules, count * sizeof *larger);
        target_free(target, loader->modules);
        loader->modules = larger;
    }
    loader->modules[loader->count++] = *module;
    return ompd_rc_ok;
}

static ompd_rc_t read_debug(const struct target *target, uint64_t address,
                            struct debug_record *debug)
{
    debug->next = 0;
    TRY(target_read(target, address, offsetof(struct debug_record, next), debug));
    if (debug->version < 2)
        return ompd_rc_ok;
    return target_read_word(target, address + offsetof(struct debug_record, next), &debug->next);
}

/* The loader itself is in every namespace. */
static bool is_listed(const struct loader *loader, uint64_t dynamic)
{
    for (size_t i = 0; loader->namespace_count > 1 && i < loader->count; i++)
        if (loader->modules[i].dynamic == dynamic)
            return true;
    return false;
}

static ompd_rc_t read_list(const struct target *target, struct loader *loader,
                           struct loader_namespace *list, uint64_t address)
{
    struct cycle_guard guard = {0};
    for (struct link_node node; address; address = node.next) {
        /* A damaged list still gives the modules before the damage. */
        if (!cycle_guard_step(&guard, address, MAX_MODULES - loader->count + list->length) ||
            target_read(target, address, sizeof node, &node) != ompd_rc_ok) {
            loader->is_whole = false;
            return loader->count ? ompd_rc_ok : ompd_rc_device_read_error;
        }
        list->last_address = address;
        list->last = node;
        list->length++;
        struct loaded_module module = {
            .bias = node.bias, .dynamic = node.dynamic, .name = node.name};
        if (node.dynamic && !is_listed(loader, node.dynamic) &&
            module_open(target, &module) == ompd_rc_ok)
            TRY(append(target, loader, &module));
    }
    return ompd_rc_ok;
}

static void find_state(const struct target *target, struct loader *loader, uint64_t base)
{
    struct range symbol;
    for (size_t i = 0; base && i < loader->count; i++)
        if (loader->modules[i].bias == base &&
            module_symbol(target, &loader->modules[i], "_rtld_global", &symbol) == ompd_rc_ok)
            loader->state = symbol.low;
}

static ompd_rc_t read_lists(const struct target *target, struct loader *loader, uint64_t address)
{
    loader->is_whole = true;
    while (address && loader->namespace_count < MAX_NAMESPACES) {
        struct loader_namespace *list = &loader->namespaces[loader->namespace_count++];
        struct debug_record debug;
        list->debug = address;
        TRY(read_debug(target, address, &debug));
        TRY(read_list(target, loader, list, debug.first));
        if (loader->namespace_count == 1) {
            /* An executable that refers to _r_debug has a copy, which the loader does not update.
             */
            uint64_t original = loader->count ? loader->modules[0].debug : 0;
            if (original && original != address &&
                read_debug(target, original, &debug) == ompd_rc_ok)
                list->debug = original;
            find_state(target, loader, debug.base);
        }
        address = debug.next;
    }
    return ompd_rc_ok;
}

static bool has_same_end(const struct target *target, const struct loader_namespace *list)
{
    struct link_node last;
    return target_read(target, list->last_address, sizeof last, &last) == ompd_rc_ok &&
           memcmp(&last, &list->last, sizeof last) == 0;
}

static bool has_same_length(const struct target *target, const struct loader_namespace *list,
                            uint64_t address)
{
    uint32_t length = 0;
    for (; address && length <= list->length; length++)
        if (target_read_word(target, address + offsetof(struct link_node, next), &address) !=
            ompd_rc_ok)
            return false;
    return length == list->length;
}

/* Modules are added at the end of a list, so one with the same end and length has not changed. */
static bool is_unchanged(const struct target *target, const struct loader *loader, size_t index)
{
    const struct loader_namespace *list = &loader->namespaces[index];
    uint64_t next = index + 1 < loader->namespace_count ? list[1].debug : 0;
    struct debug_record debug;
    int32_t length;
    if (read_debug(target, list->debug, &debug) != ompd_rc_ok || debug.next != next ||
        (list->length && !has_same_end(target, list)))
        return false;
    if (index == 0 && loader->state &&
        target_read_int(target, loader->state + STATE_LENGTH, &length) == ompd_rc_ok &&
        (uint32_t)length == list->length)
        return true;
    return has_same_length(target, list, debug.first);
}

bool loader_may_have_grown(const struct target *target, const struct loader *loader)
{
    return loader->namespace_count != 1 || !has_same_end(target, &loader->namespaces[0]);
}

ompd_rc_t loader_refresh(const struct target *target, struct loader *loader, bool *changed)
{
    *changed = !loader->is_whole;
    for (size_t i = 0; i < loader->namespace_count && !*changed; i++)
        *changed = !is_unchanged(target, loader, i);
    if (!*changed)
        return ompd_rc_ok;
    uint64_t debug = loader->namespaces[0].debug;
    if (!debug && target_lookup(target, "_r_debug", &debug) != ompd_rc_ok) {
        *changed = false;
        return ompd_rc_ok;
    }
    struct loader fresh = {0};
    ompd_rc_t rc = read_lists(target, &fresh, debug);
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
                        const struct loaded_module **found)
{
    struct loaded_module *nearest = NULL;
    for (size_t i = 0; i < loader->count; i++) {
        struct loaded_module *module = &loader->modules[i];
        if (module->bias <= address && (!nearest || module->bias > nearest->bias))
            nearest = module;
    }
    if (!nearest)
        return ompd_rc_unavailable;
    TRY(module_map(target, nearest));
    if (!range_holds(nearest->extent, address))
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
