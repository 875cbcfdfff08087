/* Unwinding. Where a frame's unwind table does not lead to its caller, its code may, and failing
 * that a search of the stack. What those two find is marked as inferred. */
#ifndef INSPECT_STACK_H
#define INSPECT_STACK_H

#include "inspect/files/files.h"

/* A frame, with the registers as they are in it. */
struct cursor {
    struct registers registers;
    bool interrupted; /* the pc is the next instruction, rather than a return address */
    bool inferred, follows_gap;
};

static inline uint64_t cursor_sp(const struct image *image, const struct cursor *cursor)
{
    return cursor->registers.values[image->cpu->stack_pointer];
}

/* An address within the instruction that the frame is at. */
static inline uint64_t cursor_address(const struct cursor *cursor)
{
    return cursor->registers.pc - !cursor->interrupted;
}

/* AArch64 may sign a return address in its upper bits. */
static inline uint64_t without_signature(const struct cpu *cpu, uint64_t address)
{
    const uint64_t address_bits = ((uint64_t)1 << 48) - 1;
    return cpu->link_register == CPU_NONE ? address : address & address_bits;
}

/* The registers that calls preserve, in the order of their numbers. */
struct saved_registers {
    uint32_t known;
    uint64_t values[11];
    const struct registers *all; /* only of a frame that was interrupted */
};

/* A DWARF expression. It has no operations where a table says nothing. */
struct expression {
    const Dwarf_Op *operations;
    size_t count;
};

struct saved_register {
    int number;
    struct expression place;
};

/* What an unwind table says of an address. */
struct unwind_rule {
    bool exists;
    struct range range;  /* of the addresses that share the rule */
    int base;            /* the register that the frame is found from, or CPU_NONE */
    bool is_as_on_entry; /* the function is said to have put nothing on the stack */
    bool is_outermost, is_signal_return;
    uint64_t bias;           /* of its module */
    struct expression frame; /* gives the address that the other expressions start from */
    int return_column;       /* the register, real or not, that has the return address */
    VECTOR(struct saved_register) saved; /* those that the frame has put elsewhere */
};

/* The instruction before a return address. */
struct call_site {
    bool is_call;
    uint64_t target; /* 0 if the call is indirect */
};

enum step { STEPPED, AT_START, STUCK };

/* tables.c */
const struct unwind_rule *rule_at(struct image *image, uint64_t address);
/* Moves to the caller, by the rule for the frame. */
bool step_by_table(struct image *image, struct cursor *cursor);

/* calls.c */
bool is_code(struct image *image, uint64_t address);
const struct call_site *call_before(struct image *image, uint64_t return_address);
/* The function that a call to `target` runs, which may be behind a stub of the linker's. */
uint64_t function_behind(struct image *image, uint64_t target);

/* step.c */
enum step step_to_caller(struct image *image, struct cursor *cursor);

/* x86_64_walk.c: each does nothing, and returns false, on another processor. */
/* Moves to the caller by following the function's code to a return. */
bool step_by_code(struct image *image, struct cursor *cursor);
/* Works out a frame pointer that is not known, from how the function's code has set it up. */
bool recover_frame_pointer(struct image *image, struct cursor *cursor);

/* search.c: moves to the nearest frame further out that the stack itself vouches for. */
bool step_by_search(struct image *image, struct cursor *cursor);

/* unwind.c */
size_t unwind_frames(void *image, int lwp, const ompdr_frame_t **frames);
bool unwind_register(void *image, int lwp, size_t frame, int number, uint64_t *value);

#endif
