/* Watches threads through /proc, which does not disturb them. */
#include "inspect/live/live.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { POLL_MICROSECONDS = 200, LONG_RUN_NS = 200000 };

size_t proc_read(int lwp, const char *name, char text[PAGE])
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", lwp, lwp, name);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = file < 0 ? 0 : read(file, text, PAGE - 1);
    if (file >= 0)
        close(file);
    size_t size = got > 0 ? (size_t)got : 0;
    text[size] = 0;
    return size;
}

const char *status_value(const char *status, const char *key)
{
    const char *line = strstr(status, key);
    return line ? line + strlen(key) : "";
}

double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int64_t milliseconds(void)
{
    return (int64_t)(seconds_on(CLOCK_MONOTONIC) * 1000);
}

/* Reads it whole, since the lists of groups and processors make it long on some machines. */
void thread_read_status(struct live_thread *thread)
{
    char path[64], *text = NULL;
    size_t capacity = 0;
    snprintf(path, sizeof path, "/proc/%d/task/%d/status", thread->lwp, thread->lwp);
    FILE *file = fopen(path, "re");
    const char *lines = file && getdelim(&text, &capacity, 0, file) > 0 ? text : "";
    struct thread_status *status = &thread->status;
    status->state = *status_value(lines, "\nState:\t");
    status->sleeps = strtoull(status_value(lines, "\nvoluntary_ctxt_switches:"), NULL, 10);
    status->preemptions = strtoull(status_value(lines, "\nnonvoluntary_ctxt_switches:"), NULL, 10);
    /* The id in the innermost namespace comes last. */
    for (char *ids = (char *)status_value(lines, "\nNSpid:"); *ids == '\t';)
        status->own_lwp = (int)strtol(ids + 1, &ids, 10);
    if (!status->state || status->state == 'Z' || status->state == 'X')
        thread->activity = GONE;
    free(text);
    if (file)
        fclose(file);
}

/* The file has "running", or the call's number, any arguments, the stack pointer and the pc. */
static enum activity read_call(int lwp, struct system_call *call)
{
    char text[PAGE], *rest;
    *call = (struct system_call){.number = -1};
    if (!proc_read(lwp, "syscall", text) || text[0] == 'r')
        return RUNNING;
    call->number = (int)strtol(text, &rest, 10);
    for (size_t i = 0; call->number >= 0 && i < CPU_ARGUMENTS; i++)
        call->arguments[i] = strtoull(rest, &rest, 16);
    call->sp = strtoull(rest, &rest, 16);
    call->pc = strtoull(rest, &rest, 16);
    return call_is_fragile(call) ? ASLEEP_FRAGILE : ASLEEP;
}

void thread_observe(struct live_thread *thread)
{
    if (thread->activity == GONE)
        return;
    thread->activity = read_call(thread->lwp, &thread->call);
    if (thread->activity != ASLEEP_FRAGILE)
        return;
    /* The switches must be counted before the call is read, to prove later that it is the same. */
    thread_read_status(thread);
    if (thread->activity == GONE)
        return;
    if (thread->status.state == 'T' || thread->status.state == 't') {
        /* A signal or a tracer has stopped it, and has done whatever harm a stop does. */
        thread->activity = ASLEEP;
        return;
    }
    thread->makes_fragile_calls = true;
    thread->activity = read_call(thread->lwp, &thread->call);
}

static uint64_t run_nanoseconds(int lwp)
{
    char text[PAGE];
    proc_read(lwp, "schedstat", text);
    return strtoull(text, NULL, 10);
}

/* Both readings of the time lie between two equal counts of sleeps. */
static bool has_run_long(struct live_thread *thread)
{
    uint64_t run_ns = run_nanoseconds(thread->lwp);
    thread_read_status(thread);
    if (thread->sleeps_by_then == thread->status.sleeps)
        return run_ns >= thread->awake_since_ns + LONG_RUN_NS;
    thread->sleeps_by_then = thread->status.sleeps;
    thread->awake_since_ns = run_nanoseconds(thread->lwp);
    return false;
}

