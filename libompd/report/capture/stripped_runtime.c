/* Recognises libgomp in an executable that has no symbols, by the shape of its code.
 *
 * Workers begin in one function. Close to it lies the one that starts teams, which passes it to
 * pthread_create and alone refers to one message. The routines that fork are those that call this,
 * and the barriers are what the workers' function calls. */
#include "report/capture/stack.h"

#include <string.h>

/* In bytes. */
enum {
    ALIGNMENT = 16,
    SAME_FILE = 8 << 10,
    SAME_LIBRARY = 128 << 10,
    SHORTEST_TEAM_START = 1000,
    LONGEST_FORK = 400
};
/* Counted from the outermost, this frame is a thread's own function, or the caller of main. */
enum { START_UP = 3 };
enum { MAX_DEPTH = 3, MAX_FUNCTIONS = 256 };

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

struct function {
    uint64_t start, size;
};

typedef VECTOR(struct function *) function_list;

static function_list functions_near(struct capture *capture, uint64_t middle, uint64_t reach)
{
    function_list functions = {0};
    for (uint64_t end = middle + reach; end + reach > middle && end > ALIGNMENT;) {
        uint64_t start = place_at(capture, end - 1)->function;
        if (!is_own_function(capture, start) || start >= end) {
            end -= ALIGNMENT;
            continue;
        }
        struct function *function = NEW(ARENA(capture), struct function, 1);
        *function = (struct function){start, end - start};
        PUSH(ARENA(capture), functions, function);
        end = start;
    }
    return functions;
}

static bool starts_teams(struct capture *capture, uint64_t function, uint64_t worker)
{
    step_list steps = function_steps(&capture->code, function);
    bool has_message = false, passes_worker = false;
    for (size_t i = 0; i < steps.count; i++) {
        const struct instruction *call = &steps.items[i].instruction;
        char text[sizeof team_start_message];
        has_message |=
            memory_read(capture, constant_argument(&capture->code, call, 0), sizeof text, text) &&
            memcmp(text, team_start_message, sizeof text) == 0;
        passes_worker |= constant_argument(&capture->code, call, 2) == worker;
    }
    return has_message && passes_worker;
}

/* 0 unless workers begin in that function. */
static uint64_t find_team_start(struct capture *capture, uint64_t worker)
{
    function_list neighbours = functions_near(capture, worker, SAME_FILE);
    EACH (function, neighbours)
        if (function->size >= SHORTEST_TEAM_START && starts_teams(capture, function->start, worker))
            return function->start;
    return 0;
}

/* A routine that forks starts a team, and then runs the region's code itself. */
static bool forks(struct capture *capture, uint64_t function, uint64_t team_start)
{
    step_list steps = function_steps(&capture->code, function);
    bool has_started = false;
    for (size_t i = 0; i < steps.count; i++) {
        const struct instruction *call = &steps.items[i].instruction;
        if (has_started && call->flow == FLOW_CALL && !is_fixed(call->operand))
            return true;
        has_started |= is_direct(call->operand) && call->operand.offset == team_start;
    }
    return false;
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
static uint64_t find_static_libc(struct capture *capture, uint64_t worker)
{
    const struct thread *first = thread_by_lwp(capture->snapshot, capture->snapshot->process.pid);
    if (!first || first->stack_is_cut || first->frames.count < START_UP)
        return UINT64_MAX;
    uint64_t caller = first->frames.items[first->frames.count - START_UP].place->function;
    return is_own_function(capture, caller) && caller > worker ? caller : UINT64_MAX;
}

static void add_runtimes_code(struct capture *capture, struct stripped_runtime *runtime,
                              uint64_t team_start)
{
    function_list neighbours = functions_near(capture, runtime->worker, SAME_LIBRARY);
    runtime->libc = find_static_libc(capture, runtime->worker);
    add_function(capture, runtime, runtime->worker, 0);
    EACH (function, neighbours) {
        if (function->size > LONGEST_FORK || !forks(capture, function->start, team_start))
            continue;
        runtime->fork = function->start;
        add_function(capture, runtime, runtime->fork, 0);
        *table_at(&capture->known.arena, &capture->known.routines, runtime->fork) =
            (void *)routine_named("GOMP_parallel");
    }
}

static bool try_worker(struct capture *capture, struct stripped_runtime *runtime, uint64_t function)
{
    if (!is_own_function(capture, function) || table_get(&runtime->tried, function))
        return false;
    *table_at(&capture->known.arena, &runtime->tried, function) = runtime;
    uint64_t team_start = find_team_start(capture, function);
    if (!team_start)
        return false;
    runtime->worker = function;
    add_runtimes_code(capture, runtime, team_start);
    return true;
}

static bool recognise(struct capture *capture, struct stripped_runtime *runtime)
{
    EACH (thread, capture->snapshot->threads)
        read_stack(capture, thread);
    EACH (thread, capture->snapshot->threads) {
        size_t count = thread->frames.count;
        if (count >= START_UP && thread->lwp != capture->snapshot->process.pid &&
            try_worker(capture, runtime, thread->frames.items[count - START_UP].place->function))
            return true;
    }
    return false;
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
