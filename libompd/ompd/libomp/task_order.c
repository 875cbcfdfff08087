/* When explicit tasks run among nested serialized regions, the records do not say which level each
 * task is on. With tracking, the saved levels do. Without it, the stack can show the usual case,
 * in which every task is on the innermost level. */
#include "ompd/libomp/libomp.h"

enum {
    STACK_LIMIT = 16 << 20,
    QUIET_STACK = 64 << 10,
    MAX_GOT = 4 << 20,
    PAGE_WORDS = TARGET_PAGE / 8
};

struct stack_search {
    struct range forks[2]; /* the functions that call a region's code */
    uint64_t record, task; /* the two pointers to the outermost explicit task */
    int32_t regions_outside, regions_inside;
    bool task_seen;
    uint64_t base, page;  /* of the stack, and the last page that was read */
    uint64_t last_hit;    /* the address of the last word that mattered */
    uint64_t fingerprint; /* of all those words and their addresses */
};

static bool saved_levels_match(struct loaded_runtime *runtime, uint64_t saved, int32_t levels)
{
    for (struct cycle_guard guard = {0}; saved && levels > 1; levels--)
        if (!cycle_guard_step(&guard, saved, MAX_LEVELS) ||
            target_read_word(&runtime->process->target,
                             saved + kmp_layout_of(runtime)->level_parent, &saved) != ompd_rc_ok)
            return false;
    return !saved && levels == 1;
}

static ompd_rc_t find_outermost_explicit(struct loaded_runtime *runtime,
                                         const struct runtime_region *region, uint64_t address,
                                         uint64_t *outermost)
{
    struct cycle_guard guard = {0};
    for (*outermost = 0; address != region->private_words[REGION_TASKS];) {
        if (!cycle_guard_step(&guard, address, MAX_TASKS))
            return ompd_rc_error;
        *outermost = address;
        TRY(target_read_word(&runtime->process->target,
                             address + kmp_layout_of(runtime)->task_parent.offset, &address));
    }
    return ompd_rc_ok;
}

/* How many regions have their code on this thread's stack, up to and including `region`. */
static ompd_rc_t count_own_regions(struct loaded_runtime *runtime,
                                   const struct runtime_region *region, int32_t *count)
{
    struct record team, parent;
    TRY(KMP_READ(runtime, team, region->team, &team));
    for (*count = 0; KMP_WORD(runtime, &team, team_parent); team = parent) {
        TRY(KMP_READ(runtime, team, KMP_WORD(runtime, &team, team_parent), &parent));
        int64_t levels =
            (int64_t)KMP_INT(runtime, &team, team_level) - KMP_INT(runtime, &parent, team_level);
        if (levels <= 0 || *count + levels > MAX_LEVELS)
            return ompd_rc_unavailable;
        *count += (int32_t)levels;
        if (KMP_INT(runtime, &team, team_primary_number) != 0) {
            ++*count;
            break;
        }
    }
    return ompd_rc_ok;
}

static void note_word(struct stack_search *search, uint64_t address, uint64_t word)
{
    bool is_task = word == search->record || word == search->task, is_fork = false;
    for (size_t i = 0; i < COUNT_OF(search->forks); i++)
        is_fork |= word != search->forks[i].low && range_holds(search->forks[i], word);
    if (!is_task && !is_fork)
        return;
    search->task_seen |= is_task;
    if (is_fork)
        ++*(search->task_seen ? &search->regions_inside : &search->regions_outside);
    search->last_hit = address;
    search->fingerprint = (search->fingerprint * 31 + address) * 31 + word;
}

/* Goes down to the end of the stack, or until `quiet` bytes past the task have held nothing. */
static void search_stack(const struct target *target, struct stack_search *search, uint64_t quiet)
{
    uint64_t words[PAGE_WORDS];
    while (!search->regions_inside && search->base + TARGET_PAGE - search->page < STACK_LIMIT) {
        uint64_t page = search->page - TARGET_PAGE;
        if ((search->task_seen && search->last_hit - page > quiet) ||
            target_read(target, page, sizeof words, words) != ompd_rc_ok)
            return;
        search->page = page;
        for (size_t i = PAGE_WORDS; i-- > 0;)
            if (page + 8 * i < search->base)
                note_word(search, page + 8 * i, words[i]);
    }
}

/* A region that one of these begins has no return address that the search counts. */
static const char *const uncounted_forks[] = {"__kmpc_serialized_parallel",
                                              "__kmpc_fork_call_if",
                                              "GOMP_parallel_start",
                                              "GOMP_parallel_reductions",
                                              "GOMP_parallel_sections",
                                              "GOMP_parallel_sections_start",
                                              "GOMP_parallel_loop_static",
                                              "GOMP_parallel_loop_dynamic",
                                              "GOMP_parallel_loop_guided",
                                              "GOMP_parallel_loop_runtime",
                                              "GOMP_parallel_loop_nonmonotonic_dynamic",
                                              "GOMP_parallel_loop_nonmonotonic_guided",
                                              "GOMP_parallel_loop_nonmonotonic_runtime",
                                              "GOMP_parallel_loop_maybe_nonmonotonic_runtime"};