bool thread_await_quiet(struct live_thread *thread, int64_t deadline)
{
    for (;;) {
        thread_observe(thread);
        if (thread->activity != RUNNING || has_run_long(thread) || thread->activity == GONE)
            return true;
        if (milliseconds() > deadline)
            return false;
        usleep(POLL_MICROSECONDS);
    }
}

bool thread_has_slept_on(const struct live_thread *thread)
{
    struct live_thread now = *thread;
    if (read_call(now.lwp, &now.call) == RUNNING)
        return false;
    thread_read_status(&now);
    return now.activity != GONE && now.status.sleeps == thread->status.sleeps &&
           now.status.preemptions == thread->status.preemptions;
}

static void add_thread(struct image *image, int lwp)
{
    struct live *live = image->live;
    struct live_thread *thread = NEW(&image->arena, struct live_thread, 1);
    *thread = (struct live_thread){.lwp = lwp, .activity = RUNNING, .sleeps_by_then = UINT64_MAX};
    PUSH(&image->arena, live->threads, thread);
    *table_at(&image->arena, &live->threads_by_lwp, (uint64_t)lwp) = thread;
    thread_read_status(thread);
    thread_observe(thread);
    if (thread->activity == RUNNING)
        has_run_long(thread);
}

void threads_find_new(struct image *image)
{
    DIR *folder = opendir(arena_printf(&image->arena, "/proc/%d/task", image->live->pid));
    if (!folder)
        return;
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder)) {
        int lwp = (int)strtol(entry->d_name, NULL, 10);
        if (lwp > 0 && !table_get(&image->live->threads_by_lwp, (uint64_t)lwp))
            add_thread(image, lwp);
    }
    closedir(folder);
}

/* All that the kernel tells of a thread that is not stopped. */
static struct registers registers_in_call(const struct cpu *cpu, const struct system_call *call)
{
    struct registers registers = {.pc = call->pc};
    register_set(&registers, cpu->stack_pointer, call->sp);
    for (size_t i = 0; call->number >= 0 && i < CPU_ARGUMENTS; i++)
        register_set(&registers, cpu->system_call_arguments[i], call->arguments[i]);
    return registers;
}

/* A thread may have moved on between our reading its call and its stop. */
static bool is_in_call(const struct cpu *cpu, const struct registers *registers,
                       const struct system_call *call)
{
    for (size_t i = 0; i < CPU_ARGUMENTS; i++)
        if (registers->values[cpu->system_call_arguments[i]] != call->arguments[i])
            return false;
    /* AArch64 has already stepped back, to make the call again. */
    return call->number >= 0 && registers->values[cpu->stack_pointer] == call->sp &&
           (registers->pc == call->pc || registers->pc == call->pc - cpu->system_call_size);
}

static void publish(struct image *image, const struct live_thread *seen)
{
    struct image_thread *thread = image_add_thread(image, seen->lwp);
    ompdr_thread_facts_t *facts = &thread->facts;
    facts->own_lwp = seen->status.own_lwp;
    if (seen->lwp == image->live->earlier_lwp) {
        facts->thread_pointer = seen->thread_pointer;
        image_set_registers(image, thread, image->live->earlier_kernel_set);
        return;
    }
    if (seen->hold == STOPPED) {
        facts->thread_pointer = seen->thread_pointer;
        facts->is_stopped = seen->is_group_stopped;
        image_set_registers(image, thread, seen->kernel_set);
    } else if (seen->activity != RUNNING) {
        thread->registers = registers_in_call(image->cpu, &seen->call);
    }
    if (is_in_call(image->cpu, &thread->registers, &seen->call) && !call_is_resumed(&seen->call)) {
        facts->in_system_call = true;
        facts->system_call = seen->call.number;
        memcpy(facts->arguments, seen->call.arguments, sizeof facts->arguments);
    }
}

void threads_publish(struct image *image)
{
    image_forget_moment(image);
    EACH (thread, image->live->threads)
        if (thread->activity != GONE)
            publish(image, thread);
    /* The first thread may have exited. */
    if (image->now.threads.count)
        image->live->reader = image->now.threads.items[0]->lwp;
}
