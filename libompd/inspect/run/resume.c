/* Makes system calls go on as if the thread were not traced.
 *
 * The kernel drops an ignored signal at once, unless the thread is traced: then it wakes the
 * thread. Most calls start again by themselves. Some fail with EINTR, and a write returns short.
 * Here the first kind starts again and is ended when its timeout is up, and the second is given the
 * rest. */
#include "inspect/run/run.h"

#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <time.h>

void resume_note_sleep(struct member *thread, const struct thread_status *status)
{
    struct resumption *resumption = &thread->resumption;
    if (status->state != 'S')
        resumption->asleep_since = 0;
    else if (!resumption->asleep_since || resumption->sleeps != status->sleeps)
        resumption->asleep_since = milliseconds();
    resumption->sleeps = status->sleeps;
}

#ifdef __x86_64__

/* The kernel's codes for a call that is to start again. */
enum { ERESTARTSYS = 512, ERESTARTNOHAND = 514 };
enum { EPOLL_PWAIT2 = 441 };

typedef struct user_regs_struct registers_t;

static bool get_registers(const struct member *thread, registers_t *registers)
{
    enum { CODE_SEGMENT_64 = 0x33 };
    return ptrace(PTRACE_GETREGS, thread->lwp, NULL, registers) == 0 &&
           registers->cs == CODE_SEGMENT_64;
}

static void set_registers(const struct member *thread, const registers_t *registers)
{
    ptrace(PTRACE_SETREGS, thread->lwp, NULL, registers);
}

/* Later stops then leave the call's result alone. */
static void finish_call(struct member *thread, registers_t *registers)
{
    registers->orig_rax = UINT64_MAX;
    set_registers(thread, registers);
    thread->resumption.phase = NOT_RESUMED;
}

static bool find_rest(const struct member *thread, const registers_t *call,
                      struct system_call *rest)
{
    const struct system_call made = {
        .number = (int)call->orig_rax,
        .arguments = {call->rdi, call->rsi, call->rdx, call->r10, call->r8, call->r9}};
    return find_rest_of_transfer(thread->lwp, &made, (int64_t)call->rax, rest);
}

static bool was_interrupted(const struct member *thread, const registers_t *call)
{
    struct system_call rest;
    /* close has done its work even if it fails. */
    bool can_start_again = (int64_t)call->orig_rax >= 0 && call->orig_rax != SYS_close;
    return can_start_again && ((int64_t)call->rax == -EINTR || find_rest(thread, call, &rest));
}

static int64_t timespec_at(const struct member *thread, uint64_t address)
{
    struct timespec time;
    const struct live process = {.reader = thread->lwp};
    if (!live_read_now(&process, address, sizeof time, &time) || time.tv_sec > INT32_MAX)
        return -1;
    return time.tv_sec * 1000 + (time.tv_nsec + 999999) / 1000000;
}

/* In milliseconds. It is negative if the call has none among its arguments. */
static int64_t timeout_of(const struct member *thread, const registers_t *call)
{
    switch (call->orig_rax) {
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
        return (int)call->r10;
    case EPOLL_PWAIT2:
    case SYS_semtimedop:
        return timespec_at(thread, call->r10);
    case SYS_rt_sigtimedwait:
        return timespec_at(thread, call->rdx);
    case SYS_io_getevents:
        return timespec_at(thread, call->r8);
    default:
        return -1;
    }
}

/* It is never early: the call is taken to have begun when the thread was first seen asleep. */
static int64_t deadline_of(const struct member *thread, const registers_t *call)
{
    int64_t timeout = timeout_of(thread, call);
    if (timeout < 0)
        return 0;
    struct live_thread seen = {.lwp = thread->lwp};
    thread_read_status(&seen);
    /* This stop counts as one sleep. */
    bool is_same_sleep =
        thread->resumption.asleep_since && seen.status.sleeps == thread->resumption.sleeps + 1;
    return (is_same_sleep ? thread->resumption.asleep_since : milliseconds()) + timeout + 1;
}

