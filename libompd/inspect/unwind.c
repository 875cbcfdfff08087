/* Stacks, by libdw, over our own view of memory and registers. */
#include "inspect/image.h"

#include <string.h>

enum { MAX_FRAMES = 1 << 20, MAX_SIGNAL_FRAMES = 1024 };

struct unwinding {
    struct image *image;
    struct image_thread *thread;
    const struct cpu_facts *cpu;
    struct registers start;
    size_t interruptions;
    const char *problem;
};

/* libdw's callbacks have no context of their own for one unwinding. */
static _Thread_local struct unwinding *current;

static bool read_word(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *word, void *data)
{
    (void)dwfl;
    struct image *image = data;
    uint64_t page = address - address % PAGE;
    if (page != image->stack_page.address)
        image->stack_page.address =
            image_read(image, page, PAGE, image->stack_page.bytes) ? page : 0;
    if (!image->stack_page.address || address - page > PAGE - sizeof *word)
        return image_read(image, address, sizeof *word, word);
    memcpy(word, image->stack_page.bytes + (address - page), sizeof *word);
    return true;
}

static pid_t no_next_thread(Dwfl *dwfl, void *data, void **thread)
{
    (void)dwfl, (void)data, (void)thread;
    return 0;
}

static bool get_thread(Dwfl *dwfl, pid_t lwp, void *data, void **thread)
{
    (void)dwfl, (void)lwp, (void)data;
    *thread = current;
    return true;
}

static bool set_registers(Dwfl_Thread *thread, void *data)
{
    const struct registers *registers = &((struct unwinding *)data)->start;
    for (int number = 0; number < DWARF_REGISTERS; number++)
        if (registers->known >> number & 1)
            dwfl_thread_state_registers(thread, number, 1, &registers->values[number]);
    dwfl_thread_state_register_pc(thread, registers->pc);
    return true;
}

void unwind_prepare(struct image *image)
{
    static const Dwfl_Thread_Callbacks callbacks = {no_next_thread, get_thread, read_word,
                                                    set_registers,  NULL,       NULL};
    dwfl_attach_state(image->dwfl, NULL, image->stop.pid, &callbacks, image);
}

/* A frame that says nothing of a preserved register has left it alone. Before 0.190, libdw forgets
 * that of rbx. */
static void add_frame(struct unwinding *unwinding, ompdr_frame_t frame, Dwfl_Frame *state)
{
    struct image_thread *thread = unwinding->thread;
    struct saved_registers saved = thread->saved.count
                                       ? thread->saved.items[thread->saved.count - 1]
                                       : (struct saved_registers){0};
    for (int number = 0, slot = 0; number < DWARF_REGISTERS; number++) {
        Dwarf_Word value;
        if (!(unwinding->cpu->preserved >> number & 1))
            continue;
        if (state && dwfl_frame_reg(state, (unsigned)number, &value) == 0) {
            saved.values[slot] = value;
            saved.known |= 1U << number;
        }
        slot++;
    }
    PUSH(&unwinding->image->arena, thread->frames, frame);
    PUSH(&unwinding->image->arena, thread->saved, saved);
}

static int on_frame(Dwfl_Frame *state, void *data)
{
    struct unwinding *unwinding = data;
    const struct image_thread *thread = unwinding->thread;
    ompdr_frame_t frame = {0};
    if (!dwfl_frame_pc(state, &frame.pc, &frame.interrupted))
        return DWARF_CB_ABORT;
    dwfl_frame_reg(state, (unsigned)unwinding->cpu->stack_pointer, &frame.sp);
    /* See leave_bad_call. */
    if (thread->frames.count == 1 && frame.pc == unwinding->start.pc &&
        frame.pc != thread->registers.pc)
        frame = (ompdr_frame_t){.pc = frame.pc + 1, .sp = frame.sp};
    const struct image_module *module = module_holding(unwinding->image, frame.pc);
    unwinding->interruptions += frame.interrupted;
    bool goes_back = thread->frames.count > 1 && !frame.interrupted &&
                     frame.sp <= thread->frames.items[thread->frames.count - 1].sp &&
                     !thread->frames.items[thread->frames.count - 1].interrupted;
    if (thread->frames.count == MAX_FRAMES || unwinding->interruptions > MAX_SIGNAL_FRAMES)
        unwinding->problem = "is deeper than the limit";
    else if (thread->frames.count && (!module || goes_back))
        unwinding->problem = "is damaged, or leads through generated code";
    else
        add_frame(unwinding, frame, state);
    /* Without the right file, libdw would guess. */
    return unwinding->problem || !module || !module->elf ? DWARF_CB_ABORT : DWARF_CB_OK;
}

/* After a call through a bad pointer there is no unwind table, but the return address is at hand.
 * libdw takes its first frame as interrupted, so it is given an address within the call. */
static void leave_bad_call(struct unwinding *unwinding)
{
    struct registers *start = &unwinding->start;
    uint64_t *sp = &start->values[unwinding->cpu->stack_pointer], caller = 0;
    char byte;
    if (image_read(unwinding->image, start->pc, 1, &byte) ||
        module_holding(unwinding->image, start->pc))
        return;
    add_frame(unwinding, (ompdr_frame_t){.pc = start->pc, .sp = *sp, .interrupted = true}, NULL);
    if (unwinding->cpu->link_register >= 0)
        caller = start->values[unwinding->cpu->link_register];
    else if (image_read(unwinding->image, *sp, sizeof caller, &caller))
        *sp += sizeof caller;
    start->pc = caller - 1;
}

size_t unwind_frames(void *data, int lwp, const ompdr_frame_t **frames)
{
    struct image *image = data;
    struct image_thread *thread = table_get(&image->threads_by_lwp, (uint64_t)lwp);
    struct unwinding unwinding = {image, thread, cpu_facts(image->machine), thread->registers,
                                  0,     NULL};
    if (!thread->frames.count && thread->registers.known) {
        current = &unwinding;
        leave_bad_call(&unwinding);
        if (dwfl_getthread_frames(image->dwfl, lwp, on_frame, &unwinding) < 0 && !unwinding.problem)
            unwinding.problem =
                "cannot be followed to its end: it is damaged, or has code without unwind tables";
        current = NULL;
    }
    if (unwinding.problem)
        PROBLEM(image, "the stack of LWP %d %s", lwp, unwinding.problem);
    *frames = thread->frames.items;
    return thread->frames.count;
}

bool unwind_register(void *data, int lwp, size_t frame, int number, uint64_t *value)
{
    const struct image *image = data;
    const struct image_thread *thread = table_get(&image->threads_by_lwp, (uint64_t)lwp);
    if (frame == 0) {
        *value = thread->registers.values[number];
        return thread->registers.known >> number & 1;
    }
    const struct saved_registers *saved = &thread->saved.items[frame];
    if (!(saved->known >> number & 1))
        return false;
    *value = saved->values[__builtin_popcount(cpu_facts(image->machine)->preserved &
                                              ((1U << number) - 1))];
    return true;
}
