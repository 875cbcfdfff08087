/* The command line. */
#ifndef INSPECT_OPTIONS_H
#define INSPECT_OPTIONS_H

#include "inspect/image.h"

enum { EXIT_COMPLETE, EXIT_PARTIAL, EXIT_FAILED, EXIT_FATAL_FINDING };

/* A file, or with a pid a live process. */
struct input {
    const char *name;
    int pid;
};

struct options {
    bool merges_files, is_recursive;
    bool checks;
    bool wants_locals;
    ompdr_view_t view;
    VECTOR(ompdr_view_t) shown; /* `view`, and the others of a list after --show */
    double watch_seconds;       /* or WATCH_AS_NEEDED */
    ompdr_options_t display;
    struct search_paths paths;
    VECTOR(struct input *) inputs;
};

/* A file by its name, or a process by its pid. */
void add_input(struct arena *arena, struct options *options, const char *name, int pid);
/* Exits after --help, --version or a mistake. */
struct options parse_options(struct arena *arena, int count, char **arguments);
/* Exits with a message about a mistake in the command line. */
_Noreturn void refuse(const char *mistake, const char *word);
bool is_number(const char *word);

#endif
