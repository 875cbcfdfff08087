// Exceptions that nothing catches in their own thread.
#include "record.h"

#include <exception>
#include <stdexcept>
#include <string>
#include <vector>

namespace
{

struct solver_error : std::exception {
    std::string text = "the matrix is singular, and this text is long";
};

template <void (*fail)()> void fail_in_worker()
{
    try {
#pragma omp parallel num_threads(3)
        if (omp_get_thread_num() == 2) {
            CAUSES("crash");
            fail();
        }
    } catch (...) {
        say("\"caught\":true");
    }
}

__attribute__((noinline)) void check()
{
    say("\"line\":%d", __LINE__ + 1);
    throw std::domain_error("not finite");
}

__attribute__((noinline)) void factorize()
{
    throw solver_error();
}

__attribute__((noinline)) void look_up()
{
    std::vector<int> values(3);
    values.at(static_cast<size_t>(argument(0, 7)))++;
}

__attribute__((noinline)) void pass_on()
{
    std::rethrow_exception(std::make_exception_ptr(std::runtime_error("passed on")));
}

void give_up()
{
    std::terminate();
}

} // namespace

SCENARIO(standard_error)
{
    fail_in_worker<check>();
}

SCENARIO(own_type)
{
    fail_in_worker<factorize>();
}

SCENARIO(out_of_range)
{
    fail_in_worker<look_up>();
}

SCENARIO(rethrown)
{
    fail_in_worker<pass_on>();
}

SCENARIO(terminates)
{
    fail_in_worker<give_up>();
}
