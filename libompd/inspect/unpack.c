#include "inspect/image.h"

#include <dlfcn.h>
#include <stdlib.h>

const char *unpack(struct arena *arena, const char *path, chunk_handler handle, void *data)
{
    void *library = dlopen("libompd-unpack.so", RTLD_LAZY);
    __typeof__(ompd_unpack) *run = library ? dlsym(library, "ompd_unpack") : NULL;
    if (!run)
        return arena_printf(arena, "%s", dlerror());
    char *problem = run(path, handle, data);
    const char *kept = problem ? arena_printf(arena, "%s", problem) : NULL;
    free(problem);
    return kept;
}
