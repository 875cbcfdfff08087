/* Addresses as people read them. */
#ifndef REPORT_PLACES_H
#define REPORT_PLACES_H

#include "report/snapshot.h"

enum { NOT_RUNTIME = -1, IN_AGENT = -2 };

struct place {
    uint64_t address;
    uint64_t function;  /* its start, or 0 */
    const char *symbol; /* the linker's name, or null */
    const char *module; /* the file's name without its folder, or null */
    uint64_t module_base;
    int runtime; /* an index, NOT_RUNTIME or IN_AGENT */
    bool in_system, in_executable;

    /* After locate_place. There is always one, though its file may be null. */
    const char *name; /* demangled, or null */
    ompdr_location_t *locations;
    size_t location_count;

    /* After opening_line. */
    ompdr_location_t *opening;
};

struct place *place_at(ompdr_t *report, uint64_t address);
uint64_t function_start(ompdr_t *report, uint64_t address);
const struct place *locate_place(ompdr_t *report, uint64_t address);
/* Of a located place, the innermost that is not in a system header, or null. */
const ompdr_location_t *own_location(const struct place *place);
const ompdr_location_t *opening_line(ompdr_t *report, uint64_t function);

/* Whether a compiler made this function from a construct's body. */
bool is_outlined(const char *name);
/* For an outlined function's name, that of the function it came from, if it says. */
const char *outlined_from(ompdr_t *report, const char *symbol);
const char *demangle(ompdr_t *report, const char *symbol);
/* The name, else "module+0x1234". */
const char *function_text(ompdr_t *report, const struct place *place);
/* "solver.c:42", or null. */
const char *line_text(ompdr_t *report, const ompdr_location_t *location);
/* Shell patterns. A null name matches none. */
bool matches_any(const char *name, const char *const *patterns, size_t count);
const char *base_name(const char *path);

#endif
