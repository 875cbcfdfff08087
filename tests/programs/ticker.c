/* Preloaded into an application, it measures from the inside how long that is paused. A thread
 * sleeps in short steps, and reports each gap, less the time that it has waited for a processor. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

enum { STEP_MICROSECONDS = 200, TIME_LIMIT_SECONDS = 600 };

static double seconds_not_queued(int statistics)
{
    char text[100] = "", *rest;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    if (pread(statistics, text, sizeof text - 1, 0) <= 0)
        abort();
    strtod(text, &rest);
    return (double)now.tv_sec + ((double)now.tv_nsec - strtod(rest, NULL)) / 1e9;
}

static void *tick(void *unused)
{
    int statistics = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
    for (double last = seconds_not_queued(statistics);;) {
        usleep(STEP_MICROSECONDS);
        double now = seconds_not_queued(statistics);
        if (now - last > 2 * STEP_MICROSECONDS / 1e6)
            dprintf(STDOUT_FILENO, "\n{\"paused\":%f}\n", now - last);
        last = now;
    }
    return unused;
}

__attribute__((constructor)) static void start_ticking(void)
{
    pthread_t thread;
    unsetenv("LD_PRELOAD");
    alarm(TIME_LIMIT_SECONDS);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    pthread_create(&thread, NULL, tick, NULL);
}
