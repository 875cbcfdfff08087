/* Reports on one stopped process. A host, such as a debugger, supplies memory, stacks and symbols.
 */
#ifndef LIBOMPD_OMPD_REPORT_H
#define LIBOMPD_OMPD_REPORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Structures grow at their ends. The library touches a member that is marked "since version N"
 * only in a report that was opened by ompdr_open_version with N or more. */
#define OMPDR_VERSION 2

#define OMPDR_THREAD_POINTER (-1)

/* A physical frame: no inlined call, and no tail call. */
typedef struct ompdr_frame_t {
    uint64_t pc, sp;
    bool interrupted; /* `pc` is the next instruction, rather than a return address */

    /* Since version 2. */
    bool inferred;    /* it was found by searching the stack, or lies beyond one that was */
    bool follows_gap; /* frames may be missing between the one before and this one */
} ompdr_frame_t;

typedef struct ompdr_location_t {
    const char *inlined; /* the function's name, or null for the physical one */
    const char *file;
    int line;
} ompdr_location_t;

typedef struct ompdr_thread_t {
    int lwp;
    int number; /* what users call it */
} ompdr_thread_t;

/* What a host knows of a thread. It starts as all zeroes. */
typedef struct ompdr_thread_facts_t {
    /* In a PID namespace, the process knows the thread by another id than the host does. Either of
     * these two tells which. */
    int own_lwp;
    uint64_t thread_pointer;

    /* The system call that it sleeps in, by the processor's own numbers. Where the host does not
     * say, the call is read from the thread's code and registers. */
    bool in_system_call;
    int system_call;
    uint64_t arguments[6];

    bool is_stopped;   /* by a signal such as SIGSTOP, before the host came */
    bool stack_is_cut; /* its frames do not reach the start of the thread */
} ompdr_thread_facts_t;

typedef struct ompdr_module_t {
    const char *path;     /* as the process has it */
    uint64_t base, end;   /* of its addresses */
    uint64_t bias;        /* what the loader has added to the addresses in the file */
    const char *build_id; /* in hexadecimal, or null */
    bool is_executable;
} ompdr_module_t;

typedef enum ompdr_scalar_t {
    ompdr_not_scalar,
    ompdr_scalar_signed,
    ompdr_scalar_unsigned,
    ompdr_scalar_real,
    ompdr_scalar_boolean,
    ompdr_scalar_pointer
} ompdr_scalar_t;

/* How the debug information gives a value. */
typedef enum ompdr_place_t {
    ompdr_place_stored, /* it is in a register or in memory */
    ompdr_place_constant,
    ompdr_place_computed /* by a formula over registers or memory */
} ompdr_place_t;

/* An argument or a local variable. A reference stands for what it refers to. */
typedef struct ompdr_local_t {
    const char *name;
    int call;  /* how many inlined calls deep its function is; 0 for the physical one */
    int block; /* how many blocks deep it is in its function */
    int line;  /* of its declaration, or 0 */
    bool is_argument;
    uint64_t address; /* 0 unless it is in memory */

    ompdr_place_t place;
    bool moves; /* its place depends on the instruction, as is so in optimized code */

    bool is_known; /* it is a scalar, and the debug information gives its value */
    ompdr_scalar_t kind;
    size_t size;
    uint64_t bits; /* the value, in the lowest `size` bytes */
    /* If it is worked out from registers alone, a bit for each by its DWARF number. */
    uint32_t registers;

    /* For a scalar that has no place now: the nearest lower address at which it stops being in a
     * register, or 0, and that register's DWARF number. */
    uint64_t left_register_at;
    int last_register;

    /* The library sets these, for a variable that is not at `address`. The true one may be 0. */
    bool is_misplaced;
    uint64_t true_address;
} ompdr_local_t;

/* What a callback returns need only last until the next callback. */
typedef struct ompdr_host_t {
    void *data;
    int machine; /* EM_X86_64 or EM_AARCH64 */

    bool (*read)(void *data, uint64_t address, size_t size, void *buffer);
    /* `lwp` is 0 unless the symbol may be thread-local. */
    bool (*lookup)(void *data, int lwp, const char *name, uint64_t *address);
    /* Innermost first. */
    size_t (*frames)(void *data, int lwp, const ompdr_frame_t **frames);
    /* By DWARF number. Past the innermost frame, only registers that calls preserve are asked for.
     * Since version 2, a host whose facts lack the thread pointer may be asked for that register,
     * as OMPDR_THREAD_POINTER. */
    bool (*frame_register)(void *data, int lwp, size_t frame, int number, uint64_t *value);
    /* The linker's name of the function or variable that holds `address`, or null. A host that
     * knows where a function without a name begins may set `start` even then. */
    const char *(*symbol)(void *data, uint64_t address, uint64_t *start);
    /* Innermost first. With `opening`, just the line that the function at `address` opens with. */
    size_t (*locate)(void *data, uint64_t address, bool opening,
                     const ompdr_location_t **locations);

    /* Since version 2. Each may be null. */

    /* `stack_is_cut` need only be right once `frames` has been called for the thread. */
    void (*describe_thread)(void *data, int lwp, ompdr_thread_facts_t *facts);
    /* The module that holds `address`. */
    bool (*module)(void *data, uint64_t address, ompdr_module_t *module);
    /* The name of the object of `size` bytes at `address`, as debug information has it:
     * "locks[2]", "table.guard". Null if that does not say. */
    const char *(*variable)(void *data, uint64_t address, size_t size);
    /* What a file descriptor of the process is open on, or null. */
    const char *(*file_name)(void *data, int descriptor);
    /* The variables that are in scope in a frame: outermost first, and in the order of the debug
     * information within a block. */
    size_t (*locals)(void *data, int lwp, size_t frame, const ompdr_local_t **locals);
} ompdr_host_t;

