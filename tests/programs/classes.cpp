// Regions in a template's method and in a lambda.
#include "record.h"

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

SCENARIO(method)
{
    expect(2);
    physics::Solver<double>().solve(INITIAL());
}
