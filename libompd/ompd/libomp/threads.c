/* libomp's array of threads, and where each thread is. */
#include "ompd/libomp/libomp.h"

enum { FIRST_HELPER_GTID = 1, LAST_HELPER_GTID = 256 };
/* In the index, on a record's address. */
enum { WORKER_MARK = 1 };

void kmp_detach(struct loaded_runtime *runtime)
{
    struct kmp *kmp = kmp_of(runtime);
    map_clear(&runtime->process->target, &kmp->by_pthread);
    target_free(&runtime->process->target, kmp->slots);
    kmp->slots = NULL;
    kmp->slot_count = 0;
}

ompd_rc_t kmp_read_thread_array(struct loaded_runtime *runtime, uint64_t *array, int32_t *capacity)
{
    const struct target *target = &runtime->process->target;
    TRY(target_read_word(target, kmp_of(runtime)->threads, array));
    if (*array == 0)
        return ompd_rc_unavailable;
    /* One block holds the array of threads, that of roots, and a cache line to spare. */
    if (kmp_of(runtime)->is_derived)
        *capacity = (int32_t)((kmp_block_size(runtime, *array) - 64) / 16);
    else
        TRY(target_read_int(target, kmp_of(runtime)->capacity, capacity));
    return *capacity >= 0 && *capacity <= 16 * MAX_THREADS ? ompd_rc_ok : ompd_rc_error;
}

static ompd_rc_t read_slot(struct loaded_runtime *runtime, int32_t gtid, uint64_t *address)
{
    uint64_t array;
    int32_t capacity;
    TRY(kmp_read_thread_array(runtime, &array, &capacity));
    if (gtid < 0 || gtid >= capacity)
        return ompd_rc_unavailable;
    TRY(target_read_word(&runtime->process->target, array + 8 * (uint64_t)gtid, address));
    return *address ? ompd_rc_ok : ompd_rc_unavailable;
}

ompd_rc_t kmp_thread_by_gtid(struct loaded_runtime *runtime, int32_t gtid, struct record *thread)
{
    uint64_t address;
    TRY(read_slot(runtime, gtid, &address));
    TRY(KMP_READ(runtime, thread, address, thread));
    return KMP_INT(runtime, thread, thread_gtid) == gtid ? ompd_rc_ok : ompd_rc_error;
}

/* A record that has left the array has been freed, though it may still look right. */
static ompd_rc_t check_registered(struct loaded_runtime *runtime, const struct record *thread)
{
    uint64_t address;
    TRY(read_slot(runtime, KMP_INT(runtime, thread, thread_gtid), &address));
    return address == thread->address ? ompd_rc_ok : ompd_rc_unavailable;
}

/* A new worker can run before its creator has stored its pthread_t. It notes its own stack first,
 * at the top of which glibc keeps what a pthread_t points to. */
static bool is_record_of(const struct loaded_runtime *runtime, const struct record *thread,
                         uint64_t pthread)
{
    uint64_t stored = KMP_WORD(runtime, thread, thread_pthread);
    uint64_t base = KMP_WORD(runtime, thread, thread_stack_base);
    struct range stack = {base - KMP_WORD(runtime, thread, thread_stack_size), base};
    return stored ? stored == pthread : range_holds(stack, pthread);
}

/* Returns the failure of any one record, since that may be the thread that is asked for. */
static ompd_rc_t index_slots(struct loaded_runtime *runtime, uint64_t wanted)
{
    const struct target *target = &runtime->process->target;
    struct kmp *kmp = kmp_of(runtime);
    const struct kmp_layout *layout = &kmp->layout;
    struct shape identity = {layout->thread_stack_base.offset, layout->thread_gtid.offset + 4};
    ompd_rc_t result = ompd_rc_ok;
    kmp->slots_settled = false;
    bool settled = true;
    for (size_t gtid = 0; gtid < kmp->slot_count; gtid++) {
        struct record thread;
        if (!kmp->slots[gtid])
            continue;
        ompd_rc_t rc = record_read(target, kmp->slots[gtid], identity, &thread);
        if (rc != ompd_rc_ok) {
            result = rc;
            continue;
        }
        /* A new thread is in the array a moment before it has its identity. */
        uint64_t pthread = record_word(&thread, layout->thread_pthread);
        bool has_gtid = (size_t)record_int(&thread, layout->thread_gtid) == gtid;
        settled &= pthread && has_gtid;
        if (is_record_of(runtime, &thread, wanted))
            pthread = wanted;
        uint64_t mark = record_int(&thread, layout->thread_number) ? WORKER_MARK : 0;
        if (has_gtid)
            TRY(map_put(target, &kmp->by_pthread, pthread, thread.address | mark));
    }
    kmp->slots_settled = settled && result == ompd_rc_ok;
    return result;
}

