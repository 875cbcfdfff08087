/* Core files, from the kernel or from gcore. */
#ifndef INSPECT_CORE_H
#define INSPECT_CORE_H

#include "inspect/image.h"

/* The part of a mapping that was dumped. */
struct segment {
    struct range range;
    uint64_t offset;
};

struct core {
    const char *path;
    bool is_text; /* `file` is no ELF file, and so may hold saved reports */
    int file;
    VECTOR(struct segment) segments;
};

enum presence { PRESENT, NOT_DUMPED, LOST };

/* core.c */
const char *core_open(struct image *image, const char *path);
/* Reads up to `*size` bytes, and says how many have the same presence. */
enum presence core_read(const struct core *core, uint64_t address, size_t *size, void *buffer);
void core_close(struct core *core);

/* notes.c */
void core_read_notes(struct image *image, Elf_Data *notes);

#endif
