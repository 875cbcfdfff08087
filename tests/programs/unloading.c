/* A program without OpenMP unloads a library, and with it the runtime, under the pool's threads. */
#include <dlfcn.h>
#include <unistd.h>

static void do_nothing(void) {}

/* Run with OMP_WAIT_POLICY=active, so that the workers are in the runtime's code. */
int main(int count, char **arguments)
{
    void *module = dlopen(arguments[count - 1], RTLD_NOW);
    void (*run_region)(int, void (*)(void)) = dlsym(module, "run_region");
    run_region(2, do_nothing);
    dlclose(module);
    sleep(20);
    return 0;
}
