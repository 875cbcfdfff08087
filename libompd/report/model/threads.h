/* Threads: their stacks, their states, and what they wait for. */
#ifndef MODEL_THREADS_H
#define MODEL_THREADS_H

#include "report/model/loops.h"

typedef VECTOR(struct thread *) thread_list;
typedef VECTOR(struct task *) task_list;

enum answer { CANNOT_TELL, NO, YES };

/* STATE_RUNTIME is inside the runtime, but not known to wait. */
enum state {
    STATE_UNKNOWN,
    STATE_WORKING,
    STATE_RUNTIME,
    STATE_IDLE,
    STATE_BARRIER,
    STATE_TASKWAIT,
    STATE_TASKGROUP,
    STATE_CRITICAL,
    STATE_LOCK,
    STATE_ATOMIC,
    STATE_ORDERED,
    STATE_COUNT
};

enum wait_kind {
    WAIT_NONE,
    /* In the OpenMP runtime. */
    WAIT_BARRIER,
    WAIT_CHILDREN,
    WAIT_TASKGROUP,
    WAIT_DEPENDENCE,
    WAIT_LOCK,
    WAIT_NEST_LOCK,
    WAIT_CRITICAL,
    WAIT_ATOMIC,
    WAIT_ORDERED,
    /* For another thread, in the C library. */
    WAIT_MUTEX,
    WAIT_RWLOCK,
    WAIT_STREAM_LOCK,
    WAIT_LIBC_LOCK,
    WAIT_GIL,
    WAIT_JOIN,
    WAIT_ONCE,
    WAIT_CONDITION,
    WAIT_SEMAPHORE,
    WAIT_PTHREAD_BARRIER,
    WAIT_FUTEX,
    /* For the world outside the process. */
    WAIT_SLEEP,
    WAIT_IO,
    WAIT_POLL,
    WAIT_CHILD,
    WAIT_SIGNAL,
    WAIT_MPI,
    /* In a loop that only polls memory, or does nothing at all. */
    WAIT_SPIN,
    /* libomp lets a thread be only a few `nowait` loops ahead of the slowest of its team. */
    WAIT_LOOP_BUFFER,
    WAIT_KIND_COUNT
};

/* Locks that programs never name, but that people know. */
enum known_lock { NO_KNOWN_LOCK, LOADER_LOCK, FORTRAN_UNIT_LOCK, ALLOCATOR_LOCK, KNOWN_LOCK_COUNT };

struct mpi_call {
    size_t inner_frames; /* how many of the thread's frames are inside the call */
    int peer,
        tag; /* -1 if it is a wildcard or is not known; the peer is a rank of the communicator */
};

struct wait {
    enum wait_kind kind;
    bool blocked;             /* it cannot go on until another thread acts */
    enum certainty certainty; /* of `blocked`, be it true or false */
    bool is_timed;            /* it gives up by itself */
    bool is_shared;           /* another process can end it */

    uint64_t object;  /* the program's variable, or 0 */
    const char *name; /* of that variable, of a critical, or of a system call; or null */
    /* The same for all who wait for one lock or hold it, or for one passing of a barrier; or 0. */
    uint64_t identity;
    enum known_lock known_lock;
    const char *file; /* that it reads or writes, or null */
    bool never_ends;  /* a spin loop that has no way out, or that polls nothing */

    struct mpi_call mpi; /* for WAIT_MPI, whose name is that of the routine, or null */

    struct thread *owner; /* who holds the lock, or is being joined */
    enum certainty owner_certainty;
    struct source_line taken_at;

    task_list tasks; /* that it needs */

    /* A barrier is the one that ends the region, or has a line of its own, or is unknown. */
    bool ends_region;
    struct source_line barrier;
};

/* A lock, critical or ordered section that a thread is inside. */
struct hold {
    enum wait_kind kind;
    uint64_t object, identity;
    const char *name;
    struct source_line taken_at;
    enum certainty certainty;
};

struct frame {
    uint64_t pc, sp;
    bool interrupted; /* `pc` is the next instruction, rather than a return address */
    bool hidden;      /* the runtime's, or one that the runtime has called or is started by */
    bool inferred;    /* it was found by searching the stack */
    bool follows_gap; /* frames may be missing between the one before and this one */
    const struct place *place; /* of the call, unless it was interrupted */
    value_list *variables;     /* for each of the place's locations; null if they were not read */
};

/* SCOPE_BASE is what the thread ran before any construct. */
enum scope_kind { SCOPE_BASE, SCOPE_REGION, SCOPE_TASK, SCOPE_TEAMS, SCOPE_TARGET };

/* A thread is in a region before the region's code has been called, and after it has returned. */
enum region_edge { NO_EDGE, AT_START, AT_END, AT_START_OR_END };

/* Where a target region runs. */
struct device {
    bool is_host; /* it has not been offloaded */
    int number;   /* -1 if it is the host, or not known */
};

