/* The words for threads and their waits. */
#include "report/render/phrases.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_RANGES = 12, MAX_CLAUSES = 8 };

const char *threads_text(struct output *output, thread_list threads)
{
    number_list numbers = {0};
    EACH (thread, threads)
        PUSH(ARENA_OF(output), numbers, thread->number);
    return TEXT(output, "thread%s %s", plural(threads.count),
                format_ranges(ARENA_OF(output), &numbers, MAX_RANGES));
}

const char *where_text(struct output *output, const struct thread *thread)
{
    enum region_edge edge = thread->scopes.items[0]->edge;
    if (!thread->where.is_known && edge)
        return TEXT(output, " at the %s of the region", edge_text(edge));
    return whereabouts_text(output, &thread->where);
}

const char *whereabouts_text(struct output *output, const struct whereabouts *where)
{
    const char *line = at_line_text(output, where->source);
    if (!where->function)
        return line;
    bool is_address = strstr(where->function, "+0x") || strncmp(where->function, "0x", 2) == 0;
    return TEXT(output, " in %s%s%s", function_text(output, where->function),
                is_address ? "" : "()", line);
}

const char *object_text(struct output *output, enum wait_kind kind, uint64_t object,
                        const char *name)
{
    static const char *const nouns[WAIT_KIND_COUNT] = {[WAIT_NEST_LOCK] = "nest lock",
                                                       [WAIT_MUTEX] = "pthread mutex",
                                                       [WAIT_STREAM_LOCK] =
                                                           "the lock of a stdio stream",
                                                       [WAIT_LIBC_LOCK] = "a lock of the C library",
                                                       [WAIT_GIL] = "Python's GIL",
                                                       [WAIT_JOIN] = "a thread to end",
                                                       [WAIT_ONCE] = "once-guard",
                                                       [WAIT_CONDITION] = "condition variable",
                                                       [WAIT_PTHREAD_BARRIER] = "pthread barrier"};
    const char *noun = nouns[kind] ? nouns[kind] : wait_kind_names[kind];
    if (name && *name)
        return TEXT(output, kind == WAIT_CRITICAL ? "%s (%s)" : "%s %s", noun,
                    function_text(output, name));
    return name || !object ? noun : TEXT(output, "%s 0x%" PRIx64, noun, object);
}

static bool waits_for_object(const struct wait *wait)
{
    return wait->kind >= WAIT_LOCK && wait->kind <= WAIT_FUTEX;
}

const char *wanted_text(struct output *output, const struct wait *wait)
{
    static const char *const known_locks[KNOWN_LOCK_COUNT] = {
        [LOADER_LOCK] = "the loader's lock",
        [FORTRAN_UNIT_LOCK] = "the lock of a Fortran I/O unit",
        [ALLOCATOR_LOCK] = "a lock of the allocator"};
    if (wait->known_lock)
        return known_locks[wait->known_lock];
    if (wait->kind == WAIT_GIL)
        return object_text(output, wait->kind, 0, NULL);
    if (wait->kind == WAIT_JOIN && wait->owner)
        return TEXT(output, "thread %d to end", wait->owner->number);
    return object_text(output, wait->kind, wait->object, wait->name);
}

static const char *spin_text(struct output *output, const struct wait *wait)
{
    if (wait->never_ends)
        return "spinning in a loop that can never end";
    if (wait->name)
        return TEXT(output, "spinning on %s", function_text(output, wait->name));
    return wait->object ? TEXT(output, "spinning on 0x%" PRIx64, wait->object) : "spinning";
}

const char *mpi_call_text(struct output *output, const struct wait *wait)
{
    const struct mpi_call *call = &wait->mpi;
    const char *name = wait->name ? wait->name : "MPI";
    if (call->peer >= 0 && call->tag >= 0)
        return TEXT(output, "%s (peer %d, tag %d)", name, call->peer, call->tag);
    if (call->peer >= 0)
        return TEXT(output, "%s (peer %d)", name, call->peer);
    return call->tag >= 0 ? TEXT(output, "%s (tag %d)", name, call->tag) : name;
}

/* For a thread that spins, or sleeps for something other than a thread. Otherwise null. */
static const char *sleep_text(struct output *output, const struct wait *wait)
{
    static const char *const words[WAIT_KIND_COUNT] = {[WAIT_SLEEP] = "sleeping",
                                                       [WAIT_IO] = "waiting for I/O",
                                                       [WAIT_POLL] = "polling",
                                                       [WAIT_CHILD] = "waiting for a child process",
                                                       [WAIT_SIGNAL] = "waiting for a signal"};
    if (wait->kind == WAIT_SPIN)
        return spin_text(output, wait);
    if (wait->kind == WAIT_MPI)
        return TEXT(output, "waiting in %s", mpi_call_text(output, wait));
    if (wait->kind == WAIT_IO && wait->file && wait->name)
        return TEXT(output, "waiting in %s on %s", wait->name, wait->file);
    return words[wait->kind];
}

static bool is_starting(const struct thread *thread)
{
    return thread->scopes.items[0]->edge == AT_START;
}

