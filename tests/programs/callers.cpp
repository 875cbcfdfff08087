/* Libraries that hang on a lock which they never name. */
#include <cstdlib>
#include <omp.h>
#include <vector>

extern "C" void call_from_workers(void (*callback)())
{
#pragma omp parallel num_threads(3)
    if (omp_get_thread_num() != 0)
        callback();
}

/* A worker's first use of it registers a destructor, under the loader's lock. */
static thread_local std::vector<int> scratch;

__attribute__((constructor)) static void build_tables()
{
    if (!getenv("BUILD_TABLES"))
        return;
#pragma omp parallel num_threads(3)
    scratch.push_back(omp_get_thread_num());
}
