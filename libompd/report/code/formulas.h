/* Follows code with formulas in place of numbers, to learn how its registers and the slots of its
 * frame depend on the start of a thread's chunk of a loop. */
#ifndef CODE_FORMULAS_H
#define CODE_FORMULAS_H

#include "report/code/code.h"

/* GCC shares out a static loop with a division: each thread gets SHARE iterations, and its first is
 * SKIPPED + REST. Where the runtime hands out the first, it goes by the same sum. */
enum symbol {
    THREAD,    /* omp_get_thread_num() */
    TEAM_SIZE, /* omp_get_num_threads() */
    SHARE,
    REST,
    SKIPPED, /* THREAD * SHARE */
    STRIDE,  /* from one of a thread's chunks to its next, in Clang's static loops */
    OPAQUE,  /* a number of which only the origin is known */
    SYMBOL_COUNT
};

/* constant + factors[THREAD] * THREAD + ..., modulo 2^64. */
struct formula {
    uint64_t factors[SYMBOL_COUNT], constant;
    uint64_t origin; /* of OPAQUE, or 0: the address of an instruction, or a small number */
    bool is_known;
    bool is_narrow; /* only its lower 32 bits count */
    bool tells_end; /* it may depend on where the chunk ends, even if it is not known */
};

enum { RESULT_REGISTER = 0, MAX_CELLS = CPU_REGISTERS + 96 };

/* A register, or a slot at an offset from an opaque address. */
struct cell {
    struct formula value;
    uint64_t origin, offset;
    size_t size; /* of a slot; 0 if it is free */
};

/* The registers come first, by their numbers. */
struct machine {
    struct cell cells[MAX_CELLS];
    /* How often it has compared something with the chunk's end, over all the ways here. */
    int fewest_end_tests, most_end_tests;
};

struct formula opaque_formula(uint64_t origin);
struct formula symbol_formula(enum symbol symbol);
/* Whether the two differ at most by a constant. */
bool have_same_symbols(const struct formula *one, const struct formula *other);
/* Whether it is an opaque number plus a constant. */
bool is_offset_from(const struct formula *formula, uint64_t origin);

void machine_start(const struct cpu *cpu, struct machine *machine);
/* Whether the formula is an address in the function's frame. */
bool is_in_frame(const struct cpu *cpu, const struct machine *machine,
                 const struct formula *address);
struct formula machine_load(const struct machine *machine, const struct formula *address,
                            size_t size);
void machine_store(struct machine *machine, const struct formula *address, size_t size,
                   struct formula value);
/* The cell that is the same register or slot as that of another machine, or null. */
const struct cell *same_cell(const struct machine *machine, const struct machine *other,
                             size_t index);
/* For any instruction but a call. */
void machine_step(const struct cpu *cpu, struct machine *machine,
                  const struct instruction *instruction, const struct arithmetic *arithmetic);
void count_end_test(struct machine *machine);
/* Forgets the registers that a call may change. */
void machine_call(const struct cpu *cpu, struct machine *machine, uint64_t address);
/* Keeps in `machine` only what also holds in `other`. True if that has changed it. */
bool machine_meet(struct machine *machine, const struct machine *other);

#endif
