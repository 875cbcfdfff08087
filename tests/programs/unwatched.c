/* Healthy programs that could tell that they are traced. Each prints what it has seen. */
#include "record.h"

#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>

enum { LARGE = 4 << 20 };

static volatile sig_atomic_t handled;
static char *page;
static sigjmp_buf recovery;

static void count(int signal)
{
    (void)signal;
    handled++;
}

static void finish(void)
{
    fflush(stdout);
    exit(0);
}

static double milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* Sends signals that are ignored until the parent kills it. */
static int start_pest(void)
{
    static const int signals[] = {SIGWINCH, SIGCHLD, SIGCONT, SIGURG, SIGPIPE};
    signal(SIGPIPE, SIG_IGN);
    int parent = getpid(), pest = fork();
    if (pest != 0)
        return pest;
    for (int i = 0;; i++) {
        if (kill(parent, signals[i % 5]) != 0)
            _exit(0);
        usleep(3000);
    }
}

SCENARIO(timed_waits)
{
    int pest = start_pest();
    struct epoll_event event;
    double began = milliseconds();
    int result = epoll_wait(epoll_create1(0), &event, 1, 200);
    printf("epoll_wait %d, early %d\n", result, milliseconds() - began < 200);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR2);
    result = sigtimedwait(&set, NULL, &(struct timespec){0, 100000000});
    printf("sigtimedwait %d, %s\n", result, strerror(errno));
    printf("usleep %d\n", usleep(50000));
    signal(SIGALRM, count);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 50000}, {0, 50000}}, NULL);
    result = epoll_wait(epoll_create1(0), &event, 1, 100000);
    printf("with a timer %d, %s, handled %d\n", result, strerror(errno), handled > 0);
    kill(pest, SIGKILL);
    finish();
}

static unsigned char sent[LARGE], received[LARGE];

/* The other end slowly takes all that is sent, and sends it back, for each of the rounds. */
static int connect_to_echo(int rounds)
{
    enum { STEP = 1 << 16 };
    int ends[2];
    for (int i = 0; i < LARGE; i++)
        sent[i] = (unsigned char)(i % 251);
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    if (fork() != 0)
        return ends[0];
    close(ends[0]);
    while (rounds-- > 0) {
        for (int at = 0; at < LARGE && recv(ends[1], received + at, STEP, MSG_WAITALL) > 0;
             at += STEP)
            usleep(500);
        for (int at = 0; at < LARGE && write(ends[1], received + at, STEP) > 0; at += STEP)
            usleep(500);
    }
    _exit(0);
}

static void print_transfer(const char *call, ssize_t size)
{
    printf("%s %zd\n", call, size);
    if (strncmp(call, "recv", strlen("recv")) != 0)
        return;
    printf("differs %d\n", memcmp(sent, received, LARGE));
    memset(received, 0, LARGE);
}

SCENARIO(long_transfers)
{
    enum { CUT = LARGE / 3 };
    int pest = start_pest(), echo = connect_to_echo(3);
    struct iovec from[] = {{sent, CUT}, {NULL, 0}, {sent + CUT, LARGE - CUT}};
    struct iovec into[] = {{received, CUT}, {NULL, 0}, {received + CUT, LARGE - CUT}};
    print_transfer("write", write(echo, sent, LARGE));
    print_transfer("recv", recv(echo, received, LARGE, MSG_WAITALL));
    print_transfer("writev", writev(echo, from, 3));
    print_transfer("recv", recv(echo, received, LARGE, MSG_WAITALL));
    print_transfer("sendmsg", sendmsg(echo, &(struct msghdr){.msg_iov = from, .msg_iovlen = 3}, 0));
    print_transfer("recvmsg",
                   recvmsg(echo, &(struct msghdr){.msg_iov = into, .msg_iovlen = 3}, MSG_WAITALL));
    kill(pest, SIGKILL);
    finish();
}

SCENARIO(job_control)
{
    int status, child;
    printf("children at first %d\n", (int)wait(NULL));
    child = fork();
    if (child == 0) {
#pragma omp parallel num_threads(3)
        for (;;)
            pause();
    }
    usleep(20000);
    kill(child, SIGSTOP);
    waitpid(child, &status, WUNTRACED);
    printf("stopped %x\n", status);
    kill(child, SIGCONT);
    waitpid(child, &status, WCONTINUED);
    printf("continued %x\n", status);
    kill(child, SIGTERM);
    waitpid(child, &status, 0);
    printf("ended %x\n", status);
    finish();
}

SCENARIO(exec_from_worker)
{
#pragma omp parallel num_threads(3)
    if (omp_get_thread_num() == 2)
        execlp("sh", "sh", "-c", "grep '^Sig[BI]' /proc/self/status; ls /proc/self/fd; exit 7",
               NULL);
}

static void unprotect(int signal)
{
    count(signal);
    /* NOLINTNEXTLINE(bugprone-signal-handler): it is a bare system call. */
    mprotect(page, 4096, PROT_READ | PROT_WRITE);
}

static void recover(int signal)
{
    siglongjmp(recovery, signal);
}

/* As a virtual machine does. It ends with an ordinary failure. */
SCENARIO(harmless_faults)
{
    page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, unprotect);
#pragma omp parallel num_threads(2)
    for (int i = 0; i < 100 && omp_get_thread_num() == 1; i++) {
        *(volatile char *)page = 1;
        mprotect(page, 4096, PROT_NONE);
    }
    signal(SIGSEGV, recover);
    if (!sigsetjmp(recovery, 1))
        *(volatile char *)page = 1;
    printf("handled %d\n", handled);
    fflush(stdout);
    exit(1);
}

static void exit_at_once(int signal)
{
    _exit(signal == SIGSEGV ? argument(1, 0) : 99);
}

static void raise_again(int number)
{
    signal(number, SIG_DFL);
    raise(number);
}

static void kill_process(int number)
{
    signal(number, SIG_DFL);
    kill(getpid(), number);
}

static void call_abort(int signal)
{
    (void)signal;
    abort();
}

/* This one is not healthy: the first argument chooses how its handler ends it. */
SCENARIO(handled_crash)
{
    void (*const handlers[])(int) = {SIG_DFL, exit_at_once, raise_again, kill_process, call_abort};
    signal(SIGSEGV, handlers[argument(0, 0)]);
#pragma omp parallel num_threads(3)
    if (omp_get_thread_num() == 2) {
        say("\"line\":%d", __LINE__ + 1);
        *(volatile char *)(page + 64) = 1;
    }
}

/* Its work is done when its standard input ends. */
SCENARIO(works_until_told)
{
    static volatile int is_told;
    say("\"ready\":%d", getpid());
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 0) {
        getchar();
        is_told = 1;
    } else {
        while (!is_told)
            usleep(1000);
    }
    finish();
}