/* One stop of the process. Strings may be null. */
typedef struct ompdr_stop_t {
    int pid;
    const char *host, *executable;
    const ompdr_thread_t *threads;
    size_t thread_count;
    int signal, signalled_lwp; /* or 0 */
    /* From its siginfo, if there is one: si_code, and the word that holds si_addr or si_pid. */
    int signal_code;
    uint64_t signal_detail;
} ompdr_stop_t;

typedef enum ompdr_view_t {
    ompdr_view_report, /* findings, tree and backtraces */
    ompdr_view_json,
    ompdr_view_dot,
    ompdr_view_why,
    ompdr_view_tree,
    ompdr_view_threads,
    ompdr_view_tasks,
    ompdr_view_locks,
    ompdr_view_env,
    /* These are about the selected thread. */
    ompdr_view_parallel,
    ompdr_view_icvs,
    ompdr_view_backtrace,
    ompdr_view_folded, /* logical stacks with their counts, for flame graphs */
    ompdr_view_loops
} ompdr_view_t;

typedef struct ompdr_options_t {
    int selected_lwp;
    bool colour;
    bool all; /* merge and shorten nothing */
    bool raw; /* physical stacks, with the runtime's frames */
} ompdr_options_t;

typedef struct ompdr_t ompdr_t;

/* `library` is the path of an OMPD library, or null for ours. If the result is null, `*error`
 * says why, and goes to ompdr_free. */
ompdr_t *ompdr_open(const ompdr_host_t *host, const char *library, char **error);
/* The same, for a host that fills in the members up to `version`. Pass OMPDR_VERSION. */
ompdr_t *ompdr_open_version(int version, const ompdr_host_t *host, const char *library,
                            char **error);
void ompdr_close(ompdr_t *report);

/* Starts on a stop, and forgets the last. The rest is read as it is needed. */
void ompdr_begin(ompdr_t *report, const ompdr_stop_t *stop);

/* Reads everything now. Afterwards the views of the whole process ask only for symbols and lines.
 */
void ompdr_capture(ompdr_t *report);
/* The view of locks also needs the holders of those that nobody waits for. */
void ompdr_capture_locks(ompdr_t *report);
/* Adds the values of scalar variables to the backtraces. Without it, the only values in a report
 * are the indices of worksharing loops. */
void ompdr_capture_locals(ompdr_t *report);

/* For a host that shows variables itself: marks those of a frame that the debug information has
 * misplaced, as it does the counters of Clang's unoptimized loops. `address` is in its function. */
void ompdr_find_misplaced(ompdr_t *report, uint64_t address, uint64_t frame_pointer,
                          ompdr_local_t *locals, size_t count);

/* Like ompdr_begin, for a later stop of the same process, but keeps what has been learnt
 * of its code. The host vouches that no module has come or gone. */
void ompdr_begin_again(ompdr_t *report, const ompdr_stop_t *stop);

/* Adds to what the report says could not be read. */
void ompdr_add_problem(ompdr_t *report, const char *problem);
size_t ompdr_problem_count(const ompdr_t *report);

/* Adds what only the host can know of a process that has been captured: the pids of its descendants
 * that have an OpenMP runtime, and a text that is the same for all ranks of its job, or null. */
void ompdr_set_family(ompdr_t *report, const int *children, size_t count, const char *launcher);

/* Whether there is a crash, or a finding that means that the program cannot go on. */
bool ompdr_is_fatal(ompdr_t *report);
bool ompdr_has_crashed(ompdr_t *report);
/* Whether a thread has moved the program on, over the stops of the report's history. */
bool ompdr_has_moved(const ompdr_t *report);
/* The MPI or Slurm rank of a process that has been captured, or -1. */
int ompdr_rank(const ompdr_t *report);

/* Null if a runtime can be read; else one line with the cause and what to do. */
const char *ompdr_obstacle(ompdr_t *report);
/* Whether it has a runtime that cannot be read, of which the views show what stacks tell. */
bool ompdr_relies_on_stacks(ompdr_t *report);

/* The result goes to ompdr_free. */
char *ompdr_render(ompdr_t *report, ompdr_view_t view, const ompdr_options_t *options);
void ompdr_free(char *text);

