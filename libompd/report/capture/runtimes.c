/* Opens the process through the OMPD library, and lists its runtimes. */
#include "report/capture/capture.h"

#include <stdlib.h>
#include <string.h>

enum { OPENMP_5_0 = 201811, MAX_ICVS = 1024 };

static void note_icv(struct capture *capture, const struct icv *icv)
{
    const struct {
        const char *name;
        ompd_icv_id_t *id;
    } wanted[] = {{"levels-var", &capture->levels_icv},
                  {"active-levels-var", &capture->active_levels_icv},
                  {"ompd-team-size-var", &capture->team_size_icv},
                  {"team-size-var", &capture->team_size_icv},
                  {"ompd-thread-num-var", &capture->thread_num_icv},
                  {"thread-num-var", &capture->thread_num_icv}};
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        if (strcmp(icv->name, wanted[i].name) == 0)
            *wanted[i].id = icv->id;
}

static void read_icv_names(struct capture *capture)
{
    arena_clear(&capture->icv_arena);
    capture->icvs.count = 0;
    struct icv next = {0};
    for (int more = 1; more && capture->icvs.count < MAX_ICVS;) {
        if (capture->library.ompd_enumerate_icvs(capture->space, next.id, &next.id, &next.name,
                                                 &next.scope, &more) != ompd_rc_ok)
            return;
        struct icv *icv = NEW(&capture->icv_arena, struct icv, 1);
        *icv = (struct icv){arena_text(&capture->icv_arena, next.name), next.id, next.scope};
        free((void *)next.name);
        PUSH(&capture->icv_arena, capture->icvs, icv);
        note_icv(capture, icv);
    }
}

static ompd_rc_t open_space(struct capture *capture)
{
    const struct library *library = &capture->library;
    ompd_address_space_context_t *context = (ompd_address_space_context_t *)capture;
    ompd_address_space_handle_t *space;
    ompd_rc_t rc = library->ompd_initialize(OPENMP_5_0, &capture_callbacks);
    if (rc != ompd_rc_ok)
        return rc;
    rc = library->extended ? library->ompdx_process_initialize(context, &space)
                           : library->ompd_process_initialize(context, &space);
    if (rc != ompd_rc_ok)
        return rc;
    capture->space = space;
    return library->extended ? library->ompdx_use_version(space, OMPDX_VERSION) : ompd_rc_ok;
}

void add_runtime(struct capture *capture, const ompdx_runtime_info_t *info)
{
    struct arena *arena = ARENA(capture);
    const char *executable = capture->snapshot->process.executable;
    struct runtime *runtime = NEW(arena, struct runtime, 1);
    runtime->kind = arena_text(arena, info->kind);
    runtime->path = !*info->path && executable ? executable : arena_text(arena, info->path);
    runtime->problem = arena_text(arena, info->problem);
    if (info->status == ompd_rc_unavailable) {
        runtime->status = RUNTIME_NOT_STARTED;
    } else if (info->status != ompd_rc_ok) {
        runtime->status = RUNTIME_UNREADABLE;
        PROBLEM(capture, "%s (%s) cannot be read: %s", runtime->kind, runtime->path,
                runtime->problem);
    }
    PUSH(arena, capture->snapshot->runtimes, runtime);
    PUSH(arena, capture->stop.runtimes,
         memcpy(NEW(arena, ompdx_runtime_info_t, 1), info, sizeof *info));
}

static void read_extension(struct capture *capture)
{
    const struct library *library = &capture->library;
    struct stop *stop = &capture->stop;
    ompdx_runtime_info_t info;
    ompd_rc_t rc = library->ompdx_get_runtime(capture->space, 0, &info);
    while (rc == ompd_rc_ok) {
        add_runtime(capture, &info);
        rc = library->ompdx_get_runtime(capture->space, (int)stop->runtimes.count, &info);
    }
    if (rc != ompd_rc_unavailable)
        PROBLEM(capture, "the list of runtimes cannot be read (%s)", rc_name(rc));
    if (library->ompdx_get_agent(capture->space, &stop->agent_low, &stop->agent_high) ==
        ompd_rc_incompatible)
        PROBLEM(capture,
                "the agent in this process is from another release, so its records are not used");
    capture->snapshot->process.has_agent = stop->agent_high;
}

void read_runtimes(struct capture *capture)
{
    if (capture->stop.runtimes_read)
        return;
    capture->stop.runtimes_read = true;
    if (!capture->space)
        capture->space_rc = open_space(capture);
    if (!capture->space) {
        capture->snapshot->process.library_error = rc_name(capture->space_rc);
        PROBLEM(capture, "the OMPD library cannot open this process (%s)",
                rc_name(capture->space_rc));
        return;
    }
    if (capture->library.extended)
        read_extension(capture);
    read_icv_names(capture);
}

void find_runtimes_in_use(struct capture *capture)
{
    struct snapshot *snapshot = capture->snapshot;
    if (!snapshot->runtimes.count)
        return;
    EACH (region, snapshot->regions)
        snapshot->runtimes.items[region->runtime]->has_teams |= region->level > 0;
    EACH (thread, snapshot->threads)
        EACH (view, captured_thread(thread)->views)
            snapshot->runtimes.items[view->runtime]->has_teams |= view->idle;
}
