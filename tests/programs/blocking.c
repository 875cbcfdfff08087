/* Every blocking system call that a stop could disturb, each on its own thread. Those with a
 * timeout end by themselves. The others end after SIGUSR1. */
#include "record.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <mqueue.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <termios.h>

enum { SECONDS = 2, MILLISECONDS = SECONDS * 1000, LARGE = 1 << 20, SMALL = 100, MAX_CALLS = 64 };
#define TIMEOUT (&(struct timespec){SECONDS, 0})
#define VECTOR(size) (&(struct iovec){bytes, size})
#define MESSAGE(size) ((struct msghdr){.msg_iov = VECTOR(size), .msg_iovlen = 1})

static char bytes[LARGE];
static sigset_t all_signals;

/* What ends the calls that have no timeout. */
static struct peer {
    enum { DRAIN, FEED, CLOSE } action;
    int file;
} peers[MAX_CALLS];
static int peer_count;

static void add_peer(int action, int file)
{
    peers[__atomic_fetch_add(&peer_count, 1, __ATOMIC_SEQ_CST)] = (struct peer){action, file};
}

static int pipe_whose_peer_will(int action)
{
    int ends[2];
    if (pipe(ends) != 0)
        abort();
    add_peer(action, ends[action != DRAIN]);
    return ends[action == DRAIN];
}

