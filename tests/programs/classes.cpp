// Regions in a template's method and in a lambda.
#include "record.h"

#include <mutex>

namespace physics
{
template <typename Number> struct Solver {
    __attribute__((noinline)) void solve(int initial)
    {
#pragma omp parallel num_threads(2)
        {
            int outer = IMPLICIT(initial);
            auto refine = [outer] {
#pragma omp task if (0)
                {
                    EXPLICIT(outer);
                    park();
                }
            };
            refine();
        }
    }
};
} // namespace physics

static std::mutex guarded;

SCENARIO(locks_twice)
{
    expect(1);
#pragma omp parallel num_threads(1)
    {
        std::lock_guard<std::mutex> first(guarded);
        WAITS("working", std::lock_guard<std::mutex> second(guarded));
    }
}

SCENARIO(method)
{
    expect(2);
    physics::Solver<double>().solve(INITIAL());
}