/* A root that has ended can be followed by another with the same slot and address. */
static bool has_same_threads(struct loaded_runtime *runtime, const uint64_t *slots, size_t count)
{
    const struct kmp *kmp = kmp_of(runtime);
    return kmp->slots_settled && count == kmp->slot_count &&
           memcmp(slots, kmp->slots, count * 8) == 0 &&
           kmp->indexed_pthreads == runtime->process->pthreads.generation &&
           runtime->process->pthreads.located;
}

static ompd_rc_t refresh_index(struct loaded_runtime *runtime, uint64_t wanted)
{
    const struct target *target = &runtime->process->target;
    struct kmp *kmp = kmp_of(runtime);
    uint64_t array, *slots;
    int32_t capacity;
    TRY(kmp_read_thread_array(runtime, &array, &capacity));
    TRY(target_read_copy(target, array, (size_t)capacity * 8, &slots));
    if (has_same_threads(runtime, slots, (size_t)capacity)) {
        target_free(target, slots);
        return ompd_rc_ok;
    }
    kmp_detach(runtime);
    kmp->slots = slots;
    kmp->slot_count = (size_t)capacity;
    kmp->indexed_pthreads = runtime->process->pthreads.generation;
    return index_slots(runtime, wanted);
}

ompd_rc_t kmp_read_thread(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                          struct record *record)
{
    TRY(KMP_READ(runtime, thread, thread->address, record));
    if (!is_record_of(runtime, record, thread->pthread))
        return ompd_rc_unavailable;
    /* A thread leaves its team before it ends: a worker for the pool, a root by joining. */
    bool has_teammates =
        KMP_WORD(runtime, record, thread_team) && (KMP_INT(runtime, record, thread_number) != 0 ||
                                                   KMP_INT(runtime, record, thread_team_size) > 1);
    return has_teammates ? ompd_rc_ok : check_registered(runtime, record);
}

/* The helpers' primary, if there is one, has the second slot. */
bool kmp_may_be_helper(const struct loaded_runtime *runtime, const struct record *thread)
{
    uint64_t primary = KMP_WORD(runtime, thread, thread_primary);
    return kmp_of(runtime)->slot_count < 2 || !primary ||
           primary == kmp_of(runtime)->slots[FIRST_HELPER_GTID];
}

/* The hidden helpers wait in a region of the runtime's own, which takes no arguments. */
static bool is_helpers_team(const struct loaded_runtime *runtime, const struct record *team)
{
    return KMP_INT(runtime, team, team_level) == 1 && !KMP_INT(runtime, team, team_serialized) &&
           KMP_INT(runtime, team, team_argument_count) == 0 &&
           range_holds(runtime->module.extent, KMP_WORD(runtime, team, team_function));
}

/* Their primary never leaves that region, and they have the slots from its own on. */
bool kmp_is_helper(struct loaded_runtime *runtime, const struct runtime_thread *thread)
{
    struct record own, primary, team;
    if (KMP_READ(runtime, thread, thread->address, &own) != ompd_rc_ok)
        return false;
    int32_t gtid = KMP_INT(runtime, &own, thread_gtid);
    return gtid >= FIRST_HELPER_GTID && gtid <= LAST_HELPER_GTID &&
           kmp_thread_by_gtid(runtime, FIRST_HELPER_GTID, &primary) == ompd_rc_ok &&
           KMP_INT(runtime, &primary, thread_number) == 0 &&
           KMP_READ(runtime, team, KMP_WORD(runtime, &primary, thread_team), &team) == ompd_rc_ok &&
           is_helpers_team(runtime, &team) &&
           gtid - FIRST_HELPER_GTID < KMP_INT(runtime, &team, team_size);
}

