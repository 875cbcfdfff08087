/* The life of a capture, and the order of its steps. */
#include "report/capture/places.h"

#include <dlfcn.h>
#include <string.h>

char *capture_open(struct capture *capture, const ompdr_host_t *host, int version,
                   const char *library, struct snapshot *snapshot)
{
    memcpy(&capture->host, host,
           version >= 2 ? sizeof *host : offsetof(ompdr_host_t, describe_thread));
    capture->version = version;
    capture->snapshot = snapshot;
    capture->code.cpu = cpu_for_machine(host->machine);
    capture->code.source = code_source_of(capture);
    return library_load(&capture->library, library);
}

static void forget_stop(struct capture *capture)
{
    release_objects(capture);
    snapshot_clear(capture->snapshot);
    code_forget_data(&capture->code);
    capture->stop = (struct stop){0};
}

static void forget_code(struct capture *capture)
{
    code_clear(&capture->code);
    arena_clear(&capture->known.arena);
    capture->known = (struct known_code){0};
}

void capture_close(struct capture *capture)
{
    forget_stop(capture);
    forget_code(capture);
    /* The library is not finalized, since other reports may share it. */
    if (capture->space)
        capture->library.ompd_rel_address_space_handle(capture->space);
    dlclose(capture->library.module);
    arena_clear(&capture->icv_arena);
}

void capture_begin(struct capture *capture, const ompdr_stop_t *stop, bool has_same_modules)
{
    struct snapshot *snapshot = capture->snapshot;
    forget_stop(capture);
    if (!has_same_modules)
        forget_code(capture);
    capture->stop.given = (ompdr_stop_t){.pid = stop->pid,
                                         .signal = stop->signal,
                                         .signalled_lwp = stop->signalled_lwp,
                                         .signal_code = stop->signal_code,
                                         .signal_detail = stop->signal_detail};
    snapshot->process.pid = stop->pid;
    snapshot->process.host = arena_text(&snapshot->arena, stop->host);
    snapshot->process.executable = arena_text(&snapshot->arena, stop->executable);
    snapshot->process.uses_foreign_library = !capture->library.extended;
    for (size_t i = 0; i < stop->thread_count; i++) {
        struct thread *thread = &NEW(&snapshot->arena, struct captured_thread, 1)->thread;
        captured_thread(thread)->unread_starter = NOT_RUNTIME;
        thread->number = stop->threads[i].number;
        snapshot_add_thread(snapshot, thread, stop->threads[i].lwp);
    }
}

/* A thread that could not be identified may be the very member that seems to be gone. */
static void check_identities(struct capture *capture)
{
    const struct snapshot *snapshot = capture->snapshot;
    size_t unidentified = 0;
    EACH (thread, snapshot->threads)
        unidentified += thread->is_openmp == CANNOT_TELL;
    if (!unidentified)
        return;
    EACH (region, snapshot->regions)
        EACH_MEMBER (member, region)
            member->lost = false;
    if (unidentified == snapshot->threads.count && !snapshot->problems.count)
        PROBLEM(capture, "no thread is among those that the C library lists; if the process is in "
                         "a container, look at it from inside");
}

/* A runtime that is linked in is found by its symbols. Where there are none, a sign of one is that
 * the executable makes system calls by itself, as libgomp and a static C library do. */
static void check_hidden_runtime(struct capture *capture)
{
    const struct snapshot *snapshot = capture->snapshot;
    bool may_hide_one = false;
    if (snapshot->runtimes.count || !has_extension(capture))
        return;
    EACH (thread, snapshot->threads) {
        const struct place *place = thread->frames.count ? thread->frames.items[0].place : NULL;
        may_hide_one |= place && place->module && in_executable(place) && !place->symbol &&
                        (thread->is_asleep || !place->function);
    }
    if (!may_hide_one)
        return;
    EACH (thread, snapshot->threads)
        thread->is_openmp = CANNOT_TELL;
    PROBLEM(capture,
            "the executable has no symbols, so a runtime that is linked into it cannot be read; "
            "name a copy that is not stripped with -e");
}

void capture_process(struct capture *capture)
{
    struct snapshot *snapshot = capture->snapshot;
    if (capture->stop.is_captured)
        return;
    capture->stop.is_captured = true;
    read_runtimes(capture);
    find_stripped_runtime(capture);
    EACH (thread, snapshot->threads)
        walk_thread(capture, thread);
    EACH (region, snapshot->regions)
        walk_members(capture, region);
    EACH (thread, snapshot->threads)
        analyse_thread(capture, thread);
    join_unread_regions(capture);
    walk_pending(capture);
    check_identities(capture);
    check_hidden_runtime(capture);
    read_waits(capture);
    read_task_waits(capture);
    find_service_threads(capture);
    find_owners(capture);
    read_team_requests(capture);
    read_loops(capture);
    find_runtimes_in_use(capture);
    read_crash(capture);
    read_rank(capture);
}
