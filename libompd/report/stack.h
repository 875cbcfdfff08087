/* A thread's stack, cut into the stretches that belong to each task. */
#ifndef REPORT_STACK_H
#define REPORT_STACK_H

#include "report/code.h"
#include "report/places.h"

struct frame {
    uint64_t pc, sp;
    bool interrupted;
    bool hidden; /* the runtime's, or one that the runtime has called or is started by */
    const struct place *place; /* of the call, unless it was interrupted */
};

/* SCOPE_BASE is what the thread ran before any construct. */
enum scope_kind { SCOPE_BASE, SCOPE_REGION, SCOPE_TASK, SCOPE_TEAMS, SCOPE_TARGET };

/* The call by which a scope has entered the runtime, or the C library's mutex. */
struct callout {
    const struct routine *routine;  /* null if it is running its own code */
    const struct instruction *call; /* null if it is not known */
    size_t caller;                  /* the first frame outside the call */
};

struct scope {
    enum scope_kind kind;
    struct thread *thread;
    size_t index;
    int runtime;
    size_t first, end;  /* its frames; `end` is the one that called it */
    uint64_t entry;     /* or 0 */
    bool entry_is_sure; /* read from the calling instruction */
    bool absent;        /* a region whose code has returned, or has not been called yet */
    bool bracketed;     /* the program called it itself, between two calls to the runtime */
    uint64_t site;      /* the return address of the first of those */
    struct callout callout;
    struct task *task;
};

typedef VECTOR(struct scope *) scope_list;

struct stack {
    struct frame *frames;
    size_t count;
    scope_list scopes; /* innermost first; the last is the base */
};

/* frames.c */
struct stack *read_stack(ompdr_t *report, const struct thread *thread);
bool frame_register(ompdr_t *report, const struct thread *thread, size_t frame, int number,
                    uint64_t *value);
const struct flow_state *frame_flow(ompdr_t *report, const struct frame *frame);

static inline bool in_runtime(const struct frame *frame)
{
    return frame->place->runtime != NOT_RUNTIME;
}

/* boundaries.c */
struct scope *new_scope(ompdr_t *report, struct thread *thread, enum scope_kind kind, size_t end);
/* Outermost first, the base included. Only their kinds, ends and entries are known. */
scope_list find_boundaries(ompdr_t *report, struct thread *thread);
bool was_started_by(const struct thread *thread, int runtime, bool *as_initial);

/* scopes.c */
void find_scopes(ompdr_t *report, struct thread *thread);
/* The constant that a callout passes to name its function or lock, or 0. */
uint64_t callout_argument(ompdr_t *report, const struct callout *callout);

/* The frame that users think of as where a scope is, or null. */
const struct frame *scope_frame(ompdr_t *report, const struct scope *scope);

#endif
