/* Programs that run to their end under the agent. */
#include "record.h"

#include <dlfcn.h>
#include <sys/wait.h>

static int result;

/* Each directive names the level of its tasks. */
SCENARIO(nested_tasks)
{
    omp_set_nested(1);
#pragma omp parallel num_threads(2) /* level 1 */
    {
#pragma omp task /* level 1 */
        post(&result);
#pragma omp parallel num_threads(2) /* level 2 */
        {
#pragma omp task if (0) /* level 2 */
            {
#pragma omp task /* level 2 */
                post(&result);
#pragma omp taskwait
            }
        }
    }
#pragma omp parallel num_threads(1) /* level 1 */
    {
#pragma omp parallel num_threads(1) /* level 2 */
        post(&result);
    }
}

SCENARIO(league)
{
#pragma omp teams num_teams(2) thread_limit(1)
    post(&result);
}

/* Clang cuts such a task into parts. */
SCENARIO(untied_tasks)
{
#pragma omp parallel num_threads(1)
    for (int i = 0; i < 2; i++) {
#pragma omp task untied
        {
#pragma omp taskyield
            post(&result);
#pragma omp taskwait
            post(&result);
        }
    }
}

void GOMP_parallel_start(void (*function)(void *), void *data, unsigned size);
void GOMP_parallel_end(void);

static void count_member(void *counter)
{
    post(counter);
}

/* GCC before 4.9 compiled a region like this. */
SCENARIO(started_region)
{
    GOMP_parallel_start(count_member, &result, 2);
    count_member(&result);
    GOMP_parallel_end();
    if (result != 2)
        abort();
}

static void count_without_argument(const int *gtid, const int *thread_num)
{
    (void)gtid, (void)thread_num;
    post(&result);
}

static void count_with_argument(const int *gtid, const int *thread_num, int *counter)
{
    (void)gtid, (void)thread_num;
    post(counter);
}

/* Flang compiles `parallel if` like this. */
SCENARIO(conditional_forks)
{
    static struct {
        int words[4];
        const char *source;
    } location = {{0, 2}, ";unknown;unknown;0;0;;"};
    void (*fork_call_if)(void *, int, void *, int, void *) =
        (void (*)(void *, int, void *, int, void *))dlsym(RTLD_DEFAULT, "__kmpc_fork_call_if");
    omp_set_num_threads(2);
    for (int condition = 0; condition < 2; condition++) {
        fork_call_if(&location, 0, (void *)count_without_argument, condition, NULL);
        fork_call_if(&location, 1, (void *)count_with_argument, condition, &result);
    }
    if (result != 6)
        abort();
}

/* A plain lock can serve as a signal. */
SCENARIO(lock_as_signal)
{
    static omp_lock_t signal;
    omp_init_lock(&signal);
    expect(2);
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 0) {
        omp_set_lock(&signal);
        WAITS("lock", omp_set_lock(&signal));
    } else {
        park();
        omp_unset_lock(&signal);
    }
}

static void finish(void)
{
    say("\"result\":%d", result);
}

SCENARIO(constructs)
{
    long a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8, sum = 0;
    omp_lock_t lock;
    omp_init_lock(&lock);
#pragma omp parallel for reduction(+ : sum) schedule(guided) num_threads(3)
    for (int i = 0; i < 100; i++)
        sum += a + b + c + d + e + f + g + h;
#pragma omp parallel num_threads(3) reduction(task, + : sum)
    {
        int copied;
#pragma omp single copyprivate(copied)
        copied = 5;
#pragma omp task in_reduction(+ : sum)
        sum += copied;
#pragma omp sections
        {
#pragma omp section
            post(&result);
#pragma omp section
#pragma omp taskloop grainsize(2)
            for (int i = 0; i < 10; i++)
                post(&result);
        }
        while (!omp_test_lock(&lock))
            continue;
        omp_unset_lock(&lock);
    }
    result += (int)sum;
    finish();
}

/* Run with OMP_CANCELLATION=true. */
SCENARIO(cancels)
{
#pragma omp parallel num_threads(3)
    {
#pragma omp cancel parallel
        post(&result);
    }
#pragma omp parallel num_threads(2)
#pragma omp single
#pragma omp taskgroup
    for (int i = 0; i < 20; i++) {
#pragma omp task
        {
#pragma omp cancel taskgroup
            post(&result);
        }
    }
    finish();
}

SCENARIO(exits_inside)
{
#pragma omp parallel num_threads(3)
    {
#pragma omp barrier
        if (omp_get_thread_num() == argument(0, 0)) {
            finish();
            exit(0);
        }
        sleep(20);
    }
}

SCENARIO(forks_and_execs)
{
#pragma omp parallel num_threads(3)
    post(&result);
    /* libomp 16 hangs in a child's exit handlers. */
    if (fork() == 0) {
        alarm(20);
        (dlsym(RTLD_DEFAULT, "kmp_get_blocktime") ? _exit : exit)(0);
    }
    wait(NULL);
    finish();
    execl("/proc/self/exe", "events", "constructs", NULL);
}
