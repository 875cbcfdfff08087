/* The agent stands between a program and its runtime. It records what the runtime forgets, and
 * calls the functions on which debuggers set breakpoints. */
#ifndef AGENT_AGENT_H
#define AGENT_AGENT_H

#include "abi/agent_records.h"
#include "omp-tools.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#define EXPORTED __attribute__((visibility("default")))
#define FRAME ((uintptr_t)__builtin_frame_address(0))
#define CALLER __builtin_return_address(0)

/* Every argument of every entry point is an integer or a pointer, so a wrapper passes on more words
 * than any has, and needs no prototypes. */
typedef uintptr_t word;
#define WORDS \
    word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, word l
#define LATER_WORDS c, d, e, f, g, h, i, j, k, l
typedef word (*long_entry)(WORDS);
typedef word (*short_entry)(word, word, word, word, word, word);

enum entry {
#define OWN(name) ENTRY_##name,
#define FORK(name) ENTRY_##name,
#define TASK(name, state) ENTRY_##name,
#define WAIT(name, state) ENTRY_##name,
#include "agent/entries.def"
    ENTRY_COUNT
};

struct runtime {
    struct runtime *next;
    uintptr_t start, end;
    int (*get_level)(void);
    int (*get_num_threads)(void);
    int (*pause)(int kind);
    void *invoke_microtask; /* libomp only */
    uintptr_t task_offset;  /* libgomp only: of the current task, from the thread pointer */
};

struct binding {
    void *_Atomic function;
    struct runtime *runtime;
};

struct thread {
    struct agent_thread shared;
    bool has_begun;
};

extern _Thread_local struct thread this_thread __attribute__((tls_model("initial-exec")));
extern EXPORTED struct agent_registry ompdx_agent_registry;

/* bindings.c */
extern struct binding global_bindings[ENTRY_COUNT];
const struct binding *bind_slowly(enum entry entry, const void *caller);
struct runtime *known_runtimes(void);
/* The memory is zeroed. Ends the program if there is none. */
void *agent_alloc(size_t size);

/* The function that the code at `caller` would have called without the agent. */
static inline const struct binding *bind(enum entry entry, const void *caller)
{
    return atomic_load_explicit(&global_bindings[entry].function, memory_order_acquire)
               ? &global_bindings[entry]
               : bind_slowly(entry, caller);
}

static inline bool runtime_holds(const struct runtime *runtime, const void *address)
{
    return (uintptr_t)address >= runtime->start && (uintptr_t)address < runtime->end;
}

/* threads.c */
void begin_thread(void);

/* A debugger can stop a thread between any two stores. */
static inline void publish(void)
{
    atomic_signal_fence(memory_order_seq_cst);
}

static inline struct agent_scope *current_scope(void)
{
    return this_thread.shared.top ? (struct agent_scope *)this_thread.shared.top
                                  : &this_thread.shared.base;
}

static inline void push_scope(struct agent_scope *scope)
{
    scope->outer = this_thread.shared.top;
    publish();
    this_thread.shared.top = (uintptr_t)scope;
    publish();
    if (!this_thread.has_begun)
        begin_thread();
}

static inline void pop_scope(struct agent_scope *scope)
{
    this_thread.shared.top = scope->outer;
    scope->kind = AGENT_ENDED;
    publish();
}

/* Null if the thread is inside the runtime already: libomp calls its own entry points. */
static inline struct agent_scope *enter_runtime(uintptr_t frame, ompt_state_t state, word wait_id)
{
    struct agent_scope *scope = current_scope();
    if (scope->enter_frame)
        return NULL;
    scope->enter_frame = frame;
    scope->wait_id = wait_id;
    publish();
    scope->state = (int32_t)state;
    return scope;
}

static inline void leave_runtime(struct agent_scope *scope)
{
    if (scope) {
        scope->state = 0;
        scope->enter_frame = 0;
    }
}

/* Clang runs an if(0) construct between two calls, so its scope cannot be on the stack. */
struct agent_scope *push_bracket(struct agent_scope value);
/* Null unless the innermost scope is such a one, and is not inside the runtime. */
struct agent_scope *current_bracket(enum agent_scope_kind kind);

/* tasks.c */
void describe_stubs(struct agent_registry *registry);

#endif
