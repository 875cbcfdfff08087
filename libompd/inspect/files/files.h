/* The modules of a process, and what their files say: symbols, lines and variables. Nothing is
 * opened or indexed before it is needed. */
#ifndef INSPECT_FILES_H
#define INSPECT_FILES_H

#include "inspect/image.h"

struct nameless_function {
    struct range range;
};

struct image_module {
    struct range range;
    struct image *image;
    const char *path; /* as the process had it */
    uint64_t bias, entry;
    struct range code;   /* spans its executable segments */
    uint64_t first_end;  /* of its first mapping */
    Dwfl_Module *handle; /* use module_handle */
    bool is_on_a_stack;

    bool was_searched_for;
    Elf *elf;               /* null if no file matches */
    const char *found_path; /* beside which a debug file may lie */
    bool has_lost_symbols;  /* the file is gone, and had more than was loaded */
    const char *build_id;

    struct symbol_table *symbols;
    bool functions_read;
    VECTOR(struct nameless_function) functions;
    struct unit_list *units;
    struct table variables; /* by address */
};

struct modules {
    struct arena arena;
    VECTOR(struct image_module) list;
    struct image_module *executable;
    /* On AArch64 the kernel may put the vDSO between the loader's code and its data. The loader's
     * `range` then ends there, and this is the part beyond. */
    struct range loader_rest;
    VECTOR(const char *) problems;
    Dwfl *dwfl;
    Dwfl_Callbacks callbacks;
    char *debug_path;
    struct table unwind_rules, call_sites; /* by address; see stack/ */
};

/* A compilation unit. */
struct unit {
    struct arena *arena;
    Dwarf_Die die;
    bool top_read, functions_read, variables_read;
    VECTOR(Dwarf_Die) functions;
};

struct unit_range {
    struct range range;
    struct unit *unit;
};

struct unit_list {
    Dwarf_Addr bias;
    VECTOR(struct unit *) all;
    VECTOR(struct unit_range) ranges;
};

/* modules.c */
void modules_list(struct image *image);
void modules_close(struct image *image);
struct image_module *module_holding(const struct image *image, uint64_t address);
/* Takes the module's addresses from the program headers. False if it has no loaded segment. */
bool module_read_layout(struct image_module *module, Elf *elf);
/* Null if the module has no file. */
Dwfl_Module *module_handle(struct image_module *module);
/* Reads from a module's file. Its writable data counts only if the process has not changed it. */
bool module_read(const struct image *image, uint64_t address, size_t *size, bool unchanged,
                 void *buffer);
/* In hexadecimal, or null. */
const char *module_build_id(struct image_module *module);
bool module_describe(void *image, uint64_t address, ompdr_module_t *description);

/* find.c */
/* The module's file, or null. */
Elf *module_file(struct image_module *module);
/* With its last slash, or empty. */
const char *folder_of(struct arena *arena, const char *path);
/* Where the process's own root folder is. */
const char *modules_root(struct image *image);

/* debug_files.c */
bool module_needs_lines(const struct image_module *module);
int find_debug_file(Dwfl_Module *handle, void **data, const char *name, Dwarf_Addr base,
                    const char *path, const char *link, GElf_Word checksum, char **found);
/* Adds a problem for each module on a stack whose lines exist but cannot be read. */
void modules_explain_missing_lines(struct image *image);

/* debuginfod.c */
/* If the user has asked for it, fetches the debug files that the last capture lacked. They are used
 * once the modules are listed anew. False if there are none. */
bool debuginfod_fetch_missing(struct image *image);
/* Asks no server. Null if nothing was fetched for the module. */
const char *debuginfod_fetched_path(struct image_module *module, bool wants_shared_part);

/* symbols.c */
bool symbols_lookup(void *image, int lwp, const char *name, uint64_t *address);
const char *symbols_name(void *image, uint64_t address, uint64_t *start);

/* functions.c: 0 if it is not known, or if the module is no static executable. */
uint64_t nameless_function_start(struct image_module *module, uint64_t address);

/* lines.c */
const struct unit_list *module_units(struct image_module *module);
/* Null if no debug information describes the function that holds `address`. */
Dwarf_Die *function_at(struct image_module *module, uint64_t address);
size_t lines_locate(void *image, uint64_t address, bool opening,
                    const ompdr_location_t **locations);

/* variables.c */
const char *variables_name(void *image, uint64_t address, size_t size);

#endif
