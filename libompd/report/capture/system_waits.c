/* What a thread waits for in the C library or in the kernel. The system call says how it sleeps,
 * and the C library's routines on its stack say why. */
#include "arch/system_calls.h"
#include "report/capture/futexes.h"
#include "report/capture/stack.h"

#include <string.h>

/* Routines of the C library, and system calls, with spaces around each name. */
static const char *const waiting_routines[WAIT_KIND_COUNT] = {
    [WAIT_MUTEX] = " pthread_mutex_lock pthread_mutex_timedlock pthread_mutex_clocklock mtx_lock "
                   "mtx_timedlock pthread_mutex_lock_full pthread_mutex_cond_lock ",
    [WAIT_RWLOCK] =
        " pthread_rwlock_rdlock pthread_rwlock_wrlock pthread_rwlock_timedrdlock "
        "pthread_rwlock_timedwrlock pthread_rwlock_clockrdlock pthread_rwlock_clockwrlock ",
    [WAIT_LIBC_LOCK] = " lll_lock_wait_private ",
    [WAIT_JOIN] =
        " pthread_join pthread_timedjoin_np pthread_clockjoin_np pthread_clockjoin_ex thrd_join "
        "ZNSt6thread4joinEv ",
    [WAIT_ONCE] = " pthread_once pthread_once_slow call_once cxa_guard_acquire ",
    [WAIT_CONDITION] = " pthread_cond_wait pthread_cond_timedwait pthread_cond_clockwait cnd_wait "
                       "cnd_timedwait ",
    [WAIT_SEMAPHORE] = " sem_wait sem_timedwait sem_clockwait new_sem_wait_slow semop semtimedop ",
    [WAIT_PTHREAD_BARRIER] = " pthread_barrier_wait ",
    [WAIT_SLEEP] = " nanosleep clock_nanosleep sleep usleep thrd_sleep ",
    [WAIT_IO] =
        " read write readv writev pread pwrite preadv pwritev preadv2 pwritev2 open "
        "openat close fsync fdatasync flock fcntl ioctl sendfile splice accept accept4 connect "
        "recv recvfrom recvmsg recvmmsg send sendto sendmsg sendmmsg msgrcv msgsnd "
        "mq_timedreceive mq_timedsend libc_read libc_write ",
    [WAIT_POLL] =
        " poll ppoll select pselect pselect6 epoll_wait epoll_pwait epoll_pwait2 io_getevents "
        "io_uring_enter ",
    [WAIT_CHILD] = " wait4 waitid waitpid vfork ",
    [WAIT_SIGNAL] = " pause sigsuspend sigtimedwait rt_sigsuspend rt_sigtimedwait ",
};

/* glibc has aliases for its routines, and its debug information prefers them: "__GI___x", "___x",
 * and "___x64" for one that takes a time or an offset. */
static enum wait_kind kind_named(const char *name)
{
    char word[64];
    if (!name)
        return WAIT_NONE;
    if (strncmp(name, "__GI_", strlen("__GI_")) == 0)
        name += strlen("__GI_");
    name += strspn(name, "_");
    size_t length = strcspn(name, ".");
    if (length > 2 && strncmp(name + length - 2, "64", 2) == 0)
        length -= 2;
    snprintf(word, sizeof word, " %.*s ", (int)length, name);
    for (enum wait_kind kind = WAIT_MUTEX; kind < WAIT_KIND_COUNT; kind++)
        if (waiting_routines[kind] && strstr(waiting_routines[kind], word))
            return kind;
    return WAIT_NONE;
}

bool is_waiting_routine(const char *symbol)
{
    return kind_named(symbol) != WAIT_NONE;
}

/* A routine that has ended in a jump has left no frame, but its caller's code still names it. */
static const char *called_name(struct capture *capture, const struct frame *frame)
{
    const struct instruction *call =
        frame->interrupted ? NULL : call_before(&capture->code, frame->pc);
    if (!call)
        return NULL;
    struct callee callee = callee_of(&capture->code, call);
    const struct instruction *jump = find_tail_call(&capture->code, callee.address, CALL_MUTEX);
    if (jump)
        callee = callee_of(&capture->code, jump);
    if (callee.import || !callee.address)
        return callee.import;
    const struct place *place = place_at(capture, callee.address);
    return place->owner == SYSTEM_CODE ? place->symbol : NULL;
}

/* The innermost routine of the C library that is known to wait, or null. */
static const char *waiting_routine(struct capture *capture, const struct thread *thread)
{
    for (size_t i = 0; i < thread->frames.count; i++) {
        const struct frame *frame = &thread->frames.items[i];
        const char *callee = i > 0 ? called_name(capture, frame) : NULL;
        if (is_waiting_routine(callee))
            return callee;
        if (frame->place->owner != SYSTEM_CODE || (i > 0 && frame->interrupted))
            return NULL;
        if (is_waiting_routine(frame->place->symbol))
            return frame->place->symbol;
    }
    return NULL;
}

static bool read_arguments(struct capture *capture, const struct thread *thread,
                           uint64_t arguments[CPU_ARGUMENTS])
{
    const ompdr_thread_facts_t *facts = &captured_thread(thread)->facts;
    if (facts->in_system_call) {
        memcpy(arguments, facts->arguments, sizeof facts->arguments);
        return true;
    }
    for (size_t i = 0; i < CPU_ARGUMENTS; i++)
        if (!frame_register(capture, thread, 0, capture->code.cpu->system_call_arguments[i],
                            &arguments[i]))
            return false;
    return true;
}

