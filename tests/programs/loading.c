/* Loads runtimes and unloads them, and uses none itself. Paths come from the environment. */
#include "record.h"

#include <dlfcn.h>

static void run_region_of(void *module)
{
    void (*run_region)(int, void (*)(void)) = dlsym(module, "run_region");
    run_region(3, park);
}

static void *run_in_new_namespace(void *path)
{
    run_region_of(dlmopen(LM_ID_NEWLM, path, RTLD_NOW));
    return NULL;
}

SCENARIO(new_namespace)
{
    expect(1);
    park();
    expect(3);
    run_in_new_namespace(getenv("MODULE"));
}

/* The module and its runtime go, but the last module in the loader's list stays as it is. */
SCENARIO(unload_in_the_middle)
{
    void *module = dlopen(getenv("MODULE"), RTLD_NOW);
    dlopen("libanl.so.1", RTLD_NOW);
    dlopen("libutil.so.1", RTLD_NOW);
    expect(1);
    park();
    dlclose(module);
    expect(1);
    park();
}
