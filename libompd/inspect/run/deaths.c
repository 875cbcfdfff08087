/* Looks at a process that is about to die, and reports if it has crashed.
 *
 * A fault that has a handler is only remembered, since a virtual machine has thousands and goes on.
 * It was a crash if the process dies while the handler has not yet got past it. */
#include "inspect/run/run.h"
#include "inspect/stack/stack.h"

#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static uint64_t stack_pointer_of(const struct fault *fault)
{
    const struct cpu *cpu = cpu_native();
    return fault->kernel_set[cpu->kernel_slots[cpu->stack_pointer]];
}

void remember_fault(struct member *thread, const siginfo_t *info)
{
    struct fault fault = {.info = *info};
    if (!read_kernel_set(thread->lwp, fault.kernel_set))
        return;
    /* The thread is past an earlier fault that had this stack pointer. */
    size_t kept = 0, first = thread->fault_count == KEPT_FAULTS;
    for (size_t i = first; i < thread->fault_count; i++)
        if (stack_pointer_of(&thread->faults[i]) != stack_pointer_of(&fault))
            thread->faults[kept++] = thread->faults[i];
    thread->faults[kept] = fault;
    thread->fault_count = kept + 1;
}

/* A handler may raise the signal and return, and the kernel raises one if it has no stack for the
 * handler. Either arrives at the very instruction of the fault. */
static bool is_echo_of(const siginfo_t *fatal, const struct fault *fault)
{
    return fatal && fatal->si_signo == fault->info.si_signo &&
           (fatal->si_code <= 0 || fatal->si_code == SI_KERNEL);
}

static const struct fault *first_open_fault(struct image *image, const struct member *thread,
                                            const siginfo_t *fatal)
{
    const ompdr_frame_t *frames;
    if (!thread->fault_count || !image_thread(image, thread->lwp))
        return NULL;
    size_t count = unwind_frames(image, thread->lwp, &frames);
    for (const struct fault *fault = thread->faults; fault < thread->faults + thread->fault_count;
         fault++)
        for (size_t i = is_echo_of(fatal, fault) ? 0 : 1; i < count; i++)
            if (frames[i].interrupted && frames[i].sp == stack_pointer_of(fault) &&
                frames[i].pc == fault->kernel_set[image->cpu->kernel_pc_slot])
                return fault;
    return NULL;
}

/* Another thread may be in the handler of a harmless fault just then. */
static bool may_be_ending_process(const struct image *image, const struct member *thread,
                                  int signalled, const siginfo_t *fatal)
{
    if (fatal)
        return thread->lwp == signalled ||
               (fatal->si_code == SI_USER && fatal->si_pid == thread->pid);
    const struct image_thread *seen = image_thread(image, thread->lwp);
    if (!seen || !seen->facts.in_system_call)
        return false;
    int call = seen->facts.system_call;
    return call == SYS_exit_group || call == SYS_kill || call == SYS_tgkill;
}

static void set_signal(ompdr_stop_t *stop, int lwp, const siginfo_t *info)
{
    stop->signal = info->si_signo;
    stop->signalled_lwp = lwp;
    stop->signal_code = info->si_code;
    stop->signal_detail = (uintptr_t)info->si_addr;
}

/* Looks again, with the thread as it was at the first fault, if a handler has run since. */
static const char *go_back_to_fault(const struct watcher *watcher, struct look *look, int signalled,
                                    const siginfo_t *fatal)
{
    struct image *image = &look->image;
    EACH_MEMBER (thread, watcher) {
        if (thread->pid != image->stop.pid ||
            !may_be_ending_process(image, thread, signalled, fatal))
            continue;
        const struct fault *fault = first_open_fault(image, thread, fatal);
        if (!fault)
            continue;
        set_signal(&image->stop, thread->lwp, &fault->info);
        image->live->earlier_lwp = thread->lwp;
        image->live->earlier_kernel_set = fault->kernel_set;
        return look_again(look);
    }
    return NULL;
}

/* Such as `timeout`, which dies of the signal that its child has died of. */
static bool only_passes_signal_on(const struct watcher *watcher, struct look *look)
{
    const ompdr_stop_t *stop = &look->image.stop;
    bool has_children_crashed = stop->signal && stop->signal == watcher->last_crash_signal;
    return has_children_crashed && stop->signal_code <= 0 && !may_use_openmp(stop->signalled_lwp);
}

/* `fatal` is null at an exit. */
static void examine(struct watcher *watcher, const struct member *thread, const siginfo_t *fatal)
{
    struct look *look = look_open(watcher);
    const ompdr_stop_t *stop = &look->image.stop;
    watcher->dying = thread->pid;
    member_for(watcher, thread->pid)->was_examined = true;
    if (fatal)
        set_signal(&look->image.stop, thread->lwp, fatal);
    const char *problem = look_at_process(look, thread->pid);
    if (!problem)
        problem = go_back_to_fault(watcher, look, thread->lwp, fatal);
    if (problem && fatal) {
        tell("pid %d is dying (%s), and cannot be read: %s", thread->pid,
             strsignal(fatal->si_signo), problem);
    } else if (!problem && !only_passes_signal_on(watcher, look)) {
        bool has_crashed = ompdr_has_crashed(look->report);
        if (has_crashed || stop->signal) {
            deliver_report(watcher, look, has_crashed ? "has crashed" : "is ended by a signal");
            watcher->last_crash_signal = stop->signal;
        }
    }
    watcher->dying = 0;
    look_free(look);
}

void examine_fatal_signal(struct watcher *watcher, struct member *thread, const siginfo_t *info)
{
    if (member_for(watcher, thread->pid)->was_examined)
        return;
    /* Untraced, the others would not have outlived this moment. */
    EACH_MEMBER (other, watcher)
        if (other->pid == thread->pid && other != thread)
            ptrace(PTRACE_INTERRUPT, other->lwp, NULL, NULL);
    examine(watcher, thread, info);
}

static bool has_had_faults(const struct watcher *watcher, int pid)
{
    EACH_MEMBER (thread, watcher)
        if (thread->pid == pid && thread->fault_count)
            return true;
    return false;
}

/* A signal is blocked while its handler runs. */
static bool seems_to_exit_from_handler(const struct member *thread)
{
    char status[PAGE];
    struct live_thread seen = {.lwp = thread->lwp, .activity = RUNNING};
    if (!thread->fault_count)
        return false;
    thread_observe(&seen);
    proc_read(thread->lwp, "status", status);
    return seen.call.number == SYS_exit_group &&
           has_signal_in(status,
                         "\nSigBlk:", thread->faults[thread->fault_count - 1].info.si_signo);
}

/* When a process ends, each of its threads stops with the process's status, and with its memory
 * still in place. A thread that ends alone has the status 0. */
void examine_exit(struct watcher *watcher, struct member *thread, int status)
{
    struct member *process = member_for(watcher, thread->pid);
    thread->resumption.phase = NOT_RESUMED;
    if (process->was_examined || watcher->kill_at)
        return;
    if (status == 0) {
        if (seems_to_exit_from_handler(thread))
            examine(watcher, thread, NULL);
        return;
    }
    if (has_had_faults(watcher, thread->pid) || (WIFEXITED(status) && may_use_openmp(thread->lwp)))
        examine(watcher, thread, NULL);
    process->was_examined = true;
}
