/* The ICVs that say where a team is in its league, and which places and processors there are. */
#include "ompd/libgomp/libgomp.h"

/* Reading a function's variables takes the bounds of the module, which a static link lacks. */
static ompd_rc_t scan_getter(struct loaded_runtime *runtime, const char *getter,
                             struct code_facts *facts)
{
    return runtime_is_static(runtime) ? ompd_rc_unsupported : runtime_scan(runtime, getter, facts);
}

static ompd_rc_t read_count(struct loaded_runtime *runtime, uint64_t address, int32_t *count)
{
    if (!address)
        return ompd_rc_unsupported;
    TRY(target_read_int(&runtime->process->target, address, count));
    return *count >= 0 && *count < INT32_MAX ? ompd_rc_ok : ompd_rc_error;
}

/* Until version 12 these are variables of the process, and from then on each thread has them. */
static ompd_rc_t league_number(struct loaded_runtime *runtime, enum icv icv, uint64_t thread,
                               struct icv_value *value)
{
    const struct gomp_layout *layout = gomp_layout_of(runtime);
    bool is_size = icv == ICV_LEAGUE_SIZE;
    struct code_facts facts;
    int32_t number;
    TRY(scan_getter(runtime, is_size ? "omp_get_num_teams" : "omp_get_team_num", &facts));
    if (!facts.tls_offset) {
        TRY(read_count(runtime, facts.globals[0], &number));
        return icv_set(value, number);
    }
    uint32_t offset = is_size ? layout->thread_league_size : layout->thread_team_num;
    TRY(read_count(runtime, thread + offset, &number));
    return icv_set(value, number + is_size);
}

/* The program's initial task looks like that of a league of one, or of a target region that a
 * thread outside any team has met. */
static ompd_rc_t initial_generator(struct loaded_runtime *runtime, uint64_t address,
                                   struct icv_value *value)
{
    struct record thread;
    bool is_set_aside = false;
    TRY(league_number(runtime, ICV_LEAGUE_SIZE, address, value));
    if (value->items[0] > 1)
        return icv_set(value, ompd_generator_teams);
    TRY(GOMP_READ(runtime, thread, address, &thread));
    if (!GOMP_WORD(runtime, &thread, thread_pool))
        TRY(gomp_is_set_aside(runtime, address, &is_set_aside));
    return is_set_aside ? icv_set(value, ompd_generator_target) : ompd_rc_unsupported;
}

ompd_rc_t gomp_league_icv(struct loaded_runtime *runtime, enum icv icv,
                          const struct runtime_region *region, struct icv_value *value)
{
    uint64_t thread = region->private_words[REGION_WITNESS];
    return icv == ICV_TEAM_GENERATOR ? initial_generator(runtime, thread, value)
                                     : league_number(runtime, icv, thread, value);
}

ompd_rc_t gomp_place_partition(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                               struct icv_value *value)
{
    struct code_facts facts;
    struct {
        uint32_t first, length;
    } places;
    TRY(target_read(&runtime->process->target,
                    thread->address + gomp_layout_of(runtime)->thread_partition, sizeof places,
                    &places));
    if (places.length)
        return icv_set_partition(value, places.first, places.length);
    /* A thread that has not been bound yet will get all the places, if there are any. */
    int32_t count;
    TRY(scan_getter(runtime, "omp_get_num_places", &facts));
    TRY(read_count(runtime, facts.globals[0], &count));
    return icv_set_partition(value, 0, count);
}

/* omp_get_num_procs tests the list of places, and if there is one returns gomp_available_cpus. */
ompd_rc_t gomp_processor_count(struct loaded_runtime *runtime, struct icv_value *value)
{
    struct code_facts places, processors;
    int32_t count;
    TRY(scan_getter(runtime, "omp_get_place_num", &places));
    TRY(scan_getter(runtime, "omp_get_num_procs", &processors));
    bool has_that_form = processors.global_count >= 2 && processors.returns &&
                         processors.globals[0] == places.globals[0] &&
                         processors.globals[1] == processors.last_global;
    TRY(read_count(runtime, has_that_form ? processors.last_global : 0, &count));
    return icv_set(value, count);
}
