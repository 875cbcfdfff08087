/* The dynamic loader's list of modules. */
#ifndef TARGET_LOADER_H
#define TARGET_LOADER_H

#include "ompd/target/module.h"

/* The public part of glibc's struct link_map. */
struct link_node {
    uint64_t bias, name, dynamic, next, previous;
};

enum { MAX_NAMESPACES = 16 };

/* dlmopen makes further lists of modules. */
struct loader_namespace {
    uint64_t debug; /* the address of its struct r_debug */
    uint64_t last_address;
    struct link_node last;
    uint32_t length;
};

struct loader {
    struct loaded_module *modules; /* of all namespaces */
    size_t count;
    struct loader_namespace namespaces[MAX_NAMESPACES];
    size_t namespace_count;
    bool is_whole;  /* no list was damaged */
    uint64_t state; /* the address of _rtld_global, or 0 */
};

/* Reads the lists again if they have changed since the last call, and says so. */
ompd_rc_t loader_refresh(const struct target *target, struct loader *loader, bool *changed);
/* Cheaper, but notices only modules that dlopen has added. */
bool loader_may_have_grown(const struct target *target, const struct loader *loader);
void loader_deinit(const struct target *target, struct loader *loader);

/* The first exported definition in any module, else what the tool knows. */
ompd_rc_t loader_symbol(const struct target *target, const struct loader *loader, const char *name,
                        uint64_t *address);

/* The module that holds `address`, with its program headers read. */
ompd_rc_t loader_module(const struct target *target, struct loader *loader, uint64_t address,
                        const struct loaded_module **found);

/* The ELF machine number. */
ompd_rc_t loader_machine(const struct target *target, struct loader *loader, uint16_t *machine);

#endif
