/* A library with a region, for a program that loads it with its own copy of a runtime. */
#include <omp.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

void run_region(int size, void (*body)(void))
{
#pragma omp parallel num_threads(size)
    {
#pragma omp critical
        dprintf(STDOUT_FILENO, "{\"lwp\":%ld,\"team_size\":%d,\"thread_num\":%d}\n",
                syscall(SYS_gettid), omp_get_num_threads(), omp_get_thread_num());
        body();
    }
}
