/* The agent's own start and end, and those of threads. */
#include "agent/agent.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

_Thread_local struct agent_local this_thread;
EXPORTED struct agent_registry ompdx_agent_registry = {.version = AGENT_VERSION};
EXPORTED const char **ompd_dll_locations;

/* Each differs, so that no tool folds them into one. */
#define BREAKPOINT(name)                                \
    EXPORTED __attribute__((noinline)) void name(void)  \
    {                                                   \
        __asm__ volatile("" : : "r"(#name) : "memory"); \
    }

BREAKPOINT(ompd_dll_locations_valid)
BREAKPOINT(ompd_bp_parallel_begin)
BREAKPOINT(ompd_bp_parallel_end)
BREAKPOINT(ompd_bp_task_begin)
BREAKPOINT(ompd_bp_task_end)
BREAKPOINT(ompd_bp_thread_begin)
BREAKPOINT(ompd_bp_thread_end)
BREAKPOINT(ompd_bp_teams_begin)
BREAKPOINT(ompd_bp_teams_end)
BREAKPOINT(ompd_bp_target_begin)
BREAKPOINT(ompd_bp_target_end)
/* Tools look these two up. They announce a device's address space, and the library opens none. */
BREAKPOINT(ompd_bp_device_begin)
BREAKPOINT(ompd_bp_device_end)

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t thread_key;
static bool has_key;

static void end_thread(void *unused)
{
    (void)unused;
    if (this_thread.has_begun)
        ompd_bp_thread_end();
    this_thread.has_begun = false;
    give_up_slots();
}

static void name_library(void)
{
    static const char name[] = "libompd.so";
    static char path[PATH_MAX + sizeof name];
    static const char *locations[] = {path, NULL};
    if (!realpath(agent_module()->l_name, path))
        return;
    memcpy(strrchr(path, '/') + 1, name, sizeof name);
    ompd_dll_locations = locations;
    ompd_dll_locations_valid();
}

static void start(void)
{
    int saved_errno = errno;
    has_key = pthread_key_create(&thread_key, end_thread) == 0;
    note_initial_modules();
    ompdx_agent_registry.thread_offset = (uintptr_t)&this_thread.shared - (uintptr_t)pthread_self();
    describe_stubs(&ompdx_agent_registry);
    publish();
    ompdx_agent_registry.ready = 1;
    name_library();
    errno = saved_errno;
}

__attribute__((constructor)) static void load(void)
{
    pthread_once(&once, start);
    clear_weak_references();
}

void begin_thread(void)
{
    this_thread.has_begun = true;
    /* Another library's constructor may use OpenMP before the agent's has run. */
    pthread_once(&once, start);
    if (has_key)
        pthread_setspecific(thread_key, &this_thread);
    ompd_bp_thread_begin();
}

/* Unlike nanosleep(), the bare system call is no cancellation point. */
void nap(void)
{
    enum { NAP_NANOSECONDS = 100 * 1000 };
    int saved_errno = errno;
    syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
    errno = saved_errno;
}

/* libgomp leaves its workers to be killed at exit, so they get no event. Ending them would run
 * destructors of the program's that otherwise never run. */
__attribute__((destructor)) static void unload(void)
{
    end_thread(NULL);
}

/* GCC's AddressSanitizer refuses to start if a library is loaded before it, for fear that it has
 * a malloc() of its own. The agent has none. */
EXPORTED const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
