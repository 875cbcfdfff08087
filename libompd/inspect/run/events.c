/* The watcher's loop. Each thread that the kernel stops for it goes on as it would have untraced.
 */
#include "base/signals.h"
#include "inspect/run/run.h"
#include "inspect/watch.h"

#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* An event that stays in the queue keeps its signal if the watcher is killed. */
enum { PEEK = WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL };
enum { SYSTEM_CALL_STOP = SIGTRAP | 0x80, EVENTS_AT_ONCE = 256 };
/* A scheduler signals each process of a job, and one report serves for them all. */
enum { ONE_TERMINATION_MS = 10000, ONE_REQUEST_MS = 100 };
/* A survey of all threads takes at most one part in SURVEY_SHARE of a processor. */
enum { SURVEY_MS = 50, SURVEY_SHARE = 500 };

static void go_on(const struct watcher *watcher, const struct member *thread, int signal)
{
    bool stops_at_calls = thread->resumption.phase != NOT_RESUMED || watcher->kill_at;
    ptrace(stops_at_calls ? PTRACE_SYSCALL : PTRACE_CONT, thread->lwp, NULL, (long)signal);
}

static bool is_ignored_by_default(int signal)
{
    return signal == SIGCHLD || signal == SIGCONT || signal == SIGURG || signal == SIGWINCH;
}

/* A second signal wakes another thread while this one is stopped. If this one then took it, the
 * other would fail with EINTR, and make no stop at which that could be undone. */
static void leave_signal_to_its_thread(int lwp, int signal, char status[PAGE])
{
    enum { TRIES = 20, POLL_MICROSECONDS = 100 };
    if (!has_signal_in(status, "\nShdPnd:", signal) || status_number(lwp, "\nThreads:") == 1)
        return;
    for (int i = 0; i < TRIES && has_signal_in(status, "\nShdPnd:", signal); i++) {
        usleep(POLL_MICROSECONDS);
        proc_read(lwp, "status", status);
    }
}

/* The pid in the innermost namespace comes last. */
static bool is_first_of_namespace(const char *status)
{
    long pid = 0;
    for (char *ids = (char *)status_value(status, "\nNStgid:"); *ids == '\t';)
        pid = strtol(ids + 1, &ids, 10);
    return pid == 1;
}

static void report_termination(struct watcher *watcher, int signal)
{
    if (watcher->last_termination &&
        milliseconds() - watcher->last_termination < ONE_TERMINATION_MS)
        return;
    /* The thread that has the signal is held meanwhile, so more looks would not show what moves. */
    report_family(watcher, signal == SIGTERM ? "was running at SIGTERM" : "was running at SIGXCPU",
                  0);
    watcher->last_termination = milliseconds();
}

static void handle_signal(struct watcher *watcher, struct member *thread, int signal)
{
    char status[PAGE];
    siginfo_t info;
    if (ptrace(PTRACE_GETSIGINFO, thread->lwp, NULL, &info) != 0)
        return;
    if (signal == watcher->options.signal && is_from_outside_family(watcher, &info)) {
        bool is_new = milliseconds() - watcher->last_request > ONE_REQUEST_MS;
        resume_after_needless_stop(thread);
        go_on(watcher, thread, 0);
        if (is_new) {
            report_family(watcher, "was asked for a report", WATCH_AS_NEEDED);
            watcher->last_request = milliseconds();
        }
        return;
    }
    proc_read(thread->lwp, "status", status);
    bool is_caught = has_signal_in(status, "\nSigCgt:", signal);
    bool is_ignored =
        has_signal_in(status, "\nSigIgn:", signal) || (!is_caught && is_ignored_by_default(signal));
    if (is_ignored) {
        resume_after_needless_stop(thread);
        leave_signal_to_its_thread(thread->lwp, signal, status);
    } else {
        resume_give_up(thread);
    }
    bool is_termination = signal == SIGTERM || (signal == SIGXCPU && !is_caught && !is_ignored);
    if (is_termination && !watcher->kill_at && is_from_outside_family(watcher, &info))
        report_termination(watcher, signal);
    else if (is_failure_signal(signal) && is_caught)
        remember_fault(thread, &info);
    else if (is_failure_signal(signal) && !is_ignored)
        examine_fatal_signal(watcher, thread, &info);
    /* While it is traced, the first process of a container does not die of a fault, but repeats it.
     */
    bool is_fatal_fault =
        is_failure_signal(signal) && !is_caught && !is_ignored && info.si_code > 0;
    if (is_fatal_fault && is_first_of_namespace(status))
        thread->is_released = ptrace(PTRACE_DETACH, thread->lwp, NULL, (long)signal) == 0;
    else
        go_on(watcher, thread, signal);
}

/* With SIGTRAP, it is a new thread, a look, or the news of a SIGCONT. Any other is job control. */
static void handle_stop(const struct watcher *watcher, struct member *thread, int signal)
{
    thread->is_group_stopped = signal != SIGTRAP;
    if (thread->is_group_stopped) {
        resume_give_up(thread);
        ptrace(PTRACE_LISTEN, thread->lwp, NULL, NULL);
    } else {
        resume_after_needless_stop(thread);
        go_on(watcher, thread, 0);
    }
}

/* A program that the watcher is ending must not pass for one that has succeeded. */
static void handle_system_call(const struct watcher *watcher, struct member *thread)
{
    resume_at_system_call(thread);
    if (watcher->kill_at && thread->pid == watcher->program) {
        struct live_thread seen = {.lwp = thread->lwp, .activity = RUNNING};
        thread_observe(&seen);
        if (seen.call.number == SYS_exit_group && (uint8_t)seen.call.arguments[0] == 0)
            kill(thread->pid, SIGKILL);
    }
    go_on(watcher, thread, 0);
}

