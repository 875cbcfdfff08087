/* A library that runs a region while it is being loaded, unless it is told to leave that for later.
 */
#include <cstdlib>
#include <omp.h>
#include <vector>

/* A worker's first use of it registers a destructor, under the loader's lock. */
static thread_local std::vector<int> scratch;

extern "C" void build_tables()
{
#pragma omp parallel num_threads(3)
    scratch.push_back(omp_get_thread_num());
}

__attribute__((constructor)) static void set_up()
{
    if (!getenv("BUILD_LATER"))
        build_tables();
}
