#include "report/capture/futexes.h"

#include "report/capture/stack.h"

#include <linux/futex.h>

/* The value that a low-level lock has while somebody sleeps on it. */
enum { CONTENDED = 2 };

/* The start of glibc's struct __pthread_mutex_s, and the flags in its `__kind`. */
struct mutex {
    uint32_t lock, count;
    int32_t owner;
    uint32_t users, kind;
};
enum { MUTEX_ROBUST = 16, MUTEX_INHERITS_PRIORITY = 32, MUTEX_SHARED = 128 };

/* The start of struct __pthread_rwlock_arch_t. */
struct rwlock {
    uint32_t readers, writers, phase_futex, writers_futex, padding[2];
    int32_t writer;
};

/* _IO_lock_t. */
struct stream_lock {
    uint32_t lock, count;
    uint64_t owner; /* a pthread_t */
};

struct futex_call {
    uint64_t address;
    int operation;
    uint32_t expected;
};

static bool is_priority_lock(const struct futex_call *call)
{
    enum { LOCK_PI2 = 13 }; /* Older kernel headers lack it. */
    return call->operation == FUTEX_LOCK_PI || call->operation == LOCK_PI2;
}

static void set_owner(struct wait *wait, struct thread *owner)
{
    wait->owner = owner;
    wait->owner_certainty = owner ? EXACT : UNKNOWN;
}

static void read_mutex(struct capture *capture, struct thread *thread,
                       const struct futex_call *call, const struct mutex *mutex)
{
    struct wait *wait = &thread->wait;
    bool word_is_owner = mutex->kind & (MUTEX_ROBUST | MUTEX_INHERITS_PRIORITY);
    int owner = word_is_owner ? (int)(mutex->lock & FUTEX_TID_MASK) : mutex->owner;
    /* The kernel hands such a mutex over before its new owner wakes. */
    bool is_handed_over =
        is_priority_lock(call) && owner == own_lwp(capture, thread) && mutex->owner != owner;
    wait->kind = WAIT_MUTEX;
    /* glibc marks every robust mutex as shared, so its owner tells whether it is. */
    set_owner(wait, mutex->lock && !is_handed_over ? thread_by_own_lwp(capture, owner) : NULL);
    wait->is_shared = (mutex->kind & MUTEX_SHARED) && !wait->owner;
    /* Between the lock word and the owner being stored, a mutex is changing hands. */
    wait->blocked = mutex->lock && owner > 0 && !is_handed_over;
}

/* A waiter sleeps on one of three words, which its alignment and its value tell apart. */
static void read_rwlock(struct capture *capture, struct wait *wait, const struct futex_call *call)
{
    enum { HIGHEST_PHASE = 3 };
    struct rwlock rwlock;
    if (call->address % 8)
        wait->object -= offsetof(struct rwlock, writers_futex);
    else if (call->expected <= HIGHEST_PHASE)
        wait->object -= offsetof(struct rwlock, phase_futex);
    wait->identity = wait->object;
    if (memory_read(capture, wait->object, sizeof rwlock, &rwlock) && rwlock.writer)
        set_owner(wait, thread_by_own_lwp(capture, rwlock.writer));
}

/* The allocator's locks and glibc's other private ones record no owner. Those of streams do. */
static void read_private_lock(struct capture *capture, struct wait *wait)
{
    enum { DEEPEST_NESTING = 1 << 16 };
    struct stream_lock lock;
    wait->kind = WAIT_LIBC_LOCK;
    if (!memory_read(capture, wait->object, sizeof lock, &lock) || lock.count > DEEPEST_NESTING ||
        !lock.owner || lock.owner % 16)
        return;
    set_owner(wait, thread_around(capture, lock.owner));
    if (wait->owner)
        wait->kind = WAIT_STREAM_LOCK;
}

/* Where no routine has a name, the lock's own words must agree that it is a mutex. */
static bool looks_like_mutex(struct capture *capture, const struct futex_call *call,
                             const struct mutex *mutex)
{
    bool is_owned = mutex->owner > 0 && mutex->users > 0;
    if (is_priority_lock(call))
        return mutex->kind & MUTEX_INHERITS_PRIORITY;
    if (call->expected & FUTEX_WAITERS)
        return (mutex->kind & MUTEX_ROBUST) && is_owned &&
               (call->expected & FUTEX_TID_MASK) == (uint32_t)mutex->owner;
    return call->expected == CONTENDED && is_owned && thread_by_own_lwp(capture, mutex->owner);
}

static bool is_held_priority_mutex(struct capture *capture, uint64_t address, struct mutex *mutex)
{
    return address % 8 == 0 && memory_read(capture, address, sizeof *mutex, mutex) &&
           (mutex->kind & MUTEX_INHERITS_PRIORITY) && thread_by_own_lwp(capture, mutex->owner) &&
           (mutex->lock & FUTEX_TID_MASK) == (uint32_t)mutex->owner;
}

