/* Recognises libgomp in an executable that has no symbols, by the shape of its code.
 *
 * A routine that forks calls the function that starts a team, which alone refers to one message and
 * passes on the function that workers begin in. That one calls the barriers. Any of this can be
 * found only while some thread is inside a region. */
#include "report/capture/stack.h"

#include <string.h>

enum { LONGEST_FORK = 96, MAX_DEPTH = 3, MAX_FUNCTIONS = 256 };

static const char team_start_message[] = "Thread creation failed: %s";

static bool is_own_function(struct capture *capture, uint64_t address)
{
    const struct place *place = address ? place_at(capture, address) : NULL;
    return place && place->module && in_executable(place) && place->function == address;
}

/* The function that an instruction calls or jumps to, or 0. */
static uint64_t target_of(struct capture *capture, const struct instruction *instruction)
{
    bool goes = instruction->flow == FLOW_CALL || is_jump(instruction);
    return goes && is_direct(instruction->operand) &&
                   is_own_function(capture, instruction->operand.offset)
               ? instruction->operand.offset
               : 0;
}

/* The constant argument of a call, or 0. */
static uint64_t argument_at(struct capture *capture, const struct instruction *call, int index)
{
    const struct flow_state *state =
        call->flow == FLOW_CALL ? flow_at(&capture->code, call->address) : NULL;
    int number = capture->code.cpu->arguments[index];
    return state && state->constants.known >> number & 1 ? state->constants.values[number] : 0;
}

/* If this is the function that starts a team, the one that it gives to pthread_create. Else 0. */
static uint64_t worker_function_of(struct capture *capture, uint64_t function)
{
    step_list steps = function_steps(&capture->code, function);
    uint64_t worker = 0;
    bool has_message = false;
    for (size_t i = 0; i < steps.count; i++) {
        char text[sizeof team_start_message];
        uint64_t first = argument_at(capture, &steps.items[i].instruction, 0);
        uint64_t third = argument_at(capture, &steps.items[i].instruction, 2);
        has_message |= memory_read(capture, first, sizeof text, text) &&
                       memcmp(text, team_start_message, sizeof text) == 0;
        if (is_own_function(capture, third))
            worker = third;
    }
    return has_message ? worker : 0;
}

/* If the function forks, the one that workers begin in. Else 0. */
static uint64_t examine_fork(struct capture *capture, uint64_t function)
{
    step_list steps = function_steps(&capture->code, function);
    bool calls_pointer = false;
    uint64_t worker = 0;
    for (size_t i = 0; steps.count <= LONGEST_FORK && i < steps.count; i++) {
        const struct instruction *call = &steps.items[i].instruction;
        calls_pointer |= call->flow == FLOW_CALL && !is_fixed(call->operand);
    }
    for (size_t i = 0; calls_pointer && !worker && i < steps.count; i++)
        worker = worker_function_of(capture, target_of(capture, &steps.items[i].instruction));
    return worker;
}

/* Its frame is gone once the region's code has returned, but the call to it is still there. */
static bool find_fork(struct capture *capture, struct stripped_runtime *runtime, struct frame frame)
{
    const struct instruction *call =
        frame.interrupted ? NULL : call_before(&capture->code, frame.pc);
    const uint64_t candidates[] = {frame.place->function, call ? target_of(capture, call) : 0};
    for (size_t i = 0; i < COUNT_OF(candidates) && !runtime->worker; i++) {
        runtime->fork = candidates[i];
        if (is_own_function(capture, runtime->fork))
            runtime->worker = examine_fork(capture, runtime->fork);
    }
    return runtime->worker;
}

static void add_function(struct capture *capture, struct stripped_runtime *runtime,
                         uint64_t function, int depth)
{
    struct table *functions = &runtime->functions;
    if (!function || function >= runtime->libc || table_get(functions, function) ||
        functions->count == MAX_FUNCTIONS)
        return;
    *table_at(&capture->known.arena, functions, function) = runtime;
    step_list steps = function_steps(&capture->code, function);
    for (size_t i = 0; depth < MAX_DEPTH && i < steps.count; i++)
        add_function(capture, runtime, target_of(capture, &steps.items[i].instruction), depth + 1);
}

/* A static C library is linked in after the runtime, and the code that calls main is its first. */
static uint64_t find_static_libc(struct capture *capture, uint64_t fork)
{
    enum { START_UP = 3 };
    const struct thread *main = thread_by_lwp(capture->snapshot, capture->snapshot->process.pid);
    if (!main || main->stack_is_cut || main->frames.count < START_UP)
        return UINT64_MAX;
    uint64_t caller = main->frames.items[main->frames.count - START_UP].place->function;
    return is_own_function(capture, caller) && caller > fork ? caller : UINT64_MAX;
}

static bool recognise(struct capture *capture, struct stripped_runtime *runtime)
{
    EACH (thread, capture->snapshot->threads)
        read_stack(capture, thread);
    EACH (thread, capture->snapshot->threads)
        for (size_t i = 0; i < thread->frames.count && !runtime->worker; i++)
            find_fork(capture, runtime, thread->frames.items[i]);
    if (!runtime->worker)
        return false;
    runtime->libc = find_static_libc(capture, runtime->fork);
    add_function(capture, runtime, runtime->worker, 0);
    add_function(capture, runtime, runtime->fork, 0);
    *table_at(&capture->known.arena, &capture->known.routines, runtime->fork) =
        (void *)routine_named("GOMP_parallel");
    return true;
}

static bool has_symbols(struct capture *capture)
{
    uint64_t address;
    return capture->host.lookup(capture->host.data, 0, "_start", &address);
}

void find_stripped_runtime(struct capture *capture)
{
    struct stripped_runtime *runtime = &capture->known.stripped_runtime;
    bool is_new = !runtime->worker;
    if (capture->snapshot->runtimes.count || capture->snapshot->threads.count < 2 ||
        !has_extension(capture) || !capture->code.cpu)
        return;
    if (is_new && (has_symbols(capture) || !recognise(capture, runtime)))
        return;
    add_runtime(capture,
                &(ompdx_runtime_info_t){.kind = "libgomp",
                                        .path = "",
                                        .status = ompd_rc_incompatible,
                                        .problem = "it is linked in, and the executable has no "
                                                   "symbols; name a copy that has them with -e"});
    if (is_new)
        find_owners_again(capture);
}

static bool makes_system_calls(struct capture *capture, uint64_t function)
{
    step_list steps = function_steps(&capture->code, function);
    for (size_t i = 0; i < steps.count; i++)
        if (steps.items[i].instruction.flow == FLOW_SYSCALL)
            return true;
    return false;
}

/* The routine for a region's last barrier ends in a jump to the one for all of a team's. */
static bool is_team_barrier(struct capture *capture, const struct place *place)
{
    step_list steps = function_steps(&capture->code, capture->known.stripped_runtime.worker);
    for (size_t i = 0; i < steps.count; i++) {
        uint64_t callee = target_of(capture, &steps.items[i].instruction);
        if (callee && jumps_to(&capture->code, callee, place->function))
            return makes_system_calls(capture, place->function);
    }
    return false;
}

const struct routine *stripped_routine_leading_to(struct capture *capture,
                                                  const struct place *place)
{
    if (jumps_to(&capture->code, capture->known.stripped_runtime.fork, place->function))
        return routine_named("GOMP_parallel");
    return is_team_barrier(capture, place) ? routine_named("GOMP_barrier") : NULL;
}
