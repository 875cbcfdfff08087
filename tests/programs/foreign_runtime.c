/* Another maker's OpenMP runtime: it has the usual entry points, and a layout of its own. It has
 * one team, whose workers wait on a condition variable between regions. */
#include <pthread.h>
#include <stdarg.h>
#include <stdint.h>

enum { MAX_THREADS = 64, MAX_ARGUMENTS = 4, DEFAULT_SIZE = 4 };

typedef void (*clang_body)(int *, int *, void *, void *, void *, void *);

static struct {
    pthread_mutex_t mutex, critical;
    pthread_cond_t change;
    int size, wanted, workers, arrived;
    unsigned regions, barriers;
    void (*gcc_body)(void *);
    clang_body clang_body;
    void *arguments[MAX_ARGUMENTS];
} team = {.mutex = PTHREAD_MUTEX_INITIALIZER,
          .critical = PTHREAD_MUTEX_INITIALIZER,
          .change = PTHREAD_COND_INITIALIZER};

static _Thread_local int number;

__attribute__((noinline)) static void meet(void)
{
    pthread_mutex_lock(&team.mutex);
    unsigned passed = team.barriers;
    if (++team.arrived >= team.size) {
        team.arrived = 0;
        team.barriers++;
        pthread_cond_broadcast(&team.change);
    }
    while (passed == team.barriers)
        pthread_cond_wait(&team.change, &team.mutex);
    pthread_mutex_unlock(&team.mutex);
}

__attribute__((noinline)) static void take_part(void)
{
    void **shared = team.arguments;
    int own = number;
    if (team.gcc_body)
        team.gcc_body(shared[0]);
    else
        team.clang_body(&own, &own, shared[0], shared[1], shared[2], shared[3]);
    meet();
}

static void *work(void *own_number)
{
    number = (int)(intptr_t)own_number;
    for (unsigned seen = 0;;) {
        pthread_mutex_lock(&team.mutex);
        while (seen == team.regions || number >= team.size)
            pthread_cond_wait(&team.change, &team.mutex);
        seen = team.regions;
        pthread_mutex_unlock(&team.mutex);
        take_part();
    }
    return NULL;
}

static void fork_team(int size)
{
    pthread_t thread;
    pthread_mutex_lock(&team.mutex);
    team.size = size > 0 && size <= MAX_THREADS ? size : DEFAULT_SIZE;
    team.regions++;
    while (team.workers + 1 < team.size)
        pthread_create(&thread, NULL, work, (void *)(intptr_t)++team.workers);
    pthread_cond_broadcast(&team.change);
    pthread_mutex_unlock(&team.mutex);
    take_part();
}

int omp_get_thread_num(void)
{
    return number;
}

void GOMP_parallel(void (*body)(void *), void *data, int size)
{
    team.gcc_body = body;
    team.arguments[0] = data;
    fork_team(size);
}

void GOMP_barrier(void)
{
    meet();
}

void GOMP_critical_start(void)
{
    pthread_mutex_lock(&team.critical);
}

void GOMP_critical_end(void)
{
    pthread_mutex_unlock(&team.critical);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): these are the names that Clang calls. */
int __kmpc_global_thread_num(void)
{
    return number;
}

void __kmpc_push_num_threads(void *place, int thread, int size)
{
    (void)place, (void)thread;
    team.wanted = size;
}

void __kmpc_fork_call(void *place, int count, clang_body body, ...)
{
    va_list arguments;
    (void)place;
    va_start(arguments, body);
    for (int i = 0; i < count && i < MAX_ARGUMENTS; i++)
        team.arguments[i] = va_arg(arguments, void *);
    va_end(arguments);
    team.clang_body = body;
    fork_team(team.wanted);
}

void __kmpc_barrier(void)
{
    meet();
}

void __kmpc_critical(void)
{
    pthread_mutex_lock(&team.critical);
}

void __kmpc_end_critical(void)
{
    pthread_mutex_unlock(&team.critical);
}
/* NOLINTEND(bugprone-reserved-identifier) */
