/* The threads and processes that are watched. */
#include "inspect/family.h"
#include "inspect/run/run.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <unistd.h>

struct member *member_find(const struct watcher *watcher, int lwp)
{
    EACH_MEMBER (member, watcher)
        if (member->lwp == lwp)
            return member;
    return NULL;
}

struct member *member_for(struct watcher *watcher, int lwp)
{
    struct member **link = &watcher->members;
    while (*link && (*link)->lwp != lwp)
        link = &(*link)->next;
    if (!*link) {
        *link = allocated(calloc(1, sizeof **link));
        (*link)->lwp = lwp;
        (*link)->pid = (int)status_number(lwp, "\nTgid:");
    }
    return *link;
}

void member_remove(struct watcher *watcher, int lwp)
{
    struct member **link = &watcher->members;
    while (*link && (*link)->lwp != lwp)
        link = &(*link)->next;
    struct member *member = *link;
    if (!member)
        return;
    *link = member->next;
    if (lwp == member->pid)
        watcher->departed[watcher->departures++ % KEPT_DEPARTURES] = lwp;
    if (lwp == watcher->program)
        watcher->program_has_ended = true;
    look_free(member->look);
    free(member);
}

/* The sender may have ended before its signal is taken, as /bin/kill does. */
bool is_from_outside_family(const struct watcher *watcher, const siginfo_t *info)
{
    if (info->si_code != SI_USER && info->si_code != SI_QUEUE && info->si_code != SI_TKILL)
        return info->si_code == SI_KERNEL;
    for (size_t i = 0; i < smaller(watcher->departures, KEPT_DEPARTURES); i++)
        if (watcher->departed[i] == info->si_pid)
            return false;
    return info->si_pid != getpid() && !member_find(watcher, info->si_pid);
}

bool has_signal_in(const char *status, const char *set, int signal)
{
    return strtoull(status_value(status, set), NULL, 16) >> (signal - 1) & 1;
}

/* A runtime may be linked into a program, but not into one of the system's own. */
bool may_use_openmp(int lwp)
{
    char link[64], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/%d/exe", lwp);
    if (readlink(link, path, sizeof path - 1) < 0)
        return false;
    bool is_systems = strncmp(path, "/usr/bin/", strlen("/usr/bin/")) == 0 ||
                      strncmp(path, "/bin/", strlen("/bin/")) == 0;
    return !is_systems || maps_runtime(lwp);
}

bool read_kernel_set(int lwp, uint64_t kernel_set[KERNEL_REGISTERS])
{
    struct iovec set = {kernel_set, KERNEL_REGISTERS * sizeof *kernel_set};
    return ptrace(PTRACE_GETREGSET, lwp, NT_PRSTATUS, &set) == 0;
}