static const char *bare_state_text(struct output *output, const struct thread *thread)
{
    if (is_starting(thread))
        return "starting~";
    if (thread->is_helper && thread->state == STATE_IDLE)
        return "hidden helper, idle";
    if (is_resting_worker(thread))
        return "idle or at the end of a region~";
    if (thread->state)
        return TEXT(output, "%s%s", state_names[thread->state],
                    certainty_mark(thread->state_certainty));
    return thread->is_openmp == NO ? "not OpenMP" : "state unknown";
}

const char *state_text(struct output *output, const struct thread *thread)
{
    const struct wait *wait = &thread->wait;
    if (waits_for_object(wait)) {
        enum certainty certainty = is_openmp_wait(wait->kind) ? thread->state_certainty : INFERRED;
        return TEXT(output, "%swaits for %s%s", thread->is_openmp == NO ? "not OpenMP, " : "",
                    wanted_text(output, wait), certainty_mark(certainty));
    }
    const char *state = bare_state_text(output, thread);
    const char *sleep = sleep_text(output, wait);
    return sleep ? TEXT(output, "%s, %s", state, sleep) : state;
}

static const char *holder_text(struct output *output, const struct thread *thread)
{
    const struct wait *wait = &thread->wait;
    if (!is_lock_wait(wait->kind))
        return "";
    if (!wait->owner && wait->kind == WAIT_MUTEX && wait->blocked)
        return ", whose recorded owner is no thread of this process";
    if (!wait->owner)
        return "";
    const char *holder =
        wait->owner == thread ? "it" : TEXT(output, "thread %d", wait->owner->number);
    return TEXT(output, ", which %s %s%s%s", holder, wait->taken_at.file ? "took" : "holds",
                at_line_text(output, wait->taken_at),
                wait->owner->state == STATE_IDLE ? " and never released" : "");
}

static const char *doing_text(struct output *output, const struct thread *thread)
{
    const char *sleep = sleep_text(output, &thread->wait);
    if (sleep)
        return sleep;
    if (thread->state == STATE_IDLE)
        return "idle";
    if (is_starting(thread))
        return "starting";
    if (is_resting_worker(thread))
        return "idle or at the end of a region";
    if (thread->state == STATE_RUNTIME)
        return "inside the runtime";
    if (thread->is_asleep)
        return "in a system call";
    return thread->frames.count ? "running" : "in an unknown state";
}

const char *awaited_target_text(struct output *output, const struct thread *thread)
{
    EACH (task, thread->wait.tasks)
        if (target_of_task(task))
            return TEXT(output, ", for the %s, which %sthread %d runs %s", task_text(output, task),
                        task->thread->is_helper ? "helper " : "", task->thread->number,
                        device_text(output, target_of_task(task)));
    return "";
}

const char *activity_text(struct output *output, const struct thread *thread)
{
    const struct wait *wait = &thread->wait;
    const char *where = where_text(output, thread);
    if (is_in_target_region(thread))
        where = TEXT(output, "%s (in a target region)", where);
    if (waits_for_object(wait))
        return TEXT(output, "waiting%s for %s%s%s", wait->is_timed ? ", with a timeout," : "",
                    wanted_text(output, wait), where, holder_text(output, thread));
    if (wait->kind == WAIT_LOOP_BUFFER && wait->owner)
        return TEXT(output, "waiting to begin a loop%s until thread %d has finished an earlier one",
                    where, wait->owner->number);
    if (wait->kind == WAIT_BARRIER)
        return TEXT(output, "waiting at the barrier%s", where);
    if (wait->kind == WAIT_SPIN)
        return TEXT(output, "%s%s", spin_text(output, wait), where);
    if (wait->kind == WAIT_MPI)
        return TEXT(output, "%s%s", sleep_text(output, wait), where);
    if (is_task_wait(wait->kind))
        return TEXT(output, "waiting in a %s%s%s", wait_kind_names[wait->kind], where,
                    awaited_target_text(output, thread));
    const char *calls = function_text(output, thread->where.calls);
    return TEXT(output, "%s%s%s%s", doing_text(output, thread), where, calls ? ", inside " : "",
                calls ? calls : "");
}

struct phrasing {
    struct output *output;
    thread_phrase phrase;
};

static uint64_t phrase_key(const struct thread *thread, void *data)
{
    const struct phrasing *phrasing = data;
    return hash_text(0, phrasing->phrase(phrasing->output, thread));
}

group_list group_by_phrase(struct output *output, thread_list threads, thread_phrase phrase)
{
    return group_threads(ARENA_OF(output), threads, phrase_key, &(struct phrasing){output, phrase});
}

const char *activities_text(struct output *output, thread_list threads)
{
    group_list groups = group_by_phrase(output, threads, activity_text);
    const char *text = "";
    EACH (group, groups) {
        if (group_at == MAX_CLAUSES)
            return TEXT(output, "%s; and so on for %zu more", text, groups.count - MAX_CLAUSES);
        text =
            TEXT(output, "%s%s%s %s %s", text, group_at ? "; " : "", threads_text(output, *group),
                 group->count == 1 ? "is" : "are", activity_text(output, group->items[0]));
    }
    return text;
}
