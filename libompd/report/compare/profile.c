/* Counts what the looks have found each region's members doing. */
#include "report/compare/history.h"

/* The snapshot's own will be gone by the next look. */
static const struct construct *copy_construct(struct arena *arena,
                                              const struct construct *construct)
{
    if (!construct)
        return NULL;
    struct construct *copy = NEW(arena, struct construct, 1);
    *copy = (struct construct){
        .entry = construct->entry,
        .certainty = construct->certainty,
        .symbol = arena_text(arena, construct->symbol),
        .written_in = arena_text(arena, construct->written_in),
        .directive = {arena_text(arena, construct->directive.file), construct->directive.line}};
    return copy;
}

static struct region_profile *profile_of(struct history *history, const struct region *region)
{
    struct arena *arena = &history->arena;
    struct region_profile **slot = (struct region_profile **)table_at(
        arena, &history->region_profiles, entry_of(region->construct));
    if (!*slot) {
        *slot = NEW(arena, struct region_profile, 1);
        (*slot)->construct = copy_construct(arena, region->construct);
        PUSH(arena, history->profile.regions, *slot);
    }
    struct region_profile *profile = *slot;
    while (profile->members.count < (size_t)region->size)
        PUSH(arena, profile->members, NEW(arena, struct member_profile, 1));
    return profile;
}

/* A member that spins at the end of the region is at its barrier, even if that cannot be proven. */
static bool is_at_barrier(const struct member *member)
{
    const struct thread *thread = member->thread;
    return thread && thread->member == member &&
           (thread->wait.kind == WAIT_BARRIER || is_task_wait(thread->wait.kind) ||
            thread->scopes.items[0]->edge != NO_EDGE);
}

static void count_region(struct history *history, const struct region *region)
{
    struct region_profile *profile = profile_of(history, region);
    bool any_waits = false;
    profile->looks++;
    EACH_MEMBER (member, region)
        any_waits |= is_at_barrier(member);
    EACH_MEMBER (member, region) {
        struct member_profile *counts = profile->members.items[thread_num_of(member)];
        if (!member->thread)
            continue;
        if (is_at_barrier(member)) {
            counts->at_barriers++;
        } else if (is_lock_wait(member->thread->wait.kind)) {
            counts->at_locks++;
        } else {
            counts->working++;
            counts->late += any_waits;
        }
    }
}

void history_count_regions(struct history *history, const struct snapshot *snapshot)
{
    EACH (region, snapshot->regions)
        if (region->level > 0)
            count_region(history, region);
}

void history_count_stack(struct history *history, const char *frames)
{
    struct arena *arena = &history->arena;
    struct stack_profile **slot =
        (struct stack_profile **)table_at(arena, &history->stack_profiles, hash_text(0, frames));
    if (!*slot) {
        *slot = NEW(arena, struct stack_profile, 1);
        (*slot)->frames = arena_printf(arena, "%s", frames);
        PUSH(arena, history->profile.stacks, *slot);
    }
    (*slot)->count++;
}
