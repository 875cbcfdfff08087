/* What is known of one stop of a process. Each part is filled in when it is first needed. */
#ifndef REPORT_SNAPSHOT_H
#define REPORT_SNAPSHOT_H

#include "base/arena.h"
#include "ompd-report.h"
#include "report/library.h"

enum certainty { UNKNOWN, INFERRED, EXACT };

struct entry_point {
    uint64_t address;
    enum certainty certainty;
};

/* STATE_RUNTIME is inside the runtime, but not waiting. */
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
};

enum status {
    STATUS_RUNNING,
    STATUS_SUSPENDED,
    STATUS_QUEUED,
    STATUS_BLOCKED,
    STATUS_DETACHED,
    STATUS_COMPLETED,
    STATUS_COUNT
};

typedef VECTOR(struct thread *) thread_list;
typedef VECTOR(struct task *) task_list;
typedef VECTOR(struct region *) region_list;
typedef VECTOR(struct seat *) seat_list;

struct task {
    ompd_task_handle_t *handle;
    int id;
    ompdx_task_kind_t kind;
    enum status status;
    bool undeferred;
    bool guessed;  /* its place among nested one-thread regions; see ompdx_task_info_t */
    bool orphaned; /* its generating task has ended */
    enum certainty scheduling_certainty;
    int walk;       /* the walk that found its generating task */
    int thread_num; /* implicit tasks only */
    struct region *region;
    struct task *generating; /* of an explicit task; see task_generating */
    struct task *scheduling;
    struct entry_point entry; /* of an explicit task; see task_entry */
    struct thread *thread;    /* on whose stack it is */
    const struct scope *scope;
    task_list depends_on;
};

enum arrival { NOT_ARRIVED, AT_BARRIER, AT_FINAL_BARRIER };

/* One thread's part in one region. */
struct seat {
    struct region *region;
    struct thread *thread;
    int lwp;   /* 0 if it is not known */
    bool lost; /* its thread no longer exists */
    struct task *implicit;
    task_list tasks;      /* the explicit ones on its stack, innermost first */
    struct region *inner; /* that it has forked */
    enum arrival arrival;
};

struct region {
    ompd_parallel_handle_t *handle;
    int id, runtime, level, active_level, size;
    struct region *parent;
    struct task *generating;
    struct seat *seats;
    struct entry_point entry;
    bool members_read, entry_read;
    int walk, arrivals;
    size_t task_counts[STATUS_COUNT];
};

/* A thread as one runtime sees it. */
struct view {
    ompd_thread_handle_t *handle;
    int runtime;
    bool idle;
    struct task *task;
    seat_list seats; /* innermost first */
};

enum wait_kind {
    WAIT_NONE,
    WAIT_BARRIER,
    WAIT_CHILDREN,
    WAIT_TASKGROUP,
    WAIT_DEPENDENCE,
    WAIT_LOCK,
    WAIT_NEST_LOCK,
    WAIT_CRITICAL,
    WAIT_ATOMIC,
    WAIT_ORDERED,
    WAIT_MUTEX
};

struct wait {
    enum wait_kind kind;
    bool blocked;      /* proven unable to go on until another thread acts */
    uint64_t object;   /* the program's variable, or 0 */
    uint64_t identity; /* the same for all who wait for one lock, or 0 */
    struct thread *owner;
    enum certainty owner_certainty;
    bool abandoned;      /* the owner has exited */
    uint64_t owner_site; /* the return address of the call that took it, or 0 */
    task_list tasks;     /* that it needs */
};

/* A lock, critical or ordered section that a thread is inside. */
struct hold {
    enum wait_kind kind;
    uint64_t object, site;
    enum certainty certainty;
};

struct thread {
    int lwp, number;
    size_t index;
    bool walked, analysed, holds_read;
    bool unreadable, may_hold_unseen, deadlocked;
    VECTOR(struct view *) views;
    struct view *view; /* the one it is active in; null if it is no OpenMP thread */
    enum state state;
    enum certainty state_certainty;
    struct stack *stack;
    struct wait wait;
    VECTOR(struct hold *) holds;
};

struct finding {
    const char *kind;
    enum certainty certainty;
    thread_list threads;
    const char *message;
};

struct icv {
    const char *name;
    ompd_icv_id_t id;
    ompd_scope_t scope;
};

