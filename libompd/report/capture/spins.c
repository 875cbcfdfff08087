/* Threads that wait by spinning, and whether a wait that has no proof is still the same one. */
#include "report/capture/stack.h"

enum { FINGERPRINT_WORDS = 32 };

/* A loop may give up its processor on each turn, and is then a frame or two further out. */
static size_t spinning_frame(struct capture *capture, const struct thread *thread)
{
    const struct frame *frames = thread->frames.items;
    if (thread->frames.count < 2 || frames[0].place->owner != SYSTEM_CODE)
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

void read_spin(struct capture *capture, struct thread *thread)
{
    size_t frame = spinning_frame(capture, thread);
    uint64_t pc = thread->frames.items[frame].pc;
    struct spin_loop spin;
    if ((thread->is_asleep && frame == 0) || !find_spin_loop(&capture->code, pc, NULL, &spin))
        return;
    /* A debugger is slow to give registers, so they are read only now. */
    struct constants registers = registers_of(capture, thread, frame);
    find_spin_loop(&capture->code, pc, &registers, &spin);
    /* What it polls may have changed already, so one look cannot prove that it is blocked. */
    thread->wait = (struct wait){.kind = WAIT_SPIN,
                                 .certainty = INFERRED,
                                 .object = spin.polled,
                                 .identity = spin.polled,
                                 .never_ends = spin.never_ends};
    thread->is_asleep = false;
}

/* A program that has come round to the same place has other values in its variables. */
static uint64_t fingerprint_of(struct capture *capture, const struct thread *thread)
{
    const struct frame *frames = thread->frames.items;
    size_t frame = 0;
    uint64_t hash = 0, word;
    while (frame < thread->frames.count && frames[frame].place->owner != PROGRAM_CODE)
        frame++;
    if (frame + 1 >= thread->frames.count)
        return 0;
    for (int number = 0; number < CPU_REGISTERS; number++)
        if (cpu_preserves(capture->code.cpu, number) &&
            frame_register(capture, thread, frame, number, &word))
            hash = hash_word(hash, word);
    uint64_t address = frames[frame].sp;
    for (size_t i = 0; i < FINGERPRINT_WORDS && address < frames[frame + 1].sp;
         i++, address += sizeof word)
        if (memory_word(capture, address, &word))
            hash = hash_word(hash, word);
    return hash;
}

void read_fingerprints(struct capture *capture)
{
    EACH (thread, capture->snapshot->threads) {
        bool is_unproven = is_openmp_wait(thread->wait.kind) && thread->wait.certainty == UNKNOWN;
        if (is_unproven || thread->wait.kind == WAIT_SPIN || thread->state == STATE_RUNTIME)
            thread->fingerprint = fingerprint_of(capture, thread);
    }
}