/* A copy that is valid UTF-8 with no control character. It goes to ompdr_free. */
char *ompdr_printable(const char *bytes);

/* GDB's name for a register, by DWARF number. Null past the last. */
const char *ompdr_register_name(int machine, int number);

/* Whether a compiler has made the function of this name from the body of a construct. */
bool ompdr_is_outlined(const char *name);

/* False if the thread is in no region. */
bool ompdr_position(ompdr_t *report, int lwp, int *thread_num, int *level);

/* The function of the thread's current task, or 0. */
uint64_t ompdr_task_entry(ompdr_t *report, int lwp);

/* The addresses of each runtime, from 0, and of the agent. False if there is none. */
bool ompdr_runtime_code(ompdr_t *report, size_t index, uint64_t *low, uint64_t *high);
bool ompdr_agent_code(ompdr_t *report, uint64_t *low, uint64_t *high);

typedef struct ompdr_logical_frame_t {
    int lwp;           /* 0 for a line that is only a label */
    size_t frame;      /* among that thread's physical frames */
    const char *label; /* stands for the function's name, if it is not null */
} ompdr_logical_frame_t;

/* A thread's own frames or, if `continued`, those that lead to it from main. Innermost first, and
 * valid until the next ompdr_begin. */
size_t ompdr_logical_frames(ompdr_t *report, int lwp, bool continued,
                            const ompdr_logical_frame_t **frames);

/* Compares several stops of one live process, to tell what is stuck from what is slow. */

typedef struct ompdr_history_t ompdr_history_t;

/* The kernel's counters for one thread. It starts as all zeroes. */
typedef struct ompdr_thread_times_t {
    uint64_t ran, waited; /* nanoseconds on a processor, and in the queue for one */
    uint64_t sleeps;      /* how often it has given up its processor */
    uint64_t cpu_set;     /* the same for threads that may use the same processors */
    int cpu_count;
} ompdr_thread_times_t;

typedef struct ompdr_moment_t {
    uint64_t nanoseconds; /* by any steady clock */
    int cpu_quota; /* of its control group, in thousandths of a processor; 0 if it has none */
    void *data;
    void (*times)(void *data, int lwp, ompdr_thread_times_t *times);
} ompdr_moment_t;

typedef enum ompdr_verdict_t {
    ompdr_unsettled, /* what it shows may pass, so it is worth another look */
    ompdr_advancing, /* the program has moved, and no finding has lasted */
    ompdr_settled    /* a crash, a proven deadlock or a stopped process */
} ompdr_verdict_t;

/* With `profiles`, it also counts where the time of each region goes. */
ompdr_history_t *ompdr_history_open(bool profiles);
/* Adds the report's stop, which has been captured but not rendered. Its views then tell each
 * thread's progress, and only the findings that have lasted through all the stops so far. */
ompdr_verdict_t ompdr_history_add(ompdr_history_t *history, ompdr_t *report,
                                  const ompdr_moment_t *moment);
void ompdr_history_close(ompdr_history_t *history);

/* Reads saved reports. */

typedef struct ompdr_reader_t ompdr_reader_t;

/* The report lasts until this returns. It can be rendered in every view of the whole process. */
typedef void (*ompdr_report_visitor_t)(void *data, ompdr_t *report);

ompdr_reader_t *ompdr_reader_open(ompdr_report_visitor_t visit, void *data);
/* Feeds the next part of an input that holds any number of reports. */
void ompdr_reader_feed(ompdr_reader_t *reader, const char *bytes, size_t size);
/* Returns what was wrong with the input, which goes to ompdr_free, or null. */
char *ompdr_reader_close(ompdr_reader_t *reader);

/* Groups the JSON reports of many processes. */

typedef struct ompdr_merge_t ompdr_merge_t;

ompdr_merge_t *ompdr_merge_open(void);
/* Feeds the next part of an input that holds any number of reports. */
void ompdr_merge_feed(ompdr_merge_t *merge, const char *input_name, const char *bytes, size_t size);
/* `problem` says why the rest could not be read, or is null. */
void ompdr_merge_end_input(ompdr_merge_t *merge, const char *input_name, const char *problem);
size_t ompdr_merge_report_count(const ompdr_merge_t *merge);
/* Whether every input was read, and every report in them was complete. */
bool ompdr_merge_is_complete(const ompdr_merge_t *merge);
/* The result goes to ompdr_free. */
char *ompdr_merge_render(ompdr_merge_t *merge, bool json);
/* The report, DOT and folded views show the call tree of each job, and stand alone, as JSON does.
 * Other views of a whole process are shown for one process of each group. The result goes to
 * ompdr_free. */
char *ompdr_merge_render_views(ompdr_merge_t *merge, const ompdr_view_t *views, size_t count,
                               const ompdr_options_t *options);
/* Whether a process or a job has a finding that means that it cannot go on. */
bool ompdr_merge_is_fatal(ompdr_merge_t *merge);
void ompdr_merge_close(ompdr_merge_t *merge);

#ifdef __cplusplus
}
#endif

#endif
