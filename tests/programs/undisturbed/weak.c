/* It uses a runtime only if there is one. */
#include <stdio.h>

__attribute__((weak)) void omp_set_lock(void *lock);
__attribute__((weak)) void GOMP_barrier(void);
__attribute__((weak)) void __kmpc_fork_call(void);
__attribute__((weak)) void *ompt_start_tool(unsigned version, const char *runtime);

int main(void)
{
    if (GOMP_barrier)
        GOMP_barrier();
    printf("%d %d %d %d\n", omp_set_lock != NULL, GOMP_barrier != NULL, __kmpc_fork_call != NULL,
           ompt_start_tool != NULL);
    return 0;
}