static bool is_resting_helper(const struct loaded_runtime *runtime, const struct kmp_place *place)
{
    uint64_t implicit_task = KMP_WORD(runtime, &place->team, team_implicit_tasks) +
                             (uint64_t)place->thread_num * kmp_layout_of(runtime)->task_size;
    return KMP_INT(runtime, &place->thread, thread_gtid) <= LAST_HELPER_GTID &&
           is_helpers_team(runtime, &place->team) &&
           KMP_WORD(runtime, &place->thread, thread_task) == implicit_task;
}

ompd_rc_t kmp_place_thread(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                           struct kmp_place *place, bool *idle)
{
    *idle = false;
    TRY(kmp_read_thread(runtime, thread, &place->thread));
    uint64_t team = KMP_WORD(runtime, &place->thread, thread_team);
    int32_t number = place->thread_num = KMP_INT(runtime, &place->thread, thread_number);
    if (!team) {
        *idle = number != 0;
        return ompd_rc_unavailable;
    }
    TRY(KMP_READ(runtime, team, team, &place->team));
    /* A team keeps its workers between regions, with no function to run. */
    bool in_use = KMP_WORD(runtime, &place->team, team_function) != 0;
    if (number < 0 || number >= KMP_INT(runtime, &place->team, team_size) || !in_use ||
        is_resting_helper(runtime, place)) {
        bool is_serial = KMP_INT(runtime, &place->team, team_serialized) != 0;
        *idle = !is_serial && (number > 0 || in_use);
        /* Clang's if(0) gives a serialized team no function. */
        if (!is_serial || number != 0)
            return ompd_rc_unavailable;
    }
    bool in_teams = KMP_WORD(runtime, &place->thread, thread_teams_function) != 0;
    TRY(kmp_team_region(runtime, &place->team, number, in_teams, &place->region));
    if (!place->region.is_initial)
        return ompd_rc_ok;
    /* A team of a league has its workers before its first parallel region. */
    *idle = number != 0 && place->region.team != team;
    place->thread_num = 0;
    return *idle ? ompd_rc_unavailable : ompd_rc_ok;
}

static bool find_indexed(const struct kmp *kmp, uint64_t pthread, struct runtime_thread *thread)
{
    uint64_t marked = 0;
    bool found = map_get(&kmp->by_pthread, pthread, &marked);
    *thread = (struct runtime_thread){.address = marked & ~(uint64_t)WORKER_MARK,
                                      .pthread = pthread,
                                      .is_worker = marked & WORKER_MARK};
    return found;
}

ompd_rc_t kmp_find_thread(struct loaded_runtime *runtime, uint64_t pthread, bool is_listed,
                          struct runtime_thread *thread)
{
    const struct target_process *process = runtime->process;
    const struct kmp *kmp = kmp_of(runtime);
    struct record record;
    bool found = find_indexed(kmp, pthread, thread);
    /* A worker keeps its record for as long as it lives. */
    bool is_same =
        thread->is_worker && is_listed && kmp->indexed_pthreads == process->pthreads.generation;
    if (!found || (!is_same && kmp_read_thread(runtime, thread, &record) != ompd_rc_ok)) {
        ompd_rc_t rc = refresh_index(runtime, pthread);
        if (!find_indexed(kmp, pthread, thread))
            return rc == ompd_rc_ok ? ompd_rc_unavailable : rc;
        TRY(kmp_read_thread(runtime, thread, &record));
    }
    return ompd_rc_ok;
}

ompd_rc_t kmp_thread_region(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                            struct runtime_region *region, int32_t *thread_num)
{
    struct kmp_place place;
    bool idle;
    TRY(kmp_place_thread(runtime, thread, &place, &idle));
    *region = place.region;
    *thread_num = place.thread_num;
    return ompd_rc_ok;
}
