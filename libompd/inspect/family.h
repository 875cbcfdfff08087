/* The relatives of a live process, which are found in /proc without pausing any of them. */
#ifndef INSPECT_FAMILY_H
#define INSPECT_FAMILY_H

#include "inspect/image.h"

/* Who was whose parent when it was first asked. Start from all zeroes. */
struct families {
    struct arena arena;
    struct table relatives; /* by pid */
};

void families_read(struct families *families);
/* By the names of the files that it has mapped. */
bool maps_runtime(int pid);
/* The descendants that have an OpenMP runtime, lowest pid first. */
number_list openmp_descendants(struct families *families, int pid);
/* Tells the report of its process's descendants and of its launcher. */
void describe_family(struct families *families, int pid, ompdr_t *report);

#endif
