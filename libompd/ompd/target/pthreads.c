#include "ompd/target/pthreads.h"

enum { FEW_THREADS = 64, MAX_LWP = 1 << 22 };

/* The `list` member of glibc's struct pthread, and the `tid` that follows it in every version. */
struct pthread_node {
    uint64_t links[2]; /* next, then previous */
    int32_t lwp;       /* 0 before the thread starts and once it has ended, -1 once joined */
};
enum { LIST_SIZE = offsetof(struct pthread_node, lwp) };

/* glibc describes each field to debuggers as {bits, count, offset}. */
static ompd_rc_t read_offset(const struct target *target, const struct loader *loader,
                             const char *descriptor, uint32_t *offset)
{
    uint64_t address;
    TRY(loader_symbol(target, loader, descriptor, &address));
    return target_read(target, address + 2 * sizeof *offset, sizeof *offset, offset);
}

/* For a list that is directly followed by another member. Either descriptor tells where both are.
 */
static ompd_rc_t read_list_offset(const struct target *target, const struct loader *loader,
                                  const char *list, const char *follower, uint32_t *offset)
{
    ompd_rc_t rc = read_offset(target, loader, list, offset);
    if (rc != ompd_rc_unavailable)
        return rc;
    TRY(read_offset(target, loader, follower, offset));
    *offset -= LIST_SIZE;
    return ompd_rc_ok;
}

static ompd_rc_t locate_lists(const struct target *target, const struct loader *loader,
                              uint64_t lists[2])
{
    uint32_t offset;
    /* Since 2.33 they are members of the loader's state. */
    if (read_list_offset(target, loader, "_thread_db_rtld_global__dl_stack_used",
                         "_thread_db_rtld_global__dl_stack_user", &offset) == ompd_rc_ok &&
        loader->state) {
        lists[0] = loader->state + offset;
        lists[1] = lists[0] + LIST_SIZE;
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
    TRY(required(read_list_offset(target, loader, "_thread_db_pthread_list",
                                  "_thread_db_pthread_tid", &pthreads->list_offset)));
    TRY(required(locate_lists(target, loader, pthreads->lists)));
    pthreads->located = true;
    return ompd_rc_ok;
}

void pthreads_deinit(const struct target *target, struct pthreads *pthreads)
{
    map_clear(target, &pthreads->by_lwp);
    map_clear(target, &pthreads->by_pthread);
}

/* A thread's record lies at the top of its stack, where another thread's overflow can wipe it. */
static ompd_rc_t read_node(const struct target *target, uint64_t address, struct pthread_node *node)
{
    TRY(target_read(target, address, LIST_SIZE + sizeof node->lwp, node));
    bool intact = is_pointer(node->links[0], 8) && is_pointer(node->links[1], 8) &&
                  node->lwp >= -1 && node->lwp <= MAX_LWP;
    return intact ? ompd_rc_ok : ompd_rc_error;
}

/* Follows `next` (direction 0) or `prev` (1). Only a list that closes is whole. */
static ompd_rc_t walk_list(const struct target *target, struct pthreads *pthreads, int list,
                           int direction)
{
    struct cycle_guard guard = {0};
    for (uint64_t address = pthreads->heads[list][direction]; address != pthreads->lists[list];) {
        struct pthread_node node;
        if (!cycle_guard_step(&guard, address, MAX_THREADS))
            return ompd_rc_error;
        TRY(read_node(target, address, &node));
        uint64_t pthread = address - pthreads->list_offset;
        if (node.lwp > 0) {
            TRY(map_put(target, &pthreads->by_lwp, (uint64_t)node.lwp, pthread));
            TRY(map_put(target, &pthreads->by_pthread, pthread, (uint64_t)node.lwp));
        } else {
            pthreads->settled = false;
        }
        address = node.links[direction];
    }
    return ompd_rc_ok;
}

static bool is_current(const struct target *target, const struct pthreads *pthreads,
                       uint64_t pthread)
{
    uint64_t known;
    struct pthread_node node;
    return map_get(&pthreads->by_pthread, pthread, &known) &&
           read_node(target, pthread + pthreads->list_offset, &node) == ompd_rc_ok &&
           (uint64_t)node.lwp == known;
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
        if (rc == ompd_rc_ok) {
            rc = walk_list(target, pthreads, list, 0);
            if (rc != ompd_rc_ok)
                walk_list(target, pthreads, list, 1);
        }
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

ompd_rc_t pthreads_read_lwp(const struct target *target, const struct pthreads *pthreads,
                            uint64_t pthread, int32_t *lwp)
{
    struct pthread_node node;
    TRY(read_node(target, pthread + pthreads->list_offset, &node));
    *lwp = node.lwp;
    return node.lwp > 0 ? ompd_rc_ok : ompd_rc_unavailable;
}

ompd_rc_t pthreads_to_lwp(const struct target *target, struct pthreads *pthreads, uint64_t pthread,
                          int32_t *lwp)
{
    ompd_rc_t rc = pthreads_read_lwp(target, pthreads, pthread, lwp);
    if (rc == ompd_rc_ok || rc == ompd_rc_unavailable)
        return rc;
    /* The stack was either freed or damaged. Only lists that are whole without it tell which. */
    uint64_t listed;
    pthreads->settled = false;
    TRY(pthreads_refresh(target, pthreads));
    return map_get(&pthreads->by_pthread, pthread, &listed) ? rc : ompd_rc_unavailable;
}

/* Looks for a thread in one of the maps. If it is not there, or has changed, walks the lists. */
static ompd_rc_t find_listed(const struct target *target, struct pthreads *pthreads,
                             const struct map *map, uint64_t key, uint64_t *value)
{
    if (map_get(map, key, value)) {
        if (is_current(target, pthreads, map == &pthreads->by_lwp ? *value : key))
            return ompd_rc_ok;
        pthreads->settled = false;
    }
    ompd_rc_t rc = pthreads_refresh(target, pthreads);
    if (map_get(map, key, value))
        return ompd_rc_ok;
    return rc == ompd_rc_ok ? ompd_rc_unavailable : rc;
}

ompd_rc_t pthreads_from_lwp(const struct target *target, struct pthreads *pthreads, uint64_t lwp,
                            uint64_t *pthread)
{
    return find_listed(target, pthreads, &pthreads->by_lwp, lwp, pthread);
}

ompd_rc_t pthreads_check(const struct target *target, struct pthreads *pthreads, uint64_t pthread)
{
    uint64_t lwp;
    return find_listed(target, pthreads, &pthreads->by_pthread, pthread, &lwp);
}
