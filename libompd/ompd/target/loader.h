/* The dynamic loader's list of modules. */
#ifndef TARGET_LOADER_H
#define TARGET_LOADER_H

#include "ompd/target/module.h"

struct link_node {
    uint64_t bias, name, dynamic, next, previous;
};

struct loader {
    uint64_t debug; /* the address of _r_debug */
    struct module *modules;
    size_t count;
    uint64_t last_address;
    struct link_node last;
};

/* Reads the list again if its end has changed since the last call, and says so. */
ompd_rc_t loader_refresh(const struct target *target, struct loader *loader, bool *changed);
void loader_deinit(const struct target *target, struct loader *loader);

/* The first exported definition in any module, else what the tool knows. */
ompd_rc_t loader_symbol(const struct target *target, const struct loader *loader, const char *name,
                        uint64_t *address);

/* The module that holds `address`, with its program headers read. */
ompd_rc_t loader_module(const struct target *target, struct loader *loader, uint64_t address,
                        const struct module **found);

/* The ELF machine number. */
ompd_rc_t loader_machine(const struct target *target, struct loader *loader, uint16_t *machine);

#endif
