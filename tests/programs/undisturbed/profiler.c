/* Another preloaded library that wraps an entry point. */
#include <dlfcn.h>
#include <stdio.h>

void GOMP_parallel(void (*function)(void *), void *data, unsigned size, unsigned flags)
{
    printf("a region of %u\n", size);
    ((__typeof__(&GOMP_parallel))dlsym(RTLD_NEXT, "GOMP_parallel"))(function, data, size, flags);
}