static bool may_hold_any(const struct target *target, struct range slots, const uint64_t *functions)
{
    size_t size = slots.high > slots.low ? slots.high - slots.low : 0;
    uint64_t *words;
    if (size > MAX_GOT || target_read_copy(target, slots.low, size, &words) != ompd_rc_ok)
        return true;
    bool holds = false;
    for (size_t i = 0; i < size / 8; i++)
        for (size_t k = 0; words[i] && k < COUNT_OF(uncounted_forks); k++)
            holds |= words[i] == functions[k];
    target_free(target, words);
    return holds;
}

/* A module that has called a function has its address in the GOT, which follows the dynamic
 * section. */
static bool may_have_uncounted_region(struct loaded_runtime *runtime)
{
    struct target_process *process = runtime->process;
    uint64_t functions[COUNT_OF(uncounted_forks)] = {0};
    for (size_t i = 0; i < COUNT_OF(uncounted_forks); i++)
        if (kmp_exports(runtime, uncounted_forks[i]) &&
            loader_symbol(&process->target, &process->loader, uncounted_forks[i], &functions[i]) !=
                ompd_rc_ok)
            return true;
    for (size_t i = 0; i < process->loader.count; i++) {
        struct loaded_module *module = &process->loader.modules[i];
        if (module->dynamic == runtime->module.dynamic)
            continue;
        if (module_map(&process->target, module) != ompd_rc_ok ||
            may_hold_any(&process->target, module_import_slots(module), functions) ||
            may_hold_any(&process->target, (struct range){module->dynamic, module->relro.high},
                         functions))
            return true;
    }
    return false;
}

/* The runtime only estimates this for its roots. glibc puts a thread's record above its stack. */
static ompd_rc_t find_stack_base(struct target_process *process, uint64_t pthread, uint64_t *base)
{
    *base = pthread;
    TRY(process->pthreads.located ? pthreads_refresh(&process->target, &process->pthreads)
                                  : ompd_rc_unavailable);
    if (pthread != process->pthreads.main)
        return ompd_rc_ok;
    TRY(loader_symbol(&process->target, &process->loader, "__libc_stack_end", base));
    return target_read_word(&process->target, *base, base);
}

/* A task that began outside a region must have its pointer saved above that region's frame, for
 * it is needed afterwards. So if every live region has a return address on the stack, and none lies
 * below a copy of the pointer, the task is inside them all. Leftovers of finished regions or tasks
 * can only spoil this, and then nothing is claimed. */
static bool stack_shows_tasks_innermost(struct loaded_runtime *runtime,
                                        const struct runtime_region *region, uint64_t outermost)
{
    const struct target *target = &runtime->process->target;
    struct stack_search search = {.record = outermost,
                                  .task = outermost + kmp_layout_of(runtime)->task_size};
    struct record thread;
    int32_t regions;
    if (count_own_regions(runtime, region, &regions) != ompd_rc_ok ||
        kmp_region_member(runtime, region, 0, &thread) != ompd_rc_ok ||
        find_stack_base(runtime->process, KMP_WORD(runtime, &thread, thread_pthread),
                        &search.base) != ompd_rc_ok ||
        runtime_symbol(runtime, "__kmp_invoke_microtask", &search.forks[0]) != ompd_rc_ok ||
        runtime_symbol(runtime, "GOMP_parallel", &search.forks[1]) != ompd_rc_ok)
        return false;

    search.page = (search.base + TARGET_PAGE - 1) & ~(uint64_t)(TARGET_PAGE - 1);
    search_stack(target, &search, QUIET_STACK);
    if (!search.task_seen || search.regions_outside != regions || search.regions_inside)
        return false;
    /* The rest of the proof is slow, and holds for as long as these frames stay where they are. */
    uint64_t fingerprint = search.fingerprint;
    if (fingerprint == kmp_of(runtime)->proven_stack)
        return true;
    if (may_have_uncounted_region(runtime))
        return false;
    search_stack(target, &search, STACK_LIMIT);
    if (search.regions_inside)
        return false;
    kmp_of(runtime)->proven_stack = fingerprint;
    return true;
}

ompd_rc_t kmp_task_order(struct loaded_runtime *runtime, const struct runtime_region *region,
                         uint64_t innermost, enum task_order *order, uint64_t *saved_levels)
{
    struct record team, parent;
    TRY(KMP_READ(runtime, team, region->team, &team));
    TRY(KMP_READ(runtime, team, region->private_words[REGION_PARENT], &parent));
    *saved_levels = KMP_WORD(runtime, &team, team_saved_levels);
    int64_t levels = (int64_t)region->level - KMP_INT(runtime, &parent, team_level);
    if (levels < 1 || levels > MAX_LEVELS)
        return ompd_rc_stale_handle;
    /* Some versions save a level twice, or not at all, under GCC-compiled code. */
    if (kmp_require_tracking(runtime) == ompd_rc_ok &&
        saved_levels_match(runtime, *saved_levels, (int32_t)levels)) {
        *order = ORDER_TRACKED;
        return ompd_rc_ok;
    }
    uint64_t outermost;
    TRY(find_outermost_explicit(runtime, region, innermost, &outermost));
    *order = !outermost || stack_shows_tasks_innermost(runtime, region, outermost) ? ORDER_PLAIN
                                                                                   : ORDER_GUESSED;
    return ompd_rc_ok;
}
