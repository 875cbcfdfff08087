/* Two transfers in opposite directions, each of which locks its source first. */
#include <omp.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

omp_nest_lock_t checking, savings;

static void transfer(omp_nest_lock_t *from, omp_nest_lock_t *to)
{
    omp_set_nest_lock(from);
    usleep(200 * 1000);
    omp_set_nest_lock(to);
    puts("transferred");
    omp_unset_nest_lock(to);
    omp_unset_nest_lock(from);
}

static void settle(void)
{
#pragma omp parallel num_threads(8)
    {
        if (omp_get_thread_num() == 2)
            transfer(&checking, &savings);
        if (omp_get_thread_num() == 5)
            transfer(&savings, &checking);
    }
}

int main(void)
{
    alarm(60);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    omp_init_nest_lock(&checking);
    omp_init_nest_lock(&savings);
    settle();
    return 0;
}
