/* The command line. */
#ifndef INSPECT_OPTIONS_H
#define INSPECT_OPTIONS_H

#include "inspect/image.h"

enum { EXIT_COMPLETE, EXIT_PARTIAL, EXIT_FAILED };

/* A file, or with a pid a live process. */
struct input {
    const char *name;
    int pid;
};

struct options {
    bool merges_files;
    ompdr_view_t view;
    double watch_seconds; /* or WATCH_AS_NEEDED */
    ompdr_options_t display;
    struct search_paths paths;
    VECTOR(struct input *) inputs;
};

/* Exits after --help, --version or a mistake. */
struct options parse_options(struct arena *arena, int count, char **arguments);

#endif
