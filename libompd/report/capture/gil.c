/* CPython's global interpreter lock. A thread that wants it waits, a few milliseconds at a time,
 * for a condition variable inside the lock's own structure. */
#include "report/capture/stack.h"

enum { LONGEST_INTERVAL = 1000 * 1000 * 1000, THREAD_STATE_WORDS = 40 };

/* struct _gil_runtime_state from `interval` on, as CPython has had it since 3.7. */
struct gil {
    uint64_t interval;    /* in microseconds */
    uint64_t last_holder; /* a PyThreadState */
    int32_t locked, padding;
    uint64_t switch_number;
    uint64_t cond[6];
    uint32_t mutex_word;
};

/* An application may have the interpreter linked in, and then exports it for extension modules. */
static bool is_interpreter(struct capture *capture, const struct place *place)
{
    uint64_t address;
    if (place->owner == INTERPRETER_CODE)
        return true;
    return capture->host.lookup(capture->host.data, 0, "PyEval_RestoreThread", &address) &&
           module_at(capture, address) == place->module;
}

static bool is_called_by_interpreter(struct capture *capture, const struct thread *thread)
{
    for (size_t i = 0; i < thread->frames.count; i++)
        if (thread->frames.items[i].place->owner != SYSTEM_CODE)
            return is_interpreter(capture, thread->frames.items[i].place);
    return false;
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

static bool read_gil(struct capture *capture, uint64_t address, struct gil *gil)
{
    return memory_read(capture, address, sizeof *gil, gil) && gil->interval > 0 &&
           gil->interval <= LONGEST_INTERVAL && (gil->locked == 0 || gil->locked == 1);
}

void read_gil_wait(struct capture *capture, struct thread *thread)
{
    /* glibc sleeps on one of the two `__g_signals`, which version 2.41 has moved down. */
    static const uint64_t signals_offsets[] = {40, 32};
    struct wait *wait = &thread->wait;
    struct gil gil;
    for (size_t i = 0; wait->is_timed && i < COUNT_OF(signals_offsets); i++) {
        uint64_t cond = wait->identity - wait->identity % 8 - signals_offsets[i];
        uint64_t address = cond - offsetof(struct gil, cond);
        if (!read_gil(capture, address, &gil))
            continue;
        struct thread *holder = thread_of_state(capture, gil.last_holder);
        if (!holder || !is_called_by_interpreter(capture, thread))
            continue;
        /* A taker sets `locked` before `last_holder`, and has the mutex until both are true. */
        bool is_held = gil.locked && !gil.mutex_word;
        /* When its time is up, it only asks the holder to let go, and waits again. */
        *wait = (struct wait){
            .kind = WAIT_GIL, .certainty = INFERRED, .identity = address, .blocked = is_held};
        wait->owner = is_held ? holder : NULL;
        wait->owner_certainty = is_held ? INFERRED : UNKNOWN;
        return;
    }
}
