/* Whether a thread has run past the end of its stack, and by how much. */
#include "report/capture/crash.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum {
    PAGE = 4096,
    RED_ZONE = 128, /* what a function may use below the stack pointer */
    SMALLEST_STACK = 16 << 10,
    RECORD_SIZE = 2560,     /* glibc's struct pthread is no larger */
    SIGNAL_ROOM = 16 << 10, /* what the kernel may need to call a handler */
    UNKNOWN_FRAME = 64 << 10,
    RECURSION_DEPTH = 100,
    DEFAULT_WITHOUT_LIMIT = 2 << 20 /* the size of new stacks, if the main one has no limit */
};

/* A stack grows down from `top`. Either is 0 if it is not known. */
struct stack {
    uint64_t top;
    size_t size;
};

static uint64_t page_above(uint64_t address)
{
    return address - address % PAGE + PAGE;
}

/* glibc keeps a thread's record at the top of its stack. Three of its members are `stackblock`,
 * `stackblock_size` and `guardsize`, which are known by describing the memory that they are in. */
static struct stack recorded_stack(struct capture *capture, const struct thread *thread)
{
    uint64_t pointer = thread_pointer(capture, thread);
    uint64_t start = capture->code.cpu->thread_pointer_follows ? pointer - RECORD_SIZE : pointer;
    for (uint64_t at = start; pointer && at < start + RECORD_SIZE; at += sizeof at) {
        struct {
            uint64_t block, size, guard;
        } found;
        if (!memory_read(capture, at, sizeof found, &found))
            break;
        uint64_t top = found.block + found.size;
        if (found.block && found.block % PAGE == 0 && found.size >= SMALLEST_STACK &&
            found.block < pointer && found.guard % PAGE == 0 && found.guard < found.size &&
            top > at && top - at < found.size / 2)
            return (struct stack){top, found.size - found.guard};
    }
    return (struct stack){pointer ? page_above(pointer) : 0, 0};
}

/* No core has the limit on the main stack. But glibc makes it the default size of other stacks, and
 * this routine loads that default. */
static size_t default_stack_size(struct capture *capture, const struct thread *thread)
{
    struct code *code = &capture->code;
    uint64_t routine = system_symbol(capture, thread, "pthread_attr_getstacksize"), size;
    step_list steps = routine ? function_steps(code, routine) : (step_list){0};
    for (size_t i = 0; i < steps.count; i++) {
        const struct instruction *load = &steps.items[i].instruction;
        const struct flow_state *state = load->operand.memory ? flow_at(code, load->address) : NULL;
        if (state && load->flow == FLOW_ON &&
            evaluate(code, &state->constants, load->operand, &size) && size >= SMALLEST_STACK &&
            size % PAGE == 0)
            return size;
    }
    return 0;
}

static struct stack main_stack(struct capture *capture, const struct thread *thread)
{
    uint64_t variable = system_symbol(capture, thread, "__libc_stack_end"), end;
    if (!memory_word(capture, variable, &end))
        return (struct stack){0};
    struct stack stack = {page_above(end), default_stack_size(capture, thread)};
    /* There may be no limit, and a program can raise its own. */
    if (is_readable(capture, stack.top - stack.size - UNKNOWN_FRAME))
        stack.size = 0;
    return stack;
}

static bool is_main(struct capture *capture, const struct thread *thread)
{
    return thread->lwp == capture->snapshot->process.pid;
}

static enum stack_owner owner_of(struct capture *capture, const struct thread *thread)
{
    if (is_main(capture, thread))
        return MAIN_STACK;
    if (is_worker(thread))
        return WORKER_STACK;
    if (thread->stack_is_cut)
        return thread->member ? CREATED_STACK : UNKNOWN_STACK;
    const struct frame *start = starting_frame(thread);
    return start && start->place->owner == RUNTIME_CODE ? WORKER_STACK : CREATED_STACK;
}

