/* A library that uses OpenMP while the loader's locks are held, and whenever it is called. */
#include <link.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

static int count;
static omp_nest_lock_t lock;

/* Only the worker calls these entry points, so it is the first to need them. */
static void run_region(const char *occasion)
{
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1) {
#pragma omp critical
        count++;
#pragma omp taskwait
    }
    printf("%s: %d\n", occasion, count);
}

__attribute__((constructor)) static void load(void)
{
    if (getenv("IN_CONSTRUCTOR"))
        run_region("constructor");
}

__attribute__((destructor)) static void unload(void)
{
    if (getenv("IN_DESTRUCTOR"))
        run_region("destructor");
}

static int visit_module(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)module, (void)size, (void)unused;
    run_region("list of modules");
    return 1;
}

void list_modules(void)
{
    dl_iterate_phdr(visit_module, NULL);
}

void region(void)
{
    run_region("region");
}

/* It starts no thread, so its runtime can be unloaded. It ends in a tail call. */
void locks(void)
{
    omp_init_nest_lock(&lock);
    omp_set_nest_lock(&lock);
    printf("depth %d\n", omp_test_nest_lock(&lock));
    omp_unset_nest_lock(&lock);
    omp_unset_nest_lock(&lock);
}
