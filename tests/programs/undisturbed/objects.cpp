/* Thread-local objects that need a global one, and exceptions in tasks. */
#include "../record.h"

#include <cstdio>
#include <memory>
#include <mutex>

static std::unique_ptr<std::mutex> table_mutex(new std::mutex);

struct Counter {
    long count = 0;
    ~Counter()
    {
        std::puts(table_mutex ? "a counter has ended" : "a counter has outlived the table");
    }
};

static thread_local Counter counter;

SCENARIO(counters)
{
#pragma omp parallel for num_threads(4)
    for (int i = 0; i < 100; i++)
        counter.count++;
    std::puts("done");
}

SCENARIO(exceptions)
{
    int caught = 0;
#pragma omp parallel num_threads(2)
#pragma omp task
    try {
        throw 1;
    } catch (int) {
        post(&caught);
    }
    std::printf("%d\n", caught);
}
