/* walk PID: times a whole walk with the libompd.so that the loader finds. Prints JSON. */
#include "support/walk.h"
#include "support/process.h"

#include <stdio.h>
#include <time.h>

/* The ICVs that both libraries have. */
enum { SHARED_ICVS = 30, ROUNDS = 15 };

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int count, char **arguments)
{
    if (count != 2 || ompd_initialize(201811, &tool_callbacks) != ompd_rc_ok)
        return 2;
    struct walk walk = {.subject = open_process(arguments[1]), .last_icv = SHARED_ICVS};
    double start = seconds();
    walk_open(&walk);
    if (!walk.space)
        return 1;
    long opening_reads = tally.reads;
    walk_threads(&walk);
    double first = seconds() - start, best = first;
    for (int round = 0; round < ROUNDS; round++) {
        tally.reads = walk.regions = walk.tasks = 0;
        start = seconds();
        walk_threads(&walk);
        double took = seconds() - start;
        best = took < best ? took : best;
    }
    printf("{\"first\":%g,\"again\":%g,\"opening_reads\":%ld,\"reads\":%ld,\"regions\":%ld,"
           "\"tasks\":%ld}\n",
           first, best, opening_reads, tally.reads, walk.regions, walk.tasks);
    return 0;
}
