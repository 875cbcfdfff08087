/* Tasks that no thread runs. Each directive says how many of its tasks have which status. */
#include "record.h"

#define MADE(status, count) \
    say("\"status\":\"%s\",\"count\":%d,\"line\":%d", status, count, __LINE__ + 1)

static int result, begun, cells[2];

/* Both runtimes run a task at once when a queue is long, so the counts stay small. */
SCENARIO(queued)
{
    expect(3);
#pragma omp parallel num_threads(3)
    {
        for (int i = 0; i < 10 + omp_get_thread_num(); i++) {
            MADE("queued", 1);
#pragma omp task
            post(&result);
        }
        park();
    }
}

/* Run with OMP_MAX_TASK_PRIORITY=9. */
SCENARIO(priorities)
{
    expect(2);
#pragma omp parallel num_threads(2)
    {
        for (int i = 0; i < 25; i++) {
            MADE("queued", 1);
#pragma omp task priority(i * 7 % 10)
            post(&result);
        }
        park();
    }
}

SCENARIO(blocked)
{
    expect(2);
#pragma omp parallel num_threads(2)
#pragma omp master
    {
        MADE("running", 1);
#pragma omp task depend(out : cells[0])
        {
            post(&begun);
            park();
        }
        await(&begun, 1);
        for (int i = 0; i < 5; i++) {
            MADE("blocked", 1);
#pragma omp task depend(in : cells[0])
            post(&result);
        }
        MADE("blocked", 1);
#pragma omp task depend(out : cells[0])
        post(&cells[0]);
        MADE("queued", 1);
#pragma omp task depend(out : cells[1])
        post(&cells[1]);
        MADE("blocked", 1);
#pragma omp task depend(in : cells[1])
        post(&begun);
        park();
    }
}

/* Blocked tasks count towards no limit. */
SCENARIO(chain)
{
    expect(2);
#pragma omp parallel num_threads(2)
    {
        if (omp_get_thread_num() == 0) {
            MADE("queued", 1);
#pragma omp task depend(out : cells[0])
            post(&result);
            for (int i = 1; i < argument(0, 40); i++) {
                if (i == 1)
                    MADE("blocked", argument(0, 40) - 1);
#pragma omp task depend(inout : cells[0])
                post(&cells[0]);
            }
        }
        park();
    }
}
