/* Starts the watcher, and becomes the program. */
#include "inspect/run/run.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* As a shell has them. */
enum { EXIT_CANNOT_EXECUTE = 126, EXIT_NOT_FOUND = 127 };

static void send_number(int channel, int number)
{
    send(channel, &number, sizeof number, MSG_NOSIGNAL);
}

/* Returns 0 if the other side has gone. */
static int receive_number(int channel)
{
    int number = 0;
    recv(channel, &number, sizeof number, MSG_WAITALL);
    return number;
}

/* Whoever reads from the program must see the end when the program closes its side. */
static void close_inherited_files(int output_device, int channel)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return;
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder)) {
        int file = (int)strtol(entry->d_name, NULL, 10);
        if (file != STDERR_FILENO && file != output_device && file != channel &&
            file != dirfd(folder))
            close(file);
    }
    closedir(folder);
}

static void attach(struct watcher *watcher)
{
    long options = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                   PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD;
    struct member *program = member_for(watcher, watcher->program);
    program->is_released = ptrace(PTRACE_SEIZE, watcher->program, NULL, options) != 0;
    if (program->is_released)
        tell("the program runs, but a crash will not be reported: it cannot be traced (%s); a "
             "debugger, kernel.yama.ptrace_scope above 1 or a container's rules may forbid that",
             strerror(errno));
}

static _Noreturn void become_watcher(struct watcher *watcher, int channel)
{
    /* A scheduler signals every process of a job, and the watcher must outlast the program. */
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    signal(SIGCHLD, SIG_DFL);
    setsid();
    close_inherited_files(watcher->output_device, channel);
    send_number(channel, getpid());
    if (!receive_number(channel))
        _exit(EXIT_FAILURE);
    attach(watcher);
    close(channel);
    elf_version(EV_CURRENT);
    /* libdw would send build IDs to that server while a process is paused. */
    unsetenv("DEBUGINFOD_URLS");
    watch_family(watcher);
    _exit(EXIT_SUCCESS);
}

/* The program must get no SIGCHLD for the watcher, and its wait() must not find it. A child that is
 * cloned with no exit signal is hidden so. Its own child is not even listed among the program's,
 * unless the program adopts orphans, as the first process of a container does. */
static bool start_watcher(struct watcher *watcher, const int channel[2])
{
    int adopts_orphans = getpid() == 1;
    if (!adopts_orphans)
        prctl(PR_GET_CHILD_SUBREAPER, &adopts_orphans);
    int child = (int)syscall(SYS_clone, 0L, NULL, NULL, NULL, NULL);
    if (child == 0) {
        if (!adopts_orphans && fork() != 0)
            _exit(EXIT_SUCCESS);
        become_watcher(watcher, channel[1]);
    }
    close(channel[1]);
    if (child > 0 && !adopts_orphans)
        waitpid(child, NULL, __WALL);
    int pid = receive_number(channel[0]);
    if (!pid)
        return false;
    /* By default, Yama lets only an ancestor trace a process, or one that the process names. */
    prctl(PR_SET_PTRACER, (unsigned long)pid);
    send_number(channel[0], 1);
    /* The watcher closes its side once it has attached. */
    receive_number(channel[0]);
    return true;
}

int run_program(int count, char **arguments)
{
    static struct watcher watcher;
    watcher.options = parse_run_options(count, arguments);
    watcher.program = getpid();
    watcher.output_device = check_output(watcher.options.output);
    /* These stand in for closed standard files, so that no other file gets their numbers. */
    for (int file = 0; file <= STDERR_FILENO; file++)
        if (fcntl(file, F_GETFD) < 0)
            open("/dev/null", O_RDWR | O_CLOEXEC);
    int channel[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) != 0 ||
        !start_watcher(&watcher, channel))
        tell("the program runs unwatched, since no process could be started to watch it");
    char **command = watcher.options.command;
    execvp(command[0], command);
    int error = errno;
    char *name = ompdr_printable(command[0]);
    tell("cannot run %s: %s", name, strerror(error));
    ompdr_free(name);
    return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}
