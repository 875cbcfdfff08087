/* A thread's frames, and the registers in each. */
#include "inspect/stack/stack.h"

enum { MAX_FRAMES = 1 << 20, MAX_SIGNAL_FRAMES = 1024 };

static void add_frame(struct image *image, struct image_thread *thread, const struct cursor *cursor)
{
    const struct registers *registers = &cursor->registers;
    struct saved_registers saved = {.known = registers->known & image->cpu->preserved};
    for (int number = 0, slot = 0; number < CPU_REGISTERS; number++)
        if (cpu_preserves(image->cpu, number))
            saved.values[slot++] = registers->values[number];
    if (cursor->interrupted) {
        struct registers *all = NEW(&image->now.arena, struct registers, 1);
        *all = *registers;
        saved.all = all;
    }
    PUSH(&image->now.arena, thread->saved, saved);
    PUSH(&image->now.arena, thread->frames,
         (ompdr_frame_t){.pc = registers->pc,
                         .sp = cursor_sp(image, cursor),
                         .interrupted = cursor->interrupted,
                         .inferred = cursor->inferred,
                         .follows_gap = cursor->follows_gap});
    struct image_module *module = module_holding(image, cursor_address(cursor));
    if (module)
        module->is_on_a_stack = true;
}

/* Adds frames from the cursor outwards, and says whether they reach the thread's start. If they do
 * not, the inferred ones are dropped, and the cursor is left at the last that is exact. */
static bool follow(struct image *image, struct image_thread *thread, struct cursor *last_exact)
{
    struct cursor cursor = *last_exact;
    size_t exact_count = thread->frames.count, interruptions = 0;
    enum step step = STEPPED;
    while (step == STEPPED && thread->frames.count < MAX_FRAMES &&
           interruptions <= MAX_SIGNAL_FRAMES) {
        add_frame(image, thread, &cursor);
        if (!cursor.inferred) {
            *last_exact = cursor;
            exact_count = thread->frames.count;
        }
        interruptions += cursor.interrupted;
        step = step_to_caller(image, &cursor);
    }
    if (step != AT_START)
        thread->frames.count = thread->saved.count = exact_count;
    return step == AT_START;
}

static bool unwind(struct image *image, struct image_thread *thread)
{
    struct cursor cursor = {.registers = thread->registers, .interrupted = true};
    if (!thread->registers.known)
        return false;
    if (follow(image, thread, &cursor))
        return true;
    return step_by_search(image, &cursor) && follow(image, thread, &cursor);
}

size_t unwind_frames(void *image, int lwp, const ompdr_frame_t **frames)
{
    struct image_thread *thread = image_thread(image, lwp);
    if (!thread->frames.count)
        thread->facts.stack_is_cut = !unwind(image, thread);
    *frames = thread->frames.items;
    return thread->frames.count;
}

bool unwind_register(void *data, int lwp, size_t frame, int number, uint64_t *value)
{
    const struct image *image = data;
    const struct image_thread *thread = image_thread(image, lwp);
    if (number < 0 || number >= CPU_REGISTERS)
        return false;
    if (frame == 0) {
        *value = thread->registers.values[number];
        return register_is_known(&thread->registers, number);
    }
    const struct saved_registers *saved = &thread->saved.items[frame];
    if (saved->all) {
        *value = saved->all->values[number];
        return register_is_known(saved->all, number);
    }
    if (!(saved->known >> number & 1))
        return false;
    *value = saved->values[__builtin_popcount(image->cpu->preserved & ((1U << number) - 1))];
    return true;
}
