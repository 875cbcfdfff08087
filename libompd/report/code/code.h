/* What machine code says: which routine a call goes to, and what holds at an instruction. */
#ifndef CODE_CODE_H
#define CODE_CODE_H

#include "arch/instruction.h"
#include "base/arena.h"
#include "report/code/routines.h"

/* How the code is reached. */
struct code_source {
    void *data;
    bool (*read)(void *data, uint64_t address, size_t size, void *buffer);
    /* The start of the function that holds `address`, or 0. */
    uint64_t (*function_start)(void *data, uint64_t address);
    /* The same answer for one function, found more cheaply. */
    bool (*is_within)(void *data, uint64_t function, uint64_t address);
    /* Whether the address is in the C library, or in another that runs none of the program's code.
     */
    bool (*is_system)(void *data, uint64_t address);
    /* Whether a function of the program starts there, rather than of a runtime or of the system. */
    bool (*is_programs_function)(void *data, uint64_t address);
    /* The entry point that starts there, or null. */
    const struct routine *(*routine_at)(void *data, uint64_t address);
    /* The function that is called through a slot of the GOT. */
    bool (*import_name)(void *data, uint64_t slot, char *name, size_t size);
};

/* Start from all zeroes, with the processor and the source. */
struct code {
    const struct cpu *cpu; /* null if it is not supported; nothing can be decoded then */
    struct code_source source;
    struct decoder *decoder;

    /* What follows from the code alone. */
    struct arena arena;
    struct table calls, functions, links;

    /* What also depends on the data, which may change from one stop to the next. */
    struct arena stop_arena;
    struct table callees;
    unsigned stop_count;
};

/* Registers that hold constants. */
struct constants {
    uint32_t known;
    uint64_t values[CPU_REGISTERS];
};

/* decoder.c */

/* Call it when the process has run. */
void code_forget_data(struct code *code);
/* Forgets everything. The reader can be used again. */
void code_clear(struct code *code);
bool decode(struct code *code, uint64_t address, struct instruction *instruction);
bool decode_effect(struct code *code, uint64_t address, struct instruction *instruction,
                   struct effect *effect);
bool decode_arithmetic(struct code *code, uint64_t address, struct arithmetic *arithmetic);
/* The call that returns to `address`, or null. */
const struct instruction *call_before(struct code *code, uint64_t address);
bool evaluate(struct code *code, const struct constants *constants, struct operand operand,
              uint64_t *value);
void execute(struct code *code, const struct instruction *instruction, struct constants *constants);
bool is_in_system_call(struct code *code, uint64_t pc);

/* retries.c */

/* Whether `pc` is in a loop that it cannot leave before it has run an atomic instruction. */
bool must_try_again(struct code *code, uint64_t pc);

/* loops.c */

/* Whether `pc` is in a short loop that cannot acquire anything. */
bool is_in_passive_loop(struct code *code, uint64_t pc);

/* Whether it is an address in the function's own frame. */
bool is_stack_slot(const struct code *code, struct operand operand);

enum { MAX_LOOP = 64 };

/* One way round a loop, from an instruction back to it. */
struct cycle {
    struct instruction instructions[MAX_LOOP];
    size_t length;
};

/* Whether a loop that only waits may have the instruction. */
bool does_no_work(struct code *code, const struct instruction *instruction);

/* What a thread in a spin loop will do if no other changes memory. */
enum spin_outlook { MAY_STAY, STAYS, LEAVES };

/* A loop each of whose turns is like the last, until another thread changes memory. */
struct spin_loop {
    bool never_ends; /* it has no way out, or polls nothing */
    uint64_t polled; /* the address, or 0 */
    enum spin_outlook outlook;
};

/* `registers` are the values at `pc`. Without them, what it polls and its outlook are unknown. */
bool find_spin_loop(struct code *code, uint64_t pc, const struct constants *registers,
                    struct spin_loop *spin);

/* replay.c */

/* `registers` are the values at the cycle's first instruction. */
enum spin_outlook replay_spin(struct code *code, const struct cycle *cycle,
                              const struct constants *registers);

/* arguments.c */

/* Where the function still has the value of an argument, while it is in a later call. */
struct argument_source {
    enum { ARGUMENT_LOST, ARGUMENT_CONSTANT, ARGUMENT_IN_REGISTER, ARGUMENT_IN_SLOT } place;
    struct operand operand;
};

/* For the argument of `call` in register `number`, during the call that returns to
 * `later_call`. */
struct argument_source find_argument_source(struct code *code, const struct instruction *call,
                                            int number, uint64_t later_call);
/* 0 if the argument is no constant, or the instruction no call. `index` counts from 0. */
uint64_t constant_argument(struct code *code, const struct instruction *call, int index);
/* Of the system call that a thread at `pc` is in; -1 if the code does not make it a constant. */
int system_call_at(struct code *code, uint64_t pc);
/* The call of that kind that comes last before `address`, with no branch in between; or null. */
const struct instruction *find_earlier_call(struct code *code, uint64_t address,
                                            enum call_kind kind);

/* calls.c */

struct callee {
    const struct routine *routine; /* never null */
    uint64_t address;              /* behind the PLT; 0 if it is not known */
    const char *import;            /* the name that it is imported by, or null */
};

/* Of a call or a jump, with the constants that hold before it. */
struct callee callee_with(struct code *code, const struct instruction *call,
                          const struct constants *constants);
/* The same, with the constants that the flow of its function gives. */
struct callee callee_of(struct code *code, const struct instruction *call);

/* flow.c */

enum { MAX_OPEN_CONSTRUCTS = 16 };

#define UNKNOWN_OBJECT UINT64_MAX

/* A construct that leaves no frame, since it is the program's own code between two calls. */
struct open_construct {
    enum call_kind kind;
    uint64_t object; /* 0 for none, or UNKNOWN_OBJECT */
    uint64_t site;   /* the return address of the call that opened it */
};

/* What holds on every path from the start of a function to one of its instructions. */
struct flow_state {
    struct constants constants;
    size_t depth;
    struct open_construct open[MAX_OPEN_CONSTRUCTS]; /* outermost first */
};

struct step {
    struct instruction instruction;
    bool starts_block, queued;
    /* On entry to a block that has been reached, or once it has been asked for. */
    struct flow_state *state;
};

typedef VECTOR(struct step) step_list;

/* The instructions of the function that starts there. */
step_list function_steps(struct code *code, uint64_t start);
/* The index of the instruction that holds the address; past the end if there is none. */
size_t step_holding(step_list steps, uint64_t address);
/* Null if the instruction cannot be reached. */
const struct flow_state *flow_at(struct code *code, uint64_t address);
/* The routine's naming argument: 0 if it has none, UNKNOWN_OBJECT if it is no constant. */
uint64_t flow_argument(const struct code *code, const struct flow_state *state,
                       const struct routine *routine);

/* reach.c */

/* The one jump by which a function of the program ends in a routine of that kind, or null.
 * CALL_OTHER stands for any routine that is known. */
const struct instruction *find_tail_call(struct code *code, uint64_t function, enum call_kind kind);
/* Whether `function` ends by jumping to `target`, so that the frame of one stands for the other. */
bool jumps_to(struct code *code, uint64_t function, uint64_t target);
/* False only if neither the function nor anything that it calls can release an OpenMP lock. */
bool may_release_lock(struct code *code, uint64_t function);

#endif
