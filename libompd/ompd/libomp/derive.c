/* Derives the table of offsets for a libomp that publishes none. The code of its accessors gives
 * some. The rest are found, and all are confirmed, in what every root has from its start: a thread,
 * a team of one with the initial task, and the team that it keeps for its parallel regions. */
#include "ompd/libomp/table.h"

enum { CACHE_LINE = 64, ROOT_WORDS = 8, MAX_STRUCTURE = 16 << 10, MAX_TRIES = 4 };

enum { BARRIERS_BEFORE_END = 896, MIN_TASK_MEMBERS = 32 };

/* Where the runtime's own flags of a task begin, after those of the compiler. */
enum { FIRST_RUNTIME_FLAG = 16 };

struct derivation {
    struct loaded_runtime *runtime;
    int64_t *table;
    uint64_t thread, root_team, kept_team, initial_task;
    int64_t team_size;
    bool has_failed_to_read;
};

static uint64_t read_bytes(struct derivation *derivation, uint64_t base, int64_t offset,
                           size_t size)
{
    uint64_t value = 0;
    if (offset < 0 || !is_pointer(base, 8))
        return 0;
    if (target_read(&derivation->runtime->process->target, base + (uint64_t)offset, size, &value) ==
        ompd_rc_ok)
        return value;
    derivation->has_failed_to_read = true;
    return 0;
}

static uint64_t word_at(struct derivation *derivation, uint64_t base, int64_t offset)
{
    return read_bytes(derivation, base, offset, 8);
}

static int32_t int_at(struct derivation *derivation, uint64_t base, int64_t offset)
{
    return (int32_t)read_bytes(derivation, base, offset, 4);
}

/* The runtime's allocator puts a descriptor in front of each block, which points back to it. */
int64_t kmp_block_size(const struct loaded_runtime *runtime, uint64_t address)
{
    struct {
        uint64_t allocation, allocated_size, block, size;
    } descriptor;
    bool is_block = is_pointer(address, CACHE_LINE) &&
                    target_read(&runtime->process->target, address - sizeof descriptor,
                                sizeof descriptor, &descriptor) == ompd_rc_ok &&
                    descriptor.block == address && descriptor.size < descriptor.allocated_size &&
                    descriptor.allocated_size < INT32_MAX;
    return is_block ? (int64_t)descriptor.size : 0;
}

static int64_t size_behind(struct derivation *derivation, uint64_t base, int64_t offset)
{
    return kmp_block_size(derivation->runtime, word_at(derivation, base, offset));
}

/* The offset of the first word that has this value. */
static int64_t find_word(struct derivation *derivation, uint64_t base, int64_t end, uint64_t value)
{
    for (int64_t offset = 0; offset < end; offset += 8)
        if (word_at(derivation, base, offset) == value)
            return offset;
    return NOT_DERIVED;
}

/* A root names its two teams, then its thread. */
static bool find_root(struct derivation *derivation, uint64_t any_thread)
{
    int64_t *table = derivation->table;
    int64_t thread_size = kmp_block_size(derivation->runtime, any_thread);
    uint64_t root = word_at(derivation, any_thread, table[SLOT_th_team] + 8);
    if (!thread_size || thread_size > MAX_STRUCTURE || !kmp_block_size(derivation->runtime, root))
        return false;
    table[SIZES + SIZE_THREAD] = thread_size;
    for (int64_t offset = 0; offset < 8L * ROOT_WORDS; offset += 8) {
        derivation->team_size = size_behind(derivation, root, offset);
        if (!derivation->team_size || derivation->team_size > MAX_STRUCTURE ||
            size_behind(derivation, root, offset + 8) != derivation->team_size ||
            size_behind(derivation, root, offset + 16) != thread_size)
            continue;
        derivation->root_team = word_at(derivation, root, offset);
        derivation->kept_team = word_at(derivation, root, offset + 8);
        derivation->thread = word_at(derivation, root, offset + 16);
        return word_at(derivation, derivation->thread, table[SLOT_th_team] + 8) == root;
    }
    return false;
}

/* A thread begins with its stack, its pthread_t, its number and its index in the array. */
static bool confirm_identity(struct derivation *derivation, uint64_t array)
{
    int64_t *table = derivation->table;
    table[SLOT_ds_thread] = 24;
    table[SLOT_ds_tid] = 32;
    int32_t gtid = int_at(derivation, derivation->thread, table[SLOT_ds_tid] + 4);
    uint64_t pthread = word_at(derivation, derivation->thread, table[SLOT_ds_thread]);
    return word_at(derivation, array, 8L * gtid) == derivation->thread && is_pointer(pthread, 16) &&
           int_at(derivation, derivation->thread, table[SLOT_ds_tid]) == 0;
}

