/* How a program has failed. */
#ifndef MODEL_CRASH_H
#define MODEL_CRASH_H

#include "report/model/threads.h"

/* The signal that has ended or stopped the process. */
struct signal_event {
    int number; /* or 0 */
    struct thread *thread;
    bool is_from_outside; /* at first, though a handler may have raised it again */
};

enum crash_kind {
    CRASH_OTHER,
    CRASH_STACK_OVERFLOW,
    CRASH_EXCEPTION,
    CRASH_RUNTIME_GAVE_UP,
    CRASH_NO_MORE_THREADS, /* the runtime gave up for that reason */
    CRASH_RUNTIME_FAULT,
    CRASH_UNLOADED_CODE,
    CRASH_UNLOADED_POOL, /* the code that has gone had also started the thread */
    CRASH_BAD_ACCESS,
    CRASH_BAD_JUMP,
    CRASH_INTEGER_DIVISION,
    CRASH_FLOATING_POINT,
    CRASH_TRAP,
    CRASH_ILLEGAL_INSTRUCTION,
    CRASH_ASSERTION,
    CRASH_ALLOCATOR,
    CRASH_TERMINATE, /* std::terminate, with no exception */
    CRASH_ABORT,
    CRASH_KIND_COUNT
};

/* The coarser classes that scripts get. */
enum cause {
    NO_CAUSE,
    CAUSE_STACK_OVERFLOW,
    CAUSE_EXCEPTION,
    CAUSE_RUNTIME_ERROR,
    CAUSE_UNLOADED_CODE,
    CAUSE_MEMORY,
    CAUSE_ARITHMETIC,
    CAUSE_TRAP,
    CAUSE_ABORT,
    CAUSE_COUNT
};

/* What has become of the signal in the handler of the program. A handler is cut short when another
 * thread ends the process. */
enum handling { NOT_HANDLED, HANDLER_ENDED_IT, HANDLER_CUT_SHORT, HANDLER_IS_RUNNING };

enum stack_owner { UNKNOWN_STACK, MAIN_STACK, WORKER_STACK, CREATED_STACK };

/* Sizes are in bytes, and 0 if they are not known. */
struct overflow {
    struct thread *thread; /* it may have overwritten the stack of the one that has crashed */
    enum stack_owner owner;
    uint64_t stack_pointer;
    size_t wanted;
    bool exceeds_main_stack; /* what a worker has wanted would not fit there either */
    size_t depth; /* the number of frames, if there are so many that it must be a recursion */
};

struct exception {
    const char *type; /* or null */
    struct whereabouts thrower;
    enum certainty thrower_certainty;
};

/* The first failure, which may have led to other signals since. */
struct crash {
    struct thread *thread; /* null if there has been none */
    enum crash_kind kind;
    enum certainty certainty;
    int signal; /* 0 if the runtime has called exit */
    enum handling handling;
    bool has_address;
    uint64_t address;

    struct whereabouts where; /* which is not that of the thread, if a handler runs */
    /* The innermost code that is not the system's, with its file unless that is the executable. */
    enum answer is_in_program;
    const char *library;
    const char *system_library; /* that this code has called, and that has failed; or null */

    const char *message; /* of the runtime, the C library or the exception; or null */
    size_t stack_size;   /* of the stack that has overflowed, or of those that cannot be made */
    int team_size;       /* that cannot be made, or 0 */
    struct overflow overflow;
    struct exception exception;
};

#endif