size_t worker_stack_size(struct capture *capture)
{
    static const char name[] = "OMP_STACKSIZE=";
    EACH (thread, capture->snapshot->threads) {
        bool is_workers = owner_of(capture, thread) == WORKER_STACK;
        size_t size = is_workers ? recorded_stack(capture, thread).size : 0;
        if (size)
            return size;
    }
    read_settings(capture);
    EACH (setting, capture->snapshot->settings)
        if (strncmp(setting, name, strlen(name)) == 0)
            return strtoull(setting + strlen(name), NULL, 10);
    return 0;
}

static struct stack stack_of(struct capture *capture, const struct thread *thread)
{
    return is_main(capture, thread) ? main_stack(capture, thread) : recorded_stack(capture, thread);
}

static bool holds(struct stack stack, uint64_t address)
{
    return address < stack.top && stack.top - address <= stack.size;
}

/* A thread can be outside its stack for good reasons: in a fiber, or in a handler that has a stack
 * of its own. Then no calls lead back to the stack. */
static bool has_grown_from(const struct fault *fault, struct stack stack)
{
    const struct thread *thread = fault->thread;
    for (size_t i = fault->frame + 1; i < thread->frames.count; i++) {
        if (thread->frames.items[i].interrupted)
            return false;
        if (holds(stack, thread->frames.items[i].sp))
            return true;
    }
    return false;
}

static bool is_in_stack_of_another(struct capture *capture, const struct fault *fault)
{
    EACH (thread, capture->snapshot->threads)
        if (thread != fault->thread && holds(stack_of(capture, thread), fault_frame(fault)->sp))
            return true;
    return false;
}

static bool has_left_its_stack(struct capture *capture, const struct fault *fault)
{
    struct stack stack = stack_of(capture, fault->thread);
    uint64_t sp = fault_frame(fault)->sp;
    if (sp >= stack.top || holds(stack, sp))
        return false;
    return has_grown_from(fault, stack) ||
           (fault->thread->stack_is_cut && is_in_stack_of_another(capture, fault));
}

/* Whether the address is among a thread's frames, but beyond what its stack has. GDB reads a guard
 * page of a core as zeroes, so it is not enough to try the address. */
static bool is_past_the_end(struct capture *capture, const struct fault *fault, uint64_t address)
{
    struct stack stack = stack_of(capture, fault->thread);
    uint64_t sp = fault_frame(fault)->sp;
    bool is_on_it = holds(stack, sp) || has_grown_from(fault, stack);
    return is_on_it && address >= sp - RED_ZONE && address < stack.top - stack.size;
}

/* A thread's own frames never fault, unless they have outgrown its stack. If the kernel finds no
 * room for a handler, it ends the process without telling the address. */
static bool has_faulted_on_its_stack(struct capture *capture, const struct fault *fault)
{
    const struct thread *thread = fault->thread;
    uint64_t sp = fault_frame(fault)->sp;
    if (fault->signal != SIGSEGV)
        return false;
    if (!fault->has_address)
        return !holds(stack_of(capture, thread), sp - SIGNAL_ROOM) &&
               (!is_readable(capture, sp) || !is_readable(capture, sp - RED_ZONE) ||
                is_past_the_end(capture, fault, sp - RED_ZONE));
    uint64_t high = thread->frames.items[thread->frames.count - 1].sp;
    if (thread->stack_is_cut && high < sp + UNKNOWN_FRAME)
        high = sp + UNKNOWN_FRAME;
    /* Code on the stack cannot be run, which is another fault. */
    return sp > PAGE && fault->address >= sp - PAGE && fault->address < high &&
           fault->address != fault_frame(fault)->pc;
}

/* With -fstack-clash-protection a function takes its frame a page at a time, in a loop that
 * compares the stack pointer with where it is to end. Returns that end, or 0. */
