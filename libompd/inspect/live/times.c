#include "inspect/live/times.h"

#include "inspect/live/live.h"

#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CPUS = 8192 };

void read_thread_times(void *unused, int lwp, ompdr_thread_times_t *times)
{
    char text[PAGE], *rest;
    uint64_t set[MAX_CPUS / 64];
    struct live_thread thread = {.lwp = lwp};
    (void)unused;
    proc_read(lwp, "schedstat", text);
    times->ran = strtoull(text, &rest, 10);
    times->waited = strtoull(rest, NULL, 10);
    thread_read_status(&thread);
    times->sleeps = thread.status.sleeps;
    if (sched_getaffinity(lwp, sizeof set, (cpu_set_t *)set) != 0)
        return;
    times->cpu_count = CPU_COUNT_S(sizeof set, (cpu_set_t *)set);
    for (size_t i = 0; i < COUNT_OF(set); i++)
        times->cpu_set = hash_word(times->cpu_set, set[i]);
}

/* Reads up to two numbers from a control group's file. Those that it lacks stay as they are. */
static void read_numbers(const char *mount, const char *group, const char *name, long long *first,
                         long long *second)
{
    char path[2 * PATH_MAX], text[64] = "", *end;
    snprintf(path, sizeof path, "%s%s/%s", mount, group, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    if (fgets(text, sizeof text, file))
        *first = strtoll(text, &end, 10);
    if (*first > 0 && second)
        *second = strtoll(end, NULL, 10);
    fclose(file);
}

/* The first version of control groups has a tree for each controller, and two files for a quota. */
static int quota_of(const char *group, bool is_unified)
{
    long long quota = 0, period = 0;
    if (is_unified) {
        read_numbers("/sys/fs/cgroup", group, "cpu.max", &quota, &period);
    } else {
        read_numbers("/sys/fs/cgroup/cpu", group, "cpu.cfs_quota_us", &quota, NULL);
        read_numbers("/sys/fs/cgroup/cpu", group, "cpu.cfs_period_us", &period, NULL);
    }
    return quota > 0 && period > 0 && quota / period < MAX_CPUS ? (int)(quota * 1000 / period) : 0;
}

static int least_quota(char *group, bool is_unified)
{
    int least = 0;
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        *end = 0;
        int quota = quota_of(group, is_unified);
        if (quota && (!least || quota < least))
            least = quota;
    }
    return least;
}

int read_cpu_quota(int pid)
{
    char text[PAGE], *lines = text;
    int quota = 0;
    proc_read(pid, "cgroup", text);
    /* Each line is "id:controllers:path". */
    while (lines && !quota) {
        char *line = strsep(&lines, "\n");
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        bool has_cpu = line && (strcmp(controllers, "cpu") == 0 || strstr(controllers, "cpu,") ||
                                strstr(controllers, ",cpu"));
        if (line && (has_cpu || !*controllers))
            quota = least_quota(line, !*controllers);
    }
    return quota;
}
