/* A library that hangs in a region while the loader runs its constructor. */
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

__attribute__((constructor)) static void construct(void)
{
    alarm(300);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
#pragma omp parallel num_threads(2)
    {
#pragma omp barrier
#pragma omp master
        dprintf(STDOUT_FILENO, "{\"ready\":%d}\n", getpid());
        pause();
    }
}
