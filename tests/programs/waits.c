/* Threads that wait by other means than the runtime's. Each is stuck for good, unless the argument
 * is 1: then another thread only sleeps before it would end the wait. */
#include "record.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/stat.h>

pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
pthread_barrier_t gate;
pthread_once_t once = PTHREAD_ONCE_INIT;
sem_t semaphore;
volatile int flag;
static int held, result;

/* Thread 1 waits, thread 2 could end that, and the primary goes on to the barrier. */
static void play(void (*prepare)(void), void (*wait)(void), const char *finding)
{
    int is_healthy = argument(0, 0);
    expect(3);
#pragma omp parallel num_threads(3)
    {
        int number = omp_get_thread_num();
        if (number == 2 && prepare)
            prepare();
        if (number == 2)
            post(&held);
        await(&held, 1);
        if (number == 1 && !is_healthy)
            CAUSES(finding);
        if (number == 2 && is_healthy)
            park();
        arrive();
        if (number == 1)
            wait();
        post(&result);
    }
}

static void await_condition(void)
{
    pthread_mutex_lock(&mutex);
    pthread_cond_wait(&condition, &mutex);
    pthread_mutex_unlock(&mutex);
}

SCENARIO(condition_variable)
{
    play(NULL, await_condition, "stall");
}

static void await_semaphore(void)
{
    sem_wait(&semaphore);
    post(&result);
}

SCENARIO(empty_semaphore)
{
    sem_init(&semaphore, 0, 0);
    play(NULL, await_semaphore, "stall");
}

static void await_gate(void)
{
    pthread_barrier_wait(&gate);
    post(&result);
}

SCENARIO(pthread_barrier)
{
    pthread_barrier_init(&gate, NULL, 2);
    play(NULL, await_gate, "stall");
}

static void start_reading(void)
{
    pthread_rwlock_rdlock(&rwlock);
}

static void start_writing(void)
{
    pthread_rwlock_wrlock(&rwlock);
    post(&result);
}

SCENARIO(behind_reader)
{
    play(start_reading, start_writing, "stall");
}

SCENARIO(behind_writer)
{
    play(start_writing, start_reading, "deadlock");
}

static void lock_stream(void)
{
    flockfile(stderr);
}

static void use_stream(void)
{
    fputs("never\n", stderr);
    post(&result);
}

SCENARIO(stream)
{
    play(lock_stream, use_stream, "deadlock");
}

static void initialize_again(void)
{
    pthread_once(&once, initialize_again);
    post(&result);
}

SCENARIO(once_twice)
{
    play(NULL, initialize_again, "stall");
}

static void take_mutex(void)
{
    pthread_mutex_lock(&mutex);
    post(&result);
}

static void *want_mutex(void *unused)
{
    take_mutex();
    return unused;
}

static void join_helper(void)
{
    pthread_t helper;
    pthread_create(&helper, NULL, want_mutex, NULL);
    pthread_join(helper, NULL);
    post(&result);
}

SCENARIO(join)
{
    play(take_mutex, join_helper, "deadlock");
}

static void spin(void)
{
    while (!flag)
        continue;
}

SCENARIO(spins)
{
    play(NULL, spin, "stall");
}

static void spin_and_yield(void)
{
    while (!flag)
        sched_yield();
}

SCENARIO(yields)
{
    play(NULL, spin_and_yield, "stall");
}

/* What a compiler makes of a flag that is not atomic. */
static void spin_on_copy(void)
{
    if (!flag)
        for (;;)
            __asm__ volatile("");
}

SCENARIO(hoisted)
{
    play(NULL, spin_on_copy, "stall");
}

static void read_fifo(void)
{
    char byte;
    mkfifo("input", 0600);
    result += (int)read(open("input", O_RDWR), &byte, 1);
}

SCENARIO(reads)
{
    play(NULL, read_fifo, "straggler");
}

/* As a library does that splits its work among exactly as many threads as it has asked for. */
__attribute__((noinline)) static void meet(int threads)
{
    int arrived = 0;
#pragma omp parallel num_threads(threads)
    {
        post(&arrived);
        arrive();
        while (__atomic_load_n(&arrived, __ATOMIC_SEQ_CST) < threads)
            continue;
    }
}

/* The argument is the size of the outer team. */
SCENARIO(short_team)
{
    int outer = argument(0, 2); /* NOLINT(*DeadStores) */
    expect(2);
#pragma omp parallel num_threads(outer)
    meet(argument(1, 3));
    sleep(300);
}

/* A correct program, which libomp 14 does not finish under KMP_HOT_TEAMS_MAX_LEVEL=0. */
SCENARIO(larger_team_with_tasks)
{
    expect(1);
#pragma omp parallel num_threads(2)
    post(&result);
    arrive();
#pragma omp parallel num_threads(4)
#pragma omp task
    post(&result);
    park();
}

SCENARIO(loads_tables)
{
    expect(1);
    void *library = dlopen(getenv("LIBRARY"), RTLD_NOW);
    void (*build_tables)(void) = (void (*)(void))dlsym(library, "build_tables");
    build_tables();
    park();
}

/* A correct program. From version 15, libomp looks only at the first of the tasks that have a
 * priority. That is the third parent, which a thread that waits inside another may not begin. */
SCENARIO(children_behind_a_stranger)
{
    static int queued, begun;
    expect(1);
    arrive();
#pragma omp parallel num_threads(2)
#pragma omp single
    for (int parent = 0; parent < 3; parent++) {
#pragma omp task priority(1)
        {
            post(&begun);
            await(&begun, 2);
            await(&queued, 3);
#pragma omp task priority(1)
            post(&result);
#pragma omp taskwait
        }
        post(&queued);
    }
    park();
}
