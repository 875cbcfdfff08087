/* One loaded ELF object, read from the target's own memory. A tool's symbol lookup sees only one
 * copy of a library, and nothing of its segments or unwind tables. */
#ifndef TARGET_MODULE_H
#define TARGET_MODULE_H

#include "ompd/target/target.h"

struct loaded_module {
    uint64_t bias, dynamic, name; /* from the loader's list; `name` is the path's address */

    /* From the dynamic section. */
    uint64_t symbols, strings, gnu_hash, sysv_hash;
    uint64_t imports, imports_size;
    uint64_t import_slots; /* the part of the GOT that the PLT uses */
    uint64_t debug;        /* an executable's pointer to _r_debug */
    uint32_t hash_header[4];

    /* From the program headers, after module_map. */
    uint16_t machine;
    struct range extent, relro;
    struct range data; /* .data and .bss */
    uint64_t unwind_index;
};

ompd_rc_t module_open(const struct target *target, struct loaded_module *module);
ompd_rc_t module_map(const struct target *target, struct loaded_module *module);

/* The addresses of an exported symbol. `unavailable` if the module does not define it. */
ompd_rc_t module_symbol(const struct target *target, const struct loaded_module *module,
                        const char *name, struct range *symbol);

/* Likewise for each of the name's versions, which count from 0 in no particular order. */
ompd_rc_t module_symbol_version(const struct target *target, const struct loaded_module *module,
                                const char *name, int version, struct range *symbol);

/* The name that the PLT's relocations give to a slot of the GOT. */
ompd_rc_t module_import(const struct target *target, const struct loaded_module *module,
                        uint64_t slot, size_t size, char *name);

/* The slots in which the loader puts the functions that the PLT has called. */
struct range module_import_slots(const struct loaded_module *module);

/* Empty for the executable, and if a crashed program has overwritten its heap. */
void module_path(const struct target *target, const struct loaded_module *module,
                 char path[MAX_STRING]);

/* The start of the function that holds `address`, or 0 if that lies past the end of one. */
ompd_rc_t module_function(const struct target *target, const struct loaded_module *module,
                          uint64_t address, uint64_t *start);

#endif