/* The stretch of a stack that belongs to one construct. */
struct scope {
    enum scope_kind kind;
    struct thread *thread;
    size_t index;      /* among the thread's scopes */
    size_t first, end; /* its frames; `end` is the one that called it */
    enum region_edge edge;
    struct task *task; /* null if memory and the stack could not be matched */
    const struct construct *construct;
    struct device device;  /* of SCOPE_TARGET */
    struct thread *forker; /* of a region that only stacks show; null if it is not known */
};

typedef VECTOR(struct scope *) scope_list;

/* Where a thread is in the program's own code. */
struct whereabouts {
    bool is_known;
    const char *function; /* or null */
    struct source_line source;
    const char *calls; /* the library function that it is inside, or null */
    bool at_call;
};

/* An internal control variable. These are read for one thread, on request, and are not saved. */
struct icv_setting {
    const char *name, *scope, *value; /* the value is null if it is not known */
};

/* What several looks say of a thread. */
enum progress { PROGRESS_UNKNOWN, MOVING, BLOCKED, SPINNING, STOPPED, PROGRESS_COUNT };

struct thread {
    int lwp;
    int number;   /* what users call it */
    size_t index; /* among the snapshot's threads */

    enum answer is_openmp;
    int runtime;           /* the one that it is active in, or -1 */
    struct member *member; /* of its innermost region, or null */
    struct task *task;     /* the one that it runs, or null */

    enum state state;
    enum certainty state_certainty;
    bool is_asleep;  /* in a system call */
    bool is_helper;  /* one of libomp's hidden helpers, which run target tasks */
    bool is_service; /* a library keeps it for its own ends, and it runs none of the program */
    enum progress progress;
    /* A hash of its registers and its innermost frame, while it waits without proof. It is only for
     * comparing looks, and is not saved. */
    uint64_t fingerprint;
    struct wait wait;
    VECTOR(struct hold *) holds;
    bool cannot_release_locks; /* no code that is left for it to run releases an OpenMP lock */

    VECTOR(struct frame) frames; /* innermost first */
    bool stack_is_cut;           /* the frames do not reach the start of the thread */
    scope_list scopes;           /* innermost first; the last is the base */
    struct whereabouts where;
    struct loop loop;
    value_list iteration; /* the indices of that loop, outermost first; empty if not known */

    VECTOR(struct icv_setting *) icvs;
};

static inline bool is_openmp_wait(enum wait_kind kind)
{
    return kind >= WAIT_BARRIER && kind <= WAIT_ORDERED;
}

static inline bool is_task_wait(enum wait_kind kind)
{
    return kind >= WAIT_CHILDREN && kind <= WAIT_DEPENDENCE;
}

/* Whether one thread holds what is waited for. */
static inline bool is_lock_wait(enum wait_kind kind)
{
    return kind >= WAIT_LOCK && kind <= WAIT_GIL;
}

static inline bool is_openmp_lock_wait(enum wait_kind kind)
{
    return is_lock_wait(kind) && is_openmp_wait(kind);
}

/* Null for the base. */
static inline struct scope *outer_scope(const struct scope *scope)
{
    const scope_list *scopes = &scope->thread->scopes;
    return scope->index + 1 < scopes->count ? scopes->items[scope->index + 1] : NULL;
}

typedef VECTOR(thread_list *) group_list;

/* Threads that have the same key, in the order of the first of each. */
group_list group_threads(struct arena *arena, thread_list threads,
                         uint64_t (*key_of)(const struct thread *thread, void *data), void *data);

/* Whether several looks have found it in one and the same wait. */
static inline bool has_lasted(const struct thread *thread)
{
    return thread->progress == BLOCKED || thread->progress == SPINNING;
}

/* Whether a thread sleeps or waits somewhere that could not be understood. */
bool is_unexplained(const struct thread *thread);
bool is_held_at_barrier(const struct member *member);
/* Whether it waits for other threads by means of its own, which the runtime knows nothing of. */
bool waits_for_peers(const struct member *member);
/* Null if the thread is in no region. */
const struct member *outermost_member(const struct thread *thread);
/* Whether the runtime has created the thread. */
bool is_worker(const struct thread *thread);
/* Idle workers and service threads go on only if another thread gives them work. */
bool is_part_of_the_program(const struct thread *thread);
bool moves_the_program(const struct thread *thread);
/* A worker of a runtime that cannot be read, which is idle or at the end of a region. */
bool is_resting_worker(const struct thread *thread);
/* The innermost region of a thread that no runtime's memory places, or null. */
const struct scope *region_on_stack(const struct thread *thread);
bool is_in_target_region(const struct thread *thread);
/* The target region that a task has called, or null. */
const struct scope *target_launched_by(const struct task *task);
/* The same, but only for a target task. */
const struct scope *target_of_task(const struct task *task);

#endif
