/* Reads a function from its start, straight down, and notes which memory it uses. A stripped
 * runtime has no names for its variables, but it exports the functions that read them. */
#ifndef TARGET_CODE_H
#define TARGET_CODE_H

#include "arch/decode.h"
#include "ompd/target/module.h"

enum { CODE_MAX_GLOBALS = 12, CODE_MAX_MEMBERS = 16 };

/* A use of `a->pointer->member`. */
struct member_use {
    int64_t via, offset; /* of the pointer, and of the member */
    int path;            /* how many returns come before it */
};

struct code_facts {
    /* The module's variables, in order of first use. */
    uint64_t globals[CODE_MAX_GLOBALS];
    size_t global_count;
    bool takes_first_address; /* rather than reading the first variable in place */

    /* These cover the instructions before the first return. */
    bool returns;
    uint64_t last_global;
    uint64_t first_callee; /* called directly, or 0 */
    uint64_t last_field;   /* the offset in the last load through an unknown pointer */

    /* The first of two neighbouring ints that are loaded one after the other, or 0. */
    uint64_t int_pair;

    struct member_use members[CODE_MAX_MEMBERS];
    size_t member_count;
    bool is_bounded;      /* the function's size was known, so the facts are its own alone */
    uint64_t tail_callee; /* the first function that it jumps to, or 0 */

    /* The first thread-local access, from the thread pointer; 0 if there is none. */
    uint64_t tls_offset;

    /* Where each argument is first saved, relative to the frame pointer; 0 if it is not. */
    int64_t argument_slots[6];
};

/* The range is empty if the function's size is not known. */
ompd_rc_t code_scan(const struct target *target, const struct cpu *cpu,
                    const struct loaded_module *module, struct range function,
                    struct code_facts *facts);

#endif
