/* Finds the table of offsets that libomp fills in when it starts, and its central variables.
 * Stripping removes their names, but not them. */
#include "ompd/libomp/table.h"

enum { AFTER_TABLE_LOCATIONS, AFTER_TABLE_STATE, AFTER_TABLE_WORDS };
enum { MAX_DATA_SIZE = 4 << 20, NEAR_WORDS = 16 };

/* Clang lays the variables out upwards, and GCC downwards. */
struct offset_table {
    const uint64_t *first;
    ptrdiff_t step;
};

static int64_t table_word(struct offset_table table, int index)
{
    return (int64_t)table.first[index * table.step];
}

static bool is_table(struct offset_table table)
{
    if (table_word(table, SIZES + SIZE_INT) != 4 || table_word(table, SIZES + SIZE_CHAR) != 1)
        return false;
    uint64_t seen = 0;
    for (int i = 0; i < MASK_COUNT; i++) {
        uint64_t mask = (uint64_t)table_word(table, MASKS + i);
        if (mask == 0 || (mask & (mask - 1)) || (mask & seen) || mask >> 32)
            return false;
        seen |= mask;
    }
    for (int i = 0; i < TABLE_WORDS; i++)
        if ((i < MASKS || i >= SIZES) && (uint64_t)table_word(table, i) > UINT16_MAX)
            return false;
    return true;
}

static uint32_t offset_or_zero(int64_t offset)
{
    return offset < 0 ? 0 : (uint32_t)offset;
}