static int socket_whose_peer_will(int action)
{
    int ends[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    if (action == FEED)
        send(ends[1], bytes, 1, 0);
    add_peer(action, ends[1]);
    return ends[0];
}

static int with_timeouts(int file)
{
    struct timeval timeout = {SECONDS, 0};
    setsockopt(file, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    setsockopt(file, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    return file;
}

/* There is nothing to read from it, and no room to write. */
static int stuck_socket(void)
{
    int ends[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    while (send(ends[0], bytes, LARGE, MSG_DONTWAIT) > 0)
        continue;
    return with_timeouts(ends[0]);
}

/* The kernel chooses its name. */
static int listener(void)
{
    int file = socket(AF_UNIX, SOCK_STREAM, 0);
    if (bind(file, &(struct sockaddr){.sa_family = AF_UNIX}, sizeof(sa_family_t)) != 0)
        abort();
    listen(file, 0);
    return with_timeouts(file);
}

static long connect_past_the_backlog(void)
{
    struct sockaddr_un name;
    socklen_t size = sizeof name;
    long result = getsockname(listener(), (struct sockaddr *)&name, &size);
    while (result == 0)
        result =
            connect(with_timeouts(socket(AF_UNIX, SOCK_STREAM, 0)), (struct sockaddr *)&name, size);
    return result;
}

static struct timespec *deadline(struct timespec *time)
{
    clock_gettime(CLOCK_REALTIME, time);
    time->tv_sec += SECONDS;
    return time;
}

static long wait_for_semaphore(void)
{
    sem_t semaphore;
    sem_init(&semaphore, 0, 0);
    return sem_timedwait(&semaphore, deadline(&(struct timespec){0}));
}

static long wait_for_system_v_semaphore(void)
{
    int set = semget(IPC_PRIVATE, 1, 0600);
    long result = semtimedop(set, &(struct sembuf){.sem_op = -1}, 1, TIMEOUT);
    semctl(set, 0, IPC_RMID);
    return result;
}

static long wait_for_message(void)
{
    char name[32];
    snprintf(name, sizeof name, "/blocking-%d", getpid());
    struct mq_attr sizes = {.mq_maxmsg = 1, .mq_msgsize = 1};
    mqd_t queue = mq_open(name, O_CREAT | O_RDONLY, 0600, &sizes);
    mq_unlink(name);
    return mq_timedreceive(queue, bytes, SMALL, NULL, deadline(&(struct timespec){0}));
}

static long wait_for_aio(void)
{
    aio_context_t context = 0;
    syscall(SYS_io_setup, 1, &context);
    return syscall(SYS_io_getevents, context, 1, 1, &(struct io_event){0}, TIMEOUT);
}

static long wait_for_ring(void)
{
    long ring = syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0});
    struct io_uring_getevents_arg extra = {.ts = (unsigned long)TIMEOUT};
    return syscall(SYS_io_uring_enter, ring, 0, 1, IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG,
                   &extra, sizeof extra);
}

static int timer(void)
{
    int file = timerfd_create(CLOCK_MONOTONIC, 0);
    timerfd_settime(file, 0, &(struct itimerspec){.it_value = *TIMEOUT}, NULL);
    return file;
}

static int terminal(void)
{
    struct termios modes;
    int master = posix_openpt(O_RDWR | O_NOCTTY);
    unlockpt(master);
    int file = open(ptsname(master), O_RDWR | O_NOCTTY);
    tcgetattr(file, &modes);
    cfmakeraw(&modes);
    modes.c_cc[VMIN] = 0;
    modes.c_cc[VTIME] = SECONDS * 10;
    tcsetattr(file, TCSANOW, &modes);
    return file;
}

static long wait_for_signal(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR2);
    return sigtimedwait(&set, NULL, TIMEOUT);
}

static long wait_for_child(void)
{
    pid_t child = fork();
    if (child == 0) {
        close_range(0, ~0U, 0);
        sleep(SECONDS);
        _exit(0);
    }
    return waitpid(child, NULL, 0) == child;
}

static long lock_file(bool by_flock)
{
    struct flock whole = {.l_type = F_WRLCK};
    long result = 0;
    for (int turn = 0; turn < 2; turn++) {
        int file = open(by_flock ? "flock" : "fcntl", O_CREAT | O_RDWR, 0600);
        if (turn == 0)
            add_peer(CLOSE, file);
        result = by_flock ? flock(file, LOCK_EX) : fcntl(file, F_OFD_SETLKW, &whole);
    }
    return result;
}

static int large_file(void)
{
    int file = memfd_create("large", 0);
    return ftruncate(file, LARGE) == 0 ? file : -1;
}

static int counter(void)
{
    int file = eventfd(0, 0);
    add_peer(FEED, file);
    return file;
}

#define EVENT &(struct epoll_event){0}, 1
#define TIMED_CALLS(CALL)                                                                      \
    CALL(read, read(stuck_socket(), bytes, SMALL))                                             \
    CALL(readv, readv(stuck_socket(), VECTOR(SMALL), 1))                                       \
    CALL(recvfrom, recv(stuck_socket(), bytes, SMALL, 0))                                      \
    CALL(recvmsg, recvmsg(stuck_socket(), &MESSAGE(SMALL), 0))                                 \
    CALL(recvmmsg, recvmmsg(stuck_socket(), &(struct mmsghdr){MESSAGE(SMALL), 0}, 1, 0, NULL)) \
    CALL(write, write(stuck_socket(), bytes, SMALL))                                           \
    CALL(writev, writev(stuck_socket(), VECTOR(SMALL), 1))                                     \
    CALL(sendto, send(stuck_socket(), bytes, SMALL, 0))                                        \
    CALL(sendmsg, sendmsg(stuck_socket(), &MESSAGE(SMALL), 0))                                 \
    CALL(sendmmsg, sendmmsg(stuck_socket(), &(struct mmsghdr){MESSAGE(SMALL), 0}, 1, 0))       \
    CALL(accept, accept(listener(), NULL, NULL))                                               \
    CALL(accept4, accept4(listener(), NULL, NULL, 0))                                          \
    CALL(connect, connect_past_the_backlog())                                                  \
    CALL(epoll_wait, epoll_wait(epoll_create1(0), EVENT, MILLISECONDS))                        \
    CALL(epoll_pwait, epoll_pwait(epoll_create1(0), EVENT, MILLISECONDS, &all_signals))        \
    CALL(epoll_pwait2, epoll_pwait2(epoll_create1(0), EVENT, TIMEOUT, NULL))                   \
    CALL(poll, poll(NULL, 0, MILLISECONDS))                                                    \
    CALL(ppoll, ppoll(NULL, 0, TIMEOUT, NULL))                                                 \
    CALL(select, select(0, NULL, NULL, NULL, &(struct timeval){SECONDS, 0}))                   \
    CALL(pselect, pselect(0, NULL, NULL, NULL, TIMEOUT, &all_signals))                         \
    CALL(nanosleep, syscall(SYS_nanosleep, TIMEOUT, NULL))                                     \
    CALL(clock_nanosleep, sleep(SECONDS))                                                      \
    CALL(futex_wait, syscall(SYS_futex, &(int){0}, FUTEX_WAIT_PRIVATE, 0, TIMEOUT))            \
    CALL(sem_timedwait, wait_for_semaphore())                                                  \
    CALL(semtimedop, wait_for_system_v_semaphore())                                            \
    CALL(mq_timedreceive, wait_for_message())                                                  \
    CALL(sigtimedwait, wait_for_signal())                                                      \
    CALL(io_getevents, wait_for_aio())                                                         \
    CALL(io_uring_enter, wait_for_ring())                                                      \
    CALL(read_timer, read(timer(), bytes, SMALL))                                              \
    CALL(read_terminal, read(terminal(), bytes, SMALL))                                        \
    CALL(wait4, wait_for_child())
#define UNTIMED_CALLS(CALL)                                                              \
    CALL(large_write, write(pipe_whose_peer_will(DRAIN), bytes, LARGE))                  \
    CALL(large_writev, writev(pipe_whose_peer_will(DRAIN), VECTOR(LARGE), 1))            \
    CALL(large_send, send(socket_whose_peer_will(DRAIN), bytes, LARGE, 0))               \
    CALL(large_sendmsg, sendmsg(socket_whose_peer_will(DRAIN), &MESSAGE(LARGE), 0))      \
    CALL(sendfile, sendfile(socket_whose_peer_will(DRAIN), large_file(), NULL, LARGE))   \
    CALL(recv_all, recv(socket_whose_peer_will(FEED), bytes, SMALL, MSG_WAITALL))        \
    CALL(read_pipe, read(pipe_whose_peer_will(FEED), bytes, SMALL))                      \
    CALL(read_counter, read(counter(), &(eventfd_t){0}, sizeof(eventfd_t)))              \
    CALL(splice, splice(pipe_whose_peer_will(FEED), NULL, large_file(), NULL, SMALL, 0)) \
    CALL(endless_ppoll,                                                                  \
         ppoll(&(struct pollfd){pipe_whose_peer_will(FEED), POLLIN, 0}, 1, NULL, NULL))  \
    CALL(flock, lock_file(true))                                                         \
    CALL(fcntl, lock_file(false))

#define DEFINE(name, call)        \
    static long call_##name(void) \
    {                             \
        return call;              \
    }
TIMED_CALLS(DEFINE)
UNTIMED_CALLS(DEFINE)

#define TIMED(name, call) {#name, call_##name, true},
#define UNTIMED(name, call) {#name, call_##name, false},
static const struct call {
    const char *name;
    long (*make)(void);
    bool is_timed;
} calls[] = {TIMED_CALLS(TIMED) UNTIMED_CALLS(UNTIMED)};
enum { CALL_COUNT = sizeof calls / sizeof *calls };

static void make_call(const struct call *call)
{
    pthread_sigmask(SIG_BLOCK, &all_signals, NULL);
    say("\"call\":\"%s\",\"timed\":%d", call->name, call->is_timed);
    arrive();
    double start = omp_get_wtime();
    long result = call->make();
    int error = result < 0 ? errno : 0;
    bool is_early = call->is_timed && omp_get_wtime() - start < SECONDS * 0.9;
    say("\"returned\":\"%s\",\"outcome\":[%ld,%d,%d]", call->name, result, error, is_early);
}

static void release(const struct peer *peer)
{
    static char sink[LARGE], ones[SMALL] = {1};
    if (peer->action == CLOSE)
        close(peer->file);
    else if (peer->action == FEED && write(peer->file, ones, SMALL) < 0)
        eventfd_write(peer->file, 1);
    for (long left = LARGE; peer->action == DRAIN && left > 0;)
        left -= read(peer->file, sink, LARGE);
}

SCENARIO(every_call)
{
    sigfillset(&all_signals);
    expect(CALL_COUNT + 1);
#pragma omp parallel num_threads(CALL_COUNT + 1)
    if (omp_get_thread_num() > 0) {
        make_call(&calls[omp_get_thread_num() - 1]);
    } else {
        park();
        for (int i = 0; i < peer_count; i++)
            release(&peers[i]);
    }
}

/* One write takes all of the time, but is woken over and over, so that it often seems to run. */
SCENARIO(streaming)
{
    enum { HUGE = 1 << 30 };
    int ends[2];
    char *zeroes = mmap(NULL, HUGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pipe(ends) != 0)
        abort();
    if (fork() == 0) {
        close(ends[1]);
        while (read(ends[0], bytes, LARGE) > 0)
            usleep(argument(0, 0));
        _exit(0);
    }
    expect(2);
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 0) {
        park();
    } else {
        arrive();
        for (;;)
            say("\"whole\":%d", write(ends[1], zeroes, HUGE) == HUGE);
    }
}