static uint64_t probe_target(struct capture *capture, const struct fault *fault)
{
    enum { LOOP_LENGTH = 4 };
    const uint32_t stack_pointer = 1U << capture->code.cpu->stack_pointer;
    uint64_t address = fault_frame(fault)->pc;
    struct instruction step;
    for (int i = 0; i < LOOP_LENGTH && decode(&capture->code, address, &step); i++) {
        uint32_t other = step.read & ~stack_pointer;
        bool compares = step.flow == FLOW_ON && !step.written && !step.loads && !step.stores;
        if (compares && step.read & stack_pointer && other & fault->registers.known)
            return fault->registers.values[__builtin_ctz(other)];
        bool follows_jump = step.flow == FLOW_JUMP && is_direct(step.operand);
        address = follows_jump ? step.operand.offset : address + step.size;
    }
    return 0;
}

/* The address that the faulting instruction was after, or 0. */
static uint64_t stack_address(struct capture *capture, const struct fault *fault)
{
    struct instruction instruction;
    uint64_t address, sp = fault_frame(fault)->sp;
    if (!decode(&capture->code, fault_frame(fault)->pc, &instruction))
        return 0;
    bool pushes = instruction.written >> capture->code.cpu->stack_pointer & 1 ||
                  instruction.flow == FLOW_CALL;
    if (evaluate(&capture->code, &fault->registers, instruction.accessed, &address) &&
        (!is_readable(capture, address) || is_past_the_end(capture, fault, address)))
        return address;
    return pushes && capture->code.cpu->link_register == CPU_NONE ? sp - sizeof sp : 0;
}

static void measure(struct capture *capture, const struct fault *fault)
{
    struct crash *crash = &capture->snapshot->crash;
    struct overflow *overflow = &crash->overflow;
    struct thread *thread = fault->thread;
    struct stack stack = stack_of(capture, thread);
    uint64_t lowest = fault_frame(fault)->sp, target = probe_target(capture, fault);
    if (target && target < lowest)
        lowest = target;
    *overflow = (struct overflow){.thread = thread, .owner = owner_of(capture, thread)};
    overflow->stack_pointer = fault_frame(fault)->sp;
    /* One large frame on top of many calls is no recursion. */
    if (thread->frames.count - fault->frame >= RECURSION_DEPTH &&
        (!stack.size || holds(stack, lowest + stack.size / 16)))
        overflow->depth = thread->frames.count - fault->frame;
    /* A fiber's stack is not that of its thread. */
    if (stack.size && !thread->stack_is_cut && !has_grown_from(fault, stack) &&
        !holds(stack, lowest + SIGNAL_ROOM)) {
        overflow->owner = UNKNOWN_STACK;
        return;
    }
    /* An overflow of another thread can wipe the record. */
    if (!stack.size && overflow->owner == WORKER_STACK)
        stack.size = worker_stack_size(capture);
    crash->stack_size = stack.size;
    overflow->wanted = stack.top > lowest ? stack.top - lowest : 0;
    size_t main_size = overflow->owner == WORKER_STACK ? default_stack_size(capture, thread) : 0;
    overflow->exceeds_main_stack = main_size && main_size != DEFAULT_WITHOUT_LIMIT &&
                                   overflow->wanted > main_size + SIGNAL_ROOM;
}

/* A large frame can skip the guard page and land in the stack of another thread, which may then be
 * the first to crash. */
static bool find_trespasser(struct capture *capture, struct fault *trespasser)
{
    EACH (thread, capture->snapshot->threads) {
        *trespasser = (struct fault){.thread = thread};
        if (thread->frames.count && has_left_its_stack(capture, trespasser))
            return true;
    }
    return false;
}

bool read_overflow(struct capture *capture, const struct fault *fault)
{
    struct crash *crash = &capture->snapshot->crash;
    struct fault trespasser;
    if (has_faulted_on_its_stack(capture, fault) || has_left_its_stack(capture, fault)) {
        measure(capture, fault);
        if (fault->signal == SIGSEGV && !crash->has_address) {
            crash->address = stack_address(capture, fault);
            crash->has_address = crash->address != 0;
        }
    } else if (find_trespasser(capture, &trespasser)) {
        measure(capture, &trespasser);
    } else {
        return false;
    }
    crash->kind = CRASH_STACK_OVERFLOW;
    crash->certainty = INFERRED;
    return true;
}