/* False if any field is left out. */
static bool apply_table(struct offset_table table, struct kmp_layout *layout)
{
    bool valid = true;
    *layout = (struct kmp_layout){0};
#define AT(slot) table_word(table, SLOT_##slot)
#define SIZE_OF(slot) table_word(table, SLOT_COUNT + SLOT_##slot)
#define SIZE(type) table_word(table, SIZES + SIZE_##type)
#define FIELD(structure, name, width, offset) \
    valid &= field_define(&layout->structure##_##name, &layout->structure, offset, width);
#define OFFSET(name, offset) layout->name = offset_or_zero(offset);
#include "ompd/libomp/fields.def"
    layout->is_final = (uint32_t)table_word(table, MASKS + MASK_FINAL);
    layout->is_explicit = (uint32_t)table_word(table, MASKS + MASK_EXPLICIT);
    layout->is_undeferred = (uint32_t)table_word(table, MASKS + MASK_UNDEFERRED);
    layout->is_started = (uint32_t)table_word(table, MASKS + MASK_STARTED);
    layout->is_executing = (uint32_t)table_word(table, MASKS + MASK_EXECUTING);
    layout->is_complete = (uint32_t)table_word(table, MASKS + MASK_COMPLETE);
    layout->is_freed = (uint32_t)table_word(table, MASKS + MASK_FREED);
    return valid;
}

/* A version that adds or moves a slot shifts these. */
static bool has_known_order(struct offset_table table, const struct kmp_layout *layout)
{
    return SIZE_OF(th_current_task) == 8 && SIZE_OF(t_nproc) == 4 && SIZE_OF(t_threads) == 8 &&
           SIZE_OF(th) == SIZE(THREAD) && SIZE_OF(td_flags) == 4 &&
           SIZE_OF(lw_task_info) == SIZE_OF(ompt_task_info) && AT(t_nproc) + 4 == AT(t_pkfn) &&
           layout->task.high <= layout->task_size &&
           layout->task_icvs + layout->task_icvs_size <= layout->task.high;
}

static ompd_rc_t search_table(struct loaded_runtime *runtime, uint64_t address,
                              const uint64_t *words, size_t count)
{
    enum { SPAN = TABLE_WORDS + AFTER_TABLE_WORDS };
    struct offset_table found = {0};
    for (size_t i = 0; i + SPAN <= count; i++) {
        const struct offset_table directions[] = {{words + i, 1}, {words + i + SPAN - 1, -1}};
        for (size_t d = 0; d < COUNT_OF(directions); d++) {
            if (!is_table(directions[d]))
                continue;
            if (found.first)
                return ompd_rc_unavailable;
            found = directions[d];
        }
    }
    if (!found.first)
        return ompd_rc_unavailable;
    struct kmp_layout *layout = &kmp_of(runtime)->layout;
    if (!apply_table(found, layout) || !has_known_order(found, layout))
        return ompd_rc_unavailable;
    const uint64_t *state = found.first + (TABLE_WORDS + AFTER_TABLE_STATE) * found.step;
    kmp_of(runtime)->debug_state = address + 8 * (uint64_t)(state - words);
    return ompd_rc_ok;
}

/* `unavailable` if there is not exactly one table, in an order that is known. */
static ompd_rc_t find_table(struct loaded_runtime *runtime)
{
    const struct target *target = &runtime->process->target;
    struct range pool;
    if (runtime_symbol(runtime, "__kmp_thread_pool", &pool) != ompd_rc_ok ||
        !range_holds(runtime->module.data, pool.low) ||
        runtime->module.data.high - pool.low > MAX_DATA_SIZE)
        return ompd_rc_unavailable;
    /* The table's source file is linked after the one that defines the pool. */
    size_t count = (runtime->module.data.high - pool.low) / 8;
    uint64_t *words;
    TRY(target_read_copy(target, pool.low, count * 8, &words));
    ompd_rc_t rc = search_table(runtime, pool.low, words, count);
    target_free(target, words);
    return rc;
}

/* The variable that two functions both use first. */
static ompd_rc_t first_global(const struct loaded_runtime *runtime, const char *function,
                              const char *witness, uint64_t *variable)
{
    struct code_facts first, second;
    TRY(runtime_scan(runtime, function, &first));
    TRY(runtime_scan(runtime, witness, &second));
    if (!first.global_count || first.globals[0] != second.globals[0])
        return ompd_rc_incompatible;
    *variable = first.globals[0];
    return ompd_rc_ok;
}

/* One function reads the array of threads first, and its twin must read it too. */
static ompd_rc_t find_threads(struct loaded_runtime *runtime)
{
    struct code_facts first, second;
    TRY(runtime_scan(runtime, "__kmpc_get_default_allocator", &first));
    TRY(runtime_scan(runtime, "__kmpc_set_default_allocator", &second));
    kmp_of(runtime)->threads = first.globals[0];
    for (size_t i = 0; i < second.global_count; i++)
        if (second.globals[i] == first.globals[0])
            return ompd_rc_ok;
    return ompd_rc_incompatible;
}

/* A barrier checks its caller against the capacity of the array of threads, after whatever a build
 * with assertions reads first. The array of roots follows that array, which tells the right one. */
static ompd_rc_t find_capacity(struct loaded_runtime *runtime, uint64_t array)
{
    const struct target *target = &runtime->process->target;
    struct kmp *kmp = kmp_of(runtime);
    struct code_facts facts;
    uint64_t neighbours[2 * NEAR_WORDS + 1];
    TRY(runtime_scan(runtime, "__kmpc_barrier", &facts));
    TRY(target_read(target, kmp->threads - sizeof array * NEAR_WORDS, sizeof neighbours,
                    neighbours));
    for (size_t i = 0; i < facts.global_count; i++) {
        int32_t capacity;
        TRY(target_read_int(target, kmp->capacity = facts.globals[i], &capacity));
        for (size_t k = 0; capacity > 0 && k < COUNT_OF(neighbours); k++)
            if (neighbours[k] == array + sizeof array * (uint64_t)capacity)
                return ompd_rc_ok;
    }
    return runtime_refuse(runtime, ompd_rc_incompatible,
                          "the size of its array of threads is not known");
}

static ompd_rc_t derive_layout(struct loaded_runtime *runtime)
{
    struct kmp *kmp = kmp_of(runtime);
    int64_t table[TABLE_WORDS];
    kmp->is_derived = true;
    if (!kmp_exports(runtime, "omp_get_level"))
        return runtime_refuse(runtime, ompd_rc_incompatible,
                              "it is linked in without the omp_ routines that show its layout");
    ompd_rc_t rc = kmp_derive_table(runtime, table);
    if (rc == ompd_rc_incompatible)
        return runtime_refuse(runtime, rc,
                              "it has no table of offsets, and its memory does not confirm "
                              "those in its code");
    TRY(rc);
    apply_table((struct offset_table){(const uint64_t *)table, 1}, &kmp->layout);
    kmp_confirm_task_counts(runtime, &kmp->layout);
    runtime->task_header = kmp->layout.task_size;
    return ompd_rc_ok;
}

ompd_rc_t kmp_attach(struct loaded_runtime *runtime)
{
    const struct target *target = &runtime->process->target;
    struct kmp *kmp = kmp_of(runtime);
    if (runtime_is_static(runtime)) {
        TRY(kmp_locate_linked_in(runtime));
        return derive_layout(runtime);
    }
    ompd_rc_t table = find_table(runtime);
    if (table != ompd_rc_unavailable)
        TRY(table);

    ompd_rc_t rc = find_threads(runtime);
    if (rc == ompd_rc_incompatible)
        return runtime_refuse(runtime, ompd_rc_incompatible,
                              "its code does not lead to its threads");
    TRY(rc);
    uint64_t array;
    TRY(target_read_word(target, kmp->threads, &array));
    if (!array)
        return ompd_rc_unavailable;
    if (table != ompd_rc_ok)
        return derive_layout(runtime);
    kmp->is_derived = false;
    runtime->task_header = kmp->layout.task_size;
    return find_capacity(runtime, array);
}

ompd_rc_t kmp_require_tracking(struct loaded_runtime *runtime)
{
    struct kmp *kmp = kmp_of(runtime);
    if (kmp->tracks)
        return ompd_rc_ok;
    /* Only the table says where the records for tools are. */
    if (kmp->is_derived)
        return ompd_rc_needs_state_tracking;
    /* OMP_DEBUG does not tell: a tool turns tracking on without it, and one that declines turns
     * it off again. */
    if (!kmp->tool_enabled) {
        ompd_rc_t rc = first_global(runtime, "__kmpc_omp_taskwait", "__kmpc_omp_task_complete_if0",
                                    &kmp->tool_enabled);
        TRY(rc == ompd_rc_incompatible ? ompd_rc_needs_state_tracking : rc);
    }
    int32_t flags;
    TRY(target_read_int(&runtime->process->target, kmp->tool_enabled, &flags));
    kmp->tracks = flags & 1;
    return kmp->tracks ? ompd_rc_ok : ompd_rc_needs_state_tracking;
}

bool kmp_exports(const struct loaded_runtime *runtime, const char *name)
{
    struct range symbol;
    return runtime_symbol(runtime, name, &symbol) == ompd_rc_ok;
}
