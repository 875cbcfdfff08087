/* The agent's own start and end, and those of threads. */
#include "agent/agent.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { PAUSE_SOFT = 1 };

_Thread_local struct thread this_thread;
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

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t thread_key;
static bool has_key, has_forked;

static void end_thread(void *unused)
{
    (void)unused;
    if (this_thread.has_begun)
        ompd_bp_thread_end();
    this_thread.has_begun = false;
}

static void note_fork(void)
{
    has_forked = true;
}

static void name_library(void)
{
    static const char name[] = "libompd.so";
    static char path[PATH_MAX + sizeof name];
    static const char *locations[] = {path, NULL};
    Dl_info self;
    if (!dladdr(path, &self) || !realpath(self.dli_fname, path))
        return;
    memcpy(strrchr(path, '/') + 1, name, sizeof name);
    ompd_dll_locations = locations;
    ompd_dll_locations_valid();
}

static void start(void)
{
    has_key = pthread_key_create(&thread_key, end_thread) == 0;
    pthread_atfork(NULL, NULL, note_fork);
    ompdx_agent_registry.thread_offset = (uintptr_t)&this_thread.shared - (uintptr_t)pthread_self();
    describe_stubs(&ompdx_agent_registry);
    publish();
    ompdx_agent_registry.ready = 1;
    name_library();
}

/* Another library's constructor may use OpenMP before this one runs. */
__attribute__((constructor)) static void load(void)
{
    pthread_once(&once, start);
}

void begin_thread(void)
{
    this_thread.has_begun = true;
    load();
    if (has_key)
        pthread_setspecific(thread_key, &this_thread);
    ompd_bp_thread_begin();
}

/* libomp ends its workers at exit. libgomp would leave them to be killed, with no event. */
__attribute__((destructor)) static void unload(void)
{
    bool is_outside = !this_thread.shared.top && !this_thread.shared.base.enter_frame;
    for (struct runtime *runtime = known_runtimes();
         runtime && this_thread.has_begun && is_outside && !has_forked; runtime = runtime->next)
        if (!runtime->invoke_microtask && runtime->pause)
            runtime->pause(PAUSE_SOFT);
    end_thread(NULL);
}

struct agent_scope *push_bracket(struct agent_scope value)
{
    struct agent_scope *scope = agent_alloc(sizeof *scope);
    *scope = value;
    push_scope(scope);
    return scope;
}

struct agent_scope *current_bracket(enum agent_scope_kind kind)
{
    struct agent_scope *scope = current_scope();
    return scope->kind == (int32_t)kind && !scope->exit_frame && !scope->enter_frame ? scope : NULL;
}
