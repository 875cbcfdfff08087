/* What the agent writes in the program, and the library reads. Any change needs a new version. */
#ifndef ABI_AGENT_RECORDS_H
#define ABI_AGENT_RECORDS_H

#include <stdint.h>

enum { AGENT_VERSION = 1, AGENT_STUBS = 4096, AGENT_STUB_SIZE = 16, AGENT_HELD_LOCKS = 32 };

/* Exported as ompdx_agent_registry. */
struct agent_registry {
    uint32_t version; /* first in every version */
    uint32_t ready;
    uint32_t lock_changed_hands; /* one was released by a thread that had not taken it */
    uint32_t padding;
    uint64_t thread_offset; /* from a pthread_t to its agent_thread */
    uint64_t stubs;         /* tasks are given these in place of their functions */
    uint64_t functions;     /* the function of each stub */
};

enum agent_scope_kind { AGENT_ENDED, AGENT_REGION, AGENT_TASK };

/* One task that a thread has begun. */
struct agent_scope {
    uint64_t outer;   /* null for the outermost, whose outer one is the thread's base */
    uint64_t runtime; /* an address inside it */
    uint64_t function;
    uint64_t task; /* the runtime's pointer to an explicit task, or 0 */
    uint64_t exit_frame, enter_frame;
    uint64_t wait_id;
    int32_t kind, level;
    int32_t state; /* 0 while it runs its own code */

    /* The region that it is forking, from the call to the return. */
    int32_t forked_level, forked_size, padding;
    uint64_t forked_function, forked_runtime;
};

struct agent_lock {
    uint64_t object, site;
    int64_t state;
};

enum agent_event { AGENT_NO_EVENT, AGENT_PARALLEL_BEGIN, AGENT_PARALLEL_END };

struct agent_thread {
    uint64_t top; /* the innermost scope, or null for the base */
    int32_t event;
    int32_t ended_size; /* during AGENT_PARALLEL_END */
    struct agent_scope base;
    uint32_t held_count, unlisted_count;
    struct agent_lock held[AGENT_HELD_LOCKS];
};

#endif
