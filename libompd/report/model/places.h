/* Places in the program's code. */
#ifndef MODEL_PLACES_H
#define MODEL_PLACES_H

#include "base/arena.h"

/* Weakest first, so that a conclusion can take the least of its premises. */
enum certainty { UNKNOWN, INFERRED, EXACT };

struct module {
    int id;
    const char *name; /* that of its file, without the folder */
    const char *path, *build_id;
    uint64_t base;
    uint64_t bias; /* what the loader has added to the addresses in the file */
    bool is_executable;
};

/* The line is unknown if the file is null. */
struct source_line {
    const char *file;
    int line;
};

/* SYSTEM_CODE is the C and C++ libraries, the loader and the sanitizers. */
enum code_owner { PROGRAM_CODE, SYSTEM_CODE, RUNTIME_CODE, AGENT_CODE, MPI_CODE, INTERPRETER_CODE };

/* One of the functions that are active at an address. There are several where one was inlined. */
struct location {
    const char *function; /* as its author wrote it, or null */
    struct source_line source;
    bool is_outlined; /* the compiler has made it from the body of a construct */
};

struct place {
    uint64_t address;
    uint64_t function;           /* its start, or 0 */
    const char *symbol;          /* the linker's name, or null */
    const struct module *module; /* or null */
    enum code_owner owner;
    bool is_outlined;
    /* Innermost first, so the last is the physical function. Empty until lines have been read. */
    VECTOR(struct location) locations;
};

/* Where a region or a task is written. */
struct construct {
    uint64_t entry; /* the function that the compiler has made of its body, or 0 */
    enum certainty certainty;
    const char *symbol;
    const struct module *module;
    const char *written_in; /* the function whose text holds the directive, or null */
    struct source_line directive;
};

static inline enum certainty weakest(enum certainty first, enum certainty second)
{
    return first < second ? first : second;
}

static inline uint64_t entry_of(const struct construct *construct)
{
    return construct ? construct->entry : 0;
}

static inline bool is_openmp_code(const struct place *place)
{
    return place->owner == RUNTIME_CODE || place->owner == AGENT_CODE;
}

/* The address as `addr2line -e MODULE` takes it. */
static inline uint64_t offset_in(const struct module *module, uint64_t address)
{
    return address - (module ? module->bias : 0);
}

/* Null stays null. */
const char *base_name(const char *path);
/* "module+0x1234", or the bare address outside all modules. */
const char *address_name(struct arena *arena, const struct module *module, uint64_t address);

#endif
