/* Only its event handle points to a detached task, so we look for such tasks in the pools that
 * each thread allocates tasks from. A pool is a row of blocks that starts with a free one. */
#include "ompd/libomp/libomp.h"

/* A block's header, and for a free block its links. */
struct block {
    uint64_t owner;
    int64_t free_before, size; /* `size` is negative while the block is in use */
    uint64_t padding, next, previous;
};

enum { BINS = 20, BLOCK_HEADER = 32, LOCAL_WORDS = 24, MAX_POOL = 1 << 30 };
/* Tasks are aligned within their block, behind a descriptor. */
enum { DESCRIPTOR_SIZE = 32, TASK_ALIGNMENT = 128 };

static bool are_bins(const struct target *target, uint64_t address, struct block bins[BINS])
{
    if (!is_pointer(address, 8) ||
        target_read(target, address, BINS * sizeof *bins, bins) != ompd_rc_ok)
        return false;
    for (size_t i = 0; i < BINS; i++) {
        uint64_t back;
        if (target_read_word(target, bins[i].next + offsetof(struct block, previous), &back) !=
                ompd_rc_ok ||
            back != address + i * sizeof *bins)
            return false;
    }
    return true;
}

/* The pointer to the bins moves between versions, but stays just before the tool information. */
static ompd_rc_t find_bins(struct loaded_runtime *runtime, uint64_t thread, uint64_t *address,
                           struct block bins[BINS])
{
    const struct target *target = &runtime->process->target;
    uint64_t words[LOCAL_WORDS];
    TRY(target_read(target, thread + kmp_layout_of(runtime)->thread_tool_info - sizeof words,
                    sizeof words, words));
    for (size_t i = 0; i < LOCAL_WORDS; i++)
        if (are_bins(target, *address = words[i], bins))
            return ompd_rc_ok;
    return ompd_rc_unavailable;
}

/* Visits the blocks in use between one free block and the next. */
static ompd_rc_t visit_run(struct loaded_runtime *runtime, const struct runtime_region *region,
                           uint64_t address, const struct task_visitor *visitor, uint32_t *budget)
{
    for (struct block block;; address += (uint64_t)-block.size) {
        TRY(target_read(&runtime->process->target, address, BLOCK_HEADER, &block));
        if (block.size >= 0 || block.size < -MAX_POOL)
            return ompd_rc_ok;
        if (--*budget == 0)
            return ompd_rc_error;
        uint64_t record = (address + BLOCK_HEADER + DESCRIPTOR_SIZE + TASK_ALIGNMENT) &
                          ~(uint64_t)(TASK_ALIGNMENT - 1);
        struct runtime_task task;
        ompdx_task_info_t info;
        if (-block.size > kmp_layout_of(runtime)->task_size &&
            kmp_record_task(runtime, region, record, &task) == ompd_rc_ok &&
            task.kind == ompdx_task_explicit &&
            kmp_task_info(runtime, &task, &info) == ompd_rc_ok &&
            info.status == ompdx_task_detached)
            TRY(visitor->visit(visitor, &task));
    }
}

ompd_rc_t kmp_visit_detached(struct loaded_runtime *runtime, const struct runtime_region *region,
                             const struct task_visitor *visitor)
{
    uint32_t budget = MAX_TASKS;
    for (int32_t number = 0; number < region->size; number++) {
        struct record thread;
        struct block bins[BINS], block;
        uint64_t first_bin;
        TRY(kmp_region_member(runtime, region, number, &thread));
        TRY(find_bins(runtime, thread.address, &first_bin, bins));
        for (size_t i = 0; i < BINS; i++) {
            struct cycle_guard guard = {0};
            for (uint64_t address = bins[i].next; address != first_bin + i * sizeof *bins;
                 address = block.next) {
                TRY(target_read(&runtime->process->target, address, sizeof block, &block));
                if (!cycle_guard_step(&guard, address, MAX_TASKS) || block.size <= 0)
                    return ompd_rc_error;
                TRY(visit_run(runtime, region, address + (uint64_t)block.size, visitor, &budget));
            }
        }
    }
    return ompd_rc_ok;
}
