/* A live process, which a look must leave as it was. */
#ifndef INSPECT_LIVE_H
#define INSPECT_LIVE_H

#include "inspect/image.h"

#include <time.h>

/* What /proc says of a thread without stopping it. */
enum activity {
    GONE,
    RUNNING,        /* or ready to run; it may be in the middle of a system call */
    ASLEEP,         /* and a stop would go unnoticed */
    ASLEEP_FRAGILE, /* in a fragile call: one that a stop might make fail or return short */
};

struct thread_status {
    char state; /* the kernel's letter */
    int own_lwp;
    uint64_t sleeps, preemptions; /* its context switches */
};

struct system_call {
    int number; /* negative if the thread sleeps for another reason */
    uint64_t arguments[CPU_ARGUMENTS], sp, pc;
};

/* How a thread is kept still during a pause. */
enum hold { NOT_HELD, STOPPING, STOPPED, LEFT_ASLEEP };

struct live_thread {
    int lwp;
    enum activity activity;
    struct thread_status status;
    struct system_call call;
    bool makes_fragile_calls;
    /* It is known not to have slept from when it had had this much processor time. */
    uint64_t awake_since_ns, sleeps_by_then;
    bool was_watched;

    enum hold hold;
    bool got_signal, is_group_stopped;
    uint64_t kernel_set[KERNEL_REGISTERS], thread_pointer;
};

struct live {
    int pid;
    int reader;           /* a thread that has not ended, through which memory and files are read */
    bool is_traced_by_us; /* all the time, as under `run` */
    /* If these are set, that thread is shown as it was when it had those registers. */
    int earlier_lwp;
    const uint64_t *earlier_kernel_set;
    double next_pause; /* if it is not 0, the next pause waits for this time of CLOCK_MONOTONIC */
    bool samples_time; /* the pauses must not favour any state of the program */
    VECTOR(struct live_thread *) threads;
    struct table threads_by_lwp;

    struct arena mapping_arena;
    uint64_t module_hash;

    struct arena page_arena;
    struct table pages_by_address;
    VECTOR(struct page *) pages;
    unsigned moment; /* counts the pauses */
    bool has_missed; /* a page was read that the last pause has not copied */
};

/* process.c */
long status_number(int lwp, const char *key);
/* Lists the threads as far as they can be seen without a stop. */
const char *live_open(struct image *image, int pid);
/* True if a module has come or gone. */
bool live_read_mappings(struct image *image);
const char *live_explain_refusal(struct image *image, int lwp, int error);
void live_close(struct live *live);

/* threads.c */
size_t proc_read(int lwp, const char *name, char text[PAGE]);
/* The value of a line in a thread's status, or an empty string. */
const char *status_value(const char *status, const char *key);
double seconds_on(clockid_t clock);
int64_t milliseconds(void);
void threads_find_new(struct image *image);
void thread_read_status(struct live_thread *thread);
void thread_observe(struct live_thread *thread);
/* Waits until the thread sleeps, or has run for so long that it is not just between two sleeps
 * of one system call. False if the deadline comes first. */
bool thread_await_quiet(struct live_thread *thread, int64_t deadline);
/* Whether a thread that was left asleep has not run since. */
bool thread_has_slept_on(const struct live_thread *thread);
/* Makes the threads, as they were last seen, those of the image. */
void threads_publish(struct image *image);

/* calls.c */
bool call_is_fragile(const struct system_call *call);
/* Whether the call was itself restarted after a stop, and so has lost its number. */
bool call_is_resumed(const struct system_call *call);
/* Makes a call that has failed because of our stop start again. True if it changed the set. */
bool call_undo_interruption(uint64_t kernel_set[KERNEL_REGISTERS]);

/* pause.c */
/* For a caller that traces processes all the time. A pause of one of those stops its threads in the
 * calling thread, takes no event off their queues, and ends by calling `release` for each. */
void live_use_tracer(void (*release)(void *data, int lwp), void *data);
/* Calls `action` while no thread runs, and again if one that was left asleep has woken. */
const char *live_while_paused(struct image *image, void (*action)(void *data), void *data);

/* memory.c */
bool live_read_now(const struct live *live, uint64_t address, size_t size, void *buffer);
bool live_read(struct image *image, uint64_t address, size_t size, void *buffer);
/* Pauses the process just to copy its stacks, and the pages that have been read so far. */
const char *live_copy(struct image *image);
/* Whether all that was read since came from that copy. */
bool live_copy_sufficed(const struct live *live);
void live_forget_pages(struct live *live);

#endif
