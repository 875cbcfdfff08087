/* Regions from teams. A team stands for the levels above its parent's, up to its own: one for an
 * active team, several for nested serialized regions, none for the teams behind a league. */
#include "ompd/libomp/libomp.h"

static ompd_rc_t fill_region(const struct loaded_runtime *runtime, const struct record *team,
                             bool in_teams, struct runtime_region *region)
{
    bool serialized = KMP_INT(runtime, team, team_serialized) != 0;
    *region = (struct runtime_region){
        .team = team->address,
        .level = KMP_INT(runtime, team, team_level),
        .active_level = KMP_INT(runtime, team, team_active_level),
        .size = KMP_INT(runtime, team, team_size),
        .private_words = {[REGION_PARENT] = KMP_WORD(runtime, team, team_parent),
                          [REGION_THREADS] = KMP_WORD(runtime, team, team_threads),
                          [REGION_TASKS] = KMP_WORD(runtime, team, team_implicit_tasks),
                          [REGION_FUNCTION] = KMP_WORD(runtime, team, team_function),
                          [REGION_FLAGS] = (serialized ? REGION_SERIALIZED : 0) |
                                           (in_teams ? REGION_IN_TEAMS : 0),
                          [REGION_TOP_LEVEL] = (uint64_t)KMP_INT(runtime, team, team_level)}};
    bool valid = region->level >= 0 && region->level <= MAX_LEVELS && region->active_level >= 0 &&
                 region->active_level <= region->level && region->size >= 1 &&
                 region->size <= MAX_THREADS && (!serialized || region->size == 1) &&
                 is_pointer(region->private_words[REGION_THREADS], 8) &&
                 is_pointer(region->private_words[REGION_TASKS], 8);
    return valid ? ompd_rc_ok : ompd_rc_error;
}

static void make_initial(struct runtime_region *region, int32_t slot)
{
    region->is_initial = true;
    region->size = 1;
    region->slot = slot;
}

/* `team` stands for no level. It is a league, or the team of one of a league's initial threads. */
static ompd_rc_t league_region(struct loaded_runtime *runtime, const struct record *team,
                               const struct record *parent, int32_t thread_num,
                               struct runtime_region *region)
{
    bool runs_program =
        !range_holds(runtime->module.extent, KMP_WORD(runtime, team, team_function));
    uint64_t grandparent = KMP_WORD(runtime, parent, team_parent);
    struct record above;
    if (grandparent)
        TRY(KMP_READ(runtime, team, grandparent, &above));
    if (!grandparent || KMP_INT(runtime, &above, team_level) != region->level) {
        /* A serialized league and its team can be one structure. */
        make_initial(region, runs_program ? 0 : thread_num);
        return ompd_rc_ok;
    }
    TRY(fill_region(runtime, parent, true, region));
    make_initial(region, KMP_INT(runtime, team, team_primary_number));
    return ompd_rc_ok;
}

ompd_rc_t kmp_team_region(struct loaded_runtime *runtime, const struct record *team,
                          int32_t thread_num, bool in_teams, struct runtime_region *region)
{
    TRY(fill_region(runtime, team, in_teams, region));
    uint64_t parent_address = region->private_words[REGION_PARENT];
    int32_t serialized = KMP_INT(runtime, team, team_serialized);
    if (!parent_address) {
        /* A freed team has no parent either. */
        make_initial(region, 0);
        return region->level == 0 && serialized ? ompd_rc_ok : ompd_rc_unavailable;
    }
    if (!serialized && !in_teams && region->level > 0)
        return ompd_rc_ok;

    struct record parent;
    TRY(KMP_READ(runtime, team, parent_address, &parent));
    int64_t levels = (int64_t)region->level - KMP_INT(runtime, &parent, team_level);
    /* The counts disagree while a serialized region begins or ends. */
    if (levels < 0 || (!in_teams && levels != (serialized ? serialized : 1)))
        return ompd_rc_unavailable;
    if (levels == 0)
        return league_region(runtime, team, &parent, thread_num, region);
    if (levels > 1)
        region->private_words[REGION_FLAGS] |= REGION_SHARES_TEAM;
    return ompd_rc_ok;
}

ompd_rc_t kmp_enclosing_region(struct loaded_runtime *runtime, const struct runtime_region *region,
                               struct runtime_region *enclosing)
{
    if (region->is_initial)
        return ompd_rc_unavailable;
    uint64_t flags = region->private_words[REGION_FLAGS];
    struct record parent;
    TRY(KMP_READ(runtime, team, region->private_words[REGION_PARENT], &parent));
    int32_t parent_level = KMP_INT(runtime, &parent, team_level);
    if (parent_level < 0)
        return ompd_rc_error;
    if ((flags & REGION_SHARES_TEAM) && parent_level < region->level - 1) {
        *enclosing = *region;
        enclosing->level--;
        return ompd_rc_ok;
    }
    if (parent_level != region->level - 1)
        return ompd_rc_stale_handle;

    /* Only a league's region depends on which member asks. */
    int32_t thread_num = 0;
    bool in_teams =
        (flags & REGION_IN_TEAMS) || (parent_level == 0 && KMP_WORD(runtime, &parent, team_parent));
    if (in_teams) {
        struct record team;
        TRY(KMP_READ(runtime, team, region->team, &team));
        thread_num = KMP_INT(runtime, &team, team_primary_number);
    }
    ompd_rc_t rc = kmp_team_region(runtime, &parent, thread_num, in_teams, enclosing);
    /* `unavailable` would say that the chain ends here. */
    return rc == ompd_rc_unavailable ? ompd_rc_stale_handle : rc;
}

ompd_rc_t kmp_region_member(struct loaded_runtime *runtime, const struct runtime_region *region,
                            int32_t thread_num, struct record *thread)
{
    uint64_t address;
    uint64_t slot =
        region->private_words[REGION_THREADS] + 8 * ((uint64_t)region->slot + (uint64_t)thread_num);
    TRY(target_read_word(&runtime->process->target, slot, &address));
    if (!address)
        return ompd_rc_unavailable;
    TRY(KMP_READ(runtime, thread, address, thread));
    return KMP_WORD(runtime, thread, thread_pthread) ? ompd_rc_ok : ompd_rc_unavailable;
}

ompd_rc_t kmp_region_thread(struct loaded_runtime *runtime, const struct runtime_region *region,
                            int32_t thread_num, struct runtime_thread *thread)
{
    struct record member;
    TRY(kmp_region_member(runtime, region, thread_num, &member));
    *thread = (struct runtime_thread){.address = member.address,
                                      .pthread = KMP_WORD(runtime, &member, thread_pthread),
                                      .is_worker = thread_num != 0};
    return ompd_rc_ok;
}
