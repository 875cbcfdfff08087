/* What the program's code says: calls into the runtime, and what is open at a point. */
#ifndef REPORT_CODE_H
#define REPORT_CODE_H

#include "report/snapshot.h"

#include <capstone/capstone.h>

enum { REGISTER_COUNT = 32, NO_REGISTER = -1 };

/* Its value is base + offset, or with `memory` the word there. Registers have DWARF's numbers. */
struct operand {
    bool known, memory;
    int8_t base;
    uint64_t offset;
};

enum flow {
    FLOW_ON,
    FLOW_PADDING,
    FLOW_CALL,
    FLOW_JUMP,
    FLOW_BRANCH,
    FLOW_END,
    FLOW_SYSCALL,
    FLOW_ATOMIC
};

struct instruction {
    uint64_t address;
    struct operand operand; /* where it goes, or what `destination` gets */
    uint32_t written;       /* a bit for each register */
    uint8_t size, flow;
    int8_t destination;
};

struct processor {
    int machine;
    cs_arch architecture;
    cs_mode mode;
    size_t alignment;
    int stack_pointer, register_count;
    int arguments[4];
    uint32_t preserved; /* by calls */
    int (*register_number)(unsigned capstone_register);
    void (*simplify)(const cs_insn *decoded, struct instruction *instruction);
};

extern const struct processor processor_x86_64, processor_aarch64;

/* Registers that hold constants. */
struct constants {
    uint32_t known;
    uint64_t values[REGISTER_COUNT];
};

/* decoder.c */
const struct processor *processor_of(const ompdr_t *report); /* null if it is not supported */
void decoder_close(struct decoder *decoder);
bool decode(ompdr_t *report, uint64_t address, struct instruction *instruction);
bool decode_before(ompdr_t *report, uint64_t address, struct instruction *instruction);
bool evaluate(ompdr_t *report, const struct constants *constants, struct operand operand,
              uint64_t *value);
void execute(ompdr_t *report, const struct instruction *instruction, struct constants *constants);
/* In a system call, or in a loop that cannot acquire anything. */
bool is_in_system_call(ompdr_t *report, uint64_t pc);
bool is_in_passive_loop(ompdr_t *report, uint64_t pc);

static inline bool is_direct(struct operand operand)
{
    return operand.known && !operand.memory && operand.base == NO_REGISTER;
}

/* calls.c */

enum call_kind {
    CALL_OTHER,
    CALL_NO_RETURN,
    CALL_FORK,
    CALL_TEAMS,
    CALL_TARGET,
    CALL_TASK,
    CALL_BARRIER,
    CALL_TASKWAIT,
    CALL_TASKGROUP,
    CALL_DEPENDENCE,
    CALL_DOACROSS,
    CALL_ATOMIC,
    CALL_MUTEX,
    /* These open a bracket, which another call closes. */
    CALL_CRITICAL,
    CALL_ORDERED,
    CALL_LOCK,
    CALL_NEST_LOCK,
    CALL_SERIAL_REGION,
    CALL_SERIAL_TASK,
};

enum call_role {
    ROLE_PLAIN,
    ROLE_SOMETIMES /* it may wait that way, among other work */,
    ROLE_OPENS,
    ROLE_CLOSES
};

struct routine {
    const char *pattern;
    enum call_kind kind;
    enum call_role role;
    int argument; /* the one that names its function or lock, or -1 */
};

struct callee {
    const struct routine *routine; /* never null */
    uint64_t address;              /* behind the PLT, if it is bound */
};

const struct routine *routine_named(const char *name);
struct callee callee_of(ompdr_t *report, const struct instruction *call);
/* The call that returns to `address`, or null. */
const struct instruction *call_before(ompdr_t *report, uint64_t address);

/* flow.c */

enum { MAX_BRACKETS = 16 };

struct bracket {
    enum call_kind kind;
    uint64_t object; /* 0 for none, or UNKNOWN_OBJECT */
    uint64_t site;   /* the return address of the call that opened it */
};

#define UNKNOWN_OBJECT UINT64_MAX

/* What holds on every path from the start of a function to one of its instructions. */
struct flow_state {
    struct constants constants;
    size_t depth;
    struct bracket brackets[MAX_BRACKETS]; /* outermost first */
};

/* Null if the instruction cannot be reached. */
const struct flow_state *flow_at(ompdr_t *report, uint64_t address);
/* The one jump by which a function ends in a known routine, or null. */
const struct instruction *flow_tail_call(ompdr_t *report, uint64_t function);
/* Whether a function has a call, besides the one that returns there, that may run the program's
 * code. */
bool flow_calls_elsewhere(ompdr_t *report, uint64_t function, uint64_t return_address);
/* The routine's naming argument: 0 if it has none, UNKNOWN_OBJECT if it is no constant. */
uint64_t flow_argument(const ompdr_t *report, const struct flow_state *state,
                       const struct routine *routine);

#endif
