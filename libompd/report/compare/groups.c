/* Which processes are in the same state. */
#include "report/compare/groups.h"
#include "report/model/mpi.h"

#include <string.h>

/* Modules are loaded at page boundaries, so these bits of an address are the same everywhere. */
enum { PAGE_OFFSET_MASK = 0xfff };

static uint64_t path_key(const struct call_path *path)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < path->steps.count; i++)
        hash = hash_word(hash, path->steps.items[i].key);
    return hash;
}

static uint64_t wait_key(const struct thread *thread)
{
    return hash_text(thread->state, is_lock_wait(thread->wait.kind) ? thread->wait.name : NULL);
}

/* Reports of 0.1.0 have no build IDs and no offsets. */
static uint64_t portable_site_key(const struct thread *thread)
{
    uint64_t hash = hash_text(0, thread->wait.name);
    for (size_t i = first_frame_outside_mpi(thread); i < thread->frames.count; i++) {
        const struct frame *frame = &thread->frames.items[i];
        const char *module = frame->place->module ? frame->place->module->name : NULL;
        bool starts_the_thread = module && strncmp(module, "libc.so", strlen("libc.so")) == 0;
        if (starts_the_thread)
            break;
        hash = hash_word(hash_text(hash, module), frame->pc & PAGE_OFFSET_MASK);
    }
    return hash;
}

uint64_t mpi_site_key(const struct process_group *group, const struct thread *thread,
                      bool is_portable)
{
    EACH (path, group->paths)
        if (path->thread == thread && !is_portable)
            return path_key(path);
    return portable_site_key(thread);
}

static uint64_t portable_thread_key(const struct thread *thread)
{
    const struct whereabouts *where = &thread->where;
    if (thread->wait.kind == WAIT_MPI)
        return portable_site_key(thread);
    uint64_t hash = hash_text(wait_key(thread), where->function);
    /* A thread that computes is on another line each time. */
    if (where->at_call)
        hash = hash_text(hash + (uint64_t)where->source.line, base_name(where->source.file));
    return hash;
}

/* What reports of every release say alike. A sum does not depend on the order of the threads. */
static uint64_t portable_state(const struct snapshot *snapshot)
{
    uint64_t kinds = 0, threads = 0;
    EACH (finding, snapshot->findings)
        kinds |= (uint64_t)is_proven_at_once(finding) << finding->kind;
    EACH (thread, snapshot->threads)
        if (shows_programs_state(snapshot, thread))
            threads += portable_thread_key(thread);
    return hash_word(hash_word(kinds, snapshot->problems.count > 0), threads);
}

static uint64_t process_state(const struct snapshot *snapshot, path_list paths)
{
    uint64_t kinds = 0, threads = 0;
    EACH (finding, snapshot->findings)
        kinds |= 1U << finding->kind;
    if (snapshot->is_from_first_release)
        return hash_word(portable_state(snapshot), kinds);
    EACH (path, paths)
        threads += hash_word(hash_word(wait_key(path->thread), moves_the_program(path->thread)),
                             path_key(path));
    uint64_t hash = hash_text(hash_word(kinds, snapshot->problems.count > 0), snapshot->launch.id);
    return hash_word(hash, threads);
}

static const char *keep_host(struct census *census, const char *host)
{
    void **kept = table_at(&census->arena, &census->hosts, hash_text(0, host));
    if (!*kept)
        *kept = (void *)arena_text(&census->arena, host);
    return host ? *kept : NULL;
}

void census_add(struct census *census, struct snapshot *snapshot, path_list paths)
{
    struct arena *arena = &census->arena;
    struct process_id *id = NEW(arena, struct process_id, 1);
    *id = (struct process_id){snapshot->process.rank, snapshot->process.pid,
                              keep_host(census, snapshot->process.host)};
    bool is_single_look = snapshot->observation.looks <= 1;
    census->process_count++;
    census->partial_count += snapshot->problems.count > 0;
    struct process_group **group = (struct process_group **)table_at(
        arena, &census->groups_by_state, process_state(snapshot, paths));
    if (!*group) {
        *group = NEW(arena, struct process_group, 1);
        **group = (struct process_group){
            .example = *snapshot, .paths = paths, .order = census->groups.count};
        *snapshot = (struct snapshot){0};
        PUSH(arena, census->groups, *group);
    }
    (*group)->has_single_look |= is_single_look;
    PUSH(arena, (*group)->processes, id);
}

void census_join_releases(struct census *census)
{
    struct table by_state = {0};
    EACH (group, census->groups) {
        if (group->example.is_from_first_release)
            continue;
        process_group_list **alike = (process_group_list **)table_at(
            &census->conclusions, &by_state, portable_state(&group->example));
        if (!*alike)
            *alike = NEW(&census->conclusions, process_group_list, 1);
        PUSH(&census->conclusions, **alike, group);
    }
    EACH (old, census->groups) {
        const process_group_list *alike = old->example.is_from_first_release
                                              ? table_get(&by_state, portable_state(&old->example))
                                              : NULL;
        if (!alike || alike->count != 1)
            continue;
        EACH (id, old->processes)
            PUSH(&census->arena, alike->items[0]->processes, id);
        alike->items[0]->has_single_look = true;
        old->processes.count = 0;
    }
}

void census_clear(struct census *census)
{
    EACH (group, census->groups)
        snapshot_clear(&group->example);
    arena_clear(&census->conclusions);
    arena_clear(&census->arena);
}