static bool is_futex_kind(enum wait_kind kind)
{
    return kind >= WAIT_MUTEX && kind <= WAIT_FUTEX;
}

static bool is_named(const char *name, const char *wanted)
{
    return name && strcmp(name, wanted) == 0;
}

static bool is_called_from(const struct thread *thread, const char *const *modules,
                           const char *const *symbols)
{
    for (size_t i = 0; i < thread->frames.count; i++) {
        const struct place *place = thread->frames.items[i].place;
        if ((place->module && matches_any(place->module->name, modules)) ||
            matches_any(place->symbol, symbols))
            return true;
        if (place->owner != SYSTEM_CODE)
            return false;
    }
    return false;
}

static enum known_lock known_lock_of(struct capture *capture, const struct thread *thread)
{
    static const char *const none[] = {NULL}, *const loader[] = {"ld-linux*", "ld-2.*", NULL};
    static const char *const fortran[] = {"libgfortran*", "libifcore*", "libflang*", NULL};
    static const char *const fortran_io[] = {"_gfortran_*", "_gfortrani_*", "_ZN7Fortran7runtime*",
                                             NULL};
    static const char *const allocator[] = {
        "malloc",        "free",        "cfree",         "calloc",         "realloc",
        "__libc_malloc", "__libc_free", "__libc_calloc", "__libc_realloc", NULL};
    if (thread->wait.kind == WAIT_LIBC_LOCK)
        return is_called_from(thread, none, allocator) ? ALLOCATOR_LOCK : NO_KNOWN_LOCK;
    if (thread->wait.kind != WAIT_MUTEX)
        return NO_KNOWN_LOCK;
    const struct module *module = module_at(capture, thread->wait.object);
    if (module && matches_any(module->name, loader))
        return LOADER_LOCK;
    return is_called_from(thread, fortran, fortran_io) ? FORTRAN_UNIT_LOCK : NO_KNOWN_LOCK;
}

static void read_wait_for_thread(struct capture *capture, struct thread *thread,
                                 enum wait_kind called)
{
    uint64_t arguments[CPU_ARGUMENTS];
    if (!read_arguments(capture, thread, arguments))
        return;
    read_futex_wait(capture, thread, is_futex_kind(called) ? called : WAIT_NONE, arguments);
    thread->wait.known_lock = known_lock_of(capture, thread);
    if (thread->wait.kind == WAIT_CONDITION)
        read_gil_wait(capture, thread);
}

/* The calls for I/O take a descriptor first, but for those that take a path or a message queue. */
static const char *file_of(struct capture *capture, const struct thread *thread, const char *call)
{
    uint64_t arguments[CPU_ARGUMENTS];
    char path[256] = "";
    if (!read_arguments(capture, thread, arguments) || strncmp(call, "msg", 3) == 0)
        return NULL;
    if (strncmp(call, "open", 4) == 0) {
        uint64_t address = arguments[is_named(call, "openat")];
        for (size_t i = 0;
             i + 1 < sizeof path && memory_read(capture, address + i, 1, &path[i]) && path[i];)
            i++;
        return *path ? arena_text(ARENA(capture), path) : NULL;
    }
    const ompdr_host_t *host = &capture->host;
    const char *file = host->file_name ? host->file_name(host->data, (int)arguments[0]) : NULL;
    return file ? arena_text(ARENA(capture), file)
                : arena_printf(ARENA(capture), "descriptor %d", (int)arguments[0]);
}

/* The system call by the kernel's word, or else by the code's. It is null if neither tells, and
 * empty for one that is not listed. */
static const char *call_of(struct capture *capture, const struct thread *thread, bool has_routine)
{
    const ompdr_thread_facts_t *facts = &captured_thread(thread)->facts;
    const struct cpu *cpu = capture->code.cpu;
    const char *call = facts->in_system_call ? system_call_name(cpu, facts->system_call) : NULL;
    /* A call that was resumed after a stop goes by another number, but keeps its arguments. */
    if (facts->in_system_call && !is_named(call, "restart_syscall"))
        return call ? call : "";
    int number = has_routine ? -1 : system_call_at(&capture->code, thread->frames.items[0].pc);
    if (number < 0)
        return NULL;
    call = system_call_name(cpu, number);
    return call ? call : "";
}

void read_system_wait(struct capture *capture, struct thread *thread)
{
    if (!thread->is_asleep)
        return;
    const char *routine = waiting_routine(capture, thread);
    const char *call = call_of(capture, thread, routine);
    enum wait_kind called = kind_named(routine);
    bool call_is_unknown = !call;
    if (is_named(call, "futex") || (call_is_unknown && is_futex_kind(called))) {
        read_wait_for_thread(capture, thread, called);
        return;
    }
    /* Without a number or a name, only arguments that fit a futex in memory can tell. */
    if (call_is_unknown && !called) {
        read_wait_for_thread(capture, thread, called);
        if (!thread->wait.blocked)
            thread->wait = (struct wait){0};
        return;
    }
    if (call_is_unknown)
        call = routine ? routine + strspn(routine, "_") : NULL;
    enum wait_kind kind = kind_named(call);
    /* Other calls, such as sched_yield, come back by themselves. */
    if (!kind)
        return;
    thread->wait = (struct wait){.kind = kind,
                                 .certainty = EXACT,
                                 .is_timed = kind == WAIT_SLEEP,
                                 .is_shared = kind != WAIT_SLEEP,
                                 .name = arena_text(ARENA(capture), call)};
    if (kind == WAIT_IO)
        thread->wait.file = file_of(capture, thread, thread->wait.name);
}
