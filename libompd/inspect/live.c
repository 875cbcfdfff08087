/* Stops a live process, and lets it go as it was. PTRACE_SEIZE sends no signal, and the kernel
 * undoes it when the tracing thread ends, however it ends. */
#include "inspect/image.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MAX_ROUNDS = 100, POLL_MICROSECONDS = 50, DISK_PATIENCE_MS = 100, PATIENCE_MS = 5000 };

struct tracee {
    int lwp;
    bool stopped, gone, got_signal;
};

struct attachment {
    struct image *image;
    VECTOR(struct tracee *) tracees;
    struct table by_lwp;
    void (*examine)(struct image *image, void *data);
    void *data;
    const char *problem;
};

static int open_proc(int lwp, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", lwp, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static size_t read_proc(int lwp, const char *name, char text[PAGE])
{
    int file = open_proc(lwp, name);
    ssize_t size = file < 0 ? 0 : read(file, text, PAGE - 1);
    if (file >= 0)
        close(file);
    text[size > 0 ? size : 0] = 0;
    return size > 0 ? (size_t)size : 0;
}

/* The value of a line in a thread's status, or an empty string. */
static const char *status_of(int lwp, const char *key, char text[PAGE])
{
    read_proc(lwp, "status", text);
    const char *line = strstr(text, key);
    return line ? line + strlen(key) : "";
}

static bool has_ended(int lwp)
{
    char text[PAGE];
    return strchr("ZX", *status_of(lwp, "\nState:\t", text));
}

static const char *explain_refusal(struct image *image, int lwp, int error)
{
    char text[PAGE];
    long tracer = strtol(status_of(lwp, "\nTracerPid:\t", text), NULL, 10);
    if (tracer)
        return arena_printf(&image->arena,
                            "process %ld is already tracing it; use `ompd why` in that debugger, "
                            "or detach it first",
                            tracer);
    if (strtol(status_of(lwp, "\nUid:\t", text), NULL, 10) != (long)geteuid() && geteuid() != 0)
        return "it belongs to another user; run as that user, or with sudo";
    return arena_printf(
        &image->arena,
        "the kernel refuses to attach (%s); run with sudo, set kernel.yama.ptrace_scope to 0, give "
        "a container SYS_PTRACE, or inspect a core",
        strerror(error));
}

/* Returns how many threads are new. */
static size_t seize_threads(struct attachment *attachment)
{
    struct image *image = attachment->image;
    size_t before = attachment->tracees.count;
    DIR *folder = opendir(arena_printf(&image->arena, "/proc/%d/task", image->stop.pid));
    for (const struct dirent *entry; folder && !attachment->problem && (entry = readdir(folder));) {
        int lwp = (int)strtol(entry->d_name, NULL, 10);
        if (lwp <= 0 || table_get(&attachment->by_lwp, (uint64_t)lwp))
            continue;
        if (ptrace(PTRACE_SEIZE, lwp, NULL, NULL) != 0) {
            int error = errno;
            attachment->problem =
                error == ESRCH || has_ended(lwp) ? NULL : explain_refusal(image, lwp, error);
            continue;
        }
        ptrace(PTRACE_INTERRUPT, lwp, NULL, NULL);
        struct tracee *tracee = NEW(&image->arena, struct tracee, 1);
        tracee->lwp = lwp;
        PUSH(&image->arena, attachment->tracees, tracee);
        *table_at(&image->arena, &attachment->by_lwp, (uint64_t)lwp) = tracee;
    }
    if (folder)
        closedir(folder);
    return attachment->tracees.count - before;
}

static void read_registers(struct image *image, const struct tracee *tracee, bool by_our_request)
{
    uint64_t set[KERNEL_REGISTERS] = {0};
    struct iovec vector = {set, sizeof set};
    if (ptrace(PTRACE_GETREGSET, tracee->lwp, NT_PRSTATUS, &vector) != 0)
        return;
    image_add_thread(image, tracee->lwp)->registers = cpu_registers(image->machine, set);
    if (by_our_request && !tracee->got_signal && cpu_restart_call(set))
        ptrace(PTRACE_SETREGSET, tracee->lwp, NT_PRSTATUS, &vector);
}

static void poll_tracee(struct image *image, struct tracee *tracee)
{
    /* A signal that we do not take off the queue is still delivered if we are killed. */
    siginfo_t event = {0};
    tracee->gone = waitid(P_PID, (id_t)tracee->lwp, &event,
                          WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) != 0 ||
                   (event.si_pid && event.si_code != CLD_TRAPPED);
    if (tracee->gone || !event.si_pid)
        return;
    tracee->stopped = event.si_status >> 8 == PTRACE_EVENT_STOP;
    if (tracee->stopped) {
        read_registers(image, tracee, (event.si_status & 0xff) == SIGTRAP);
        return;
    }
    tracee->got_signal = true;
    ptrace(PTRACE_INTERRUPT, tracee->lwp, NULL, NULL);
    ptrace(PTRACE_CONT, tracee->lwp, NULL, (long)(event.si_status & 0xff));
}

static long milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void await_stops(struct attachment *attachment, size_t first)
{
    char text[PAGE];
    long start = milliseconds();
    for (size_t i = first; i < attachment->tracees.count; i++) {
        struct tracee *tracee = attachment->tracees.items[i];
        for (poll_tracee(attachment->image, tracee); !tracee->stopped && !tracee->gone;
             poll_tracee(attachment->image, tracee)) {
            long waited = milliseconds() - start;
            if (waited > DISK_PATIENCE_MS &&
                (waited > PATIENCE_MS ||
                 strchr("DZX", *status_of(tracee->lwp, "\nState:\t", text))))
                break;
            usleep(POLL_MICROSECONDS);
        }
    }
}

/* The kernel still tells where a thread in uninterruptible sleep is: its last two numbers. */
static void add_unstoppable(struct image *image, int lwp)
{
    char text[PAGE];
    struct registers *registers = &image_add_thread(image, lwp)->registers;
    int stack_pointer = cpu_facts(image->machine)->stack_pointer;
    read_proc(lwp, "syscall", text);
    for (const char *number = text; (number = strstr(number, " 0x")); number++) {
        registers->values[stack_pointer] = registers->pc;
        registers->pc = strtoull(number, NULL, 16);
        registers->known = 1U << stack_pointer;
    }
    PROBLEM(image,
            "LWP %d is in uninterruptible sleep, often on a disk or a network file system, so its "
            "registers could not be read",
            lwp);
}

static void read_mappings(struct image *image, int lwp)
{
    FILE *file = fdopen(open_proc(lwp, "maps"), "r");
    char *line = NULL, *rest;
    for (size_t size = 0; file && getline(&line, &size, file) > 0;) {
        struct mapping mapping = {.start = strtoull(line, &rest, 16)};
        mapping.end = strtoull(rest + 1, &rest, 16);
        mapping.offset = strtoull(rest + sizeof " rwxp", &rest, 16);
        const char *path = strchr(rest, '/');
        if (!path)
            continue;
        mapping.path = arena_printf(&image->arena, "%.*s", (int)strcspn(path, "\n"), path);
        PUSH(&image->arena, image->mappings, mapping);
    }
    free(line);
    if (file)
        fclose(file);
}

static const char *open_process(struct image *image)
{
    char text[PAGE];
    if (!image->threads.count)
        return "it has ended";
    /* The first thread may have exited. */
    image->live_lwp = image->threads.items[0]->lwp;
    image->memory = open_proc(image->live_lwp, "mem");
    if (image->memory < 0)
        return explain_refusal(image, image->live_lwp, errno);
    image_read_auxv(image, text, read_proc(image->live_lwp, "auxv", text));
    read_mappings(image, image->live_lwp);
    if (gethostname(text, HOST_NAME_MAX + 1) == 0)
        image->stop.host = arena_printf(&image->arena, "%s", text);
    return NULL;
}

static void *trace(void *data)
{
    struct attachment *attachment = data;
    struct image *image = attachment->image;
    /* Once all that are listed have stopped, none can start another. */
    for (size_t round = 0, count; round < MAX_ROUNDS && (count = seize_threads(attachment)) != 0;
         round++)
        await_stops(attachment, attachment->tracees.count - count);
    EACH (tracee, attachment->tracees)
        if (!tracee->stopped && !tracee->gone && !has_ended(tracee->lwp))
            add_unstoppable(image, tracee->lwp);
    if (!attachment->problem)
        attachment->problem = open_process(image);
    if (!attachment->problem)
        attachment->examine(image, attachment->data);
    EACH (tracee, attachment->tracees)
        ptrace(PTRACE_DETACH, tracee->lwp, NULL, NULL);
    return NULL;
}

const char *live_examine(struct image *image, int pid,
                         void (*examine)(struct image *image, void *data), void *data)
{
    char text[PAGE];
    struct attachment attachment = {.image = image, .examine = examine, .data = data};
    image->machine = cpu_native_machine();
    image->stop.pid = (int)strtol(status_of(pid, "\nTgid:\t", text), NULL, 10);
    if (!image->stop.pid)
        return "there is no such process";
    /* Suspending the inspector must not leave the process paused. */
    sigset_t suspend, before;
    sigemptyset(&suspend);
    sigaddset(&suspend, SIGTSTP);
    pthread_sigmask(SIG_BLOCK, &suspend, &before);
    /* A thread that never stopped cannot be detached, but is released when its tracer ends. */
    pthread_t tracer;
    int error = pthread_create(&tracer, NULL, trace, &attachment);
    if (!error)
        pthread_join(tracer, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error ? strerror(error) : attachment.problem;
}
