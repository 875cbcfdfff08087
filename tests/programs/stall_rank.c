/* Preloaded into an MPI application, it stalls the rank that gets a real-time signal. The signal's
 * number says how, and the first one lets the rank go on. */
#include <dlfcn.h>
#include <mpi.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum way { GOES_ON, COMPUTES, READS, WAITS_IN_HANDLER, WAY_COUNT };
enum { TIME_LIMIT_SECONDS = 600 };

static volatile sig_atomic_t way;
static volatile double result;
static int pipe_ends[2];
static sem_t never_posted;

static void say(const char *key)
{
    dprintf(STDOUT_FILENO, "\n{\"%s\":%d}\n", key, getpid());
}

/* The handlers do not restart system calls, so the signal that releases a rank also wakes it. */
static void stall(void)
{
    char byte;
    say("stalled");
    while (way != GOES_ON) {
        if (way == COMPUTES)
            result = result / 2 + 1;
        else if (way == READS)
            result = (double)read(pipe_ends[0], &byte, 1);
        else
            sem_wait(&never_posted);
    }
    say("released");
}

static void choose_way(int signal)
{
    way = signal - SIGRTMIN;
    if (way == WAITS_IN_HANDLER)
        stall();
}

__attribute__((constructor)) static void prepare(void)
{
    alarm(TIME_LIMIT_SECONDS);
    if (pipe(pipe_ends) != 0 || sem_init(&never_posted, 0, 0) != 0)
        _exit(1);
    for (int each = 0; each < WAY_COUNT; each++)
        sigaction(SIGRTMIN + each, &(struct sigaction){.sa_handler = choose_way}, NULL);
}

/* Open MPI's Fortran binding calls this name. */
int PMPI_Allreduce(const void *sent, void *received, int count, MPI_Datatype type, MPI_Op operation,
                   MPI_Comm communicator)
{
    enum { CALLS_AT_START = 100 };
    static __typeof__(PMPI_Allreduce) *next;
    static int calls;
    if (!next)
        next = (__typeof__(next))dlsym(RTLD_NEXT, "PMPI_Allreduce");
    if (calls <= CALLS_AT_START && calls++ == CALLS_AT_START)
        say("ready");
    if (way != GOES_ON)
        stall();
    return next(sent, received, count, type, operation, communicator);
}

int MPI_Allreduce(const void *sent, void *received, int count, MPI_Datatype type, MPI_Op operation,
                  MPI_Comm communicator)
{
    return PMPI_Allreduce(sent, received, count, type, operation, communicator);
}
