/* Addresses: whose code they are, and their names and lines. */
#ifndef CAPTURE_PLACES_H
#define CAPTURE_PLACES_H

#include "report/capture/capture.h"

/* places.c */

struct code_source code_source_of(struct capture *capture);
/* Null outside all modules. */
const struct module *module_at(struct capture *capture, uint64_t address);
const struct place *place_at(struct capture *capture, uint64_t address);
/* The same, with its locations. */
const struct place *locate_place(struct capture *capture, uint64_t address);
struct source_line opening_line(struct capture *capture, uint64_t function);
/* Of a located place, the innermost that is not in a system header, or null. */
const struct location *own_location(const struct place *place);

static inline int runtime_of(const struct place *place)
{
    return captured_place(place)->runtime;
}

static inline bool in_executable(const struct place *place)
{
    return !place->module || place->module->is_executable;
}

/* owners.c */

void find_owner(struct capture *capture, struct captured_place *place);
/* For all known places, once a further runtime has been found. */
void find_owners_again(struct capture *capture);
/* The entry point of a runtime or the agent that starts there, or null. */
const struct routine *routine_at(struct capture *capture, const struct place *place);
/* The routine that has ended in a jump to the function of this place, or null. */
const struct routine *routine_leading_to(struct capture *capture, const struct place *place);
/* Whether a library starts threads for its own ends, which never run the program's code. */
bool keeps_own_threads(const struct place *place);

/* stripped_runtime.c */

const struct routine *stripped_routine_leading_to(struct capture *capture,
                                                  const struct place *place);

/* names.c */

/* A function or a variable as its author wrote it. `file` is that of its source, or null. */
const char *source_name(struct arena *arena, const char *symbol, const char *file);
/* For an outlined function, the name of the one that it came from, if its own name says. */
const char *outlined_from(struct arena *arena, const char *symbol, const char *file);
/* Null unless the address is that of a critical's variable. */
const char *critical_name(struct capture *capture, uint64_t address);
/* A lock's variable, or a critical's name. Null if it is not known. */
const char *variable_name(struct capture *capture, enum wait_kind kind, uint64_t address);
/* Shell patterns, up to a null one. A null name matches none. */
bool matches_any(const char *name, const char *const *patterns);

/* system_waits.c */

/* Whether it is the name of a routine of the C library in which threads wait. */
bool is_waiting_routine(const char *symbol);

#endif
