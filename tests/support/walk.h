/* A whole walk: each thread's state and ICVs, and every enclosing region and generating task. */
#ifndef SUPPORT_WALK_H
#define SUPPORT_WALK_H

#include "tool.h"

enum { MAX_WALK_ICVS = 64 };

struct walk {
    ompd_address_space_handle_t *space;
    struct subject *subject;
    ompd_icv_id_t last_icv; /* 0 for all */
    /* These may be null. */
    void (*on_thread)(struct walk *walk, ompd_thread_handle_t *thread);
    void (*on_region)(struct walk *walk, ompd_parallel_handle_t *region);
    void (*on_task)(struct walk *walk, ompd_task_handle_t *task);

    struct {
        ompd_icv_id_t id;
        ompd_scope_t scope;
    } icvs[MAX_WALK_ICVS];
    size_t icv_count;
    long answers, refusals, regions, tasks;
};

bool answered(struct walk *walk, ompd_rc_t rc);
void walk_open(struct walk *walk);
void walk_threads(struct walk *walk);

/* every_call.c: opens the process, makes every call of the standard and the extension, and closes
 * it. */
struct walk walk_every_call(struct subject *subject);

#endif
