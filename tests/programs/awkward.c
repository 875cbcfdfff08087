/* Processes that are hard to look at without changing them. */
#include "record.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/wait.h>

/* epoll_wait fails with EINTR after any stop. */
SCENARIO(system_calls)
{
    expect(2);
#pragma omp parallel num_threads(2)
    {
        struct epoll_event event;
        int poller = epoll_create1(0);
        arrive();
        if (omp_get_thread_num())
            epoll_wait(poller, &event, 1, -1);
        else
            sleep(300);
        say("\"disturbed\":%d", errno);
    }
}

/* The parent of vfork cannot be stopped. */
SCENARIO(uninterruptible)
{
    expect(2);
#pragma omp parallel num_threads(2)
    {
        arrive();
        if (omp_get_thread_num() == 0 || vfork() == 0) /* NOLINT(*vfork*) */
            sleep(300);                                /* NOLINT(*Vfork) */
        _exit(0);
    }
}

SCENARIO(loading)
{
    expect(2);
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 0) {
        park();
    } else {
        arrive();
        for (;;)
            dlclose(dlopen("libresolv.so.2", RTLD_NOW));
    }
}

static omp_lock_t grid[2][3];
static struct {
    int count;
    struct {
        double value;
        omp_lock_t guard;
    } cells[4];
} table;

SCENARIO(locks_in_parts)
{
    omp_lock_t *locks[] = {&grid[1][2], &table.cells[3].guard};
    omp_init_lock(locks[0]);
    omp_init_lock(locks[1]);
    expect(2);
#pragma omp parallel num_threads(2)
    {
        omp_set_lock(locks[omp_get_thread_num()]);
#pragma omp barrier
        arrive();
        omp_set_lock(locks[1 - omp_get_thread_num()]);
    }
}

static void *outlive(void *unused)
{
#pragma omp parallel num_threads(2)
    park();
    return unused;
}

SCENARIO(main_has_exited)
{
    pthread_t thread;
    expect(2);
    pthread_create(&thread, NULL, outlive, NULL);
    pthread_exit(NULL);
}

/* The first argument is in gigabytes. */
SCENARIO(large_heap)
{
    size_t size = (size_t)argument(0, 10) << 30;
    char *heap = mmap(NULL, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    for (size_t at = 0; at < size; at += 64 << 20)
        heap[at] = 1;
    expect(4);
#pragma omp parallel num_threads(4)
    park();
}
