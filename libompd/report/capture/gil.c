/* CPython's global interpreter lock. A thread that wants it waits, a few milliseconds at a time,
 * for a condition variable inside the lock's own structure. */
#include "report/capture/stack.h"

enum { LONGEST_INTERVAL = 1000 * 1000 * 1000, THREAD_STATE_WORDS = 40 };

/* The members of struct _gil_runtime_state that come before `cond`, from CPython 3.2 on. */
struct gil {
    uint64_t interval;    /* in microseconds */
    uint64_t last_holder; /* a PyThreadState */
    int32_t locked, padding;
    uint64_t switch_number;
};

static bool is_called_by_interpreter(const struct thread *thread)
{
    size_t index = 0;
    while (index < thread->frames.count && thread->frames.items[index].place->owner == SYSTEM_CODE)
        index++;
    return index < thread->frames.count &&
           thread->frames.items[index].place->owner == INTERPRETER_CODE;
}

/* `thread_id` has another offset in each version, but is the only member that is a pthread_t. */
static struct thread *thread_of_state(struct capture *capture, uint64_t state)
{
    uint64_t words[THREAD_STATE_WORDS], first;
    if (!memory_read(capture, state, sizeof words, words))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (words[i] % 16 || !memory_word(capture, words[i], &first))
            continue;
        /* Where the thread pointer is the pthread_t, the control block begins with its own address.
         */
        bool may_be_thread = capture->code.cpu->thread_pointer_follows || first == words[i];
        struct thread *thread = may_be_thread ? thread_around(capture, words[i]) : NULL;
        if (thread)
            return thread;
    }
    return NULL;
}

void read_gil_wait(struct capture *capture, struct thread *thread)
{
    /* glibc sleeps on one of the two `__g_signals`, which version 2.41 has moved down. */
    static const uint64_t signals_offsets[] = {40, 32};
    struct wait *wait = &thread->wait;
    struct gil gil;
    if (!wait->is_timed || !is_called_by_interpreter(thread))
        return;
    for (size_t i = 0; i < COUNT_OF(signals_offsets); i++) {
        uint64_t address = wait->identity - wait->identity % 8 - signals_offsets[i] - sizeof gil;
        if (!memory_read(capture, address, sizeof gil, &gil) || gil.interval == 0 ||
            gil.interval > LONGEST_INTERVAL || (gil.locked != 0 && gil.locked != 1))
            continue;
        struct thread *holder = thread_of_state(capture, gil.last_holder);
        if (!holder)
            continue;
        /* When its time is up, it only asks the holder to let go, and waits again. */
        *wait = (struct wait){
            .kind = WAIT_GIL, .certainty = INFERRED, .identity = address, .blocked = gil.locked};
        wait->owner = gil.locked ? holder : NULL;
        wait->owner_certainty = gil.locked ? INFERRED : UNKNOWN;
        return;
    }
}
