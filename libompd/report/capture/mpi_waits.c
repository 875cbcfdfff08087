/* A thread that is inside MPI waits in MPI, whether it spins, yields or sleeps there. */
#include "report/capture/stack.h"
#include "report/model/mpi.h"

#include <string.h>

/* The standard reserves this prefix, so it also marks an MPI that is linked in. */
static bool is_mpi_code(const struct place *place)
{
    static const char *const reserved[] = {"PMPI_*", NULL};
    return place->owner == MPI_CODE ||
           (in_executable(place) && matches_any(place->symbol, reserved) &&
            mpi_routine_named(place->symbol));
}

/* Of the innermost scope. It is 0 if the thread is not inside MPI. */
static size_t count_frames_in_mpi(const struct thread *thread)
{
    const struct scope *scope = thread->scopes.items[0];
    size_t count = scope->end;
    while (count > scope->first && !is_mpi_code(thread->frames.items[count - 1].place))
        count--;
    return count > scope->first ? count : 0;
}

/* MPI's own threads and signal handlers have no such caller. The caller is the runtime if the body
 * of a construct has ended in a jump. */
static bool is_called_by_program(const struct thread *thread, size_t inner_frames)
{
    const struct frame *frames = thread->frames.items;
    for (size_t i = inner_frames; i < thread->frames.count && !frames[i].interrupted; i++)
        if (frames[i].place->owner != SYSTEM_CODE)
            return true;
    return false;
}

/* MPI may have called the program's own reduction or a profiler's wrapper, or a signal may have
 * interrupted it. Other code inside it is taken for a library that it uses. */
static bool runs_other_code(const struct thread *thread, size_t inner_frames)
{
    const struct frame *frames = thread->frames.items;
    bool is_linked_in = in_executable(frames[inner_frames - 1].place), has_met_mpi = false;
    for (size_t i = 0; i < inner_frames; i++) {
        const struct place *place = frames[i].place;
        has_met_mpi |= is_mpi_code(place);
        bool is_programs = !is_linked_in && place->module && place->module->is_executable;
        bool is_wrapper = !has_met_mpi && mpi_routine_named(place->symbol);
        if (is_programs || is_wrapper || (i > 0 && frames[i].interrupted))
            return true;
    }
    return false;
}

static const char *callee_name(struct capture *capture, const struct instruction *call)
{
    struct callee callee = callee_of(&capture->code, call);
    if (callee.import || !callee.address)
        return callee.import;
    const struct place *place = place_at(capture, callee.address);
    return place->function == callee.address ? place->symbol : NULL;
}

/* The one routine that a wrapper ends by jumping to, or null. */
static const char *routine_jumped_to(struct capture *capture, uint64_t wrapper)
{
    const char *found = NULL;
    step_list steps = function_steps(&capture->code, wrapper);
    for (size_t i = 0; i < steps.count; i++) {
        const struct instruction *jump = &steps.items[i].instruction;
        const char *routine = jump->flow == FLOW_JUMP
                                  ? mpi_routine_named(callee_of(&capture->code, jump).import)
                                  : NULL;
        if (routine && found && routine != found)
            return NULL;
        found = routine ? routine : found;
    }
    return found;
}

/* Tail calls erase entry points, so the caller's code is asked as well as the frames. */
static const char *find_routine(struct capture *capture, const struct thread *thread,
                                size_t inner_frames, const struct instruction *call)
{
    const struct frame *frames = thread->frames.items;
    const char *called = call ? callee_name(capture, call) : NULL;
    if (mpi_routine_named(called))
        return mpi_routine_named(called);
    /* The outermost frames may be those of a language binding. */
    for (size_t i = inner_frames; i-- > 0;)
        if (mpi_routine_named(frames[i].place->symbol))
            return mpi_routine_named(frames[i].place->symbol);
    uint64_t wrapper = call ? callee_of(&capture->code, call).address : 0;
    return wrapper && place_at(capture, wrapper)->owner == PROGRAM_CODE
               ? routine_jumped_to(capture, wrapper)
               : NULL;
}

/* The position of the peer among the arguments, which the tag follows; or -1. */
static int peer_argument(const char *routine)
{
    static const char *const transfers[] = {"MPI_Recv", "MPI_Send", "MPI_[BRS]send", NULL};
    static const char *const probes[] = {"MPI_Probe", "MPI_Mprobe", "MPI_Iprobe", "MPI_Improbe",
                                         NULL};
    if (matches_any(routine, transfers))
        return 3;
    return matches_any(routine, probes) ? 0 : -1;
}

/* Wildcards are negative, and count as not known. */
static int integer_argument(struct capture *capture, const struct thread *thread,
                            const struct instruction *call, int index, bool is_by_reference)
{
    uint64_t value;
    size_t size = is_by_reference ? sizeof value : sizeof(int32_t);
    const struct runtime_call current = {.instruction = call,
                                         .caller = first_frame_outside_mpi(thread)};
    if (!kept_argument(capture, thread, &current, call, index, size, &value))
        return -1;
    int32_t integer = (int32_t)value;
    if (is_by_reference && !memory_read(capture, value, sizeof integer, &integer))
        return -1;
    return integer >= 0 ? integer : -1;
}

/* Only a call to the routine itself has the routine's arguments; one to a wrapper has not. */
static void read_envelope(struct capture *capture, struct thread *thread,
                          const struct instruction *call)
{
    const char *called = callee_name(capture, call);
    int peer = peer_argument(mpi_routine_named(called));
    if (peer < 0 || !called || !thread->wait.name)
        return;
    /* Fortran's compilers write names in one case. */
    bool is_fortran = !strstr(called, thread->wait.name);
    thread->wait.mpi.peer = integer_argument(capture, thread, call, peer, is_fortran);
    thread->wait.mpi.tag = integer_argument(capture, thread, call, peer + 1, is_fortran);
}

bool read_mpi_wait(struct capture *capture, struct thread *thread)
{
    size_t inner_frames = count_frames_in_mpi(thread);
    if (!inner_frames || !is_called_by_program(thread, inner_frames) ||
        runs_other_code(thread, inner_frames))
        return false;
    const struct frame *caller = &thread->frames.items[inner_frames];
    const struct instruction *call = call_before(&capture->code, caller->pc);
    thread->wait = mpi_wait(find_routine(capture, thread, inner_frames, call), inner_frames);
    if (call && !caller->inferred)
        read_envelope(capture, thread, call);
    return true;
}
