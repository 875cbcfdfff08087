/* The agent stands between a program and its runtime. It records what the runtime forgets, and
 * calls the functions on which debuggers set breakpoints.
 *
 * The program must not be able to tell. So a wrapper takes no lock, uses no heap, leaves errno and
 * dlerror() as they were, and keeps no pointer into a stack that longjmp() could abandon. */
#ifndef AGENT_AGENT_H
#define AGENT_AGENT_H

#include "abi/agent_records.h"
#include "agent/bindings.h"
#include "omp-tools.h"

#define EXPORTED __attribute__((visibility("default")))
#define FRAME ((uintptr_t)__builtin_frame_address(0))
#define CALLER ((uintptr_t)__builtin_return_address(0))

/* Every argument of every entry point is an integer or a pointer. So the wrapper of one that has
 * a fixed number passes on more words than any has, and needs no prototype. */
typedef uintptr_t word;
#define WORDS \
    word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, word l
#define LATER_WORDS c, d, e, f, g, h, i, j, k, l
typedef word (*long_entry)(WORDS);
typedef word (*short_entry)(word, word, word, word, word, word);

/* forward.c. Calls a function with any number of arguments. The array must have room for at least
 * REGISTER_WORDS of them. */
enum { REGISTER_WORDS = 8 };
word call_with_words(void *function, const word *words, size_t count);

/* What the thread that forks a region, or a league of teams, tells the members. */
struct agent_fork {
    word reductions; /* GOMP_parallel_reductions finds these through its data. */
    word function, data;
    int argument_count;
    const struct agent_runtime *runtime;
    struct agent_scope *forker;
    const struct agent_local *primary;
    int level;
    atomic_bool has_begun;
};

/* Most scopes last for one call of a function of the agent. For the others, the program runs the
 * construct's code itself, between one call that opens the scope and one that closes it. */
enum scope_opener {
    OPENED_BY_AGENT,
    OPENED_BY_SERIALIZED_PARALLEL,
    OPENED_BY_PARALLEL_START,
    OPENED_BY_TASK_BEGIN
};

/* A scope's record, and what only the agent needs to know of it. */
struct scope_slot {
    struct agent_scope scope;
    struct scope_slot *next_free;
    enum scope_opener opener;
    bool continues_later;   /* It is one part of an untied task, and has queued the next part. */
    struct agent_fork fork; /* The region that it is forking. */
};

/* What the agent keeps for each thread. */
struct agent_local {
    struct agent_thread shared;
    struct agent_fork base_fork;
    struct scope_slot *free_slots;
    uintptr_t last_caller; /* It lies in the last module that had a runtime of its own. */
    bool has_begun;
};

extern _Thread_local struct agent_local this_thread __attribute__((tls_model("initial-exec")));
extern EXPORTED struct agent_registry ompdx_agent_registry;

/* threads.c */
void begin_thread(void);
void nap(void);

/* slots.c. Returns null if there is no memory, and then a construct runs without a record. */
struct scope_slot *refill_slots(void);
void give_up_slots(void);

/* weak_references.c. It takes the loader's lock, so only the agent's constructor may call it. */
void clear_weak_references(void);

/* tasks.c */
void describe_stubs(struct agent_registry *registry);

/* A debugger can stop a thread between any two stores. */
static inline void publish(void)
{
    atomic_signal_fence(memory_order_seq_cst);
}

/* Null if the thread is in its base scope. */
static inline struct scope_slot *current_slot(void)
{
    return (struct scope_slot *)this_thread.shared.top;
}

static inline struct agent_scope *current_scope(void)
{
    return current_slot() ? &current_slot()->scope : &this_thread.shared.base;
}

static inline bool has_free_slot(void)
{
    if (!this_thread.free_slots)
        this_thread.free_slots = refill_slots();
    return this_thread.free_slots;
}

/* Null if there is no memory. */
static inline struct scope_slot *push_scope(enum scope_opener opener, struct agent_scope scope)
{
    if (!has_free_slot())
        return NULL;
    struct scope_slot *slot = this_thread.free_slots;
    this_thread.free_slots = slot->next_free;
    publish();
    slot->scope = scope;
    slot->scope.outer = this_thread.shared.top;
    slot->opener = opener;
    slot->continues_later = false;
    publish();
    this_thread.shared.top = (uintptr_t)slot;
    publish();
    if (!this_thread.has_begun)
        begin_thread();
    return slot;
}

static inline void pop_scope(struct scope_slot *slot)
{
    this_thread.shared.top = slot->scope.outer;
    slot->scope.kind = AGENT_ENDED;
    slot->next_free = this_thread.free_slots;
    publish();
    this_thread.free_slots = slot;
}

/* The innermost scope, if that call has opened it and it is running the program's code. */
static inline struct scope_slot *slot_opened_by(enum scope_opener opener)
{
    struct scope_slot *slot = current_slot();
    return slot && slot->opener == opener && !slot->scope.enter_frame ? slot : NULL;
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

/* Whether a call is one to record: the program has made it, to a runtime that is known. */
static inline bool is_programs_call(struct agent_binding binding, uintptr_t caller)
{
    return binding.runtime && !runtime_holds(binding.runtime, caller) &&
           !current_scope()->enter_frame;
}

#endif
