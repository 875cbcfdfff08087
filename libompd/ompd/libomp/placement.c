/* The ICVs that say where a team is in its league, and which places a thread has. */
#include "ompd/libomp/libomp.h"

/* The team behind a league runs a function of the runtime's. A league of one may have none. */
static ompd_rc_t league_size(struct loaded_runtime *runtime, const struct runtime_region *initial,
                             struct icv_value *value)
{
    struct record team;
    if (!range_holds(runtime->module.extent, initial->private_words[REGION_FUNCTION]))
        return icv_set(value, 1);
    TRY(KMP_READ(runtime, team, initial->team, &team));
    return icv_set(value, KMP_INT(runtime, &team, team_size));
}

ompd_rc_t kmp_league_icv(struct loaded_runtime *runtime, enum icv icv,
                         const struct runtime_region *region, struct icv_value *value)
{
    struct runtime_region initial = *region;
    while (!initial.is_initial) {
        struct runtime_region inner = initial;
        TRY(kmp_enclosing_region(runtime, &inner, &initial));
    }
    bool is_league = initial.private_words[REGION_PARENT] != 0;
    if (icv == ICV_TEAM_GENERATOR)
        return icv_set(value, is_league ? ompd_generator_teams : ompd_generator_program);
    if (icv == ICV_TEAM_NUM)
        return icv_set(value, initial.slot);
    return is_league ? league_size(runtime, &initial, value) : icv_set(value, 1);
}

/* The offset of th_first_place, which th_last_place follows. */
static ompd_rc_t find_partition(struct loaded_runtime *runtime)
{
    struct kmp *kmp = kmp_of(runtime);
    struct code_facts facts;
    TRY(runtime_scan(runtime, "omp_get_partition_num_places", &facts));
    if (!kmp_is_unpublished_offset(&kmp->layout, facts.int_pair))
        return ompd_rc_unsupported;
    kmp->partition_offset = (uint32_t)facts.int_pair;
    return ompd_rc_ok;
}

ompd_rc_t kmp_place_partition(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                              struct icv_value *value)
{
    struct {
        int32_t first, last;
    } places;
    if (!kmp_of(runtime)->partition_offset)
        TRY(find_partition(runtime));
    TRY(target_read(&runtime->process->target, thread->address + kmp_of(runtime)->partition_offset,
                    sizeof places, &places));
    /* The runtime gives a thread its places when they are first needed. */
    if (places.first < 0 || places.last < 0)
        return ompd_rc_unavailable;
    /* It wraps round the end of the list of places, whose length is not known. */
    if (places.first > places.last)
        return ompd_rc_unsupported;
    return icv_set_partition(value, places.first, (int64_t)places.last - places.first + 1);
}
