/* The agent holds no module open, so dlclose() unloads what it always would. The agent wraps it to
 * forget those modules, since others may come to lie at their addresses. */
#include "agent/agent.h"

static atomic_int readers, closers;

/* No wait is for ever. The other thread may be running a destructor that waits for this one, or
 * may have been left behind by fork(). Either way it is not changing the list of modules. */
static void await_none(const atomic_int *count)
{
    enum { MAX_NAPS = 200 };
    for (int naps = 0; *count && naps < MAX_NAPS; naps++)
        nap();
}

void begin_reading_modules(void)
{
    readers++;
    if (closers) {
        readers--;
        await_none(&closers);
        readers++;
    }
}

void end_reading_modules(void)
{
    readers--;
}

/* The loader keeps its list still while it calls this. */
static int forget_unloaded(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)module, (void)size, (void)unused;
    forget_unloaded_callers();
    forget_unloaded_runtimes();
    return 1;
}

EXPORTED int dlclose(void *handle)
{
    static int (*_Atomic next)(void *);
    if (!next)
        next = (int (*)(void *))next_definition(first_module(), "dlclose");
    closers++;
    await_none(&readers);
    int result = next(handle);
    dl_iterate_phdr(forget_unloaded, NULL);
    closers--;
    return result;
}
