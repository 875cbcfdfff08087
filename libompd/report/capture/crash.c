/* What kind of failure a process has had, and in whose code. */
#include "report/capture/crash.h"

#include <signal.h>

uint64_t system_symbol(struct capture *capture, const struct thread *thread, const char *name)
{
    const struct module *asked = NULL;
    uint64_t address;
    for (size_t i = 0; has_extension(capture) && i < thread->frames.count; i++) {
        const struct place *place = thread->frames.items[i].place;
        if (place->owner != SYSTEM_CODE || place->module == asked)
            continue;
        asked = place->module;
        if (capture->library.ompdx_get_export(capture->space, place->address, name, 0, &address) ==
            ompd_rc_ok)
            return address;
    }
    return capture->host.lookup(capture->host.data, 0, name, &address) ? address : 0;
}

/* A construct that has ended in a jump to the C library also has the runtime as its next frame.
 * But then the library's frame belongs to the construct, and is not hidden. */
static bool is_runtimes_doing(const struct thread *thread, size_t frame)
{
    size_t caller = skip_system_frames(thread, frame);
    return caller < thread->frames.count && thread->frames.items[frame].hidden &&
           thread->frames.items[caller].place->owner == RUNTIME_CODE;
}

/* libgomp ends a program by exit. Whatever fails in the handlers that exit runs comes later. */
static bool find_runtime_exit(struct capture *capture, struct fault *fault)
{
    static const char *const routines[] = {"exit", "__GI_exit", NULL};
    EACH (thread, capture->snapshot->threads)
        for (size_t i = 0; i + 1 < thread->frames.count; i++) {
            const struct frame *frame = &thread->frames.items[i];
            if (frame[1].place->owner == RUNTIME_CODE && frame->hidden &&
                matches_any(frame->place->symbol, routines)) {
                *fault = (struct fault){.thread = thread, .frame = i + 1, .origin = FROM_ITSELF};
                return true;
            }
        }
    return false;
}

static uint64_t distance(uint64_t one, uint64_t other)
{
    return one > other ? one - other : other - one;
}

/* The loader keeps no list of what it has unloaded. But a damaged pointer hardly ever points at a
 * hole among the libraries. */
static bool is_among_libraries(struct capture *capture, uint64_t address)
{
    const uint64_t reach = (uint64_t)16 << 30;
    EACH (module, capture->known.modules)
        if (!module->is_executable && distance(module->base, address) < reach)
            return true;
    return false;
}

/* glibc's record of a thread has the function that the thread has started with. */
static bool was_started_near(struct capture *capture, const struct thread *thread, uint64_t pc)
{
    enum { OFFSET_IN_DESCRIPTOR = 8, LIBRARY_SIZE = 2 << 20 };
    uint64_t record = thread_pointer(capture, thread), routine;
    uint64_t descriptor = 0, size_at = 0;
    uint32_t offset, size;
    /* The thread's own stack cannot be followed as far as the C library. */
    EACH (other, capture->snapshot->threads)
        if (!descriptor) {
            descriptor = system_symbol(capture, other, "_thread_db_pthread_start_routine");
            size_at = system_symbol(capture, other, "_thread_db_sizeof_pthread");
        }
    if (!memory_read(capture, descriptor + OFFSET_IN_DESCRIPTOR, sizeof offset, &offset) ||
        !memory_read(capture, size_at, sizeof size, &size))
        return false;
    if (capture->code.cpu->thread_pointer_follows)
        record -= size;
    return memory_word(capture, record + offset, &routine) &&
           distance(routine, pc) < LIBRARY_SIZE && !is_readable(capture, routine);
}

static enum crash_kind kind_of_bad_jump(struct capture *capture, const struct fault *fault)
{
    uint64_t pc = fault_frame(fault)->pc;
    if (is_readable(capture, pc) || !is_among_libraries(capture, pc))
        return CRASH_BAD_JUMP;
    capture->snapshot->crash.certainty = INFERRED;
    if (!was_started_near(capture, fault->thread, pc))
        return CRASH_UNLOADED_CODE;
    /* The runtime that could have told is gone. */
    if (fault->thread->is_openmp == NO)
        fault->thread->is_openmp = CANNOT_TELL;
    return CRASH_UNLOADED_POOL;
}

static enum crash_kind kind_of_fault(struct capture *capture, const struct fault *fault)
{
    const struct frame *frame = fault_frame(fault);
    bool accesses_memory = fault->signal == SIGSEGV || fault->signal == SIGBUS;
    bool has_no_code = !frame->place->module && !is_readable(capture, frame->pc);
    if (accesses_memory && (has_no_code || (fault->has_address && fault->address == frame->pc)))
        return kind_of_bad_jump(capture, fault);
    if (is_runtimes_doing(fault->thread, fault->frame))
        return CRASH_RUNTIME_FAULT;
    if (accesses_memory)
        return CRASH_BAD_ACCESS;
    if (fault->signal == SIGFPE)
        return is_at_integer_division(capture, fault) ? CRASH_INTEGER_DIVISION
                                                      : CRASH_FLOATING_POINT;
    if (fault->signal == SIGILL)
        return is_at_trap(capture, fault) ? CRASH_TRAP : CRASH_ILLEGAL_INSTRUCTION;
    return fault->signal == SIGTRAP ? CRASH_TRAP : CRASH_OTHER;
}

