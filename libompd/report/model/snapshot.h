/* What is known of one process at one moment. It is a plain value: it holds no handle and no
 * callback, so one that was read from a saved report is as good as one that was just captured. */
#ifndef MODEL_SNAPSHOT_H
#define MODEL_SNAPSHOT_H

#include "report/model/findings.h"
#include "report/model/observation.h"

typedef VECTOR(const char *) text_list;
typedef VECTOR(struct region *) region_list;
typedef VECTOR(struct member *) member_list;

enum task_kind { TASK_INITIAL, TASK_IMPLICIT, TASK_EXPLICIT };

enum status {
    STATUS_RUNNING,
    STATUS_SUSPENDED,
    STATUS_QUEUED,
    STATUS_BLOCKED,
    STATUS_DETACHED,
    STATUS_COMPLETED,
    STATUS_COUNT
};

struct task {
    int id; /* its index among the snapshot's tasks */
    enum task_kind kind;
    enum status status;
    struct region *region;
    bool region_is_guessed; /* it may be in another of several nested one-thread regions */
    int thread_num;         /* of a task that is not explicit */

    /* These are for explicit tasks. See also task_generating and task_construct. */
    struct task *generating;
    const struct construct *construct;
    bool undeferred;
    bool orphaned;           /* its generating task has ended */
    struct task *scheduling; /* the one that its thread goes back to */
    enum certainty scheduling_certainty;
    task_list depends_on;

    struct thread *thread; /* on whose stack it is */
    int depth;             /* its index among the tasks of its member */
    const struct scope *scope;
};

/* A state in the standard's words. Like ICVs, these are read on request, and are not saved. */
struct recorded_state {
    const char *name; /* null if memory does not hold it */
    uint64_t wait_id;
};

/* One thread's part in one region. */
struct member {
    struct region *region;
    struct thread *thread; /* or null */
    int lwp;               /* 0 if it is not known */
    bool lost;             /* its thread no longer exists */
    struct task *implicit;
    task_list tasks;      /* the explicit ones on its stack, innermost first */
    struct region *inner; /* that it has forked */
    struct recorded_state recorded;
};

/* What has kept a team from the size that it asked for. */
enum team_limit { NO_TEAM_LIMIT, MAX_ACTIVE_LEVELS, THREAD_LIMIT, DYNAMIC_TEAMS, TEAM_LIMIT_COUNT };

/* It is read only for a team in which a member waits for something other than the runtime. */
struct team_request {
    int threads; /* 0 if it is not known */
    enum team_limit limit;
    int limit_value;
};

struct region {
    int id;      /* its index among the snapshot's regions */
    int runtime; /* an index, or -1 */
    int level, active_level, size;
    struct region *parent;
    struct member *forker; /* in the parent, or null */
    struct task *generating;
    struct member *members; /* by thread number */
    const struct construct *construct;
    bool cancelled;
    bool is_helpers; /* the runtime's own, for its hidden helpers; it has no parent */
    struct team_request request;
    size_t task_counts[STATUS_COUNT]; /* of the explicit ones */
};

enum runtime_status { RUNTIME_READABLE, RUNTIME_NOT_STARTED, RUNTIME_UNREADABLE };

struct runtime {
    const char *kind, *path;
    enum runtime_status status;
    const char *problem; /* unless it is readable */
    bool has_teams;      /* now, or its workers show that it has had */
};

struct process {
    int pid;
    int rank; /* or -1 */
    const char *host, *executable;
    number_list children; /* the pids of its descendants that have an OpenMP runtime */
    bool has_agent;
    const char *library_error; /* why the OMPD library cannot open it, or null */
    bool uses_foreign_library; /* which lists no runtimes */
};

/* The parallel job that a process is a rank of. */
struct launch {
    const char *id; /* the same for all ranks of one job, or null */
    int size;       /* how many ranks it has, or 0 */
};

struct snapshot {
    struct arena arena;
    struct process process;
    struct launch launch;
    struct signal_event signal;
    struct crash crash;
    VECTOR(struct module *) modules;
    VECTOR(struct runtime *) runtimes;
    thread_list threads;
    region_list regions;
    task_list tasks;
    text_list settings; /* the control variables, as NAME=VALUE */
    text_list problems; /* what could not be read */
    struct observation observation;
    struct table threads_by_lwp;

    /* A report of 0.1.0 has no modules, scopes or holds, and its findings are those that it saved.
     */
    bool is_from_first_release;
    bool is_diagnosed;
    finding_list findings; /* worst first */
};

/* The names that JSON and text share, by the values of their enumerations. */
extern const char *const certainty_names[EXACT + 1],
    *const state_names[STATE_COUNT], *const status_names[STATUS_COUNT],
                                         *const wait_kind_names[WAIT_KIND_COUNT],
                                             *const finding_kind_names[FINDING_KIND_COUNT],
                                                 *const progress_names[PROGRESS_COUNT];

/* `thread` is zeroed memory of the snapshot's arena. */
void snapshot_add_thread(struct snapshot *snapshot, struct thread *thread, int lwp);
void snapshot_add_problem(struct snapshot *snapshot, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
struct finding *snapshot_add_finding(struct snapshot *snapshot, enum finding_kind kind,
                                     enum certainty certainty);
bool has_unreadable_runtime(const struct snapshot *snapshot);
/* By thread index: whether it causes some finding. */
bool *mark_causes(struct snapshot *snapshot);
/* Frees all that it holds, and leaves it empty. */
void snapshot_clear(struct snapshot *snapshot);

#define EACH_MEMBER(item, region) \
    for (struct member *item = (region)->members; item < (region)->members + (region)->size; item++)

static inline struct thread *thread_by_lwp(const struct snapshot *snapshot, int lwp)
{
    return table_get(&snapshot->threads_by_lwp, (uint64_t)lwp);
}

static inline struct task *task_generating(const struct task *task)
{
    return task->kind == TASK_EXPLICIT ? task->generating : task->region->generating;
}

static inline const struct construct *task_construct(const struct task *task)
{
    return task->kind == TASK_EXPLICIT ? task->construct : task->region->construct;
}

static inline int thread_num_of(const struct member *member)
{
    return (int)(member - member->region->members);
}

/* Which of a region's tasks its thread is running, or was when it forked an inner region. */
static inline struct task *top_task(const struct member *member)
{
    return member->tasks.count ? member->tasks.items[0] : member->implicit;
}

#endif
