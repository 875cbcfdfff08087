/* The arguments and local variables of a frame. */
#ifndef INSPECT_LOCALS_H
#define INSPECT_LOCALS_H

#include "inspect/files/files.h"

/* What a variable's location can refer to. */
struct frame_context {
    struct image *image;
    struct registers registers;
    uint64_t bias;
    uint64_t address;               /* of its instruction, as the debug information has it */
    uint64_t caller_sp, frame_base; /* each is 0 if it is not known */
};

struct storage {
    bool is_known;
    bool is_value; /* `word` is the variable's value, rather than its address */
    uint64_t word;
    /* These are as in ompdr_local_t. */
    uint32_t registers;
    ompdr_place_t place;
    bool moves;
};

/* expressions.c */
struct storage evaluate_expression(const struct frame_context *context, const Dwarf_Op *operations,
                                   size_t count);
struct storage locate_storage(const struct frame_context *context, Dwarf_Attribute *attribute);

/* locals.c */
size_t locals_list(void *image, int lwp, size_t frame, const ompdr_local_t **locals);

#endif
