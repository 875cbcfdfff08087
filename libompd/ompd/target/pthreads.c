#include "ompd/target/pthreads.h"

enum { MAX_NODE_TO_TID = 64, FEW_THREADS = 64 };

/* glibc describes each field to debuggers as {bits, count, offset}. */
static ompd_rc_t read_offset(const struct target *target, const struct loader *loader,
                             const char *descriptor, uint32_t *offset)
{
    uint64_t address;
    TRY(loader_symbol(target, loader, descriptor, &address));
    return target_read(target, address + 2 * sizeof *offset, sizeof *offset, offset);
}

static ompd_rc_t locate_lists(const struct target *target, const struct loader *loader,
                              uint64_t lists[2])
{
    uint32_t used, user;
    /* Since 2.33 they are members of the loader's state. */
    if (read_offset(target, loader, "_thread_db_rtld_global__dl_stack_used", &used) == ompd_rc_ok &&
        loader_symbol(target, loader, "_rtld_global", &lists[0]) == ompd_rc_ok) {
        TRY(read_offset(target, loader, "_thread_db_rtld_global__dl_stack_user", &user));
        lists[1] = lists[0] + user;
        lists[0] += used;
        return ompd_rc_ok;
    }
    /* In a static link they are variables, and before 2.33 they were libpthread's. */
    if (target_lookup(target, "_dl_stack_used", &lists[0]) == ompd_rc_ok)
        return target_lookup(target, "_dl_stack_user", &lists[1]);
    TRY(target_lookup(target, "stack_used", &lists[0]));
    return target_lookup(target, "__stack_user", &lists[1]);
}

ompd_rc_t pthreads_locate(const struct target *target, const struct loader *loader,
                          struct pthreads *pthreads)
{
    if (pthreads->located)
        return ompd_rc_ok;
    uint64_t size_address;
    TRY(read_offset(target, loader, "_thread_db_pthread_list", &pthreads->list_offset));
    TRY(read_offset(target, loader, "_thread_db_pthread_tid", &pthreads->tid_offset));

    TRY(loader_symbol(target, loader, "_thread_db_sizeof_pthread", &size_address));
    TRY(target_read(target, size_address, sizeof pthreads->control_block_size,
                    &pthreads->control_block_size));
    TRY(locate_lists(target, loader, pthreads->lists));
    uint32_t gap = pthreads->tid_offset - pthreads->list_offset;
    if (gap < 16 || gap > MAX_NODE_TO_TID)
        return ompd_rc_incompatible;
    pthreads->located = true;
    return ompd_rc_ok;
}

void pthreads_deinit(const struct target *target, struct pthreads *pthreads)
{
    map_clear(target, &pthreads->by_lwp);
    map_clear(target, &pthreads->by_pthread);
}

/* Follows `next` (direction 0) or `prev` (1). Only a list that closes is whole. */
static ompd_rc_t walk_list(const struct target *target, struct pthreads *pthreads, int list,
                           int direction)
{
    uint32_t gap = pthreads->tid_offset - pthreads->list_offset;
    struct cycle_guard guard = {0};
    for (uint64_t node = pthreads->heads[list][direction]; node != pthreads->lists[list];) {
        uint8_t bytes[MAX_NODE_TO_TID + sizeof(int32_t)];
        int32_t lwp;
        if (!cycle_guard_step(&guard, node, MAX_THREADS))
            return ompd_rc_error;
        TRY(target_read(target, node, gap + sizeof lwp, bytes));
        memcpy(&lwp, bytes + gap, sizeof lwp);
        uint64_t pthread = node - pthreads->list_offset;
        if (lwp > 0) {
            TRY(map_put(target, &pthreads->by_lwp, (uint64_t)lwp, pthread));
            TRY(map_put(target, &pthreads->by_pthread, pthread, (uint64_t)lwp));
        } else {
            pthreads->settled = false;
        }
        memcpy(&node, bytes + direction * sizeof node, sizeof node);
    }
    return ompd_rc_ok;
}

static bool is_current(const struct target *target, const struct pthreads *pthreads,
                       uint64_t pthread)
{
    uint64_t known;
    int32_t lwp;
    return map_get(&pthreads->by_pthread, pthread, &known) &&
           pthreads_to_lwp(target, pthreads, pthread, &lwp) == ompd_rc_ok && (uint64_t)lwp == known;
}

/* New threads go to the front of a list, so the fronts tell whether there are any. */
static bool has_no_new_thread(const struct target *target, const struct pthreads *pthreads)
{
    for (int list = 0; list < 2; list++) {
        uint64_t front;
        if (!pthreads->settled ||
            target_read_word(target, pthreads->lists[list], &front) != ompd_rc_ok ||
            front != pthreads->heads[list][0] ||
            (front != pthreads->lists[list] &&
             !is_current(target, pthreads, front - pthreads->list_offset)))
            return false;
    }
    return true;
}

ompd_rc_t pthreads_refresh(const struct target *target, struct pthreads *pthreads)
{
    if (has_no_new_thread(target, pthreads))
        return pthreads->outcome;
    pthreads_deinit(target, pthreads);
    ompd_rc_t result = ompd_rc_ok;
    pthreads->settled = true;
    pthreads->generation++;
    for (int list = 0; list < 2; list++) {
        ompd_rc_t rc = target_read(target, pthreads->lists[list], sizeof pthreads->heads[list],
                                   pthreads->heads[list]);
        if (rc == ompd_rc_ok && pthreads->heads[list][0] == 0)
            continue; /* glibc has not started */
        /* Behind one damaged thread, the others can be reached from the far end. */
        if (rc == ompd_rc_ok && (rc = walk_list(target, pthreads, list, 0)) != ompd_rc_ok)
            walk_list(target, pthreads, list, 1);
        if (rc != ompd_rc_ok)
            result = rc;
    }
    pthreads->main = pthreads->heads[1][1] - pthreads->list_offset;
    pthreads->outcome = result;
    /* A callback that failed once may work next time. */
    pthreads->settled &=
        result != ompd_rc_nomem && (result == ompd_rc_ok || pthreads->by_lwp.count > FEW_THREADS);
    return result;
}

ompd_rc_t pthreads_to_lwp(const struct target *target, const struct pthreads *pthreads,
                          uint64_t pthread, int32_t *lwp)
{
    TRY(target_read_int(target, pthread + pthreads->tid_offset, lwp));
    return *lwp > 0 ? ompd_rc_ok : ompd_rc_unavailable;
}

ompd_rc_t pthreads_from_lwp(const struct target *target, struct pthreads *pthreads, uint64_t lwp,
                            uint64_t *pthread)
{
    if (map_get(&pthreads->by_lwp, lwp, pthread) && is_current(target, pthreads, *pthread))
        return ompd_rc_ok;
    ompd_rc_t rc = pthreads_refresh(target, pthreads);
    if (map_get(&pthreads->by_lwp, lwp, pthread) && is_current(target, pthreads, *pthread))
        return ompd_rc_ok;
    return rc == ompd_rc_ok ? ompd_rc_unavailable : rc;
}

ompd_rc_t pthreads_check(const struct target *target, struct pthreads *pthreads, uint64_t pthread)
{
    if (is_current(target, pthreads, pthread))
        return ompd_rc_ok;
    ompd_rc_t rc = pthreads_refresh(target, pthreads);
    if (is_current(target, pthreads, pthread))
        return ompd_rc_ok;
    return rc == ompd_rc_ok ? ompd_rc_unavailable : rc;
}