void resume_after_needless_stop(struct member *thread)
{
    struct resumption *resumption = &thread->resumption;
    registers_t call;
    if (resumption->phase == AWAITS_ENTRY || !get_registers(thread, &call))
        return;
    if (!was_interrupted(thread, &call)) {
        resumption->phase = NOT_RESUMED;
        return;
    }
    if (resumption->phase != INTERRUPTED_AGAIN)
        resumption->deadline = deadline_of(thread, &call);
    if (resumption->deadline && resumption->deadline <= milliseconds()) {
        bool fails_at_timeout =
            call.orig_rax == SYS_semtimedop || call.orig_rax == SYS_rt_sigtimedwait;
        call.rax = fails_at_timeout ? (uint64_t)-EAGAIN : 0;
        finish_call(thread, &call);
        return;
    }
    memcpy(resumption->kernel_set, &call, sizeof call);
    resumption->phase = AWAITS_ENTRY;
    call.rax = (uint64_t)-ERESTARTNOHAND;
    set_registers(thread, &call);
}

void resume_give_up(struct member *thread)
{
    registers_t call;
    if (thread->resumption.phase == AWAITS_ENTRY)
        memcpy(&call, thread->resumption.kernel_set, sizeof call);
    else if (!get_registers(thread, &call))
        return;
    thread->resumption.phase = NOT_RESUMED;
    if (was_interrupted(thread, &call))
        finish_call(thread, &call);
}

static void enter_call(struct member *thread, registers_t *call, const registers_t *first)
{
    struct system_call rest;
    bool is_short = find_rest(thread, first, &rest);
    if (is_short) {
        call->orig_rax = (uint64_t)rest.number;
        call->rsi = rest.arguments[1];
        call->rdx = rest.arguments[2];
        call->r10 = rest.arguments[3];
        call->r8 = rest.arguments[4];
        call->r9 = rest.arguments[5];
        set_registers(thread, call);
    }
    /* Only a call that has a deadline or other arguments must be seen to end. */
    bool needs_more = is_short || thread->resumption.deadline;
    thread->resumption.phase = needs_more ? IN_CALL : NOT_RESUMED;
}

static void leave_call(struct member *thread, registers_t *call, const registers_t *first)
{
    int64_t result = (int64_t)call->rax;
    bool may_go_on = result > 0 || result == -EINTR || result == -ERESTARTSYS;
    thread->resumption.phase = NOT_RESUMED;
    bool was_short = (int64_t)first->rax > 0;
    if (was_short) {
        *call = *first;
        call->rax += result > 0 ? (uint64_t)result : 0;
        if (!may_go_on) {
            finish_call(thread, call);
            return;
        }
        set_registers(thread, call);
    }
    if (!was_interrupted(thread, call))
        return;
    /* The kernel starts a call again only on its way from a stop of the other kind. */
    thread->resumption.phase = INTERRUPTED_AGAIN;
    ptrace(PTRACE_INTERRUPT, thread->lwp, NULL, NULL);
}

void resume_at_system_call(struct member *thread)
{
    registers_t call, first;
    memcpy(&first, thread->resumption.kernel_set, sizeof first);
    if (!get_registers(thread, &call))
        return;
    if (thread->resumption.phase == AWAITS_ENTRY)
        enter_call(thread, &call, &first);
    else if (thread->resumption.phase == IN_CALL)
        leave_call(thread, &call, &first);
}

#else

/* AArch64 has overwritten the first argument with the result, so the call cannot start again. The
 * kernel has a copy, but neither ptrace nor /proc can be relied on to show it at such a stop. */
void resume_after_needless_stop(struct member *thread)
{
    (void)thread;
}

void resume_give_up(struct member *thread)
{
    (void)thread;
}

void resume_at_system_call(struct member *thread)
{
    (void)thread;
}

#endif
