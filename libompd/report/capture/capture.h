/* Fills a snapshot from a host and an OMPD library. Each part is read when it is first needed,
 * since a debugger's stacks and lines are slow. */
#ifndef CAPTURE_CAPTURE_H
#define CAPTURE_CAPTURE_H

#include "ompd-report.h"
#include "report/capture/library.h"
#include "report/code/code.h"
#include "report/model/snapshot.h"

/* Each of the model's objects is the first member of one that holds what only capturing needs. */

struct entry_point {
    uint64_t address;
    enum certainty certainty;
};

struct captured_task {
    struct task task;
    ompd_task_handle_t *handle;
    struct entry_point entry; /* of an explicit task; see task_entry */
    int walk;                 /* the walk that found its generating task */
};

struct captured_region {
    struct region region;
    ompd_parallel_handle_t *handle;
    struct entry_point entry;
    bool members_read, entry_read;
    int walk;      /* the walk that found its generating task */
    int absentees; /* the members that are known to be outside its barriers */
};

enum arrival { NOT_ARRIVED, AT_BARRIER, AT_FINAL_BARRIER };

/* A thread as one runtime sees it. */
struct view {
    ompd_thread_handle_t *handle;
    int runtime;
    bool idle;
    struct task *task;
    member_list members;  /* innermost first */
    enum arrival arrival; /* in the innermost */
};

struct captured_thread {
    struct thread thread;
    ompdr_thread_facts_t facts;
    int own_lwp; /* as the process knows it, in its PID namespace; 0 until it is asked for */
    bool walked, analysed, holds_read, has_not_begun;
    VECTOR(struct view *) views;
    struct view *view; /* the one it is active in; null if no runtime knows it */
    /* A target region that runs on the host starts afresh, at level 0. This is the innermost part
     * that the thread has set aside for one, or null. */
    struct member *set_aside;
    int unread_starter;  /* the runtime that cannot be read and has started it, or NOT_RUNTIME */
    uint64_t owner_site; /* the return address of the call that took the lock it waits for, or 0 */
};

struct captured_hold {
    struct hold hold;
    uint64_t site; /* the return address of the call that took it */
};

/* The call by which a scope has entered the runtime. */
struct runtime_call {
    const struct routine *routine;         /* null if it is running its own code */
    const struct instruction *instruction; /* a call or a jump; null if it is not known */
    size_t caller;                         /* the first frame outside the call */
};

struct captured_scope {
    struct scope scope;
    int runtime;
    uint64_t entry;     /* or 0 */
    bool entry_is_sure; /* it was read from the calling instruction */
    /* If the program runs the construct itself, between two calls to the runtime, the return
     * address of the first. Otherwise 0. */
    uint64_t inline_site;
    struct runtime_call call;
};

enum { NOT_RUNTIME = -1, IN_AGENT = -2 };

struct captured_place {
    struct place place;
    int runtime; /* an index, NOT_RUNTIME or IN_AGENT */
    bool has_opening;
    struct source_line opening; /* the first line of the function that starts here */
};

