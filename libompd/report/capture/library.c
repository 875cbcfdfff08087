#include "report/capture/library.h"

#include "base/arena.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* Ours lies beside this one, in the build tree and when installed. */
static const char *own_library(char path[PATH_MAX])
{
    static const char name[] = "libompd.so";
    Dl_info self;
    char real[PATH_MAX];
    if (!dladdr(name, &self) || !realpath(self.dli_fname, real))
        return name;
    snprintf(path, PATH_MAX, "%.*s%s", (int)(strrchr(real, '/') + 1 - real), real, name);
    return path;
}

char *library_load(struct library *library, const char *path)
{
    char own[PATH_MAX], message[PATH_MAX + 128];
    const char *missing = NULL;
    path = path ? path : own_library(own);
    library->module = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    if (!library->module)
        return allocated(strdup(dlerror()));
#define LOAD(name) (library->name = (__typeof__(library->name))dlsym(library->module, #name))
#define NEED(name) missing = LOAD(name) ? missing : #name;
#define WANT(name) library->extended &= LOAD(name) != NULL;
    library->extended = true;
    STANDARD_FUNCTIONS(NEED)
    EXTENSION_FUNCTIONS(WANT)
    if (!missing)
        return NULL;
    dlclose(library->module);
    snprintf(message, sizeof message, "%s is not an OMPD library: it has no %s", path, missing);
    return allocated(strdup(message));
}

const char *rc_name(ompd_rc_t rc)
{
    static const char *const names[] = {"ok",
                                        "unavailable",
                                        "inconsistent data",
                                        "bad input",
                                        "damaged data",
                                        "unsupported",
                                        "not tracked",
                                        "incompatible",
                                        "unreadable memory",
                                        "unwritable memory",
                                        "out of memory",
                                        "incomplete",
                                        "callback error",
                                        "incompatible handle"};
    return (size_t)rc < COUNT_OF(names) ? names[rc] : "unknown error";
}
