/* Memory for scopes. It comes from the kernel, since malloc() may be the program's own. It is never
 * given back, so a record stays valid whatever becomes of a stack or a thread. */
#include "agent/agent.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_SPARE_LISTS = 4096 };
enum { BLOCK_SIZE = 4096, SLOTS_IN_BLOCK = BLOCK_SIZE / sizeof(struct scope_slot) };

/* Each is null, or the list of slots that a thread left when it ended. */
static struct scope_slot *_Atomic spare_lists[MAX_SPARE_LISTS];

struct scope_slot *refill_slots(void)
{
    struct scope_slot *slots = NULL;
    for (size_t i = 0; i < MAX_SPARE_LISTS && !slots; i++)
        if (spare_lists[i])
            slots = atomic_exchange(&spare_lists[i], NULL);
    if (slots)
        return slots;
    int saved_errno = errno;
    slots = (struct scope_slot *)syscall(SYS_mmap, NULL, (long)BLOCK_SIZE,
                                         (long)(PROT_READ | PROT_WRITE),
                                         (long)(MAP_PRIVATE | MAP_ANONYMOUS), -1L, 0L);
    errno = saved_errno;
    if (slots == MAP_FAILED)
        return NULL;
    for (size_t i = 0; i + 1 < SLOTS_IN_BLOCK; i++)
        slots[i].next_free = &slots[i + 1];
    return slots;
}

void give_up_slots(void)
{
    for (size_t i = 0; i < MAX_SPARE_LISTS && this_thread.free_slots; i++) {
        struct scope_slot *none = NULL;
        if (atomic_compare_exchange_strong(&spare_lists[i], &none, this_thread.free_slots))
            this_thread.free_slots = NULL;
    }
}