#define CAPTURED(type)                                                              \
    static inline struct captured_##type *captured_##type(const struct type *value) \
    {                                                                               \
        return (struct captured_##type *)value;                                     \
    }
CAPTURED(task)
CAPTURED(region)
CAPTURED(thread)
CAPTURED(hold)
CAPTURED(scope)
CAPTURED(place)
#undef CAPTURED

struct icv {
    const char *name;
    ompd_icv_id_t id;
    ompd_scope_t scope;
};

/* A libgomp in an executable that has no symbols. */
struct stripped_runtime {
    uint64_t worker; /* the function that its workers begin in, or 0 */
    uint64_t fork;   /* one of its routines that fork */
    uint64_t libc;   /* where a static C library begins, or the highest address */
    struct table functions;
    struct table tried; /* the functions that threads begin in */
};

/* What holds for as long as no module comes or goes. */
struct known_code {
    struct arena arena;
    struct table places, modules_by_base;
    VECTOR(struct captured_place *) listed_places;
    VECTOR(struct module *) modules;
    struct table loop_code, sources, inductions; /* see loops.h */
    struct stripped_runtime stripped_runtime;
    struct table routines;      /* by address */
    struct table routines_read; /* the modules, by base, whose entry points are among them */
};

enum pid_namespace { NAMESPACE_UNKNOWN, SAME_NAMESPACE, OTHER_NAMESPACE };

/* What holds for one stop. It lives in the snapshot's arena. */
struct stop {
    ompdr_stop_t given;
    struct table pages, constructs, threads_by_own_lwp;
    enum pid_namespace namespace;
    bool runtimes_read, is_captured, is_described, settings_read;
    VECTOR(ompdx_runtime_info_t *) runtimes;
    uint64_t agent_low, agent_high;
    void *region_tree, *task_tree;
    size_t member_count;
    int walk_count;

    /* What describing a crash needs. */
    size_t crash_frame;  /* the innermost that is not a handler's or the C++ library's */
    uint64_t throw_site; /* if it is inferred from the code */
    bool shows_runtime_frames;
};

struct capture {
    ompdr_host_t host;
    int version; /* of the structures that the host fills in */
    struct library library;

    ompd_address_space_handle_t *space;
    ompd_rc_t space_rc;
    struct arena icv_arena;
    VECTOR(struct icv *) icvs;
    ompd_icv_id_t levels_icv, active_levels_icv, team_size_icv, thread_num_icv;

    struct known_code known;
    struct code code;
    struct stop stop;
    struct snapshot *snapshot;
};

#define ARENA(capture) (&(capture)->snapshot->arena)
#define PROBLEM(capture, ...) snapshot_add_problem((capture)->snapshot, __VA_ARGS__)

static inline struct entry_point *task_entry(const struct task *task)
{
    return task->kind == TASK_EXPLICIT ? &captured_task(task)->entry
                                       : &captured_region(task->region)->entry;
}

/* Null if no runtime knows the thread. */
static inline struct view *view_of(const struct thread *thread)
{
    return captured_thread(thread)->view;
}

/* Null if the thread is in no region of that runtime. */
static inline struct member *outermost_in(const struct view *view)
{
    return view && view->members.count ? view->members.items[view->members.count - 1] : NULL;
}

static inline bool has_extension(const struct capture *capture)
{
    return capture->library.extended && capture->space;
}

/* capture.c */

/* Returns null, or why the library cannot be used, which the caller frees. */
char *capture_open(struct capture *capture, const ompdr_host_t *host, int version,
                   const char *library, struct snapshot *snapshot);
void capture_close(struct capture *capture);
/* Empties the snapshot for a new stop. */
void capture_begin(struct capture *capture, const ompdr_stop_t *stop, bool has_same_modules);
/* Reads all that the target's memory and stacks say. */
void capture_process(struct capture *capture);

/* runtimes.c */
void read_runtimes(struct capture *capture);
void add_runtime(struct capture *capture, const ompdx_runtime_info_t *info);
void find_runtimes_in_use(struct capture *capture);

/* settings.c */
void read_settings(struct capture *capture);
void read_icvs(struct capture *capture, struct thread *thread);

/* False if it is not known. */
bool read_task_icv(struct capture *capture, const struct task *task, const char *name,
                   ompd_word_t *value);

/* memory.c */
extern const ompd_callbacks_t capture_callbacks;
bool memory_read(struct capture *capture, uint64_t address, size_t size, void *buffer);
bool memory_word(struct capture *capture, uint64_t address, uint64_t *word);

/* lwps.c */
void ask_thread_facts(struct capture *capture, struct thread *thread);
int own_lwp(struct capture *capture, struct thread *thread);
struct thread *thread_by_own_lwp(struct capture *capture, int lwp);
/* The thread whose control block holds `address`, such as its pthread_t; or null. */
struct thread *thread_around(struct capture *capture, uint64_t address);

/* objects.c: each takes over the handle. Null if it cannot be read. */
struct region *keep_region(struct capture *capture, ompd_parallel_handle_t *handle, int runtime);
struct task *keep_task(struct capture *capture, ompd_task_handle_t *handle, int runtime);
struct task *find_task(struct capture *capture, ompd_task_handle_t *handle);
void follow_generators(struct capture *capture, struct task *task);
void read_region_entry(struct capture *capture, struct region *region);
void release_objects(struct capture *capture);

/* walk.c */
void walk_thread(struct capture *capture, struct thread *thread);
/* Makes it the one that the thread is active in. */
void choose_view(struct thread *thread, struct view *view);
/* Null if it is not known. */
struct thread *walk_primary(struct capture *capture, struct region *region);
void walk_members(struct capture *capture, struct region *region);

/* pending.c */
void walk_pending(struct capture *capture);

/* offload.c */
bool is_helper(const struct capture *capture, ompd_thread_handle_t *thread);
bool is_helpers_region(const struct capture *capture, const struct region *region);

/* members.c: the regions around a thread, and the states of their members. */
void describe_teams_of(struct capture *capture, struct thread *thread);

/* match.c */
void analyse_thread(struct capture *capture, struct thread *thread);
/* Analyses and returns the thread that has forked this one's outermost region. Null if there is
 * none, or if it is not known. */
struct thread *analyse_forker(struct capture *capture, const struct thread *thread);

/* unread.c */
/* Gives each worker of a runtime that cannot be read the region that another stack has forked. */
void join_unread_regions(struct capture *capture);

/* stripped_runtime.c: adds a runtime that is linked into an executable with no symbols. */
void find_stripped_runtime(struct capture *capture);

/* waits.c */
void read_waits(struct capture *capture);

/* task_waits.c */
void read_task_waits(struct capture *capture);

/* system_waits.c: for a thread that is not inside a runtime. */
void read_system_wait(struct capture *capture, struct thread *thread);

/* mpi_waits.c: for a thread that is not inside a runtime. False if it is not inside MPI. */
bool read_mpi_wait(struct capture *capture, struct thread *thread);

/* spins.c */
void read_spin(struct capture *capture, struct thread *thread);
/* For a wait in the runtime that is a bare loop: whether it is blocked, if that loop shows it. */
void judge_by_spin(struct capture *capture, struct thread *thread);
void read_fingerprints(struct capture *capture);

/* gil.c: for a thread that waits for a condition variable. */
void read_gil_wait(struct capture *capture, struct thread *thread);

/* requests.c */
void read_team_requests(struct capture *capture);
/* The size of the team that a thread is making, or 0. */
int read_size_being_forked(struct capture *capture, const struct thread *thread);

/* holds.c */
void find_service_threads(struct capture *capture);
void read_all_holds(struct capture *capture);
void find_owners(struct capture *capture);
/* The same for a thread that waits for a lock and one that holds it; 0 if it is not known. */
uint64_t lock_identity(const struct thread *thread, enum wait_kind kind, uint64_t object);

/* loops.c and locals.c */
void read_loops(struct capture *capture);
void read_variables(struct capture *capture);
void find_misplaced(struct capture *capture, uint64_t address, uint64_t frame_pointer,
                    ompdr_local_t *locals, size_t count);

/* rank.c */
void read_rank(struct capture *capture);
/* A report tells jobs apart by a hash, and so gives away nothing that went into it. */
const char *launch_id(struct arena *arena, uint64_t hash);

/* crash.c */
void read_crash(struct capture *capture);
void describe_crash(struct capture *capture);

/* constructs.c and describe.c add names and lines, for which the process need not be stopped. */

const struct construct *describe_task(struct capture *capture, const struct task *task);
void describe_scopes(struct capture *capture, struct thread *thread);
/* The regions around a thread. */
void describe_regions_of(struct capture *capture, struct thread *thread);
/* The thread, and those that have forked its regions. */
void describe_ancestors(struct capture *capture, struct thread *thread, bool with_lines);
struct whereabouts whereabouts_at(struct capture *capture, const struct scope *scope,
                                  uint64_t address);
/* Where a thread was before the frames that are inside `first` came. */
struct whereabouts whereabouts_from(struct capture *capture, const struct thread *thread,
                                    size_t first);
void describe_process(struct capture *capture);
void describe_backtraces(struct capture *capture);
void describe_holds(struct capture *capture);

#endif