static int event_message(int lwp)
{
    unsigned long message = 0;
    ptrace(PTRACE_GETEVENTMSG, lwp, NULL, &message);
    return (int)message;
}

static void handle_exec(struct watcher *watcher, struct member *process)
{
    /* The thread that has called exec takes the id of the first. The kernel refuses all requests
     * for that id until the event has been taken. */
    waitid(P_PID, (id_t)process->lwp, &(siginfo_t){0}, WSTOPPED | WNOHANG | __WALL);
    int former = event_message(process->lwp);
    if (former != process->lwp)
        member_remove(watcher, former);
    look_free(process->look);
    *process = (struct member){.next = process->next, .lwp = process->lwp, .pid = process->pid};
    process->is_released = release_if_tracing_harms(process->pid);
    if (!process->is_released)
        go_on(watcher, process, 0);
}

static void handle_trap(struct watcher *watcher, struct member *thread, int code)
{
    int signal = code & 0xff, event = code >> 8;
    if (event == PTRACE_EVENT_STOP) {
        handle_stop(watcher, thread, signal);
    } else if (event == PTRACE_EVENT_EXEC) {
        handle_exec(watcher, thread);
    } else if (signal == SYSTEM_CALL_STOP) {
        handle_system_call(watcher, thread);
    } else if (!event) {
        handle_signal(watcher, thread, signal);
    } else {
        if (event == PTRACE_EVENT_EXIT)
            examine_exit(watcher, thread, event_message(thread->lwp));
        go_on(watcher, thread, 0);
    }
}

/* False if there was none. */
static bool handle_next_event(struct watcher *watcher)
{
    siginfo_t event = {0};
    if (waitid(P_ALL, 0, &event, PEEK) != 0 || !event.si_pid)
        return false;
    int lwp = event.si_pid;
    if (event.si_code == CLD_TRAPPED) {
        handle_trap(watcher, member_for(watcher, lwp), event.si_status);
    } else {
        /* Only now does the real parent learn of the end. */
        waitid(P_PID, (id_t)lwp, &event, PEEK & ~WNOWAIT);
        member_remove(watcher, lwp);
    }
    return true;
}

/* Ends a look's pause for one thread. A stop that has a cause of its own is left to the loop. */
static void release_after_look(void *data, int lwp)
{
    struct watcher *watcher = data;
    struct member *thread = member_for(watcher, lwp);
    siginfo_t event = {0};
    if (thread->pid == watcher->dying || waitid(P_PID, (id_t)lwp, &event, PEEK) != 0 ||
        event.si_code != CLD_TRAPPED)
        return;
    if (event.si_status >> 8 == PTRACE_EVENT_STOP || event.si_status == SYSTEM_CALL_STOP)
        handle_trap(watcher, thread, event.si_status);
}

static int64_t processor_microseconds(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000000 + used.tv_nsec / 1000;
}

/* Finds out what the kernel sends no event for. Returns when to do that again. */
static int64_t survey(struct watcher *watcher)
{
    int64_t now = milliseconds(), used = processor_microseconds();
    for (struct member *member = watcher->members, *next; member; member = next) {
        next = member->next;
        struct live_thread seen = {.lwp = member->lwp, .activity = RUNNING};
        thread_read_status(&seen);
        resume_note_sleep(member, &seen.status);
        if (member->is_released && seen.activity == GONE)
            member_remove(watcher, member->lwp);
    }
    return now + (int64_t)larger(SURVEY_MS,
                                 (uint64_t)(processor_microseconds() - used) * SURVEY_SHARE / 1000);
}

/* Interrupts the resumed calls whose time is up. Returns the next deadline, or `otherwise`. */
static int64_t expire_calls(struct watcher *watcher, int64_t otherwise)
{
    int64_t now = milliseconds(), next = otherwise;
    EACH_MEMBER (thread, watcher) {
        int64_t deadline = thread->resumption.deadline;
        if (thread->resumption.phase == NOT_RESUMED || !deadline)
            continue;
        if (deadline <= now)
            ptrace(PTRACE_INTERRUPT, thread->lwp, NULL, NULL);
        else if (deadline < next)
            next = deadline;
    }
    return next;
}

/* Descendants that outlive the program are let go, unless they are being ended too. */
static bool has_work(const struct watcher *watcher)
{
    EACH_MEMBER (member, watcher)
        if (watcher->kill_at || member->resumption.phase != NOT_RESUMED)
            return true;
    return !watcher->program_has_ended;
}

static void await_event(int64_t deadline)
{
    int64_t left = deadline - milliseconds();
    struct timespec patience = {left / 1000, left % 1000 * 1000000};
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    if (left > 0)
        sigtimedwait(&children, NULL, &patience);
}

void watch_family(struct watcher *watcher)
{
    live_use_tracer(release_after_look, watcher);
    start_clocks(watcher);
    int64_t survey_at = milliseconds() + SURVEY_MS;
    for (;;) {
        int events = 0;
        while (events < EVENTS_AT_ONCE && handle_next_event(watcher))
            events++;
        if (milliseconds() >= survey_at)
            survey_at = survey(watcher);
        if (!has_work(watcher))
            return;
        int64_t next = expire_calls(watcher, keep_time(watcher, survey_at));
        if (events < EVENTS_AT_ONCE)
            await_event(next);
    }
}
