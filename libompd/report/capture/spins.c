/* Threads that wait by spinning, and whether a wait that has no proof is still the same one. */
#include "report/capture/stack.h"
#include "report/model/mpi.h"

enum {
    FINGERPRINT_WORDS = 32,
    MPI_FRAME_WORDS = 512,
    MPI_CALLERS = 16,
    REQUEST_WORDS = 64,
    STACK_REACH = 1 << 20
};

/* A loop may give up its processor on each turn, and is then a frame or two further out. */
static size_t spinning_frame(struct capture *capture, const struct thread *thread)
{
    const struct frame *frames = thread->frames.items;
    if (thread->frames.count < 2)
        return 0;
    /* The linker's stub on the way to the C library has no name. */
    if (frames[0].place->owner != SYSTEM_CODE && frames[0].place->symbol)
        return 0;
    const struct instruction *call = call_before(&capture->code, frames[1].pc);
    return call && callee_of(&capture->code, call).routine->kind == CALL_YIELD;
}

static struct constants registers_of(struct capture *capture, const struct thread *thread,
                                     size_t frame)
{
    struct constants registers = {0};
    for (int number = 0; number < capture->code.cpu->register_count; number++)
        if (frame_register(capture, thread, frame, number, &registers.values[number]))
            registers.known |= 1U << number;
    return registers;
}

/* The C library's other loops retry an atomic step, or spin briefly before they sleep. */
static bool may_spin_for_long(const struct place *place)
{
    static const char *const spin_locks[] = {"pthread_spin_lock", "__pthread_spin_lock", NULL};
    return place->owner != SYSTEM_CODE || matches_any(place->symbol, spin_locks);
}

static bool find_spin(struct capture *capture, const struct thread *thread, struct spin_loop *spin)
{
    size_t frame = spinning_frame(capture, thread);
    uint64_t pc = thread->frames.items[frame].pc;
    if (!may_spin_for_long(thread->frames.items[frame].place))
        return false;
    if ((thread->is_asleep && frame == 0) || !find_spin_loop(&capture->code, pc, NULL, spin))
        return false;
    /* A debugger is slow to give registers, so they are read only now. */
    struct constants registers = registers_of(capture, thread, frame);
    return find_spin_loop(&capture->code, pc, &registers, spin);
}

void judge_by_spin(struct capture *capture, struct thread *thread)
{
    struct spin_loop spin;
    if (!find_spin(capture, thread, &spin) || spin.outlook == MAY_STAY)
        return;
    thread->wait.blocked = spin.outlook == STAYS;
    thread->wait.certainty = INFERRED;
}

void read_spin(struct capture *capture, struct thread *thread)
{
    struct spin_loop spin;
    if (!find_spin(capture, thread, &spin) || spin.outlook == LEAVES)
        return;
    thread->wait = (struct wait){.kind = WAIT_SPIN,
                                 .blocked = spin.outlook == STAYS,
                                 .certainty = INFERRED,
                                 .object = spin.polled,
                                 .identity = spin.polled,
                                 .never_ends = spin.never_ends};
    thread->is_asleep = false;
}

/* A program that has come round to the same place has other values in its variables. */
static uint64_t hash_frame(struct capture *capture, const struct thread *thread, size_t frame,
                           size_t words)
{
    const struct frame *frames = thread->frames.items;
    uint64_t hash = 0, word;
    for (int number = 0; number < CPU_REGISTERS; number++)
        if (cpu_preserves(capture->code.cpu, number) &&
            frame_register(capture, thread, frame, number, &word))
            hash = hash_word(hash, word);
    uint64_t address = frames[frame].sp;
    for (size_t i = 0; i < words && address < frames[frame + 1].sp; i++, address += sizeof word)
        if (memory_word(capture, address, &word))
            hash = hash_word(hash, word);
    return hash;
}

static uint64_t fingerprint_of(struct capture *capture, const struct thread *thread)
{
    size_t frame = 0;
    while (frame < thread->frames.count && thread->frames.items[frame].place->owner != PROGRAM_CODE)
        frame++;
    return frame + 1 < thread->frames.count ? hash_frame(capture, thread, frame, FINGERPRINT_WORDS)
                                            : 0;
}

/* An object of Open MPI's starts with the address of its class. Others count as 0. */
static uint64_t hash_mpi_object(struct capture *capture, uint64_t address)
{
    uint64_t hash = 0, words[REQUEST_WORDS];
    if (module_at(capture, address) || !memory_read(capture, address, sizeof words, words))
        return 0;
    if (!module_at(capture, words[0]) || place_at(capture, words[0])->owner != MPI_CODE)
        return 0;
    for (size_t i = 0; i < REQUEST_WORDS; i++)
        hash = hash_word(hash, words[i]);
    return hash;
}

/* Open MPI numbers its requests, which shows progress even in a loop that has no variables. The
 * caller of its function that waits has pointers to them. */
static uint64_t hash_requests(struct capture *capture, const struct thread *thread)
{
    static const char *const waiting[] = {"ompi_request_default_wait", NULL};
    const struct frame *frames = thread->frames.items;
    size_t frame = 1, end = first_frame_outside_mpi(thread);
    uint64_t hash = 0, pointer;
    while (frame < end && !matches_any(frames[frame - 1].place->symbol, waiting))
        frame++;
    for (size_t i = 0; frame < end && i < FINGERPRINT_WORDS; i++) {
        uint64_t slot = frames[frame].sp + i * sizeof pointer;
        if (slot >= frames[frame + 1].sp || !memory_word(capture, slot, &pointer))
            break;
        /* The stack below this frame changes while the thread spins. */
        bool is_on_stack = pointer < frames[end].sp && pointer + STACK_REACH > frames[frame].sp;
        if (!is_on_stack)
            hash = hash_word(hash, hash_mpi_object(capture, pointer));
    }
    return hash;
}

/* The counter of a loop around an MPI call is often several wrappers further out. */
static uint64_t mpi_fingerprint_of(struct capture *capture, const struct thread *thread)
{
    size_t caller = first_frame_outside_mpi(thread);
    uint64_t hash = hash_text(hash_requests(capture, thread), thread->wait.name);
    for (size_t frame = caller; frame + 1 < thread->frames.count && frame < caller + MPI_CALLERS;
         frame++)
        if (thread->frames.items[frame].place->owner == PROGRAM_CODE)
            hash = hash_word(hash, hash_frame(capture, thread, frame, MPI_FRAME_WORDS));
    return hash;
}

void read_fingerprints(struct capture *capture)
{
    EACH (thread, capture->snapshot->threads) {
        bool is_unproven = is_openmp_wait(thread->wait.kind) && thread->wait.certainty == UNKNOWN;
        if (thread->wait.kind == WAIT_MPI)
            thread->fingerprint = mpi_fingerprint_of(capture, thread);
        else if (is_unproven || thread->wait.kind == WAIT_SPIN || thread->state == STATE_RUNTIME)
            thread->fingerprint = fingerprint_of(capture, thread);
    }
}