/* The C library's frames keep a pointer to the mutex, or to its kind, in some register. Others may
 * still be the program's, and point to a mutex that the thread itself holds. */
static uint64_t find_kept_priority_mutex(struct capture *capture, struct thread *thread,
                                         struct mutex *mutex)
{
    static const uint64_t offsets[] = {0, offsetof(struct mutex, kind)};
    const struct frame *frames = thread->frames.items;
    uint64_t value;
    for (size_t frame = 0;
         frame < thread->frames.count && frames[frame].place->owner == SYSTEM_CODE; frame++)
        for (int number = 0; number < CPU_REGISTERS; number++) {
            if (!cpu_preserves(capture->code.cpu, number) ||
                !frame_register(capture, thread, frame, number, &value))
                continue;
            for (size_t i = 0; i < COUNT_OF(offsets); i++)
                if (is_held_priority_mutex(capture, value - offsets[i], mutex) &&
                    mutex->owner != own_lwp(capture, thread))
                    return value - offsets[i];
        }
    return 0;
}

/* When the kernel refuses such a mutex because it would close a cycle, glibc sleeps for ever on a
 * word of its own stack. */
static bool read_refused_mutex(struct capture *capture, struct thread *thread,
                               const struct futex_call *call)
{
    enum { LARGEST_FRAMES = 512 };
    struct mutex mutex;
    if (call->expected != 0 || call->address - thread->frames.items[0].sp > LARGEST_FRAMES)
        return false;
    uint64_t address = find_kept_priority_mutex(capture, thread, &mutex);
    if (!address)
        return false;
    thread->wait.object = thread->wait.identity = address;
    read_mutex(capture, thread, call, &mutex);
    return true;
}

/* A joiner sleeps on the id in the other thread's descriptor, which the kernel clears at its end.
 */
static bool looks_like_join(struct capture *capture, const struct futex_call *call)
{
    struct thread *joined = call->expected ? thread_by_own_lwp(capture, (int)call->expected) : NULL;
    return joined && joined == thread_around(capture, call->address);
}

static void identify(struct capture *capture, struct thread *thread, enum wait_kind called,
                     const struct futex_call *call)
{
    struct wait *wait = &thread->wait;
    struct mutex mutex;
    bool has_mutex = memory_read(capture, call->address, sizeof mutex, &mutex);
    bool is_low_level = call->operation == FUTEX_WAIT && call->expected == CONTENDED;
    /* A condition variable's waiter takes its mutex again on its way out. */
    bool may_be_mutex =
        !called || (called == WAIT_CONDITION && call->operation != FUTEX_WAIT_BITSET);
    if ((!called || called == WAIT_MUTEX) && read_refused_mutex(capture, thread, call))
        wait->certainty = INFERRED;
    else if (has_mutex &&
             (called == WAIT_MUTEX || (may_be_mutex && looks_like_mutex(capture, call, &mutex))))
        read_mutex(capture, thread, call, &mutex);
    else if (called == WAIT_RWLOCK)
        read_rwlock(capture, wait, call);
    else if (called == WAIT_JOIN)
        set_owner(wait, thread_around(capture, call->address));
    else if (called == WAIT_LIBC_LOCK && is_low_level)
        read_private_lock(capture, wait);
}

void read_futex_wait(struct capture *capture, struct thread *thread, enum wait_kind called,
                     const uint64_t arguments[CPU_ARGUMENTS])
{
    const struct futex_call call = {.address = arguments[0],
                                    .operation = (int)arguments[1] & FUTEX_CMD_MASK,
                                    .expected = (uint32_t)arguments[2]};
    struct wait *wait = &thread->wait;
    uint32_t word;
    if (call.operation != FUTEX_WAIT && call.operation != FUTEX_WAIT_BITSET &&
        !is_priority_lock(&call))
        return;
    if (!called && looks_like_join(capture, &call))
        called = WAIT_JOIN;
    *wait = (struct wait){.kind = called ? called : WAIT_FUTEX,
                          .object = call.address,
                          .identity = call.address,
                          .is_timed = arguments[3] != 0,
                          .is_shared = !(arguments[1] & FUTEX_PRIVATE_FLAG) && called != WAIT_JOIN};
    if (!memory_read(capture, call.address, sizeof word, &word))
        return;
    wait->blocked = word == call.expected;
    wait->certainty = EXACT;
    identify(capture, thread, called, &call);
    wait->blocked &= !wait->is_timed;
    /* These sleep on a word whose place in the variable differs between versions of glibc. */
    if (wait->kind == WAIT_CONDITION || wait->kind == WAIT_JOIN ||
        wait->kind == WAIT_PTHREAD_BARRIER)
        wait->object = 0;
}
