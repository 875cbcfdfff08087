/* Keeps all threads still for a moment, and lets them go as they were.
 *
 * A stop makes a fragile system call fail or return short, so a thread that sleeps in one is left
 * asleep. The others are stopped with PTRACE_SEIZE, which sends no signal, and which the kernel
 * undoes when the tracing thread ends, however it ends. */
#include "inspect/live/live.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MAX_LISTINGS = 100, MAX_ACTIONS = 8, MAX_TIMERS = 6, POLL_MICROSECONDS = 20 };

/* How long to wait for threads to be quiet, before and during the pause, and then to stop. */
enum { QUIET_MS = 100, PAUSED_QUIET_MS = 20, DISK_PATIENCE_MS = 100, PATIENCE_MS = 5000 };

struct pause {
    struct image *image;
    void (*action)(void *data);
    void *data;
    int64_t deadline; /* for threads that keep waking */
    const char *problem;
};

static struct {
    void (*release)(void *data, int lwp);
    void *data;
} lasting_tracer;

void live_use_tracer(void (*release)(void *data, int lwp), void *data)
{
    lasting_tracer.release = release;
    lasting_tracer.data = data;
}

static void request_stop(struct pause *pause, struct live_thread *thread)
{
    if (pause->image->live->is_traced_by_us || ptrace(PTRACE_SEIZE, thread->lwp, NULL, NULL) == 0) {
        ptrace(PTRACE_INTERRUPT, thread->lwp, NULL, NULL);
        thread->hold = STOPPING;
        thread->got_signal = false;
        return;
    }
    int error = errno;
    thread_read_status(thread);
    if (error == ESRCH)
        thread->activity = GONE;
    if (thread->activity != GONE)
        pause->problem = live_explain_refusal(pause->image, thread->lwp, error);
}

/* The thread is observed at the last instant, to leave it little time to enter a fragile call. */
static void hold(struct pause *pause, struct live_thread *thread)
{
    if (thread->hold != NOT_HELD || pause->problem)
        return;
    thread_observe(thread);
    bool may_be_in_call = thread->activity == RUNNING && thread->makes_fragile_calls;
    if (may_be_in_call && !thread_await_quiet(thread, pause->deadline))
        return;
    if (thread->activity == ASLEEP_FRAGILE)
        thread->hold = LEFT_ASLEEP;
    else if (thread->activity != GONE)
        request_stop(pause, thread);
}

static void read_registers(const struct cpu *cpu, struct live_thread *thread)
{
    struct iovec set = {thread->kernel_set, sizeof thread->kernel_set};
    struct iovec pointer = {&thread->thread_pointer, sizeof thread->thread_pointer};
    if (ptrace(PTRACE_GETREGSET, thread->lwp, NT_PRSTATUS, &set) != 0) {
        thread->activity = GONE;
        return;
    }
    if (cpu->kernel_thread_pointer_slot == CPU_NONE)
        ptrace(PTRACE_GETREGSET, thread->lwp, NT_ARM_TLS, &pointer);
}

static void undo_interruption(struct live_thread *thread)
{
    struct iovec set = {thread->kernel_set, sizeof(struct user_regs_struct)};
    bool only_we_have_stopped_it = !thread->is_group_stopped && !thread->got_signal;
    if (only_we_have_stopped_it && call_undo_interruption(thread->kernel_set))
        ptrace(PTRACE_SETREGSET, thread->lwp, NT_PRSTATUS, &set);
}

/* True once the thread has stopped or ended. */
static bool poll_stop(const struct image *image, struct live_thread *thread)
{
    /* A signal that we do not take off the queue is still delivered if we are killed. */
    siginfo_t event = {0};
    int options = WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL;
    if (waitid(P_PID, (id_t)thread->lwp, &event, options) != 0 ||
        (event.si_pid && event.si_code != CLD_TRAPPED)) {
        thread->activity = GONE;
        return true;
    }
    if (!event.si_pid)
        return false;
    int signal = event.si_status & 0xff;
    bool is_plain_stop = event.si_status >> 8 == PTRACE_EVENT_STOP;
    if (!is_plain_stop && !image->live->is_traced_by_us) {
        thread->got_signal = true;
        ptrace(PTRACE_INTERRUPT, thread->lwp, NULL, NULL);
        ptrace(PTRACE_CONT, thread->lwp, NULL, (long)signal);
        return false;
    }
    thread->hold = STOPPED;
    thread->is_group_stopped = is_plain_stop && signal != SIGTRAP;
    read_registers(image->cpu, thread);
    if (thread->activity != GONE && !image->live->is_traced_by_us)
        undo_interruption(thread);
    return true;
}

/* A thread in uninterruptible sleep does not stop, but nor can it run before it has. */
static void await_stop(const struct image *image, struct live_thread *thread, int64_t start)
{
    while (thread->activity != GONE && !poll_stop(image, thread)) {
        int64_t waited = milliseconds() - start;
        if (waited > 1)
            thread_read_status(thread);
        if (waited > PATIENCE_MS || (waited > DISK_PATIENCE_MS && thread->status.state == 'D')) {
            thread_observe(thread);
            return;
        }
        usleep(POLL_MICROSECONDS);
    }
}

