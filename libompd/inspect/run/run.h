/* `ompd-inspect run`: runs a program, and reports if it crashes or hangs.
 *
 * The process that the user has started becomes the program, so its pid, parent, terminal, signals
 * and exit status need no imitation. A second process, the watcher, traces it from outside its
 * session. The family is the program and all its descendants. */
#ifndef INSPECT_RUN_H
#define INSPECT_RUN_H

#include "inspect/live/live.h"
#include "inspect/look.h"

#include <signal.h>

enum { KEPT_FAULTS = 4, KEPT_DEPARTURES = 256 };

/* Times are in milliseconds, and 0 if they were not given. */
struct run_options {
    int64_t stall, timeout;
    int signal; /* asks for a report */
    const char *output;
    bool is_json;
    ompdr_options_t display;
    char **command;
};

/* A signal that means a crash, unless its handler puts things right. */
struct fault {
    siginfo_t info;
    uint64_t kernel_set[KERNEL_REGISTERS];
};

/* A system call that only tracing has interrupted, and that is being made to go on. */
struct resumption {
    enum { NOT_RESUMED, AWAITS_ENTRY, IN_CALL, INTERRUPTED_AGAIN } phase;
    uint64_t kernel_set[KERNEL_REGISTERS]; /* as the interruption left them */
    int64_t deadline;                      /* or 0 */
    /* When the thread was first seen asleep with this count of sleeps. */
    int64_t asleep_since;
    uint64_t sleeps;
};

/* A thread of the family. The first thread of a process also stands for the process. */
struct member {
    struct member *next;
    int lwp, pid;
    bool is_group_stopped;
    struct resumption resumption;
    struct fault faults[KEPT_FAULTS]; /* the oldest first */
    size_t fault_count;

    bool is_released;  /* it is not traced, since that would change it */
    bool was_examined; /* for a crash, as it died */
    struct look *look; /* for --stall */
    uint64_t ticks;    /* of processor time, at the last round of --stall */
};

struct watcher {
    struct run_options options;
    int program; /* its pid */
    bool program_has_ended;
    struct member *members;
    int departed[KEPT_DEPARTURES]; /* the pids of the processes that have ended last */
    size_t departures;
    int dying;             /* a process whose threads stay stopped between looks, or 0 */
    int last_crash_signal; /* of those that were reported */
    int output_device;     /* where reports go if not into files */

    /* By milliseconds(), or 0. */
    int64_t timeout_at, kill_at, round_at, last_round, last_advance, last_termination, last_request;
    bool has_reported_stall;
};

#define EACH_MEMBER(name, watcher) \
    for (struct member * (name) = (watcher)->members; (name); (name) = (name)->next)

/* arguments.c: exits after --help or a mistake. */
struct run_options parse_run_options(int count, char **arguments);

/* launch.c: returns only if the program cannot be started. */
int run_program(int count, char **arguments);

/* family.c */
struct member *member_find(const struct watcher *watcher, int lwp);
/* Adds the thread if it is new. */
struct member *member_for(struct watcher *watcher, int lwp);
void member_remove(struct watcher *watcher, int lwp);
bool is_from_outside_family(const struct watcher *watcher, const siginfo_t *info);
/* Whether a set in the thread's status, such as "\nSigCgt:", has the signal. */
bool has_signal_in(const char *status, const char *set, int signal);
/* A quick test, which spares the many short processes of a script a look. */
bool may_use_openmp(int lwp);
bool read_kernel_set(int lwp, uint64_t kernel_set[KERNEL_REGISTERS]);

/* events.c: returns when the program has ended. */
void watch_family(struct watcher *watcher);

/* resume.c */
/* For a stop that an untraced thread would not have noticed. */
void resume_after_needless_stop(struct member *thread);
/* For a stop that interrupts an untraced thread too. */
void resume_give_up(struct member *thread);
void resume_at_system_call(struct member *thread);
/* Notes since when the thread sleeps, which tells how much of a timeout is left. */
void resume_note_sleep(struct member *thread, const struct thread_status *status);

/* transfers.c: false unless the call has returned short. `rest` moves its next bytes. */
bool find_rest_of_transfer(int lwp, const struct system_call *call, int64_t result,
                           struct system_call *rest);

/* exec.c: true if the process, which has just loaded a new program, is no longer traced. */
bool release_if_tracing_harms(int pid);

/* deaths.c */
void remember_fault(struct member *thread, const siginfo_t *info);
void examine_fatal_signal(struct watcher *watcher, struct member *thread, const siginfo_t *info);
void examine_exit(struct watcher *watcher, struct member *thread, int status);

/* hangs.c */
struct look *look_open(const struct watcher *watcher);
void look_free(struct look *look);
/* Reports on each process that has an OpenMP runtime. `seconds` is as for watch_process. */
void report_family(struct watcher *watcher, const char *occasion, double seconds);
void start_clocks(struct watcher *watcher);
/* Does what --stall and --timeout have due. Returns when to call it again: `latest`, or sooner. */
int64_t keep_time(struct watcher *watcher, int64_t latest);

/* output.c */
/* Exits if reports could not be written. Returns the descriptor for `output_device`. */
int check_output(const char *pattern);
void deliver_report(const struct watcher *watcher, struct look *look, const char *occasion);
void tell(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
