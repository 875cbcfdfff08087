/* glibc's list of threads, which ties each LWP to its pthread_t. */
#ifndef TARGET_PTHREADS_H
#define TARGET_PTHREADS_H

#include "ompd/target/loader.h"
#include "ompd/target/map.h"

#define PTHREADS_PROBLEM "the C library is not a glibc whose list of threads can be read"

struct pthreads {
    bool located;
    uint32_t list_offset;
    uint64_t lists[2]; /* threads on glibc's stacks, then those on their own */

    /* From the last walk. */
    struct map by_lwp, by_pthread;
    uint64_t heads[2][2];
    uint64_t main;
    uint64_t generation; /* counts the walks */
    ompd_rc_t outcome;
    bool settled; /* every thread on the lists had an LWP */
};

/* `incompatible` if the C library does not say where its lists are. */
ompd_rc_t pthreads_locate(const struct target *target, const struct loader *loader,
                          struct pthreads *pthreads);
void pthreads_deinit(const struct target *target, struct pthreads *pthreads);

/* Adds new threads to the maps. Those that have ended may stay in them. */
ompd_rc_t pthreads_refresh(const struct target *target, struct pthreads *pthreads);

/* From the record alone, so a wrong address costs no walk of the lists. */
ompd_rc_t pthreads_read_lwp(const struct target *target, const struct pthreads *pthreads,
                            uint64_t pthread, int32_t *lwp);

/* These return `unavailable` for a thread that does not exist, and only if the lists are whole. */
ompd_rc_t pthreads_from_lwp(const struct target *target, struct pthreads *pthreads, uint64_t lwp,
                            uint64_t *pthread);
ompd_rc_t pthreads_to_lwp(const struct target *target, struct pthreads *pthreads, uint64_t pthread,
                          int32_t *lwp);
ompd_rc_t pthreads_check(const struct target *target, struct pthreads *pthreads, uint64_t pthread);

#endif