/* Once all that are listed are still, none can start another. */
static void hold_all(struct pause *pause)
{
    struct live *live = pause->image->live;
    size_t listed = 0;
    for (int round = 0; round < MAX_LISTINGS && listed < live->threads.count; round++) {
        int64_t start = milliseconds();
        /* Those that sleep lose nothing by being first. */
        EACH (thread, live->threads)
            if (thread->activity != RUNNING)
                hold(pause, thread);
        /* The first to stop seems late too often, so they take turns. */
        for (size_t i = 0; i < live->threads.count; i++)
            hold(pause, live->threads.items[(live->moment + i) % live->threads.count]);
        EACH (thread, live->threads)
            if (thread->hold == STOPPING)
                await_stop(pause->image, thread, start);
        listed = live->threads.count;
        threads_find_new(pause->image);
    }
}

/* False if a thread has run during the action. Those that have are no longer held. */
static bool all_were_still(const struct live *live)
{
    bool were_still = true;
    EACH (thread, live->threads) {
        if (thread->hold == LEFT_ASLEEP && !thread_has_slept_on(thread))
            thread->hold = NOT_HELD;
        if (thread->hold == NOT_HELD && thread->activity != GONE)
            were_still = false;
    }
    return were_still;
}

static void disown_restless_threads(struct image *image)
{
    EACH (thread, image->live->threads) {
        struct image_thread *published = image_thread(image, thread->lwp);
        if (!published || thread->hold != NOT_HELD)
            continue;
        *published =
            (struct image_thread){.lwp = thread->lwp, .facts.own_lwp = thread->status.own_lwp};
        PROBLEM(&image->now,
                "LWP %d is busy in system calls that a stop would cut short, so it was left "
                "running and its stack was not read; look again",
                thread->lwp);
    }
}

static void sleep_until(double time)
{
    time_t seconds = (time_t)time;
    struct timespec until = {seconds, (long)((time - (double)seconds) * 1e9)};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

/* While some threads are stopped and others run, those others may reach a barrier but cannot leave
 * it. A rehearsal warms the caches, which halves that time. And a program may yield its processor
 * to us at a barrier, so a timer that we have missed is set again. */
static void await_fair_moment(struct live *live)
{
    static const double delay = 317e-6, tolerance = 50e-6;
    EACH (thread, live->threads)
        if (thread->activity == RUNNING)
            thread_observe(thread);
    for (int timers = 0; timers < MAX_TIMERS; timers++) {
        double time = seconds_on(CLOCK_MONOTONIC) + delay;
        sleep_until(time);
        if (seconds_on(CLOCK_MONOTONIC) < time + tolerance)
            return;
    }
}

/* The tracing thread does the waiting, since a new thread may wait long for a processor. */
static void await_time(struct live *live)
{
    if (live->next_pause > 0)
        sleep_until(live->next_pause);
    if (live->next_pause > 0 && live->samples_time)
        await_fair_moment(live);
    live->next_pause = 0;
}

static void *trace(void *data)
{
    struct pause *pause = data;
    struct image *image = pause->image;
    await_time(image->live);
    pause->deadline = milliseconds() + PAUSED_QUIET_MS;
    for (int actions = 0; actions < MAX_ACTIONS; actions++) {
        hold_all(pause);
        threads_publish(image);
        if (!pause->problem && !image->now.threads.count)
            pause->problem = "it has ended";
        if (pause->problem)
            break;
        image->live->moment++;
        pause->action(pause->data);
        bool has_tried_enough = actions > 0 && milliseconds() > pause->deadline;
        if (all_were_still(image->live) || has_tried_enough)
            break;
    }
    EACH (thread, image->live->threads) {
        if (thread->hold == STOPPED && image->live->is_traced_by_us)
            lasting_tracer.release(lasting_tracer.data, thread->lwp);
        else if (thread->hold == STOPPED)
            ptrace(PTRACE_DETACH, thread->lwp, NULL, NULL);
    }
    return NULL;
}

/* By default the kernel adds 50 microseconds to each short sleep, and so to the pause. */
static void *trace_in_own_thread(void *pause)
{
    prctl(PR_SET_TIMERSLACK, 1000);
    return trace(pause);
}

/* /proc calls a thread running even if it has only woken to go on with a large write. Watching it
 * before the pause shows whether it makes such calls. */
static void watch_running_threads(struct image *image)
{
    int64_t start = milliseconds();
    threads_find_new(image);
    EACH (thread, image->live->threads) {
        thread->hold = NOT_HELD;
        if (thread->activity == RUNNING && thread->makes_fragile_calls)
            thread_await_quiet(thread, start + PAUSED_QUIET_MS);
        else if (thread->activity == RUNNING && !thread->was_watched)
            thread_await_quiet(thread, start + QUIET_MS);
        thread->was_watched = true;
    }
}

const char *live_while_paused(struct image *image, void (*action)(void *data), void *data)
{
    struct pause pause = {.image = image, .action = action, .data = data};
    watch_running_threads(image);
    if (image->live->is_traced_by_us) {
        trace(&pause);
        disown_restless_threads(image);
        return pause.problem;
    }
    /* Suspending the inspector must not leave the process paused. */
    sigset_t suspend, before;
    sigemptyset(&suspend);
    sigaddset(&suspend, SIGTSTP);
    pthread_sigmask(SIG_BLOCK, &suspend, &before);
    /* A thread that never stopped cannot be detached, but is released when its tracer ends. */
    pthread_t tracer;
    int error = pthread_create(&tracer, NULL, trace_in_own_thread, &pause);
    if (!error)
        pthread_join(tracer, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    disown_restless_threads(image);
    return error ? strerror(error) : pause.problem;
}
