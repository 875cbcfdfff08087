/* A debugger's callbacks over any memory. They count what they do, and can be made to fail. */
#ifndef SUPPORT_TOOL_H
#define SUPPORT_TOOL_H

#include "ompd-ext.h"

enum { MAX_SUBJECT_THREADS = 1 << 13 };

/* Its address is the address-space context. A thread's context is its LWP. */
struct subject {
    bool (*read)(struct subject *subject, uint64_t address, size_t size, void *buffer);
    bool (*lookup)(struct subject *subject, const char *name, int lwp, uint64_t *address);
    int lwps[MAX_SUBJECT_THREADS];
    size_t lwp_count;
};

extern struct tally {
    long calls, reads, blocks;
    long failing_call; /* from 1; 0 for none */
} tally;

extern const ompd_callbacks_t tool_callbacks;

static inline ompd_address_space_context_t *context_of(struct subject *subject)
{
    return (ompd_address_space_context_t *)subject;
}

#endif