static bool derive_team(struct derivation *derivation)
{
    int64_t *table = derivation->table;
    uint64_t team = derivation->root_team, kept = derivation->kept_team;
    /* The first array of a root's team is that for loops, which follows the parent. */
    int64_t parent = 0;
    while (parent < table[SLOT_t_nproc] && !size_behind(derivation, team, parent + 16))
        parent += 8;
    table[SLOT_t_parent] = parent;
    table[SLOT_t_master_tid] = parent - 16;
    table[SLOT_t_pkfn] = table[SLOT_t_nproc] + 4;
    table[SLOT_t_threads] = table[SLOT_t_level] - 16;
    table[SLOT_t_implicit_task_taskdata] = table[SLOT_t_level] - 8;
    derivation->initial_task = word_at(derivation, team, table[SLOT_t_implicit_task_taskdata]);

    uint64_t members = word_at(derivation, team, table[SLOT_t_threads]);
    uint64_t arguments = word_at(derivation, team, table[SLOT_t_nproc] - 12);
    int64_t serialized = table[SLOT_t_active_level] - 20;
    /* The primary's number opens a cache line. */
    bool has_parent = parent > 0 && table[SLOT_t_master_tid] % CACHE_LINE == 0 &&
                      !word_at(derivation, team, parent) &&
                      size_behind(derivation, kept, parent) == derivation->team_size;
    /* The number of places in the array of members precedes the count of serialized levels. */
    bool has_members = word_at(derivation, members, 0) == derivation->thread &&
                       size_behind(derivation, kept, table[SLOT_t_threads]) ==
                           8L * int_at(derivation, kept, serialized - 4);
    bool has_counts = int_at(derivation, team, table[SLOT_t_nproc]) == 1 &&
                      int_at(derivation, team, serialized) == 1 &&
                      int_at(derivation, team, table[SLOT_t_level]) == 0 &&
                      int_at(derivation, team, table[SLOT_t_active_level]) == 0;
    return has_parent && has_members && has_counts &&
           arguments - team < (uint64_t)derivation->team_size;
}

static bool derive_task(struct derivation *derivation)
{
    int64_t *table = derivation->table;
    uint64_t task = derivation->initial_task;
    /* The root's team has room for one task alone. */
    int64_t size = kmp_block_size(derivation->runtime, task);
    if (!size || size > RECORD_CAPACITY)
        return false;
    table[SIZES + SIZE_TASK] = size;
    table[SLOT_td_team] = find_word(derivation, task, size, derivation->root_team);
    table[SLOT_routine] = 8; /* compiled code relies on this, and on the mask of `final` */
    table[MASKS + MASK_FINAL] = 2;
    for (int mask = MASK_EXPLICIT; mask <= MASK_FREED; mask++)
        table[MASKS + mask] = 1L << (FIRST_RUNTIME_FLAG + mask - MASK_EXPLICIT);

    /* An initial task is undeferred, in a serial team, and has started. */
    int64_t flags = int_at(derivation, task, table[SLOT_td_flags]);
    int64_t set = table[MASKS + MASK_UNDEFERRED] | table[MASKS + MASK_STARTED];
    int64_t clear =
        table[MASKS + MASK_EXPLICIT] | table[MASKS + MASK_COMPLETE] | table[MASKS + MASK_FREED];
    uint64_t current = word_at(derivation, derivation->thread, table[SLOT_th_current_task]);
    return (flags & (set | clear)) == set && table[SLOT_td_parent] > 0 &&
           !word_at(derivation, task, table[SLOT_td_parent]) &&
           size_behind(derivation, current, table[SLOT_td_team]) == derivation->team_size;
}

/* The tool's information lies between the thread's spare team and its table of threadprivate
 * variables, and is empty in a build without a tool interface. Its own members stay unknown. */
static void derive_tool_info(struct derivation *derivation)
{
    int64_t *table = derivation->table;
    int64_t start = NOT_DERIVED;
    for (int64_t offset = table[SLOT_th_team] + 8; offset < table[SLOT_th_current_task];
         offset += 8) {
        int64_t size = size_behind(derivation, derivation->thread, offset);
        if (start < 0 && size == derivation->team_size) {
            start = offset + 8;
        } else if (start > 0 && size) {
            table[SLOT_ompt_thread_info] = start;
            table[SLOT_COUNT + SLOT_ompt_thread_info] = offset - start;
            return;
        }
    }
}

/* The barriers' members are counted back from a thread's end. That is right only if they then
 * begin with the first cache line after the few members that follow the current task. */
static void confirm_thread_size(int64_t *table)
{
    int64_t barriers = table[SIZES + SIZE_THREAD] - BARRIERS_BEFORE_END;
    int64_t distance = barriers - table[SLOT_th_current_task];
    if (distance < MIN_TASK_MEMBERS || distance >= MIN_TASK_MEMBERS + CACHE_LINE)
        table[SIZES + SIZE_THREAD] = NOT_DERIVED;
}

static bool derive_from_thread(struct derivation *derivation, uint64_t array, uint64_t thread)
{
    if (!find_root(derivation, thread) || !confirm_identity(derivation, array) ||
        !derive_team(derivation) || !derive_task(derivation))
        return false;
    derive_tool_info(derivation);
    confirm_thread_size(derivation->table);
    /* A team ends with a cache line. */
    int64_t *end = &derivation->table[SLOT_COUNT + SLOT_t];
    if (*end % CACHE_LINE != 0 || *end > derivation->team_size)
        *end = NOT_DERIVED;
    return true;
}

ompd_rc_t kmp_derive_table(struct loaded_runtime *runtime, int64_t table[TABLE_WORDS])
{
    uint64_t array;
    int32_t capacity, tries = 0;
    struct derivation derivation = {.runtime = runtime, .table = table};
    for (size_t i = 0; i < TABLE_WORDS; i++)
        table[i] = NOT_DERIVED;
    TRY(kmp_read_accessors(runtime, table));
    TRY(kmp_read_thread_array(runtime, &array, &capacity));
    /* One root may be just beginning or ending. */
    for (int32_t gtid = 0; gtid < capacity && tries < MAX_TRIES; gtid++) {
        uint64_t thread;
        TRY(target_read_word(&runtime->process->target, array + 8 * (uint64_t)gtid, &thread));
        if (!thread)
            continue;
        tries++;
        if (derive_from_thread(&derivation, array, thread))
            return derivation.has_failed_to_read ? ompd_rc_device_read_error : ompd_rc_ok;
    }
    if (derivation.has_failed_to_read)
        return ompd_rc_device_read_error;
    return tries ? ompd_rc_incompatible : ompd_rc_unavailable;
}
