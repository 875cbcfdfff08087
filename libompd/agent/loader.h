/* Looks symbols up as the dynamic loader would, by reading its tables.
 *
 * The loader's own calls will not do. They take its lock, which a thread holds while it runs a
 * library's constructor, and they use the heap and clear the text of dlerror(). */
#ifndef AGENT_LOADER_H
#define AGENT_LOADER_H

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef const struct link_map *loaded_module;

loaded_module agent_module(void);
loaded_module first_module(void);

/* A module's code lies below its dynamic section. */
static inline uintptr_t end_of_code(loaded_module module)
{
    return (uintptr_t)module->l_ld;
}

/* The module that has code at this address, or null. */
loaded_module module_at(uintptr_t address);

/* The function that a module exports, or null. A null version means the default one. */
void *exported_by(loaded_module module, const char *name, const char *version);

/* The modules in which the loader looks for the symbols that `user` needs, in their order. Returns
 * null past the last. */
loaded_module searched_module(loaded_module user, size_t index);

/* How many modules every search begins with. Those that the program started with come first. */
size_t global_module_count(void);

/* One reference to a symbol of another module. */
struct module_import {
    const char *name;
    bool is_weak;
    void *slot;
    uintptr_t address; /* What the loader has put in the slot so far. */
};

typedef void import_visitor(const struct module_import *import, void *context);
void each_import(loaded_module module, import_visitor *visit, void *context);

#endif
