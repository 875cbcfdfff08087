/* Finding the first failure of a process, and what has caused it. */
#ifndef CAPTURE_CRASH_H
#define CAPTURE_CRASH_H

#include "arch/faults.h"
#include "report/capture/stack.h"

enum origin {
    ORIGIN_UNKNOWN,
    FROM_HARDWARE, /* an instruction of the thread has faulted */
    FROM_ITSELF,   /* the thread has raised it, or the runtime has called exit */
    FROM_SIBLING,  /* the process has sent it, but not from this place */
    FROM_ELSEWHERE /* another process, or a timer */
};

/* One signal, and the state that it has found a thread in. */
struct fault {
    struct thread *thread;
    size_t frame; /* the one that it has interrupted */
    int signal;   /* 0 if it is not known */
    enum origin origin;
    enum handling handling;
    bool has_address;
    uint64_t address;
    struct constants registers;
};

static inline const struct frame *fault_frame(const struct fault *fault)
{
    return &fault->thread->frames.items[fault->frame];
}

static inline bool is_readable(struct capture *capture, uint64_t address)
{
    char byte;
    return memory_read(capture, address, sizeof byte, &byte);
}

/* signal.c */

/* Fills in the snapshot's signal. Returns whether the program has failed by a signal of its own. */
bool find_first_fault(struct capture *capture, struct fault *fault);
/* Among the frames of system code from `first` outwards, the outermost with one of these symbols,
 * or null. */
const struct frame *find_system_frame(const struct thread *thread, size_t first,
                                      const char *const *symbols);
/* The index of the first frame from `first` on that is not system code, or the count of frames. */
size_t skip_system_frames(const struct thread *thread, size_t first);

/* signal_frames.c */

/* The registers that the thread has now. */
struct constants current_registers(struct capture *capture, const struct thread *thread);
/* 0 if the host does not know it. */
uint64_t thread_pointer(struct capture *capture, const struct thread *thread);
/* For a signal whose handler is still on the stack, and has interrupted `fault->frame`. */
bool read_handled_signal(struct capture *capture, struct fault *fault);
/* For a signal whose handler has returned to the innermost frame. */
bool read_returned_signal(struct capture *capture, struct fault *fault);
/* Sets the origin and the address from a siginfo's si_code, and its si_addr or si_pid. */
void interpret_siginfo(struct capture *capture, struct fault *fault, int code, uint64_t detail);
bool is_at_trap(struct capture *capture, const struct fault *fault);
bool is_at_integer_division(struct capture *capture, const struct fault *fault);

/* overflow.c */

/* Returns whether a stack has overflowed, and then fills in the crash. */
bool read_overflow(struct capture *capture, const struct fault *fault);
/* The size of the stacks that the runtime gives its workers, or 0. */
size_t worker_stack_size(struct capture *capture);

/* exceptions.c: returns whether the C++ library has ended the program, and then fills in the crash.
 */
bool read_exception(struct capture *capture, const struct fault *fault);

/* last_words.c: each returns printable text on one line, or null. */

/* A string of the target that ends within a few lines, and has no control character but breaks. */
const char *read_text(struct capture *capture, uint64_t address);
const char *libc_last_words(struct capture *capture, const struct fault *fault);
const char *runtime_last_words(struct capture *capture, const struct fault *fault);

/* crash.c: the address of a name that the C library or the loader exports, or 0. */
uint64_t system_symbol(struct capture *capture, const struct thread *thread, const char *name);

#endif
