/* When explicit tasks run among nested serialized regions, the records do not say which level each
 * task is on. With tracking, the saved levels do. Without it, the stack can show the usual case,
 * in which every task is on the innermost level. */
#include "ompd/libomp/libomp.h"

enum { STACK_LIMIT = 16 << 20, QUIET_STACK = 64 << 10, PAGE_WORDS = TARGET_PAGE / 8 };

struct stack_search {
    struct range forks[2]; /* the functions that call a region's code */
    uint64_t record, task; /* the two pointers to the outermost explicit task */
    int32_t regions_outside, regions_inside;
    bool task_seen;
};

static bool saved_levels_match(struct runtime *runtime, uint64_t saved, int32_t levels)
{
    for (struct cycle_guard guard = {0}; saved && levels > 1; levels--)
        if (!cycle_guard_step(&guard, saved, MAX_LEVELS) ||
            target_read_word(&runtime->process->target,
                             saved + kmp_layout_of(runtime)->level_parent, &saved) != ompd_rc_ok)
            return false;
    return !saved && levels == 1;
}

static ompd_rc_t find_outermost_explicit(struct runtime *runtime, const struct region *region,
                                         uint64_t address, uint64_t *outermost)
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
static ompd_rc_t count_own_regions(struct runtime *runtime, const struct region *region,
                                   int32_t *count)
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

static bool note_word(struct stack_search *search, uint64_t word)
{
    if (word == search->record || word == search->task) {
        search->task_seen = true;
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(search->forks); i++)
        if (word != search->forks[i].low && range_holds(search->forks[i], word)) {
            ++*(search->task_seen ? &search->regions_inside : &search->regions_outside);
            return true;
        }
    return false;
}

/* The runtime only estimates this for its roots. glibc puts a thread's record above its stack. */
static ompd_rc_t find_stack_base(struct process *process, uint64_t pthread, uint64_t *base)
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
 * it is needed afterwards. So if the return addresses of exactly the live regions lie above every
 * copy of the pointer, and none below, the task is inside them all. Leftovers of finished regions
 * or tasks spoil the count, and then nothing is claimed. */
static bool stack_shows_tasks_innermost(struct runtime *runtime, const struct region *region,
                                        uint64_t outermost)
{
    const struct target *target = &runtime->process->target;
    struct stack_search search = {.record = outermost,
                                  .task = outermost + kmp_layout_of(runtime)->task_size};
    struct record thread;
    uint64_t base;
    int32_t regions;
    if (count_own_regions(runtime, region, &regions) != ompd_rc_ok ||
        kmp_region_member(runtime, region, 0, &thread) != ompd_rc_ok ||
        find_stack_base(runtime->process, KMP_WORD(runtime, &thread, thread_pthread), &base) !=
            ompd_rc_ok ||
        runtime_symbol(runtime, "__kmp_invoke_microtask", &search.forks[0]) != ompd_rc_ok ||
        runtime_symbol(runtime, "GOMP_parallel", &search.forks[1]) != ompd_rc_ok)
        return false;

    uint64_t words[PAGE_WORDS], last_hit = base;
    for (uint64_t page = (base - 1) & ~(uint64_t)(TARGET_PAGE - 1); base - page < STACK_LIMIT;
         page -= TARGET_PAGE) {
        if ((search.task_seen && last_hit - page > QUIET_STACK) ||
            target_read(target, page, sizeof words, words) != ompd_rc_ok)
            break;
        for (size_t i = PAGE_WORDS; i-- > 0;)
            if (page + 8 * i < base && note_word(&search, words[i]))
                last_hit = page + 8 * i;
    }
    return search.task_seen && search.regions_outside == regions && search.regions_inside == 0;
}

ompd_rc_t kmp_task_order(struct runtime *runtime, const struct region *region, uint64_t innermost,
                         enum task_order *order, uint64_t *saved_levels)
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
