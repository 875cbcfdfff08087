/* A library to preload, which wraps the start of threads and a lock routine, as profilers do. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

struct start {
    void *(*function)(void *);
    void *argument;
};

static int locks_taken;

static void *run_thread(void *data)
{
    struct start *start = data;
    void *result = start->function(start->argument);
    free(start);
    return result;
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*function)(void *),
                   void *argument)
{
    __typeof__(pthread_create) *create = dlsym(RTLD_NEXT, "pthread_create");
    struct start *start = malloc(sizeof *start);
    *start = (struct start){function, argument};
    return create(thread, attributes, run_thread, start);
}

void omp_set_lock(void *lock)
{
    void (*set_lock)(void *) = dlsym(RTLD_NEXT, "omp_set_lock");
    set_lock(lock);
    locks_taken++;
}