struct snapshot {
    struct arena arena;
    ompdr_stop_t stop;
    struct table pages, places, calls, callees, functions, labels, frame_lines, threads_by_lwp;

    bool runtimes_read, captured, diagnosed, stack_overflow, has_several_roots, holds_are_recorded;
    VECTOR(ompdx_runtime_info_t *) runtimes;
    uint64_t agent_low, agent_high;
    thread_list threads;
    region_list regions;
    task_list tasks;
    void *region_tree, *task_tree;
    size_t seat_count;
    int walk_count;
    int rank; /* or -1 */
    VECTOR(const char *) problems;
    VECTOR(struct finding *) findings;
};

struct ompdr_t {
    ompdr_host_t host;
    struct library library;
    struct decoder *decoder;

    /* These last from stop to stop. */
    ompd_address_space_handle_t *space;
    ompd_rc_t space_rc;
    struct arena icv_arena;
    VECTOR(struct icv *) icvs;
    ompd_icv_id_t levels_icv, active_levels_icv, team_size_icv, thread_num_icv;

    struct snapshot now;
};

#define ARENA(report) (&(report)->now.arena)

static inline struct task *task_generating(const struct task *task)
{
    return task->kind == ompdx_task_explicit ? task->generating : task->region->generating;
}

static inline struct entry_point task_entry(const struct task *task)
{
    return task->kind == ompdx_task_explicit ? task->entry : task->region->entry;
}

/* Null if the thread is in no region. */
static inline struct seat *thread_seat(const struct thread *thread)
{
    return thread->view && thread->view->seats.count ? thread->view->seats.items[0] : NULL;
}

static inline int seat_number(const struct seat *seat)
{
    return (int)(seat - seat->region->seats);
}

static inline struct thread *thread_by_lwp(const ompdr_t *report, int lwp)
{
    return table_get(&report->now.threads_by_lwp, (uint64_t)lwp);
}

static inline bool is_lock_wait(enum wait_kind kind)
{
    return kind >= WAIT_LOCK;
}

/* session.c */
void read_runtimes(ompdr_t *report);
void add_problem(ompdr_t *report, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* memory.c */
extern const ompd_callbacks_t report_callbacks;
bool memory_read(ompdr_t *report, uint64_t address, size_t size, void *buffer);
bool memory_word(ompdr_t *report, uint64_t address, uint64_t *word);

/* objects.c: each takes over the handle. Null if it cannot be read. */
struct region *keep_region(ompdr_t *report, ompd_parallel_handle_t *handle, int runtime);
struct task *keep_task(ompdr_t *report, ompd_task_handle_t *handle, int runtime);
struct task *find_task(ompdr_t *report, ompd_task_handle_t *handle);
void follow_generators(ompdr_t *report, struct task *task);
void read_region_entry(ompdr_t *report, struct region *region);
void release_objects(ompdr_t *report);

/* walk.c */
void walk_thread(ompdr_t *report, struct thread *thread);
/* Null if it is not known. */
struct thread *walk_primary(ompdr_t *report, struct region *region);
void walk_pending(ompdr_t *report);
/* Which of a region's tasks its thread is running, or was when it forked an inner region. */
static inline struct task *seat_top(const struct seat *seat)
{
    return seat->tasks.count ? seat->tasks.items[0] : seat->implicit;
}

/* match.c */
void analyse_thread(ompdr_t *report, struct thread *thread);

/* waits.c */
void read_waits(ompdr_t *report);
const char *state_name(enum state state);

/* holds.c */

void find_owners(ompdr_t *report);
/* The same for a thread that waits for a lock and one that holds it; 0 if it has no known name. */
uint64_t lock_key(const struct thread *thread, enum wait_kind kind, uint64_t object);

/* rank.c */
int read_rank(ompdr_t *report);

/* crash.c */
void examine_crash(ompdr_t *report);
void diagnose_crash(ompdr_t *report);

/* logical.c: the thread, and those that have forked its regions. */
void analyse_ancestors(ompdr_t *report, struct thread *thread);

/* deadlock.c */
bool is_held_at_barrier(const struct seat *seat);
void diagnose_deadlocks(ompdr_t *report);

/* findings.c */
void diagnose(ompdr_t *report);
struct finding *add_finding(ompdr_t *report, const char *kind, enum certainty certainty,
                            thread_list threads);

#endif
