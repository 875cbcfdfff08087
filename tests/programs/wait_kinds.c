/* Waits whose form depends on the runtime's settings. Each waiter says what it waits for. */
#include "record.h"

#include <dlfcn.h>

enum { LOCK_WAITERS = 8 };

omp_lock_t named_lock, own_locks[LOCK_WAITERS];
omp_nest_lock_t named_nest_lock;
/* The code that takes these does not show which they are. */
omp_lock_t *volatile hidden_lock;
omp_nest_lock_t *volatile hidden_nest_lock;
/* This reads as a test-and-set lock that the first thread holds. */
int lookalike = 0x103;
static int held, result, threads_to_make = -1, stays_in_create;

static void will_wait(const char *kind, const void *object)
{
    say("\"waits\":\"%s\",\"object\":%lu", kind, (unsigned long)object);
    arrive();
}

/* The first argument is a hint, which GCC's header does not let a program pass. */
static void make_locks(omp_lock_t *lock, omp_nest_lock_t *nest_lock)
{
#ifdef __clang__
    omp_init_lock_with_hint(lock, (omp_lock_hint_t)argument(0, 0));
    omp_init_nest_lock_with_hint(nest_lock, (omp_lock_hint_t)argument(0, 0));
#else
    omp_init_lock(lock);
    omp_init_nest_lock(nest_lock);
#endif
    /* The second argument moves the tickets on. */
    for (int i = 0; i < argument(1, 0); i++) {
        omp_set_lock(lock);
        omp_unset_lock(lock);
    }
}

static void enter_critical(int stays)
{
#pragma omp critical(update)
    if (stays) {
        post(&held);
        park();
    }
}

static void wait_for_lock(int number)
{
    omp_set_lock(&own_locks[number]);
    await(&held, 1);
    if (number == 0) {
        will_wait("lock", &named_lock);
        omp_set_lock(&named_lock);
    } else if (number <= 2) {
        will_wait("lock", hidden_lock);
        omp_set_lock(hidden_lock);
    } else if (number == 3) {
        will_wait("nest_lock", &named_nest_lock);
        omp_set_nest_lock(&named_nest_lock);
    } else if (number <= 5) {
        will_wait("nest_lock", hidden_nest_lock);
        omp_set_nest_lock(hidden_nest_lock);
    } else {
        will_wait("critical", NULL);
        enter_critical(0);
    }
    omp_unset_lock(&own_locks[number]);
}

SCENARIO(locks)
{
    expect(LOCK_WAITERS + 1);
    hidden_lock = malloc(sizeof(omp_lock_t));
    hidden_nest_lock = malloc(sizeof(omp_nest_lock_t));
    make_locks(&named_lock, &named_nest_lock);
    make_locks(hidden_lock, hidden_nest_lock);
    for (int i = 0; i < LOCK_WAITERS; i++)
        omp_init_lock(&own_locks[i]);
#pragma omp parallel num_threads(LOCK_WAITERS + 1)
    if (omp_get_thread_num() == 0) {
        omp_set_lock(&named_lock);
        omp_set_lock(hidden_lock);
        omp_set_nest_lock(&named_nest_lock);
        omp_set_nest_lock(hidden_nest_lock);
        enter_critical(1);
    } else {
        wait_for_lock(omp_get_thread_num() - 1);
    }
}

SCENARIO(free_lock)
{
    expect(1);
    omp_init_lock(&named_lock);
    say("\"lock\":%lu,\"lookalike\":%lu", (unsigned long)&named_lock, (unsigned long)&lookalike);
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1)
        park();
}

/* The arguments are the thread that is late, and whether the others wait at the region's end. */
SCENARIO(barrier)
{
    expect(6);
#pragma omp parallel num_threads(6)
    {
#pragma omp barrier
        if (omp_get_thread_num() == argument(0, 0))
            park();
        will_wait("barrier", NULL);
        if (!argument(1, 0)) {
#pragma omp barrier
        }
        post(&result);
    }
}

SCENARIO(cancelled)
{
    expect(3);
#pragma omp parallel num_threads(3)
    {
        if (omp_get_thread_num() == 2)
            park();
        will_wait("barrier", NULL);
#pragma omp cancel parallel if (omp_get_thread_num() == 1)
#pragma omp barrier
        post(&result);
    }
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                   void *data)
{
    __typeof__(&pthread_create) create = dlsym(RTLD_NEXT, "pthread_create");
    if (threads_to_make >= 0 && threads_to_make-- == 0)
        park();
    int result = create(thread, attributes, run, data);
    if (stays_in_create)
        park();
    return result;
}

static void start_team(int size)
{
#pragma omp parallel num_threads(size)
    post(&result);
}

/* The last thread of a team is never made. The argument is 1 for a nested team. */
SCENARIO(starting)
{
    expect(1);
    omp_set_nested(1);
    start_team(2);
    threads_to_make = 1;
    if (argument(0, 0)) {
#pragma omp parallel num_threads(1)
        start_team(3);
    }
    start_team(4);
}

/* A worker runs, and its creator has not yet learned its pthread_t. */
SCENARIO(unnamed_worker)
{
    expect(1);
    stays_in_create = 1;
#pragma omp parallel num_threads(2)
    post(&result);
}

/* The task is between two one-thread regions, of which the inner has no frame in the runtime. */
SCENARIO(task_outside_if0)
{
    expect(1);
#pragma omp parallel num_threads(1)
#pragma omp task
#pragma omp parallel if (0)
    park();
}

static void offload_to_host(int late)
{
#pragma omp parallel num_threads(3)
    {
        say("\"member\":%d", omp_get_thread_num());
        if (omp_get_thread_num() == late) {
#pragma omp target
            park();
        }
        arrive();
    }
}

static void *offload_as_root(void *unused)
{
    offload_to_host(0);
    return unused;
}

/* The argument is 0 for a worker, 1 for a nested team's worker, and 2 for a second root. */
SCENARIO(target_on_host)
{
    expect(3);
    omp_set_nested(1);
    if (argument(0, 0) == 0) {
        offload_to_host(2);
    } else if (argument(0, 0) == 1) {
#pragma omp parallel num_threads(1)
        offload_to_host(2);
    } else {
        pthread_t root;
        pthread_create(&root, NULL, offload_as_root, NULL);
        pthread_join(root, NULL);
    }
}

SCENARIO(skipped_ordered)
{
    expect(2);
#pragma omp parallel for ordered schedule(static, 1) num_threads(2)
    for (int i = 0; i < 2; i++) {
        if (i == 0) {
#pragma omp ordered
            park();
        }
        will_wait("ordered", NULL);
    }
}

/* The second thread yields for ever, and has no task to switch to. */
SCENARIO(yielding)
{
    expect(2);
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 0) {
        park();
    } else {
#pragma omp task
        post(&result);
        will_wait("nothing", NULL);
        for (;;) {
#pragma omp taskyield
        }
    }
}