static enum crash_kind kind_of_libc_abort(const char *message)
{
    static const char *const allocator[] = {"malloc*",
                                            "free()*",
                                            "realloc()*",
                                            "munmap_chunk()*",
                                            "mremap_chunk()*",
                                            "double free *",
                                            "corrupted *",
                                            "*malloc.c:*",
                                            "invalid fastbin *",
                                            "int_mallinfo()*",
                                            "break adjusted *",
                                            "Fatal glibc error: malloc*",
                                            NULL};
    static const char *const assertions[] = {"*Assertion*failed*", NULL};
    if (matches_any(message, allocator))
        return CRASH_ALLOCATOR;
    return matches_any(message, assertions) ? CRASH_ASSERTION : CRASH_ABORT;
}

static void read_runtime_error(struct capture *capture, const struct fault *fault)
{
    static const char *const no_more_threads[] = {
        "libgomp: Thread creation failed*",      "*resource*while creating*thread*",
        "*unable to allocate*OMP thread*",       "*Cannot create thread*",
        "*Cannot set worker thread stack size*", NULL};
    struct crash *crash = &capture->snapshot->crash;
    crash->kind = CRASH_RUNTIME_GAVE_UP;
    crash->message = runtime_last_words(capture, fault);
    if (!matches_any(crash->message, no_more_threads))
        return;
    crash->kind = CRASH_NO_MORE_THREADS;
    crash->stack_size = worker_stack_size(capture);
    crash->team_size = read_size_being_forked(capture, fault->thread);
}

static void read_abort(struct capture *capture, const struct fault *fault)
{
    struct crash *crash = &capture->snapshot->crash;
    if (read_exception(capture, fault))
        return;
    crash->message = libc_last_words(capture, fault);
    crash->kind = kind_of_libc_abort(crash->message);
    if (!crash->message && is_runtimes_doing(fault->thread, fault->frame))
        read_runtime_error(capture, fault);
}

static void read_cause(struct capture *capture, const struct fault *fault)
{
    struct crash *crash = &capture->snapshot->crash;
    bool is_fault = fault->origin == FROM_HARDWARE ||
                    (fault->origin == FROM_SIBLING && fault->handling != NOT_HANDLED);
    if (!fault->signal)
        read_runtime_error(capture, fault);
    else if (read_overflow(capture, fault))
        return;
    else if (is_fault)
        crash->kind = kind_of_fault(capture, fault);
    else if (fault->signal == SIGABRT && fault->origin == FROM_ITSELF)
        read_abort(capture, fault);
    else if (fault->signal == SIGTRAP)
        crash->kind = CRASH_TRAP;
    else if (fault->signal == SIGABRT)
        crash->kind = CRASH_ABORT;
}

static void find_whose_code(struct capture *capture, const struct thread *thread, size_t first)
{
    struct crash *crash = &capture->snapshot->crash;
    size_t caller = skip_system_frames(thread, first);
    if (caller == thread->frames.count)
        return;
    const struct place *place = thread->frames.items[caller].place;
    const struct place *called = thread->frames.items[caller - (caller > first)].place;
    /* The function that has jumped from a construct to the C library has left no frame. */
    if (place->owner == RUNTIME_CODE && !is_runtimes_doing(thread, first))
        place = place_at(capture, captured_scope(thread->scopes.items[0])->entry);
    if (!place->module)
        return;
    crash->is_in_program = in_executable(place) && place->owner != RUNTIME_CODE ? YES : NO;
    crash->library = in_executable(place) ? NULL : place->module->name;
    if (caller > first && !in_executable(called))
        crash->system_library = called->module->name;
}

/* Backtraces leave out the runtime's frames, but these are the ones that its makers need. */
static void show_runtime_frames(struct thread *thread, size_t first)
{
    struct frame *frames = thread->frames.items;
    size_t end = skip_system_frames(thread, first);
    while (end < thread->frames.count && in_runtime(&frames[end]))
        end++;
    while (end > 0 && frames[end - 1].hidden)
        frames[--end].hidden = false;
}

void read_crash(struct capture *capture)
{
    struct crash *crash = &capture->snapshot->crash;
    struct fault fault;
    bool has_fault = find_first_fault(capture, &fault);
    if (!find_runtime_exit(capture, &fault) && !has_fault)
        return;
    *crash = (struct crash){.thread = fault.thread,
                            .certainty = fault.origin == FROM_SIBLING ? INFERRED : EXACT,
                            .signal = fault.signal,
                            .handling = fault.handling,
                            .has_address = fault.has_address,
                            .address = fault.address};
    capture->stop.crash_frame = fault.frame;
    read_cause(capture, &fault);
    find_whose_code(capture, fault.thread, capture->stop.crash_frame);
    capture->stop.shows_runtime_frames = is_runtimes_doing(fault.thread, fault.frame);
}

void describe_crash(struct capture *capture)
{
    struct crash *crash = &capture->snapshot->crash;
    struct exception *exception = &crash->exception;
    if (!crash->thread)
        return;
    crash->where = whereabouts_from(capture, crash->thread, capture->stop.crash_frame);
    if (exception->thrower_certainty == EXACT)
        exception->thrower = crash->where;
    else if (exception->thrower_certainty == INFERRED)
        exception->thrower =
            whereabouts_at(capture, crash->thread->scopes.items[0], capture->stop.throw_site);
    if (capture->stop.shows_runtime_frames)
        show_runtime_frames(crash->thread, capture->stop.crash_frame);
}
